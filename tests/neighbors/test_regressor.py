"""`KNeighborsRegressor` against scikit-learn's, and by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors as reference

from fastclf.neighbors import KNeighborsRegressor


@pytest.mark.parametrize("weights", ["uniform", None, "distance", lambda d: np.exp(-d)])
@pytest.mark.parametrize("columns", [0, [0], [0, 2, 3]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_matches_scikit_learn(data, weights, columns, form):
    X, _, Q = data
    y = np.sin(3 * X[:, columns])
    ours = KNeighborsRegressor(7, weights=weights).fit(form(X), y)
    theirs = reference.KNeighborsRegressor(7, weights=weights).fit(X, y)
    for queries in (Q, None):
        assert_allclose(ours.predict(queries), theirs.predict(queries), atol=1e-13, strict=True)


def test_rows_at_distance_zero_decide_alone():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1]], [1, 2, 90])
    assert_array_equal(model.predict([[0], [1]]), [1.5, 90])


def test_the_inverse_of_a_tiny_distance_does_not_overflow():
    model = KNeighborsRegressor(2, weights="distance").fit([[1e-300], [-3e-300]], [4e10, 8e10])
    assert_allclose(model.predict([[0]]), [5e10])


def test_the_targets_are_copied():
    y = np.array([1.0, 2.0])
    model = KNeighborsRegressor(1).fit([[0], [1]], y)
    y[:] = 0
    assert model.predict([[1]]) == [2]


def test_bad_targets_and_weights_are_named():
    with pytest.raises(ValueError, match="could not convert string"):
        KNeighborsRegressor(1).fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match="y contains NaN"):
        KNeighborsRegressor(1).fit([[0], [1]], np.array([1, None]))
    with pytest.raises(ValueError, match="query 1 have zero weights"):
        KNeighborsRegressor(1, weights=lambda d: d < 1).fit([[0], [1]], [0, 1]).predict([[0], [9]])
