"""Compiled products of a block of rows with the parameters, for dense and for CSR rows.

A block is a list of row numbers. `z` holds a value for each row of the block or, in the functions
for many outputs, a whole number of vectors for each row.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr, Matrix, as_csr, frozen
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._linalg.prefetch import touch
from fastclf._pairwise.tile import HEIGHT, row_starts, six, take

#: Rows in a block: whole tiles and whole vectors, and few enough to stay in the cache.
BLOCK = 96
#: The items at the start of a row that `prefetch` asks for. The processor foresees the rest.
PREFETCHED = 128
_CACHED = 1 << 14  # Parameters that are read fast enough where they lie.
# Features in a panel of the parameters, and in a copy of a block. Each fits the first-level cache.
_DEPTH, _SPAN = 128, 48


class DenseMatrix(NamedTuple):
    """Dense rows."""

    values: Array


RowMatrix = DenseMatrix | Csr


def as_rows(X: Matrix) -> RowMatrix:
    """Expose a checked matrix to compiled code."""
    return as_csr(X) if sparse.issparse(X) else DenseMatrix(frozen(X))


@inline
def whole_vectors(count: int, like: Array) -> int:
    """Round a count up to this host's vectors."""
    width = simd.width(like)
    return (count + width - 1) // width * width


@inline
def _dense_prefetch(X: DenseMatrix, row: int) -> None:
    d = X.values.shape[1]
    for j in range(0, min(d + 7, PREFETCHED), 8):
        touch(X.values, row * d + j)


@inline
def _sparse_prefetch(X: Csr, row: int) -> None:
    first = X.indptr[row]
    for at in range(first, min(X.indptr[row + 1], first + PREFETCHED), 8):
        touch(X.data, at)
        touch(X.indices, at)


#: ``prefetch(X, row)``: start to fetch a row that will be needed soon.
prefetch = by_class({DenseMatrix: _dense_prefetch, Csr: _sparse_prefetch})


@inline
def _dense_dot(X: DenseMatrix, row: int, w: Array, at: int) -> float:
    values, d = X.values, X.values.shape[1]
    start, whole = row * d, d - d % simd.width(values)
    sums = simd.load(values, start + whole, d - whole) * simd.load(w, at + whole, d - whole)
    for j in range(0, whole, simd.width(values)):
        sums = simd.fma(simd.load(values, start + j), simd.load(w, at + j), sums)
    return simd.total(sums)


@inline
def _sparse_dot(X: Csr, row: int, w: Array, at: int) -> float:
    data, indices, indptr, _ = X
    first, stop = simd.item(indptr, row), simd.item(indptr, row + 1)
    even = odd = 0.0  # Two chains of additions hide half of their latency.
    for i in range(first, stop - 1, 2):
        even += simd.item(data, i) * simd.item(w, at + simd.item(indices, i))
        odd += simd.item(data, i + 1) * simd.item(w, at + simd.item(indices, i + 1))
    if (stop - first) & 1:
        even += simd.item(data, stop - 1) * simd.item(w, at + simd.item(indices, stop - 1))
    return even + odd


@inline
def put(out: Array, at: int, vector: Any, count: int) -> None:
    """Store the first `count` lanes. On AMD's processors a masked store is five times as slow."""
    if count >= simd.width(out):
        simd.store(out, at, vector)
    else:
        simd.store(out, at, vector, count)


@inline
def _add_to(out: Array, at: int, vector: Any) -> None:
    """Add a vector whose spare lanes are 0, so that only the array's end needs a mask."""
    if at + simd.width(out) <= out.size:
        simd.store(out, at, simd.load(out, at) + vector)
    else:
        simd.store(out, at, simd.load(out, at, out.size - at) + vector, out.size - at)


