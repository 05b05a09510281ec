"""What every search offers, and the exact searches of dense rows and of given distances."""

import abc
import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, as_csr, frozen
from fastclf._core.fitted_state import derived
from fastclf.neighbors._search.costs import HEADROOM, SearchCosts
from fastclf.neighbors._search.embedding import Embedding, find_projection
from fastclf.neighbors._search.index import KdIndex, choose_leaf_size
from fastclf.neighbors._search.loops.brute_force import GROUP, compare_all, select, select_stored
from fastclf.neighbors._search.loops.distance import HAMMING, Metric
from fastclf.neighbors._search.loops.heap import (
    VACANT,
    Heaps,
    Neighborhoods,
    NeighborTable,
    new_heaps,
    new_lists,
    sorted_table,
)
from fastclf.neighbors._search.loops.neighborhoods import ResultMemory, join_lists, range_edges
from fastclf.neighbors._search.loops.shortlist import MAX_ROWS

_BATCH = 1 << 21  # Numbers in a batch of queries, or of their distances.
_LISTED, _LEAST_ROOM = 1 << 19, 64  # Neighbours in a batch of lists, and in one list.
_LEAST_QUERIES = 100  # A search for fewer costs more in Python than counting their rows first.
# Finding a projection costs about as much as this many full scans, and this many pairs of rows.
_SCANNED_QUERIES, _SCANNED_PAIRS = 256, 2_000_000
_LONGEST_SHORTLIST = 300  # Beyond this a radius is quicker, by `neighbors.generated.Counts`.
# Among every (k / 32)-th row, the 49th nearest is beyond the k-th of all but for 1 query in 300,
# and it is as seldom beyond the (2.3 k)-th.
_SAMPLED, _SAMPLE_RANK, _ROOM = 32, 49, 2.3
_AGAIN = 1 << 18  # Neighbours that are searched for again at once.
_PROBED, _WORTH_PROBING = 32, 1e7  # Rows, and the features of all pairs in a search by radius.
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
        if rough:
            return NeighborTable(heaps.distances.reshape(-1, k), heaps.rows.reshape(-1, k))
        return sorted_table(heaps, k)

    def within(
        self, Q: Matrix, radii: Array, rough: bool = False, kept: bool = False
    ) -> Iterator[Neighborhoods]:
        """Yield the rows within each query's radius, for one range of queries after another.

        They come nearest first, unless `rough`, as in `nearest`. If the caller says that all will
        be `kept`, they share their memory.
        """
        # A full list only counts on, and its query is searched again with the room that it needs.
        # So small neighbourhoods cost one search, and the largest are measured once.
        least, lists, longer = self._least_room(Q, radii), None, None
        likely = max(least, _LEAST_ROOM + self.n_rows // 32)
        for first in range(0, Q.shape[0], step := max(1, _LISTED // least)):
            own = slice(first, first + step)
            most = _LISTED // len(radii[own])
            room = self.n_rows + 1 if most > self.n_rows else min(most, likely)
            lists = new_lists(np.full(len(radii[own]), room), radii[own], rough, lists)
            self.fill(Q if len(lists.counts) == len(radii) else Q[own], lists)
            memory = ResultMemory(int(lists.counts.sum())) if kept else None
            # Only a second search needs a long range. A short one holds less memory.
            shares = np.where(lists.counts < room, HEADROOM * lists.counts, lists.counts)
            for start, stop in itertools.pairwise(range_edges(shares, _LISTED)):
                queries = np.arange(start, stop)
                full = queries[lists.counts[queries] >= room]
                longer = new_lists(lists.counts[full] + 1, radii[first + full], rough, longer)
                longer = self._list_all(Q[first + full], longer) if len(full) else longer
                yield join_lists(lists, queries, longer, not rough, memory)

    def _least_room(self, Q: Matrix, radii: Array) -> int:
        """Return the room that each list needs, even if fewer queries then share a search."""
        return min(_LEAST_ROOM, self.n_rows + 1)

    def _list_all(self, Q: Matrix, lists: Heaps) -> Heaps:
        """Fill these lists, or longer ones if another screen passes more rows."""
        self.fill(Q, lists)
        sizes, radii = np.diff(lists.starts), lists.distances[lists.starts[:-1]]
        if (lists.counts < sizes).all():
            return lists
        return self._list_all(Q, new_lists(np.maximum(sizes, lists.counts + 1), radii, lists.rough))


def batches(Q: Matrix, heaps: Heaps, step: int) -> Iterator[tuple[Matrix, Heaps]]:
    """Yield `step` queries at a time, with their own part of the heaps."""
    if Q.shape[0] <= step:
        yield Q, heaps
        return
    for first in range(0, Q.shape[0], step):
        rows, starts = Q[first : first + step], heaps.starts[first : first + step + 1]
        own, counts = slice(starts[0], starts[-1]), heaps.counts[first : first + step]
        yield (
            rows,
            Heaps(starts - starts[0], heaps.distances[own], heaps.rows[own], counts, heaps.rough),
        )


def dense_batches(Q: Matrix, heaps: Heaps, row_size: int) -> Iterator[tuple[Array, Heaps]]:
    """Yield `batches` as dense rows, if the work on each takes `row_size` numbers."""
    for rows, part in batches(Q, heaps, 1 + _BATCH // row_size):
        yield frozen(rows if isinstance(rows, np.ndarray) else rows.toarray()), part


def search_again(
    fill: Callable[[Array, Heaps], None], Q: Array, heaps: Heaps, queries: Array
) -> None:
    """Start some queries afresh, within the bounds that they have reached."""
    if not len(queries):
        return
    if len(queries) > 1 and len(queries) * heaps.wanted() > _AGAIN:
        for half in np.array_split(queries, 2):
            search_again(fill, Q, heaps, half)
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
    def _embedding(self) -> Embedding:
        return Embedding(self.metric, self.X)

    @derived
    def _single(self) -> KdIndex:
        return self._index(self._embedding, _PATIENCE)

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

    def _least_room(self, Q: Matrix, radii: Array) -> int:
        least = super()._least_room(Q, radii)
        if Q.shape[0] < GROUP or Q.shape[0] * self.X.size <= _WORTH_PROBING:
            return least
        rows = frozen(self.X[:: 1 + self.n_rows // _PROBED], self.X.dtype)
        some = np.arange(GROUP) * (Q.shape[0] // GROUP)
        lists = new_lists(np.ones(GROUP, np.int64), radii[some])
        for queries, part in dense_batches(Q[some], lists, self.X.shape[1]):
            compare_all(self.metric, rows, queries, part, 0.0)
        # A screen only adds to the work if it passes many rows, which must then be measured.
        self._costs.share_within = share = float(lists.counts.mean()) / len(rows)
        room = 1 + int(min(HEADROOM * share, 1) * self.n_rows)
        return max(least, room) if room * _LEAST_QUERIES <= _LISTED else least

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
        repaid = (self._served - _SCANNED_QUERIES) * len(self.X) > _SCANNED_PAIRS
        projected = self._projected if repaid and few else None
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
        if (path := self._costs.choose("float32", heaps, shortlist)) == "direct":
            self._fill_directly(Q, heaps)
            return
        index = self._single if path == "index" else KdIndex(self._embedding, self.X, 0, _PATIENCE)
        sharper = self._fill_single if shortlist else self._fill_double
        search_again(sharper, Q, heaps, index.fill(Q, heaps, shortlist))

    def _fill_double(self, Q: Array, heaps: Heaps) -> None:
        if self._costs.choose("float64", heaps) == "index":
            self._double.fill(Q, heaps)
        else:
            self._fill_directly(Q, heaps)

    def _fill_directly(self, Q: Array, heaps: Heaps) -> None:
        compare_all(self.metric, self.X, Q, heaps, self._costs.direct(heaps))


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
