"""The best rows so far for each query: a heap whose top is the worst of them.

Entries are ordered by distance, and then by row, so the result does not depend on the order in
which rows are offered. A search by radius keeps plain lists in the same arrays.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel

#: The row of an empty entry. It loses every tie, so a row exactly at the radius gets in.
VACANT = np.iinfo(np.int64).max
_CHUNK = 64
_JUST_UNDER = 1 - 2.0**-53  # Times a normal number, it gives the float64 below.


class Heaps(NamedTuple):
    """One heap for each query, laid end to end."""

    starts: Array
    distances: Array
    rows: Array
    #: If this is not empty, each heap is a list: the radius, and then the rows within it as they
    #: were met. A count that is more than the list can hold is an upper bound.
    counts: Array
    #: Only which rows get in matters, so an upper bound may stand in for a distance.
    rough: bool

    def wanted(self) -> int:
        """Return how many rows a query must meet before its bound is of any use."""
        return 1 if len(self.counts) else len(self.rows) // (len(self.starts) - 1)


class Neighborhoods(NamedTuple):
    """Query i's neighbours, at ``starts[i]:starts[i + 1]``."""

    distances: Array
    rows: Array
    starts: Array


class NeighborTable(NamedTuple):
    """Each query's neighbours, nearest first."""

    distances: Array
    rows: Array

    def flat(self) -> Neighborhoods:
        """Lay the lines end to end."""
        n, k = self.rows.shape
        return Neighborhoods(self.distances.ravel(), self.rows.ravel(), np.arange(0, n * k + 1, k))


def starts_of(sizes: Array) -> Array:
    """Return where each of some ranges starts, and last where they end."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def new_heaps(sizes: Array, radii: Array | None = None, rough: bool = False) -> Heaps:
    """Make heaps of the given sizes, which admit no row beyond their radii."""
    starts = starts_of(sizes)
    distances = np.full(starts[-1], np.inf) if radii is None else np.repeat(radii, sizes)
    return Heaps(starts, distances, np.full(starts[-1], VACANT), np.zeros(0, np.int64), rough)


def new_lists(sizes: Array, radii: Array, rough: bool = False, spent: Heaps | None = None) -> Heaps:
    """Make lists of the given sizes, which include the place of the radius.

    They take over the memory of `spent` lists if it suffices: fresh pages cost as much as a search.
    """
    starts = starts_of(sizes)
    memory: Any = spent and (spent.distances.base, spent.rows.base)
    if not memory or len(memory[0]) < starts[-1]:
        memory = np.empty(starts[-1] * 9 // 8), np.empty(starts[-1] * 9 // 8, np.int64)
    distances, rows = memory[0][: starts[-1]], memory[1][: starts[-1]]
    distances[starts[:-1]], rows[starts[:-1]] = radii, VACANT
    return Heaps(starts, distances, rows, np.zeros(len(sizes), np.int64), rough)


@inline
def bound(heaps: Heaps, query: int) -> float:
    """Return the distance that a row must not exceed."""
    return simd.item(heaps.distances, simd.item(heaps.starts, query))


@inline
def bound_after(heaps: Heaps, query: int, row: int) -> float:
    """Return a `bound` for the rows after `row`, which may lose every tie."""
    ties_lose = simd.item(heaps.rows, simd.item(heaps.starts, query)) <= row
    return bound(heaps, query) * (_JUST_UNDER if ties_lose else 1.0)


@inline
def is_after(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    """Say whether one neighbour ranks behind another."""
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))


@inline
def _replace_top(heaps: Heaps, start: int, stop: int, distance: float, row: int) -> None:
    distances, rows = heaps.distances, heaps.rows
    at, child = start, start + 1
    while child < stop:
        other = min(child + 1, stop - 1)
        left, right = simd.item(distances, child), simd.item(distances, other)
        child += is_after(right, simd.item(rows, other), left, simd.item(rows, child))
        if not is_after(max(left, right), simd.item(rows, child), distance, row):
            break
        distances[np.uint64(at)], rows[np.uint64(at)] = max(left, right), simd.item(rows, child)
        at, child = child, 2 * child - start + 1
    distances[np.uint64(at)], rows[np.uint64(at)] = distance, row


@inline
def offer(heaps: Heaps, query: int, distance: float, row: int) -> bool:
    """Let a row in if it beats the worst so far, and say whether it did."""
    start = simd.item(heaps.starts, query)
    if not is_after(simd.item(heaps.distances, start), simd.item(heaps.rows, start), distance, row):
        return False
    stop = simd.item(heaps.starts, query + 1)
    if len(heaps.counts):
        heaps.counts[np.uint64(query)] += 1
        at = start + simd.item(heaps.counts, query)
        if at < stop:
            heaps.distances[np.uint64(at)], heaps.rows[np.uint64(at)] = distance, row
    else:
        _replace_top(heaps, start, stop, distance, row)
    return True


@inline
def _reverse_if_descending(heaps: Heaps, start: int, stop: int) -> bool:
    distances, rows = heaps.distances, heaps.rows
    for at in range(start + 1, stop):
        if is_after(distances[at], rows[at], distances[at - 1], rows[at - 1]):
            return False
    for at in range(start, (start + stop) // 2):
        other = start + stop - 1 - at
        distances[at], distances[other] = distances[other], distances[at]
        rows[at], rows[other] = rows[other], rows[at]
    return True


@parallel
def _sort(task: int, heaps: Heaps) -> None:
    starts, distances, rows, _, _ = heaps
    for query in range(task * _CHUNK, min(len(starts) - 1, (task + 1) * _CHUNK)):
        start, stop = starts[query], starts[query + 1]
        if _reverse_if_descending(heaps, start, stop):
            continue
        for last in range(stop - 1, start, -1):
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
