"""Resolves the small principal axes that rounding hides beside large ones.

A scatter or Gram matrix holds squares, so it resolves a deviation only to the root of eps. Where
that matters, the large axes are taken out of the rows, and the remainder is measured afresh. An
axis that is lost in rounding even so gets a variance of exactly 0.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.decomposition._axes.centred_rows import CentredRows, SummarisedRows
from fastclf.decomposition._axes.eigensolvers import EPS, RESOLVED, Axes, orthonormalise

_STRONG = 1e-4  # From this share of its scale on, an axis is exact enough to be taken out.
_CLEAR = 1e3 * EPS  # A share of its scale that rounding changes by a thousandth at most.
_LAST_DIGIT = 4 * EPS  # Values that differ by less than this share differ only by rounding.


class Components(NamedTuple):
    """The axes to keep, as rows, with the sum of squares along each."""

    squares: Array
    axes: Array
    left: float  #: The sum of squares along all other axes.


def _take(found: Axes, count: int, rank: int) -> Components:
    """Take the first axes, of which no more than `rank` can have any variance."""
    squares = found.squares[:count] * (np.arange(count) < rank)
    if len(found.squares) >= rank:  # A sum of small terms is more precise than a difference.
        left = found.squares[count : max(rank, 0)].sum()
    else:
        left = max(found.total - squares.sum(), 0)
    return Components(squares, found.leading(count), float(left))


def _is_resolved(found: Axes, taken: Components, rank: int) -> bool:
    """Say whether the axes taken, and the sum along the others, stand well clear of rounding."""
    least, kept = RESOLVED * found.scales[:rank], len(taken.squares)
    if (taken.squares[:rank] < least[:kept]).any():
        return False
    return kept >= rank or taken.left >= least[min(kept, len(least) - 1) :].max()


def _deflate(rows: CentredRows, found: Axes, count: int, floors: Array) -> Components:
    """Take strong axes out until the first `count` are resolved, or surely under the floor."""
    squares, done = np.empty(0), np.empty((0, len(floors)))
    while True:
        wanted, rank = count - len(done), rows.rank - len(done)
        (values, axes, left), scales = _take(found, wanted, rank), found.scales[:wanted]
        if len(done):
            axes = orthonormalise(np.vstack([done, axes]), len(done))[len(done) :]
        lost = values + _CLEAR * scales <= axes**2 @ floors
        strong = max(1, int(np.cumprod(values >= _STRONG * scales).sum()))
        if strong >= min(wanted, rank) or (lost | (values >= RESOLVED * scales))[:rank].all():
            return Components(np.append(squares, values), np.vstack([done, axes]), left)
        squares, done = np.append(squares, values[:strong]), np.vstack([done, axes[:strong]])
        found = rows.axes_beyond(done, wanted - strong)


def _clear(found: Components, floors: Array, kept: int) -> Components:
    """Keep some axes. Those under their floor have no variance, and go last."""
    squares = np.where(found.squares > floors, found.squares, 0.0)
    order = np.argsort(-squares, kind="stable")
    left = found.left * (squares[-1] > 0) + squares[order[kept:]].sum()
    return Components(squares[order[:kept]], found.axes[order[:kept]], float(left))


def resolve(rows: CentredRows, found: Axes, kept: int) -> Components:
    """Return the first `kept` of the axes `found`, each with its true sum of squares or with 0."""
    if _is_resolved(found, taken := _take(found, kept, rows.rank), rows.rank):
        return taken
    count = min(kept + 1, rows.n, len(rows.mean))  # The next axis tells whether anything is left.
    floors = rows.n * (_LAST_DIGIT * rows.mean * (rows.squares > 0)) ** 2
    if isinstance(rows, SummarisedRows) and not rows.can_be_measured:
        found = rows.graded_axes()
        taken, floors = _take(found, count, rows.rank), floors + _CLEAR * found.column_scales
    else:
        found = found if len(found.squares) >= count else rows.axes(count)
        floors += _CLEAR**2 * found.column_scales
        taken = _deflate(rows, found, count, floors)
    return _clear(taken, taken.axes**2 @ floors, kept)
