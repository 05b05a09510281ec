"""Under the patch, scikit-learn's names run on fastclf and behave as they did."""

import abc
import copy
import importlib
import inspect
import pickle
import re
import typing
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import (
    calibration,
    decomposition,
    discriminant_analysis,
    ensemble,
    linear_model,
    metrics,
    model_selection,
    neighbors,
    svm,
)
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclf
import fastclf.metrics
import fastclf.model_selection
import fastclf.svm
from fastclf._interop.counterparts import table
from fastclf.io import from_sklearn, load, save, to_sklearn
from tests._interop.models import (
    CASES,
    answers,
    assert_same_answers,
    make,
    reasons,
    rows,
    shared_names,
    unpatched,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
X, y, QUERIES = rows(svm.SVC())
BINARY = (y == "yes").astype(int)


def test_every_shared_name_is_replaced_and_put_back():
    def current():
        return [getattr(importlib.import_module(f"sklearn.{p}"), name) for p, name, _ in shared]

    shared = [entry for entry in shared_names() if table(entry[0]).get(entry[1], True)]
    originals, splitter = current(), model_selection.KFold
    fastclf.patch()
    fastclf.patch()
    stand_ins, same_splitter = current(), model_selection.KFold is splitter
    fastclf.unpatch()
    fastclf.unpatch()
    assert len(shared) > 30
    assert same_splitter
    for stand_in, original, restored in zip(stand_ins, originals, current(), strict=True):
        assert stand_in is not original is restored
        assert str(inspect.signature(stand_in)) == str(inspect.signature(original))
        assert (stand_in.__name__, stand_in.__doc__) == (original.__name__, original.__doc__)


def test_the_manual_lists_the_names_that_are_replaced():
    page = (Path(__file__).parents[2] / "docs/run.md").read_text(encoding="utf-8")
    lines = [re.findall(r"`(\w+)`", line) for line in page.splitlines() if line.startswith("| `")]
    listed = {(line[0], name) for line in lines for name in line[1:]}
    assert listed == {(p, name) for p, name, _ in shared_names() if table(p).get(name, True)}


def tight(model):
    """Make the two solvers stop close together."""
    if "tol" in model.get_params() and type(model).__name__.endswith(("SVC", "SVR", "SVM", "ion")):
        model.set_params(tol=1e-7, max_iter=200_000)
    return model


@pytest.mark.parametrize(
    ("n_classes", "form"), [(2, "dense"), (3, "sparse"), (2, "float32"), (3, "float32")]
)
@pytest.mark.parametrize(("path", "parameters"), CASES)
def test_a_model_runs_on_fastclf_and_has_scikit_learns_results(
    patched, path, parameters, n_classes, form
):
    model = tight(make("sklearn", path, parameters))
    X, y, queries = rows(model, n_classes, form)
    expected = unpatched(lambda: tight(make("sklearn", path, parameters)).fit(X, y))
    found, wanted = answers(model.fit(X, y), queries), answers(expected, queries)
    assert patched[f"{type(model).__name__}.fit"][0] == ""
    assert not reasons(
        {name: made for name, made in patched.items() if name.startswith(type(model).__name__)}
    )
    for key in (key for key in wanted if wanted[key].dtype.kind != "U"):
        assert found[key].dtype == wanted[key].dtype, key
    for name in (name for name in vars(expected) if name.endswith("_") and name[0] != "_"):
        value, other = getattr(model, name), getattr(expected, name)
        if isinstance(other, np.ndarray) and not name.startswith(("support", "dual", "classes")):
            assert (value.dtype, value.shape) == (other.dtype, other.shape), name
    if "Discriminant" in path and ("transform", 0) in found:  # The signs are arbitrary.
        found["transform", 0], wanted["transform", 0] = (
            abs(found["transform", 0]),
            abs(wanted["transform", 0]),
        )
    if parameters.get("solver") == "lsqr" and n_classes > 2:  # So is a constant for each row.
        for values in (found, wanted):
            values["decision_function", 0] -= values["decision_function", 0][:, :1]
    assert_same_answers(found, wanted, atol=2e-3)


@pytest.mark.parametrize(("path", "parameters"), CASES)
def test_a_pickle_needs_no_fastclf_and_runs_on_it_under_the_patch(patched, path, parameters):
    model = make("sklearn", path, parameters)
    X, y, queries = rows(model)
    expected, pickled = answers(model.fit(X, y), queries), pickle.dumps(model)
    assert b"fastclf" not in pickled
    assert_same_answers(unpatched(lambda: answers(pickle.loads(pickled), queries)), expected)
    assert_same_answers(answers(pickle.loads(pickled), queries), expected)
    assert_same_answers(answers(copy.deepcopy(model), queries), expected)
    assert type(pickle.loads(pickled)) is type(clone(model)) is type(model)
    assert not reasons(
        {name: made for name, made in patched.items() if name.startswith(type(model).__name__)}
    )


def test_models_classes_and_functions_pickle_on_either_side_of_the_switch(patched):
    lda = lambda: discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y)  # noqa: E731
    before, under = unpatched(lda), lda()
    held = [under, svm.SVC, metrics.make_scorer(metrics.f1_score, average="macro")]
    assert pickle.loads(pickle.dumps(before)).score(X, y) == before.score(X, y)
    fastclf.unpatch()
    model, cls, scorer = pickle.loads(pickle.dumps(held))
    assert type(model) is type(before)
    assert cls is svm.SVC
    assert scorer(model, X, y) == held[2](under, X, y)
    assert_array_equal(held[1]().fit(X, y).dual_coef_, svm.SVC().fit(X, y).dual_coef_)


