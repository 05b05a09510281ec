"""The scan at the heart of every dense search.

Rows are *embedded*: mapped to short float32 vectors whose distances never exceed the true ones by
more than a known allowance for rounding. The register tile compares embedded distances with each
query's limit, and only rows within it have their float64 distance computed and are offered to the
heap: at once, or by `rerank` from a list. A poor embedding therefore costs time, but cannot change
an answer.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd import vmath
from fastclf._pairwise.tile import HEIGHT, distance_tile, dot_tile, row_starts, six, take
from fastclf.neighbors._search.loops.distance import (
    CHEBYSHEV,
    COSINE,
    HAMMING,
    MANHATTAN,
    MINKOWSKI,
    SQEUCLIDEAN,
    Metric,
    RowPair,
    distance,
)
from fastclf.neighbors._search.loops.heap import Heaps, bound, offer
from fastclf.neighbors._search.loops.shortlist import LEAST, capacity, insert

_UNCLAMPED = 1e22  # Below this square, neither of two rows was clamped as it was embedded.
_NEAR = 2.0**-12  # Values this close, relative to their size, count as a near tie.


class Screen(NamedTuple):
    """How embedded distances relate to true ones. `Embedding.screen` derives the bounds."""

    scale: float  #: Embedded units in one true unit.
    slack: float  #: The error in an embedded distance, for each unit of the query's length.
    growth: float  #: One plus the relative error.
    floor: float  #: Smaller values may have underflowed.
    shrink: float  #: If positive, use ``shrink * (|q|^2 + |x|^2) - 2 q.x`` for squared distances.
    patience: int  #: Abandon a query after this many false alarms. `VACANT` means never.
    tight: bool  #: The distances are Euclidean and not projected, so a value bounds them above too.
    ranked: int = 0  #: If positive, rows go on a shortlist of this many and their near ties.
    measured: bool = True  #: If not, a shortlist's own values go to the heap.
    done: bool = False  #: The panels' values are the tile's results, for each query and slot.


class EmbeddedRows(NamedTuple):
    """Rows as given, their embeddings, and the squared norms of those."""

    X: Array
    embedded: Array
    norms: Array


class Panels(NamedTuple):
    """Embedded training rows, packed for the tile. Each lane of each panel is a *slot*."""

    X: Array
    values: Array
    norms: Array
    rows: Array  #: The row in each slot. Equal rows ascend within a panel.
    twins: Array  #: The first lane of the panel that holds an equal row; -1 for padding.


class ScanState(NamedTuple):
    """All that one search reads and writes."""

    metric: Metric
    screen: Screen
    panels: Panels
    queries: EmbeddedRows
    heaps: Heaps
    alarms: Array  #: For each query, how many rows passed the screen in vain.

    def abandoned(self) -> Array:
        """Return the queries that were given up, because the screen was too coarse for them."""
        return np.flatnonzero(self.alarms > self.screen.patience)


class QueryBlock(NamedTuple):
    """The queries of one task, and its working memory."""

    queries: Array
    limits: Array
    active: Array  #: Positions in the block of the queries that need the rows being scanned.
    spill: Array
    shortlists: Array  #: Each query's entries, after `MAX_WIDTH` places of padding.
    margins: Array


@inline
def limit_at(search: ScanState, query: int, reach: float) -> float:
    """Return the largest value that the tile can give for a row within `reach` of the query."""
    (kind, p, _), screen, n_features = search.metric, search.screen, search.panels.X.shape[1]
    if kind == HAMMING:  # The tile counts features, and rounding can only make two values equal.
        return reach * n_features + 0.5
    if kind == COSINE:  # The chord between unit rows. The second term is the cosine's rounding.
        reach = math.sqrt(2 * reach + 1e-15 * (n_features + 4))
    if kind == SQEUCLIDEAN:  # A square below the range of float64 is 0.
        reach = math.sqrt(reach + 1e-300)
    reach *= screen.scale
    slack = screen.slack * math.sqrt(simd.item(search.queries.norms, query) + screen.floor)
    if kind <= COSINE:
        value = (reach + slack) * (reach + slack)
    elif kind <= CHEBYSHEV:
        value = reach + slack
    else:
        value = (reach + slack) ** p if p >= 1 else reach**p + slack**p
    return value * screen.growth + screen.floor


@inline
def limit(search: ScanState, query: int) -> float:
    """Return the largest value that the tile can give for a row that belongs in the heap."""
    return limit_at(search, query, bound(search.heaps, query))


@inline
def upper_bound(search: ScanState, query: int, value: float) -> float:
    """Return a distance that a row with this value on a `tight` screen cannot exceed.

    For an embedded distance e, the expansion loses at most a share ``2 (1 - shrink)`` of
    ``|q|^2 + |x|^2``, and that sum is at most ``3 |q|^2 + 2 e^2``.
    """
    screen, norm = search.screen, simd.item(search.queries.norms, query)
    lost = 6 * (1 - screen.shrink) * norm if screen.shrink else 0.0
    square = (max(value, 0.0) + lost + screen.floor) / max(7 - 6 * screen.growth, 0.0)
    reach = (math.sqrt(square) + screen.slack * math.sqrt(norm + screen.floor)) / screen.scale
    if max(square, norm) > _UNCLAMPED:
        return math.inf
    return (reach * reach if search.metric.kind == SQEUCLIDEAN else reach) + 1e-300


@inline
def _margin(search: ScanState, query: int) -> float:
    """Return the part of the allowance for near ties that does not grow with the distance."""
    least, shrink = limit_at(search, query, 0.0), search.screen.shrink
    if search.metric.kind > COSINE:
        return 3 * least
    # A square (r + s)^2 is at most r^2 (1 + e) + s^2 (1 + 1 / e), for any e.
    lost = 6 * (1 - shrink) * search.queries.norms[query] if shrink else 0.0
    return float(least * 4 / _NEAR + lost)


@subroutine
def new_query_block(search: ScanState, queries: Array) -> QueryBlock:
    """Start work on some queries."""
    like, size = search.panels.values, capacity(search.screen.ranked)
    limits, spill = simd.scratch(len(queries), like), simd.scratch(HEIGHT * simd.width(like), like)
    for i in range(len(limits)):
        limits[i] = limit(search, queries[i]) if i < len(queries) else -math.inf
    n_lists, stride = len(queries) if size else 0, size + simd.MAX_WIDTH
    margins = np.empty(n_lists)
    shortlists = simd.scratch(n_lists * stride, margins)
    for i in range(n_lists):
        margins[i], shortlists[i * stride + simd.MAX_WIDTH - 1] = _margin(search, queries[i]), 0.0
        for at in range(i * stride + simd.MAX_WIDTH, (i + 1) * stride):
            shortlists[at] = math.inf
    return QueryBlock(queries, limits, np.empty(len(queries), np.int64), spill, shortlists, margins)


@inline
def accumulate(metric: Metric, gap: Any, sums: Any) -> Any:
    """Add one feature's absolute differences to the sums, for a metric that is not Euclidean."""
    if metric.kind == MANHATTAN:
        return sums + gap
    if metric.kind == CHEBYSHEV:
        return simd.maximum(sums, gap)
    if metric.kind == HAMMING:
        return simd.where(gap > 0.0, sums + 1.0, sums)
    if metric.p == 3:
        return simd.fma(gap * gap, gap, sums)
    return sums + vmath.exp(vmath.log(gap) * metric.p)


