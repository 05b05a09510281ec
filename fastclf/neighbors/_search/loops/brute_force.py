"""Searches that need no index: over all rows, over a shortlist, or along rows of distances."""

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.distance import Metric, Pair, distance
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, bound, offer

#: Queries in one task.
GROUP = 8


@parallel
def compare(
    task: int, metric: Metric, X: Array, Q: Array, order: Array, lists: Array, heaps: Heaps
) -> None:
    """Offer each query the rows on its list, or all rows if the lists are empty."""
    d, listed = X.shape[1], lists.shape[1]
    for i in range(listed if listed else len(X)):
        for at in range(task * GROUP, min(len(order), (task + 1) * GROUP)):
            query = simd.item(order, at)
            row = simd.item(lists, query * listed + i) if listed else i
            if row != VACANT:
                found = distance(metric, Pair(Q, query * d, X, row * d, d), bound(heaps, query))
                offer(heaps, query, found, row)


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
