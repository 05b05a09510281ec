"""The exact search of CSR rows."""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Csr, Matrix, as_csr, frozen
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._pairwise.panels import Sparse
from fastclf.neighbors._search.exact import Searcher, batches
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import Heaps
from fastclf.neighbors._search.loops.sparse_scan import (
    ScreenedCsr,
    add_norms,
    renumber,
    scan_sparse,
)

# Each panel of queries has a table over the features, which should stay in the cache. Where they
# are more, as when they are hashed, a batch of queries is searched on those that it has.
_CACHED_FEATURES, _BATCH = 1 << 16, 2048
_LEAST_LINES = 1 << 14  # Most rows' features then meet a free line at once.


def _on_shared_features(X: ScreenedCsr, Q: ScreenedCsr) -> tuple[ScreenedCsr, ScreenedCsr]:
    """Screen only the features that the queries have: no other adds to an overlap."""
    size, n_asked = len(X.given.data), len(Q.given.data)
    table = np.zeros((max(_LEAST_LINES, 2 << n_asked.bit_length()), 2), np.int32)
    kept = np.empty(size), np.empty(size, np.int32), np.zeros_like(X.given.indptr)
    numbers = np.empty(n_asked, np.int32)
    n_features = 1 + renumber(Q.given, X.given, table, numbers, kept)
    data, indices, indptr = (frozen(part, part.dtype) for part in kept)
    rows = Csr(data, indices, indptr, n_features)
    queries = Csr(Q.given.data, frozen(numbers, np.int32), Q.given.indptr, n_features)
    return (
        X._replace(screened=X.screened._replace(csr=rows)),
        Q._replace(screened=Q.screened._replace(csr=queries)),
    )


class SparseSearcher(Searcher):
    """Searches CSR rows."""

    def __init__(self, metric: Metric, X: Matrix) -> None:
        self._metric, self.n_rows = metric, X.shape[0]
        self._rows = self._prepare(X)

    def _prepare(self, X: Matrix) -> ScreenedCsr:
        csr, norms = as_csr(X), np.empty(X.shape[0])
        whole, longest = add_norms(self._metric.kind, csr, norms), int(np.diff(csr.indptr).max())
        return ScreenedCsr(csr, Sparse(frozen(norms), csr, longest), whole)

    def _scan(self, rows: ScreenedCsr, queries: ScreenedCsr, heaps: Heaps) -> None:
        tasks = -(-len(queries.screened.norms) // (VECTOR_BYTES // 8))
        cost = tasks * (rows.screened.csr.indptr[-1] + 10.0 * self.n_rows)
        scan_sparse(tasks, self._metric, rows, queries, heaps, cost=cost)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        Q = Q if sparse.issparse(Q) else sparse.csr_array(Q)
        if Q.shape[1] <= _CACHED_FEATURES:
            self._scan(self._rows, self._prepare(Q), heaps)
            return
        for batch, part in batches(Q, heaps, _BATCH):
            self._scan(*_on_shared_features(self._rows, self._prepare(batch)), part)
