"""Many splits that each hold out a few rows, all started from one solution.

Where the splits have the start's own kernel, a pair that loses no support vector keeps its values.
A scaler, or ``gamma="scale"``, moves the kernel a little, so the residuals are computed again. For
labels, a split is done once one class has won all its pairs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array, frozen
from fastclf._core.checks import check_weights
from fastclf._core.protocols.splits import SplitTable, TrainingSets, bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._cv.loops.leave_out import BOTH_SIDES, SplitRows, Start, restart
from fastclf.svm._cv.loops.sources import FromRows, Source, View
from fastclf.svm._cv.settings import AT_ONCE, class_weights, read_values, split_gammas
from fastclf.svm._cv.sides import count_sides, pairs_of, sides_of
from fastclf.svm._cv.tables import FLOAT32_ERROR, Tables, plan_table
from fastclf.svm._predict.decision_function import KernelDecision
from fastclf.svm._smo.dual_problem import DualBatch, DualSolutions, IndexLists
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows
from fastclf.svm._smo.residuals import recompute
from fastclf.svm._smo.rounding_error import dot_rounding
from fastclf.svm._smo.solver import SmoSolver

_BUDGET = 2e8  # Nanoseconds for one split. A longer one is left to a solver that sees Ctrl-C.
_STACKED_CELLS = 1 << 20  # Scaled rows that stay in the last-level cache until they are used.


def _origins(table: SplitTable) -> Array:
    origins = table.data.origins
    return frozen(np.arange(table.splits.n_rows) if origins is None else origins, np.intp)


def _space(model: Any, table: SplitTable, gamma: float) -> KernelSpace:
    ones = np.ones(table.splits.n_rows)
    return clone(model).set_params(gamma=gamma)._make_space(table.data.X, ones, ones)


def _codes(table: SplitTable) -> Array:
    data = table.data
    return (
        data.targets
        if len(data.classes)
        else frozen(np.full(len(data.targets), BOTH_SIDES), np.intp)
    )


class _Solution:
    """One candidate's solution on all the rows, or else on those of the first split."""

    def __init__(self, model: Any, fits: FitGroup[Any], gammas: Array) -> None:
        whole = fits.is_plain and fits.splits.trains is None
        self._table = table = fits.take(np.arange(1)) if whole else next(fits.one_by_one())
        self._form = model._dual_form
        weights = check_weights(table.data.weights, table.splits.n_rows).copy()
        if self._form.unit_margin:
            weights /= weights[weights > 0].mean()
        weights[table.splits.test] *= whole
        self.space, shape = (
            _space(model, table, gammas[0]),
            (count_sides(fits), _origins(fits).max() + 1),
        )
        same = (
            whole
            and (gammas == gammas[0]).all()
            and getattr(model, "class_weight", "") != "balanced"
        )
        pairs = pairs_of(fits)
        self.start = Start(
            np.zeros(shape), np.zeros(shape if same else (0, 0)), np.zeros(len(pairs), bool), pairs
        )
        self._solve(model, weights)
        self._row_of = np.zeros(shape[1], np.intp)
        self._row_of[_origins(table)] = np.arange(table.splits.n_rows)

    def _solve(self, model: Any, weights: Array) -> None:
        data, settings = self._table.data, clone(model)._begin_fit()
        if len(data.classes):
            groups = class_rows(data.targets, weights, len(data.classes))
            solver, self._pairs = (
                SmoSolver(self.space, groups, settings, primal=False),
                OneVsOne(groups, self._form.nu),
            )
            bounds = self._form.C * weights * class_weights(model, self._table)[0, data.targets]
            batches = self._pairs.batches(bounds[None], solver.room)
        else:
            rows = weights.nonzero()[0]
            solver = SmoSolver(self.space, [rows], settings, primal=False)
            batches = iter([model._dual_problem(rows, data.targets[rows], weights[rows])])
        solved: list[DualSolutions] = []
        for batch in batches:
            first, boxes = sum(len(part.counts) for part in solved), batch.upper - batch.lower
            solved.append(solver.optimise(batch))
            self._keep(batch, slice(first, first + len(batch.sizes)), boxes)
        self.is_sound, self._solutions = solver.converged, DualSolutions.join(solved)
        #: The kernel values that one pass over the residuals takes, for all the pairs.
        self.n_values = float(self._solutions.counts.sum()) * solver.size

    def _keep(self, batch: DualBatch, pairs: slice, boxes: Array) -> None:
        """Enter a solved batch in the start. Its `boxes` may have been scaled to a unit margin."""
        shares, fitted, pinned, sides = self.start
        origins, (first, second) = _origins(self._table)[batch.rows], sides[pairs].T
        if fitted.size:
            recompute(self.space, self.space.exact, batch, np.ones(len(batch.rows), bool))
            free = (batch.lower < batch.beta) & (batch.beta < batch.upper) & (batch.beta != 0)
            pinned[pairs] = (batch.sums(free) > 0) & (batch.nu == 0)
        for bounds, others in ((batch.upper, second), (batch.lower, first)):
            own = bounds.nonzero()[0]
            places = batch.spread(others)[own], origins[own]
            shares[places] = np.maximum(batch.beta[own] / bounds[own], 0)
            if fitted.size:
                scales = boxes[own] / (batch.upper - batch.lower)[own]
                fitted[places] = scales * (batch.target - batch.residual)[own]

    def values_at(self, origins: Array) -> Array:
        """Return the decision values of the rows that were made from some of the caller's."""
        rows, places = np.unique(self._row_of[origins], return_inverse=True)
        if len(self._table.data.classes):
            decision = self._pairs.decision(self.space, self._solutions)
        else:
            support, beta = self._solutions.by_row()
            counts, intercepts = np.array([len(support)]), self._solutions.intercepts
            decision = KernelDecision(self.space, support, counts, beta[None], intercepts)
        return decision.values_at(rows)[places]


