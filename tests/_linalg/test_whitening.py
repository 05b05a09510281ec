import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastclf._core.compile.jit import jit
from fastclf._linalg.whitening import new_whitening, precision, whiten


@jit
def run(matrix):
    d = len(matrix)
    out = new_whitening(d)
    for _ in range(2):  # What the first round leaves in the scratch must not matter.
        whiten(out, 1.0, matrix, np.zeros(d))
    return out.whitener[:d, :d], out.dependent, precision(out, out.variances)


@given(st.integers(1, 70))
def test_the_whitener_is_the_inverse_of_choleskys_factor(d):
    X = np.random.default_rng(d).normal(size=(3 * d, d))
    whitener, dependent, inflation = run(matrix := X.T @ X)
    assert not dependent.any()
    assert_allclose(whitener, np.linalg.inv(np.linalg.cholesky(matrix)), atol=1e-12)
    assert_allclose(inflation, np.linalg.inv(matrix).diagonal() @ matrix.diagonal())


@given(st.integers(2, 28), st.integers(0, 29))
def test_dependent_columns_are_marked_and_left_out(collinear, constant):
    X = np.random.default_rng(collinear).normal(size=(99, 30))
    X[:, constant] = 0
    X[:, collinear] = X[:, 0] - 2 * X[:, 1]
    whitener, dependent, _ = run(X.T @ X)
    assert_array_equal(np.flatnonzero(dependent), sorted({collinear} | {constant}))
    assert_allclose((X @ whitener.T).T @ (X @ whitener.T), np.diag(~dependent), atol=1e-12)
