"""Measures the rows that a scan has only listed, a vector of them at a time."""

import math
from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._pairwise.tile import pack
from fastclf.neighbors._search.loops.dense_scan import (
    QueryBlock,
    ScanState,
    limit,
    limit_at,
    near_ties,
    upper_bound,
)
from fastclf.neighbors._search.loops.distance import (
    CENTRED,
    CLOSE,
    COSINE,
    HUGE,
    MANHATTAN,
    SQEUCLIDEAN,
    TINY,
    RowPair,
    distance,
    origin_of,
    row_mean,
)
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, Neighborhoods, bound
from fastclf.neighbors._search.loops.neighborhoods import insertion_sort
from fastclf.neighbors._search.loops.shortlist import capacity, row_of

_SPAN = 64  # Features that are transposed at a time.
_SHORT = 4  # Up to this many are copied one by one, since a transposition takes a whole square.


@inline
def _distances(search: ScanState, query: int, starts: Array, panel: Array) -> Any:
    """Return the distances to the rows at the flat offsets `starts`, and a mask of the sound ones.

    Each lane adds its terms as `distance` does, so it has the same bits.
    """
    kind, X, Q = search.metric.kind, search.panels.X, search.queries.X
    d, width, squares = X.shape[1], simd.width(X), 0.0
    sums = others = theirs = simd.widen(simd.full(X, 0.0))
    ours = origin_of(search.metric, Q, query * d, d)
    for lane in range(width if search.metric.p == CENTRED else 0):
        mean = row_mean(X, simd.item(starts, lane), d)
        theirs = simd.where(simd.lane_numbers(theirs) == lane, mean, theirs)
    for first in range(0, d, _SPAN):
        if d > _SHORT:
            pack(X, starts, min(_SPAN, d - first), panel, 0)
        for f in range(d if d <= _SHORT else 0):
            for lane in range(width):
                panel[np.uint64(f * width + lane)] = simd.item(X, simd.item(starts, lane) + f)
        for lane in range(width if first + _SPAN < d else 0):
            starts[lane] += _SPAN
        for f in range(min(_SPAN, d - first)):
            x, z = simd.item(Q, query * d + first + f), simd.widen(simd.load(panel, f * width))
            if kind == COSINE:
                x, z = x - ours, z - theirs
                sums, others, squares = sums + z * x, others + z * z, squares + x * x
            else:
                gap = abs(z - x)
                sums, others = sums + (gap if kind == MANHATTAN else gap * gap), others + gap
    if kind == COSINE:
        found = 1.0 - sums / simd.sqrt(others * squares)
        own = simd.full(sums, squares)
        in_range = (simd.minimum(others, own) > TINY) & (simd.maximum(others, own) < HUGE)
        return simd.minimum(found, 2.0), in_range & (found > CLOSE)
    sound = ((sums > TINY) & (sums < HUGE)) | (others == 0.0)
    return sums if kind in (SQEUCLIDEAN, MANHATTAN) else simd.sqrt(sums), sound


@inline
def _measure(
    search: ScanState, query: int, out: Neighborhoods, start: int, stop: int, panel: Array
) -> None:
    """Fill in the distances of a range of rows. The `starts` of `out` are working memory."""
    metric, X, (distances, rows, starts) = search.metric, search.panels.X, out
    d, width = X.shape[1], simd.width(X)
    for first in range(start, stop, width):
        count = min(width, stop - first)
        waiting = (1 << count) - 1
        if metric.kind <= MANHATTAN and len(metric.factor) == 0 and count > width // 4:
            for lane in range(width):
                starts[lane] = simd.item(rows, first + min(lane, count - 1)) * d
            found, sound = _distances(search, query, starts, panel)
            if count == width:  # Some processors are slow to store part of a vector.
                simd.store(distances, first, found)
            else:
                for lane in range(count):
                    distances[first + lane] = simd.lane(found, lane)
            waiting &= ~simd.bits(sound)
        while waiting:
            at = first + simd.lowest_bit(waiting)
            waiting &= waiting - 1
            pair = RowPair(search.queries.X, query * d, X, rows[at] * d, d)
            distances[at] = distance(metric, pair, math.inf)


@inline
def _read_shortlist(search: ScanState, block: QueryBlock, member: int, out: Neighborhoods) -> int:
    """Copy out the ranked rows and their values, and their near ties if the result is checked."""
    size, count = capacity(search.screen.ranked), 0
    start = (member + 1) * simd.MAX_WIDTH + member * size
    most = near_ties(search, block, member, block.shortlists[start + search.screen.ranked - 1])
    size = size if search.screen.patience < VACANT else search.screen.ranked
    for entry in block.shortlists[start : start + size]:  # Each is up to 1e-7 above its value.
        if entry > most * (1 + 1e-6) or entry == math.inf:
            break
        out.distances[count], out.rows[count], count = entry, row_of(entry), count + 1
    return count


