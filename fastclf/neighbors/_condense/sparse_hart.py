"""Hart's rule on CSR rows, which keeps the very rows that `hart` keeps of their dense copy."""

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import VACANT
from fastclf.neighbors._search.sparse import SparseSearcher

_BATCH = 256  # Rows that are judged in order, from one table of the distances among them.


class _Store:
    """The kept rows, in the order of their keeping, and each row's nearest among those it saw."""

    def __init__(self, metric: Metric, X: Matrix, codes: Array) -> None:
        self._metric, self._X, self._codes, n = metric, X, codes, X.shape[0]
        self.kept: list[int] = []
        self.nearest, self._distances = np.full(n, VACANT), np.full(n, np.inf)
        self._is_kept = np.zeros(n, bool)

    def _offer(self, rows: Array, distances: Array, found: Array) -> None:
        best = self._distances[rows]
        nearer = (distances < best) | ((distances == best) & (found < self.nearest[rows]))
        self._distances[rows[nearer]] = distances[nearer]
        self.nearest[rows[nearer]] = np.broadcast_to(found, nearer.shape)[nearer]

    def _wanted(self, rows: Array) -> Array:
        """Mark the rows that are misclassified, by anything other than an equal row."""
        nearest = self.nearest[rows]
        wrong = self._codes.take(nearest, mode="clip") != self._codes[rows]
        wrong &= (self._distances[rows] > 0) & ~self._is_kept[rows]
        return np.asarray(wrong | (nearest == VACANT))

    def catch_up(self, rows: Array, seen: int) -> None:
        """Compare some rows with all but the first `seen` of the kept rows."""
        if len(news := np.sort(self.kept[seen:])):
            found = SparseSearcher(self._metric, self._X[news]).nearest(self._X[rows], 1)
            self._offer(rows, found.distances[:, 0], news[found.rows[:, 0]])

    def judge(self, rows: Array) -> None:
        """Go through rows that have caught up. Keep each that is wanted, and show it to all."""
        if not self._wanted(rows).any():
            return
        block, table, first = self._X[rows], np.full((len(rows), len(rows)), np.inf), 0
        # No row can be changed by one that is beyond its nearest so far.
        for found in SparseSearcher(self._metric, block).within(block, self._distances[rows]):
            sizes = np.diff(found.starts)
            table[found.rows, np.arange(first, first + len(sizes)).repeat(sizes)] = found.distances
            first += len(sizes)
        at = -1
        while len(wanted := np.flatnonzero(self._wanted(rows[at + 1 :]))):
            at += 1 + wanted[0]
            self.kept.append(rows[at])
            self._is_kept[rows[at]] = True
            self._offer(rows, table[at], rows[at])


def condense_sparse(metric: Metric, X: Matrix, codes: Array, order: Array) -> tuple[Array, Array]:
    """Return the kept rows, ascending, and the rows that keeping cannot put right."""
    store, batches = _Store(metric, X, codes), np.split(order, range(_BATCH, len(order), _BATCH))
    before, seen = -1, [0] * len(batches)
    while before < len(store.kept):
        before = len(store.kept)
        for number, rows in enumerate(batches):
            store.catch_up(rows, seen[number])
            store.judge(rows)
            seen[number] = len(store.kept)
    return np.sort(store.kept), np.flatnonzero(codes[store.nearest] != codes)
