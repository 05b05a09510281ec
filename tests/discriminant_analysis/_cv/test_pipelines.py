"""LDA and QDA behind steps, on permuted labels and in grids, against scikit-learn's plain loop."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis as reference
from sklearn import model_selection as plain
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold, LeaveOneOut, LeavePOut, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from fastclf import model_selection as fast
from fastclf._core.threads.limits import limit_threads
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from fastclf.discriminant_analysis import QuadraticDiscriminantAnalysis as Qda
from fastclf.discriminant_analysis._cv import held_out_scores, linear, quadratic, small_fits

PRIORS = [0.6, 0.3, 0.1]
LINEAR = [Lda(), Lda(shrinkage=0.2, priors=PRIORS), Lda(shrinkage="auto"), Lda(rank=1)]
QUADRATIC = [Qda(), Qda(reg_param=0.2, priors=PRIORS), Qda(shrinkage=0.3), Qda(shrinkage="auto")]
STEPS = [(), (StandardScaler(),), (MinMaxScaler(),), (RobustScaler(), PCA(3)), (SelectKBest(k=3),)]
SPLITTERS = [LeaveOneOut(), KFold(5), KFold(2), ShuffleSplit(3, train_size=0.8, test_size=5)]
SPLITTERS[-1].random_state = 0
FLAWS = {
    "an outlier": lambda X, y: (np.vstack([X[:1] * 1e4, X[1:]]), y),
    "constant in one split": lambda X, y: (np.c_[X, np.arange(len(y)) == 3], y),
    "constant in one class": lambda X, y: (np.c_[X, np.where(y == 1, 2, X[:, 0] ** 2)], y),
    "one-hot": lambda X, y: (np.c_[X, np.eye(3)[np.arange(len(y)) % 3]], y),
    "a rare class": lambda X, y: (X, np.append([2, 2], y[2:] % 2)),
}


def blobs(n, d, n_classes=3, seed=0):
    """Draw classes with their own spreads, in columns of different units."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    X = rng.normal(size=(n, d)) * rng.uniform(0.5, 2, (n_classes, d))[y]
    return (X + rng.normal(size=(n_classes, d))[y] / 2) * rng.uniform(0.5, 5, d), y


def behind(steps, model):
    return Pipeline([*((f"step{i}", step) for i, step in enumerate(steps)), ("model", model)])


def assert_equals_refits(estimator, X, y, cv, rtol=1e-7, refits=0):
    """Compare all the outputs, or else each split's scores if rows are held out unevenly."""
    if isinstance(cv, KFold | LeaveOneOut):
        fits = plain.cross_validate(estimator, X, y, cv=cv, return_estimator=True)["estimator"]
        tests = [X[test] for _, test in cv.split(X)]
        for method in ("predict", "decision_function", "predict_proba"):
            parts = [getattr(fit, method)(rows) for fit, rows in zip(fits, tests, strict=True)]
            expected = np.concatenate(parts)
            found = fast.cross_val_predict(estimator, X, y, cv=cv, method=method)
            atol = rtol * max(1, np.median(abs(expected)))
            assert_allclose(found, expected, rtol, atol, err_msg=method)
    else:
        options = {"cv": cv, "scoring": "accuracy", "return_train_score": True}
        found, expected = (
            tool.cross_validate(estimator, X, y, **options) for tool in (fast, plain)
        )
        for name in ("test_score", "train_score"):
            assert_allclose(found[name], expected[name], rtol=1e-12)
    result = fast.evaluate(estimator, X, y, cv=cv)
    assert result.method in ("update", "enumeration")
    assert result.n_refits <= refits


@pytest.fixture
def compiled_only(monkeypatch):
    """Fail if a split is left to the estimator's own fit, which would hide a broken loop."""

    def refuse(whole, fits, result):
        assert result.done.all()

    for module in (linear, quadratic):
        monkeypatch.setattr(module, "_fit_from_statistics", refuse)


@pytest.fixture
def uncompiled(monkeypatch):
    """Treat every fit as too large for one thread."""
    monkeypatch.setattr(small_fits.Cost, "suits_threads", lambda *_: False)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize("model", LINEAR + QUADRATIC, ids=repr)
@settings(max_examples=6)
@given(st.sampled_from(STEPS), st.sampled_from(SPLITTERS), st.integers(4, 7), st.integers(0, 999))
def test_pipelines(model, steps, cv, d, seed):
    assert_equals_refits(behind(steps, model), *blobs(12 * d, d, seed=seed), cv)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("model", LINEAR[:2] + QUADRATIC[:3], ids=repr)
