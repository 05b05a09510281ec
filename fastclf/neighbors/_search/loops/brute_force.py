"""Searches that need no index: over all rows, or along rows of distances."""

import math
from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import pack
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
    origin_of,
)
from fastclf.neighbors._search.loops.heap import Heaps, bound, bound_after, is_after, offer

#: The queries in one task: the lanes of a vector.
GROUP = VECTOR_BYTES // 8
#: From this many queries on, they are compared with a row in one vector.
LEAST_GROUP = 3
_ROWS = 4  # Enough separate sums to hide the latency of an addition.


@inline
def _term(kind: int, column: Any, value: float) -> Any:
    if kind == COSINE:
        return column * value
    gap = column - value
    return abs(gap) if kind == MANHATTAN else gap * gap


@inline
def _add_up(kind: int, metric: Metric, X: Array, first: int, panel: Array, sums: Array) -> None:
    """Store a vector of sums for each of 4 rows, and after those, the rows' squared lengths.

    Each lane adds its terms as `distance` does, so it has the same bits.
    """
    (n, d), width = X.shape, simd.width(panel)
    r0, r1 = first * d, min(first + 1, n - 1) * d
    r2, r3 = min(first + 2, n - 1) * d, min(first + 3, n - 1) * d
    s0 = s1 = s2 = s3 = simd.full(panel, 0.0)
    n0 = n1 = n2 = n3 = o0 = o1 = o2 = o3 = 0.0
    if kind == COSINE:
        o0, o1 = origin_of(metric, X, r0, d), origin_of(metric, X, r1, d)
        o2, o3 = origin_of(metric, X, r2, d), origin_of(metric, X, r3, d)
    for f in range(d):
        column = simd.load(panel, f * width)
        z0, z1 = simd.item(X, r0 + f) - o0, simd.item(X, r1 + f) - o1
        z2, z3 = simd.item(X, r2 + f) - o2, simd.item(X, r3 + f) - o3
        s0, s1 = s0 + _term(kind, column, z0), s1 + _term(kind, column, z1)
        s2, s3 = s2 + _term(kind, column, z2), s3 + _term(kind, column, z3)
        if kind == COSINE:
            n0, n1, n2, n3 = n0 + z0 * z0, n1 + z1 * z1, n2 + z2 * z2, n3 + z3 * z3
    for r, own in enumerate((s0, s1, s2, s3)):
        simd.store(sums, r * width, own)
    for r, square in enumerate((n0, n1, n2, n3)):
        sums[_ROWS * width + r] = square


@inline
def _finish(kind: int, sums: Array, r: int, squares: Any) -> Any:
    """Return one row's distances, with -1 for those that need the care of `distance`."""
    found = simd.load(sums, r * simd.width(sums))
    if kind == COSINE:
        theirs = simd.full(sums, simd.item(sums, _ROWS * simd.width(sums) + r))
        found = simd.minimum(1.0 - found / simd.sqrt(squares * theirs), 2.0)
        in_range = (simd.minimum(squares, theirs) > TINY) & (simd.maximum(squares, theirs) < HUGE)
        return simd.where(in_range & (found > CLOSE), found, -1.0)
    if kind == EUCLIDEAN:
        return simd.where((found > TINY) & (found < HUGE), simd.sqrt(found), -1.0)
    return found


@inline
def _measure(metric: Metric, X: Array, row: int, Q: Array, query: int, heaps: Heaps) -> None:
    d, reach = X.shape[1], bound(heaps, query)
    if is_after(reach, simd.item(heaps.rows, simd.item(heaps.starts, query)), 0.0, row):
        offer(heaps, query, distance(metric, RowPair(Q, query * d, X, row * d, d), reach), row)


@subroutine
def _compare_group(metric: Metric, X: Array, Q: Array, first: int, heaps: Heaps) -> None:
    """Compare every row with the vector of queries from `first` on."""
    (n, d), width, kind = X.shape, simd.width(Q), metric.kind
    panel, sums = simd.scratch(simd.padded(d) * width, Q), simd.scratch(_ROWS * (width + 1), Q)
    bounds, starts = simd.scratch(width, Q), np.empty(width, np.int64)
    for lane in range(width):
        starts[lane] = min(first + lane, len(Q) - 1) * d
        bounds[lane] = bound(heaps, first + lane) if first + lane < len(Q) else -math.inf
        sums[lane] = origin_of(metric, Q, starts[lane], d)
    pack(Q, starts, d, panel, 0)
    squares, origins = simd.full(panel, 0.0), simd.load(sums, 0)
    for f in range(d if kind == COSINE else 0):
        column = simd.load(panel, f * width) - origins
        simd.store(panel, f * width, column)
        squares = squares + column * column
    for top in range(0, n, _ROWS):
        if kind == COSINE:  # A constant kind leaves no branch in the loop over the features.
            _add_up(COSINE, metric, X, top, panel, sums)
        elif kind == MANHATTAN:
            _add_up(MANHATTAN, metric, X, top, panel, sums)
        else:
            _add_up(EUCLIDEAN, metric, X, top, panel, sums)
        for row in range(top, min(n, top + _ROWS)):
            found = _finish(kind, sums, row - top, squares)
            hits = simd.bits(found <= simd.load(bounds, 0))
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                if simd.lane(found, lane) < 0:
                    _measure(metric, X, row, Q, first + lane, heaps)
                else:
                    offer(heaps, first + lane, simd.lane(found, lane), row)
                bounds[lane] = bound_after(heaps, first + lane, row)


@parallel
def _compare(task: int, metric: Metric, X: Array, Q: Array, heaps: Heaps, in_lanes: bool) -> None:
    first, stop = task * GROUP, min(len(Q), (task + 1) * GROUP)
    if in_lanes and stop - first >= LEAST_GROUP:
        _compare_group(metric, X, Q, first, heaps)
        return
    for row in range(len(X)):
        for query in range(first, stop):
            _measure(metric, X, row, Q, query, heaps)


def has_lanes(metric: Metric) -> bool:
    """Say whether `compare_all` measures a whole `GROUP` of queries at once."""
    return metric.kind <= MANHATTAN and not len(metric.factor)


def compare_all(metric: Metric, X: Array, Q: Array, heaps: Heaps, cost: float) -> None:
    """Offer each query every row."""
    _compare(-(-len(Q) // GROUP), metric, X, Q, heaps, has_lanes(metric), cost=cost)


@parallel
def select(query: int, distances: Array, heaps: Heaps) -> None:
    """Offer one query the smallest of its precomputed distances."""
    n = distances.shape[1]
    for first in range(0, n, simd.width(distances)):
        values = simd.load(distances, query * n + first, n - first)
        hits = simd.bits((values <= bound(heaps, query)) & (simd.lane_numbers(values) < n - first))
        while hits:
            row = first + simd.lowest_bit(hits)
            hits &= hits - 1
            offer(heaps, query, distances[query, row], row)


@parallel
def select_stored(query: int, distances: Csr, heaps: Heaps) -> None:
    """Offer one query the entries that its row of a graph stores."""
    for at in range(distances.indptr[query], distances.indptr[query + 1]):
        offer(heaps, query, distances.data[at], int(np.int64(distances.indices[at])))
