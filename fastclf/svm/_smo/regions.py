"""Solves side by side the regions of a problem that the kernel does not connect.

Only ``sum(beta)`` ties such regions together, so for a given intercept each is a problem of its
own. Each gets a *reservoir*: a variable with no row, whose residual is that intercept, and which
takes up whatever the region's sum gains or loses. That also frees a working set to stay in one
`neighbourhood`. Stage by stage, the regions' gaps are lowered, and the intercept is moved so that
the reservoirs balance. The result is only a start for the ordinary rounds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._pairwise.boxes import BoxTree, separate_nodes
from fastclf._pairwise.locality import SEPARATION
from fastclf._pairwise.panels import Dense
from fastclf._pairwise.space import Operand
from fastclf.svm._smo.certificate import summarise
from fastclf.svm._smo.decomposition import UNLIMITED, Decomposition
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.iteration import IterationLimits
from fastclf.svm._smo.kernel_cache import KernelCache
from fastclf.svm._smo.local_passes import LocalPasses
from fastclf.svm._smo.neighbourhood import propose
from fastclf.svm._smo.shrinking import Checkpoints
from fastclf.svm._smo.warm_start import make_feasible

_FINAL = 0.6  # A region's last goal, as a share of the problem's: two may err on opposite sides.
_TIGHTENING = 4.0  # Of the goal, from stage to stage.
_FELT = 0.4  # The goal as a share of the intercept's step, which a wider one would hide.
_CATCHING_UP = 30.0  # Shrunk variables catch up when the goal has tightened by this much.
_MAX_STAGES, _LEAST_ROUNDS = 40, 1000
_SAMPLE = 2048  # Free variables, from which the slope of the sum against the intercept is found.
_STIFFNESS = 1.3  # The least by which that slope is taken to exceed its guess.
# Stages repeat work, and so repay only a problem that falls apart, or else a slow one: the ordinary
# rounds have taken so many steps for each support vector, and the gap is still so many goals wide.
_PATIENCE, _UNSOLVED = 8, 10


def solve_regions(whole: Decomposition, operand: Operand) -> None:
    """Bring a batch near its goal, if it has the form for this method. It stays feasible."""
    passes, batch = whole.passes, whole.batch
    if not isinstance(passes, LocalPasses) or batch.two_sided or whole.hard:
        return
    size = int(batch.sizes.max())
    if whole.max_iter < UNLIMITED or not whole.space.locality(size).is_narrow:
        return
    tree = passes.tree
    nodes = separate_nodes(tree, len(passes.roots.clusters), SEPARATION / whole.space.kernel.gamma)
    if batch.beta.any() or 2 * (tree.end - tree.begin)[nodes].max() > size:
        whole.run(operand, None, _PATIENCE)
    intercepts, gaps = summarise(batch)[1][:2]
    if gaps.max() > _UNSOLVED * whole.goal and not whole.is_spent():
        _Regions(whole, passes, nodes, operand, intercepts, gaps).solve(operand)


def _with_reservoirs(batch: DualBatch, ends: Array) -> DualBatch:
    """Copy a batch, cut into regions that end at `ends`, and add a reservoir to each."""
    # A reservoir starts half full, away from the corner of the epsilon term.
    half = 1 + np.add.reduceat(batch.upper - batch.lower, np.append(0, ends[:-1]))
    added: tuple[Any, ...] = -1, 0.0, 0.0, 2 * half, half, 0.0
    arrays = (np.insert(old, ends, new) for old, new in zip(batch[1:7], added, strict=True))
    starts = np.append(0, ends + 1 + np.arange(len(ends)))
    return DualBatch._make((starts, *arrays, batch.epsilon, 0.0, False, False))


def _varying_columns(X: Array, regions: DualBatch, tree: BoxTree, nodes: Array) -> Dense:
    """Copy each variable's row, without the columns that are constant in its region."""
    varying = tree.low[nodes] < tree.high[nodes]
    out = np.zeros((len(regions.rows), max(1, varying.sum(axis=1).max())), X.dtype)
    for first, stop, kept in zip(regions.starts, regions.starts[1:] - 1, varying, strict=False):
        out[first:stop, : kept.sum()] = X[regions.rows[first:stop, None], kept.nonzero()[0]]
    return Dense(frozen(np.einsum("ij,ij->i", out, out), X.dtype), frozen(out, X.dtype))


def _scaled_report(whole: Decomposition, n_regions: int) -> Callable[[float], None] | None:
    report, scale = whole.report, len(whole.state.gaps) / n_regions
    return report and (lambda regions: report(whole.done + scale * regions))


