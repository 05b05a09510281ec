"""Fits from tables of distances: a thread takes a split, a gamma and a pair through every C."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._pairwise.kernels import RBF
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._cv.loops.paths import Paths, follow
from fastclf.svm._cv.loops.solver import Progress
from fastclf.svm._cv.platt import draw_folds, fit_sigmoids
from fastclf.svm._cv.settings import AT_ONCE, class_weights, paths_of, read_values, split_gammas
from fastclf.svm._cv.sides import count_sides, pairs_of, sides_of
from fastclf.svm._cv.tables import TablePlan, Tables, needs_two_parts, plan_table
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists

_CACHED_VALUES = 1 << 21  # Of tables that are filled together: 8 or 16 MB.
_ENOUGH_TASKS = 16
_BUDGET = 1e8  # Kernel values for one task between returns to Python: about 50 ms.
# The largest product of C and a kernel value's error, over the targets' range, that is resolved.
_RESOLVED = 0.04
# Nanoseconds: to store a value twice; and the Python of a refit, which no other thread can share.
_STORING, _REFIT = 1.5, 5e6
_WIDE, _LOOSE = 200, 1e-4  # The fewest features, and the least `tol`, for rough tables.


def plan_tables(fits: FitGroup[Any], space: KernelSpace) -> list[TablePlan] | None:
    """Give splits that see the same rows one table, if that saves work. None if no tables pay."""
    sizes, room = fits.splits.train_sizes, fits.candidates[0].cache_size * 2**20 / 4
    apart, plans = sizes * (sizes / 2 + fits.splits.sizes), []
    for positions in fits.by_scaling():
        shared = plan_table(fits, positions)
        if len(positions) == 1 or (
            shared.size <= room and shared.n_values < apart[positions].sum()
        ):
            plans.append(shared)
        else:
            plans += [plan_table(fits, one) for one in positions[:, None]]
    # With a fifth of the rows as support vectors, a refit computes each one's row about four times,
    # and a fit from a table reads it as often. A path's later values of C take half of that.
    n_fits = (len(fits.candidates) + len(paths_of(fits.candidates))) / 2
    n_fits *= 4 if "predict_proba" in fits.outputs else 1  # Five more, on four fifths of the rows.
    saved = n_fits * (0.8 * (sizes @ sizes) * (space.cost(4) - 0.2) + len(sizes) * _REFIT)
    spent = sum(plan.n_values for plan in plans) * (space.cost(8) + _STORING)
    outputs = math.comb(count_sides(fits), 2) * int(fits.splits.sizes.max()) * len(fits.candidates)
    fits_in = max(plan.size for plan in plans) <= room and outputs <= 8 * AT_ONCE
    return plans if fits_in and spent < saved else None


def _stretches(begin: Array, counts: Array) -> Array:
    """List the positions in some ranges, end to end."""
    ends = counts.cumsum()
    return np.asarray((begin - ends + counts).repeat(counts) + np.arange(ends[-1]))


class _Chunk:
    """Some splits, whose tables are at hand. `numbers` has each one's among `plans`."""

    def __init__(self, fits: FitGroup[Any], plans: list[TablePlan], numbers: Array) -> None:
        self._fits, self._numbers, splits, sets = fits, numbers, fits.splits, fits.training_sets()
        columns, self._held_out = np.empty_like(sets.rows), np.empty_like(splits.test)
        column_of, firsts = (
            np.empty(splits.n_rows, np.intp),
            np.diff(numbers, prepend=-1).nonzero()[0],
        )
        for first, stop in itertools.pairwise([*firsts, len(numbers)]):
            rows = plans[numbers[first]].rows
            column_of[rows] = np.arange(len(rows))
            own, held = (slice(s[first], s[stop]) for s in (sets.starts, splits.starts))
            columns[own], self._held_out[held] = (
                column_of[sets.rows[own]],
                column_of[splits.test[held]],
            )
        #: Its items are positions in `sets`.
        self._sides = sides_of(
            fits.candidates[0],
            sets._replace(rows=np.arange(len(columns))),
            count_sides(fits),
            columns,
        )
        self._columns, self._weights = columns, sets.weights
        self._pairs, self._paths = pairs_of(fits), paths_of(fits.candidates)
        #: Each problem's path, split and pair.
        shape = len(self._paths), len(splits), len(self._pairs)
        self._path, self._split, self._pair = np.indices(shape).reshape(3, -1)
        self._forms = [fits.candidates[path[0]]._dual_form for path in self._paths]

    def _batch(self) -> tuple[DualBatch, Array]:
        """Set up every problem, with its first C. Also place its variables in the training sets."""
        (rows, weights, targets), fits = self._sides, self._fits
        C, margins = np.array([form[:2] for form in self._forms])[self._path.repeat(2)].T
        lists = (self._split[:, None] * count_sides(fits) + self._pairs[self._pair]).ravel()
        sizes, signs = rows.sizes[lists], np.tile([1.0, -1.0], len(self._path))
        members, factors = (
            _stretches(rows.begin[lists], sizes),
            class_weights(fits.candidates[0], fits),
        )
        bounds = (signs * C * factors.ravel()[lists]).repeat(sizes) * weights[members]
        batch = DualBatch.at_zero(
            np.append(0, sizes.cumsum()[1::2]),
            self._columns[places := rows.items[members]],
            targets[members] + (signs * margins).repeat(sizes),
            np.minimum(bounds, 0),
            np.maximum(bounds, 0),
        )
        form = self._forms[0]
        return batch._replace(two_sided=form.two_sided, unit_margin=form.unit_margin), places

    def _plan(self, limits: Array, held_out: IndexLists, pairs: Array) -> Paths:
        """List each problem's candidates whose C is under its limit."""
        C = np.array([model._dual_form.C for model in self._fits.candidates])
        items, ends = np.concatenate(self._paths), np.cumsum([0, *map(len, self._paths)])
        candidates = IndexLists(items, ends[self._path], ends[self._path + 1])
        for candidate in np.argsort(-C):
            last = (items[candidates.end - 1] == candidate) & (candidates.sizes > 0)
            candidates.end[last & ~(C[candidate] < limits)] -= 1
        nu = np.array([form.nu for form in self._forms])
        return Paths(candidates, C, nu[self._path], held_out, pairs)

    def solve(self, tables: Tables, gammas: Array) -> Array:
        """Return values by candidate, row and pair, or NaN. `gammas` is by path and split."""
        starts = self._fits.splits.starts
        held_out = IndexLists(self._held_out, starts[self._split], starts[self._split + 1])
        return self._follow(tables, gammas, self._batch()[0], held_out, self._pair)

    def sigmoids(self, tables: Tables, gammas: Array) -> Array:
        """Return each candidate's A and B for the pairs of each split, or NaN."""
        fits, (batch, places) = self._fits, self._batch()
        places = places[: len(places) // len(self._paths)]
        folds = draw_folds(fits, self._sides.rows.sizes.reshape(len(fits.splits), -1), places)
        weights = (
            self._weights[places] if fits.candidates[0]._weighs_statistics else np.ones(len(places))
        )

        def solve(rest: DualBatch, fold: IndexLists) -> Array:
            return self._follow(tables, gammas, rest, fold, 0 * self._pair)[:, :, 0]

        return fit_sigmoids(batch, folds, weights, solve)

    def _follow(
        self, tables: Tables, gammas: Array, batch: DualBatch, held_out: IndexLists, pairs: Array
    ) -> Array:
        gammas = gammas[self._path, self._split]
        views, tol = (
            tables.views(self._numbers[self._split], gammas),
            float(self._fits.candidates[0].tol),
        )
        with np.errstate(divide="ignore"):
            limits = np.divide(_RESOLVED * (np.ptp(self._sides.targets) or 1), views.error)
        paths = self._plan(np.where(held_out.sizes, limits, 0), held_out, pairs)
        values = np.full((len(paths.C), len(held_out.items), pairs.max() + 1), np.nan)
        progress, sizes = Progress(*np.zeros((3, len(gammas)))), batch.sizes
        tasks = np.argsort(-gammas, kind="stable")  # The largest gamma takes longest.
        while len(tasks := tasks[paths.candidates.sizes[tasks] > 0]):
            progress.values[:] = _BUDGET
            # The first C takes thrice as long as a later one. The largest problem sets the cost,
            # or Ctrl-C would wait for a run of large ones.
            work = np.minimum(sizes * (200 + sizes) * (2 + paths.candidates.sizes), _BUDGET)
            arguments = tables.source, views, batch, paths, progress, tol, values
            follow(len(tasks), tasks, *arguments, cost=len(tasks) * work.max() / 2)
        return values


def _make_tables(
    fits: FitGroup[Any], space: KernelSpace, plans: list[TablePlan], rough: bool
) -> Tables:
    model, largest = fits.candidates[0], max(plans, key=lambda plan: plan.size)
    C = max(other._dual_form.C for other in fits.candidates) * class_weights(model, fits).max()
    C *= 1.0 if fits.data.weights is None else fits.data.weights.max()
    room = int(model.cache_size * 2**20 / 4)
    two_parts = not rough and needs_two_parts(space, largest, C, model.tol)
    two_parts &= 2 * largest.size <= room or space.kernel.kind != RBF
    n_problems = len(pairs_of(fits)) * len(paths_of(fits.candidates))
    wanted = max(_CACHED_VALUES, largest.size * -(-_ENOUGH_TASKS // n_problems))
    size = min(wanted, room // (1 + two_parts), sum(plan.size for plan in plans))
    return Tables(space, max(largest.size, size), two_parts, rough)


def suits_rough_tables(fits: FitGroup[Any], space: KernelSpace) -> bool:
    """Say whether filling would take most of the time, and float32 is likely to be enough."""
    wide = space.depth >= _WIDE * len(paths_of(fits.candidates)) ** 0.5
    dense = not (sparse.issparse(fits.data.X) or space.is_precomputed)
    return wide and dense and fits.candidates[0].tol >= _LOOSE


def predict_from_tables(
    fits: FitGroup[Any], space: KernelSpace, rough: bool = False
) -> Iterator[HeldOutPredictions]:
    """Predict, if tables pay. `rough` ones are given up once they fail for most fits."""
    if not (plans := plan_tables(fits, space)):
        return
    tables, paths = _make_tables(fits, space, plans, rough), paths_of(fits.candidates)
    models = {fits.candidates[path[0]].gamma: fits.candidates[path[0]] for path in paths}
    found = {gamma: split_gammas(model, fits) for gamma, model in models.items()}
    gammas = np.array([found[fits.candidates[path[0]].gamma] for path in paths])
    memory = len(paths) * count_sides(fits) * fits.splits.train_sizes
    if calibrates := "predict_proba" in fits.outputs:
        memory += len(fits.candidates) * count_sides(fits) * fits.splits.train_sizes
    memory += len(fits.candidates) * len(pairs_of(fits)) * fits.splits.sizes
    for chosen in bounded_ranges(np.array([plan.size for plan in plans]), len(tables.source.high)):
        own = [plans[number] for number in chosen]
        tables.fill(fits, own, np.array([gammas[:, plan.splits].min() for plan in own]))
        positions = np.concatenate([plan.splits for plan in own])
        numbers = np.repeat(np.arange(len(own)), [len(plan.splits) for plan in own])
        for part in bounded_ranges(memory[positions], AT_ONCE / 2):
            some, kernels = fits.take(positions[part]), (tables, gammas[:, positions[part]])
            chunk = _Chunk(some, own, numbers[part])
            values = chunk.solve(*kernels)
            sigmoids = chunk.sigmoids(*kernels) if calibrates else [None] * len(values)
            yield from (read_values(some, c, values[c], sigmoids[c]) for c in range(len(values)))
            if rough and np.isnan(values).mean() > 0.5:
                return
