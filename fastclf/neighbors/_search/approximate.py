"""Approximate search: an inverted file that measures its own recall.

Rows are grouped into k-means cells. A query scans its nearest cells in the embedding, keeps a
shortlist, and ranks that by true distances. How many cells and how long a list is decided on
training rows that k-means never saw, by the cheapest pair that reaches the recall asked for.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf.neighbors._search.embedding import choose_embedding
from fastclf.neighbors._search.exact import (
    DenseSearcher,
    Searcher,
    dense_batches,
    search_again,
)
from fastclf.neighbors._search.index import (
    build_tree,
    pack_cells,
    query_block_size,
    scan_cost,
    search_tree,
)
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, Panels, ScanState, Screen
from fastclf.neighbors._search.loops.distance import COSINE
from fastclf.neighbors._search.loops.heap import (
    VACANT,
    Heaps,
    NeighborTable,
    new_heaps,
    sorted_table,
)
from fastclf.neighbors._search.loops.neighborhoods import without_self
from fastclf.neighbors._search.loops.traversal import probe

_MIN_ROWS, _MIN_FEATURES = 2000, 8  # Below either, the exact search is as fast.
_ROWS_PER_CENTRE, _ITERATIONS = 40, 6
_QUERY_BLOCK = 240
_CALIBRATION_WORK = 4 * 10**9  # Multiply-adds that may go to a sample larger than the least.
_ALIGNMENT = 0.7  # The cosine that two rows' remainders are taken to have.
_LIST_FACTORS = (1, 1.25, 1.5, 2, 3, 4, 6)


class ProbePlan(NamedTuple):
    """How to search for some number of neighbours. Without cells, the search is exact."""

    n_cells: int = 0
    listed: int = 0
    recall: float = 1.0


def worth_approximating(exact: DenseSearcher) -> bool:
    """Say whether an inverted file can gain anything with this metric and this shape of data."""
    (n, d), (kind, _, factor) = exact.X.shape, exact.metric
    return kind <= COSINE and not len(factor) and n >= _MIN_ROWS and d > _MIN_FEATURES


def _subset(points: EmbeddedRows, rows: Array) -> EmbeddedRows:
    """Take embedded rows. Their originals are left out, as only an exact screen reads those."""
    return EmbeddedRows(points.X[:0], points.embedded[rows], points.norms[rows])


def _damp_remainder(queries: EmbeddedRows) -> EmbeddedRows:
    """Turn the projection's lower bound into an estimate, which ranks rows better.

    The bound assumes that what is left of two rows points the same way, and it seldom does.
    """
    embedded = queries.embedded.copy()
    embedded[:, -1] *= _ALIGNMENT
    return EmbeddedRows(queries.X, embedded, np.einsum("ij,ij->i", embedded, embedded))


class ApproximateSearcher(Searcher):
    """Finds a given share of the nearest rows. A search by radius stays exact."""

    def __init__(self, exact: DenseSearcher, recall: float, seed: int) -> None:
        self._exact, self._recall, self.n_rows = exact, recall, exact.n_rows
        self._embedding = choose_embedding(exact.metric, exact.X)
        self._screen = self._embedding.screen(VACANT)._replace(slack=0.0, measured=False)
        self._plans: dict[int, ProbePlan] = {}
        points, n = self._embedding(exact.X), len(exact.X)
        # A query scans c centres and some cells of n / c rows, which is least for c near sqrt(n).
        shuffled, n_cells = np.random.default_rng(seed).permutation(n), int(math.sqrt(n))
        self._unseen = shuffled[: n // 2][:4000].copy()
        self._centres = self._k_means(
            _subset(points, shuffled[n // 2 :][: n_cells * _ROWS_PER_CENTRE]), n_cells
        )
        self._cell_of = self._nearest_cells(self._centres, points, 1)[:, 0]
        edges = np.append(0, np.bincount(self._cell_of, minlength=n_cells).cumsum())
        order = np.argsort(self._cell_of.astype(np.min_scalar_type(n_cells)), kind="stable")
        self._panels, self._edges = pack_cells(points, order, edges)

    def _search(self, screen: Screen, panels: Panels, queries: EmbeddedRows, k: int) -> ScanState:
        n = len(queries.norms)
        heaps, alarms = new_heaps(np.full(n, k)), np.zeros(n, np.int64)
        screen = screen if screen.measured else screen._replace(ranked=k)
        return ScanState(self._exact.metric, screen, panels, queries, heaps, alarms)

    def _nearest_cells(self, centres: Array, points: EmbeddedRows, count: int) -> Array:
        originals = centres.astype(np.float64)
        norms = np.einsum("ij,ij->i", centres, centres)
        originals.flags.writeable = False
        panels, tree = build_tree(EmbeddedRows(originals, centres, norms), len(centres))
        search = self._search(self._screen, panels, points, count)
        search_tree(search, tree)
        return sorted_table(search.heaps, count).rows

    def _k_means(self, sample: EmbeddedRows, n_cells: int) -> Array:
        centres, n = sample.embedded[:n_cells].copy(), len(sample.norms)
        for _ in range(_ITERATIONS):
            cells = self._nearest_cells(centres, sample, 1)[:, 0]
            members = sparse.csc_array(
                (np.ones(n, np.float32), cells, np.arange(n + 1)), (n_cells, n)
            )
            sizes = np.bincount(cells, minlength=n_cells)[:, None]
            np.divide(members @ sample.embedded, sizes, out=centres, where=sizes > 0)
        return centres

    def _probe(
        self, screen: Screen, queries: EmbeddedRows, cells: Array, k: int
    ) -> tuple[ScanState, Array]:
        """Scan the cells listed for each query. Also return the order that keeps caches warm."""
        if self._embedding.projected and (screen.ranked or not screen.measured):
            queries = _damp_remainder(queries)
        search = self._search(screen, self._panels, queries, k)
        cost = scan_cost(search, cells.shape[1] * self._edges[-1] / len(self._centres))
        order, size = np.argsort(cells[:, 0]), query_block_size(len(cells), _QUERY_BLOCK, cost)
        probe(-(-len(cells) // size), search, self._edges, cells, order, size, cost=cost)
        return search, order

    def _true_neighbors(self, queries: EmbeddedRows, cells: Array, k: int) -> NeighborTable:
        search, _ = self._probe(self._embedding.screen(len(self._exact.X) // 8), queries, cells, k)
        search_again(self._exact.fill, queries.X, search.heaps, search.abandoned())
        return sorted_table(search.heaps, k)

    def _places(self, queries: EmbeddedRows, cells: Array, truth: Array, listed: int) -> Array:
        """Return where each true neighbour stands on its query's shortlist, or `listed`."""
        search, _ = self._probe(self._screen, queries, cells, listed)
        lists = sorted_table(search.heaps, listed).rows
        n, owners = len(self._exact.X), np.arange(len(truth))[:, None]
        keys = (owners * (n + 1) + lists.clip(max=n)).ravel()
        order, wanted = keys.argsort(), owners * (n + 1) + truth
        at = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
        return np.where(keys[at] == wanted, at % listed, listed)

    def _calibrate(self, k: int) -> ProbePlan:
        n, d = self._exact.X.shape
        affordable = min(_CALIBRATION_WORK // (n * self._embedding.depth), 25_000 // k)
        rows, n_cells = self._unseen[: max(500, 5000 // k, affordable)], len(self._centres)
        queries = self._embedding(self._exact.X[rows])
        cells = self._nearest_cells(self._centres, queries, n_cells)
        truth = without_self(self._true_neighbors(queries, cells, k + 1), rows).rows
        ranks = np.take_along_axis(cells.argsort(axis=1), self._cell_of[truth], axis=1)
        # One place on each list goes to the query itself, which an unseen query does not have.
        lengths = [math.ceil(k * factor) + extra for extra, factor in enumerate(_LIST_FACTORS)]
        most = _cheapest(ranks, (1 + self._recall) / 2, n_cells).n_cells or n_cells
        places = self._places(queries, cells[:, :most].copy(), truth, lengths[-1] + 1)
        plans = [
            _cheapest(np.where(places <= listed, ranks, n_cells), self._recall, most)._replace(
                listed=listed
            )
            for listed in lengths
        ]
        # Estimated nanoseconds: a cell's rows pass the tile, as in `scan_cost`, and a listed row is
        # a cache miss and d terms added one by one. `neighbors.generated.Approximate` times this.
        per_cell, per_row = 0.012 * n / n_cells * (self._embedding.depth + 4), 0.7 * d + 60
        return min(
            (plan for plan in plans if plan.n_cells),
            key=lambda plan: plan.n_cells * per_cell + plan.listed * per_row,
            default=ProbePlan(),
        )

    def plan(self, k: int) -> ProbePlan:
        """Return the plan for k neighbours, which is calibrated when it is first needed."""
        if k not in self._plans:
            self._plans[k] = self._calibrate(k) if 20 * k < len(self._exact.X) else ProbePlan()
        return self._plans[k]

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        self._exact.fill(Q, heaps)

    def _fill_planned(self, plan: ProbePlan, Q: Array, heaps: Heaps) -> None:
        queries = self._embedding(Q)
        cells = self._nearest_cells(self._centres, queries, plan.n_cells)
        screen = self._screen._replace(ranked=plan.listed, measured=True)
        search, _ = self._probe(screen, queries, cells, heaps.wanted())
        heaps.distances[:], heaps.rows[:] = search.heaps.distances, search.heaps.rows
        search_again(self.fill, Q, heaps, np.flatnonzero(heaps.rows[heaps.starts[:-1]] == VACANT))

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        if not (plan := self.plan(k)).n_cells:
            return self._exact.nearest(Q, k)
        heaps = new_heaps(np.full(Q.shape[0], k))
        for rows, part in dense_batches(Q, heaps, Q.shape[1] + 2 * (plan.n_cells + plan.listed)):
            self._fill_planned(plan, rows, part)
        return sorted_table(heaps, k)


def _cheapest(ranks: Array, recall: float, most: int) -> ProbePlan:
    """Return the fewest cells that reach a recall, given the rank of each true neighbour's cell.

    The mean must reach it, and four standard errors below the mean must be within 0.01 of it.
    """
    n, k = ranks.shape
    keys = np.arange(n)[:, None] * (most + 1) + ranks.clip(max=most)
    found = np.bincount(keys.ravel(), minlength=n * (most + 1)).reshape(n, -1)[:, :most]
    shares = found.cumsum(axis=1) / k
    mean, error = shares.mean(axis=0), shares.std(axis=0) / math.sqrt(n)
    enough = (mean >= recall) & (mean - 4 * error >= recall - 0.01)
    first = int(enough.argmax())
    return ProbePlan(first + 1, 0, float(mean[first])) if enough.any() else ProbePlan()