def test_a_halving_search_loads_where_it_is_not_enabled(patched, run_python):
    search = model_selection.HalvingGridSearchCV(svm.SVC(), {"C": [1, 9]}, cv=2).fit(X, y)
    script = f"import pickle; print(pickle.loads({pickle.dumps(search)!r}).best_params_)"
    assert patched["HalvingGridSearchCV.fit"] == [""]
    assert run_python(script) == str(search.best_params_)


def test_a_stand_in_passes_for_scikit_learns_class(patched):
    original = unpatched(lambda: svm.SVC)
    assert isinstance(original(), svm.SVC)
    assert isinstance(svm.SVC(), original)
    assert not isinstance(svm.NuSVC(), svm.SVC)
    assert "_delegate" not in vars(svm.SVC().fit(X, y))
    assert {original: 1}[svm.SVC] == {svm.SVC: 1}[original]
    assert repr(svm.SVC(C=2)) == "SVC(C=2)"
    assert svm.SVC().get_params() == original().get_params()
    assert not hasattr(svm.SVC().fit(X, y), "predict_proba")
    assert not hasattr(decomposition.PCA().fit(X), "partial_fit")
    assert svm.SVC().fit(X, y).converged_
    with pytest.raises(AttributeError, match="only available when using a linear kernel"):
        _ = svm.SVC().fit(X, y).coef_


class Named(typing.Protocol):
    def name(self): ...


def test_a_subclass_runs_on_fastclf_unless_it_changes_what_scikit_learn_calls(patched):
    class Scaled(svm.SVC, Named, abc.ABC):
        def __init__(self, factor=2.0):
            super().__init__(C=3)
            self.factor = factor

        def fit(self, X, y):
            return super().fit(X * self.factor, y)

    class First(neighbors.KNeighborsClassifier):
        def kneighbors(self, X, return_distance=True):
            return np.zeros((len(X), 5), int)

    model = clone(Scaled(1.0)).fit(X, y)
    assert_array_equal(model.predict(QUERIES), svm.SVC(C=3).fit(X, y).predict(QUERIES))
    assert isinstance(model, svm.SVC)
    assert not isinstance(svm.SVC(), Scaled)
    assert not reasons(patched)
    assert set(First().fit(X, y).predict(QUERIES)) == {y[0]}
    assert reasons(patched) == {"First overrides kneighbors"}


def test_a_model_that_is_edited_after_its_fit_answers_as_scikit_learns_would(patched):
    def edit():
        knn, linear = neighbors.KNeighborsClassifier().fit(X, y), svm.LinearSVC().fit(X, BINARY)
        kernel, results = svm.SVC().fit(X, y), []
        results.append(knn.set_params(n_neighbors=1).predict_proba(QUERIES))
        knn.classes_, kernel.classes_ = np.array([7, 8, 9]), np.array([4, 5, 6])
        linear.coef_[:] = 0
        return [*results, *(model.predict(QUERIES) for model in (knn, linear, kernel))]

    for found, wanted in zip(edit(), unpatched(edit), strict=True):
        assert_array_equal(found, wanted)
    assert not reasons(patched)


