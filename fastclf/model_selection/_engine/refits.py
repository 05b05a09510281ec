"""Fits steps and models in Python. A step that candidates share is fitted once for each split."""

import copy
import dataclasses
import time
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.splits import Splits
from fastclf._core.protocols.trust import is_ours
from fastclf.model_selection._engine.candidates import Candidate, by_step, group
from fastclf.model_selection._engine.groups import (
    Advance,
    GroupRun,
    groups_after_steps,
    wanted_outputs,
)
from fastclf.model_selection._engine.inputs import ValidationInputs, epsilon_of, numeric_table
from fastclf.model_selection._engine.results import Reduction, RowSubset, SplitResults
from fastclf.model_selection._steps.fitting import STACKED_CELLS, n_cells, stack_by_width


@dataclasses.dataclass(frozen=True)
class _Fold:
    """One split's rows, after the steps in `fitted`."""

    position: int
    train: RowSubset
    parts: list[RowSubset]
    fitted: tuple[Any, ...] = ()
    seconds: float = 0.0  #: Each candidate's share of the time that those steps took.

    def copy(self) -> "_Fold":
        """Copy the rows, for an estimator that may overwrite its input."""
        train, *parts = (p._replace(X=copy.deepcopy(p.X)) for p in (self.train, *self.parts))
        return dataclasses.replace(self, train=train, parts=parts)

    def joined(self) -> Matrix:
        """Return all the rows as one checked table, with no columns if they are not numbers."""
        tables: list[Any] = [numeric_table(part.X) for part in (self.train, *self.parts)]
        shapes = [
            (len(part.rows), getattr(tables[0], "shape", [0])[-1])
            for part in (self.train, *self.parts)
        ]
        if [getattr(table, "shape", None) for table in tables] != shapes:
            return np.empty((0, 0))
        if any(map(sparse.issparse, tables)):
            return sparse.vstack(tables, format="csr")
        return np.concatenate(tables)


def _assemble(candidate: Candidate, fitted: Sequence[Any]) -> Any:
    """Return the fitted pipeline that these steps make."""
    names = [step.name for step in (*candidate.transformers, candidate.last)]
    models, whole = dict(zip(names, fitted, strict=True)), copy.copy(candidate.whole)
    whole.steps = [(name, models.get(name, step)) for name, step in whole.steps]
    return whole