@inline
def _admit(search: ScanState, block: QueryBlock, member: int, slot: int, at: int) -> None:
    """Offer one query the rows of a panel whose values, at ``spill[at:]``, are within its limit."""
    metric, screen, panels, queries, heaps, alarms = search
    query, d = simd.item(block.queries, member), panels.X.shape[1]
    values, twins = simd.load(block.spill, at), simd.load(panels.twins, slot)
    waiting = (values <= simd.item(block.limits, member)) & (twins >= 0.0)
    # Taking the most promising row first spares a small heap the others. A large one takes all.
    choosy = simd.item(heaps.starts, query + 1) - simd.item(heaps.starts, query) < 16
    while simd.bits(waiting):
        lanes = simd.bits(waiting)
        if choosy and simd.count_bits(lanes) > 1:
            least = simd.smallest(simd.where(waiting, values, math.inf))
            lanes = simd.bits(waiting & (values == least))
        lane = simd.lowest_bit(lanes)
        row, reach = simd.item(panels.rows, slot + lane), bound(heaps, query)
        found = distance(metric, RowPair(queries.X, query * d, panels.X, row * d, d), reach)
        if offer(heaps, query, found, row):
            block.limits[member] = limit(search, query)
            waiting &= ~(simd.lane_numbers(values) == lane)
            waiting &= values <= simd.item(block.limits, member)
            continue
        waiting &= ~(twins == simd.item(panels.twins, slot + lane))
        alarms[query] += found > reach * (1 + 1e-9)  # No screen could have rejected a tie.
        if alarms[query] > screen.patience:
            block.limits[member] = -math.inf
            return


@inline
def _passing(search: ScanState, block: QueryBlock, member: int, slot: int, at: int) -> int:
    """Return a bit for each row of a panel whose value, at ``spill[at:]``, is within the limit."""
    within = simd.load(block.spill, at) <= simd.item(block.limits, member)
    return int(simd.bits(within & (simd.load(search.panels.twins, slot) >= 0.0)))


