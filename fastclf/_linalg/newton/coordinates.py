"""Compiled coordinate descent on a quadratic model with an L1 penalty."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.jit import inline, jit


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


class Columns(NamedTuple):
    """A CSC matrix. All the columns of a dense one share the same `indices`."""

    data: Array
    indices: Array
    indptr: Array
    dense: bool


class Model(NamedTuple):
    """The quadratic model at `start`, and how far the rows' outputs have moved from there."""

    start: Array
    gradient: Array
    l1: float
    l2: float
    curvature: Array
    shares: Array
    moved: Array
    mean_moved: Array  #: The mean of `moved` over the outputs, weighted by `shares`.


@jit
def descend_columns(X: Columns, model: Model, chosen: Array, theta: Array) -> float:
    """Minimise along each of the `chosen` positions in `theta`, and return the model's decrease."""
    gained, mean_moved = 0.0, model.mean_moved
    for position in chosen:
        j, k = divmod(position, theta.shape[1])
        curvature, shares, moved = model.curvature[k], model.shares[k], model.moved[k]
        l1, l2 = (model.l1, model.l2) if j < len(theta) - 1 else (0.0, 0.0)
        slope, bend = model.gradient[j, k] + l2 * (theta[j, k] - model.start[j, k]), l2
        offset = X.indptr[j] if X.dense else 0
        for at in range(X.indptr[j], X.indptr[j + 1]):
            i, x = np.uint64(simd.item(X.indices, at - offset)), simd.item(X.data, at)
            slope += x * curvature[i] * (moved[i] - mean_moved[i])
            bend += x * curvature[i] * x * (1 - shares[i])
        best, gain = _minimise(theta[j, k], slope, bend, l1)
        if best != theta[j, k]:
            change, theta[j, k] = best - theta[j, k], best
            gained += gain
            for at in range(X.indptr[j], X.indptr[j + 1]):
                i, x = np.uint64(simd.item(X.indices, at - offset)), simd.item(X.data, at)
                moved[i] += change * x
                mean_moved[i] += change * x * shares[i]
    return gained
