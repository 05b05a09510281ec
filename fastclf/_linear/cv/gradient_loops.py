"""The compiled gradients of many models on the same rows, which lie in the lanes of a vector."""

from typing import Any, NamedTuple

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.simd import vmath
from fastclf._core.threads.parallel import parallel
from fastclf._linear.rows import BLOCK, RowMatrix, gather_many, score_many

LANES = simd.MAX_WIDTH // 2  #: The models in a group: the widest vector of float64.


class LabelledRows(NamedTuple):
    """The rows of the loss."""

    rows: Array
    codes: Array
    weights: Array
    hinge: bool


@inline
def _softmax_slopes(z: Array, first: int, stop: int, own: int, weight: Any) -> None:
    """Turn one row's decision values into slopes. Each class has `LANES` lanes."""
    top, total = simd.load(z, first), simd.full(z, 0.0)
    for at in range(first + LANES, stop, LANES):
        top = simd.maximum(top, simd.load(z, at))
    for at in range(first, stop, LANES):
        odds = vmath.exp(simd.load(z, at) - top)
        total = total + odds
        simd.store(z, at, odds)
    scale = weight / total
    for at in range(first, stop, LANES):
        simd.store(z, at, simd.load(z, at) * scale)
    simd.store(z, own, simd.load(z, own) - weight)


@inline
def _binary_slopes(z: Array, at: int, label: float, weight: Any, hinge: bool) -> None:
    margin = simd.load(z, at) * label
    if hinge:
        simd.store(z, at, simd.maximum(1.0 - margin, 0.0) * weight * (-2 * label))
    else:
        simd.store(z, at, weight * -label / (vmath.exp(margin) + 1.0))


@parallel
def sum_gradients(
    group: int, X: RowMatrix, data: LabelledRows, factors: Array, thetas: Array, gradients: Array
) -> None:
    """Add the gradient of the loss of all the rows, for the `LANES` models of a group.

    The model is the fastest axis of `thetas`, of `gradients` and of the class weights, `factors`.
    """
    stride, by_class = thetas.shape[2], factors[group]
    z = simd.scratch(simd.padded(BLOCK * stride), thetas)
    for start in range(0, len(data.rows), BLOCK):
        block = data.rows[start : start + BLOCK]
        score_many(X, block, thetas[group], z)
        for i in range(len(block)):
            code = data.codes[start + i]
            for lane in range(0, LANES, simd.width(z)):
                at, own = i * stride + lane, code * LANES
                weight = simd.load(by_class, own + lane) * data.weights[start + i]
                if stride > LANES:
                    _softmax_slopes(z, at, (i + 1) * stride, at + own, weight)
                else:
                    _binary_slopes(z, at, 2.0 * code - 1, weight, data.hinge)
        gather_many(X, block, z, gradients[group])
