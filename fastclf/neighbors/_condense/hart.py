"""Hart's rule: visit the rows again and again, and keep each that the kept rows misclassify."""

import numpy as np

from fastclf._core import simd
from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array
from fastclf.neighbors._condense.loops import QUERY_BLOCK, KeptRows, visit
from fastclf.neighbors._search.embedding import Embedding, find_projection
from fastclf.neighbors._search.loops.dense_scan import Panels, ScanState
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import VACANT, new_heaps

_BATCH = 8 * QUERY_BLOCK


def _empty_search(embedding: Embedding, X: Array) -> ScanState:
    slots = len(X) + simd.MAX_WIDTH
    values, norms, twins = (aligned(slots * size, np.float32) for size in (embedding.depth, 1, 1))
    values[:], norms[:], twins[:] = 0, 0, -1
    panels = Panels(X, values, norms, np.zeros(slots, np.int64), twins)
    heaps, alarms = new_heaps(np.ones(len(X), np.int64)), np.zeros(len(X), np.int64)
    return ScanState(
        embedding.metric, embedding.screen(VACANT), panels, embedding(X), heaps, alarms
    )


def condense(metric: Metric, X: Array, codes: Array, order: Array) -> tuple[Array, Array]:
    """Return the kept rows, ascending, and the rows that keeping cannot put right.

    Each row remembers its nearest kept row, so a later pass pays only for what is new.
    """
    search = _empty_search(find_projection(metric, X) or Embedding(metric, X), X)
    store = KeptRows(
        np.zeros(1, np.int64), np.zeros(len(X), np.int64), np.zeros(len(X), bool), codes
    )
    before = -1
    while before < store.size[0]:
        before = store.size[0]
        for first in range(0, len(order), _BATCH):
            rows = order[first : first + _BATCH]
            news = store.size[0] - store.seen[rows[0]]
            cost = 0.02 * len(rows) * news * (search.queries.embedded.shape[1] + 8)
            # All threads bring a batch up to date, which leaves little for the ordered part.
            visit(-(-len(rows) // QUERY_BLOCK), search, store, rows, False, cost=cost)
            visit(1, search, store, rows, True, cost=0)
    return np.flatnonzero(store.kept), np.flatnonzero(codes[search.heaps.rows] != codes)
