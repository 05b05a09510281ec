"""Converted models answer as their sources do, by the other library's own code."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, linear_model, model_selection, neighbors, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA as TheirPCA  # noqa: N811
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as TheirLDA
from sklearn.metrics import make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fastclf._interop.counterparts import table
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import KernelDiscriminantAnalysis, LinearDiscriminantAnalysis
from fastclf.ensemble import BaggingClassifier
from fastclf.io import from_sklearn, load, save, to_sklearn
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.metrics import f1_score
from fastclf.model_selection import GridSearchCV
from fastclf.neighbors import CondensedNearestNeighbor, KNeighborsClassifier
from fastclf.svm import SVC, SVR
from tests._interop.models import (
    CASES,
    SETTINGS,
    answers,
    assert_same_answers,
    make,
    rows,
    shared_names,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)
FORMS = [(2, "dense"), (3, "dense"), (2, "sparse"), (3, "sparse")]
X, y, QUERIES = rows(SVC())


def assert_exports(model, queries=QUERIES, atol=1e-9):
    theirs = to_sklearn(model)
    pickled = pickle.dumps(theirs)
    assert b"fastclf" not in pickled
    assert_same_answers(answers(model, queries), answers(pickle.loads(pickled), queries), atol)
    return theirs


def assert_imports(model, queries=QUERIES, atol=1e-9):
    ours = from_sklearn(model)
    assert b"fastclf" in pickle.dumps(ours)
    assert_same_answers(answers(ours, queries), answers(model, queries), atol)
    return ours


def test_every_class_that_both_have_is_listed_and_tested():
    classes = [(p, name, cls) for p, name, cls in shared_names() if isinstance(cls, type)]
    assert [name for package, name, _ in classes if name not in table(package)] == []
    plain = {f"{p}.{name}" for p, name, _ in classes if p not in ("model_selection", "calibration")}
    assert plain == set(SETTINGS)


@pytest.mark.parametrize(("n_classes", "form"), FORMS)
@pytest.mark.parametrize(("path", "parameters"), CASES)
def test_to_sklearn_keeps_every_answer_and_can_be_fitted_again(path, parameters, n_classes, form):
    model = make("fastclf", path, parameters)
    X, y, queries = rows(model, n_classes, form)
    theirs = assert_exports(model.fit(X, y), queries)
    assert type(theirs) is type(make("sklearn", path, {}))
    if "shrinkage" not in parameters:
        clone(theirs).fit(X, y)


@pytest.mark.parametrize(("n_classes", "form"), FORMS)
@pytest.mark.parametrize(("path", "parameters"), CASES)
def test_from_sklearn_keeps_every_answer_and_can_be_saved(
    path, parameters, n_classes, form, tmp_path
):
    model = make("sklearn", path, parameters)
    X, y, queries = rows(model, n_classes, form)
    ours = assert_imports(model.fit(X, y), queries)
    assert type(ours) is type(make("fastclf", path, {}))
    save(ours, tmp_path / "model")
    assert_same_answers(answers(load(tmp_path / "model"), queries), answers(model, queries))
    assert_same_answers(answers(to_sklearn(ours), queries), answers(model, queries))


@given(
    st.sampled_from(["linear", "rbf", "poly", "sigmoid"]),
    st.integers(2, 6),
    st.booleans(),
    st.integers(0, 2**16),
)
def test_an_svm_of_any_classes_and_weights_goes_there_and_back(kernel, n_classes, weigh, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(40, 3)), rng.permutation(40) % n_classes
    weights = rng.integers(0, 4, 40) + (np.arange(40) < 30) if weigh else None
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y, weights)
    back = from_sklearn(assert_exports(model, X))
    assert_array_equal(back.dual_coef_, model.dual_coef_)
    assert_allclose(back.decision_function(X), model.decision_function(X), atol=1e-12)


def test_probabilities_differ_only_by_libsvms_loose_coupling():
    for convert, model in [(to_sklearn, SVC), (from_sklearn, svm.SVC)]:
        model = model(probability=True, random_state=0).fit(X, y)
        assert_allclose(
            convert(model).predict_proba(QUERIES), model.predict_proba(QUERIES), atol=3e-3
        )


def product(A, B):
    return A @ B.T


@pytest.mark.parametrize("kernel", ["precomputed", product])
def test_a_kernel_of_ones_own_is_converted(kernel):
    train, queries = (X @ X.T, QUERIES @ X.T) if kernel == "precomputed" else (X, QUERIES)
    assert_exports(SVC(kernel=kernel).fit(train, y), queries)
    assert_exports(SVR(kernel=kernel).fit(train, X[:, 0]), queries)
    assert_imports(svm.SVC(kernel=kernel).fit(train, y), queries)


def test_a_linear_svm_far_from_the_origin_keeps_its_values():
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X + 1e8, y)
    assert_exports(model, QUERIES + 1e8, atol=1e-5)
    assert_exports(SVR(kernel="linear").fit(X + 1e8, X[:, 0]), QUERIES + 1e8, atol=1e-5)


def test_sparse_rows_with_wide_indices_can_be_searched_by_scikit_learn():
    X = sparse.random_array((30, 6), density=0.6, format="csr", rng=0)
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)))
    model = KNeighborsClassifier(3, p=1).fit(wide, np.arange(30) % 2)
    assert_allclose(to_sklearn(model).kneighbors(X)[0], model.kneighbors(X)[0])


def test_a_regression_without_support_vectors_is_converted():
    assert_exports(SVR(epsilon=100).fit(X, X[:, 0]))
    assert_imports(svm.SVR(epsilon=100).fit(X, X[:, 0]))
    empty = svm.SVR(epsilon=100).fit(sparse.csr_array(X), X[:, 0])
    empty._n_support[:] = 1  # scikit-learn leaves these counts uninitialised.
    assert_allclose(from_sklearn(empty).predict(X), empty.intercept_[0])


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(alpha=10, l1_ratio=0.5),
        LogisticRegression(penalty="l1", C=0.2),
        LogisticRegression(penalty=None),
    ],
    ids=repr,
)
def test_a_refit_by_scikit_learn_solves_the_same_logistic_problem(model):
    theirs = clone(assert_exports(model.fit(X, y))).set_params(tol=1e-9, max_iter=20_000)
    assert_allclose(theirs.fit(X, y).predict_proba(X), model.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        Perceptron(average=True),
        KNeighborsClassifier(algorithm="kd_tree", metric="cosine"),
        LinearDiscriminantAnalysis(rank=1, rule="nearest", solver="eigen"),
        BaggingClassifier(SVC(), balanced=True, random_state=0),
        BaggingClassifier(KNeighborsClassifier(), random_state=0),
        BaggingClassifier(KNeighborsClassifier(1), max_samples=2, random_state=0),
        BaggingClassifier(make_pipeline(StandardScaler(), LogisticRegression()), random_state=0),
        make_pipeline(StandardScaler(), PCA(3), LinearDiscriminantAnalysis(), SVC()),
        OneVsRestClassifier(SVC()),
        CalibratedClassifierCV(SVC()),
        ensemble.StackingClassifier([("a", SVC()), ("b", KNeighborsClassifier())], cv=2),
        GridSearchCV(
            make_pipeline(PCA(), SVC()),
            {"svc": [SVC(), LogisticRegression()]},
            scoring=make_scorer(f1_score, average="macro"),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_our_own_settings_and_nested_models_are_exported(model):
    before = pickle.dumps(model.fit(X, y))
    assert assert_exports(model).score(X, y) == model.score(X, y)
    assert_same_answers(answers(model, QUERIES), answers(pickle.loads(before), QUERIES))


@pytest.mark.skipif(
    "categorical_features" not in DecisionTreeClassifier().get_params(), reason="needs 1.10"
)
def test_trees_that_split_on_categories_are_not_saved_as_thresholds(tmp_path):
    tree = DecisionTreeClassifier(categorical_features=[0])
    model = make("fastclf", "ensemble.BaggingClassifier", {"estimator": tree, "n_estimators": 2})
    with pytest.raises(ValueError, match="categorical_features cannot be saved"):
        save(model.fit(abs(X).round(), y == "yes"), tmp_path / "model")


def test_a_saved_bag_of_trees_is_exported_with_its_samples_or_without(tmp_path):
    model = BaggingClassifier(random_state=0).fit(X, y)
    assert_array_equal(to_sklearn(model).estimators_samples_, model.estimators_samples_)
    save(model, tmp_path / "model")
    theirs = assert_exports(load(tmp_path / "model"))
    assert theirs.estimators_[0].get_depth() == model.estimators_[0].get_depth()


@pytest.mark.parametrize(
    "model",
    [
        TheirLDA(solver="eigen", shrinkage="auto"),
        TheirPCA("mle"),
        svm.LinearSVC(multi_class="crammer_singer"),
        ensemble.BaggingClassifier(svm.SVC(), random_state=0),
        model_selection.GridSearchCV(
            make_pipeline(StandardScaler(), svm.SVC()), {"svc__C": [1, 9]}
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_own_settings_and_nested_models_are_imported(model):
    ours = assert_imports(model.fit(X, y))
    assert b"sklearn.svm" not in pickle.dumps(ours)


@pytest.mark.parametrize("library", ["fastclf", "sklearn"])
@pytest.mark.parametrize(
    "member",
    [
        ensemble.AdaBoostClassifier(n_estimators=2),
        make_pipeline(StandardScaler(), ensemble.AdaBoostClassifier(n_estimators=2)),
        ensemble.RandomForestClassifier(2),
        RadiusNeighborsClassifier(1.5, outlier_label="most_frequent"),
        ensemble.VotingClassifier([("tree", DecisionTreeClassifier())]),
    ],
    ids=lambda member: type(member).__name__,
)
def test_bagged_members_that_keep_labels_of_their_own_vote_as_before(library, member):
    settings = {"estimator": member, "n_estimators": 2, "random_state": 0}
    model = make(library, "ensemble.BaggingClassifier", settings).fit(X, y)
    there, back = (to_sklearn, from_sklearn)[:: 1 if library == "fastclf" else -1]
    if not hasattr(member, "predict_proba"):
        with pytest.raises(ValueError, match="VotingClassifier cannot be relabelled"):
            there(model)
        return
    for converted in (there(model), back(there(model))):
        assert_same_answers(answers(converted, QUERIES), answers(model, QUERIES))


def test_names_and_the_form_of_the_output_are_kept():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    columns = make_column_transformer((PCA(2), ["a", "b", "c"])).set_output(transform="pandas")
    model = make_pipeline(columns, SVC()).fit(frame, y)
    theirs = to_sklearn(model)
    pd.testing.assert_frame_equal(theirs[0].transform(frame), model[0].transform(frame))
    assert theirs[-1].feature_names_in_.tolist() == ["pca__pca0", "pca__pca1"]


def test_the_copy_shares_no_array_with_its_source():
    model = LogisticRegression().fit(X, y)
    to_sklearn(model).coef_[:] = 0
    assert model.coef_.all()


def test_an_unfitted_model_stays_unfitted():
    assert repr(to_sklearn(SVC(C=3, max_time=5))) == "SVC(C=3)"
    assert from_sklearn(svm.SVC(C=3)).get_params() == SVC(C=3).get_params()


class Changed(SVC):
    pass


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (make_pipeline(PCA(), KernelDiscriminantAnalysis()), "KernelDiscriminantAnalysis"),
        (CondensedNearestNeighbor(), "CondensedNearestNeighbor"),
        (KNeighborsClassifier(tie_break="nearest"), "KNeighborsClassifier.*tie_break"),
        (Changed(), "Changed"),
    ],
)
def test_a_model_that_scikit_learn_lacks_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        to_sklearn(model.fit(X, y))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (make_pipeline(StandardScaler(), linear_model.RidgeClassifier()), "RidgeClassifier"),
        (neighbors.KNeighborsClassifier(metric="haversine"), "KNeighborsClassifier.*haversine"),
    ],
)
def test_a_model_that_fastclf_lacks_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        from_sklearn(model.fit(X[:, :2], y))


@pytest.mark.parametrize(
    ("library", "convert"), [("fastclf", to_sklearn), ("sklearn", from_sklearn)]
)
def test_bray_curtis_converts_only_where_both_define_it_alike(library, convert):
    settings = {"metric": "braycurtis", "algorithm": "brute"}
    model = make(library, "neighbors.NearestNeighbors", settings).fit(abs(X))
    assert_same_answers(answers(convert(model), abs(QUERIES)), answers(model, abs(QUERIES)))
    with pytest.raises(ValueError, match="negative values"):
        convert(model.fit(X))


def test_what_is_no_sound_model_is_refused():
    with pytest.raises(TypeError, match="Expected an estimator"):
        to_sklearn("model.pkl")
    model = svm.SVC().fit(X, y)
    model.support_vectors_ = model.support_vectors_[:3]
    with pytest.raises(ValueError, match="do not fit together"):
        from_sklearn(model)


def test_a_model_of_an_earlier_scikit_learn_is_imported_or_refused():
    model = svm.SVC().fit(X, y)
    expected, model.probability = model.predict(QUERIES), False
    for name in ("break_ties", "n_iter_", "_num_iter", "n_features_in_", "_effective_probability"):
        vars(model).pop(name)
    assert_array_equal(from_sklearn(model).predict(QUERIES), expected)
    model = linear_model.LogisticRegression().fit(X, y)
    model.multi_class = "ovr"
    with pytest.raises(ValueError, match="against the rest"):
        from_sklearn(model)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("inside", ["svm.SVC", "neighbors.KNeighborsClassifier"])
def test_a_calibrated_model_goes_either_way(inside, method, n_classes, tmp_path):
    X, y, queries = rows(SVC(), n_classes)
    ours, theirs = (
        make(library, "calibration.CalibratedClassifierCV", {"method": method, "cv": 2})
        .set_params(estimator=make(library, inside, {}))
        .fit(X, y)
        for library in ("fastclf", "sklearn")
    )
    assert_exports(ours, queries)
    save(assert_imports(theirs, queries), tmp_path / "model")
    assert_exports(load(tmp_path / "model"), queries)


def test_a_tuned_threshold_keeps_its_positive_class_though_its_scorer_was_not_saved(tmp_path):
    (X, y, queries), path = rows(SVC(), 2), "model_selection.TunedThresholdClassifierCV"
    scoring = make_scorer(f1_score, pos_label="no")
    options = {"estimator": make("sklearn", "svm.SVC", {}), "scoring": scoring, "thresholds": 9}
    save(assert_imports(make("sklearn", path, options).fit(X, y), queries), tmp_path / "model")
    assert_exports(load(tmp_path / "model"), queries)
