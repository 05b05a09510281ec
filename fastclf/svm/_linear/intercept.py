"""The best intercept for the hinge loss: a weighted quantile of the rows' kinks."""

import math

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linear.rows import RowMatrix, dot

_ROUNDING = 1e-12
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples pick pivots that no order of the rows keeps poor.


@subroutine
def _quantile(kinks: Array, signed: Array, level: float) -> float:
    """Return the least kink at which the weights, summed from below, reach `level`."""
    n, pivot, turn = len(kinks), math.nan, 0
    keys, masses = np.empty(n), np.empty(n)
    for i in range(n):
        keys[i], masses[i] = kinks[i], abs(signed[i])
    while n:
        turn += 1
        pivot, below, tied, kept = keys[int(turn * _GOLDEN % 1 * n)], 0.0, 0.0, 0
        for i in range(n):
            below, tied = (
                below + masses[i] * (keys[i] < pivot),
                tied + masses[i] * (keys[i] == pivot),
            )
        if below < level <= below + tied:
            break
        sign = 1.0 if below < level else -1.0
        level -= below + tied if below < level else 0.0
        for i in range(n):
            keys[kept], masses[kept] = keys[i], masses[i]
            kept += sign * keys[i] > sign * pivot
        n = kept
    return float(pivot)


@parallel
def centre_intercept(
    k: int, X: RowMatrix, rows: Array, margins: Array, signed: Array, thetas: Array
) -> None:
    """Move model k's intercept to the middle of the range in which its loss is least."""
    theta, weights, kinks, level = thetas[k], signed[k], np.empty(len(rows)), 0.0
    for i in range(len(rows)):
        score = dot(X, rows[i], theta, np.int64(0)) + theta[-1]
        kinks[i] = (margins[i] if weights[i] > 0 else -margins[i]) - score
        level += max(weights[i], 0.0)
    # A plain sum of n terms may be off by n roundings.
    slack = level * max(_ROUNDING, 2e-16 * len(rows))
    low, high = _quantile(kinks, weights, level - slack), _quantile(kinks, weights, level + slack)
    theta[-1] += (low + high) / 2