@inline
def _append(search: ScanState, block: QueryBlock, member: int, slot: int, at: int) -> None:
    """Add the passing rows to a query's list, with their values if rough, as far as they fit."""
    (starts, values, rows, counts, rough), query = search.heaps, simd.item(block.queries, member)
    lanes = _passing(search, block, member, slot, at)
    place, stop = simd.item(starts, query) + simd.item(counts, query) + 1, starts[query + 1]
    counts[np.uint64(query)] += simd.count_bits(lanes)
    width = simd.width(block.spill)
    if simd.count_bits(lanes) == width and place + width <= stop:  # This loop vectorises.
        for lane in range(width):
            rows[np.uint64(place + lane)] = simd.item(search.panels.rows, slot + lane)
        for lane in range(width if rough else 0):
            values[np.uint64(place + lane)] = simd.item(block.spill, at + lane)
        return
    for i in range(place, min(place + simd.count_bits(lanes), stop)):
        lane = simd.lowest_bit(lanes)
        rows[np.uint64(i)] = simd.item(search.panels.rows, slot + lane)
        if rough:
            values[np.uint64(i)] = simd.item(block.spill, at + lane)
        lanes &= lanes - 1


@inline
def near_ties(search: ScanState, block: QueryBlock, member: int, value: float) -> float:
    """Return a value above which a row is unlikely to be truly nearer than one with this value.

    It need not be a bound, since `rerank` checks the result against `limit`.
    """
    growth = search.screen.growth
    return float(value * (growth * growth + _NEAR) + simd.item(block.margins, member))


@inline
def _shortlist(search: ScanState, block: QueryBlock, member: int, slot: int, at: int) -> None:
    """Put the passing rows on a query's shortlist, and lower its limit to what that still takes."""
    ranked, lanes = search.screen.ranked, _passing(search, block, member, slot, at)
    size, entries = capacity(ranked), block.shortlists
    start = (member + 1) * simd.MAX_WIDTH + member * size
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        row = simd.item(search.panels.rows, slot + lane)
        insert(entries, start, size, simd.item(block.spill, at + lane), row)
    last = simd.item(entries, start + size - 1)
    below_last = last * (1 - 1e-6) if last > 2 * LEAST else -math.inf
    most = near_ties(search, block, member, simd.item(entries, start + ranked - 1))
    block.limits[np.uint64(member)] = min(most, below_last)


@inline
def _euclidean_tile(search: ScanState, block: QueryBlock, members: Any, slot: int) -> int:
    """Return a bit for each of 6 queries that has a row in range. If any has, spill the tile."""
    _, embedded, norms = search.queries
    d, shrink, panels = embedded.shape[1], search.screen.shrink, search.panels
    q = take(block.queries, members)
    starts = row_starts(q, d)
    if shrink > 0:
        v0, v1, v2, v3, v4, v5 = dot_tile(embedded, starts, d, panels.values, slot * d)
        n, theirs = take(norms, q), simd.load(panels.norms, slot)
        v0 = simd.fma(v0, -2.0, (theirs + n[0]) * shrink)
        v1 = simd.fma(v1, -2.0, (theirs + n[1]) * shrink)
        v2 = simd.fma(v2, -2.0, (theirs + n[2]) * shrink)
        v3 = simd.fma(v3, -2.0, (theirs + n[3]) * shrink)
        v4 = simd.fma(v4, -2.0, (theirs + n[4]) * shrink)
        v5 = simd.fma(v5, -2.0, (theirs + n[5]) * shrink)
    else:
        v0, v1, v2, v3, v4, v5 = distance_tile(embedded, starts, d, panels.values, slot * d)
    t, width = take(block.limits, members), simd.width(embedded)
    m0, m1, m2, m3, m4, m5 = v0 <= t[0], v1 <= t[1], v2 <= t[2], v3 <= t[3], v4 <= t[4], v5 <= t[5]
    if not simd.bits(m0 | m1 | m2 | m3 | m4 | m5):
        return 0
    simd.store(block.spill, 0, v0)
    simd.store(block.spill, width, v1)
    simd.store(block.spill, 2 * width, v2)
    simd.store(block.spill, 3 * width, v3)
    simd.store(block.spill, 4 * width, v4)
    simd.store(block.spill, 5 * width, v5)
    low = (simd.bits(m0) > 0) + 2 * (simd.bits(m1) > 0) + 4 * (simd.bits(m2) > 0)
    return int(low + 8 * (simd.bits(m3) > 0) + 16 * (simd.bits(m4) > 0) + 32 * (simd.bits(m5) > 0))