class _Regions(Decomposition):
    """The rounds on the regions of a batch, from its present intercepts and gaps."""

    _nearby = True

    def __init__(
        self,
        whole: Decomposition,
        passes: LocalPasses,
        nodes: Array,
        operand: Operand,
        intercepts: Array,
        gaps: Array,
    ) -> None:
        tree, n = passes.tree, len(whole.batch.rows)
        ends, report = tree.end[nodes], _scaled_report(whole, len(nodes))
        batch = _with_reservoirs(whole.batch, ends)
        passes = passes.renumber(np.insert(np.arange(n), ends, ends - 1))
        passes.share *= (whole.batch.sizes @ whole.batch.sizes) / (batch.sizes @ batch.sizes)
        super().__init__(passes, whole.rounding, batch, whole.settings, report, 0, False)
        self._whole, self._owners = whole, whole.batch.starts.searchsorted(ends) - 1
        self.kernel_error = whole.kernel_error
        self._reservoirs, self._real = batch.starts[1:] - 1, batch.rows >= 0
        self._own_rows = _varying_columns(operand.values, batch, tree, nodes)
        self._on_own_rows = batch._replace(rows=np.where(self._real, np.arange(n + len(ends)), -1))
        self._intercepts, self._longest_shifts = intercepts, gaps.clip(whole.goal)
        self._stiffness = np.full(len(gaps), _STIFFNESS)
        self._excess, self._last_shifts = np.zeros((2, len(gaps)))
        self._final, self._stages, self._settled = _FINAL * whole.goal, 0, False
        # Regions move at once, so any that do feel each other could swing to and fro for ever.
        self.max_rounds = _LEAST_ROUNDS + int(batch.sizes.max())
        self.goal = max(gaps.max() / _TIGHTENING, self._final)

    def solve(self, operand: Operand) -> None:
        """Go through the stages, and write the result to the whole batch."""
        while not (self._settled or self.is_spent()):
            self.run(operand, None)
        self._hand_back(operand)

    def is_spent(self) -> bool:
        """Say whether the search has been given up, or has reached a limit."""
        return self._stages >= _MAX_STAGES or super().is_spent()

    def _advance(self, operand: Operand, batch: DualBatch, limits: IterationLimits) -> None:
        count, rows, batch = len(self._owners), self._own_rows, self._on_own_rows
        scan = self.state.active.sizes.sum() * (5 + rows.values.shape[1] / 8)
        propose(count, rows.values, operand.kernel.gamma, batch, self.state, limits, cost=scan)
        super()._advance(Operand(operand.kernel, rows), batch, limits)

    def _run_active(
        self, operand: Operand, cache: KernelCache | None, checkpoints: Checkpoints
    ) -> None:
        """Take stages until the last, or until the shrunk variables are due to catch up.

        They are due at once if a step of the intercept has raised the goal: it may unsettle them.
        """
        due = self.goal / _CATCHING_UP
        while True:
            levels = self._intercepts[self._owners] + self.batch.epsilon
            self.batch.residual[self._reservoirs] = levels
            super()._run_active(operand, cache, checkpoints)
            before = self.goal
            self._end_stage(operand)
            if self._settled or self.is_spent() or not due <= self.goal <= 1.5 * before:
                return

    def _closing_cost(self, operand: Operand) -> float:
        """Guess the cost of `_hand_back`."""
        return 2 * self.passes.cost(
            operand, self.batch.sums(self.batch.beta != 0), self.batch.sizes
        )

    def _end_stage(self, operand: Operand) -> None:
        """Take a damped Newton step with each intercept, and set the next goal."""
        before, self._excess, self._stages = self._excess, self._sums_too_high(), self._stages + 1
        self._adapt_steps(before)
        slopes = self._stiffness * np.maximum(self._totals(self._responses(operand, _SAMPLE)), 1.0)
        shifts = (self._excess / slopes).clip(-self._longest_shifts, self._longest_shifts)
        self._settled = self.goal == self._final and abs(shifts).max() < self._final / 3
        if not self._settled:
            self._intercepts, self._last_shifts = self._intercepts + shifts, abs(shifts)
            self.goal = max(self.goal / _TIGHTENING, _FELT * abs(shifts).max(), self._final)

    def _adapt_steps(self, before: Array) -> None:
        """Shorten the steps that overshot, and lengthen those that fell short."""
        poor, ways = abs(self._excess) > abs(before) / 2, self._excess * before
        over, short = poor & (ways < 0), poor & (ways > 0)
        cut = self._last_shifts >= self._longest_shifts
        self._stiffness[over & ~cut] *= 1.5
        self._stiffness[short & ~cut] = np.maximum(self._stiffness / 1.2, _STIFFNESS)[short & ~cut]
        self._longest_shifts[over & cut] /= 2
        self._longest_shifts[short & cut] *= 1.2

    def _sums_too_high(self) -> Array:
        batch = self.batch
        return np.bincount(
            self._owners, batch.upper[self._reservoirs] / 2 - batch.beta[self._reservoirs]
        )

    def _totals(self, values: Array) -> Array:
        return np.bincount(self._owners, self.batch.sums(values))

    def _responses(self, operand: Operand, most: float = math.inf) -> Array:
        """Guess how far each variable falls as the intercept rises by 1; or a sample, scaled up.

        The free ones solve ``K u = 1``, which the inverses of K's row sums nearly do.
        """
        batch, n = self.batch, len(self._real)
        free = (batch.lower < batch.beta) & (batch.beta < batch.upper) & (batch.beta != 0)
        sources = batch.lists(free & self._real)
        stride, chosen = 1 + int(len(sources.items) / (most * len(self._excess))), np.zeros(n, bool)
        chosen[sources.items[::stride]] = True
        sums = batch._replace(residual=np.zeros(n))
        self.passes.subtract(operand, sums, sources, np.ones(n), batch.lists(chosen))
        return np.asarray(stride * chosen / np.maximum(-sums.residual, 1.0))

    def _hand_back(self, operand: Operand) -> None:
        """Restore the sums in the way that shifts the free variables' residuals most evenly."""
        whole, batch, real = self._whole, self._whole.batch, self._real
        known, batch.residual[:] = self.batch.beta[real], self.batch.residual[real]
        responses = self._responses(operand)
        shifts = self._sums_too_high() / np.maximum(self._totals(responses), 1.0)
        batch.beta[:] = known - responses[real] * batch.spread(shifts)
        make_feasible(batch)
        steps = batch.beta - known
        whole.subtract(operand, batch.lists(steps != 0), steps, whole.state.active)
        whole.state.iterations[:] += np.bincount(self._owners, self.state.iterations).astype(int)
        whole.rounds, whole.needs_float64 = whole.rounds + self.rounds, self.needs_float64
