"""Finds the predictions that rounding could decide, where rows equal a refit's only to rounding.

Whole numbers tie in distance, and after a scaler the last bit settles the tie. That matters only
if the tied rows straddle the k-th place and differ in their targets. Copies of one row stay tied
under any rounding.
"""

import math
from typing import NamedTuple

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.heap import NeighborTable

#: Neighbours to find beyond k, so that most ties are seen to their end.
SPARE = 4
CHUNK = 256
_STATISTICS = 1e-10  # The relative error of scales and axes that come from subtracted sums.


class RoundedRows(NamedTuple):
    """The rows that are predicted, and how their splits see them."""

    X: Array
    test: Array
    owners: Array  #: The line of `shifts` and `scales` for each of `test`.
    shifts: Array
    scales: Array
    epsilon: float
    #: Whether each value is rounded by a share of itself, and the metric is Euclidean.
    euclidean: bool


@inline
def _same_row(X: Array, a: int, b: int) -> bool:
    f = 0
    while f < X.shape[1] and X[a, f] == X[b, f]:
        f += 1
    return f == X.shape[1]


@inline
def _allowance(rounded: RoundedRows, entry: int, relative: float) -> float:
    """Return how far apart rounding may put two equal distances, less the part that they set."""
    X, row, split = rounded.X, rounded.test[entry], rounded.owners[entry]
    length = offset = length_squared = offset_squared = 0.0
    for f in range(X.shape[1]):
        value = abs(X[row, f] - rounded.shifts[split, f]) * rounded.scales[split, f]
        shift = abs(rounded.shifts[split, f]) * rounded.scales[split, f]
        length, length_squared = length + value, length_squared + value * value
        offset, offset_squared = offset + shift, offset_squared + shift * shift
    if rounded.euclidean:
        length = min(length, math.sqrt(length_squared))
        offset = min(offset, math.sqrt(offset_squared))
    # Squares underflow below the last term.
    return relative * length + 8 * rounded.epsilon * offset + 1e-140


@inline
def _matters(X: Array, rows: Array, targets: Array, entry: int, first: int, stop: int) -> bool:
    """Say whether the order of some tied neighbours can change, and change a prediction."""
    mixed = False
    for i in range(first + 1, stop):
        mixed |= targets[entry, i] != targets[entry, first]
    for i in range(first + 1, stop if mixed else 0):
        if not _same_row(X, rows[entry, i], rows[entry, first]):
            return True
    return False


@parallel
def weigh_rounding(
    task: int, rounded: RoundedRows, table: NeighborTable, targets: Array, cuts: Array, out: Array
) -> None:
    """Give each entry the relative error of its distances, or inf if its voters are in doubt.

    `targets` are the neighbours'. ``cuts[i]`` counts the values of k up to i.
    """
    (distances, rows), width = table, table.rows.shape[1]
    relative = 8 * rounded.epsilon + _STATISTICS
    for entry in range(task * CHUNK, min(len(out), (task + 1) * CHUNK)):
        allowance, first, other = _allowance(rounded, entry, relative), 0, 0
        while other < width - 1 and _same_row(rounded.X, rows[entry, other], rounded.test[entry]):
            other += 1
        out[entry] = min(allowance / distances[entry, other] + relative, 1.0)
        for stop in range(1, width + 1):
            if stop == width:  # What follows the last is unknown, and may tie with it.
                doubtful = cuts[stop] > cuts[first]
            elif distances[entry, stop] * (1 - relative) - distances[entry, stop - 1] > allowance:
                straddles = cuts[stop - 1] > cuts[first]
                doubtful = straddles and _matters(rounded.X, rows, targets, entry, first, stop)
                first = stop
            else:
                continue
            if doubtful:
                out[entry] = math.inf
                break
