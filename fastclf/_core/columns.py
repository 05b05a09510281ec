"""Single passes over a whole table, at the speed of memory."""

import numpy as np
from scipy import sparse

from fastclf._core import simd
from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.threads.parallel import parallel

_CHUNK = 1 << 16  # Items in one task. A table no larger than this is left to NumPy.
_MAX_PARTS = 64


@parallel
def _probe(task: int, values: Array, out: Array) -> None:
    zeros = simd.full(values, 0.0)
    stop = min(values.size, (task + 1) * _CHUNK)
    for at in range(task * _CHUNK, stop, simd.width(values)):
        zeros = simd.fma(simd.load(values, at, stop - at), 0.0, zeros)  # NaN unless finite.
    out[task] = simd.total(zeros)


def all_finite(X: Array) -> bool:
    """Say whether a frozen table is free of NaN and infinity."""
    if X.size <= _CHUNK:
        return bool(np.isfinite(X).all())
    probes = np.empty(-(-X.size // _CHUNK))
    _probe(len(probes), X, probes, cost=0.3 * X.size)
    return not probes.any()


@parallel
def _sum_powers(part: int, X: Array, weights: Array, origin: Array, sums: Array) -> None:
    n, d = X.shape
    first, second = sums[part, 0], sums[part, 1]
    for i in range(part * n // len(sums), (part + 1) * n // len(sums)):
        if weights[i] > 0:
            for j in range(0, d, simd.width(X)):
                offset = simd.load(X, i * d + j, d - j) - simd.load(origin, j, d - j)
                weighted = offset * weights[i]
                simd.store(first, j, simd.load(first, j) + weighted)
                simd.store(second, j, simd.fma(weighted, offset, simd.load(second, j)))


def column_moments(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and variance of each column of a dense or CSR table."""
    n, d = X.shape
    mass = weights.sum()
    if sparse.issparse(X):
        stored = np.repeat(weights, np.diff(X.indptr))
        mean = np.bincount(X.indices, stored * X.data, d) / mass
        squares = np.bincount(X.indices, stored * (X.data - mean[X.indices]) ** 2, d)
        unstored = np.maximum(mass - np.bincount(X.indices, stored, d), 0)
        # In a full column, that difference is rounding error, which a large mean would inflate.
        unstored *= np.bincount(X.indices, stored > 0, d) < np.count_nonzero(weights)
        return mean, (squares + unstored * mean**2) / mass
    # Measure from a row of the data: the squares of timestamps would swallow their variance.
    origin = frozen(X[weights.argmax()])
    parts = min(_MAX_PARTS, 1 + n // 64, 1 + X.size // _CHUNK)
    sums = np.zeros((parts, 2, d + simd.MAX_WIDTH))
    _sum_powers(parts, frozen(X), frozen(weights), origin, sums, cost=0.5 * X.size)
    first, second = sums.sum(axis=0)[:, :d] / mass
    return origin + first, np.maximum(second - first**2, 0)


def typical_row(X: Array, rows: Array) -> Array:
    """Return the median of a sample of some rows: a centre that no outlier can drag away."""
    sample = np.sort(X[rows[:: 1 + len(rows) // 31]], axis=0)
    return np.asarray(sample[len(sample) // 2])
