"""Each cross-validation shortcut of the SVM equals refitting every split."""

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as reference
from sklearn.base import clone
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    LeavePOut,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

from fastclf.decomposition import PCA
from fastclf.model_selection import cross_val_predict, cross_validate, permutation_test_score
from fastclf.svm import SVC
from fastclf.svm._cv import leave_out, paths, shortcut
from fastclf.svm._predict import decision_function
from tests.shortcuts import check_shortcut
from tests.svm.reference import KERNELS, blobs, column, gram, libsvm

BOTH = ("predict", "decision_function")


def near_a_boundary(model, X, within=1e-5):
    *steps, svc = model if hasattr(model, "steps") else [model]
    for step in steps:
        X = step.transform(X)
    return (abs(svc._pair_values(X)) < within).any(axis=1)


def check(model, X, y, cv, method, outputs=BOTH, **options):
    options = {"atol": 1e-5, "undecided": near_a_boundary, "max_refits": 0} | options
    check_shortcut(model, X, y, cv, method, outputs=outputs, **options)


def tight(**params):
    return SVC(**{"tol": 1e-9, "gamma": 0.2, "decision_function_shape": "ovo"} | params)


@settings(max_examples=40)
@given(
    k=st.integers(2, 4),
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(["linear", "poly", "rbf"]),
    C=st.sampled_from([1e-3, 0.05, 1, 30]),
    class_weight=st.sampled_from([None, {0: 3.0}, "balanced"]),
    gridded=st.booleans(),
    weighted=st.booleans(),
    outputs=st.sampled_from([("predict",), BOTH]),
)
def test_leave_one_out(k, seed, kernel, C, class_weight, gridded, weighted, outputs):
    X, y = blobs(n=24, d=2, k=k, seed=seed)
    y[: 2 * k] = np.arange(2 * k) % k
    X = X.round() if gridded else X  # Ties and duplicates, some with different labels.
    weights = np.r_[np.ones(2 * k), np.random.default_rng(seed).integers(0, 3, 24 - 2 * k)]
    model = tight(C=C, class_weight=class_weight, **KERNELS[kernel])
    params = {"sample_weight": weights} if weighted else None
    check(model, X, y, LeaveOneOut(), "update", outputs, params=params)


@pytest.mark.parametrize("C", [1e-3, 1])
@pytest.mark.parametrize(("k", "p", "n"), [(2, 2, 14), (3, 2, 15), (2, 3, 10)])
def test_leave_p_out(k, p, n, C):
    X, y = blobs(n=n, d=2, k=k)[0], np.arange(n) % k
    check(tight(C=C), X, y, LeavePOut(p), "enumeration")


def test_a_row_that_is_no_support_vector_can_still_be_wrong_when_left_out():
    X, y = column(1, 0, 13, 4, 6), np.array([1, 1, 1, 0, 0])
    model = SVC(kernel="linear", C=0.001)
    predicted = cross_val_predict(model, X, y, cv=LeaveOneOut())
    assert predicted[0] != y[0]
    assert_array_equal(
        predicted, reference.cross_val_predict(libsvm(model), X, y, cv=LeaveOneOut())
    )


@pytest.mark.parametrize("n_first", [12, 13, 15])
def test_every_alpha_at_its_bound(n_first):
    X, y = blobs(n=24, d=2)[0], np.arange(24) < n_first
    check(tight(C=1e-4), X, y, LeaveOneOut(), "update", atol=1e-8)
    check(tight(C=1e-4), X, y, LeaveOneOut(), "update", ("predict",))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "cv", [StratifiedKFold(3), ShuffleSplit(22, train_size=0.6, test_size=0.2, random_state=0)]
)
def test_a_grid_shares_one_kernel_for_each_gamma(k, container, cv):
    X, y = blobs(n=60, d=8, k=k, density=0.3)
    grid = {"C": [10, 0.1, 1], "gamma": [0.05, 0.5]}
    check(tight(), container(X), y, cv, "update", grid=grid)


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()])
def test_a_precomputed_kernel(cv):
    X, y = blobs(n=40, k=3)
    check(tight(kernel="precomputed"), gram(tight(), X, X), y, cv, "update")


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()])
def test_gamma_is_scaled_anew_for_each_split(cv):
    X, y = blobs(n=40, k=3)
    X[0] *= 10
    check(tight(gamma="scale"), X, y, cv, "update")
    check(tight(gamma="scale"), X, y, cv, "update", grid={"C": [1, 5]})


