"""Each cross-validation shortcut of the SVM equals refitting every split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import model_selection as reference
from sklearn.model_selection import KFold, LeaveOneOut, LeavePOut, ShuffleSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.model_selection import cross_val_predict
from fastclf.svm import SVC
from tests.shortcuts import check_shortcut
from tests.svm.reference import KERNELS, blobs, column, gram, libsvm

BOTH = ("predict", "decision_function")


def near_a_boundary(model, X, within=1e-5):
    svc = model[-1] if hasattr(model, "steps") else model
    return (abs(svc._pair_values(model[:-1].transform(X) if svc is not model else X)) < within).any(
        1
    )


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
    check(tight(gamma="scale"), X, y, cv, "refit", max_refits=None)
    check(tight(gamma="scale"), X, y, cv, "update", grid={"C": [1, 5]})


def test_a_pipeline_shares_work_only_within_a_split():
    X, y = blobs(n=60, k=3)
    model = make_pipeline(StandardScaler(), tight())
    check(model, X * [1, 10, 100, 1, 1], y, KFold(3), "update", grid={"svc__C": [1, 5]})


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
