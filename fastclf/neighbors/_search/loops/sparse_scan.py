"""The scan of CSR rows: a panel of queries stays put, and the training rows stream past it.

The features that two rows share give a low and a high bound on their distance. The two are equal,
and have the bits of `distance`, for most cosines and for rows of whole numbers, where ties abound.
Other rows are merged and measured. Until the scan ends, or its notes fill up, their high bounds
stand in for them in the heap, since most rows that enter a heap leave it again. A row that several
queries need measured, as where distances nearly tie, is merged with the whole panel at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.panels import Panel, Sparse, fill_panel, new_panel
from fastclf.neighbors._search.loops.distance import (
    CLOSE,
    COSINE,
    EUCLIDEAN,
    HUGE,
    MANHATTAN,
    TINY,
    Metric,
    RowPair,
    distance,
)
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, bound, bound_after, is_after, offer

# An overlap of m terms is off by at most m * 2^-53 of the two norms: this covers millions.
_ALLOWANCE = 1e-9
_FLOOR = 1e-280  # Smaller sums may have underflowed.
_WHOLE = 2.0**40  # Sums of whole numbers below this are exact, and their roots all differ.
_NOTES = 16  # For each neighbour. In random order, ln(n / k) rows enter the heap for each.
_SHORT = 24  # Values in two rows that cost less to merge than to put in a heap twice.
_CHECKED = 8  # Lists are checked for overflow at one row in so many.
_END = np.iinfo(np.int64).max  # Follows the last feature.


class ScreenedCsr(NamedTuple):
    """CSR rows as given, and as the screen sees them."""

    given: Csr
    screened: Sparse  #: With the norms of `add_norms`, and perhaps as `renumber` leaves them.
    whole: bool


class _Notes(NamedTuple):
    """Rows that have passed the screen, with the bounds on their distances."""

    queries: Array
    rows: Array
    lows: Array
    highs: Array


class _Union(NamedTuple):
    """The features that any query of a panel stores, ascending, and their offsets in the panel."""

    features: Array
    slots: Array


@inline
def _line_of(table: Array, feature: int) -> int:
    """Return a feature's line in a hash table, or the free line where it belongs."""
    mask = len(table) - 1
    line = (np.int64(feature) * 0x9E3779B1 >> 24) & mask
    while simd.item(table, 2 * line + 1) and simd.item(table, 2 * line) != feature:
        line = (line + 1) & mask
    return int(line)


@jit
def renumber(Q: Csr, X: Csr, table: Array, numbers: Array, kept: tuple) -> int:
    """Give the queries' features numbers from 1, and copy to `kept` the entries of X with one.

    Return the last number. `table` is all zeros, and its lines, each for a feature and its number,
    are a power of two and more than the features.
    """
    (data, indices, indptr), last, count = kept, 0, 0
    for at, feature in enumerate(Q.indices):
        line = _line_of(table, feature)
        if not table[line, 1]:
            last += 1
            table[line, 0], table[line, 1] = feature, last
        numbers[at] = table[line, 1]
    for row in range(len(indptr) - 1):
        for at in range(X.indptr[row], X.indptr[row + 1]):
            number = simd.item(table, 2 * _line_of(table, simd.item(X.indices, at)) + 1)
            data[np.uint64(count)], indices[np.uint64(count)] = simd.item(X.data, at), number
            count += number > 0
        indptr[row + 1] = count
    return last


@jit
def add_norms(kind: int, csr: Csr, norms: Array) -> bool:
    """Sum each row's squares, or its absolute values, and say whether all such sums are exact.

    A norm that cannot be trusted is NaN. For the cosine, a row of zeros counts as 1 long.
    """
    whole = kind != COSINE
    for row in range(len(norms)):
        total = largest = 0.0
        for value in csr.data[csr.indptr[row] : csr.indptr[row + 1]]:
            total += abs(value) if kind == MANHATTAN else value * value
            largest = max(largest, abs(value))
            whole &= value == np.floor(value)
        if kind == COSINE:
            norms[row] = total if TINY < total < HUGE else math.nan if largest else 1.0
        else:
            norms[row] = total if total < 1 / _FLOOR else math.nan
        whole &= total < _WHOLE
    return whole


