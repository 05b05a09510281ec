"""Exact searches, one class for each way in which rows or distances are given."""

import abc
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Csr, Matrix, as_csr, frozen
from fastclf._core.fitted_state import derived
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._pairwise.panels import Sparse
from fastclf.neighbors._search.costs import SearchCosts
from fastclf.neighbors._search.embedding import Embedding, find_projection
from fastclf.neighbors._search.index import KdIndex, choose_leaf_size
from fastclf.neighbors._search.loops.brute_force import compare_all, select, select_stored
from fastclf.neighbors._search.loops.distance import COSINE, HAMMING, MANHATTAN, Metric
from fastclf.neighbors._search.loops.heap import (
    VACANT,
    Heaps,
    Neighborhoods,
    NeighborTable,
    new_heaps,
    new_lists,
    sorted_table,
)
from fastclf.neighbors._search.loops.neighborhoods import join_lists, range_edges
from fastclf.neighbors._search.loops.shortlist import MAX_ROWS
from fastclf.neighbors._search.loops.sparse_scan import ScreenedCsr, scan_sparse
from fastclf.neighbors._search.metrics import unit_rows

_BATCH = 1 << 23  # Numbers in a batch of queries, or of their distances.
_LISTED, _LEAST_ROOM = 1 << 20, 64  # Neighbours in a batch of lists, and in one list.
_SCANNED_QUERIES = 256  # Finding a projection costs about as much as this many full scans.
_LONGEST_SHORTLIST = 300  # Beyond this a radius is quicker, by `neighbors.generated.Counts`.
# Among every (k / 32)-th row, the 49th nearest is beyond the k-th of all but for 1 query in 300,
# and it is as seldom beyond the (2.3 k)-th.
_SAMPLED, _SAMPLE_RANK, _ROOM = 32, 49, 2.3
_PATIENCE = 256  # False alarms after which a sharper screen is likely to be cheaper.


