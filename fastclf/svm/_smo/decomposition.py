"""The rounds of block SMO: improve a block, update the residuals, shrink and unshrink."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array
from fastclf._core.compile import clock
from fastclf._pairwise.linear_kernel import LinearSpace
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._smo import hard_margin
from fastclf.svm._smo.dual_problem import BLOCK, DualBatch, IndexLists, SmoState
from fastclf.svm._smo.iteration import STRIP, IterationLimits, advance, fill_grams, select
from fastclf.svm._smo.kernel_cache import KernelCache
from fastclf.svm._smo.residuals import KernelPasses
from fastclf.svm._smo.rounding_error import RoundingError
from fastclf.svm._smo.shrinking import Checkpoints
from fastclf.svm._smo.time_budget import TimeBudget
from fastclf.svm._smo.unit_margin import MarginSearch

UNLIMITED = 2**62
# The search is given up only for rounding past this share of the targets, however small `tol` is.
_COARSE = 1e-3
_FIRST_REVIEW, _LATE_REVIEW = 4, 256  # Rounds: with the primal to turn to, and without.
_FLOAT32_REVIEW = 16  # Rounds between two looks at what float32's rounding does to them.
_HARMFUL = 0.1  # That rounding, as a share of the gap. A search was seen to stay at 0.7 for good.
_ROUND_NANOSECONDS = 1e5  # What Python spends on a round.
_MANY_PROBLEMS = 16  # So many share that time, and can afford more rounds of smaller working sets.
# The threads share the kernel of each working set in a batch of so few problems, if a value takes
# so many nanoseconds. A cheaper one is sooner computed than fetched from another core, unless the
# working set has outgrown the core's own cache.
_FEW_PROBLEMS, _DEAR_VALUE = 8, 0.7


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
    if sizes.max() <= BLOCK and space.cost(4) * (sizes @ sizes) < _ROUND_NANOSECONDS:
        return BLOCK
    from_zero = not (batch.nu or batch.beta.any())  # Then most rows never move.
    least = BLOCK // (8 if from_zero and len(sizes) >= _MANY_PROBLEMS else 4)
    size = int(sizes.mean()) // (10 if space.cost(4) > _DEAR_VALUE else 6)
    return min(max(size - size % STRIP, least), BLOCK // 2)


class Decomposition:
    """The rounds of block SMO on one batch, which comes after `done` other problems."""

    _nearby = False  #: Whether working sets are proposed from outside.

    def __init__(
        self,
        passes: KernelPasses,
        rounding: RoundingError,
        batch: DualBatch,
        settings: SmoSettings,
        report: Callable[[float], None] | None,
        done: int,
        nearly_solved: bool,
    ) -> None:
        self.passes, self.space, self.batch, self.settings = passes, passes.space, batch, settings
        self.rounding, self.report, self.done = rounding, report, done
        self.state = SmoState.of(batch)
        one_block = batch.beta.any() and self.state.resume(batch)
        # If little outside the first block has to move, it pays to solve that one thoroughly.
        self.share = 0.003 if nearly_solved and one_block else 0.1
        self._first_block = _first_block(self.space, batch)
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
        self.has_primal = isinstance(self.space, LinearSpace) and not self.hard and not batch.nu
        #: The gap to search for, which leaves room for rounding.
        self.goal = settings.tol
        self.rounds, self.given_up, self._last_steps = 0, False, 0
        self._grams, self._patience = np.empty((0, 0)), math.inf
        self._reviewed_gaps: Array | float = math.inf
        #: The rounding error of a kernel value during a search in float32, and otherwise 0.
        self.kernel_error = 0.0
        #: Whether that error has stopped the search, which float64 must then take over.
        self.needs_float64 = False
        self._least_gaps: Array | float = math.inf

    def run(self, operand: Operand, cache: KernelCache | None, patience: float = math.inf) -> None:
        """Lower every gap to the tolerance, as far as the budget and the precision allow.

        Pause once it has taken `patience` steps for each support vector.
        """
        batch, state, self._patience = self.batch, self.state, patience
        while True:
            beta, checkpoints = batch.beta.copy(), Checkpoints(batch, state)
            self._run_active(operand, cache, checkpoints)
            if state.active.sizes.sum() == len(beta):
                return
            self._unshrink(operand, checkpoints)
            if self._must_pause() or (batch.beta == beta).all():
                return

    def _run_active(
        self, operand: Operand, cache: KernelCache | None, checkpoints: Checkpoints
    ) -> None:
        """Reach the goal on the variables that are not shrunk."""
        batch, state = self.batch, self.state
        shrinking = self.settings.shrinking and cache is None and not self.hard
        # With a cache, the kernel of a working set is the dearest part of a round.
        sizes = self._first_block, BLOCK if cache else state.blocks.shape[1]
        limits = IterationLimits(
            self.goal, self.max_iter, shrinking, self.share, *sizes, self._nearby
        )
        runs = cache and cache.runs(batch)
        while True:
            self._advance(operand, batch, limits)
            if not (moved := state.moved.end > state.moved.begin).any():
                return
            if not (cache and runs and cache.subtract(batch, runs, state.moved, state.steps)):
                cost = self.subtract(operand, state.moved, state.steps, state.active)
                checkpoints.after_pass(cost * shrinking)
            if self.hard:
                hard_margin.rescale(batch, moved, self.radius_squared)
            if self._margin_search:
                self._margin_search.review()
            self.rounds += 1
            if self.rounds >= _FIRST_REVIEW and self.rounds.bit_count() == 1:
                self.given_up = self._is_hopeless()
            if self.kernel_error and self.rounds % _FLOAT32_REVIEW == 0:
                self.needs_float64 = self._is_undone_by_float32()
            if self.report:
                self.report(self.done + self._progress())
            if self._must_pause() or not self._has_time_to_go_on(operand, checkpoints):
                return

    def _advance(self, operand: Operand, batch: DualBatch, limits: IterationLimits) -> None:
        """Choose a working set in each problem, and solve it."""
        state, count, like = self.state, len(self.state.gaps), operand.rows.norms
        select(count, batch, state, limits, cost=5 * len(batch.rows))
        if not (values := int(state.chosen.sizes @ state.chosen.sizes) // 2):
            return
        cost, grams = values * self.space.cost(like.itemsize), np.empty((0, 0), like.dtype)
        strips = -(-int(state.chosen.sizes.max()) // STRIP)
        dear = cost > max(_DEAR_VALUE * values, _ROUND_NANOSECONDS / 2)
        if count <= _FEW_PROBLEMS and (dear or strips * STRIP > BLOCK + STRIP):
            size = (strips * STRIP) ** 2
            if self._grams.dtype != like.dtype or self._grams.shape[1] < size:
                self._grams = aligned(count * size, like.dtype).reshape(count, size)
            grams = self._grams
            fill_grams(count * strips, *operand, batch, state.chosen, grams, cost=cost)
            cost = 0.0
        # A step scans the block for its pair, and updates it: some 200 ns, for about as many
        # steps as in the last round.
        before, cost = state.iterations.sum(), cost + values + 200 * self._last_steps
        advance(count, *operand, batch, state, limits, grams, cost=cost)
        self._last_steps = state.iterations.sum() - before

    def subtract(
        self, operand: Operand, sources: IndexLists, steps: Array, targets: IndexLists
    ) -> float:
        """Take some steps off some residuals. Return the pass's cost, and learn what that takes."""
        began = clock.now()
        cost = self.passes.subtract(operand, self.batch, sources, steps, targets)
        self.settings.budget.record(cost, clock.now() - began)
        return cost

    def _has_time_to_go_on(self, operand: Operand, checkpoints: Checkpoints) -> bool:
        """Say whether another round leaves the time for the shrunk variables to catch up."""
        batch, state, budget = self.batch, self.state, self.settings.budget
        if not budget.is_limited:
            return True
        rest = self.passes.cost(operand, state.moved.sizes, batch.sizes)
        rest += self._closing_cost(operand)
        shrunk = batch.sizes - state.active.sizes
        if budget.is_ample_for(self.passes.cost(operand, batch.sizes, shrunk) + rest):
            return True
        for steps, behind in checkpoints.missed():
            rest += self.passes.cost(operand, batch.sums(steps != 0), behind.sizes)
        return budget.allows(rest)

    def _closing_cost(self, operand: Operand) -> float:
        """Guess the cost of what must follow the rounds, besides catching up."""
        return 0.0

    def _unshrink(self, operand: Operand, checkpoints: Checkpoints) -> None:
        """Catch up the shrunk variables, and make them active."""
        batch, active = self.batch, self.state.active
        checkpoints.rewind()
        for steps, behind in checkpoints.missed():
            self.subtract(operand, batch.lists(steps != 0), steps, behind)
        self.state.marks[:] = 0
        active.items[:], active.end[:] = np.arange(len(batch.rows)), batch.starts[1:]

    def is_spent(self) -> bool:
        """Say whether the search has been given up, or has reached a limit."""
        stopped = self.given_up or self.needs_float64
        return stopped or self.rounds >= self.max_rounds or self.settings.out_of_time

    def _must_pause(self) -> bool:
        if self._patience < math.inf:
            vectors = max(int(np.count_nonzero(self.batch.beta)), BLOCK)
            if self.state.iterations.sum() > self._patience * vectors:
                return True
        return self.is_spent()

    def _is_undone_by_float32(self) -> bool:
        """Say whether the open gaps have stalled where the last steps' rounding could make them.

        A pass over boxes rounds the kernel otherwise than a working set does. Where rows lie so
        close that the kernel is nearly singular, each round then takes long steps on that noise,
        and opens the gap that the next must close.
        """
        state, moved = self.state, self.state.moved
        gaps = state.gaps
        stalled, self._least_gaps = gaps > self._least_gaps / 2, np.minimum(gaps, self._least_gaps)
        longest = _HARMFUL * gaps / self.kernel_error
        return all(
            stalled[p] and np.linalg.norm(state.steps[moved.items[first:stop]]) > longest[p]
            for p, (first, stop) in enumerate(zip(moved.begin, moved.end, strict=True))
            if stop > first
        )

    def _is_hopeless(self) -> bool:
        """Say whether rounding has outgrown the tolerance. SMO could then crawl without end."""
        if self.hard:
            return False
        if not self.has_primal:
            if self._is_noise():
                return True
            if 2 * self.rounds < _LATE_REVIEW:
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

    def _is_noise(self) -> bool:
        """Say whether most decision values that are being fitted have lost every digit."""
        unsolved = np.flatnonzero(self.state.gaps > self.goal * self.state.units).tolist()
        return bool(unsolved) and all(
            own.target.any()  # Or else the values have no scale but their own.
            and self.rounding.of_sums(own)[0] > own.target_size
            and self.rounding.of_free_rows(own, typical=True) > own.target_size
            for own in map(self.batch.problem, unsolved)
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
        return not unsolved.any() or self.is_spent()
