"""The compiled sums behind the moments of many lists of rows."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel

#: Subtraction is trusted while it leaves this share of a sum of squares: it loses 4 digits of 16.
LEFT_AFTER_SUBTRACTION = 1e-4
_ROWS = 8  # They are added in registers, between a load and a store of the sums.


class PowerSums(NamedTuple):
    """Each list's length, and the sums of its offsets from an origin and of their squares."""

    counts: Array
    first: Array
    second: Array
    origins: Array  #: The lists use them in turn.


@parallel
def _sum_powers(task: int, X: Array, rows: Array, starts: Array, sums: PowerSums) -> None:
    d, stop = X.shape[1], starts[task + 1]
    at, own = task * d, task % len(sums.origins) * d
    for top in range(starts[task], stop, _ROWS):
        for j in range(0, d, simd.width(X)):
            origin = simd.load(sums.origins, own + j, d - j)
            first, second = (
                simd.load(sums.first, at + j, d - j),
                simd.load(sums.second, at + j, d - j),
            )
            for i in range(top, min(top + _ROWS, stop)):
                offset = simd.load(X, rows[i] * d + j, d - j) - origin
                first, second = first + offset, simd.fma(offset, offset, second)
            simd.store(sums.first, at + j, first, d - j)
            simd.store(sums.second, at + j, second, d - j)


def power_sums(X: Array, rows: Array, counts: Array, origins: Array) -> PowerSums:
    """Add up lists of rows, which lie end to end."""
    first, second = np.zeros((2, len(counts), X.shape[1]))
    sums = PowerSums(counts, first, second, frozen(origins))
    lists = frozen(rows, np.intp), frozen(np.append(0, counts.cumsum()), np.intp)
    _sum_powers(len(counts), X, *lists, sums, cost=len(rows) * (5 + X.shape[1] / 3))
    return sums


@parallel
def _centre(task: int, sums: PowerSums, totals: PowerSums, subtracts: bool, sound: Array) -> None:
    (counts, first, second, origins), own = sums, task % len(sums.origins)
    if subtracts:
        counts[task] = totals.counts[own] - counts[task]
    for j in range(first.shape[1]):
        total, squares, least = first[task, j], second[task, j], 0.0
        if subtracts:
            total, squares = totals.first[own, j] - total, totals.second[own, j] - squares
            least = LEFT_AFTER_SUBTRACTION * totals.second[own, j]
        offset = total / max(counts[task], 1)
        squares -= total * offset
        squares = 0.0 if squares < 0 else squares
        first[task, j], second[task, j] = origins[own, j] + offset, squares
        if not squares >= least:
            sound[task] = False


def to_moments(sums: PowerSums, totals: PowerSums | None = None) -> Array:
    """Overwrite sums with means and squared deviations, and mark the lists that keep their digits.

    With `totals`, one for each origin, the moments are those of the rows that a list leaves out.
    """
    sound = np.ones(len(sums.counts), bool)
    _centre(len(sound), sums, totals or sums, totals is not None, sound, cost=2 * sums.first.size)
    return sound
