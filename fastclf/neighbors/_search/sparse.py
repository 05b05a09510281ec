"""The exact search of CSR rows."""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Csr, Matrix, as_csr, frozen
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._pairwise.panels import Sparse
from fastclf.neighbors._search.exact import Searcher
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import Heaps
from fastclf.neighbors._search.loops.sparse_scan import (
    ScreenedCsr,
    add_norms,
    renumber,
    scan_sparse,
)


class SparseSearcher(Searcher):
    """Searches CSR rows."""

    def __init__(self, metric: Metric, X: Matrix) -> None:
        self._metric, self.n_rows, self._n_used = metric, X.shape[0], 0
        # Each panel has a table over the features. Hashed features would make it huge.
        n_lines = 1 << (X.nnz + X.nnz // 4).bit_length()
        self._numbers = np.zeros((n_lines, 2), np.int32) if X.shape[1] > X.nnz else None
        self._rows = self._prepare(X, learn=True)

    def _prepare(self, X: Matrix, learn: bool = False) -> ScreenedCsr:
        given = screened = as_csr(X)
        norms, longest = np.empty(X.shape[0]), int((given.indptr[1:] - given.indptr[:-1]).max())
        whole = add_norms(self._metric.kind, given, norms)
        if self._numbers is not None:
            numbers = np.empty(len(given.indices), np.int32)
            self._n_used = renumber(given.indices, self._numbers, self._n_used, learn, numbers)
            screened = Csr(given.data, frozen(numbers, np.int32), given.indptr, self._n_used + 1)
        return ScreenedCsr(given, Sparse(frozen(norms), screened, longest), whole)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        queries = self._prepare(Q if sparse.issparse(Q) else sparse.csr_array(Q))
        tasks = -(-Q.shape[0] // (VECTOR_BYTES // 8))
        cost = tasks * (len(self._rows.given.data) + 10.0 * self.n_rows)
        scan_sparse(tasks, self._metric, self._rows, queries, heaps, cost=cost)
