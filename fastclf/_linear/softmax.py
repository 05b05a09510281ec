"""The softmax of many rows. NumPy takes longer to start on a short row than to finish it."""

import math

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.simd import vmath
from fastclf._core.threads.parallel import parallel

_BLOCK = 1 << 11  # Values that stay in the first-level cache for all three passes.


@parallel
def _softmax(task: int, scores: Array, size: int, out: Array) -> None:
    k, width = scores.shape[1], simd.width(out)
    start, stop = task * size * k, min(len(scores), (task + 1) * size) * k
    lanes = simd.lane_numbers(out)
    for row in range(start, stop, k):
        tops = simd.full(out, -math.inf)
        for j in range(0, k, width):
            values = simd.load(scores, row + j, k - j)
            tops = simd.where(lanes < k - j, simd.maximum(values, tops), tops)
        top = simd.largest(tops)
        for at in range(row, row + k, width):  # The next row overwrites the spare lanes.
            simd.store(out, at, simd.load(scores, at, stop - at) - top, stop - at)
    for at in range(start, stop, width):
        simd.store(out, at, vmath.exp(simd.load(out, at, stop - at)), stop - at)
    for i in range(task * size, stop // k):
        sums = simd.full(out, 0.0)
        for j in range(0, k, width):
            sums += simd.load(out, i * k + j, k - j)
        factor = 1 / simd.total(sums)
        for j in range(k):
            out[i, j] *= factor


def softmax(scores: Array) -> Array:
    """Return each row's exponentials, as shares of their sum."""
    out, size = np.empty(scores.shape), 1 + _BLOCK // scores.shape[1]
    _softmax(-(-len(out) // size), frozen(scores), size, out, cost=3.0 * out.size)
    return out