@inline
def _bound_shortlist(
    search: ScanState, block: QueryBlock, member: int, out: Neighborhoods, count: int
) -> int:
    """Give upper bounds to the first rows, which none past the k-th can beat, and count them."""
    query, k, values = block.queries[member], search.heaps.starts[1], out.distances
    rival = min(block.limits[member], values[k] * (1 - 1e-6) if k < count else math.inf)
    for sure in range(min(k, count), 0, -1):
        if limit_at(search, query, upper_bound(search, query, values[sure - 1])) <= rival:
            for i in range(sure):
                values[i] = upper_bound(search, query, values[i])
            return sure
    return 0


@inline
def _bound_list(search: ScanState, query: int, out: Neighborhoods, start: int, stop: int) -> int:
    """Move the rows that are surely within the radius to the front. Return where the rest start."""
    (values, rows, _), radius = out, bound(search.heaps, query)
    sure = limit(search, query) * 0.99
    sure = sure if upper_bound(search, query, sure) <= radius else -math.inf
    for at in range(stop - 1, start - 1, -1):
        if values[at] > sure:
            stop -= 1
            rows[at], rows[stop] = rows[stop], rows[at]
        values[at] = radius
    return stop


@inline
def _fill_heap(heaps: Heaps, query: int, found: Neighborhoods, count: int) -> None:
    """Put the nearest of some sorted rows in an empty heap. Descending order is a heap's order."""
    stop = heaps.starts[query + 1]
    for i in range(min(count, stop - heaps.starts[query])):
        heaps.distances[stop - 1 - i], heaps.rows[stop - 1 - i] = found.distances[i], found.rows[i]


@inline
def _keep_within_radius(search: ScanState, query: int, start: int, stop: int) -> None:
    """Drop the false alarms from a measured list. A full list only shows their likely number."""
    _, distances, rows, counts, _ = search.heaps
    radius, kept, width = bound(search.heaps, query), start, simd.width(distances)
    while kept + width <= stop and not simd.bits(~(simd.load(distances, kept) <= radius)):
        kept += width
    for at in range(kept, stop):
        found = simd.item(distances, at)
        distances[np.uint64(kept)], rows[np.uint64(kept)] = found, simd.item(rows, at)
        kept += found <= radius
    if counts[query] == stop - start:
        counts[query] = kept - start
    else:  # A long list may cost as much again in false alarms.
        search.alarms[query] = counts[query] * (stop + start - 2 * kept) // max(stop - start, 1)


@subroutine
def rerank(search: ScanState, block: QueryBlock) -> None:
    """Finish a block of queries whose rows were only listed.

    A query is abandoned if a row that its shortlist turned away could be among the nearest.
    """
    screen, heaps, X = search.screen, search.heaps, search.panels.X
    size, listing = capacity(screen.ranked), len(heaps.counts) > 0
    panel, starts = simd.scratch(_SPAN * simd.width(X), X), np.empty(simd.width(X), np.int64)
    out = Neighborhoods(np.empty(size), np.empty(size, np.int64), starts)
    if listing:
        out = Neighborhoods(heaps.distances, heaps.rows, starts)
    for member in range(len(block.queries) if listing or size else 0):
        query = block.queries[member]
        start = heaps.starts[query] + 1 if listing else 0
        if not listing:
            stop = _read_shortlist(search, block, member, out)
        elif heaps.counts[query] < heaps.starts[query + 1] - heaps.starts[query]:
            stop = start + heaps.counts[query]
        else:
            stop = min(start + simd.MAX_WIDTH, heaps.starts[query + 1])
        unsure = start
        if heaps.rough and screen.tight and listing:
            unsure = _bound_list(search, query, out, start, stop)
        elif heaps.rough and screen.tight:
            unsure = _bound_shortlist(search, block, member, out, stop)
        if screen.measured:
            _measure(search, query, out, unsure, stop, panel)
        if listing:
            _keep_within_radius(search, query, start, stop)
            continue
        insertion_sort(out, start, stop)
        _fill_heap(heaps, query, out, stop)
        if screen.patience < VACANT and not limit(search, query) <= block.limits[member]:
            search.alarms[query] = screen.patience + 1