@inline
def _dense_add(X: DenseMatrix, row: int, factor: float, w: Array, at: int) -> None:
    values, d = X.values, X.values.shape[1]
    start, whole = row * d, d - d % simd.width(w)
    for j in range(0, whole, simd.width(w)):
        simd.store(w, at + j, simd.fma(simd.load(values, start + j), factor, simd.load(w, at + j)))
    if whole < d:
        _add_to(w, at + whole, simd.load(values, start + whole, d - whole) * factor)


@inline
def _sparse_add(X: Csr, row: int, factor: float, w: Array, at: Any) -> None:
    data, indices, indptr, _ = X
    for i in range(simd.item(indptr, row), simd.item(indptr, row + 1)):
        w[np.uint64(at + simd.item(indices, i))] += factor * simd.item(data, i)


#: ``dot(X, row, w, at)``: the product of one row with ``w[at:]``.
dot = by_class({DenseMatrix: _dense_dot, Csr: _sparse_dot})
#: ``add(X, row, factor, w, at)``: add a multiple of one row to ``w[at:]``.
add = by_class({DenseMatrix: _dense_add, Csr: _sparse_add})


@inline
def _dense_gather(X: DenseMatrix, block: Array, z: Array, out: Array) -> None:
    values, d, last = X.values, X.values.shape[1], len(block) - 1
    for j in range(0, d, simd.width(out)):
        even, odd = simd.load(out, j, d - j), simd.full(out, 0.0)
        for i in range(0, last, 2):
            a, b = simd.item(block, i) * d + j, simd.item(block, i + 1) * d + j
            # Memory would be idle now, so fetch what is probably the next block.
            for line in range(0, simd.width(out), 8):
                touch(values, a + line + BLOCK * d)
                touch(values, b + line + BLOCK * d)
            even = simd.fma(simd.load(values, a, d - j), simd.item(z, i), even)
            odd = simd.fma(simd.load(values, b, d - j), simd.item(z, i + 1), odd)
        if len(block) & 1:
            even = simd.fma(simd.load(values, block[last] * d + j, d - j), z[last], even)
        simd.store(out, j, even + odd, d - j)


@inline
def _sparse_gather(X: Csr, block: Array, z: Array, out: Array) -> None:
    for i in range(len(block)):
        if z[i] != 0:
            _sparse_add(X, block[i], z[i], out, np.int64(0))


#: ``gather(X, block, z, out)``: add ``X[block].T @ z`` to `out`.
gather = by_class({DenseMatrix: _dense_gather, Csr: _sparse_gather})


@inline
def _fold(X: Array, at: int, offsets: Any, vector: Any, sums: Any) -> Any:
    """Take one step of a register tile: six items of `X`, each times one vector."""
    return (
        simd.fma(simd.item(X, at + offsets[0]), vector, sums[0]),
        simd.fma(simd.item(X, at + offsets[1]), vector, sums[1]),
        simd.fma(simd.item(X, at + offsets[2]), vector, sums[2]),
        simd.fma(simd.item(X, at + offsets[3]), vector, sums[3]),
        simd.fma(simd.item(X, at + offsets[4]), vector, sums[4]),
        simd.fma(simd.item(X, at + offsets[5]), vector, sums[5]),
    )


@subroutine
def _score_by_panels(X: Array, block: Array, theta: Array, z: Array) -> None:
    """Copy out a panel of `theta` at a time, since all of it would not stay in the cache."""
    d, n_outputs, width = X.shape[1], theta.shape[1], simd.width(z)
    stride, panel = whole_vectors(n_outputs, z), simd.scratch(_DEPTH * width, z)
    for first in range(0, d, _DEPTH):
        depth = min(_DEPTH, d - first)
        for k in range(0, n_outputs, width):
            for j in range(depth):
                w = simd.load(theta, (first + j) * n_outputs + k, n_outputs - k)
                simd.store(panel, j * width, w)
            start = simd.load(theta, d * n_outputs + k, 0 if first else n_outputs - k)
            for i in range(0, len(block), HEIGHT):
                offsets = row_starts(take(block, six(i, len(block))), d)
                sums = (start, start, start, start, start, start)
                for j in range(depth):
                    sums = _fold(X, first + j, offsets, simd.load(panel, j * width), sums)
                for r in range(HEIGHT):
                    at = (i + r) * stride + k
                    simd.store(z, at, sums[r] + simd.load(z, at) if first else sums[r])


