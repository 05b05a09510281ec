"""Approximate search: an inverted file that knows its own recall.

A query scans its nearest cells in the embedding, keeps a shortlist, and ranks that by true
distances. How many cells and how long a list is decided by `calibration`.
"""

from typing import Any, Self

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf.neighbors._search.calibration import LEAST_SAMPLE, Calibration, ProbePlan
from fastclf.neighbors._search.exact import DenseSearcher, Searcher, dense_batches, search_again
from fastclf.neighbors._search.inverted_file import Cells, InvertedFile
from fastclf.neighbors._search.loops.distance import COSINE
from fastclf.neighbors._search.loops.heap import (
    VACANT,
    Heaps,
    NeighborTable,
    new_heaps,
    sorted_table,
)

_MIN_ROWS, _MIN_FEATURES = 2000, 8  # Below either, the exact search is as fast.
_ROWS_PER_NEIGHBOR = 20  # Likewise.
# The counts that are planned at once. Each serves those just below it, and is one above a round
# number because a training row finds itself first.
_COUNTS = (1, 2, 4, 6, 11, 16, 21, 31, 51, 71, 101)


def worth_approximating(exact: DenseSearcher) -> bool:
    """Say whether an inverted file can gain anything with this metric and this shape of data."""
    (n, d), (kind, _, factor) = exact.X.shape, exact.metric
    return kind <= COSINE and not len(factor) and n >= _MIN_ROWS and d > _MIN_FEATURES


class ApproximateSearcher(Searcher):
    """Finds a given share of the nearest rows. A search by radius stays exact."""

    def __init__(self, exact: DenseSearcher, file: InvertedFile, recall: float) -> None:
        self._exact, self._file, self.n_rows = exact, file, exact.n_rows
        self._calibration = Calibration(file, recall)
        self._plans: dict[int, ProbePlan] = {}
        self._later_plans: dict[int, ProbePlan] = {}  # For counts beyond those. They are not saved.

    @classmethod
    def train(cls, exact: DenseSearcher, recall: float, seed: int, k: int) -> Self:
        """Group the rows, and plan for k neighbours and for all the usual counts."""
        searcher = cls(exact, InvertedFile.train(exact.metric, exact.X, seed), recall)
        most = (exact.n_rows - 1) // _ROWS_PER_NEIGHBOR
        k = k if k <= most else min(_COUNTS[-1], most)
        counts = [min(count, most) for count in (*_COUNTS, k + 1)]
        searcher._plans = searcher._calibration.plans(k, counts)
        return searcher

    @classmethod
    def restore(cls, exact: DenseSearcher, recall: float, state: dict[str, Any]) -> Self:
        """Take up a `state`, at the cost of packing the rows."""
        cells = Cells(*(state[name] for name in Cells._fields))
        searcher = cls(exact, InvertedFile.restore(exact.metric, exact.X, cells), recall)
        plans = zip(state["plans"].tolist(), state["recalls"].tolist(), strict=True)
        searcher._plans = {k: ProbePlan(n, listed, reached) for (k, n, listed), reached in plans}
        return searcher

    def state(self) -> dict[str, Any]:
        """Return the cells and the plans, as plain arrays and numbers."""
        sizes = np.array([(k, plan.n_cells, plan.listed) for k, plan in self._plans.items()])
        recalls = np.array([plan.recall for plan in self._plans.values()])
        return self._file.cells._asdict() | {"plans": sizes, "recalls": recalls}

    def plan(self, k: int, n_queries: int = LEAST_SAMPLE) -> ProbePlan:
        """Return the plan for k neighbours, or for the next larger count that has one.

        Calibrating searches a sample exactly, so for fewer queries the exact search is the cheaper.
        """
        if _ROWS_PER_NEIGHBOR * k >= self.n_rows:
            return ProbePlan()
        if count := min((count for count in self._plans if count >= k), default=0):
            return self._plans[count]
        if n_queries < LEAST_SAMPLE:
            return ProbePlan()
        if k not in self._later_plans:
            self._later_plans |= self._calibration.plans(k)
        return self._later_plans[k]

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        self._exact.fill(Q, heaps)

    def _fill_planned(self, plan: ProbePlan, Q: Array, heaps: Heaps) -> None:
        queries = self._file.embedding(Q)
        cells = self._file.nearest_cells(queries, plan.n_cells)
        self._file.scan_roughly(queries, cells, heaps, plan.listed)
        short = heaps.rows[:: heaps.wanted()] == VACANT
        search_again(self.fill, Q, heaps, short.nonzero()[0])

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        if not (plan := self.plan(k, Q.shape[0])).n_cells:
            return self._exact.nearest(Q, k)
        alone = type(Q) is np.ndarray and len(Q) == 1
        if alone and (table := self._file.answer_one(Q, k, plan.n_cells, plan.listed)):
            return table
        heaps = new_heaps(np.full(Q.shape[0], k))
        for rows, part in dense_batches(Q, heaps, Q.shape[1] + 2 * (plan.n_cells + plan.listed)):
            self._fill_planned(plan, rows, part)
        return sorted_table(heaps, k)