@inline
def _merge(a: Csr, row: int, b: Csr, other: int, left: Array, right: Array) -> int:
    """Spell out two rows on the features that either stores, and return how many those are."""
    i, j, count = a.indptr[row], b.indptr[other], 0
    a_stop, b_stop = a.indptr[row + 1], b.indptr[other + 1]
    while i < a_stop and j < b_stop:
        gap = simd.item(a.indices, i) - simd.item(b.indices, j)
        left[np.uint64(count)] = simd.item(a.data, i) * (gap <= 0)
        right[np.uint64(count)] = simd.item(b.data, j) * (gap >= 0)
        i, j, count = i + (gap <= 0), j + (gap >= 0), count + 1
    for at in range(i, a_stop):
        left[count], right[count], count = a.data[at], 0.0, count + 1
    for at in range(j, b_stop):
        left[count], right[count], count = 0.0, b.data[at], count + 1
    return count


@subroutine
def _list_union(Q: ScreenedCsr, queries: Array, panel: Panel, union: _Union) -> None:
    """Merge the features of a panel's queries."""
    (_, indices, indptr, _), heads = Q.given, np.empty(len(queries), np.int64)
    for lane in range(len(queries)):
        heads[lane] = indptr[queries[lane]]
    previous = -1
    for at in range(len(union.features)):
        least, source = _END, 0
        for lane in range(len(queries)):
            stop = indptr[queries[lane] + 1]
            heads[lane] += heads[lane] < stop and indices[heads[lane]] == previous
            if heads[lane] < stop and indices[heads[lane]] < least:
                least, source = indices[heads[lane]], heads[lane]
        union.features[at] = previous = least
        if least == _END:
            return
        union.slots[at] = panel.slots[Q.screened.csr.indices[source]]


@inline
def _term(kind: int, gap: Any) -> Any:
    return abs(gap) if kind == MANHATTAN else gap * gap


@inline
def _measure_lanes(kind: int, X: Csr, row: int, panel: Panel, union: _Union) -> tuple[Any, Any]:
    """Do as `_bounds`, but with no gap unless a sum is out of range. Not for cosines.

    A feature that only other queries store adds 0, so each lane has the bits of `distance`.
    """
    sums, i, stop = simd.full(panel.values, 0.0), 0, X.indptr[row + 1]
    for at in range(X.indptr[row], stop + 1):
        feature = np.int64(simd.item(X.indices, at)) if at < stop else _END
        while simd.item(union.features, i) < feature:
            sums += _term(kind, simd.load(panel.values, simd.item(union.slots, i)))
            i += 1
        if at < stop:
            shared = simd.item(union.features, i) == feature
            column = simd.load(panel.values, simd.item(union.slots, i) if shared else 0)
            sums, i = sums + _term(kind, column - simd.item(X.data, at)), i + shared
    found, sound = simd.sqrt(sums) if kind == EUCLIDEAN else sums, (sums > TINY) & (sums < HUGE)
    return simd.where(sound, found, 0.0), simd.where(sound, found, math.inf)


@inline
def _overlap(kind: int, csr: Csr, row: int, panel: Panel) -> Any:
    """Return a row's dot product with each query, or what the two save of a Manhattan distance."""
    sums = simd.full(panel.values, 0.0)
    for at in range(simd.item(csr.indptr, row), simd.item(csr.indptr, row + 1)):
        column = simd.load(panel.values, simd.item(panel.slots, simd.item(csr.indices, at)))
        value = simd.item(csr.data, at)
        if kind == MANHATTAN:
            sums += abs(column) + abs(value) - abs(column - value)
        else:
            sums += column * value
    return sums


@inline
def _limit(kind: int, whole: bool, heaps: Heaps, query: int, norm: float) -> float:
    """Return what `_passing` compares with. Rows come in order, so a later one loses a tie."""
    reach, ties_lose = bound(heaps, query), heaps.rows[heaps.starts[query]] != VACANT
    if kind == COSINE:
        least = 1 - reach - _ALLOWANCE
        must_overlap = reach < 1 or (reach == 1 and ties_lose)
        return (max(least, 1e-20) if must_overlap else least) * math.sqrt(norm)
    value = reach * reach if kind == EUCLIDEAN else reach
    return value + (-0.5 if ties_lose else 0.5) if whole else value + _FLOOR


@inline
def _passing(kind: int, lost: float, ours: Any, theirs: float, overlap: Any, limits: Any) -> Any:
    """Return a mask of the queries that may want a row. A norm of NaN passes."""
    if kind == COSINE:
        return ~(overlap < limits * math.sqrt(theirs))
    saved = overlap if kind == MANHATTAN else overlap + overlap
    return ~((ours + theirs) * (1 - lost) - saved > limits)


