"""Compiled loops that find the nearest training rows for many splits.

An *entry* is one row that one split predicts. Ties fall by *place*, the position on the split's
list of training rows, as they do in a refit.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.distance import (
    CHEBYSHEV,
    EUCLIDEAN,
    MANHATTAN,
    Metric,
    RowPair,
    distance,
)
from fastclf.neighbors._search.loops.heap import NeighborTable, is_after


class SplitRows(NamedTuple):
    """A batch of splits. Without `trains`, each trains on the rows that it does not hold out."""

    n_rows: int
    test: Array
    starts: Array
    owners: Array  #: The split of each entry.
    trains: Array
    train_starts: Array


class SplitSpace(NamedTuple):
    """The rows, and how each split measures them."""

    metric: Metric
    X: Array
    scales: Array  #: One line for each split if `scaled`, or else one line of ones.
    scaled: bool


class SharedTable(NamedTuple):
    """The table, and the line of it that belongs to each row."""

    table: NeighborTable
    lines: Array
    #: For each split, a factor that makes the table's distances lower bounds on its own.
    shrinks: Array


@inline
def _vector_norm(space: SplitSpace, split: int, query: int, row: int) -> float:
    kind, X, (_, d) = space.metric.kind, space.X, space.X.shape
    sums, at = simd.full(X, 0.0), split * d * space.scaled
    for f in range(0, d, simd.width(X)):
        gap = simd.load(X, query * d + f, d - f) - simd.load(X, row * d + f, d - f)
        gap = abs(gap) * simd.load(space.scales, at + f, d - f)
        if kind == EUCLIDEAN:
            sums = simd.fma(gap, gap, sums)
        else:
            sums = sums + gap if kind == MANHATTAN else simd.maximum(sums, gap)
    if kind == CHEBYSHEV:
        return simd.largest(sums)
    return math.sqrt(simd.total(sums)) if kind == EUCLIDEAN else simd.total(sums)


@inline
def _split_distance(space: SplitSpace, split: int, query: int, row: int, bound: float) -> float:
    """Return a distance as a split sees it, or inf if it is clearly above `bound`.

    It has the refit's bits unless the rows are scaled, when it could not have them in any case.
    """
    metric, X, d = space.metric, space.X, space.X.shape[1]
    if metric.kind in (EUCLIDEAN, MANHATTAN, CHEBYSHEV) and len(metric.factor) == 0:
        found = _vector_norm(space, split, query, row)
        if space.scaled:
            return found
        if bound * (1 + 1e-9) + 1e-70 < found < 1e70:
            return math.inf
    if space.scaled:
        metric = Metric(metric.kind, metric.p, space.scales[split : split + 1])
    return distance(metric, RowPair(X, query * d, X, row * d, d), bound)


@inline
def _keep(out: NeighborTable, entry: int, count: int, found: float, place: int) -> int:
    """Insert a place among an entry's `count` nearest so far, and return their new count."""
    (distances, places), k = out, out.rows.shape[1]
    at = count
    while at > 0 and is_after(distances[entry, at - 1], places[entry, at - 1], found, place):
        if at < k:
            distances[entry, at], places[entry, at] = (
                distances[entry, at - 1],
                places[entry, at - 1],
            )
        at -= 1
    if at < k:
        distances[entry, at], places[entry, at] = found, place
    return min(count + 1, k)


@inline
def _to_rows(splits: SplitRows, out: NeighborTable, entry: int) -> None:
    for i in range(out.rows.shape[1] if len(splits.trains) else 0):
        out.rows[entry, i] = splits.trains[out.rows[entry, i]]


@subroutine
def _unmarked(count: int) -> Array:
    marks = np.empty(count, np.int64)
    for row in range(count):
        marks[row] = -1
    return marks


@inline
def _mark_held_out(splits: SplitRows, split: int, marks: Array) -> None:
    for row in splits.test[splits.starts[split] : splits.starts[split + 1]]:
        marks[row] = split


@inline
def _mark_places(splits: SplitRows, split: int, marks: Array, earlier: Array) -> None:
    """Note each row's last place, and chain the others to it. Earlier splits have lower places."""
    first = splits.train_starts[split]
    for place in range(first, splits.train_starts[split + 1]):
        row = splits.trains[place]
        earlier[place - first], marks[row] = marks[row], place


@parallel
def filter_table(
    task: int,
    source: SharedTable,
    space: SplitSpace,
    splits: SplitRows,
    size: int,
    out: NeighborTable,
) -> None:
    """Read `size` entries' neighbours off the table. A line's last row is -1 if it runs out."""
    (distances, rows), width, k = source.table, source.table.rows.shape[1], out.rows.shape[1]
    listed, split, first, longest = len(splits.trains) > 0, -1, 0, 0
    for other in range(len(splits.train_starts) - 1):
        longest = max(longest, splits.train_starts[other + 1] - splits.train_starts[other])
    marks, earlier = _unmarked(splits.n_rows), np.empty(longest, np.int64)
    in_order = not (listed or space.scaled)
    for entry in range(task * size, min(len(splits.test), (task + 1) * size)):
        if split != splits.owners[entry]:
            split = splits.owners[entry]
            if listed:
                first = splits.train_starts[split]
                _mark_places(splits, split, marks, earlier)
            else:
                _mark_held_out(splits, split, marks)
        query, count, complete = splits.test[entry], 0, width == splits.n_rows
        for at in range(source.lines[query] * width, (source.lines[query] + 1) * width):
            found, row = simd.item(distances, at), simd.item(rows, at)
            if count == k and found * source.shrinks[split] > out.distances[entry, k - 1]:
                complete = True
                break
            mark = simd.item(marks, row)
            if in_order:
                out.distances[entry, count], out.rows[entry, count] = found, row
                count += mark != split
                if count == k:
                    complete = True
                    break
                continue
            place = mark if listed else row if mark != split else -1
            if space.scaled and place >= first:
                found = _split_distance(space, split, query, row, math.inf)
            while place >= first:
                count = _keep(out, entry, count, found, place)
                place = earlier[place - first] if listed else -1
        if complete and count == k:
            _to_rows(splits, out, entry)
        else:
            out.rows[entry, k - 1] = -1


@parallel
def scan_splits(
    task: int,
    space: SplitSpace,
    splits: SplitRows,
    entries: Array,
    edges: Array,
    out: NeighborTable,
) -> None:
    """Compare a range of `entries` with every row that their splits train on."""
    listed, split, k = len(splits.trains) > 0, -1, out.rows.shape[1]
    marks = _unmarked(0 if listed else splits.n_rows)
    for entry in entries[edges[task] : edges[task + 1]]:
        if not listed and split != splits.owners[entry]:
            _mark_held_out(splits, splits.owners[entry], marks)
        split, count, bound = splits.owners[entry], 0, math.inf
        first = splits.train_starts[split] if listed else 0
        for place in range(first, splits.train_starts[split + 1] if listed else splits.n_rows):
            if listed or simd.item(marks, place) != split:
                row = simd.item(splits.trains, place) if listed else place
                found = _split_distance(space, split, splits.test[entry], row, bound)
                if found <= bound:
                    count = _keep(out, entry, count, found, place)
                    bound = out.distances[entry, k - 1] if count == k else bound
        if count == k:
            _to_rows(splits, out, entry)
        else:
            out.rows[entry, k - 1] = -1
