"""Leave-one-out and leave-p-out for the SVM, from one solution on all the rows.

A pair that loses no support vector keeps its solution, and its intercept too if a free support
vector pins that. Any other pair is restarted from its solution, many splits to a batch.
"""

from collections.abc import Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._predict.voting import count_votes, undecided
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.one_vs_one import OneVsOne
from fastclf.svm._smo.solver import SmoSolver
from fastclf.svm._smo.warm_start import without_rows


class LeaveOut:
    """The solution on all the rows, ready to have a few of them taken out."""

    def __init__(self, solver: SmoSolver, pairs: OneVsOne, bounds: Array) -> None:
        self._solver, self._pairs, self._bounds = solver, pairs, bounds
        self._full = solver.solve(pairs.batches(bounds[None], solver.room))
        self._values = pairs.values(solver.space, self._full, np.arange(len(bounds)))

    def values(self, held_out: Array, votes_only: bool) -> tuple[Array, Array]:
        """Return the pair values of each split's rows, and which splits failed to converge.

        `held_out` has a line for each split. With `votes_only`, a value may be left as the full
        model's where it cannot change the winner.
        """
        values, tol = self._values[held_out], self._solver.settings.tol
        failed = np.full(len(held_out), (self._full.gaps > tol).any())
        if failed.all():
            return values.reshape(held_out.size, -1), failed
        stale = np.array([self._changes(full, held_out) for full in self._solutions()]).T
        if votes_only and held_out.shape[1] == 1:
            self._skip_decided(stale, held_out[:, 0])
        for pair, full in enumerate(self._solutions()):
            splits = stale[:, pair].nonzero()[0]
            step = max(1, int(self._solver.room) // (len(full.beta) + held_out.shape[1]))
            for part in (splits[i : i + step] for i in range(0, len(splits), step)):
                fitted = values[part, :, pair] - self._full.intercepts[pair]
                values[part, :, pair], gaps = self._restart(full, held_out[part], fitted)
                failed[part] |= gaps > tol
        return values.reshape(held_out.size, -1), failed

    def _solutions(self) -> Iterator[DualBatch]:
        """Rebuild each pair's solved problem. Keeping them all would take K times the rows."""
        for pair, solutions in enumerate(self._full.split(1)):
            batch, beta = (
                self._pairs.batch(self._bounds[None], np.array([pair])),
                np.zeros(len(self._bounds)),
            )
            beta[solutions.rows] = solutions.beta
            batch.beta[:] = beta[batch.rows]
            batch.residual[:] -= self._values[batch.rows, pair] - solutions.intercepts
            yield batch

    def _changes(self, full: DualBatch, held_out: Array) -> Array:
        """Say for each split whether this pair's decision function can differ from the full one."""
        pinned = ((full.lower < full.beta) & (full.beta < full.upper)).any()
        matters = np.zeros(len(self._bounds), bool)
        matters[full.rows] = full.beta != 0 if pinned else True
        return np.asarray(matters[held_out].any(axis=1))

    def _skip_decided(self, stale: Array, rows: Array) -> None:
        """Unmark the pairs that cannot change the vote for a single held-out row."""
        codes, values = np.full(len(self._bounds), -1), self._values[rows]
        for code, group in enumerate(self._pairs.groups):
            codes[group] = code
        # A row on the wrong side while it pulls the boundary its way is still there without it.
        margins = np.where(codes[rows, None] == self._pairs.classes[:, 0], values, -values)
        stale &= margins > -self._solver.settings.tol
        wins, doubts, _ = count_votes(np.where(stale, np.nan, values))
        stale &= undecided(wins, doubts)[:, None]

    def _restart(self, full: DualBatch, held_out: Array, fitted: Array) -> tuple[Array, Array]:
        places = np.full(len(self._bounds), -1)
        places[full.rows] = np.arange(len(full.rows))
        batch = without_rows(full, places[held_out], held_out, fitted)
        solutions = self._solver.optimise(batch, known=batch.beta.copy())
        watchers = batch.residual.reshape(len(held_out), -1)[:, len(full.rows) :]
        return solutions.intercepts[:, None] - watchers, solutions.gaps
