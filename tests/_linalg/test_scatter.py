from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf._core.threads.limits import limit_threads
from fastclf._linalg.centred import CentredCsr
from fastclf._linalg.scatter import (
    as_matrix,
    is_rows,
    merge,
    subtract,
    summarise,
    summarise_ungrouped,
)


def assert_describes(statistics, X, codes, n_groups):
    groups = [X[codes == k] for k in range(n_groups)]
    means = np.array([rows.mean(axis=0) if len(rows) else np.zeros(X.shape[1]) for rows in groups])
    centred = X - means[codes]
    assert_array_equal(statistics.counts, [len(rows) for rows in groups])
    assert_allclose(statistics.means, means, atol=1e-12)
    assert_allclose(as_matrix(statistics.spread), centred.T @ centred, atol=1e-9)


@pytest.mark.parametrize(
    "shape", [(0, 3), (1, 1), (5, 40), (33, 33), (140_000, 63), (2100, 301), (2600, 410)]
)
def test_statistics_equal_the_definition(rng, shape):
    X, codes = rng.normal(3, 1, shape), rng.integers(0, 4, shape[0])
    assert_describes(found := summarise(X, codes, 5), X, codes, 5)
    for by_row, by_column in zip(found, summarise(np.asfortranarray(X), codes, 5), strict=True):
        assert_array_equal(by_row, by_column)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=6), st.integers(1, 20), st.integers(1, 4))
def test_merged_chunks_equal_the_whole(sizes, d, n_groups):
    rng = np.random.default_rng(sizes)
    X, codes = rng.normal(3, 1, (sum(sizes), d)), rng.integers(0, n_groups, sum(sizes))
    chunks = np.split(np.arange(len(X)), np.cumsum(sizes)[:-1])
    merged = reduce(merge, [summarise(X[rows], codes[rows], n_groups) for rows in chunks])
    assert_describes(merged, X, codes, n_groups)


def test_a_column_constant_in_each_group_has_no_scatter_at_all(rng):
    codes = rng.integers(0, 3, 1000)
    X = np.array([0.1, 1.7e9 + 0.3, -7.7])[codes, None]
    merged = merge(summarise(X[:333], codes[:333], 3), summarise(X[333:], codes[333:], 3))
    assert merged.spread == 0


@given(st.integers(0, 20))
def test_subtracting_a_chunk_leaves_the_rest(size):
    X, codes = np.random.default_rng(size).normal(3, 1, (50, 6)), np.arange(50) % 4
    rest = subtract(summarise(X, codes, 4), summarise(X[:size], codes[:size], 4))
    assert_describes(rest, X[size:], codes[size:], 4)


def test_subtraction_that_would_cancel_is_refused():
    X, codes = np.array([[1e9], [1], [2], [3]]), np.zeros(4, int)
    assert subtract(summarise(X, codes, 1), summarise(X[:1], codes[:1], 1)) is None


def test_wide_rows_take_no_square_matrix(rng):
    chunks = [summarise_ungrouped(rng.normal(size=(5, 100))) for _ in range(3)]
    assert is_rows(reduce(merge, chunks).spread)


def test_threads_change_no_bit(rng):
    X, codes = rng.normal(size=(20_000, 20)), rng.integers(0, 3, 20_000)
    with limit_threads(1):
        alone = summarise(X, codes, 3)
    for one, many in zip(alone, summarise(X, codes, 3), strict=True):
        assert_array_equal(one, many)


def test_sparse_rows_are_centred_without_cancellation(rng):
    X = rng.normal(size=(60, 8)) * (rng.random((60, 8)) < 0.3)
    X[:, 2] = 1.7e9 + rng.integers(0, 5, 60)
    centred, operator = X - X.mean(axis=0), CentredCsr(sparse.csr_matrix(X))
    assert_allclose(operator.scatter(), centred.T @ centred, atol=1e-5)
    assert_allclose(operator.gram(), centred @ centred.T, atol=1e-5)
    assert_allclose(operator @ np.eye(8), centred, atol=1e-6)
    assert_allclose(operator.T @ np.arange(60.0), centred.T @ np.arange(60.0), atol=1e-3)


@pytest.mark.parametrize("flaw", ["none", "an outlier in the sample", "a group that it misses"])
def test_many_narrow_rows_far_from_zero(rng, flaw):
    X, codes = rng.integers(9, size=(20_000, 3)).astype(float), rng.integers(0, 3, 20_000)
    X[:, 2] = codes
    X[0, 0] += 1e4 * (flaw == "an outlier in the sample")
    codes[1] += 3 * (flaw == "a group that it misses")
    rows = np.arange(15_000)
    counts, means, spread = summarise(X + 2.0**30, codes[rows], 6, rows)
    centred = X[rows] - (means - 2.0**30)[codes[rows]]
    assert_array_equal(counts, np.bincount(codes[rows], minlength=6))
    assert abs(centred.mean(axis=0)).max() < 1e-6
    assert_allclose(spread, centred.T @ centred, rtol=1e-11, atol=1e-8)
    assert not spread[2].any()


def test_many_narrow_rows_of_float32_are_summed_in_float64(rng):
    X = rng.normal(1e3, 1, (12_000, 11)).astype(np.float32)
    _, means, spread = summarise(X, np.zeros(len(X), int), 1)
    assert_allclose(means[0], X.mean(axis=0, dtype=float), rtol=1e-14)
    assert_allclose(spread, np.cov(X.astype(float).T) * (len(X) - 1), atol=1e-8)
