"""The rounds of block SMO: improve a block, update the residuals, shrink and unshrink."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastclf._core import clock
from fastclf._core.arrays import Array
from fastclf._pairwise.space import Operand, Space
from fastclf.svm import _hard_margin
from fastclf.svm._cache import KernelCache
from fastclf.svm._dual import SHRUNK, Batch, Search
from fastclf.svm._residual import subtract
from fastclf.svm._smo import Limits, advance

UNLIMITED = 2**62


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that reach the solver."""

    tol: float
    shrinking: bool
    cache_bytes: float
    max_iter: int
    deadline: float  #: A reading of `clock.now`.

    @property
    def out_of_time(self) -> bool:
        """Whether the deadline has passed."""
        return clock.now() >= self.deadline


class Descent:
    """The rounds of block SMO on one batch, which comes after `done` other problems."""

    def __init__(
        self,
        space: Space,
        batch: Batch,
        settings: Settings,
        report: Callable[[float], None] | None,
        done: int,
        nearly_solved: bool,
    ) -> None:
        self.space, self.batch, self.settings = space, batch, settings
        self.report, self.done = report, done
        self.search = Search.of(batch)
        one_block = batch.beta.any() and self.search.resume(batch)
        # If little outside the first block has to move, it pays to solve that one thoroughly.
        self.share = 0.003 if nearly_solved and one_block else 0.1
        self.hard = bool(batch.upper.max() == math.inf)
        self.max_iter, self.max_rounds = self.settings.max_iter, UNLIMITED
        if self.hard:
            _hard_margin.refuse_indefinite(self.space)
            self.radius_squared = _hard_margin.squared_radius(self.space, batch)
            if self.max_iter == UNLIMITED and self.settings.deadline == math.inf:
                self.max_iter, self.max_rounds = _hard_margin.MAX_ITER, _hard_margin.MAX_ROUNDS
        self.rounds = 0

    def run(self, operand: Operand, cache: KernelCache | None) -> None:
        """Lower every gap to the tolerance, as far as the budget and the precision allow."""
        batch, search, tol = self.batch, self.search, self.settings.tol
        shrinking = self.settings.shrinking and cache is None and not self.hard
        limits = Limits(tol, self.max_iter, shrinking, self.share)
        while True:
            beta, residual = batch.beta.copy(), batch.residual.copy()
            self._run_active(operand, cache, limits)
            if not (shrunk := search.marks == SHRUNK).any():
                return
            self._unshrink(operand, shrunk, batch.beta - beta, residual)
            if self._spent() or (batch.beta == beta).all():
                return

    def _run_active(self, operand: Operand, cache: KernelCache | None, limits: Limits) -> None:
        batch, search = self.batch, self.search
        runs = cache and cache.runs(batch)
        count = len(search.gaps)
        cost = count * min(256, len(batch.rows) / count) ** 2 * (1 + self.space.cost(4))
        steps = 0
        while True:
            before = search.iterations.sum()
            advance(count, *operand, batch, search, limits, cost=cost + 200 * steps)
            steps = search.iterations.sum() - before
            if not (moved := search.moved.end > search.moved.begin).any():
                return
            if not (cache and runs and cache.subtract(batch, runs, search.moved, search.steps)):
                subtract(self.space, operand, batch, search.moved, search.steps, search.active)
            if self.hard:
                _hard_margin.rescale(batch, moved, self.radius_squared)
            self.rounds += 1
            if self.report:
                self.report(self.done + self._progress())
            if self._spent():
                return

    def _unshrink(self, operand: Operand, shrunk: Array, steps: Array, residual: Array) -> None:
        """Catch up the shrunk variables, from their `residual` before `steps` were taken."""
        batch, active = self.batch, self.search.active
        np.copyto(batch.residual, residual, where=shrunk)
        subtract(self.space, operand, batch, batch.lists(steps != 0), steps, batch.lists(shrunk))
        self.search.marks[:] = 0
        active.items[:], active.end[:] = np.arange(len(shrunk)), batch.starts[1:]

    def _spent(self) -> bool:
        return self.rounds >= self.max_rounds or self.settings.out_of_time

    def _progress(self) -> float:
        """Count the problems done. One in hand counts by the digits of its gap that are gone."""
        tol = self.settings.tol
        left = np.log(np.maximum(self.search.gaps, tol) / tol) / math.log(2 + 2 / tol)
        return float(np.clip(1 - left, 0, 1).sum())

    def may_have_drifted(self) -> bool:
        """Say whether float64's rounding, over all the rounds, could have neared the tolerance."""
        exact = self.space.exact
        # Not a dot product: BLAS's threads would then spin against ours.
        reach = (
            self.space.magnitudes(exact, exact.rows)[self.batch.rows] * abs(self.batch.beta)
        ).sum()
        return bool(
            self.hard or 1e-15 * math.sqrt(1 + self.rounds) * reach > 0.01 * self.settings.tol
        )

    def finished(self, totals: Array) -> bool:
        """Say whether each problem has converged, or may not go on."""
        solved = (totals[1] <= self.settings.tol) | (self.search.iterations >= self.max_iter)
        return bool(solved.all()) or self._spent()
