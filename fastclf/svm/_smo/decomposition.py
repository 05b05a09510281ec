"""The rounds of block SMO: improve a block, update the residuals, shrink and unshrink."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile import clock
from fastclf._pairwise.linear_kernel import LinearSpace
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._smo import hard_margin
from fastclf.svm._smo.dual_problem import MAX_BLOCK, SHRUNK, DualBatch, IndexLists, SmoState
from fastclf.svm._smo.iteration import IterationLimits, advance
from fastclf.svm._smo.kernel_cache import KernelCache
from fastclf.svm._smo.residuals import pass_cost, subtract
from fastclf.svm._smo.rounding_error import RoundingError
from fastclf.svm._smo.time_budget import TimeBudget
from fastclf.svm._smo.unit_margin import MarginSearch

UNLIMITED = 2**62
# The search is given up only for rounding past this share of the targets, however small `tol` is.
_COARSE = 1e-3
_FIRST_REVIEW, _PATIENCE = 4, 256  # Rounds: with the primal to turn to, and without.
_ROUND_NANOSECONDS = 1e5  # What Python spends on a round.
_MANY_PROBLEMS = 16  # So many share that time, and can afford more rounds of smaller working sets.


@dataclass(frozen=True)
class SmoSettings:
    """The estimator's parameters that reach the solver."""

    tol: float
    shrinking: bool
    cache_bytes: float
    max_iter: int
    budget: TimeBudget

    @property
    def out_of_time(self) -> bool:
        """Whether the deadline has passed, or is too near to go on."""
        return self.budget.is_spent


def _first_block(space: KernelSpace, batch: DualBatch) -> int:
    """Size a small problem's first working set, weighing its kernel against more rounds."""
    sizes = batch.sizes
    if sizes.max() <= MAX_BLOCK and space.cost(4) * (sizes @ sizes) < _ROUND_NANOSECONDS:
        return MAX_BLOCK
    from_zero = not (batch.nu or batch.beta.any())  # Then most rows never move.
    return MAX_BLOCK // (8 if from_zero and len(sizes) >= _MANY_PROBLEMS else 4)