def test_edits_in_place_are_seen_too(patched):
    def edit():
        kernel = svm.SVC(tol=1e-7).fit(X, BINARY)
        bag, more = (ensemble.BaggingClassifier(random_state=seed).fit(X, y) for seed in (0, 1))
        kernel._intercept_[0] += 0.5
        kernel.intercept_[0] = 9  # scikit-learn does not read this one.
        bag.estimators_ += more.estimators_
        bag.estimators_features_ += more.estimators_features_
        bag.n_estimators = 20
        return np.c_[kernel.decision_function(QUERIES), bag.predict_proba(QUERIES)]

    assert_allclose(edit(), unpatched(edit), atol=1e-5)
    assert not reasons(patched)


@pytest.mark.parametrize(
    ("module", "name", "method", "answer"),
    [
        (svm, "LinearSVC", "predict_proba", [0.25, 0.75]),
        (linear_model, "LogisticRegression", "predict_proba", [0.25, 0.75]),
        (neighbors, "KNeighborsClassifier", "kneighbors", [0, 1, 2, 3, 4]),
    ],
)
def test_a_method_that_the_script_sets_on_a_class_is_called(patched, module, name, method, answer):
    def run():
        cls = getattr(module, name)
        with mock.patch.object(
            cls, method, lambda _, X, **__: np.tile(answer, (len(X), 1)), create=True
        ):
            return model_selection.cross_val_predict(cls(), X, BINARY, method="predict_proba")

    assert_array_equal(run(), unpatched(run))
    patched.clear()
    model_selection.cross_validate(getattr(module, name)(), X, y, cv=20)
    assert len(patched[f"{name}.fit"]) < 20


def test_a_subclass_with_its_own_getattr_has_every_fitted_attribute(patched):
    class Strict(neighbors.KNeighborsClassifier):
        def __getattr__(self, name):
            raise AttributeError(name)

    assert_array_equal(Strict().fit(X, y)._fit_X, X)


