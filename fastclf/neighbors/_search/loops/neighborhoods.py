"""From the lists and heaps of a search to its results: sorting, joining, and leaving a row out."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.prefetch import touch
from fastclf.neighbors._search.loops.heap import (
    Heaps,
    Neighborhoods,
    NeighborTable,
    is_after,
    starts_of,
)

_FEW = 16  # Up to this many neighbours are sorted by insertion.
_DIGIT = 11  # The most bits in a digit: its places then fill a quarter of a core's first cache.
_TASK = 1 << 13  # Neighbours in one task.
_LARGEST = np.finfo(np.float64).max


@inline
def _copy(distances: Array, rows: Array, at: int, out: Neighborhoods, to: int, n: int) -> None:
    for i in range(n):
        place = np.uint64(to + i)
        out.distances[place] = simd.item(distances, at + i)
        out.rows[place] = simd.item(rows, at + i)


@inline
def _extremes(source: Neighborhoods, at: int, n: int) -> tuple[float, float]:
    first = simd.item(source.distances, at)
    lows = highs = simd.full(source.distances, first)
    for i in range(0, n, simd.width(lows)):
        values = simd.load(source.distances, at + min(i, n - simd.width(lows)))
        lows, highs = simd.minimum(lows, values), simd.maximum(highs, values)
    return simd.smallest(lows), simd.largest(highs)


@inline
def _quantise(source: Neighborhoods, at: int, n: int, ends: tuple, top: int, keys: Array) -> None:
    """Give n neighbours keys from 0 to `top`: by distance, or by row if all are equally far."""
    low, high = ends
    if low < high:
        root = 1 / math.sqrt(min(high - low, _LARGEST))  # The inverse itself may overflow.
        for i in range(n):
            share = min((simd.item(source.distances, at + i) - low) * root * root, 1.0)
            keys[i] = np.int32(share * top)
        return
    least = most = simd.item(source.rows, at)
    for row in source.rows[at : at + n]:
        least, most = min(least, row), max(most, row)
    for i in range(n):
        keys[i] = int((simd.item(source.rows, at + i) - least) / (most - least) * top)


@inline
def _radix_sort(keys: Array, spare: Array, order: Array, n: int, bits: int, places: Array) -> None:
    """Find the order of keys of two digits. A position and a digit must fit in 32 bits."""
    base = 1 << bits
    for digit in range(2 * base):
        places[digit] = 0
    for i in range(n):
        key = np.int64(simd.item(keys, i))
        places[np.uint64(key & base - 1)] += 1
        places[np.uint64(base + (key >> bits))] += 1
    lower = upper = 0
    for digit in range(base):
        places[digit], lower = lower, lower + places[digit]
        places[base + digit], upper = upper, upper + simd.item(places, base + digit)
    for i in range(n):
        key = np.int64(simd.item(keys, i))
        own = np.uint64(key & base - 1)
        spare[np.uint64(places[own])], places[own] = i << bits | key >> bits, places[own] + 1
    for i in range(n):
        entry = np.int64(simd.item(spare, i))
        own = np.uint64(base + (entry & base - 1))
        order[np.uint64(places[own])], places[own] = entry >> bits, places[own] + 1


@inline
def _digit_bits(n: int) -> int:
    """Return the bits in a digit, for about 32 keys to each of n neighbours."""
    bits = 1
    while bits < _DIGIT and 1 << 2 * bits < 32 * n and n << bits + 1 <= 1 << 32:
        bits += 1
    return bits


@inline
def _next_run(keys: Array, order: Array, least: int, n: int) -> tuple[int, int]:
    """Return a long run of equal keys from `least` on, or an empty one if all are short."""
    for at in range(least, n - _FEW, _FEW):
        key, start, stop = keys[order[at]], at, at + _FEW
        if keys[order[stop]] == key:
            while start > least and keys[order[start - 1]] == key:
                start -= 1
            while stop + _FEW < n and keys[order[stop + _FEW]] == key:
                stop += _FEW
            while stop < n and keys[order[stop]] == key:
                stop += 1
            return start, stop
    return n, n


@inline
def _out_of_order(out: Neighborhoods, at: int) -> bool:
    previous, previous_row = simd.item(out.distances, at - 1), simd.item(out.rows, at - 1)
    return is_after(previous, previous_row, simd.item(out.distances, at), simd.item(out.rows, at))


@inline
def _ordered_until(out: Neighborhoods, start: int, stop: int) -> int:
    """Return the first place past `start` whose neighbour ranks before the previous, or `stop`."""
    distances, width = out.distances, simd.width(out.distances)
    for first in range(start + 1, stop, width):
        count = min(width, stop - first)
        unsure = simd.load(distances, first - 1, count) >= simd.load(distances, first, count)
        lanes = simd.bits(unsure) & (1 << count) - 1
        if lanes == (1 << width) - 1:  # Ties, most likely. This loop vectorises.
            lanes = 0
            for i in range(width):
                lanes |= _out_of_order(out, first + i) << i
        while lanes:
            at = first + simd.lowest_bit(lanes)
            lanes &= lanes - 1
            if _out_of_order(out, at):
                return int(at)
    return stop


@inline
def _insert(out: Neighborhoods, start: int, at: int) -> None:
    """Move one neighbour back to its place among the sorted ones from `start` on."""
    distances, rows, _ = out
    distance, row = simd.item(distances, at), simd.item(rows, at)
    while at > start:
        other, other_row = simd.item(distances, at - 1), simd.item(rows, at - 1)
        if not is_after(other, other_row, distance, row):
            break
        distances[np.uint64(at)], rows[np.uint64(at)], at = other, other_row, at - 1
    distances[np.uint64(at)], rows[np.uint64(at)] = distance, row


@inline
def insertion_sort(out: Neighborhoods, start: int, stop: int) -> None:
    """Sort a short range of neighbours."""
    for at in range(start + 1, stop):
        _insert(out, start, at)


@inline
def _finish_sort(out: Neighborhoods, start: int, stop: int) -> None:
    """Sort a range in which few neighbours are out of place, and none by far."""
    at = _ordered_until(out, start, stop)
    while at < stop:
        _insert(out, start, at)
        at = _ordered_until(out, at, stop)


@inline
def _farthest_last(
    source: Neighborhoods, at: int, out: Neighborhoods, to: int, n: int, high: float
) -> int:
    """Copy n neighbours, those at `high` last and in their order. Return how many are nearer."""
    head, tail = to, to + n
    for own in range(at + n - 1, at - 1, -1):
        distance = simd.item(source.distances, own)
        tied = distance == high
        place = np.uint64(tail - 1 if tied else head)
        out.distances[place], out.rows[place] = distance, simd.item(source.rows, own)
        head, tail = head + (not tied), tail - tied
    return head - to


@inline
def _push(
    source: Neighborhoods, at: int, out: Neighborhoods, to: int, run: tuple, stack: Array, top: int
) -> int:
    """Send a long run back to be sorted, if it needs that. Return the new top of the stack."""
    first, size = run
    if size <= _FEW or _ordered_until(out, to + first, to + first + size) == to + first + size:
        return top
    _copy(out.distances, out.rows, to + first, source, at + first, size)
    stack[top], stack[top + 1] = first, size
    return top + 2


@inline
def _nearly_sort(
    source: Neighborhoods, at: int, out: Neighborhoods, to: int, n: int, work: Array, places: Array
) -> None:
    """Copy n neighbours to `out`, in order but for short runs, and spoil them in `source`.

    There are far more keys than neighbours, so few share one. Where many do, they go back to
    `source` and get finer keys. The sort is stable, so ties that came in row order are done.
    """
    keys, spare, order, stack = work[0], work[1], work[2], work[3]
    stack[0], stack[1], top = 0, n, 2
    while top:
        top -= 2
        first, count = int(np.int64(stack[top])), int(np.int64(stack[top + 1]))
        origin, bits = at + first, _digit_bits(count)
        low, high = _extremes(source, origin, count)
        # Sparse rows that share no feature with the query are often most, and all equally far.
        if low < high == source.distances[origin] == source.distances[origin + count // 2]:
            nearer = _farthest_last(source, origin, out, to + first, count, high)
            top = _push(source, at, out, to, (first, nearer), stack, top)
            top = _push(source, at, out, to, (first + nearer, count - nearer), stack, top)
            continue
        _quantise(source, origin, count, (low, high), (1 << 2 * bits) - 1, keys)
        for i in range(0, count, 8):  # Read in order, the rows arrive while the keys are sorted.
            touch(source.rows, origin + i)
        _radix_sort(keys, spare, order, count, bits, places)
        for i in range(count):
            own, place = origin + np.int64(simd.item(order, i)), np.uint64(to + first + i)
            out.distances[place] = simd.item(source.distances, own)
            out.rows[place] = simd.item(source.rows, own)
        start, stop = _next_run(keys, order, 0, count)
        while start < stop:
            top = _push(source, at, out, to, (first + start, stop - start), stack, top)
            start, stop = _next_run(keys, order, stop, count)


@parallel
def _move_lists(
    task: int, source: Neighborhoods, queries: Array, edges: Array, out: Neighborhoods, sort: bool
) -> None:
    """Fill the neighbourhoods of some `queries`. The i-th of them is at ``source.starts[i]``."""
    longest = 0
    for i in range(edges[task], edges[task + 1]):
        longest = max(longest, out.starts[queries[i] + 1] - out.starts[queries[i]])
    work, places = np.empty((4, longest), np.uint32), np.empty(2 << _DIGIT, np.int32)
    for i in range(edges[task], edges[task + 1]):
        start, stop = out.starts[queries[i]], out.starts[queries[i] + 1]
        if sort and stop - start > _FEW:
            _nearly_sort(source, source.starts[i], out, start, stop - start, work, places)
            _finish_sort(out, start, stop)
        else:
            _copy(source.distances, source.rows, source.starts[i], out, start, stop - start)
            insertion_sort(out, start, stop if sort else start)


def range_edges(counts: Array, size: int) -> Array:
    """Cut the queries into ranges that have about `size` neighbours, and return their edges."""
    starts = starts_of(counts + 1)
    if 0 < starts[-1] <= size:
        return np.array([0, len(counts)])
    return np.unique(starts.searchsorted(np.append(np.arange(0, starts[-1], size), starts[-1])))


class ResultMemory:
    """Hands out room for neighbourhoods, from arrays that grow as long as more are `expected`.

    Large arrays get huge pages. Touching small ones for the first time costs as much as a sort.
    """

    def __init__(self, expected: int = 0) -> None:
        self._expected, self._taken = expected, 0
        self._distances, self._rows = np.empty(0), np.empty(0, np.int64)

    def take(self, counts: Array) -> Neighborhoods:
        """Return neighbourhoods of the given sizes, to be filled."""
        starts = starts_of(counts)
        n = starts[-1]
        if len(self._rows) < n:  # `expected` is only an upper bound, so trust it by degrees.
            size = max(n, min(self._expected - self._taken, 4 * self._taken))
            self._distances, self._rows = np.empty(size), np.empty(size, np.int64)
        out = Neighborhoods(self._distances[:n], self._rows[:n], starts)
        self._distances, self._rows = self._distances[n:], self._rows[n:]
        self._taken += n
        return out


def join_lists(
    lists: Heaps, queries: Array, longer: Heaps, sort: bool, memory: ResultMemory | None = None
) -> Neighborhoods:
    """Collect some queries' lists. Those that were full have their replacements in `longer`."""
    counts = lists.counts[queries]
    full = counts >= lists.starts[queries + 1] - lists.starts[queries]
    counts[full] = longer.counts
    out = (memory or ResultMemory()).take(counts)
    sources = [(lists, lists.starts[queries[~full]], ~full), (longer, longer.starts[:-1], full)]
    for heaps, heads, chosen in sources[: 1 + bool(len(longer.counts))]:
        edges, cost = range_edges(counts[chosen], _TASK), 10.0 * counts[chosen].sum()
        source = Neighborhoods(heaps.distances, heaps.rows, heads + 1)
        _move_lists(len(edges) - 1, source, np.flatnonzero(chosen), edges, out, sort, cost=cost)
    return out


def concatenate(parts: Iterable[Neighborhoods]) -> Neighborhoods:
    """Join the neighbourhoods of one range of queries after another."""
    distances, rows, starts = zip(*parts, strict=True)
    sizes = np.concatenate([np.diff(own) for own in starts])
    return Neighborhoods(np.concatenate(distances), np.concatenate(rows), starts_of(sizes))


def merge(parts: Sequence[Neighborhoods], sort: bool) -> Neighborhoods:
    """Join the neighbourhoods that the same queries have among different rows."""
    sizes = [np.diff(part.starts) for part in parts]
    counts = np.sum(sizes, axis=0)
    joined, heads = ResultMemory().take(counts), starts_of(counts)[:-1]
    for part, size in zip(parts, sizes, strict=True):
        places = np.repeat(heads - part.starts[:-1], size) + np.arange(len(part.rows))
        joined.distances[places], joined.rows[places] = part.distances, part.rows
        heads += size
    if not sort:
        return joined
    out = ResultMemory().take(counts)
    edges, queries = range_edges(counts, _TASK), np.arange(len(counts))
    _move_lists(len(edges) - 1, joined, queries, edges, out, True, cost=10.0 * len(out.rows))
    return out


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
