"""C=inf: the widest separating slab, or a clear refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf.svm import SVC, SVR
from tests.svm.reference import assert_optimal, blobs, column, libsvm, pair_values, wave

pytestmark = pytest.mark.filterwarnings("error")


def hard(kernel="linear", **params):
    # The time limit turns a search that would never end into a failed test.
    return SVC(kernel=kernel, C=np.inf, max_time=30, **params)


def slab(n, d, half_width, rng):
    """Two classes whose largest margin is exactly `half_width`."""
    X, y = rng.normal(size=(n, d)), np.arange(n) % 2
    X[:2] = 0
    X[:, 0] = (2 * y - 1) * (np.abs(X[:, 0]) + half_width)
    return X @ np.linalg.qr(rng.normal(size=(d, d))).Q, y


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_margin_of_a_rectangle(unit):
    X = unit * np.array([[0, 0], [0, 1], [3, 0], [3, 1]])
    assert_allclose(hard().fit(X, [0, 0, 1, 1]).margin_, [1.5 * unit])


@pytest.mark.parametrize("half_width", [1, 0.02, 1e-3])
def test_a_narrow_margin_is_found(half_width, rng):
    X, y = slab(700, 4, half_width, rng)
    model = hard().fit(X, y)
    assert_allclose(model.margin_, [half_width], rtol=2e-3)
    assert model.slack(X, y).max() <= model.tol
    assert_optimal(model, X, y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_equals_a_soft_margin_whose_bound_is_not_reached(container):
    X, y = blobs(k=3)
    X = container(X)
    model = hard("rbf", gamma=1.0, tol=1e-8).fit(X, y)
    twin = libsvm(model).set_params(C=1e9).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(pair_values(model, X), pair_values(twin, X), atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", column(0, 1, 2), [0, 1, 0]),
        ("linear", 1e6 + column(0, 1, 2), [0, 1, 0]),
        ("linear", [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]),
        ("linear", column(3, 3), [0, 1]),
        ("linear", column(0, 1, 2, 8, 9), [0, 1, 0, 2, 2]),
        ("linear", *blobs(n=2000, d=10)),
        ("linear", *blobs(n=300, d=60, distance=0)),
        ("poly", *blobs(n=400, d=2)),
        ("rbf", column(0, 1, 1, 2), [0, 0, 1, 1]),
    ],
)
def test_overlapping_classes_are_refused(kernel, X, y):
    with pytest.raises(ValueError, match=r"not separable(?s:.*)finite C"):
        hard(kernel).fit(X, y)


def test_one_stray_row_is_enough_for_a_refusal(rng):
    X, y = slab(1500, 5, 0.5, rng)
    X[0] = X[y == 1].mean(axis=0)
    with pytest.raises(ValueError, match="not separable"):
        hard().fit(X, y)


@pytest.mark.parametrize("params", [{"kernel": "sigmoid"}, {"kernel": "poly"}])
def test_indefinite_kernels_are_refused(params):
    with pytest.raises(ValueError, match="definite"):
        hard(coef0=-1, **params).fit(*blobs())


def test_an_indefinite_precomputed_kernel_is_refused():
    with pytest.raises(ValueError, match=r"definite|not separable"):
        hard("precomputed").fit([[1, 2], [2, 1]], [0, 1])


def test_regression_that_cannot_fit_its_tube_is_refused():
    with pytest.raises(ValueError, match=r"\bC\b"):
        SVR(kernel="linear", C=np.inf, max_time=30).fit(*wave())