class Decomposition:
    """The rounds of block SMO on one batch, which comes after `done` other problems."""

    def __init__(
        self,
        space: KernelSpace,
        rounding: RoundingError,
        batch: DualBatch,
        settings: SmoSettings,
        report: Callable[[float], None] | None,
        done: int,
        nearly_solved: bool,
    ) -> None:
        self.space, self.batch, self.settings = space, batch, settings
        self.rounding, self.report, self.done = rounding, report, done
        self.state = SmoState.of(batch)
        one_block = batch.beta.any() and self.state.resume(batch)
        # If little outside the first block has to move, it pays to solve that one thoroughly.
        self.share = 0.003 if nearly_solved and one_block else 0.1
        self._first_block = _first_block(space, batch)
        self.hard = bool(batch.upper.max() == math.inf)
        self.max_iter, self.max_rounds = self.settings.max_iter, UNLIMITED
        unlimited = self.max_iter == UNLIMITED and not settings.budget.is_limited
        self._margin_search = None
        if batch.unit_margin and unlimited:
            self._margin_search = MarginSearch(batch, self.state, settings.tol)
        if self.hard:
            hard_margin.refuse_indefinite(self.space)
            self.radius_squared = hard_margin.squared_radius(self.space, batch)
            if unlimited:
                self.max_iter, self.max_rounds = hard_margin.MAX_ITER, hard_margin.MAX_ROUNDS
        #: Whether the problems can be solved in the primal instead.
        self.has_primal = isinstance(space, LinearSpace) and not self.hard and not batch.nu
        #: The gap to search for, which leaves room for rounding.
        self.goal = settings.tol
        self.rounds, self.given_up = 0, False
        self._reviewed_gaps: Array | float = math.inf

    def run(self, operand: Operand, cache: KernelCache | None) -> None:
        """Lower every gap to the tolerance, as far as the budget and the precision allow."""
        batch, state, tol = self.batch, self.state, self.goal
        shrinking = self.settings.shrinking and cache is None and not self.hard
        limits = IterationLimits(tol, self.max_iter, shrinking, self.share, self._first_block)
        while True:
            beta, residual = batch.beta.copy(), batch.residual.copy()
            self._run_active(operand, cache, limits, beta)
            if not (shrunk := state.marks == SHRUNK).any():
                return
            self._unshrink(operand, shrunk, batch.beta - beta, residual)
            if self._spent() or (batch.beta == beta).all():
                return

    def _run_active(
        self, operand: Operand, cache: KernelCache | None, limits: IterationLimits, start: Array
    ) -> None:
        batch, state = self.batch, self.state
        runs = cache and cache.runs(batch)
        count = len(state.gaps)
        # Each problem computes its block's kernel and passes over it. A step scans the block for
        # its pair, and updates it: some 200 ns, for about as many steps as in the last round.
        cost = count * min(256, len(batch.rows) / count) ** 2 * (1 + self.space.cost(4))
        steps = 0
        while True:
            before = state.iterations.sum()
            advance(count, *operand, batch, state, limits, cost=cost + 200 * steps)
            steps = state.iterations.sum() - before
            if not (moved := state.moved.end > state.moved.begin).any():
                return
            if not (cache and runs and cache.subtract(batch, runs, state.moved, state.steps)):
                self.subtract(operand, state.moved, state.steps, state.active)
            if self.hard:
                hard_margin.rescale(batch, moved, self.radius_squared)
            if self._margin_search:
                self._margin_search.review()
            self.rounds += 1
            if self.rounds >= _FIRST_REVIEW and self.rounds.bit_count() == 1:
                self.given_up = self._is_hopeless()
            if self.report:
                self.report(self.done + self._progress())
            if self._spent() or not self._has_time_to_go_on(operand, start):
                return

    def subtract(
        self, operand: Operand, sources: IndexLists, steps: Array, targets: IndexLists
    ) -> None:
        """Take some steps off some residuals, and learn from it how long such a pass takes."""
        began = clock.now()
        cost = subtract(self.space, operand, self.batch, sources, steps, targets)
        self.settings.budget.record(cost, clock.now() - began)

    def _has_time_to_go_on(self, operand: Operand, start: Array) -> bool:
        """Say whether another round leaves the time to catch up on all the steps since `start`."""
        batch, state, budget = self.batch, self.state, self.settings.budget
        if not budget.is_limited:
            return True
        changed, shrunk = batch.sums(batch.beta != start), batch.sizes - state.active.sizes
        closing = pass_cost(self.space, operand, changed, shrunk)
        next_round = pass_cost(self.space, operand, state.moved.sizes, batch.sizes)
        return budget.allows(closing + next_round)

    def _unshrink(self, operand: Operand, shrunk: Array, steps: Array, residual: Array) -> None:
        """Catch up the shrunk variables, from their `residual` before `steps` were taken."""
        batch, active = self.batch, self.state.active
        np.copyto(batch.residual, residual, where=shrunk)
        self.subtract(operand, batch.lists(steps != 0), steps, batch.lists(shrunk))
        self.state.marks[:] = 0
        active.items[:], active.end[:] = np.arange(len(shrunk)), batch.starts[1:]

    def _spent(self) -> bool:
        return self.given_up or self.rounds >= self.max_rounds or self.settings.out_of_time

    def _is_hopeless(self) -> bool:
        """Say whether rounding has outgrown the tolerance. SMO could then crawl without end."""
        if not self.has_primal and (self.hard or 2 * self.rounds < _PATIENCE):
            return False
        batch, gaps, units = self.batch, self.state.gaps, self.state.units
        limits = max(self.settings.tol, _COARSE * batch.target_size) * self._scales()
        coarse, unsolved = self.rounding.of_sums(batch) > limits, gaps > self.goal * units
        if self.has_primal:
            return bool(coarse[unsolved].any())
        stalled, self._reviewed_gaps = gaps > self._reviewed_gaps / 2, gaps.copy()
        return bool((coarse & stalled)[unsolved].all()) and all(
            self.rounding.of_free_rows(batch.problem(p)) > limits[p]
            for p in np.flatnonzero(unsolved).tolist()
        )

    def _scales(self) -> Array:
        """Return the units of `tol`. A margin that is not yet found is as large as the gap."""
        state = self.state
        return np.maximum(state.units, state.gaps) if self.batch.unit_margin else state.units

    def _progress(self) -> float:
        """Count the problems done. One in hand counts by the digits of its gap that are gone."""
        tol = self.settings.tol
        gaps = self.state.gaps / np.maximum(self.state.units, 1e-100)
        left = np.log(np.maximum(gaps, tol) / tol) / math.log(2 + 2 / tol)
        return float(np.clip(1 - left, 0, 1).sum())

    def finished(self, gaps: Array, allowances: Array) -> bool:
        """Say whether each problem has converged, or may not go on. If not, aim low enough."""
        if (gaps <= (room := self.settings.tol - allowances)).all():
            return True
        unsolved = (gaps > np.where(room > 0, room, allowances)) & (
            self.state.iterations < self.max_iter
        )
        if len(tight := room[unsolved & (gaps <= self.goal)]):
            self.goal = float(tight.min()) / 2
        return not unsolved.any() or self._spent()