@inline
def _next_row(
    kind: int, lost: float, ours: Any, X: Sparse, row: int, panel: Panel, limits: Array, count: int
) -> tuple[int, Any, Any]:
    """Return the next row that some query may want, or the last, with its overlap and its mask."""
    most, lanes = simd.load(limits, 0), (1 << count) - 1
    while True:
        row += 1
        if kind == MANHATTAN:  # A constant kind leaves no branch in the loop over the values.
            overlap = _overlap(MANHATTAN, X.csr, row, panel)
        else:
            overlap = _overlap(EUCLIDEAN, X.csr, row, panel)
        passing = _passing(kind, lost, ours, simd.item(X.norms, row), overlap, most)
        if simd.bits(passing) & lanes or row == len(X.norms) - 1:
            return row, overlap, passing


@inline
def _bounds(kind: int, lost: float, ours: Any, theirs: float, overlap: Any) -> tuple[Any, Any]:
    """Return a low and a high bound on a row's distance from each query."""
    if kind == COSINE:
        found = simd.minimum(simd.full(ours, 2.0), 1.0 - overlap / simd.sqrt(ours * theirs))
        return simd.where(found > CLOSE, found, 0.0), simd.where(found > CLOSE, found, math.inf)
    value = ours + theirs - (overlap if kind == MANHATTAN else overlap + overlap)
    error = (ours + theirs) * lost + (_FLOOR if lost else 0.0)
    low, high = simd.maximum(value - error, 0.0), simd.minimum(value + error, math.inf)
    return (simd.sqrt(low), simd.sqrt(high)) if kind == EUCLIDEAN else (low, high)


@inline
def _note(notes: _Notes, count: int, first: int, lanes: int, row: int, bounds: Any) -> int:
    """Note a row for some lanes of the queries from `first` on, and return the new count."""
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        notes.queries[count], notes.rows[count] = first + lane, row
        notes.lows[count] = simd.lane(bounds[0], lane)
        notes.highs[count] = simd.lane(bounds[1], lane)
        count += 1
    return count


@inline
def _offer_lanes(heaps: Heaps, first: int, lanes: int, row: int, found: Any, spill: Array) -> None:
    """Offer a row to some lanes of the queries from `first` on."""
    simd.store(spill, 0, found)
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        offer(heaps, first + lane, simd.item(spill, lane), row)


@inline
def _full_lists(heaps: Heaps, first: int, lanes: int) -> int:
    """Return those of some lanes whose lists have overflowed."""
    full = 0
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        room = simd.item(heaps.starts, first + lane + 1) - simd.item(heaps.starts, first + lane)
        full |= (simd.item(heaps.counts, first + lane) >= room) << lane
    return full


@inline
def _skip_sure_rows(heaps: Heaps, notes: _Notes, count: int, first: int, sure: Array) -> None:
    """After a whole scan, take the high bounds of rows that must be neighbours as distances.

    Fewer than k rows have a high bound under the heap's. So the k-th distance is at least the
    least low bound among the others.
    """
    for lane in range(len(sure)):
        sure[lane] = math.inf
    for i in range(count):
        lane, reach = notes.queries[i] - first, bound(heaps, notes.queries[i])
        sure[lane] = min(sure[lane], notes.lows[i] if notes.highs[i] >= reach else reach, reach)
    for i in range(count):
        if notes.highs[i] < sure[notes.queries[i] - first]:
            notes.lows[i] = notes.highs[i]


@inline
def _empty(heaps: Heaps, first: int, count: int) -> None:
    """Take the rows out of some heaps, which keep their bounds."""
    for query in range(first, first + count):
        for at in range(heaps.starts[query], heaps.starts[query + 1]):
            heaps.distances[at], heaps.rows[at] = bound(heaps, query), VACANT


@inline
def _settle(
    metric: Metric, X: Csr, Q: Csr, heaps: Heaps, notes: _Notes, count: int, work: Array
) -> None:
    """Offer the noted rows at their true distances."""
    origin, bounds_suffice = 0 * count, heaps.rough and len(heaps.counts) > 0
    for i in range(count):
        query, row, found = notes.queries[i], notes.rows[i], notes.highs[i]
        reach = bound(heaps, query)
        if not is_after(reach, heaps.rows[heaps.starts[query]], notes.lows[i], row):
            continue
        if notes.lows[i] < found and not (bounds_suffice and found <= reach):
            length = _merge(Q, query, X, row, work[0], work[1])
            # A literal 0 would compile `distance` again.
            found = distance(metric, RowPair(work[0], origin, work[1], origin, length), math.inf)
        offer(heaps, query, found, row)


