"""The compiled sums behind the moments of many lists of rows."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel


@parallel
def _sum_powers(
    task: int, X: Array, rows: Array, starts: Array, origins: Array, first: Array, second: Array
) -> None:
    d = X.shape[1]
    at, origin = task * d, task % len(origins) * d
    for i in range(starts[task], starts[task + 1]):
        for j in range(0, d, simd.width(X)):
            left = d - j
            offset = simd.load(X, rows[i] * d + j, left) - simd.load(origins, origin + j, left)
            simd.store(first, at + j, simd.load(first, at + j, left) + offset, left)
            simd.store(
                second, at + j, simd.fma(offset, offset, simd.load(second, at + j, left)), left
            )


def power_sums(X: Array, rows: Array, starts: Array, origins: Array) -> tuple[Array, Array]:
    """Sum each list's offsets from its origin, and their squares. `origins` are used in turn."""
    first, second = np.zeros((2, len(starts) - 1, X.shape[1]))
    lists = frozen(rows, np.intp), frozen(starts, np.intp)
    _sum_powers(
        len(first), X, *lists, origins, first, second, cost=len(rows) * (5 + X.shape[1] / 3)
    )
    return first, second