@inline
def _dense_score_many(X: DenseMatrix, block: Array, theta: Array, z: Array) -> None:
    d, n_outputs = X.values.shape[1], theta.shape[1]
    stride = whole_vectors(n_outputs, z)
    if n_outputs > 2 * simd.width(z) and theta.size > _CACHED:
        _score_by_panels(X.values, block, theta, z)
        return
    for k in range(0, n_outputs, simd.width(z)):
        start = simd.load(theta, d * n_outputs + k, n_outputs - k)
        for i in range(0, len(block), HEIGHT):
            offsets = row_starts(take(block, six(i, len(block))), d)
            sums = (start, start, start, start, start, start)
            for j in range(d):
                # The processor does not foresee six streams that are each a row long.
                touch(X.values, offsets[0] + 6 * j + max(6 * d, 1024))
                w = simd.load(theta, j * n_outputs + k, n_outputs - k)
                sums = _fold(X.values, j, offsets, w, sums)
            for r in range(HEIGHT):
                simd.store(z, (i + r) * stride + k, sums[r])


@inline
def _sparse_score_many(X: Csr, block: Array, theta: Array, z: Array) -> None:
    data, indices, indptr, d = X
    n_outputs = theta.shape[1]
    for k in range(0, n_outputs, simd.width(z)):
        for i in range(len(block)):
            sums = simd.load(theta, d * n_outputs + k, n_outputs - k)
            for at in range(indptr[block[i]], indptr[block[i] + 1]):
                w = simd.load(theta, simd.item(indices, at) * n_outputs + k, n_outputs - k)
                sums = simd.fma(simd.item(data, at), w, sums)
            simd.store(z, i * whole_vectors(n_outputs, z) + k, sums)


#: ``score_many(X, block, theta, z)``: write each row's decision values.
score_many = by_class({DenseMatrix: _dense_score_many, Csr: _sparse_score_many})


@inline
def _add_strips(
    X: Array, block: Array, z: Array, first: Any, span: int, lower: Any, out: Array
) -> None:
    """Add to `span` rows of `out` from `first` on, whose features are the first columns of `X`."""
    d, n_outputs = X.shape[1], out.shape[1]
    stride, zero = whole_vectors(n_outputs, z), simd.full(z, 0.0)
    for k in range(0, first + span if lower else n_outputs, simd.width(z)):
        for j in range(max(0, k * lower - first), span, HEIGHT):
            features, sums = six(j, span), (zero, zero, zero, zero, zero, zero)
            for i in range(len(block)):
                slopes = simd.load(z, i * stride + k)
                sums = _fold(X, simd.item(block, i) * d, features, slopes, sums)
            for r in range(min(HEIGHT, span - j)):
                _add_to(out, (first + j + r) * n_outputs + k, sums[r])


@subroutine
def _add_by_copies(X: Array, block: Array, z: Array, lower: Any, out: Array) -> None:
    """Copy a few features of the block at a time: long rows lie too far apart for the cache."""
    d, order = X.shape[1], np.empty(len(block), np.int64)
    part = simd.scratch(BLOCK * _SPAN, z).reshape(BLOCK, _SPAN)
    for first in range(0, d, _SPAN):
        span = min(_SPAN, d - first)
        for i in range(len(block)):
            order[i], at = i, simd.item(block, i) * d + first
            for j in range(0, span, simd.width(z)):
                simd.store(part, i * _SPAN + j, simd.load(X, at + j, span - j))
        _add_strips(part, order, z, first, span, lower, out)