def test_a_pipeline_with_a_grid():
    X, y = blobs(n=60, k=3)
    model = make_pipeline(StandardScaler(), tight())
    check(model, X * [1, 10, 100, 1, 1], y, KFold(3), "update", grid={"svc__C": [1, 5]})


def awkward(seed, kind, k):
    X, y = blobs(n=26, d=4, k=k, seed=seed)
    y[: 2 * k] = np.arange(2 * k) % k
    if kind == "outlier":
        X[seed % 26] = [1e6, -1e4, 0, 50]
    elif kind == "constant in one split":
        X[:, 0] = np.arange(26) == seed % 26
    return X + 1e9 * (kind == "offset") * np.array([1, 0, 1, 0]), y


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["plain", "outlier", "constant in one split", "offset"]),
    k=st.integers(2, 3),
    steps=st.sampled_from(
        [
            [],
            [StandardScaler()],
            [MinMaxScaler()],
            [StandardScaler(), PCA(2)],
            [Normalizer(), StandardScaler()],
        ]
    ),
    cv=st.sampled_from(
        [
            LeaveOneOut(),
            StratifiedKFold(2),
            ShuffleSplit(3, test_size=1, train_size=24, random_state=0),
        ]
    ),
    class_weight=st.sampled_from([None, "balanced"]),
    weighted=st.booleans(),
)
def test_pipelines(route, seed, kind, k, steps, cv, class_weight, weighted):
    assume(kind != "offset" or len(steps) < 2)  # Beside 1e9, the steps' own rounding would show.
    model = make_pipeline(*steps, tight(class_weight=class_weight, tol=1e-8))
    weights = np.r_[np.ones(2 * k), np.random.default_rng(seed).uniform(0.2, 3, 26 - 2 * k)]
    options = {"params": {"svc__sample_weight": weights} if weighted else None}
    grid = {"svc__C": [3, 0.3], "svc__gamma": ["scale", 0.3]}
    check(model, *awkward(seed, kind, k), cv, "update", grid=grid, max_refits=None, **options)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_kernel_behind_a_scaler(route, kernel, form):
    X, y = blobs(n=24, d=150, k=3, density=0.2)
    model = make_pipeline(MaxAbsScaler(), tight(kernel=kernel, gamma="scale", coef0=1))
    check(model, form(X), y, LeaveOneOut(), "update", grid={"svc__C": [1, 4]})


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tables_of_several_squares_at_the_default_tolerance(steps, form):
    X, y = blobs(n=700, d=140, k=2, density=0.1)
    steps = [clone(step).set_params(with_mean=False) for step in steps]
    model, grid = make_pipeline(*steps, SVC()), {"svc__C": [0.1, 30], "svc__gamma": ["scale", 1e-3]}
    options = {"atol": 5e-3, "undecided": lambda *args: near_a_boundary(*args, within=5e-3)}
    check(model, form(X), y, KFold(3), "update", grid=grid, **options)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(
    ("unit", "far", "C", "n_rough"),
    [(1, 0, 1, 1), (1e-25, 0, 1, 0), (1e20, 0, 1, 0), (1, 1e30, 1, 0), (1, 0, 1e7, 0)],
)
def test_wide_rows_take_float32_tables_where_those_are_enough(
    monkeypatch, kernel, unit, far, C, n_rough
):
    X, y = blobs(n=230, d=300, k=2)
    X, found = unit * X, []
    X[-1, 0] += far * (kernel == "rbf")

    def spy(fits, space, rough=False):
        for predicted in paths.predict_from_tables(fits, space, rough):
            found.extend(predicted.split_ids if rough else ())
            yield predicted

    monkeypatch.setattr(shortcut, "predict_from_tables", spy)
    C, gamma = C / unit**2 if kernel == "linear" else C, 1 / (300 * unit**2)
    model, cv = SVC(kernel=kernel, C=C, gamma=gamma), [(np.arange(200), np.arange(200, 230))] * 2
    options = {"atol": 5e-3, "undecided": lambda *args: near_a_boundary(*args, within=5e-3)}
    check(model, X, y, cv, "update", **options)
    assert len(found) == 2 * (n_rough or (far > 0 and kernel != "rbf"))


def test_labels_from_restarts_behind_a_scaler():
    X, y = blobs(n=270, d=5, k=4)
    check(make_pipeline(RobustScaler(), SVC(tol=1e-7)), X, y, LeaveOneOut(), "update", ("predict",))