def _split_rows(model: Any, fits: FitGroup[Any], columns: Array) -> SplitRows:
    splits, data, form = fits.splits, fits.data, model._dual_form
    if complement := splits.trains is None:
        n = splits.n_rows
        sets = TrainingSets(
            np.array([0, n]), np.arange(n), data.targets, check_weights(data.weights, n)
        )
    else:
        sets = fits.training_sets()
    sides = sides_of(model, sets, count_sides(fits), columns[sets.rows])
    held_out = IndexLists(splits.test.copy(), splits.starts[:-1].copy(), splits.starts[1:].copy())
    bounds = form.C * class_weights(model, fits)
    return SplitRows(sides, form, bounds, held_out, complement, _origins(fits), columns)


def _predict(
    fits: FitGroup[Any],
    c: int,
    solution: _Solution,
    kernel: tuple[Source, View],
    columns: Array,
    cost: float,
) -> HeldOutPredictions:
    """Solve splits whose rows have `columns` in a source. A kernel value there takes `cost`."""
    model, splits = fits.candidates[c], fits.splits
    values, solved = solution.values_at(_origins(fits)[splits.test]), np.ones(len(splits), bool)
    votes_only = fits.outputs == {"predict"} and not getattr(model, "break_ties", True)
    limits = float(model.tol), _BUDGET / cost, votes_only
    problems = _split_rows(model, fits, columns), _codes(fits), solution.start
    each = min(_BUDGET, 2e3 + cost * solution.n_values)
    restart(len(splits), *kernel, *problems, limits, values, solved, cost=each * len(splits))
    values[~solved.repeat(splits.sizes)] = np.nan
    return read_values(fits, c, values)


def _from_rows(space: KernelSpace, table: SplitTable, ratios: Array) -> tuple[FromRows, View]:
    rough, (kernel, rows) = space.magnitudes(space.fast, space.fast.rows).max(), space.exact
    if table.splits.trains is not None:
        # Scaling can make a held-out row huge, which does not blur the training rows' kernel.
        sets = table.training_sets()
        rows = rows._replace(norms=rows.norms[sets.rows[sets.weights > 0]])
    precise = dot_rounding(space.depth) * space.magnitudes(Operand(kernel, rows), rows).max()
    errors = np.full(len(ratios), FLOAT32_ERROR * rough), np.full(len(ratios), precise)
    nowhere = np.zeros(len(ratios), np.intp)
    return FromRows(*space.exact, *space.fast), View._make((nowhere, nowhere, ratios, *errors))


def _shared_table(
    fits: FitGroup[Any], space: KernelSpace, gamma: float
) -> tuple[Tables, Array] | None:
    """Return one table for all the splits, and each row's column in it, if there is room."""
    if not fits.is_plain:
        return None
    plan = plan_table(fits, np.arange(len(fits.splits)))
    if 8 * plan.size > fits.candidates[0].cache_size * 2**20 and not space.is_precomputed:
        return None
    tables, columns = Tables(space, plan.size, True), np.zeros(fits.splits.n_rows, np.intp)
    tables.fill(fits, [plan], np.array([gamma]))
    columns[plan.rows] = np.arange(len(plan.rows))
    return tables, columns


def predict_by_restarts(fits: FitGroup[Any], space: KernelSpace) -> Iterator[HeldOutPredictions]:
    """Predict for each candidate from a solution of its own."""
    by_value = {model.gamma: model for model in fits.candidates}
    gammas = {value: split_gammas(model, fits) for value, model in by_value.items()}
    shared = _shared_table(fits, space, min(each.min() for each in gammas.values()))
    splits, everything = fits.splits, fits.is_plain and fits.splits.trains is None
    memory = splits.sizes * count_sides(fits) ** 2 + splits.train_sizes * (
        splits.trains is not None
    )
    if fits.scaling:
        memory = memory + splits.train_sizes * space.depth * (AT_ONCE / _STACKED_CELLS)
    for c, model in enumerate(fits.candidates):
        own = gammas[model.gamma]
        solution, whole = _Solution(model, fits, own), None
        if not (shared or fits.scaling):
            whole = solution.space if everything else _space(model, fits, own[0])
        for part in bounded_ranges(memory, AT_ONCE) if solution.is_sound else ():
            chunk = fits.take(part).stacked() if fits.scaling else fits.take(part)
            if shared:
                tables, columns = shared
                views = tables.views(np.zeros(len(part), np.intp), own[part])
                yield _predict(chunk, c, solution, (tables.source, views), columns, 0.5)
            else:
                rows = _from_rows(whole or _space(model, chunk, own[0]), chunk, own[part] / own[0])
                columns = np.arange(chunk.splits.n_rows)
                yield _predict(chunk, c, solution, rows, columns, 2 * space.cost(4))
