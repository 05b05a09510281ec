"""A compiled active-set method for a quadratic with an L1 penalty. Its end is exact.

While the signs are fixed the penalty is linear, so one solve gives the minimum. A coordinate leaves
the set if it reaches zero on the way there, and otherwise the one that would gain most joins it.
Either change updates the Cholesky factor of the set's Hessian, in the time of one solve.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit
from fastclf._linalg.small import add, backward, dot, forward

_DAMPING = 1e-13  # Of the diagonal. It equals `smooth_steps.JITTER`, as the certificate assumes.


class ActiveSet(NamedTuple):
    """Working memory. All but `signs` is in the order of `members`."""

    members: Array
    signs: Array  #: Of each coordinate; 0 outside the set.
    factor: Array
    work: Array  #: Two vectors.


@inline
def _join(hessian: Array, active: ActiveSet, count: int, j: int, sign: float) -> None:
    members, signs, factor, _ = active
    members[count], signs[j] = j, sign
    for i in range(count):
        factor[count, i] = (hessian[j, members[i]] - dot(factor, i, factor, count, i)) / factor[
            i, i
        ]
    pivot = max(hessian[j, j] - dot(factor, count, factor, count, count), 0.0)
    pivot += _DAMPING * hessian[j, j]
    factor[count, count] = math.sqrt(pivot) if pivot > 0 else 1.0


@inline
def _leave(active: ActiveSet, count: int, place: int) -> None:
    """Drop a row of the factor, and rotate pairs of columns until it is triangular again."""
    members, signs, factor, turns = active
    signs[members[place]] = 0
    for i in range(place, count - 1):
        members[i] = members[i + 1]
        for j in range(place):
            factor[i, j] = factor[i + 1, j]
        left = factor[i + 1, place]
        for j in range(place, i):
            right = factor[i + 1, j + 1]
            factor[i, j] = turns[0, j] * left + turns[1, j] * right
            left = turns[0, j] * right - turns[1, j] * left
        right = factor[i + 1, i + 1]
        factor[i, i] = math.sqrt(left * left + right * right)
        turns[0, i], turns[1, i] = left / factor[i, i], right / factor[i, i]


@inline
def _move(
    hessian: Array, l1: Array, theta: Array, slopes: Array, active: ActiveSet, count: int
) -> int:
    """Head for the minimum that keeps the signs. Return the place of a zero on the way, or -1."""
    members, signs, factor, step = active
    for i in range(count):
        step[0, i] = -slopes[members[i]] - l1[members[i]] * signs[members[i]]
    forward(factor, count, step, np.int64(1))
    backward(factor, count, step, np.int64(1))
    length, blocking = 1.0, -1
    for i in range(count):
        j = members[i]
        if l1[j] > 0 and (theta[j] + length * step[0, i]) * signs[j] < 0:
            length, blocking = -theta[j] / step[0, i], i
    for i in range(count):
        j = members[i]
        change = -theta[j] if i == blocking else length * step[0, i]
        theta[j] += change
        add(slopes, np.int64(0), change, hessian, j * len(theta), len(theta))
    return blocking


@inline
def _best_outsider(hessian: Array, l1: Array, slopes: Array, signs: Array) -> int:
    """Return the coordinate that would gain most by leaving zero, or -1 if none would."""
    best, most = -1, 0.0
    for j in range(len(slopes)):
        excess = abs(slopes[j]) - l1[j] * (1 + 1e-7)
        if signs[j] == 0 and excess > 0 and excess * excess > most * hessian[j, j]:
            best, most = j, excess * excess / hessian[j, j]
    return best


@jit
def settle(hessian: Array, l1: Array, theta: Array, slopes: Array, max_changes: int) -> bool:
    """Move a flat `theta` and its `slopes` on from an empty set. Say if that is the minimum."""
    side, count, unseen = len(theta), 0, 0
    squares = np.empty((side, side)), np.empty((2, side))
    active = ActiveSet(np.empty(side, np.int64), np.zeros(side), *squares)
    for _ in range(len(theta) + max_changes):
        if unseen < len(theta):  # The set starts as the coordinates that are not held at zero.
            joining = unseen if theta[unseen] != 0 or l1[unseen] == 0 else -1
            sign, unseen = math.copysign(1.0, theta[unseen]), unseen + 1
        else:
            leaving = _move(hessian, l1, theta, slopes, active, count)
            if leaving >= 0:
                _leave(active, count, leaving)
                count -= 1
                continue
            joining = _best_outsider(hessian, l1, slopes, active.signs)
            if joining < 0:
                return True
            sign = -math.copysign(1.0, slopes[joining])
        if joining >= 0:
            _join(hessian, active, count, joining, sign)
            count += 1
    return False
