"""Leave-one-out and leave-p-out for the SVM, from one solution on all the rows.

A pair that loses no support vector keeps its solution, and its intercept too if a free support
vector pins that. Any other pair is restarted from its solution, many splits to a batch.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._dual import Solution
from fastclf.svm._expansion import tally, undecided
from fastclf.svm._machine import Outcome
from fastclf.svm._pairs import pair_duals, pair_values
from fastclf.svm._restart import without_rows
from fastclf.svm._solver import Solver


class LeaveOut:
    """The solution on all the rows, ready to have a few of them taken out."""

    def __init__(self, solver: Solver, groups: list[Array], bounds: Array) -> None:
        self._solver = solver
        # Only the support vectors are kept: K classes' full solutions would take K times the rows.
        self._outcomes = [Outcome.of(s) for s in solver.solve(pair_duals(groups, bounds))]
        self._groups, self._bounds = groups, bounds
        self._values = pair_values(solver.space, self._outcomes, groups, np.arange(len(bounds)))

    def values(self, held_out: Array, votes_only: bool) -> tuple[Array, Array]:
        """Return the pair values of each split's rows, and which splits failed to converge.

        `held_out` has a line for each split. With `votes_only`, a value may be left as the full
        model's where it cannot change the winner.
        """
        values = self._values[held_out]
        stale = np.empty((len(held_out), values.shape[2]), bool)
        for pair, full in enumerate(self._solutions()):
            stale[:, pair] = self._changes(full, held_out)
        if votes_only and held_out.shape[1] == 1:
            self._skip_decided(stale, held_out[:, 0])
        failed = np.zeros(len(held_out), bool)
        for pair, full in enumerate(self._solutions()):
            splits = stale[:, pair].nonzero()[0]
            step = max(1, int(self._solver.room) // (len(full.beta) + held_out.shape[1]))
            for part in (splits[i : i + step] for i in range(0, len(splits), step)):
                values[part, :, pair], gaps = self._restart(
                    full, held_out[part], values[part, :, pair]
                )
                failed[part] |= gaps > self._solver.settings.tol
        return values.reshape(held_out.size, -1), failed

    def _solutions(self) -> Iterator[Solution]:
        beta = np.zeros(len(self._bounds))
        duals = pair_duals(self._groups, self._bounds)
        for pair, (dual, outcome) in enumerate(zip(duals, self._outcomes, strict=True)):
            beta[dual.rows] = 0.0
            beta[outcome.rows] = outcome.beta
            residual = dual.target - self._values[dual.rows, pair] + outcome.intercept
            yield Solution._make((dual, beta[dual.rows], residual, *outcome[2:]))

    def _changes(self, full: Solution, held_out: Array) -> Array:
        """Say for each split whether this pair's decision function can differ from the full one."""
        rows, _, lower, upper = full.dual
        pinned = ((lower < full.beta) & (full.beta < upper)).any()
        matters = np.zeros(len(self._bounds), bool)
        matters[rows] = full.beta != 0 if pinned else True
        return np.asarray(matters[held_out].any(axis=1) | (full.gap > self._solver.settings.tol))

    def _skip_decided(self, stale: Array, rows: Array) -> None:
        """Unmark the pairs that cannot change the vote for a single held-out row."""
        codes = np.full(len(self._bounds), -1)
        for code, group in enumerate(self._groups):
            codes[group] = code
        first, _ = np.array(list(itertools.combinations(range(len(self._groups)), 2))).T
        values = self._values[rows]
        # A row on the wrong side while it pulls the boundary its way is still there without it.
        stale &= np.where(codes[rows, None] == first, values, -values) > -self._solver.settings.tol
        wins, doubts, _ = tally(np.where(stale, np.nan, values))
        stale &= undecided(wins, doubts)[:, None]

    def _restart(self, full: Solution, held_out: Array, values: Array) -> tuple[Array, Array]:
        places = np.full(len(self._bounds), -1)
        places[full.dual.rows] = np.arange(len(full.beta))
        batch = without_rows(full, places[held_out], held_out, values)
        (intercepts, gaps, _, _), _ = self._solver.optimise(batch, known=batch.beta.copy())
        watchers = batch.residual.reshape(len(held_out), -1)[:, len(full.beta) :]
        return intercepts[:, None] - watchers, gaps
