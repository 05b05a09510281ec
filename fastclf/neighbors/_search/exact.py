"""Exact searches, one class for each way in which rows or distances are given."""

import abc
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Csr, Matrix, as_csr, frozen
from fastclf._core.fitted_state import derived
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._pairwise.panels import Sparse
from fastclf.neighbors._search.embedding import Embedding, choose_embedding
from fastclf.neighbors._search.index import Index, choose_leaf_size
from fastclf.neighbors._search.loops.brute_force import GROUP, compare, select
from fastclf.neighbors._search.loops.distance import COSINE, EUCLIDEAN, MANHATTAN, MINKOWSKI, Metric
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, new_heaps, sort_heaps
from fastclf.neighbors._search.loops.sparse_scan import SparseRows, scan_sparse
from fastclf.neighbors._search.metrics import unit_rows

_BATCH = 1 << 23  # Numbers in a batch of queries, or of their distances.
_NO_LISTS = np.empty((0, 0), np.int64)
_FREE_QUERIES = 8  # Building an index costs about as much as this many queries without one.
_SCANNED_QUERIES = 256  # Likewise for a projection, against full scans.
_LONG_ROWS = 100
_SMALL_JOB = 2e6  # Features compared in the time that it takes to set up any index.
_PATIENCE = 256


class Searcher(abc.ABC):
    """Finds training rows in the order of a stable sort of their distances."""

    @abc.abstractmethod
    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        """Offer each query's heap every row that belongs in it."""

    def nearest(self, Q: Matrix, k: int) -> tuple[Array, Array]:
        """Return the distances and the numbers of each query's k nearest rows."""
        heaps = new_heaps(np.full(Q.shape[0], k))
        self.fill(Q, heaps)
        sort_heaps(heaps)
        return heaps.distances.reshape(-1, k), heaps.rows.reshape(-1, k)

    def within(self, Q: Matrix, radii: Array) -> tuple[Array, Array, Array]:
        """Return the distances, rows and row pointers of all rows within each query's radius."""
        # Count first, so that no more memory is taken than the result needs.
        counted = new_heaps(np.ones(Q.shape[0], np.int64), radii, counting=True)
        self.fill(Q, counted)
        heaps = new_heaps(np.maximum(counted.counts, 1), radii)
        self.fill(Q, heaps)
        sort_heaps(heaps)
        real = heaps.rows != VACANT
        return heaps.distances[real], heaps.rows[real], np.append(0, counted.counts.cumsum())


def without_self(distances: Array, rows: Array, queries: Array) -> tuple[Array, Array]:
    """Drop each training row from its own neighbours, or the last if its copies crowded it out."""
    others = rows != queries[:, None]
    others[others.all(axis=1), -1] = False
    return distances[others].reshape(len(rows), -1), rows[others].reshape(len(rows), -1)


def dense_batches(Q: Matrix, heaps: Heaps, row_size: int) -> Any:
    """Yield dense batches of queries, each with its own part of the heaps."""
    step = 1 + _BATCH // row_size
    for first in range(0, Q.shape[0], step):
        rows, starts = Q[first : first + step], heaps.starts[first : first + step + 1]
        own = slice(starts[0], starts[-1])
        counts = heaps.counts[first : first + step]
        part = Heaps(starts - starts[0], heaps.distances[own], heaps.rows[own], counts)
        yield frozen(rows.toarray() if sparse.issparse(rows) else rows), part


def search_again(
    fill: Callable[[Array, Heaps], None], Q: Array, heaps: Heaps, queries: Array
) -> None:
    """Start some queries afresh, within the bounds that they have reached."""
    if not len(queries):
        return
    starts, counting = heaps.starts[queries], len(heaps.counts) > 0
    sizes = heaps.starts[queries + 1] - starts
    fresh = new_heaps(sizes, heaps.distances[starts], counting)
    fill(frozen(Q[queries]), fresh)
    places = np.repeat(starts - fresh.starts[:-1], sizes) + np.arange(len(fresh.rows))
    heaps.distances[places], heaps.rows[places] = fresh.distances, fresh.rows
    if counting:
        heaps.counts[queries] = fresh.counts


