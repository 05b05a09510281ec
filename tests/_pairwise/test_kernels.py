"""Kernel blocks and sums against their formulas, on sizes that do not fill a tile."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastclf._core import simd
from fastclf._core.compile.jit import jit
from fastclf._pairwise.kernels import LINEAR, POLY, RBF, SIGMOID, Kernel, kernel_block, kernel_sums
from fastclf._pairwise.space import KernelSpace, make_kernel
from fastclf._pairwise.tile import HEIGHT

KERNELS = [
    Kernel(LINEAR),
    Kernel(RBF, 0.2),
    Kernel(SIGMOID, 0.3, -0.5),
    *(Kernel(POLY, 0.1, -0.7, degree) for degree in (0, 2, 5)),
]
both_precisions = pytest.mark.parametrize(
    ("precision", "error"), [("exact", 1e-13), ("fast", 1e-5)]
)
both_formats = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


def naive(kernel, X, Z):
    inner = kernel.gamma * (X @ Z.T) + kernel.coef0
    if kernel.kind == RBF:
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    return np.tanh(inner) if kernel.kind == SIGMOID else inner**kernel.degree


@jit
def call_block(kernel, a, rows, b, columns, out, starts):
    kernel_block(kernel, a, rows, b, columns, out, starts)


@jit
def call_sums(kernel, a, rows, weights, b, columns, n_sums):
    sums = kernel_sums(kernel, a, rows, weights, b, columns, n_sums)
    return sums, simd.padded(len(columns))


def block(operand, rows, others, columns):
    out = np.full((len(rows), len(columns) + 1), np.nan, others.norms.dtype)
    starts = np.arange(len(rows)) * out.shape[1]
    call_block(operand.kernel, operand.rows, rows, others, columns, out, starts)
    assert np.isnan(out[:, -1]).all()
    return out[:, :-1]


def sums(operand, rows, weights, others, columns):
    weights = np.pad(weights, ((0, -len(rows) % HEIGHT), (0, 0))).astype(others.norms.dtype)
    flat, stride = call_sums(
        operand.kernel, operand.rows, rows, weights, others, columns, weights.shape[1]
    )
    return flat.reshape(-1, stride)[:, : len(columns)]


def prepare(kernel, X, Z, precision):
    space = KernelSpace(kernel, X)
    return getattr(space, precision), getattr(space, f"{precision}_rows")(Z)


def table(n, d, rng):
    """Rows that are sparse enough for a CSR copy of them to stay sparse."""
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.2)


@both_precisions
@both_formats
@given(
    kernel=st.sampled_from(KERNELS),
    n=st.integers(1, 40),
    m=st.integers(1, 70),
    d=st.integers(1, 70),
)
@example(kernel=KERNELS[1], n=2100, m=35, d=9)
def test_blocks_and_sums(precision, error, container, kernel, n, m, d):
    rng = np.random.default_rng([n, m, d])
    X, Z = table(50, d, rng), table(60, d, rng)
    rows, columns = rng.integers(0, 50, n), rng.integers(0, 60, m)
    operand, others = prepare(kernel, container(X), container(Z), precision)
    expected = naive(kernel, X[rows], Z[columns])
    error *= max(1, np.abs(expected).max())
    assert_allclose(block(operand, rows, others, columns), expected, rtol=0, atol=error)
    weights = rng.normal(size=(n, 1 + d % 3)) / n
    assert_allclose(
        sums(operand, rows, weights, others, columns), weights.T @ expected, rtol=0, atol=error
    )


@pytest.mark.parametrize("precision", ["exact", "fast"])
@both_formats
def test_a_value_does_not_depend_on_its_place_in_the_block(precision, container, rng):
    X, every = container(table(45, 21, rng)), np.arange(45)
    operand, others = prepare(Kernel(RBF, 0.2), X, X, precision)
    rows, columns = rng.permutation(45)[:13], rng.permutation(45)[:37]
    whole = block(operand, every, others, every)
    assert_array_equal(block(operand, rows, others, columns), whole[np.ix_(rows, columns)])


@pytest.mark.parametrize(
    ("container", "precision", "error"),
    [(np.asarray, "exact", 1e-13), (sparse.csr_array, "exact", 1e-13), (np.asarray, "fast", 1e-5)],
)
def test_a_column_of_timestamps_does_not_cancel(container, precision, error, rng):
    X, every, kernel = table(40, 30, rng), np.arange(40), Kernel(RBF, 0.2)
    X[:, 3] += 1.7e9
    operand, others = prepare(kernel, container(X), container(X), precision)
    assert_allclose(block(operand, every, others, every), naive(kernel, X, X), rtol=0, atol=error)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_queries_may_use_features_that_no_anchor_has(offset, rng):
    X, Z, kernel = np.zeros((8, 500)), table(20, 500, rng), Kernel(RBF, 0.01)
    X[:, 7::100] = rng.normal(size=(8, 5))
    X[:, 7] += offset
    Z[:, 7] += offset
    operand, others = prepare(kernel, sparse.csr_array(X), sparse.csr_array(Z), "exact")
    values = block(operand, np.arange(8), others, np.arange(20))
    assert_allclose(values, naive(kernel, X, Z), rtol=1e-12)


def test_a_precomputed_kernel_is_read_as_it_stands(rng):
    gram = rng.normal(size=(23, 23))
    gram = gram + gram.T + 1e-9 * gram  # As asymmetric as is allowed: a transposed read shows.
    operand = KernelSpace.precomputed(gram).exact
    rows, columns = rng.permutation(23)[:8], rng.permutation(23)[:19]
    assert_array_equal(block(operand, rows, operand.rows, columns), gram[np.ix_(rows, columns)])


@both_formats
@pytest.mark.parametrize("offset", [0, 1.7e9])
@given(seed=st.integers(0, 1000))
def test_gamma_scale_counts_weights_as_copies(container, offset, seed):
    rng = np.random.default_rng(seed)
    X, counts = table(90, 11, rng) + offset, rng.integers(0, 4, 90)
    kernel = make_kernel("rbf", "scale", 0, 3, container(X), counts / 10)
    assert_allclose(kernel.gamma, 1 / (11 * X.repeat(counts, axis=0).var()), rtol=1e-6)
