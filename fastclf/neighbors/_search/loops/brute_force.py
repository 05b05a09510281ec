"""Searches that need no index: over all rows, or along rows of distances."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.distance import Metric, RowPair, distance
from fastclf.neighbors._search.loops.heap import Heaps, bound, offer

_GROUP = 8  # Queries in one task.


@parallel
def _compare(task: int, metric: Metric, X: Array, Q: Array, heaps: Heaps) -> None:
    n, d = X.shape
    for row in range(n):
        for query in range(task * _GROUP, min(len(Q), (task + 1) * _GROUP)):
            found = distance(metric, RowPair(Q, query * d, X, row * d, d), bound(heaps, query))
            offer(heaps, query, found, row)


def compare_all(metric: Metric, X: Array, Q: Array, heaps: Heaps) -> None:
    """Offer each query every row."""
    _compare(-(-len(Q) // _GROUP), metric, X, Q, heaps, cost=Q.size * len(X))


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