@pytest.mark.parametrize("steps", STEPS[:2], ids=repr)
def test_large_splits_are_fitted_from_statistics(model, steps):
    estimator, (X, y) = behind(steps, model), blobs(1500, 5)
    assert_equals_refits(estimator, X, y, KFold(5))
    grid = {"model__shrinkage": [0.1, None]}
    for rows in (X[:90], np.vstack([X[:1] * 99, X[1:]])):  # Too few to subtract; cancelling.
        searches = (t.GridSearchCV(estimator, grid, scoring="neg_log_loss") for t in (fast, plain))
        found, expected = (search.fit(rows, y[: len(rows)]).cv_results_ for search in searches)
        assert_allclose(found["mean_test_score"], expected["mean_test_score"])


@pytest.mark.parametrize("steps", STEPS[:2], ids=repr)
@pytest.mark.parametrize("model", [LINEAR[1], *QUADRATIC[:3]], ids=repr)
def test_leave_one_out_needs_no_factorisation_for_each_split(monkeypatch, model, steps):
    if not steps or model is QUADRATIC[0]:
        monkeypatch.delattr(small_fits, "run_fits")
    assert_equals_refits(behind(steps, model), *blobs(180, 45), LeaveOneOut())


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize("model", LINEAR[:3], ids=repr)
@settings(max_examples=8)
@given(st.sampled_from(STEPS[:3]), st.sampled_from(SPLITTERS), st.integers(40, 450))
def test_more_features_than_rows(model, steps, cv, d):
    X, y = blobs(30, d, seed=d)
    X[:, 1], X[:, 2], X[:, 3] = 0.1, y == 1, np.arange(30) == 7
    assert_equals_refits(behind(steps, model), X, y, cv)


@pytest.mark.parametrize("model", [Lda(rank=1), Qda(reg_param=0.1), Qda(shrinkage=0.5)], ids=repr)
@pytest.mark.parametrize("d", [40, 700])
def test_other_models_of_wide_rows(model, d):
    estimator, (X, y) = behind([StandardScaler()], model), blobs(30, d)
    options = {"cv": 3, "method": "decision_function"}
    found, expected = (tool.cross_val_predict(estimator, X, y, **options) for tool in (fast, plain))
    assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("flaw", FLAWS)
@settings(max_examples=8)
@given(
    st.sampled_from(LINEAR + QUADRATIC),
    st.sampled_from(STEPS[:3]),
    st.sampled_from(SPLITTERS),
    st.sampled_from([3, 3, 50]),
)
def test_flawed_data_scores_or_fails_as_the_refits_do(flaw, model, steps, cv, d):
    X, y = FLAWS[flaw](*blobs(36, d))
    estimator = behind(steps, clone(model).set_params(priors=None))
    # A candidate that never fails keeps the search from raising.
    grid = {"model": [estimator[-1], Lda(shrinkage=0.9)]}
    found, expected = (
        tool.GridSearchCV(estimator, grid, cv=cv, refit=False).fit(X, y).cv_results_
        for tool in (fast, plain)
    )
    for name in (name for name in expected if name.startswith("split")):
        assert_allclose(found[name], expected[name], err_msg=name)


@pytest.mark.usefixtures("compiled_only")
def test_collinear_columns_stay_in_compiled_code():
    assert_equals_refits(Lda(), *FLAWS["one-hot"](*blobs(90, 3)), SPLITTERS[-1])


@pytest.mark.parametrize("model", LINEAR + QUADRATIC, ids=repr)
@pytest.mark.parametrize("cv", SPLITTERS[:2], ids=repr)
def test_offsets_of_a_billion(model, cv):
    X, y = blobs(60, 3)
    assert_equals_refits(behind([StandardScaler()], model), X + 1e9, y, cv, rtol=1e-4)