def test_a_restart_past_its_budget_goes_to_the_estimators_solver(monkeypatch):
    monkeypatch.setattr(leave_out, "_BUDGET", 100.0)
    check(tight(), *blobs(n=40, k=3), LeaveOneOut(), "update")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("cv", [3, KFold(3)])
def test_permuted_labels(kernel, cv):
    (X, y), model = blobs(n=45, k=3), make_pipeline(StandardScaler(), SVC(kernel=kernel, tol=1e-9))
    found = permutation_test_score(model, X, y, cv=cv, n_permutations=6)
    assert (found.method, found.n_refits) == ("update", 0)
    expected = reference.permutation_test_score(model, X, y, cv=cv, n_permutations=6)
    assert_allclose(found[1], expected[1])


@pytest.mark.parametrize(
    "cv", [KFold(3), ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)]
)
@pytest.mark.parametrize("steps", [[], [StandardScaler()], [Normalizer()]])
def test_training_scores(steps, cv):
    (X, y), model = blobs(n=60), make_pipeline(*steps, SVC(tol=1e-9))
    options = {"cv": cv, "scoring": "roc_auc", "return_train_score": True}
    found, expected = (
        f(model, X, y, **options) for f in (cross_validate, reference.cross_validate)
    )
    assert found.n_refits == 0
    assert_allclose(found["train_score"], expected["train_score"])


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 10**6))
def test_a_held_out_row_does_not_reach_its_splits_model(route, seed):
    (X, y), model = awkward(seed, "plain", 2), make_pipeline(StandardScaler(), SVC(tol=1e-9))
    cv = PredefinedSplit(np.arange(26) // 2)
    before = cross_val_predict(model, X, y, cv=cv, method="decision_function")
    X[25], y[25] = [1e8, -30, 2, 1e3], 1 - y[25]
    after = cross_val_predict(model, X, y, cv=cv, method="decision_function")
    assert after[24] == pytest.approx(before[24], abs=1e-7)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_tied_votes(shape):
    X, y = blobs(n=40, k=5, distance=0)
    y[:10] = np.arange(10) % 5
    model = tight(break_ties=shape == "ovr", decision_function_shape=shape)
    check(model, X, y, LeaveOneOut(), "update", ("predict",))


@pytest.mark.parametrize("d", [6, 200])
def test_restarts_in_float32_agree_to_the_tolerance(d):
    X, y = blobs(n=900, d=d, k=3)
    cv = [(np.setdiff1d(np.arange(900), [i, i + 30]), np.array([i, i + 30])) for i in range(25)]
    model = SVC(gamma=1 / d, C=3, tol=1e-4, decision_function_shape="ovo")
    check(model, X, y, cv, "update", ("decision_function",), atol=2e-3)


@pytest.mark.parametrize("params", [KERNELS["sigmoid"], {"max_iter": 10**6}, {"C": np.inf}])
def test_a_fit_that_could_depend_on_its_start_is_refitted(params):
    X, y = blobs(n=24)
    check(tight(**params), X, y, LeaveOneOut(), "refit", max_refits=None)


def test_a_split_that_loses_a_class_is_refitted():
    X, y = blobs(n=30)
    y[0] = 2
    check(tight(), X, y, LeaveOneOut(), "update", ("predict",), max_refits=1)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("case", ["plain", "flat", "outlier", "sparse", "linear", "precomputed"])
def test_the_labels_of_large_splits_are_the_votes_of_float64_values(case, n_classes, monkeypatch):
    monkeypatch.setattr(paths, "plan_tables", lambda *_: None)
    monkeypatch.setattr(decision_function, "_WORTH_FLOAT32", 0)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 12)), np.arange(900) % n_classes
    kernel = case if case in ("linear", "precomputed") else "rbf"
    # So flat a kernel leaves the values of balanced classes below float32's rounding.
    model = SVC(gamma=1e-9 if case == "flat" else 0.1, kernel=kernel)
    X[0] *= 1e30 if case == "outlier" else 1
    X = {"sparse": sparse.csr_array(X * (X > 1)), "precomputed": X @ X.T}.get(case, X)
    values = cross_val_predict(model, X, y, cv=3, method="decision_function")
    expected = values > 0 if n_classes == 2 else values.round().argmax(axis=1)
    assert_array_equal(cross_val_predict(model, X, y, cv=3), expected)
