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
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._cv.loops.leave_out import SplitRows, Start, restart
from fastclf.svm._cv.loops.sources import FromRows, Source, View
from fastclf.svm._cv.settings import AT_ONCE, class_weights, read_values, split_gammas
from fastclf.svm._cv.tables import FLOAT32_ERROR, Tables, plan_table
from fastclf.svm._smo.dual_problem import DualSolutions, IndexLists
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


def _by_class(sets: TrainingSets, n_classes: int) -> tuple[IndexLists, Array]:
    groups = (
        np.repeat(np.arange(len(sets.starts) - 1) * n_classes, np.diff(sets.starts)) + sets.targets
    )
    order = groups.argsort(kind="stable")
    order = order[sets.weights[order] > 0]
    bounds = groups[order].searchsorted(np.arange((len(sets.starts) - 1) * n_classes + 1))
    return IndexLists(sets.rows[order], bounds[:-1], bounds[1:]), sets.weights[order]


class _Restarts:
    """One candidate's solution on all the rows, or else on those of the first split."""

    def __init__(self, fits: FitGroup[Any], c: int, gammas: Array) -> None:
        self._model, self._c = (model := fits.candidates[c]), c
        whole = fits.is_plain and fits.splits.trains is None
        first = fits.take(np.arange(1)) if whole else next(fits.one_by_one())
        weights = check_weights(first.data.weights, first.splits.n_rows).copy()
        weights[first.splits.test] *= whole
        same = whole and (gammas == gammas[0]).all()
        (_, classes, targets, _, _), origins = first.data, _origins(first)
        self.space, pairs = (
            _space(model, first, gammas[0]),
            OneVsOne(class_rows(targets, weights, len(classes))),
        )
        solver = SmoSolver(self.space, pairs.groups, clone(model)._begin_fit(), primal=False)
        bounds = model.C * weights * class_weights(model, first)[0, targets]
        shape = len(classes), int(_origins(fits).max()) + 1
        beta, residual = np.zeros(shape), np.zeros(shape if same else (0, 0))
        pinned: list[int] = []
        solved = []
        for batch in pairs.batches(bounds[None], solver.room):
            sides = pairs.classes[len(pinned) : len(pinned) + len(batch.starts) - 1]
            solved.append(solver.optimise(batch))
            places = batch.spread(sides.sum(axis=1)) - targets[batch.rows], origins[batch.rows]
            beta[places] = batch.beta
            if same:
                recompute(self.space, self.space.exact, batch, np.ones(len(batch.rows), bool))
                residual[places] = batch.residual
            pinned += batch.sums((batch.lower < batch.beta) & (batch.beta < batch.upper)).tolist()
        self.is_sound, self._solutions, self._pairs = (
            solver.converged,
            DualSolutions.join(solved),
            pairs,
        )
        keeps = same and model.class_weight != "balanced"
        self._start = Start(beta, residual, np.array(pinned, bool) & keeps, pairs.classes.copy())
        self._row_of = np.zeros(shape[1], np.intp)
        self._row_of[origins] = np.arange(len(origins))
        #: The kernel values that one pass over the residuals takes, for all the pairs.
        self.n_values = float(self._solutions.counts.sum()) * solver.size

    def _guesses(self, origins: Array) -> Array:
        rows, places = np.unique(self._row_of[origins], return_inverse=True)
        return self._pairs.decision(self.space, self._solutions).values_at(rows)[places]

    def predict(
        self, fits: FitGroup[Any], source: Source, views: View, columns: Array, cost: float
    ) -> HeldOutPredictions:
        """Solve splits whose rows have `columns` in a source. A kernel value there takes `cost`."""
        model, splits, (_, classes, targets, weights, _) = self._model, fits.splits, fits.data
        if complement := splits.trains is None:
            n = splits.n_rows
            sets = TrainingSets(np.array([0, n]), np.arange(n), targets, check_weights(weights, n))
        else:
            sets = fits.training_sets()
        held_out = IndexLists(
            splits.test.copy(), splits.starts[:-1].copy(), splits.starts[1:].copy()
        )
        bounds, origins = model.C * class_weights(model, fits), _origins(fits)
        rows = SplitRows(
            *_by_class(sets, len(classes)), bounds, held_out, complement, origins, columns
        )
        values, solved = self._guesses(origins[splits.test]), np.ones(len(splits), bool)
        limits = (
            float(model.tol),
            _BUDGET / cost,
            fits.outputs == {"predict"} and not model.break_ties,
        )
        each = min(_BUDGET, 2e3 + cost * self.n_values)
        restart(
            len(splits),
            source,
            views,
            rows,
            targets,
            self._start,
            limits,
            values,
            solved,
            cost=each * len(splits),
        )
        values[~solved.repeat(splits.sizes)] = np.nan
        return read_values(fits, self._c, values)


def _from_rows(space: KernelSpace, ratios: Array) -> tuple[FromRows, View]:
    sizes = (space.magnitudes(operand, operand.rows).max() for operand in (space.fast, space.exact))
    errors = (
        np.full(len(ratios), unit * size)
        for unit, size in zip((FLOAT32_ERROR, dot_rounding(space.depth)), sizes, strict=True)
    )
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
    """Predict for candidates that differ in C and gamma."""
    by_value = {model.gamma: model for model in fits.candidates}
    gammas = {value: split_gammas(model, fits) for value, model in by_value.items()}
    shared = _shared_table(fits, space, min(each.min() for each in gammas.values()))
    n_classes, splits = len(fits.data.classes), fits.splits
    memory = splits.sizes * n_classes**2 + splits.train_sizes * (splits.trains is not None)
    if fits.scaling:
        memory = memory + splits.train_sizes * space.depth * (AT_ONCE / _STACKED_CELLS)
    for c, model in enumerate(fits.candidates):
        own = gammas[model.gamma]
        restarts = _Restarts(fits, c, own)
        whole = (
            None
            if shared or fits.scaling
            else restarts.space
            if fits.is_plain and splits.trains is None
            else _space(model, fits, own[0])
        )
        for part in bounded_ranges(memory, AT_ONCE) if restarts.is_sound else ():
            chunk = fits.take(part).stacked() if fits.scaling else fits.take(part)
            if shared:
                views = shared[0].views(np.zeros(len(part), np.intp), own[part])
                yield restarts.predict(chunk, shared[0].source, views, shared[1], 0.5)
            else:
                rows = _from_rows(whole or _space(model, chunk, own[0]), own[part] / own[0])
                yield restarts.predict(
                    chunk, *rows, np.arange(chunk.splits.n_rows), 2 * space.cost(4)
                )
