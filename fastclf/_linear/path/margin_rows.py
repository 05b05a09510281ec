"""Choose the rows that a fit of the squared hinge works on, and check the others afterwards.

A row outside the margin adds nothing to the loss, and at a large C most rows stay there.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linear.newton.pointwise import AnyLoss, RoundedHinge
from fastclf._linear.newton.submatrix import read_only
from fastclf._linear.rows import RowMatrix, dot

_NEAR = 1.2  # A row whose margin is under this may well come inside.
_FEW_INSIDE = 0.4  # Of the rows.
_MANY_STEPS = 8  # For one penalty. Fewer would not repay the check.


class RowChoice(NamedTuple):
    """Some rows of a fit, and their loss."""

    rows: Array
    term: AnyLoss
    missed: bool  #: A row that the last choice left out lies inside the margin.


@inline
def choosing_pays(term: AnyLoss, first: int, count: int, steps: int) -> bool:
    """Judge by the point where all the rows were last evaluated, and the steps that led there."""
    if term.smooth or steps < _MANY_STEPS:
        return False
    inside = 0
    for i in range(first, first + count):
        inside += term.one.curvature[i] > 0
    return inside < _FEW_INSIDE * count


@subroutine
def choose_rows(
    X: RowMatrix, rows: Array, term: AnyLoss, first: int, theta: Array, chosen: Array
) -> RowChoice:
    """Update the flags `chosen`. After a miss none is cleared, so the choices cannot cycle."""
    hinge, near, missed = term.one, np.empty(len(rows), np.bool_), False
    for i in range(len(rows)):
        score = dot(X, rows[i], theta, np.int64(0)) + theta[-1]
        margin = score if hinge.signed[first + i] > 0 else -score
        near[i], missed = margin < _NEAR, missed or (margin < 1 and not chosen[i])
    kept, signed, count = np.empty(len(rows), np.int64), np.empty(len(rows)), 0
    for i in range(len(rows)):
        chosen[i] = near[i] or (missed and chosen[i])
        kept[count], signed[count] = rows[i], hinge.signed[first + i]
        count += chosen[i]
    # The squared hinge has no shifts, so any of their zeros will do.
    one = RoundedHinge(read_only(signed), np.empty(count), hinge.shift, hinge.steepness, hinge.cap)
    return RowChoice(read_only(kept[:count]), AnyLoss(term.smooth, one, term.many), missed)