@inline
def _euclidean_row(search: ScanState, block: QueryBlock, member: int, slot: int) -> int:
    """Do the same for a query that is alone, with the same bits and a sixth of the arithmetic."""
    (_, embedded, norms), panels, shrink = search.queries, search.panels, search.screen.shrink
    query, d, width = simd.item(block.queries, member), embedded.shape[1], simd.width(embedded)
    sums = simd.full(embedded, 0.0)
    for f in range(d):
        x = simd.item(embedded, query * d + f)
        column = simd.load(panels.values, slot * d + f * width)
        sums = simd.fma(x, column, sums) if shrink > 0 else simd.fma(column - x, column - x, sums)
    if shrink > 0:
        both = simd.load(panels.norms, slot) + simd.item(norms, query)
        sums = simd.fma(sums, -2.0, both * shrink)
    simd.store(block.spill, 0, sums)
    return int(simd.bits(sums <= simd.item(block.limits, member)) > 0)


@inline
def _stored_tile(search: ScanState, block: QueryBlock, first: int, count: int, slot: int) -> int:
    """Do the same from values that are known."""
    panels, width, hits = search.panels, simd.width(block.spill), 0
    for r in range(min(HEIGHT, count - first)):
        member = simd.item(block.active, first + r)
        values = simd.load(
            panels.values, simd.item(block.queries, member) * len(panels.rows) + slot
        )
        simd.store(block.spill, r * width, values)
        hits |= (simd.bits(values <= simd.item(block.limits, member)) > 0) << r
    return hits


@inline
def _fold_gaps(metric: Metric, embedded: Array, start: int, values: Array, slot: int) -> Any:
    depth, sums = embedded.shape[1], simd.full(values, 0.0)
    for f in range(depth):
        column = simd.load(values, slot * depth + f * simd.width(values))
        sums = accumulate(metric, abs(column - simd.item(embedded, start + f)), sums)
    return sums


@inline
def _add_gaps(embedded: Array, start: int, values: Array, slot: int) -> Any:
    """Do the same for Manhattan's metric, in two sums: each step of one would wait for the last."""
    depth, width = embedded.shape[1], simd.width(values)
    even = odd = simd.full(values, 0.0)
    for f in range(0, depth, 2):
        at = slot * depth + f * width
        even += abs(simd.load(values, at) - simd.item(embedded, start + f))
        if f + 1 < depth:
            odd += abs(simd.load(values, at + width) - simd.item(embedded, start + f + 1))
    return even + odd


@inline
def _general_tile(search: ScanState, block: QueryBlock, first: int, count: int, slot: int) -> int:
    """Do the same for other metrics. They have enough work in one row to hide the loads."""
    embedded, values = search.queries.embedded, search.panels.values
    (kind, p, factor), width, hits = search.metric, simd.width(values), 0
    for r in range(min(HEIGHT, count - first)):
        member = simd.item(block.active, first + r)
        start = simd.item(block.queries, member) * embedded.shape[1]
        # A constant metric gets a loop of its own, with no tests in it.
        if kind == MANHATTAN:
            sums = _add_gaps(embedded, start, values, slot)
        elif kind == CHEBYSHEV:
            sums = _fold_gaps(Metric(CHEBYSHEV, p, factor), embedded, start, values, slot)
        elif kind == HAMMING:
            sums = _fold_gaps(Metric(HAMMING, p, factor), embedded, start, values, slot)
        elif p == 3:
            sums = _fold_gaps(Metric(MINKOWSKI, 3.0, factor), embedded, start, values, slot)
        else:
            sums = _fold_gaps(search.metric, embedded, start, values, slot)
        simd.store(block.spill, r * width, sums)
        hits |= (simd.bits(sums <= simd.item(block.limits, member)) > 0) << r
    return hits


@inline
def scan(search: ScanState, block: QueryBlock, count: int, start: int, stop: int) -> None:
    """Scan a range of slots for the first `count` active queries."""
    width = simd.width(block.spill)
    for slot in range(start, stop, width):
        for first in range(0, count, HEIGHT):
            if search.metric.kind > COSINE:
                hits = _general_tile(search, block, first, count, slot)
            elif search.screen.done:
                hits = _stored_tile(search, block, first, count, slot)
            elif count - first == 1:
                hits = _euclidean_row(search, block, simd.item(block.active, first), slot)
            else:
                hits = _euclidean_tile(search, block, take(block.active, six(first, count)), slot)
                hits &= (1 << min(HEIGHT, count - first)) - 1
            while hits:
                r = simd.lowest_bit(hits)
                hits &= hits - 1
                member = simd.item(block.active, first + r)
                if len(search.heaps.counts):
                    _append(search, block, member, slot, r * width)
                elif search.screen.ranked:
                    _shortlist(search, block, member, slot, r * width)
                else:
                    _admit(search, block, member, slot, r * width)
