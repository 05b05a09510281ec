"""An inverted file: rows grouped into k-means cells, of which a query scans only the nearest."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._search.embedding import Embedding, as_panels, find_projection
from fastclf.neighbors._search.index import pack_cells, query_block_size, scan_cost
from fastclf.neighbors._search.loops.cells import CHUNK, Centres, rank_cells
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, ScanState, Screen
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, NeighborTable, starts_of
from fastclf.neighbors._search.loops.one_query import ALIGNMENT, PackedFile, answer
from fastclf.neighbors._search.loops.traversal import probe

_ROWS_PER_CENTRE, _ITERATIONS = 40, 6
_UNSEEN = 4000
_BATCH = 1 << 21  # Numbers that are embedded at a time, only to find their rows' cells.
_QUERY_BLOCK = 240


class Cells(NamedTuple):
    """All that is learnt from the rows. It does not depend on the processor, and is saved."""

    origin: Array
    scale: float
    basis: Array  #: These three fix the embedding, in which the centres lie.
    centres: Array
    cell_of: Array
    unseen: Array  #: Rows that k-means has not seen, in random order.


def _pack_centres(embedding: Embedding, centres: Array) -> Centres:
    expanded = embedding.screen(VACANT).shrink > 0
    panels = as_panels(-2 * centres if expanded else centres)
    offsets = np.full(len(panels) // embedding.depth, np.inf, np.float32)
    offsets[: len(centres)] = np.einsum("ij,ij->i", centres, centres) if expanded else 0
    return Centres(panels, offsets, expanded)


def _nearest_cells(centres: Centres, embedded: Array, count: int) -> Array:
    n, cells = len(embedded), np.empty((len(embedded), count), np.int64)
    cost = n * (0.02 * len(centres.panels) + 0.05 * count * len(centres.offsets))
    rank_cells(-(-n // CHUNK), centres, embedded, cells, cost=cost)
    return cells


def _k_means(embedding: Embedding, sample: Array, n_cells: int) -> Array:
    centres, n = sample[:n_cells].copy(), len(sample)
    for _ in range(_ITERATIONS):
        cells = _nearest_cells(_pack_centres(embedding, centres), sample, 1)[:, 0]
        members = sparse.csc_array((np.ones(n, np.float32), cells, np.arange(n + 1)), (n_cells, n))
        sizes = np.bincount(cells, minlength=n_cells)[:, None]
        np.divide(members @ sample, sizes, out=centres, where=sizes > 0)
    return centres


class InvertedFile:
    """Rows that are packed cell by cell."""

    def __init__(self, embedding: Embedding, points: EmbeddedRows, cells: Cells) -> None:
        self.embedding, self.cells, self.X = embedding, cells, points.X
        centres, n_cells = _pack_centres(embedding, cells.centres), len(cells.centres)
        edges = starts_of(np.bincount(cells.cell_of, minlength=n_cells))
        order = np.argsort(cells.cell_of.astype(np.min_scalar_type(n_cells)), kind="stable")
        rows = pack_cells(embedding, points, order, edges)
        self._packed = PackedFile(
            embedding.metric, embedding.centring, embedding.axes, centres, *rows
        )
        self._screen = embedding.screen(VACANT)._replace(slack=0.0)

    @classmethod
    def train(cls, metric: Metric, X: Array, seed: int) -> Self:
        """Choose an embedding, and group the rows."""
        embedding, n = find_projection(metric, X) or Embedding(metric, X), len(X)
        points, step = embedding.for_packing(X), 1 + _BATCH // embedding.depth

        def embedded(rows: Array | slice) -> Array:
            return points.embedded[rows] if len(points.embedded) else embedding(X[rows]).embedded

        # A query scans c centres and some cells of n / c rows, which is least for c near sqrt(n).
        shuffled, n_cells = np.random.default_rng(seed).permutation(n), int(math.sqrt(n))
        sample = shuffled[n // 2 :][: n_cells * _ROWS_PER_CENTRE]
        centres = _k_means(embedding, embedded(sample), n_cells)
        packed, parts = _pack_centres(embedding, centres), range(0, n, step)
        homes = [_nearest_cells(packed, embedded(slice(at, at + step)), 1)[:, 0] for at in parts]
        cell_of = np.concatenate(homes).astype(np.int32)
        (origin, scale, *_), unseen = embedding.centring, shuffled[: min(n // 2, _UNSEEN)].copy()
        cells = Cells(origin, scale, embedding.basis, centres, cell_of, unseen)
        return cls(embedding, points, cells)

    @classmethod
    def restore(cls, metric: Metric, X: Array, cells: Cells) -> Self:
        """Pack rows whose cells are known."""
        embedding = Embedding(metric, X)
        embedding.centring = embedding.centring._replace(
            centre=frozen(cells.origin), scale=cells.scale
        )
        if len(cells.basis):
            embedding.use_basis(cells.basis)
        return cls(embedding, embedding.for_packing(X), cells)

    def nearest_cells(self, queries: EmbeddedRows, count: int) -> Array:
        """Return each query's nearest cells, in order."""
        return _nearest_cells(self._packed.centres, queries.embedded, count)

    def scan(self, screen: Screen, queries: EmbeddedRows, cells: Array, heaps: Heaps) -> ScanState:
        """Fill the heaps from the cells that are listed for each query."""
        n, (metric, *_, panels, edges) = len(cells), self._packed
        search = ScanState(metric, screen, panels, queries, heaps, np.zeros(n, np.int64))
        cost = scan_cost(search, cells.shape[1] * len(self.X) / len(self.cells.centres))
        # Queries of one cell share a task, so the rows that they scan stay in the cache.
        order, size = cells[:, 0].argsort(), query_block_size(n, _QUERY_BLOCK, cost)
        probe(-(-n // size), search, edges, cells, order, size, cost=cost)
        return search

    def scan_roughly(
        self, queries: EmbeddedRows, cells: Array, heaps: Heaps, listed: int, measured: bool = True
    ) -> None:
        """Fill empty heaps from shortlists of the rows that seem nearest. This spoils `queries`."""
        if self.embedding.projected:
            # The lower bound has what is left of two rows point the same way, and it seldom does.
            # An estimate ranks rows better. The old norm only adds a constant to a query's values.
            queries.embedded[:, -1] *= ALIGNMENT
        self.scan(self._screen._replace(ranked=listed, measured=measured), queries, cells, heaps)

    def answer_one(self, Q: Array, k: int, n_cells: int, listed: int) -> NeighborTable | None:
        """Do all of the above for a single query. Return None if its cells have under k rows."""
        table = NeighborTable(np.empty((1, k)), np.empty((1, k), np.int64))
        screen = self._screen._replace(ranked=listed)
        return table if answer(self._packed, screen, frozen(Q), n_cells, table) else None
