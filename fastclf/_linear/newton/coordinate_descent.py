"""Compiled coordinate descent on a quadratic model with an L1 penalty."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit


@inline
def _minimise(value: float, slope: float, bend: float, l1: float) -> tuple[float, float]:
    """Return the best value of one coordinate, and by how much it lowers the model."""
    if not bend > 0:
        return (0.0, (l1 - abs(slope)) * abs(value)) if abs(slope) < l1 else (value, 0.0)
    free = value - slope / bend
    best = max(free - l1 / bend, 0.0) + min(free + l1 / bend, 0.0)
    return best, 0.5 * bend * (best - value) ** 2


@jit
def descend_hessian(hessian: Array, l1: Array, theta: Array, slopes: Array, sweeps: int) -> None:
    """Sweep over the coordinates of a flat `theta`, keeping the model's gradient in `slopes`."""
    for _ in range(sweeps):
        for j in range(len(theta)):
            best, _gain = _minimise(theta[j], slopes[j], hessian[j, j], l1[j])
            if best != theta[j]:
                change, theta[j] = best - theta[j], best
                for i in range(len(theta)):
                    slopes[i] += change * hessian[j, i]


class ColumnMatrix(NamedTuple):
    """A CSC matrix. A dense one needs no `indices`."""

    data: Array
    indices: Array
    indptr: Array
    dense: bool


class QuadraticModel(NamedTuple):
    """The quadratic model at `start`, and how far the rows' outputs have moved from there."""

    start: Array
    gradient: Array
    l1: float
    l2: float
    curvature: Array
    shares: Array
    moved: Array
    mean_moved: Array  #: The mean of `moved` over the outputs, weighted by `shares`.


@inline
def _derivatives(X: ColumnMatrix, model: QuadraticModel, j: int, k: int) -> tuple[float, float]:
    """Return the rows' part of the slope and the curvature along feature j of output k."""
    curvature, shares, moved = model.curvature[k], model.shares[k], model.moved[k]
    first, n = X.indptr[j], X.indptr[j + 1] - X.indptr[j]
    if X.dense:
        slopes = bends = simd.full(moved, 0.0)
        for i in range(0, n, simd.width(moved)):
            column = simd.load(X.data, first + i, n - i)
            weighted = column * simd.load(curvature, i, n - i)
            change = simd.load(moved, i, n - i) - simd.load(model.mean_moved, i, n - i)
            slopes = simd.fma(weighted, change, slopes)
            bends = simd.fma(weighted * column, 1.0 - simd.load(shares, i, n - i), bends)
        return simd.total(slopes), simd.total(bends)
    slope = bend = 0.0
    for at in range(first, first + n):
        row, x = np.uint64(simd.item(X.indices, at)), simd.item(X.data, at)
        slope += x * curvature[row] * (moved[row] - model.mean_moved[row])
        bend += x * curvature[row] * x * (1 - shares[row])
    return slope, bend


@inline
def _move(X: ColumnMatrix, model: QuadraticModel, j: int, k: int, change: float) -> None:
    shares, moved, mean_moved = model.shares[k], model.moved[k], model.mean_moved
    first, n = X.indptr[j], X.indptr[j + 1] - X.indptr[j]
    if X.dense:
        for i in range(0, n, simd.width(moved)):
            step = simd.load(X.data, first + i, n - i) * change
            simd.store(moved, i, simd.load(moved, i, n - i) + step, n - i)
            mean = simd.fma(step, simd.load(shares, i, n - i), simd.load(mean_moved, i, n - i))
            simd.store(mean_moved, i, mean, n - i)
        return
    for at in range(first, first + n):
        row, x = np.uint64(simd.item(X.indices, at)), simd.item(X.data, at)
        moved[row] += change * x
        mean_moved[row] += change * x * shares[row]


@jit
def descend_columns(X: ColumnMatrix, model: QuadraticModel, chosen: Array, theta: Array) -> float:
    """Minimise along each of the `chosen` positions in `theta`, and return the model's decrease."""
    gained = 0.0
    for position in chosen:
        j, k = divmod(position, theta.shape[1])
        l1, l2 = (model.l1, model.l2) if j < len(theta) - 1 else (0.0, 0.0)
        slope, bend = _derivatives(X, model, j, k)
        slope += model.gradient[j, k] + l2 * (theta[j, k] - model.start[j, k])
        best, gain = _minimise(theta[j, k], slope, bend + l2, l1)
        if best != theta[j, k]:
            _move(X, model, j, k, best - theta[j, k])
            theta[j, k], gained = best, gained + gain
    return gained
