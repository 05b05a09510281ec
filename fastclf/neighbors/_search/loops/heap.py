"""The best rows so far for each query: a heap whose top is the worst of them.

Entries are ordered by distance, and then by row, so the result does not depend on the order in
which rows are offered.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel

#: The row of an empty entry. It loses every tie, so a row exactly at the radius gets in.
VACANT = np.iinfo(np.int64).max
_CHUNK = 64


class Heaps(NamedTuple):
    """One heap for each query, laid end to end."""

    starts: Array
    distances: Array
    rows: Array
    #: If this is not empty, rows that would get in are only counted here.
    counts: Array


class NeighborTable(NamedTuple):
    """Each query's neighbours, nearest first."""

    distances: Array
    rows: Array


def new_heaps(sizes: Array, radii: Array | None = None, counting: bool = False) -> Heaps:
    """Make heaps of the given sizes, which admit no row beyond their radii."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    distances = np.full(starts[-1], np.inf) if radii is None else np.repeat(radii, sizes)
    counts = np.zeros(len(sizes) if counting else 0, np.int64)
    return Heaps(starts, distances, np.full(starts[-1], VACANT), counts)


@inline
def bound(heaps: Heaps, query: int) -> float:
    """Return the distance that a row must not exceed."""
    return simd.item(heaps.distances, simd.item(heaps.starts, query))


@inline
def _after(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@inline
def _replace_top(heaps: Heaps, start: int, stop: int, distance: float, row: int) -> None:
    _, distances, rows, _ = heaps
    at, child = start, start + 1
    while child < stop:
        other = min(child + 1, stop - 1)
        left, right = simd.item(distances, child), simd.item(distances, other)
        child += _after(right, simd.item(rows, other), left, simd.item(rows, child))
        if not _after(max(left, right), simd.item(rows, child), distance, row):
            break
        distances[np.uint64(at)], rows[np.uint64(at)] = max(left, right), simd.item(rows, child)
        at, child = child, 2 * child - start + 1
    distances[np.uint64(at)], rows[np.uint64(at)] = distance, row


@inline
def offer(heaps: Heaps, query: int, distance: float, row: int) -> bool:
    """Let a row in if it beats the worst so far, and say whether it did."""
    start = simd.item(heaps.starts, query)
    if not _after(simd.item(heaps.distances, start), simd.item(heaps.rows, start), distance, row):
        return False
    if len(heaps.counts):
        heaps.counts[query] += 1
    else:
        _replace_top(heaps, start, simd.item(heaps.starts, query + 1), distance, row)
    return True


@parallel
def _sort(task: int, heaps: Heaps) -> None:
    starts, distances, rows, _ = heaps
    for query in range(task * _CHUNK, min(len(starts) - 1, (task + 1) * _CHUNK)):
        start = starts[query]
        for last in range(starts[query + 1] - 1, start, -1):
            distance, row = distances[last], rows[last]
            distances[last], rows[last] = distances[start], rows[start]
            _replace_top(heaps, start, last, distance, row)


def sort_heaps(heaps: Heaps) -> None:
    """Put each heap in order, nearest first."""
    _sort(-(-(len(heaps.starts) - 1) // _CHUNK), heaps, cost=20.0 * len(heaps.rows))


def sorted_table(heaps: Heaps, k: int) -> NeighborTable:
    """Sort heaps of k entries each, in place."""
    sort_heaps(heaps)
    return NeighborTable(heaps.distances.reshape(-1, k), heaps.rows.reshape(-1, k))
