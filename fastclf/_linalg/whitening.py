"""The *whitener* of a covariance C: the lower triangle W for which ``W C W'`` is the identity.

It is the inverse of Cholesky's factor, and the elimination that finds one finds the other. Here it
runs on one thread, in padded matrices, for loops that give each thread a covariance of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.padded import add_upper, padded_matrix
from fastclf._linalg.tile import HEIGHT, add_tile, products, spaced

#: A column is *dependent* if those before it leave no more than this share of its variance.
DEPENDENT = 1e-10
#: Past this sum of variance inflation factors, a scatter matrix leaves fewer than eight digits.
MOST_INFLATION = 1e8
#: With more columns a factor leaves the cache, and LAPACK's blocks win.
MOST_COMPILED = 1024


class Whitening(NamedTuple):
    """Scratch for a factorisation, and its results."""

    factor: Array
    whitener: Array
    variances: Array  #: The covariance's diagonal.
    dependent: Array


@subroutine
def new_whitening(d: int) -> Whitening:
    """Allocate scratch for up to d columns."""
    return Whitening(padded_matrix(d, d), padded_matrix(d, d), np.empty(d), np.empty(d, np.bool_))


@inline
def _eliminate_block(factor: Array, whitener: Array, top: int, d: int) -> None:
    """Take the finished rows out of the 6 rows from `top` on."""
    width, stride = simd.width(factor), factor.shape[1]
    for j in range(top // width * width, d, width):
        tile = products(factor, spaced(top, 1), stride, factor, j, stride, top)
        add_tile(factor, top, j, -1.0, tile)
    for j in range(0, top, width):
        starts = spaced(j * stride + top, 1)
        tile = products(factor, starts, stride, whitener, j * stride + j, stride, top - j)
        add_tile(whitener, top, j, -1.0, tile)


@inline
def _finish_row(factor: Array, top: int, i: int, gain: float, rows: Array, j: int) -> None:
    """Take the earlier rows of its block out of one vector of row i, and scale it."""
    stride = factor.shape[1]
    vector = simd.load(rows, i * stride + j)
    for k in range(top, i):
        earlier = simd.load(rows, k * stride + j)
        vector = simd.fma(-simd.item(factor, k * stride + i), earlier, vector)
    simd.store(rows, i * stride + j, vector * gain)


@subroutine
def whiten(out: Whitening, weight: float, scatter: Array, ridge: Array) -> int:
    """Find the whitener of ``weight * scatter + diag(ridge)``, from its upper triangle.

    Mark the dependent columns, and return their number. The whitener's row for such a column gives
    what the earlier columns leave of it, in its own deviations; no other row uses it.
    """
    (covariance, whitener, variances, dependent), d = out, len(ridge)
    width, stride, count = simd.width(covariance), covariance.shape[1], 0
    add_upper(covariance, 0.0, weight, scatter, d)
    for i in range(d):
        for j in range(0, i + 1, width):
            simd.store(whitener, i * stride + j, simd.full(whitener, 0.0))
        covariance[i, i] += ridge[i]
        variances[i], whitener[i, i] = covariance[i, i], 1.0
    for top in range(0, d, HEIGHT):
        if top:
            _eliminate_block(covariance, whitener, top, d)
        for i in range(top, min(top + HEIGHT, d)):
            pivot = covariance[i, i]
            for k in range(top, i):
                pivot -= simd.item(covariance, k * stride + i) ** 2
            dependent[i] = lost = not pivot > DEPENDENT * abs(variances[i])
            count += lost
            if lost:
                pivot = variances[i] if variances[i] > 0 else 1.0
            gain = 1 / math.sqrt(pivot)
            for j in range(i // width * width, d, width):
                _finish_row(covariance, top, i, 0.0 if lost else gain, covariance, j)
            for j in range(0, i + 1, width):
                _finish_row(covariance, top, i, gain, whitener, j)
    return count


@inline
def precision(whitening: Whitening, weights: Array) -> float:
    """Return the weighted sum of the diagonal of the inverse covariance.

    With the variances as weights, that is the sum of the columns' variance inflation factors. Its
    reciprocal is a lower bound on the least eigenvalue, once the columns are divided by the roots
    of the weights.
    """
    whitener, d = whitening.whitener, len(weights)
    total = simd.full(whitener, 0.0)
    for i in range(d):
        for j in range(0, i + 1, simd.width(whitener)):
            entries = simd.load(whitener, i * whitener.shape[1] + j)
            total = simd.fma(entries * simd.load(weights, j, d - j), entries, total)
    return simd.total(total)