@dataclasses.dataclass
class _Refits:
    """Walks down the tree of the candidates' steps, with a few splits at a time."""

    inputs: ValidationInputs
    reduction: Reduction
    splits: Splits
    ids: Array
    advance: Advance
    largest: int = 1  #: The most cells that a split's rows, or its fitted steps, have had.

    def open(self, candidate: Candidate, position: int) -> _Fold:
        train, test = self.splits.train(position), self.splits.held_out(position)
        columns = train if candidate.pairwise else None
        first, *parts = (
            RowSubset(
                self.inputs.rows(rows, columns), rows, self.splits.target_rows(position, rows)
            )
            for rows in [train, test, train][: 2 + self.reduction.with_train]
        )
        return _Fold(position, first, parts)

    def descend(
        self, folds: list[_Fold], candidates: Sequence[Candidate]
    ) -> Iterator[SplitResults]:
        """Validate the candidates, whose steps agree as far as the folds have come."""
        depth = len(folds[0].fitted)
        ready = [
            c
            for c in candidates
            if depth
            and depth in (c.grouped_from, len(c.transformers))
            and wanted_outputs(self.inputs, self.reduction, c)
        ]
        done = set()
        for alike in group(ready, lambda candidate: candidate.last.name):
            for result in self._in_groups(folds, alike):
                done |= {(result.candidate, split) for split in result.ids.tolist()}
                yield result
        left = {
            c.number: tuple(
                i for i, f in enumerate(folds) if (c.number, self.ids[f.position]) not in done
            )
            for c in candidates
        }
        branches = [
            branch
            for lacking in group(candidates, lambda candidate: left[candidate.number])
            for branch in by_step(lacking, depth)
            if left[branch[0].number]
        ]
        for branch in branches:
            at_last = depth == len(branch[0].transformers)
            harmless = branch is branches[-1] or (at_last and is_ours(branch[0].last.estimator))
            own = [folds[i] if harmless else folds[i].copy() for i in left[branch[0].number]]
            if branch is branches[-1]:
                folds.clear()  # A step's input is freed once its output is made.
            if at_last:
                yield from (self._fit_last(fold, c) for fold in own for c in branch)
            else:
                yield from self._through_step(own, branch)

    def _in_groups(self, folds: list[_Fold], candidates: Sequence[Candidate]) -> list[SplitResults]:
        if (data := self.inputs.checked(candidates[0].last, with_rows=False)) is None:
            return []
        positions = np.array([fold.position for fold in folds])
        work = GroupRun(
            self.inputs,
            self.reduction,
            self.splits.take(positions),
            self.ids[positions],
            self.advance,
        )
        table = work.table(data)

        def block_of(place: int) -> Matrix:
            block = folds[place].joined()
            # A fitted step holds a few numbers for each feature, which can dwarf sparse rows.
            widths = (getattr(step, "n_features_in_", 0) for step in folds[place].fitted)
            self.largest = max(self.largest, n_cells(block), 4 * sum(widths))
            return block

        results = work.predict(
            stack_by_width(table, map(block_of, table.split_ids)),
            candidates,
            len(folds[0].fitted),
            epsilon_of(folds[0].train.X),
        )
        seconds = float(np.mean([fold.seconds for fold in folds]))
        return [result._replace(fit_time=result.fit_time + seconds) for result in results]

    def _through_step(self, folds: list[_Fold], branch: list[Candidate]) -> Iterator[SplitResults]:
        transformed = []
        while folds:
            position = folds[0].position
            try:
                transformed.append(self._transform(folds.pop(0), branch))
            except Exception:  # noqa: BLE001 (Each whole pipeline now fails in its own way.)
                failed = True
            else:
                failed = False
            if failed:
                yield from (self._fit_last(self.open(c, position), c.unshared()) for c in branch)
        if transformed:
            yield from self.descend(transformed, branch)

    def _fit_params(self, fold: _Fold) -> dict[str, Any]:
        return self.inputs.restrict(self.inputs.metadata.fit, fold.train.rows)

    def _transform(self, fold: _Fold, candidates: Sequence[Candidate]) -> _Fold:
        """Fit the candidates' next step on the training rows, and pass all the rows through it."""
        step, started = candidates[0].transformers[len(fold.fitted)], time.perf_counter()
        model, params = clone(step.estimator), step.own(self._fit_params(fold))
        (y,) = self.inputs.targets(fold.train.target_rows) or (None,)
        if hasattr(model, "fit_transform"):
            X = model.fit_transform(fold.train.X, y, **params)
        else:
            X = model.fit(fold.train.X, y, **params).transform(fold.train.X)
        return dataclasses.replace(
            fold,
            train=fold.train._replace(X=X),
            parts=[part._replace(X=model.transform(part.X)) for part in fold.parts],
            fitted=(*fold.fitted, model),
            seconds=fold.seconds + (time.perf_counter() - started) / len(candidates),
        )

    def _fit_last(self, fold: _Fold, candidate: Candidate) -> SplitResults:
        inputs, reduction = self.inputs, self.reduction
        model, started = clone(candidate.last.estimator), time.perf_counter()
        params, error, value = candidate.last.own(self._fit_params(fold)), None, None
        try:
            model.fit(fold.train.X, *inputs.targets(fold.train.target_rows), **params)
        except Exception:
            if reduction.raises:
                raise
            error = traceback.format_exc()
        fitted = time.perf_counter()
        if error is None:
            parts = fold.parts
            if candidate.last.name is not None and reduction.outputs(inputs, model) is None:
                model = _assemble(candidate, (*fold.fitted, model))
                parts = self.open(candidate, fold.position).parts
            value = reduction.of_model(inputs, model, parts)
        times = fold.seconds + fitted - started, 0.0 if error else time.perf_counter() - fitted
        self.advance(1)
        return SplitResults(
            candidate.number, self.ids[[fold.position]], value, *times, "refit", error
        )


def refit_splits(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    splits: Splits,
    ids: Array,
    advance: Advance = lambda _: None,
) -> list[SplitResults]:
    """Validate candidates that agree on their first step."""
    grouped = any(groups_after_steps(inputs, reduction, c) for c in candidates)
    if len(candidates) == 1 and not grouped:
        candidates = [candidates[0].unshared()]
    work = _Refits(inputs, reduction, splits, ids, advance, inputs.n_cells)
    results: list[SplitResults] = []
    first = 0
    while first < len(splits):
        # Only the first split shows how large the steps' outputs are. Each is held up to
        # three times: as the step returned it, checked, and stacked.
        count = max(1, STACKED_CELLS // (3 * work.largest)) if grouped and first else 1
        positions = range(first, min(first + count, len(splits)))
        results += work.descend([work.open(candidates[0], s) for s in positions], candidates)
        first = positions.stop
    return results
