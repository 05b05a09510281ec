"""Searches that need no index: over all rows, over a shortlist, or along rows of distances."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.distance import Metric, RowPair, distance
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, bound, offer

_GROUP = 8  # Queries in one task.


@parallel
def _compare(
    task: int, metric: Metric, X: Array, Q: Array, order: Array, lists: Array, heaps: Heaps
) -> None:
    d, listed = X.shape[1], lists.shape[1]
    for i in range(listed if listed else len(X)):
        for at in range(task * _GROUP, min(len(order), (task + 1) * _GROUP)):
            query = simd.item(order, at)
            row = simd.item(lists, query * listed + i) if listed else i
            if row != VACANT:
                found = distance(metric, RowPair(Q, query * d, X, row * d, d), bound(heaps, query))
                offer(heaps, query, found, row)


def compare_listed(
    metric: Metric, X: Array, Q: Array, order: Array, lists: Array, heaps: Heaps
) -> None:
    """Offer each query the rows on its list, or all rows if the lists are empty."""
    cost = Q.size * (lists.shape[1] or len(X))
    _compare(-(-len(Q) // _GROUP), metric, X, Q, order, lists, heaps, cost=cost)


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