class DenseSearcher(Searcher):
    """Searches dense rows, through indexes that are built when they are first worth their cost.

    A query that raises too many false alarms moves on to a sharper screen: from the projection to
    all the features in float32, and from there to float64.
    """

    def __init__(self, metric: Metric, X: Array) -> None:
        self.metric, self.X = metric, frozen(X)
        self._served = 0

    def _index(self, embedding: Embedding, patience: int) -> Index:
        return Index(embedding, self.X, choose_leaf_size(len(self.X), embedding.depth), patience)

    @derived
    def _projected(self) -> Index | None:
        embedding = choose_embedding(self.metric, self.X)
        return self._index(embedding, _PATIENCE + len(self.X) // 8) if embedding.projected else None

    @derived
    def _single(self) -> Index:
        return self._index(Embedding(self.metric, self.X), _PATIENCE)

    @derived
    def _double(self) -> Index:
        return self._index(Embedding(self.metric, self.X, np.float64), VACANT)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        self._served += Q.shape[0]
        fill = self._fill_indexed if self._index_pays(Q.shape[0]) else self._fill_directly
        for rows, part in dense_batches(Q, heaps, self.X.shape[1]):
            fill(rows, part)

    def _index_pays(self, n_queries: int) -> bool:
        """Say whether all the queries so far would repay building an index, and these using it."""
        (n, d), (kind, _, factor) = self.X.shape, self.metric
        if kind == EUCLIDEAN and not len(factor):
            free, cost = _FREE_QUERIES, n * (d + 16)
        else:
            free, cost = 0, n * (d * (max(len(factor), 1) + (100 if kind == MINKOWSKI else 4)) + 16)
        return self._served > max(free, _SMALL_JOB / cost) and n_queries * cost > _SMALL_JOB / 16

    def _fill_directly(self, Q: Array, heaps: Heaps) -> None:
        tasks, order = -(-len(Q) // GROUP), np.arange(len(Q))
        compare(tasks, self.metric, self.X, Q, order, _NO_LISTS, heaps, cost=len(Q) * self.X.size)

    def _fill_indexed(self, Q: Array, heaps: Heaps) -> None:
        (n, d), k = self.X.shape, len(heaps.rows) // len(Q)
        # About k ln(n / k) rows enter a heap only to leave it. Measuring one costs 60 scanned rows.
        wasteful = d >= _LONG_ROWS and 60 * k * math.log(n / k) > n / 3
        if self._served > _SCANNED_QUERIES and 100 * k < n and self._projected is not None:
            search_again(self._fill_single, Q, heaps, self._projected.fill(Q, heaps))
        elif wasteful and heaps.distances[0] == np.inf and not len(heaps.counts):
            search_again(self._fill_single, Q, heaps, self._single.fill_by_shortlist(Q, heaps, k))
        else:
            self._fill_single(Q, heaps)

    def _fill_single(self, Q: Array, heaps: Heaps) -> None:
        search_again(self._fill_double, Q, heaps, self._single.fill(Q, heaps))

    def _fill_double(self, Q: Array, heaps: Heaps) -> None:
        self._double.fill(Q, heaps)


class SparseSearcher(Searcher):
    """Searches CSR rows."""

    def __init__(self, metric: Metric, X: Matrix) -> None:
        self._metric = metric
        # Each panel has a table over the features. Hashed features would make it huge.
        self._used = np.unique(X.indices) if X.shape[1] > X.nnz else None
        self._rows = self._prepare(X)

    def _prepare(self, X: Matrix) -> SparseRows:
        kind, lengths = self._metric.kind, np.diff(X.indptr)
        csr, longest = as_csr(unit_rows(X) if kind == COSINE else X), int(lengths.max())
        with np.errstate(over="ignore"):
            terms = abs(csr.data) if kind == MANHATTAN else csr.data**2
        sums = np.bincount(np.repeat(np.arange(len(lengths)), lengths), terms, len(lengths))
        norms = np.where(sums < 1e280, 1.0 if kind == COSINE else sums, np.nan) * (1 - 1e-9)
        if self._used is not None:  # All the features that no training row has share a number.
            ranks = np.searchsorted(self._used, csr.indices)
            ranks[np.append(self._used, -1)[ranks] != csr.indices] = len(self._used)
            csr = Csr(csr.data, frozen(ranks, np.int32), csr.indptr, len(self._used) + 1)
        return SparseRows(as_csr(X), Sparse(frozen(norms), csr, longest))

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        queries = self._prepare(Q if sparse.issparse(Q) else sparse.csr_array(Q))
        tasks = -(-Q.shape[0] // (VECTOR_BYTES // 8))
        cost = tasks * (len(self._rows.given.data) + 10.0 * len(self._rows.given.indptr))
        scan_sparse(tasks, self._metric, self._rows, queries, heaps, cost=cost)


class PrecomputedSearcher(Searcher):
    """Searches rows of distances. In a sparse row, only the stored entries are candidates."""

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        if not sparse.issparse(Q):
            select(len(Q), frozen(Q), heaps, cost=Q.size)
            return
        lengths = np.diff(Q.indptr)
        stored = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        distances, columns = np.full(stored.shape, np.nan), np.zeros(stored.shape, np.int64)
        distances[stored], columns[stored] = Q.data, Q.indices
        self.fill(distances, heaps)
        real = heaps.rows != VACANT
        queries = np.repeat(np.arange(len(lengths)), np.diff(heaps.starts))
        heaps.rows[real] = columns[queries[real], heaps.rows[real]]

    def nearest(self, Q: Matrix, k: int) -> tuple[Array, Array]:
        if sparse.issparse(Q) and (fewest := np.diff(Q.indptr).min()) < k:
            raise ValueError(
                f"{k} neighbors per sample are required, but a row of the precomputed graph "
                f"stores only {fewest}. Lower n_neighbors, or recompute the graph with more."
            )
        return super().nearest(Q, k)


class ScipySearcher(Searcher):
    """Searches by a function of the user's, or by a metric that only SciPy has."""

    def __init__(self, metric: Any, params: dict, X: Array) -> None:
        self._metric, self._params, self._X = metric, params, X

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        from scipy.spatial.distance import cdist  # Few need it, and it is slow to import.

        for rows, part in dense_batches(Q, heaps, 8 * max(self._X.shape)):
            distances = cdist(rows, self._X, self._metric, **self._params)
            if np.isnan(distances).any():
                raise ValueError(f"The metric {self._metric!r} gave NaN for some pair of rows.")
            select(len(rows), frozen(distances), part, cost=distances.size)