@pytest.mark.parametrize("model", LINEAR + QUADRATIC, ids=repr)
@pytest.mark.parametrize("steps", STEPS[:2], ids=repr)
def test_a_held_out_row_does_not_leak(model, steps):
    X, y = blobs(60, 3)
    changed = np.vstack([X[:1] * -1e7, X[1:]])
    estimator, options = (
        behind(steps, clone(model).set_params(tol=0)),
        {"cv": KFold(6), "method": "decision_function"},
    )
    before, after = (fast.cross_val_predict(estimator, rows, y, **options) for rows in (X, changed))
    assert_allclose(after[1:10], before[1:10], atol=1e-9)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize(
    ("model", "d"), [*((model, 5) for model in LINEAR + QUADRATIC), (Lda(), 90), (LINEAR[2], 90)]
)
@settings(max_examples=4)
@given(st.sampled_from(STEPS), st.sampled_from([2, 4]))
def test_permuted_labels(model, d, steps, cv):
    estimator, (X, y) = behind(steps, model), blobs(60, d)
    options = {"cv": cv, "n_permutations": 4, "scoring": "neg_log_loss"}
    found, expected = (t.permutation_test_score(estimator, X, y, **options) for t in (fast, plain))
    assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-6)
    assert found.method == "update"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("values_at_once", [1 << 22, 200])
@pytest.mark.parametrize("steps", STEPS[:2], ids=repr)
@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(4)], ids=repr)
@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("Linear", {"solver": ["lsqr"], "shrinkage": [0.0, 0.1, "auto", 0.7]}),
        ("Quadratic", {"reg_param": [0.0, 0.1, 0.7], "tol": [1e-4, 0.2]}),
        ("Quadratic", {"solver": ["eigen"], "shrinkage": [None, 0.1, "auto"]}),
    ],
)
def test_grids_equal_scikit_learns_own(monkeypatch, name, grid, cv, steps, values_at_once):
    monkeypatch.setattr(held_out_scores, "_BATCH_VALUES", values_at_once)
    ours, theirs = (
        Lda if name == "Linear" else Qda,
        getattr(reference, f"{name}DiscriminantAnalysis"),
    )
    grid, (X, y) = {f"model__{key}": values for key, values in grid.items()}, blobs(40, 3)
    found = fast.GridSearchCV(behind(steps, ours()), grid, cv=cv, refit=False).fit(X, y)
    expected = plain.GridSearchCV(behind(steps, theirs()), grid, cv=cv, refit=False).fit(X, y)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (found, expected)))
    assert found.method_ == "update"


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(10)], ids=repr)
@pytest.mark.parametrize("steps", STEPS[:2], ids=repr)
def test_tol_refuses_the_same_splits(cv, steps):
    X, y = blobs(150, 20)
    fits = plain.cross_validate(behind(steps, Qda()), X, y, cv=cv, return_estimator=True)
    least = np.unique([np.min(fit[-1].scalings_) for fit in fits["estimator"]])
    estimator = behind(steps, Qda(tol=least[3:5].mean()))
    with pytest.warns(match="not full rank"):
        found, expected = (tool.cross_val_score(estimator, X, y, cv=cv) for tool in (fast, plain))
    assert_array_equal(found, expected)


def test_fixed_shrinkage_of_wide_rows_is_fitted_in_their_span(monkeypatch, compiled_only):
    monkeypatch.delattr(linear, "fit_wide")
    assert_equals_refits(Lda(shrinkage=0.4, rank=1), *blobs(30, 900), KFold(10))


@pytest.mark.usefixtures("uncompiled")
def test_classes_that_cannot_win_are_given_up_in_a_split_too():
    X, y = blobs(1200, 150)
    found, expected = (tool.cross_val_predict(Qda(), X, y, cv=3) for tool in (fast, plain))
    assert_array_equal(found, expected)


def test_leave_p_out_of_qda():
    assert_equals_refits(Qda(), *blobs(18, 2), LeavePOut(2))


def test_selection_on_noise_scores_at_chance(rng):
    X, y = rng.normal(size=(100, 2000)), np.arange(100) % 2
    for model in (Lda(), Qda()):
        assert fast.cross_val_score(behind([SelectKBest()], model), X, y, cv=10).mean() < 0.65


def test_memory_does_not_grow_with_the_candidates():
    X, y = blobs(4000, 2, n_classes=100)
    search = fast.GridSearchCV(Qda(), {"reg_param": np.linspace(0.1, 0.9, 100)}, refit=False)
    clone(search).fit(*blobs(60, 2))
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # All the scores would take 320 MB.


@pytest.mark.parametrize(("model", "d"), [(LINEAR[2], 20), (LINEAR[2], 400), (QUADRATIC[1], 20)])
def test_threads_change_no_bit(model, d):
    estimator, (X, y) = behind([StandardScaler()], model), blobs(200, d)
    options = {"cv": 20, "method": "decision_function"}
    with limit_threads(1):
        alone = fast.cross_val_predict(estimator, X, y, **options)
    assert_array_equal(fast.cross_val_predict(estimator, X, y, **options), alone)
