"""From the lists and heaps of a search to its results: sorting, joining, and leaving a row out."""

from collections.abc import Iterable

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.heap import (
    Heaps,
    Neighborhoods,
    NeighborTable,
    is_after,
    starts_of,
)

_FEW = 16  # Up to this many neighbours are sorted by insertion.
_TASK = 1 << 13  # Neighbours in one task.
_LARGEST = np.finfo(np.float64).max


@inline
def _copy(distances: Array, rows: Array, at: int, out: Neighborhoods, to: int, n: int) -> None:
    for i in range(n):
        place = np.uint64(to + i)
        out.distances[place] = simd.item(distances, at + i)
        out.rows[place] = simd.item(rows, at + i)


@inline
def _choose_buckets(source: Neighborhoods, at: int, n: int, buckets: Array) -> None:
    """Spread n neighbours over as many buckets: by distance, or by row if all are equally far."""
    first = simd.item(source.distances, at)
    lows = highs = simd.full(source.distances, first)
    for i in range(0, n, simd.width(lows)):
        values = simd.load(source.distances, at + i, n - i)
        highs = simd.maximum(highs, values)
        lows = simd.minimum(lows, simd.where(simd.lane_numbers(lows) < n - i, values, first))
    low, high = simd.smallest(lows), simd.largest(highs)
    if low < high:
        span = min(high - low, _LARGEST)
        for i in range(n):
            buckets[i] = min((simd.item(source.distances, at + i) - low) / span, 1.0) * (n - 1)
        return
    least = most = simd.item(source.rows, at)
    for row in source.rows[at : at + n]:
        least, most = min(least, row), max(most, row)
    for i in range(n):
        buckets[i] = (simd.item(source.rows, at + i) - least) / (most - least) * (n - 1)


@inline
def _distribute(
    source: Neighborhoods, at: int, out: Neighborhoods, to: int, n: int, buckets: Array, ends: Array
) -> None:
    """Copy n neighbours bucket by bucket, and leave the end of each bucket in `ends`."""
    for bucket in range(n + 1):
        ends[bucket] = 0
    for i in range(n):
        ends[np.uint32(buckets[i] + 1)] += 1
    total = 0
    for bucket in range(n):
        total = ends[bucket] = total + ends[bucket]
    for i in range(n):
        own = np.uint32(buckets[i])
        place = np.uint64(to + ends[own])
        ends[own] += 1
        out.distances[place] = simd.item(source.distances, at + i)
        out.rows[place] = simd.item(source.rows, at + i)


@inline
def _insertion_sort(out: Neighborhoods, start: int, stop: int) -> None:
    distances, rows, _ = out
    for i in range(start + 1, stop):
        distance, row, at = simd.item(distances, i), simd.item(rows, i), i
        while at > start:
            other, other_row = simd.item(distances, at - 1), simd.item(rows, at - 1)
            if not is_after(other, other_row, distance, row):
                break
            distances[np.uint64(at)], rows[np.uint64(at)], at = other, other_row, at - 1
        distances[np.uint64(at)], rows[np.uint64(at)] = distance, row


@inline
def _bucket_sort(
    source: Neighborhoods, at: int, out: Neighborhoods, to: int, n: int, work: Array
) -> None:
    """Sort n neighbours into `out`, and spoil them in `source`.

    Distances within a radius are spread evenly enough for this to take linear time. A crowded
    bucket goes back to `source` and is spread again.
    """
    buckets, ends, stack = work[0], work[1], work[2]
    stack[0], stack[1], top = 0, n, 2
    while top:
        top -= 2
        first, count, start = stack[top], stack[top + 1], 0
        _choose_buckets(source, at + first, count, buckets)
        _distribute(source, at + first, out, to + first, count, buckets, ends)
        for bucket in range(count):
            size = ends[bucket] - start
            if size > _FEW:
                _copy(out.distances, out.rows, to + first + start, source, at + first + start, size)
                stack[top], stack[top + 1], top = first + start, size, top + 2
            start = ends[bucket]


