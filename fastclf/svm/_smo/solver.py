"""The driver of block SMO: it picks the precision and the cache, and certifies the result."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._pairwise.linear_kernel import LinearSpace
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._smo import nu_start, unit_margin
from fastclf.svm._smo.certificate import Certifier, summarise
from fastclf.svm._smo.decomposition import Decomposition, SmoSettings
from fastclf.svm._smo.dual_problem import BLOCK, DualBatch, DualSolutions
from fastclf.svm._smo.kernel_cache import KernelCache
from fastclf.svm._smo.kernel_matrix import kernel_matrix
from fastclf.svm._smo.local_passes import find_locality
from fastclf.svm._smo.primal_fallback import solve_primal
from fastclf.svm._smo.regions import solve_regions
from fastclf.svm._smo.residuals import KernelPasses
from fastclf.svm._smo.rounding_error import NEGLIGIBLE, RoundingError
from fastclf.svm._smo.warm_start import make_feasible

_ATTEMPTS = 3  # In each precision. A search is repeated if the certificate finds its gap too wide.
_BATCH_VARIABLES = 1 << 16  # Their state stays in the processor's cache from round to round.
# The next two are estimates, in the nanoseconds of `KernelSpace.cost`. `benchmarks.svm.methods`
# times the cache and float32, on and off, just past each limit.
_READING = 2.0  # A cached value, with its share of filling pages: 180 features or 45 stored values.
_WORTH_FLOAT32 = 2e5  # All the kernel values of a batch. Fewer do not repay a copy and certificate.
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_FLOAT32_RANGE = 4e5  # One term of a residual, rounded by 1.2e-7, is then off by 5% of the targets.
_WHOLE_MATRIX = BLOCK  # The most rows in a problem whose kernel is computed all at once.
_SAMPLE_FROM = BLOCK  # Variables in a problem with `nu`, from which it starts on a sample.
_SAMPLE_TOL = 0.03
_HARMLESS = 0.1  # A bound on rounding up to this share of `tol` stands, if the gap leaves it room.

# The totals of `survey`, the steps, and the weights that were found in the primal.
_Results = tuple[Array, Array, dict[int, Matrix]]


def _unsolved_totals(batch: DualBatch) -> Array:
    """Summarise pairs that get no time. With no support vector, the heavier class wins."""
    totals = summarise(batch)[1]
    if not (batch.nu or batch.beta.any()):  # Clipped, since a hard margin's bounds are infinite.
        totals[0] = np.sign(batch.sums((batch.upper + batch.lower).clip(-1e100, 1e100)))
    return totals


class SmoSolver:
    """Solves problems over the rows of one space. They share its kernel cache.

    `groups` lists the rows of each class. A problem takes its rows from at most two of them, group
    by group and in their order, for the cache to serve it well. `reused` says that folds or
    values of C will go over the same rows many times. `level` has been taken off the targets.
    With `primal`, a linear kernel's problem that the dual cannot resolve is solved for its weights.
    """

    def __init__(
        self,
        space: KernelSpace,
        groups: list[Array],
        settings: SmoSettings,
        reused: bool = False,
        level: float = 0.0,
        primal: bool = True,
    ) -> None:
        self.space, self.settings, self._groups = space, settings, groups
        space.refuse_overflow(np.concatenate(groups))
        self._rounding, self._level, self._primal = RoundingError(space, level), level, primal
        #: Whether every problem so far reached the tolerance.
        self.converged = True
        #: The most rows in a problem.
        self.size = sum(sorted(map(len, groups))[-2:])
        self._magnitudes: Array | None = None
        self._cache: tuple[Operand, KernelCache] | None = None
        self._batches = 0
        # The cache pays where a value is dearer to compute than to read, and enough of them fit.
        # Reading is cheap where many folds go over a kernel that the processor's cache can hold.
        reading = min(_READING, space.n_rows / 8000) if reused else _READING
        worthwhile = space.cost(4) > reading and space.cost(4) * self.size**2 > 1e6
        n, used = space.n_rows, sum(map(len, groups))
        self._whole_matrix = (
            space.cost(4) > _READING
            and space.cost(4) * n**2 > _WORTH_FLOAT32
            and self.size <= _WHOLE_MATRIX
            and n * n <= min(2 * used**2, settings.cache_bytes / 8)
        )
        worthwhile &= not self._whole_matrix
        # Up to 256 rows take few rounds. At the upper limit, a 16th of the float32 kernel fits.
        self._cached = worthwhile and 256 < self.size < math.sqrt(4 * settings.cache_bytes)
        #: The most variables in a batch. With a cache, the kernel rows in use should fit it.
        self.room = float(_BATCH_VARIABLES)
        if self._cached:
            self.room = min(4 * self.room, settings.cache_bytes / max(self.size, 2048))

    @functools.cached_property
    def _exact(self) -> Operand:
        """The rows in float64, or their kernel matrix."""
        return kernel_matrix(self.space) if self._whole_matrix else self.space.exact

    def solve(
        self, batches: Iterable[DualBatch], report: Callable[[float], None] | None = None
    ) -> DualSolutions:
        """Solve batch after batch. `report` is told how many problems are done, in fractions."""
        solved, done = [], 0
        for batch in batches:
            solved.append(self.optimise(batch, None, report, done))
            done += len(batch.starts) - 1
            if report:
                report(done)
        return solved[0] if len(solved) == 1 else DualSolutions.join(solved)

    def optimise(
        self,
        batch: DualBatch,
        known: Array | None = None,
        report: Callable[[float], None] | None = None,
        done: int = 0,
    ) -> DualSolutions:
        """Solve a batch in place, from its beta.

        If that beta is not feasible, or its residuals are behind, `known` is the beta that they
        stand for. A problem with `nu` whose beta is zero finds its own start.
        """
        plain = self._cached or self.settings.out_of_time
        if plain or not (local := find_locality(self.space, batch, self.settings.tol)):
            passes = KernelPasses(self.space)
            return DualSolutions.of(batch, *self._optimise(passes, batch, known, report, done))
        order = local[1]
        ordered, known = batch.take(order), None if known is None else known[order]
        results = self._optimise(local[0], ordered, known, report, done)
        for own, solved in zip(batch[3:7], ordered[3:7], strict=True):
            own[order] = solved
        return DualSolutions.of(batch, *results)

    def _optimise(
        self,
        passes: KernelPasses,
        batch: DualBatch,
        known: Array | None,
        report: Callable[[float], None] | None,
        done: int,
    ) -> _Results:
        warm, unstarted = known is not None, batch.nu > 0 and not batch.beta.any()
        smo = Decomposition(passes, self._rounding, batch, self.settings, report, done, warm)
        if self._batches and self.settings.out_of_time:
            return self._conclude(smo, _unsolved_totals(batch), unknown_gaps=unstarted)
        magnitudes = self._float32_magnitudes(batch)
        operand = self._exact if magnitudes is None else self.space.fast
        self._batches += 1
        if unstarted:
            if (totals := self._start(smo, operand)) is not None:
                return self._conclude(smo, totals, unknown_gaps=True)
        elif known is not None:
            make_feasible(batch)
            steps = batch.beta - known
            smo.subtract(operand, batch.lists(steps != 0), steps, smo.state.active)
        elif magnitudes is None and batch.beta.any():  # The last solve may have been in float32.
            passes.recompute(self._exact, batch, np.ones(len(batch.rows), bool))
        return self._conclude(smo, self._descend(smo, magnitudes))

    def _conclude(self, smo: Decomposition, totals: Array, unknown_gaps: bool = False) -> _Results:
        hyperplanes = self._solve_primal(smo, totals)
        if smo.batch.unit_margin:
            unit_margin.normalise(smo.batch, totals)
        if unknown_gaps:
            totals[1] = math.inf
        self.converged &= bool(totals[1].max() <= self.settings.tol)
        return totals, smo.state.iterations, hyperplanes

    def _start(self, smo: Decomposition, operand: Operand, level: int = 1) -> Array | None:
        """Give problems with `nu` a feasible beta, by way of a solution on a sample.

        If there is no time to go on from that, keep it as the answer, and return its totals.
        """
        batch, budget = smo.batch, self.settings.budget
        if batch.sizes.max() > _SAMPLE_FROM:
            small, kept = nu_start.sample(batch, level)
            steps = min(self.settings.max_iter, 10 * int(small.sizes.max()))
            tol = max(self.settings.tol, _SAMPLE_TOL * batch.target_size)
            rough = dataclasses.replace(self.settings, tol=tol, max_iter=steps)
            passes = smo.passes.renumber(kept)
            rounds = Decomposition(passes, self._rounding, small, rough, None, 0, False)
            if (totals := self._start(rounds, operand, level + 1)) is None:
                rounds.run(operand, None)
                totals = summarise(small)[1]
            batch.beta[kept] = small.beta
            vectors = batch.lists(batch.beta != 0)
            cost = smo.passes.cost(operand, vectors.sizes, batch.sizes)
            if budget.is_spent or not budget.allows((1 + nu_start.THINNING) * cost):
                return totals
            smo.subtract(operand, vectors, batch.beta, smo.state.active)
            batch.beta[:] = 0.0
        nu_start.fill_by_rank(batch)
        batch.residual[:] = batch.target
        smo.subtract(operand, batch.lists(batch.beta != 0), batch.beta, smo.state.active)
        return None

    def _descend(self, smo: Decomposition, magnitudes: Array | None) -> Array:
        """Search in float32 where it is enough, then in float64 where it was not."""
        if magnitudes is not None:
            totals, finished = self._search_in_float32(smo, magnitudes)
            if finished or not self._refresh(smo):
                return totals
        batch, tol = smo.batch, self.settings.tol
        for _ in range(_ATTEMPTS):
            self._run(smo, self._exact)
            slack, totals = summarise(batch)
            quick = self._rounding.quick(batch, totals, smo.rounds)
            drifted = (quick > NEGLIGIBLE * tol * unit_margin.units(batch, totals)).any()
            if (smo.hard or drifted) and self._refresh(smo):
                slack, totals = summarise(batch)
            if self._settle(smo, slack, totals, quick):
                break
        return totals

    def _search_in_float32(self, smo: Decomposition, magnitudes: Array) -> tuple[Array, bool]:
        """Return the certified totals, and whether the search is over."""
        batch, least = smo.batch, self._largest_term(smo.batch, magnitudes) / _FLOAT32_RANGE
        largest = self._largest_magnitude(magnitudes)
        certifier = Certifier(smo.passes, batch, magnitudes, self.settings.tol, self._batches)
        smo.state.least_units[:] = least  # A thinner margin is left to float64.
        for _ in range(_ATTEMPTS):
            smo.kernel_error = _FLOAT32_EPSILON * largest
            self._run(smo, self.space.fast)
            stalled, smo.needs_float64, smo.kernel_error = smo.needs_float64, False, 0.0
            slack, totals = certifier.certify(smo.state.units, self.settings.budget)
            finished = self._settle(smo, slack, totals, self._rounding.quick(batch, totals, 0))
            if finished or stalled or (batch.unit_margin and smo.state.units.min() <= least):
                break
        smo.state.least_units[smo.state.least_units == least] = 0.0
        return totals, finished

    def _run(self, smo: Decomposition, operand: Operand) -> None:
        solve_regions(smo, operand)
        smo.run(operand, self._cache_for(operand))

    def _refresh(self, smo: Decomposition) -> bool:
        """Compute every residual afresh in float64, if there is the time."""
        everything = np.ones(len(smo.batch.rows), bool)
        if allowed := self.settings.budget.allows(smo.passes.recompute_cost(smo.batch, everything)):
            smo.passes.recompute(self._exact, smo.batch, everything)
        return allowed

    def _settle(self, smo: Decomposition, slack: Array, totals: Array, allowances: Array) -> bool:
        """Add to the gaps what rounding could hide, and say whether the search is over."""
        units = unit_margin.units(smo.batch, totals)
        tol = self.settings.tol * units
        harmless = np.clip(tol - totals[1] - NEGLIGIBLE * tol, NEGLIGIBLE * tol, _HARMLESS * tol)
        for p in (allowances > harmless).nonzero()[0].tolist():
            if not self.settings.out_of_time:
                allowances[p] = self._rounding.careful(smo.batch, totals, slack, p, allowances[p])
        allowances += 2 * smo.passes.skipped[8]
        finished = smo.finished(totals[1] / units, allowances / units)
        totals[1] += allowances
        return finished

    def _solve_primal(self, smo: Decomposition, totals: Array) -> dict[int, Matrix]:
        """Solve again what the dual left unsolved, in place. Return the weights that were kept."""
        space, iterations, kept = self.space, smo.state.iterations, {}
        if not (self._primal and smo.has_primal and isinstance(space, LinearSpace)):
            return {}
        for p in np.flatnonzero(totals[1] > self.settings.tol).tolist():
            problem, steps = smo.batch.problem(p), self.settings.max_iter - int(iterations[p])
            if steps <= 0 or self.settings.out_of_time:
                continue
            if found := solve_primal(space, problem, self.settings, self._level, steps):
                iterations[p] += found.steps
                if found.gap < totals[1, p]:
                    problem.beta[:], problem.residual[:] = found.beta, found.residual
                    totals[:, p], kept[p] = found.totals, found.weights
        return kept

    def _float32_magnitudes(self, batch: DualBatch) -> Array | None:
        """Return the scale of each row's rounding in float32, or None if float64 is the choice."""
        space, tol, size = self.space, self.settings.tol, batch.target_size
        small = space.cost(4) * (batch.sizes @ batch.sizes) < _WORTH_FLOAT32
        if small or space.is_precomputed or self._whole_matrix or tol < 1e-6 * size:
            return None
        if self._magnitudes is None:
            self._magnitudes = space.magnitudes(space.fast, space.fast.rows)
        C = float(max(batch.upper.max(), -batch.lower.min()))
        term = self._largest_term(batch, self._magnitudes)
        in_range = 1e-10 < C < 1e10 and 1e-10 < term / C < 1e10 and tol > 1e-10
        return self._magnitudes if in_range and term < _FLOAT32_RANGE * size < 1e15 else None

    def _largest_term(self, batch: DualBatch, magnitudes: Array) -> float:
        """Bound what rounding acts on in one term of a residual."""
        C = float(max(batch.upper.max(), -batch.lower.min()))
        return C * self._largest_magnitude(magnitudes)

    def _largest_magnitude(self, magnitudes: Array) -> float:
        return max(float(magnitudes[group].max()) for group in self._groups)

    def _cache_for(self, operand: Operand) -> KernelCache | None:
        """Return the kernel cache in this precision, if the data's shape calls for one."""
        if not self._cached:
            return None
        if self._cache is None or self._cache[0] is not operand:
            self._cache = None  # Free one cache before the other is allocated.
            cache = KernelCache(self.space, operand, self._groups, self.settings.cache_bytes)
            self._cache = operand, cache
        return self._cache[1]
