import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf._core.threads.limits import limit_threads
from fastclf._linalg.products import (
    SparseScatter,
    centred_copy,
    project_centred,
    project_compressed,
    times_scatter,
)

SHAPES = st.integers(1, 600), st.integers(1, 600), st.integers(1, 35)


@given(*SHAPES, st.sampled_from([np.float32, np.float64]))
def test_dense_products_equal_numpys(n, d, k, dtype):
    rng = np.random.default_rng([n, d])
    X, axes = rng.normal(1e4, 1, (n, d)).astype(dtype), rng.normal(size=(k, d))
    centred = X - (origin := rng.normal(1e4, 1, d))
    assert_allclose(project_centred(X, origin, axes), centred @ axes.T, atol=1e-11)
    for few in (axes[:1], axes[:2]):
        assert_allclose(project_centred(X, origin, few), centred @ few.T, atol=1e-11)
    for some in (axes, axes[:1], axes[:2]):
        in_columns = project_centred(np.asfortranarray(X), origin, some)
        assert_array_equal(in_columns, project_centred(X, origin, some))
    assert_allclose(times_scatter(centred, axes), axes @ centred.T @ centred, atol=1e-8)
    copy, squares = centred_copy(X, origin)
    assert_array_equal(copy, centred)
    assert_allclose(squares, (centred**2).sum(axis=0))


@given(*SHAPES, st.sampled_from([0, 0.001, 0.5]))
def test_sparse_products_equal_scipys(n, d, k, density):
    X = sparse.random_array((n, d), density=density, format="csr", rng=n)
    axes = np.random.default_rng(d).normal(size=(k, d))
    assert_allclose(project_compressed(X, axes), X @ axes.T, atol=1e-11)
    assert_array_equal(project_compressed(X, axes[:1]), project_compressed(X, axes)[:, :1])
    assert_allclose(SparseScatter(X)(axes[:2]), axes[:2] @ X.T @ X, atol=1e-9)
    assert_allclose(SparseScatter(X)(axes), axes @ X.T @ X, atol=1e-9)


def test_threads_change_no_bit(rng):
    X, axes = rng.normal(size=(2000, 100)), rng.normal(size=(8, 100))
    calls = lambda: times_scatter(X, axes), lambda: SparseScatter(sparse.csr_array(X))(axes)
    for call in calls:
        with limit_threads(1):
            alone = call()
        assert_array_equal(call(), alone)