@inline
def _gather_strips(X: Array, block: Array, z: Array, lower: Any, out: Array) -> None:
    """Add ``X[block].T @ z`` to `out`, or to its `lower` triangle, and the sum of `z` below it."""
    d, n_outputs, width = X.shape[1], out.shape[1], simd.width(z)
    stride, zero = whole_vectors(n_outputs, z), simd.full(z, 0.0)
    if n_outputs > 2 * width and d > 2 * _SPAN:
        _add_by_copies(X, block, z, lower, out)
    else:
        _add_strips(X, block, z, np.int64(0), d, lower, out)
    for k in range(0, n_outputs - lower, width):
        total = zero
        for i in range(len(block)):
            total = total + simd.load(z, i * stride + k)
        _add_to(out, d * n_outputs + k, total)


@inline
def _dense_gather_many(X: DenseMatrix, block: Array, z: Array, out: Array) -> None:
    _gather_strips(X.values, block, z, np.bool_(False), out)


@inline
def _sparse_gather_many(X: Csr, block: Array, z: Array, out: Array) -> None:
    data, indices, indptr, d = X
    n_outputs = out.shape[1]
    for k in range(0, n_outputs, simd.width(z)):
        for i in range(len(block)):
            slopes = simd.load(z, i * whole_vectors(n_outputs, z) + k)
            for at in range(indptr[block[i]], indptr[block[i] + 1]):
                position = simd.item(indices, at) * n_outputs + k
                _add_to(out, position, slopes * simd.item(data, at))
            _add_to(out, d * n_outputs + k, slopes)


#: ``gather_many(X, block, z, out)``: add ``X[block].T @ z`` to `out`, and the sum of `z` below it.
#: The spare lanes of `z` must be 0.
gather_many = by_class({DenseMatrix: _dense_gather_many, Csr: _sparse_gather_many})


@inline
def _dense_outer(X: DenseMatrix, block: Array, weights: Array, z: Array, out: Array) -> None:
    d = X.values.shape[1]
    stride = whole_vectors(d + 1, z)
    for i in range(len(block)):
        for j in range(0, d + 1, simd.width(z)):
            x = simd.load(X.values, block[i] * d + j, d - j)
            simd.store(z, i * stride + j, x * weights[i])
        out[d, d] += weights[i]
    _gather_strips(X.values, block, z, np.bool_(True), out)


@inline
def _sparse_outer(X: Csr, block: Array, weights: Array, z: Array, out: Array) -> None:
    data, indices, indptr, d = X
    for i in range(len(block)):
        first = indptr[block[i]]
        for a in range(first, indptr[block[i] + 1]):
            j, weighted = np.uint64(simd.item(indices, a)), weights[i] * simd.item(data, a)
            for b in range(first, a + 1):
                out[j, np.uint64(simd.item(indices, b))] += weighted * simd.item(data, b)
            out[np.uint64(d), j] += weighted
        out[d, d] += weights[i]


#: ``outer(X, block, weights, z, out)``: add the weighted outer products of the rows, each with a 1
#: appended, to the lower triangle of `out`. `z` is working memory for ``len(out)`` outputs.
outer = by_class({DenseMatrix: _dense_outer, Csr: _sparse_outer})


@inline
def _dense_powers(X: DenseMatrix, row: int, weight: float, first: Array, second: Array) -> None:
    d = X.values.shape[1]
    for j in range(0, d, simd.width(first)):
        x = simd.load(X.values, row * d + j, d - j)
        _add_to(first, j, x * weight)
        _add_to(second, j, x * weight * x)


@inline
def _sparse_powers(X: Csr, row: int, weight: float, first: Array, second: Array) -> None:
    for at in range(X.indptr[row], X.indptr[row + 1]):
        j, x = np.uint64(simd.item(X.indices, at)), simd.item(X.data, at)
        first[j] += weight * x
        second[j] += weight * x * x