@subroutine
def _new_notes(room: int) -> _Notes:
    return _Notes(
        np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room), np.empty(room)
    )


@subroutine
def _new_union(Q: Csr, first: int, count: int) -> _Union:
    """Make room for a union. Its first feature is -1 until it is listed."""
    size = 1 + Q.indptr[first + count] - Q.indptr[first]
    union = _Union(np.empty(size, np.int64), np.empty(size, np.int64))
    union.features[0] = -1
    return union


@parallel
def scan_sparse(task: int, metric: Metric, X: ScreenedCsr, Q: ScreenedCsr, heaps: Heaps) -> None:
    """Search for one vector's width of queries."""
    kind, width, n = metric.kind, simd.width(Q.screened.norms), len(X.screened.norms)
    first, whole, norms = task * width, X.whole and Q.whole, Q.screened.norms
    count, lost = min(width, len(norms) - first), 0.0 if whole else _ALLOWANCE
    panel, queries = new_panel(Q.screened), np.empty(width, np.int64)
    limits, reaches, listing = np.empty(width), np.empty(width), len(heaps.counts) > 0
    for lane in range(width):
        queries[lane] = first + min(lane, count - 1)
        limits[lane] = _limit(kind, whole, heaps, queries[lane], norms[queries[lane]])
        reaches[lane] = bound(heaps, queries[lane])
    fill_panel(Q.screened, queries, panel)
    inexact, stored = kind != COSINE and not whole, len(X.given.data) / n
    deferring = inexact and not listing and stored + len(Q.given.data) / len(norms) > _SHORT
    room = width + deferring * _NOTES * (heaps.starts[first + count] - heaps.starts[first])
    notes, union = _new_notes(room), _new_union(Q.given, first, count)
    work, noted = np.empty((2, X.screened.longest + Q.screened.longest)), 0
    ours, passed, asking = simd.load(norms, first, count), simd.full(norms, 0.0), (1 << count) - 1
    row = -1
    while row < n - 1:
        row, overlap, passing = _next_row(kind, lost, ours, X.screened, row, panel, limits, count)
        passed, hits = simd.where(passing, passed + 1.0, passed), simd.bits(passing) & asking
        theirs = simd.item(X.screened.norms, row)
        if listing and not hits:
            continue
        unsure, reach = hits * inexact, simd.load(reaches, 0)
        if deferring or (listing and heaps.rough):  # Then only a near tie needs its distance.
            low, high = _bounds(kind, lost, ours, theirs, overlap)
            unsure &= simd.bits(high + (high - low) >= reach)
        if simd.count_bits(unsure) > width // 4:
            if union.features[0] < 0:
                _list_union(Q, queries, panel, union)
            low, high = _measure_lanes(kind, X.given, row, panel, union)
        else:
            low, high = _bounds(kind, lost, ours, theirs, overlap)
        hits &= simd.bits(low <= reach)
        unsure = hits if deferring else hits & simd.bits(low < high)
        noted = _note(notes, noted, first, unsure, row, (low, high))
        _offer_lanes(heaps, first, hits if deferring else hits & ~unsure, row, high, panel.spill)
        if deferring and (noted + width > room or row == n - 1):
            _skip_sure_rows(
                heaps, notes, noted * (heaps.rough and row == n - 1), first, panel.spill
            )
            _empty(heaps, first, count)
            deferring, hits = False, asking
        if noted and not deferring:
            _settle(metric, X.given, Q.given, heaps, notes, noted, work)
            noted = 0
        if listing and row % _CHECKED == 0:  # A full list needs only the screen's count.
            asking &= ~_full_lists(heaps, first, asking)
        while hits and not listing:
            lane = simd.lowest_bit(hits)
            hits &= hits - 1
            limits[lane] = _limit(kind, whole, heaps, first + lane, norms[first + lane])
            reaches[lane] = bound_after(heaps, first + lane, row)
    for lane in range(count):
        if not asking >> lane & 1:
            heaps.counts[first + lane] = int(simd.lane(passed, lane))
