"""The driver of block SMO: it picks the method, runs the rounds, and certifies the result."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fastclf._core.arrays import Array
from fastclf._pairwise.panels import Gram
from fastclf._pairwise.space import Operand, Space
from fastclf.svm import _hard_margin
from fastclf.svm._cache import KernelCache
from fastclf.svm._certificate import Certifier, summarise
from fastclf.svm._dual import SHRUNK, Batch, Dual, Search, Solution
from fastclf.svm._residual import recompute, subtract
from fastclf.svm._smo import Limits, advance

UNLIMITED = 2**62
_ATTEMPTS = 3
import os
T = dict(bv=2**16, q=0, sa=1000, sm=0.0, cc=1.5, early=10.0)
T.update(eval(os.environ.get("T", "{}")))
STATS = {}


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters that reach the solver."""

    tol: float
    epsilon: float
    shrinking: bool
    cache_bytes: float
    max_iter: int
    deadline: float  #: On the clock of `time.monotonic`.

    @property
    def out_of_time(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() >= self.deadline


class Solver:
    """Solves problems over the rows of one space. They share its kernel cache.

    `groups` lists the rows of each class. A problem takes its rows from at most two of them, group
    by group and in their order, for the cache to serve it well.
    """

    def __init__(self, space: Space, groups: list[Array], settings: Settings) -> None:
        self.space, self.settings, self._groups = space, settings, groups
        self._size = sum(sorted(map(len, groups))[-2:])
        self._magnitudes: Array | None = None
        self._cache: tuple[Operand, KernelCache] | None = None
        # The cache pays where a value is dearer to compute than to read, and enough of them fit.
        self._cached = (
            space.cost(4) > T["cc"]
            and self._size > 512
            and self._size**2 / 4 < settings.cache_bytes
        )

    def solve(
        self, duals: Iterable[Dual], report: Callable[[float], None] | None = None
    ) -> Iterator[Solution]:
        """Yield a solution for each problem. `report` is told how many are done, in fractions."""
        done = 0
        for chunk in self._chunks(duals):
            batch = Batch.of(chunk, self.settings.epsilon)
            descent = _Descent(self, batch, report and (lambda part, n=done: report(n + part)))
            totals = self._optimise(descent).T.tolist()
            starts, iterations = batch.starts.tolist(), descent.search.iterations.tolist()
            for p, dual in enumerate(chunk):
                own = slice(starts[p], starts[p + 1])
                yield Solution(dual, batch.beta[own], batch.residual[own], *totals[p], iterations[p])
            done += len(chunk)
            if report:
                report(done)

    def _chunks(self, duals: Iterable[Dual]) -> Iterator[list[Dual]]:
        """Group problems into batches, of which the kernel rows in use fit the cache."""
        room = T["bv"]
        if self._cached:
            room = min(4 * room, self.settings.cache_bytes / max(self._size, 2048))
        chunk: list[Dual] = []
        filled = 0
        for dual in duals:
            if chunk and filled + len(dual.rows) > room:
                yield chunk
                chunk, filled = [], 0
            chunk.append(dual)
            filled += len(dual.rows)
        yield chunk

    def _optimise(self, descent: "_Descent") -> Array:
        """Search in float32 where it is enough, then in float64 where it was not."""
        batch, tol = descent.batch, self.settings.tol
        everything = np.ones(len(batch.rows), bool)
        if (magnitudes := self._float32_magnitudes(batch)) is not None:
            certifier = Certifier(self.space, batch, magnitudes, tol)
            for _ in range(_ATTEMPTS):
                descent.run(self.space.fast)
                if descent.finished(totals := certifier.certify()):
                    return totals
            recompute(self.space, self.space.exact, batch, everything)
        for _ in range(_ATTEMPTS):
            descent.run(self.space.exact)
            if descent.may_have_drifted():
                recompute(self.space, self.space.exact, batch, everything)
            if descent.finished(totals := summarise(batch)[1]):
                break
        return totals

    def _float32_magnitudes(self, batch: Batch) -> Array | None:
        """Return the scale of each row's rounding in float32, or None if float64 is the choice."""
        space, sizes = self.space, batch.starts[1:] - batch.starts[:-1]
        small = space.cost(4) * (sizes @ sizes) < 2e5
        if small or space.is_precomputed or self.settings.tol < 1e-6 * abs(batch.target).max():
            return None
        if self._magnitudes is None:
            self._magnitudes = space.magnitudes(space.fast, space.fast.rows)
        largest = max(float(self._magnitudes[group].max()) for group in self._groups)
        C = float(max(batch.upper.max(), -batch.lower.min()))
        in_range = 1e-10 < largest < 1e10 and 1e-10 < C < 1e10 and self.settings.tol > 1e-10
        resolved = largest * C < 4e5 * abs(batch.target).max() < 1e15
        return self._magnitudes if in_range and resolved else None

    def cache_for(self, operand: Operand) -> KernelCache | None:
        """Return the cache of kernel values in this precision, if the data's shape calls for one."""
        if not self._cached:
            return None
        if self._cache is None or self._cache[0] is not operand:
            self._cache = None  # Free one cache before the other is allocated.
            cache = KernelCache(self.space, operand, self._groups, self.settings.cache_bytes)
            self._cache = operand, cache
        return self._cache[1]


class _Descent:
    """The rounds of block SMO on one batch."""

    def __init__(self, solver: Solver, batch: Batch, report: Callable[[float], None] | None) -> None:
        self.solver, self.batch, self.report = solver, batch, report
        self.space, self.settings = solver.space, solver.settings
        largest = int((batch.starts[1:] - batch.starts[:-1]).max())
        self.search = Search.of(batch, T["q"] or (128 if largest < 4000 else 256))
        self.hard = bool(np.isinf(batch.upper).any() and self.settings.epsilon == 0)
        self.max_iter, self.max_rounds = self.settings.max_iter, UNLIMITED
        if self.hard:
            _hard_margin.refuse_indefinite(self.space)
            self.radius_squared = _hard_margin.squared_radius(self.space, batch)
            if self.max_iter == UNLIMITED and self.settings.deadline == math.inf:
                self.max_iter, self.max_rounds = _hard_margin.MAX_ITER, _hard_margin.MAX_ROUNDS
        self.rounds = 0

    def run(self, operand: Operand) -> None:
        """Lower every gap to the tolerance, as far as the budget and the precision allow."""
        batch, search, tol = self.batch, self.search, self.settings.tol
        cache = self.solver.cache_for(operand)
        shrinking = self.settings.shrinking and cache is None and not self.hard
        limits = Limits(tol, self.max_iter, T["sa"] if shrinking else UNLIMITED, T["sm"])
        while True:
            beta, residual = batch.beta.copy(), batch.residual.copy()
            self._run_active(operand, cache, limits)
            if not (shrunk := search.marks == SHRUNK).any():
                return
            self._unshrink(operand, shrunk, batch.beta - beta, residual)
            if self._spent():
                return

    def _run_active(self, operand: Operand, cache: KernelCache | None, limits: Limits) -> None:
        batch, search = self.batch, self.search
        runs = cache and cache.runs(batch)
        count, size = search.blocks.shape
        cost = count * min(size, len(batch.rows) / count) ** 2 * (1 + self.space.cost(4))
        while True:
            t0 = time.perf_counter()
            advance(count, *operand, batch, search, limits, cost=cost)
            t1 = time.perf_counter()
            if not (moved := search.moved.end > search.moved.begin).any():
                return
            if not (cache and runs and cache.subtract(batch, runs, search.moved, search.steps)):
                subtract(self.space, operand, batch, search.moved, search.steps, search.active)
            for k, v in dict(adv=t1 - t0, upd=time.perf_counter() - t1, rounds=1, moved=(search.moved.end - search.moved.begin).sum()).items():
                STATS[k] = STATS.get(k, 0) + v
            if self.hard:
                _hard_margin.rescale(batch, moved, self.radius_squared)
            self.rounds += 1
            if self.report:
                self.report(self._progress())
            if self._spent():
                return

    def _unshrink(self, operand: Operand, shrunk: Array, steps: Array, residual: Array) -> None:
        """Catch up the shrunk variables, from their `residual` before `steps` were taken."""
        t0 = time.perf_counter()
        batch, active = self.batch, self.search.active
        np.copyto(batch.residual, residual, where=shrunk)
        subtract(self.space, operand, batch, batch.lists(steps != 0), steps, batch.lists(shrunk))
        self.search.marks[:] = 0
        active.items[:], active.end[:] = np.arange(len(shrunk)), batch.starts[1:]
        STATS["unshr"] = STATS.get("unshr", 0) + time.perf_counter() - t0
        STATS["nun"] = STATS.get("nun", 0) + 1

    def _spent(self) -> bool:
        return self.rounds >= self.max_rounds or self.settings.out_of_time

    def _progress(self) -> float:
        """Count the problems done. One in hand counts by the digits of its gap that are gone."""
        tol = self.settings.tol
        left = np.log(np.maximum(self.search.gaps, tol) / tol) / math.log(2 + 2 / tol)
        return float(np.clip(1 - left, 0, 1).sum())

    def may_have_drifted(self) -> bool:
        """Say whether rounding, over all the rounds, could have reached the tolerance in float64."""
        exact = self.space.exact
        reach = self.space.magnitudes(exact, exact.rows)[self.batch.rows] @ abs(self.batch.beta)
        return bool(self.hard or 1e-15 * math.sqrt(self.rounds) * reach > 0.01 * self.settings.tol)

    def finished(self, totals: Array) -> bool:
        """Say whether each problem has converged, or may not go on."""
        solved = (totals[1] <= self.settings.tol) | (self.search.iterations >= self.max_iter)
        return bool(solved.all()) or self._spent()
