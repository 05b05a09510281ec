"""Fits candidates split by split. A step that they share is fitted once for each split."""

import copy
import dataclasses
import time
import traceback
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._core.protocols.trust import is_ours
from fastclf.model_selection._engine.candidates import Candidate, by_step
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import Reduction, RowSubset, SplitResults
from fastclf.model_selection._engine.shortcuts import shortcut_fold


@dataclasses.dataclass(frozen=True)
class _Fold:
    """One split's rows, after the steps in `fitted`."""

    inputs: ValidationInputs
    reduction: Reduction
    split: int
    train: RowSubset
    parts: list[RowSubset]
    fitted: tuple[Any, ...] = ()
    seconds: float = 0.0  #: Each candidate's share of the time that those steps took.

    def copy(self) -> "_Fold":
        """Copy the rows, for an estimator that may overwrite its input."""
        train, *parts = (p._replace(X=copy.deepcopy(p.X)) for p in (self.train, *self.parts))
        return dataclasses.replace(self, train=train, parts=parts)

    def raw(self, candidate: Candidate) -> "_Fold":
        """Start the same split again."""
        rows = self.train.rows, self.parts[0].rows
        return _open(self.inputs, self.reduction, candidate, self.split, *rows)

    def fit_params(self) -> dict[str, Any]:
        return self.inputs.restrict(self.inputs.metadata.fit, self.train.rows)


def _open(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidate: Candidate,
    split: int,
    train: Array,
    test: Array,
) -> _Fold:
    wanted = [train, test, train] if reduction.with_train else [train, test]
    columns = train if candidate.pairwise else None
    first, *parts = (RowSubset(inputs.rows(rows, columns), rows) for rows in wanted)
    return _Fold(inputs, reduction, split, first, parts)


def _transform(fold: _Fold, candidates: Sequence[Candidate]) -> _Fold:
    """Fit the candidates' next step on the training rows, and pass all the rows through it."""
    step, started = candidates[0].transformers[len(fold.fitted)], time.perf_counter()
    model, params = clone(step.estimator), step.own(fold.fit_params())
    (y,) = fold.inputs.targets(fold.train.rows) or (None,)
    if hasattr(model, "fit_transform"):
        X = model.fit_transform(fold.train.X, y, **params)
    else:
        X = model.fit(fold.train.X, y, **params).transform(fold.train.X)
    return dataclasses.replace(
        fold,
        train=RowSubset(X, fold.train.rows),
        parts=[RowSubset(model.transform(part.X), part.rows) for part in fold.parts],
        fitted=(*fold.fitted, model),
        seconds=fold.seconds + (time.perf_counter() - started) / len(candidates),
    )


def _assemble(candidate: Candidate, fitted: Sequence[Any]) -> Any:
    """Return the fitted pipeline that these steps make."""
    names = [step.name for step in (*candidate.transformers, candidate.last)]
    models, whole = dict(zip(names, fitted, strict=True)), copy.copy(candidate.whole)
    whole.steps = [(name, models.get(name, step)) for name, step in whole.steps]
    return whole


def _fit_last(fold: _Fold, candidate: Candidate) -> SplitResults:
    inputs, reduction, ids = fold.inputs, fold.reduction, np.array([fold.split])
    model, started = clone(candidate.last.estimator), time.perf_counter()
    params, error, value = candidate.last.own(fold.fit_params()), None, None
    try:
        model.fit(fold.train.X, *inputs.targets(fold.train.rows), **params)
    except Exception:
        if reduction.raises:
            raise
        error = traceback.format_exc()
    fitted = time.perf_counter()
    if error is None:
        parts = fold.parts
        if candidate.last.name is not None and reduction.outputs(inputs, model) is None:
            model, parts = _assemble(candidate, (*fold.fitted, model)), fold.raw(candidate).parts
        value = reduction.of_model(inputs, model, parts)
    times = fold.seconds + fitted - started, time.perf_counter() - fitted
    return SplitResults(candidate.number, ids, value, *times, "refit", error)


def _finish(fold: _Fold, candidates: Sequence[Candidate]) -> Iterator[SplitResults]:
    """Validate last steps: together through their shortcut, or else one by one."""
    results = []
    if len(candidates) > 1:
        results = shortcut_fold(
            fold.inputs, fold.reduction, candidates, fold.split, fold.train, fold.parts
        )
    yield from (result._replace(fit_time=result.fit_time + fold.seconds) for result in results)
    done = {result.candidate for result in results}
    yield from (_fit_last(fold, c) for c in candidates if c.number not in done)


def _descend(fold: _Fold, candidates: Sequence[Candidate]) -> Iterator[SplitResults]:
    """Walk down the tree of the steps that follow those already fitted."""
    depth = len(fold.fitted)
    branches = by_step(candidates, depth)
    for branch in branches:
        at_last = depth == len(branch[0].transformers)
        harmless = branch is branches[-1] or (at_last and is_ours(branch[0].last.estimator))
        own = fold if harmless else fold.copy()
        if at_last:
            yield from _finish(own, branch)
            continue
        try:
            transformed = _transform(own, branch)
        except Exception:  # noqa: BLE001 (Each whole pipeline now fails in its own way.)
            transformed = None
        if transformed is None:
            yield from (_fit_last(fold.raw(c), c.unshared()) for c in branch)
        else:
            yield from _descend(transformed, branch)


def refit_splits(
    inputs: ValidationInputs, reduction: Reduction, candidates: Sequence[Candidate], ids: Array
) -> list[SplitResults]:
    """Validate candidates that agree on their first step, on the splits with these numbers."""
    if len(candidates) == 1:
        candidates = [candidates[0].unshared()]
    splits = inputs.cv_splits.take(ids)
    results: list[SplitResults] = []
    for place, split in enumerate(ids):
        rows = splits.train(place), splits.held_out(place)
        results += _descend(_open(inputs, reduction, candidates[0], split, *rows), candidates)
    return results
