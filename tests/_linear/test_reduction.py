"""A table's other coordinates give the same decision values and the same penalty."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastclf._linear.reduction import _RotatedRows


@given(st.integers(0, 99), st.integers(1, 70), st.integers(1, 70), st.integers(1, 3))
def test_rotated_rows_keep_decision_values_and_norms(seed, n, d, n_outputs):
    rng = np.random.default_rng(seed)
    X, origin, places = rng.normal(size=(n + 2, d)), rng.normal(size=d), np.arange(1, n + 1)
    reduction = _RotatedRows(X[places] - origin, origin, places, len(X))
    assert reduction.X.shape == (len(X), min(n, d))
    theta = rng.normal(size=(2, min(n, d) + 1, n_outputs))
    whole = reduction.expand(theta)
    expected = reduction.X[places] @ theta[:, :-1] + theta[:, -1:]
    assert_allclose(X[places] @ whole[:, :-1] + whole[:, -1:], expected, atol=1e-11)
    assert_allclose(*(np.linalg.norm(each[:, :-1], axis=1) for each in (whole, theta)))
    assert_allclose(reduction.expand(theta[0]), whole[0], atol=1e-12)
    before = whole.copy()
    assert_allclose(reduction.contract(whole), theta, atol=1e-11)
    assert_array_equal(whole, before)