class Searcher(abc.ABC):
    """Finds training rows in the order of a stable sort of their distances."""

    n_rows: int

    @abc.abstractmethod
    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        """Offer each query's heap every row that belongs in it."""

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        """Return the distances and the numbers of each query's k nearest rows.

        If `rough`, the rows are the same, but their order and their distances mean nothing.
        """
        heaps = new_heaps(np.full(Q.shape[0], k), rough=rough)
        self.fill(Q, heaps)
        return sorted_table(heaps, k)

    def within(self, Q: Matrix, radii: Array, rough: bool = False) -> Iterator[Neighborhoods]:
        """Yield the rows within each query's radius, for one range of queries after another.

        They come nearest first, unless `rough`, as in `nearest`.
        """
        # A full list only counts on, and its query is searched again with the room that it needs.
        # So sparse neighbourhoods cost one search, and dense ones are measured once.
        for first in range(0, Q.shape[0], _LISTED // _LEAST_ROOM):
            own = slice(first, first + _LISTED // _LEAST_ROOM)
            room = min(_LISTED // len(radii[own]), _LEAST_ROOM + self.n_rows // 32)
            lists = new_lists(np.full(len(radii[own]), room), radii[own], rough)
            self.fill(Q[own], lists)
            for start, stop in itertools.pairwise(range_edges(lists.counts, _LISTED)):
                queries = np.arange(start, stop)
                full = queries[lists.counts[queries] >= room]
                longer = self._list_all(
                    Q[first + full], lists.counts[full], radii[first + full], rough
                )
                yield join_lists(lists, queries, longer, sort=not rough)

    def _list_all(self, Q: Matrix, counts: Array, radii: Array, rough: bool) -> Heaps:
        """Search with room for these counts, or for more if another screen passes more."""
        lists = new_lists(counts + 1, radii, rough)
        if len(counts):
            self.fill(Q, lists)
        if (lists.counts <= counts).all():
            return lists
        return self._list_all(Q, np.maximum(counts, lists.counts), radii, rough)


def dense_batches(Q: Matrix, heaps: Heaps, row_size: int) -> Iterator[tuple[Array, Heaps]]:
    """Yield dense batches of queries, each with its own part of the heaps."""
    step = 1 + _BATCH // row_size
    if Q.shape[0] <= step and type(Q) is np.ndarray:
        yield frozen(Q), heaps
        return
    for first in range(0, Q.shape[0], step):
        rows, starts = Q[first : first + step], heaps.starts[first : first + step + 1]
        own = slice(starts[0], starts[-1])
        counts = heaps.counts[first : first + step]
        part = Heaps(starts - starts[0], heaps.distances[own], heaps.rows[own], counts, heaps.rough)
        yield frozen(rows.toarray() if sparse.issparse(rows) else rows), part


def search_again(
    fill: Callable[[Array, Heaps], None], Q: Array, heaps: Heaps, queries: Array
) -> None:
    """Start some queries afresh, within the bounds that they have reached."""
    if not len(queries):
        return
    starts, counting = heaps.starts[queries], len(heaps.counts) > 0
    sizes = heaps.starts[queries + 1] - starts
    fresh = (new_lists if counting else new_heaps)(sizes, heaps.distances[starts], heaps.rough)
    fill(frozen(Q[queries]), fresh)
    places = np.repeat(starts - fresh.starts[:-1], sizes) + np.arange(len(fresh.rows))
    heaps.distances[places], heaps.rows[places] = fresh.distances, fresh.rows
    if counting:
        heaps.counts[queries] = fresh.counts


class DenseSearcher(Searcher):
    """Searches float32 or float64 rows, through indexes that are built once they repay their cost.

    A query that raises too many false alarms moves on to a sharper screen: from the projection to
    all the features in float32, and from there to float64.
    """

    def __init__(self, metric: Metric, X: Array) -> None:
        self.metric, self.X = metric, frozen(X, X.dtype)
        self.n_rows, self._served, self._costs = len(X), 0, SearchCosts(metric, *X.shape)

    def _index(self, embedding: Embedding, patience: int) -> KdIndex:
        return KdIndex(embedding, self.X, choose_leaf_size(len(self.X), embedding.depth), patience)

    @derived
    def _projected(self) -> KdIndex | None:
        embedding = find_projection(self.metric, self.X)
        return self._index(embedding, _PATIENCE + len(self.X) // 8) if embedding else None

    @derived
    def _single(self) -> KdIndex:
        return self._index(Embedding(self.metric, self.X), _PATIENCE)

    @derived
    def _double(self) -> KdIndex:
        return self._index(Embedding(self.metric, self.X, np.float64), VACANT)

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        # Sampling costs about a 50th as much for each number as a heap does for each neighbour.
        step = k // _SAMPLED
        if k <= _LONGEST_SHORTLIST or 50 * Q.shape[0] * k * step < self.X.size:
            return super().nearest(Q, k, rough)
        heaps = new_heaps(np.full(Q.shape[0], k))
        sample = DenseSearcher(self.metric, self.X[::step])
        # The lists and their sorted copy take about 12 numbers for each neighbour.
        for rows, part in dense_batches(Q, heaps, self.X.shape[1] + 12 * k):
            radii = np.full(len(rows), np.inf)
            if sample.n_rows > _SAMPLE_RANK:
                radii = sample.nearest(rows, _SAMPLE_RANK).distances[:, -1]
            search_again(self.fill, rows, part, self._fill_from_lists(rows, part, radii))
        return sorted_table(heaps, k)

    def _fill_from_lists(self, Q: Array, heaps: Heaps, radii: Array) -> Array:
        """Fill large heaps by sorting the rows within some radii, which takes linear time.

        Return the queries whose radii held too few rows, or too many.
        """
        k = heaps.wanted()
        room = 1 + min(int(_ROOM * k), self.n_rows)
        lists = new_lists(np.full(len(Q), room), radii)
        self._fill_single(Q, lists)
        served = (k <= lists.counts) & (lists.counts < room)
        none = new_lists(np.zeros(0, np.int64), radii[:0])
        found = join_lists(lists, served.nonzero()[0], none, sort=True)
        places = found.starts[:-1, None] + np.arange(k)[::-1]  # Descending order is a heap's order.
        heaps.distances.reshape(-1, k)[served] = found.distances.take(places)
        heaps.rows.reshape(-1, k)[served] = found.rows.take(places)
        return (~served).nonzero()[0]

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        self._served += Q.shape[0]
        # A projection's false alarms grow with k, so it is kept for the nearest 1% of the rows.
        few = 100 * heaps.wanted() < len(self.X)
        projected = self._projected if self._served > _SCANNED_QUERIES and few else None
        for rows, part in dense_batches(Q, heaps, self.X.shape[1]):
            if projected:
                search_again(self._fill_single, rows, part, projected.fill(rows, part))
            else:
                self._fill_single(rows, part, self._shortlist_pays(part))

    def _shortlist_pays(self, heaps: Heaps) -> bool:
        if len(heaps.counts) or heaps.distances[0] < np.inf or len(self.X) > MAX_ROWS:
            return False
        # A heap of one or two rows is as quick, unless the shortlist need measure nothing.
        least = 1 if heaps.rough else 3
        # Hamming distances tie too often.
        return least <= heaps.wanted() <= _LONGEST_SHORTLIST and self.metric.kind != HAMMING

    def _fill_single(self, Q: Array, heaps: Heaps, shortlist: bool = False) -> None:
        if self._costs.index_pays("float32", heaps, shortlist):
            sharper = self._fill_single if shortlist else self._fill_double
            search_again(sharper, Q, heaps, self._single.fill(Q, heaps, shortlist))
        else:
            self._fill_directly(Q, heaps)

    def _fill_double(self, Q: Array, heaps: Heaps) -> None:
        if self._costs.index_pays("float64", heaps):
            self._double.fill(Q, heaps)
        else:
            self._fill_directly(Q, heaps)

    def _fill_directly(self, Q: Array, heaps: Heaps) -> None:
        compare_all(self.metric, self.X, Q, heaps, self._costs.direct(heaps))


class SparseSearcher(Searcher):
    """Searches CSR rows."""

    def __init__(self, metric: Metric, X: Matrix) -> None:
        self._metric, self.n_rows = metric, X.shape[0]
        # Each panel has a table over the features. Hashed features would make it huge.
        self._used = np.unique(X.indices) if X.shape[1] > X.nnz else None
        self._rows = self._prepare(X)

    def _prepare(self, X: Matrix) -> ScreenedCsr:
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
        return ScreenedCsr(as_csr(X), Sparse(frozen(norms), csr, longest))

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        queries = self._prepare(Q if sparse.issparse(Q) else sparse.csr_array(Q))
        tasks = -(-Q.shape[0] // (VECTOR_BYTES // 8))
        cost = tasks * (len(self._rows.given.data) + 10.0 * len(self._rows.given.indptr))
        scan_sparse(tasks, self._metric, self._rows, queries, heaps, cost=cost)


class PrecomputedSearcher(Searcher):
    """Searches rows of distances. In a sparse row, only the stored entries are candidates."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        if sparse.issparse(Q):
            select_stored(Q.shape[0], as_csr(Q), heaps, cost=10.0 * Q.nnz)
        else:
            select(len(Q), frozen(Q), heaps, cost=Q.size)

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        if sparse.issparse(Q) and (fewest := np.diff(Q.indptr).min()) < k:
            raise ValueError(
                f"{k} neighbors per sample are required, but a row of the precomputed graph "
                f"stores only {fewest}. Lower n_neighbors, or recompute the graph with more."
            )
        return super().nearest(Q, k)


class ScipySearcher(Searcher):
    """Searches by a function of the user's, or by a metric that only SciPy has."""

    def __init__(self, metric: Any, params: dict, X: Array) -> None:
        self._metric, self._params, self._X, self.n_rows = metric, params, frozen(X), len(X)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        from scipy.spatial.distance import cdist  # Few need it, and it is slow to import.

        for rows, part in dense_batches(Q, heaps, 8 * max(self._X.shape)):
            distances = cdist(rows, self._X, self._metric, **self._params)
            if np.isnan(distances).any():
                raise ValueError(f"The metric {self._metric!r} gave NaN for some pair of rows.")
            select(len(rows), frozen(distances), part, cost=distances.size)