#: ``add_powers(X, row, weight, first, second)``: add a weighted row, and its weighted squares.
add_powers = by_class({DenseMatrix: _dense_powers, Csr: _sparse_powers})


@inline
def _dense_quadratic(X: DenseMatrix, row: int, a: Array, b: Array) -> float:
    d, sums = X.values.shape[1], simd.full(a, 0.0)
    for j in range(0, d, simd.width(a)):
        x = simd.load(X.values, row * d + j, d - j)
        sums = simd.fma(simd.fma(simd.load(a, j, d - j), x, simd.load(b, j, d - j)), x, sums)
    return simd.total(sums)


@inline
def _sparse_quadratic(X: Csr, row: int, a: Array, b: Array) -> float:
    total = 0.0
    for at in range(X.indptr[row], X.indptr[row + 1]):
        j, x = simd.item(X.indices, at), simd.item(X.data, at)
        total += (simd.item(a, j) * x + simd.item(b, j)) * x
    return total


#: ``quadratic(X, row, a, b)``: the sum of ``a * x**2 + b * x`` over a row.
quadratic = by_class({DenseMatrix: _dense_quadratic, Csr: _sparse_quadratic})


@inline
def _dense_weighted_dot(X: DenseMatrix, row: int, a: Array, b: Array) -> float:
    d, sums = X.values.shape[1], simd.full(a, 0.0)
    for j in range(0, d, simd.width(a)):
        weighted = simd.load(a, j, d - j) * simd.load(b, j, d - j)
        sums = simd.fma(simd.load(X.values, row * d + j, d - j), weighted, sums)
    return simd.total(sums)


@inline
def _sparse_weighted_dot(X: Csr, row: int, a: Array, b: Array) -> float:
    data, indices, indptr, _ = X
    first, stop = simd.item(indptr, row), simd.item(indptr, row + 1)
    even = odd = 0.0
    for at in range(first, stop - 1, 2):
        i, j = simd.item(indices, at), simd.item(indices, at + 1)
        even += simd.item(data, at) * simd.item(a, i) * simd.item(b, i)
        odd += simd.item(data, at + 1) * simd.item(a, j) * simd.item(b, j)
    if (stop - first) & 1:
        j = simd.item(indices, stop - 1)
        even += simd.item(data, stop - 1) * simd.item(a, j) * simd.item(b, j)
    return even + odd


#: ``weighted_dot(X, row, a, b)``: the sum of ``x * a * b`` over a row.
weighted_dot = by_class({DenseMatrix: _dense_weighted_dot, Csr: _sparse_weighted_dot})


@inline
def _dense_weighted_powers(X: DenseMatrix, row: int, a: Array) -> tuple[float, float]:
    d, first, second = X.values.shape[1], simd.full(a, 0.0), simd.full(a, 0.0)
    for j in range(0, d, simd.width(a)):
        x = simd.load(X.values, row * d + j, d - j)
        weighted = x * simd.load(a, j, d - j)
        first, second = first + weighted, simd.fma(weighted, x, second)
    return simd.total(first), simd.total(second)


@inline
def _sparse_weighted_powers(X: Csr, row: int, a: Array) -> tuple[float, float]:
    first = second = 0.0
    for at in range(X.indptr[row], X.indptr[row + 1]):
        weighted = simd.item(X.data, at) * simd.item(a, simd.item(X.indices, at))
        first, second = first + weighted, second + weighted * simd.item(X.data, at)
    return first, second


#: ``weighted_powers(X, row, a)``: the sums of ``a * x`` and of ``a * x**2`` over a row.
weighted_powers = by_class({DenseMatrix: _dense_weighted_powers, Csr: _sparse_weighted_powers})


@inline
def _dense_values(X: DenseMatrix) -> int:
    return X.values.size


@inline
def _sparse_values(X: Csr) -> int:
    return len(X.data)


#: ``n_values(X)``: how many values the rows store.
n_values = by_class({DenseMatrix: _dense_values, Csr: _sparse_values})