@parallel
def _move_lists(
    task: int, source: Neighborhoods, queries: Array, edges: Array, out: Neighborhoods, sort: bool
) -> None:
    """Fill the neighbourhoods of some `queries`. The i-th of them is at ``source.starts[i]``."""
    longest = 0
    for i in range(edges[task], edges[task + 1]):
        longest = max(longest, out.starts[queries[i] + 1] - out.starts[queries[i]])
    work = np.empty((3, longest + 1), np.int32)
    for i in range(edges[task], edges[task + 1]):
        start, stop = out.starts[queries[i]], out.starts[queries[i] + 1]
        if sort and stop - start > _FEW:
            _bucket_sort(source, source.starts[i], out, start, stop - start, work)
        else:
            _copy(source.distances, source.rows, source.starts[i], out, start, stop - start)
        if sort:
            _insertion_sort(out, start, stop)


def range_edges(counts: Array, size: int) -> Array:
    """Cut the queries into ranges that have about `size` neighbours, and return their edges."""
    starts = starts_of(counts + 1)
    return np.unique(starts.searchsorted(np.append(np.arange(0, starts[-1], size), starts[-1])))


def join_lists(lists: Heaps, queries: Array, longer: Heaps, sort: bool) -> Neighborhoods:
    """Collect some queries' lists. Those that were full have their replacements in `longer`."""
    counts = lists.counts[queries]
    full = counts >= lists.starts[queries + 1] - lists.starts[queries]
    counts[full] = longer.counts
    starts = starts_of(counts)
    out = Neighborhoods(np.empty(starts[-1]), np.empty(starts[-1], np.int64), starts)
    sources = [(lists, lists.starts[queries[~full]], ~full), (longer, longer.starts[:-1], full)]
    for heaps, heads, chosen in sources:
        edges, cost = range_edges(counts[chosen], _TASK), 10.0 * counts[chosen].sum()
        source = Neighborhoods(heaps.distances, heaps.rows, heads + 1)
        _move_lists(len(edges) - 1, source, np.flatnonzero(chosen), edges, out, sort, cost=cost)
    return out


def concatenate(parts: Iterable[Neighborhoods]) -> Neighborhoods:
    """Join the neighbourhoods of one range of queries after another."""
    distances, rows, starts = zip(*parts, strict=True)
    sizes = np.concatenate([np.diff(own) for own in starts])
    return Neighborhoods(np.concatenate(distances), np.concatenate(rows), starts_of(sizes))


@jit
def _drop_rows(found: Neighborhoods, unwanted: Array, always: bool) -> None:
    """Take one row out of each neighbourhood, in place. If `always`, the last may stand in."""
    distances, rows, starts = found
    start = kept = 0
    for query in range(len(unwanted)):
        stop = starts[query + 1]
        for at in range(start, stop):
            row = simd.item(rows, at)
            distances[np.uint64(kept)], rows[np.uint64(kept)] = simd.item(distances, at), row
            kept += row != unwanted[query]
        kept -= always and kept - starts[query] == stop - start
        start, starts[query + 1] = stop, kept


def drop_self(found: Neighborhoods, first: int) -> Neighborhoods:
    """Drop each of the training rows from `first` on from its own neighbourhood, in place."""
    _drop_rows(found, np.arange(first, first + len(found.starts) - 1), False)
    distances, rows, starts = found
    return Neighborhoods(distances[: starts[-1]], rows[: starts[-1]], starts)


def without_self(table: NeighborTable, queries: Array) -> NeighborTable:
    """Drop each training row from its own neighbours, or the last if its copies crowded it out.

    This spoils the table.
    """
    found, (n, k) = table.flat(), table.rows.shape
    _drop_rows(found, queries, True)
    return NeighborTable(*(field[: n * (k - 1)].reshape(n, k - 1) for field in found[:2]))