WIDE = np.random.default_rng(0).normal(size=(100, 120))
NEGATIVE = np.where(np.arange(100) == 3, -0.5, 1.0)
FALLING_BACK = {
    "mle": lambda: decomposition.PCA("mle").fit_transform(X),
    "crammer_singer": lambda: (
        svm.LinearSVC(multi_class="crammer_singer", random_state=0).fit(X, y).coef_
    ),
    "haversine": lambda: (
        neighbors.NearestNeighbors(metric="haversine").fit(X[:, :2]).kneighbors()[0]
    ),
    "negative": lambda: svm.SVC().fit(X, y, sample_weight=NEGATIVE).decision_function(QUERIES),
    "no weight": lambda: linear_model.LogisticRegression().fit(X, y, y != "no").predict_proba(X),
    "more features": lambda: discriminant_analysis.LinearDiscriminantAnalysis().fit(WIDE, y).coef_,
    "priors": lambda: discriminant_analysis.LinearDiscriminantAnalysis(
        priors=[0.8, 0.1, 0.1]
    ).fit_transform(X, y),
    "class": lambda: metrics.roc_auc_score([1, 1], [0.2, 0.3]),
    "nullable": lambda: metrics.classification_report(pd.Series([0, 1], dtype="Int64"), [0, 1]),
    "none of its": lambda: model_selection.cross_val_score(linear_model.RidgeClassifier(), X, y),
    "one by one": lambda: (
        ensemble.BaggingClassifier(linear_model.RidgeClassifier(), random_state=0)
        .fit(X, y)
        .predict_proba(X)
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("cause", FALLING_BACK)
def test_what_fastclf_lacks_runs_on_scikit_learn(patched, cause):
    assert_array_equal(FALLING_BACK[cause](), unpatched(FALLING_BACK[cause]))
    assert any(cause in reason for reason in reasons(patched))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("metric", ["canberra", "braycurtis", "jaccard", "correlation"])
def test_the_metrics_that_are_no_norms_run_on_fastclf(patched, metric, dtype):
    def run():
        rows = WIDE[:, :30].clip(0).astype(dtype)
        return neighbors.NearestNeighbors(metric=metric).fit(rows[:80]).kneighbors(rows[80:])[0]

    found = run()
    assert not reasons(patched)
    assert_allclose(found, unpatched(run), rtol=1e-5, strict=True)


def bray_curtis():
    return neighbors.KNeighborsClassifier(metric="braycurtis", algorithm="brute")


def held_out(model, rows):
    return model_selection.cross_val_predict(model, rows, y, method="predict_proba")


WITH_NEGATIVE_VALUES = {
    "rows": lambda: bray_curtis().fit(X, y).predict_proba(abs(QUERIES)),
    "queries": lambda: bray_curtis().fit(abs(X), y).predict_proba(QUERIES),
    "graph": lambda: neighbors.kneighbors_graph(WIDE, 3, metric="braycurtis").toarray(),
    "folds": lambda: held_out(bray_curtis(), X),
    "scaled folds": lambda: held_out(make_pipeline(StandardScaler(), bray_curtis()), abs(X)),
    "bags": lambda: (
        ensemble.BaggingClassifier(bray_curtis(), 3, bootstrap=False, random_state=0)
        .fit(abs(X), y)
        .predict_proba(QUERIES)
    ),
}


@pytest.mark.parametrize("where", WITH_NEGATIVE_VALUES)
def test_bray_curtis_of_negative_values_is_scikit_learns(patched, where):
    assert_allclose(WITH_NEGATIVE_VALUES[where](), unpatched(WITH_NEGATIVE_VALUES[where]))
    assert any("negative values" in reason for reason in reasons(patched))


def test_a_model_changes_sides_with_each_fit(patched):
    model = neighbors.KNeighborsClassifier().fit(X, y)
    expected = model.predict(QUERIES)
    model.set_params(metric="haversine").fit(X[:, :2], y).predict(X[:, :2])
    assert_array_equal(model.set_params(metric="minkowski").fit(X, y).predict(QUERIES), expected)
    assert [bool(reason) for reason in patched["KNeighborsClassifier.fit"]] == [False, True, False]
    assert model._fit_X.shape == X.shape


def test_a_fit_that_fails_in_both_libraries_leaves_the_earlier_one(patched):
    model = neighbors.KNeighborsClassifier().fit(X, y)
    expected = model.predict(QUERIES)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert_array_equal(model.predict(QUERIES), expected)


def test_callbacks_and_routed_metadata_reach_scikit_learn(patched):
    from sklearn.callback import ScoringMonitor

    scoring = next(iter(inspect.signature(ScoringMonitor).parameters))  # 1.10 renames it.
    monitor = ScoringMonitor(**{scoring: "accuracy"})
    model = linear_model.LogisticRegression(solver="lbfgs").set_callbacks(monitor)
    model.fit(X, BINARY)
    assert patched["LogisticRegression.fit"] == ["the estimator has callbacks"]
    weights = {"sample_weight": np.arange(100.0)}

    def routed():
        model = (
            svm.SVC(gamma=0.1)
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        return model_selection.cross_val_score(model, X, y, params=weights)

    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(routed(), unpatched(routed))
    assert patched["cross_val_score"][0] == "metadata routing is enabled"
    assert patched["SVC.fit"] == [""] * 5


def test_array_api_input_stays_in_its_namespace(run_python):
    script = """
        import fastclf; fastclf.patch()
        import array_api_strict as xp, numpy as np, sklearn
        from sklearn.decomposition import PCA
        with sklearn.config_context(array_api_dispatch=True):
            print(type(PCA(svd_solver="full").fit_transform(xp.asarray(np.eye(3)))).__module__)
    """
    assert run_python(script, SCIPY_ARRAY_API=1).startswith("array_api_strict")


def test_an_error_is_scikit_learns_own(patched):
    for wrong in (lambda: svm.SVC(C=-1).fit(X, y), lambda: svm.SVC().fit(X, y).predict(X[:, :2])):
        with pytest.raises(ValueError, match=r"'C' parameter|2 features") as caught:
            wrong()
        with pytest.raises(type(caught.value)) as expected:
            unpatched(wrong)
        assert str(caught.value) == str(expected.value)
        assert "fastclf" not in repr(caught.value.__context__)
    with pytest.raises(NotFittedError, match="This SVC instance is not fitted"):
        svm.SVC().predict(X)


@pytest.mark.parametrize(
    "make_model",
    [
        lambda: svm.LinearSVC(tol=1e-9, intercept_scaling=2),
        lambda: linear_model.LogisticRegression(solver="liblinear", tol=1e-9),
    ],
)
def test_liblinears_intercept_is_penalised_in_fits_and_in_shortcuts(patched, make_model):
    def run():
        options = {"cv": model_selection.LeaveOneOut(), "method": "decision_function"}
        held_out = model_selection.cross_val_predict(make_model(), X + 3, BINARY, **options)
        return np.append(make_model().fit(X + 3, BINARY).intercept_, held_out)

    found = run()
    assert not reasons(patched)
    assert_allclose(found, unpatched(run), atol=1e-3)


MODELS = {
    "svm": lambda: svm.SVC(tol=1e-6),
    "knn": lambda: neighbors.KNeighborsClassifier(),
    "logistic": lambda: linear_model.LogisticRegression(tol=1e-8),
    "lda": lambda: discriminant_analysis.LinearDiscriminantAnalysis(),
    "pipeline": lambda: make_pipeline(
        StandardScaler(), decomposition.PCA(4), neighbors.KNeighborsClassifier()
    ),
    "nested": lambda: model_selection.GridSearchCV(
        neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 5]}, cv=2
    ),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", MODELS)
def test_validation_takes_the_shortcuts_that_it_takes_for_our_own_classes(patched, name, dtype):
    def run():
        cv = model_selection.LeaveOneOut()
        return model_selection.cross_validate(MODELS[name](), X[:40].astype(dtype), y[:40], cv=cv)

    found, own = run(), from_sklearn(MODELS[name]())
    direct = fastclf.model_selection.cross_validate(
        own, X[:40].astype(dtype), y[:40], cv=model_selection.LeaveOneOut()
    )
    n_fits = sum(len(calls) for call, calls in patched.items() if call.endswith(".fit"))
    assert (direct.method, direct.n_refits) == ("update", n_fits)
    assert type(found) is dict
    assert not reasons(patched)
    assert_array_equal(found["test_score"], unpatched(run)["test_score"])


def test_held_out_rows_take_no_part_in_gamma_when_splits_are_too_large_for_tables(patched):
    def run():
        wild, model = X[:60].copy(), svm.SVC(tol=1e-9, cache_size=1e-3)
        wild[0] *= 30
        return model_selection.cross_val_predict(model, wild, y[:60], method="decision_function")

    assert_allclose(run(), unpatched(run), atol=1e-5)
    assert not reasons(patched)


@pytest.mark.parametrize("searched", [False, True])
def test_held_out_probabilities_keep_float32(patched, searched):
    def run():
        model, narrow = MODELS["lda"](), X[:30].astype(np.float32)
        model = model_selection.GridSearchCV(model, {"tol": [1e-4]}, cv=2) if searched else model
        return model_selection.cross_val_predict(
            model, narrow, y[:30], cv=model_selection.LeaveOneOut(), method="predict_proba"
        )

    assert_allclose(run(), unpatched(run), atol=1e-4, strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more")
@pytest.mark.parametrize(
    ("make_model", "grid", "rows"),
    [
        (MODELS["knn"], {"n_neighbors": [1, 3], "metric": ["l2", "haversine"]}, X[:, :2] / 4),
        (lambda: svm.SVC(tol=1e-6, gamma=0.1), {"C": [1, 10]}, X),
        (MODELS["lda"], {"solver": ["svd", "lsqr", "eigen"], "shrinkage": [None, 0.5]}, X),
        (MODELS["logistic"], {"solver": ["lbfgs", "liblinear"], "l1_ratio": [0, 1]}, X),
    ],
)
def test_a_search_falls_back_for_single_candidates(patched, make_model, grid, rows):
    def run():
        splits = model_selection.KFold(20).split(rows)
        return model_selection.GridSearchCV(make_model(), grid, cv=splits).fit(rows, y)

    found, wanted = run(), unpatched(run)
    assert patched["GridSearchCV.fit"][0] == ""
    assert found.method_ == "update"
    assert_allclose(found.cv_results_["mean_test_score"], wanted.cv_results_["mean_test_score"])
    assert found.best_params_ == wanted.best_params_
    assert_array_equal(found.predict(rows), wanted.predict(rows))
    assert b"fastclf" not in pickle.dumps(found)


@pytest.mark.parametrize("shrinkage", ["auto", 0.1])
def test_a_shrunk_lda_takes_wide_rows(patched, shrinkage):
    def run():
        model = MODELS["lda"]().set_params(solver="lsqr", shrinkage=shrinkage)
        held_out = model_selection.cross_val_predict(
            model, WIDE[:20], y[:20], cv=2, method="predict_proba"
        )
        return np.r_[held_out, model.fit(WIDE[:20], y[:20]).predict_proba(WIDE[20:])]

    found = run()
    assert patched["LinearDiscriminantAnalysis.fit"] == [""]
    assert_allclose(found, unpatched(run), atol=1e-8)


def test_a_shortcut_leaves_wide_rows_to_scikit_learns_lda(patched):
    def run():
        return model_selection.cross_validate(
            MODELS["lda"](), WIDE[:20], y[:20], cv=model_selection.LeaveOneOut()
        )

    found = run()
    assert patched["LinearDiscriminantAnalysis.fit"] == ["more features than rows"] * 20
    assert_array_equal(found["test_score"], unpatched(run)["test_score"])


def test_bagged_neighbours_share_one_search(patched):
    def run():
        return ensemble.BaggingClassifier(neighbors.KNeighborsClassifier(), random_state=0).fit(
            X, y
        )

    model, wanted = run(), unpatched(run)
    assert_allclose(model.predict_proba(QUERIES), wanted.predict_proba(QUERIES))
    assert not patched["KNeighborsClassifier.fit"]
    assert_array_equal(model.estimators_samples_, wanted.estimators_samples_)
    assert_array_equal(model[3].predict(QUERIES), wanted[3].predict(QUERIES))


def test_a_script_that_seeds_numpy_draws_the_same_numbers(patched):
    def run():
        random = np.random.mtrand._rand
        random.seed(0)
        svm.SVC().fit(X, y), svm.LinearSVC().fit(X, y), linear_model.LogisticRegression().fit(X, y)
        model_selection.cross_val_score(svm.SVC(gamma=0.1), X, y, cv=model_selection.LeaveOneOut())
        return random.rand()

    assert run() == unpatched(run)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_float32_frame_is_widened_where_scikit_learn_widens_it(patched, frame):
    def run():
        return linear_model.LogisticRegression().fit(frame(X.astype(np.float32)), y).coef_

    assert run().dtype == unpatched(run).dtype
    assert not reasons(patched)


def test_frames_keep_their_names_and_their_form(patched):
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(100) * 2, dtype=np.float32)

    def run():
        return decomposition.PCA(2).set_output(transform="pandas").fit_transform(frame)

    pd.testing.assert_frame_equal(run(), unpatched(run), atol=1e-4)
    model = svm.SVC().fit(frame, y)
    assert model.feature_names_in_.tolist() == list("abcdef")
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_fit_goes_on_from_the_state_of_the_other_side(patched):
    model = linear_model.LogisticRegression(warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_ <= 1
    perceptron = linear_model.Perceptron().fit(X, y)
    assert perceptron.t_ + 100 == perceptron.partial_fit(X, y).t_
    assert not reasons(patched)


def test_scikit_learns_own_users_of_the_names_go_on_working(run_python):
    script = """
        import fastclf; {}
        import numpy as np
        from sklearn import cluster, datasets, manifold, neighbors, semi_supervised
        X, y = datasets.make_blobs(80, random_state=0)
        print(cluster.DBSCAN(1.0).fit(X).labels_, cluster.OPTICS().fit(X).labels_)
        print(abs(manifold.Isomap(n_neighbors=40).fit(X).transform(X[:3])).round(5))
        print(manifold.TSNE(max_iter=250, random_state=0).fit_transform(X).shape)
        print(semi_supervised.LabelSpreading("knn").fit(X, y).predict(X))
    """
    assert run_python(script.format("fastclf.patch()")) == run_python(script.format(""))


def test_a_model_from_under_the_patch_can_be_saved_and_converted(patched, tmp_path):
    model = make_pipeline(decomposition.PCA(4), neighbors.KNeighborsClassifier()).fit(X, y)
    save(model, tmp_path / "model")
    for other in (load(tmp_path / "model"), from_sklearn(model), to_sklearn(model)):
        assert_array_equal(other.predict(QUERIES), model.predict(QUERIES))
    assert type(to_sklearn(model)[1]) is unpatched(lambda: neighbors.KNeighborsClassifier)


def test_nothing_is_loaded_until_it_is_used(run_python):
    script = """
        import sys, fastclf
        fastclf.patch()
        assert not {"numpy", "sklearn"} & set(sys.modules)
        from sklearn import linear_model, metrics, model_selection, neighbors, svm
        X, y = [[0], [1], [4], [5]], [0, 0, 1, 1]
        model, _ = svm.SVC(), metrics.f1_score(y, y)
        model_selection.cross_val_score(linear_model.RidgeClassifier(), X, y, cv=2)
        assert not {"numba", "fastclf.svm", "fastclf.metrics", "sklearn.ensemble"} & {*sys.modules}
        model.fit(X, y)
        assert "fastclf.svm" in sys.modules and "fastclf.neighbors" not in sys.modules

        assert not hasattr(vars(model_selection).get("HalvingGridSearchCV"), "fit")
        from sklearn.experimental import enable_halving_search_cv
        from sklearn.model_selection import HalvingGridSearchCV
        search = HalvingGridSearchCV(model, {"C": [1, 2]}, cv=2).fit(X * 9, y * 9)
        assert search.method_ and type(svm.__loader__).__name__ == "SourceFileLoader"
    """
    run_python(script)


def test_a_class_that_no_table_lists_joins_by_itself(patched, monkeypatch):
    from fastclf._interop.pair import Pair
    from fastclf._interop.patch.estimators import make_stand_in

    monkeypatch.delitem(table("svm"), "SVR")
    model = make_stand_in(Pair.of("svm", "SVR", unpatched(lambda: svm.SVR)))().fit(X, X[:, 0])
    assert_array_equal(model.predict(QUERIES), fastclf.svm.SVR().fit(X, X[:, 0]).predict(QUERIES))
    assert not reasons(patched)


def test_a_name_that_we_lack_is_scikit_learns_own():
    from fastclf.ensemble import RandomForestClassifier
    from fastclf.metrics import log_loss

    assert (log_loss, RandomForestClassifier) == (metrics.log_loss, ensemble.RandomForestClassifier)
    with pytest.raises(ImportError, match=r"'no_such_score' from 'fastclf\.metrics'"):
        from fastclf.metrics import no_such_score  # noqa: F401
    assert not hasattr(fastclf.io, "no_such_name")


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_a_threshold_on_a_calibration_runs_on_fastclf_and_is_scikit_learns(patched, method):
    def fit():
        inside = calibration.CalibratedClassifierCV(
            svm.SVC(tol=1e-8), method=method, ensemble=False
        )
        scoring = metrics.make_scorer(metrics.f1_score, pos_label="no")
        return model_selection.TunedThresholdClassifierCV(
            inside, scoring=scoring, cv=2, thresholds=9
        ).fit(X, y)

    X, y, queries = rows(svm.SVC(), 2)
    found = fit()
    assert (found.method_, found.n_refits_, reasons(patched)) == ("update", 0, set())
    assert len(patched["SVC.fit"]) == 1
    pickled = pickle.dumps(found)
    fastclf.unpatch()
    assert b"fastclf" not in pickled
    assert_same_answers(answers(pickle.loads(pickled), queries), answers(fit(), queries), 1e-4)


def test_the_default_calibrated_model_is_liblinears(patched):
    X, y, queries = rows(svm.SVC())
    found = answers(calibration.CalibratedClassifierCV().fit(X, y), queries)
    assert not reasons(patched)
    fastclf.unpatch()
    assert_same_answers(
        found, answers(calibration.CalibratedClassifierCV().fit(X, y), queries), 1e-3
    )


def test_validation_lists_its_results_in_scikit_learns_order(patched):
    def keys():
        options = {"return_estimator": True, "return_indices": True, "return_train_score": True}
        return list(model_selection.cross_validate(svm.SVC(), X, y, cv=2, **options))

    assert keys() == unpatched(keys)
    assert not reasons(patched)
