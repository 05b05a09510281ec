"""Takes many splits at once through a pipeline's known steps, to its last step's shortcut."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.splits import CheckedData, Splits, SplitTable
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf.model_selection._engine.candidates import Candidate, by_step, group
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import Reduction, SplitOutputs, SplitResults
from fastclf.model_selection._steps.known import runner_for

Advance = Callable[[float], None]


def wanted_outputs(
    inputs: ValidationInputs, reduction: Reduction, candidate: Candidate
) -> frozenset[str] | None:
    """Name the outputs to ask a shortcut for, or return None if none can serve this candidate."""
    if candidate.grouped_from is None:
        return None
    outputs = reduction.outputs(inputs, candidate.last.estimator)
    return (
        outputs
        if outputs and outputs <= {"predict", "decision_function", "predict_proba"}
        else None
    )


def groups_after_steps(
    inputs: ValidationInputs, reduction: Reduction, candidate: Candidate
) -> bool:
    """Say whether a shortcut could take over from steps that were fitted in Python."""
    return bool(candidate.transformers and wanted_outputs(inputs, reduction, candidate))


def accepts(estimator: Any, X: Matrix) -> bool:
    """Say whether `fit` would take rows of this form."""
    tags = get_tags(estimator).input_tags
    return (tags.sparse or not sparse.issparse(X)) and (not tags.pairwise or len(set(X.shape)) == 1)


def _with_training_rows(splits: Splits) -> Splits:
    trains = [frozen(splits.train(s), np.intp) for s in range(len(splits))]
    tests = [np.append(splits.held_out(s), train) for s, train in enumerate(trains)]
    return dataclasses.replace(
        Splits.of(splits.n_rows, tests, trains), permutations=splits.permutations
    )


def _classes_present(data: CheckedData, splits: Splits, split: int) -> Array:
    rows = splits.train(split)
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    return (
        np.bincount(data.targets[splits.target_rows(split, rows)], minlength=len(data.classes)) > 0
    )


def _keeps_classes(data: CheckedData, splits: Splits) -> Array:
    """Mark the splits that train on some weight of every class."""
    if splits.trains is not None or splits.permutations is not None:
        return np.array([_classes_present(data, splits, s).all() for s in range(len(splits))])
    n_classes, kept = len(data.classes), np.ones(len(splits), bool)
    codes = (
        data.targets if data.weights is None else np.where(data.weights, data.targets, n_classes)
    )
    totals = np.bincount(codes, minlength=n_classes)[:n_classes]
    for rare in np.flatnonzero(totals <= splits.sizes.max()):
        places = np.flatnonzero(codes[splits.test] == rare)
        kept &= np.diff(np.searchsorted(places, splits.starts)) < totals[rare]
    return kept


def _by_classes(table: SplitTable, may_stack: bool) -> Iterator[SplitTable]:
    """Yield the splits that keep every class, and then each of the others with its own classes."""
    data, splits = table.data, table.splits
    kept = _keeps_classes(data, splits) if len(data.classes) else np.ones(len(splits), bool)
    if kept.any():
        yield table.take(np.flatnonzero(kept))
    # An estimator treats a class of weight 0 in its own way, so such a split is left to `fit`.
    for split in np.flatnonzero(~kept).tolist() if may_stack and data.weights is None else ():
        if np.count_nonzero(present := _classes_present(data, splits, split)) > 1:
            alone = table.take(np.array([split])).stacked()
            codes = frozen((present.cumsum() - 1).clip(0)[alone.data.targets], np.intp)
            fewer = alone.data._replace(classes=data.classes[present], targets=codes)
            yield dataclasses.replace(alone, data=fewer)


class GroupRun:
    """Predicts some splits, whose numbers are `ids`. What it leaves out is still to be done."""

    def __init__(
        self,
        inputs: ValidationInputs,
        reduction: Reduction,
        splits: Splits,
        ids: Array,
        advance: Advance,
    ) -> None:
        self._inputs, self._reduction, self._ids, self._advance = inputs, reduction, ids, advance
        sizes = [splits.sizes, splits.train_sizes][: 1 + reduction.with_train]
        self._segments = np.column_stack(sizes)
        self._splits = _with_training_rows(splits) if reduction.with_train else splits
        self._results: list[SplitResults] = []

    def table(self, data: CheckedData) -> SplitTable:
        """Pair the rows with those of the splits that have something to train on and to predict."""
        table = SplitTable(data, self._splits, None, np.arange(len(self._splits)))
        return table.take(
            np.flatnonzero(self._segments.all(axis=1) & (self._splits.train_sizes > 0))
        )

    def predict(
        self,
        tables: Iterator[SplitTable],
        candidates: Sequence[Candidate],
        depth: int,
        epsilon: float,
    ) -> list[SplitResults]:
        """Run the candidates' steps from `depth` on. The time is divided evenly."""
        started, self._epsilon, self._results = time.perf_counter(), epsilon, []
        for table in tables:
            if len(table.splits):
                self._descend(table, candidates, depth)
        scoring = sum(result.score_time * len(result.ids) for result in self._results)
        n_fits = sum(len(result.ids) for result in self._results)
        each = (time.perf_counter() - started - scoring) / max(n_fits, 1)
        return [result._replace(fit_time=each) for result in self._results]

    def _descend(self, table: SplitTable, candidates: Sequence[Candidate], depth: int) -> None:
        for branch in by_step(candidates, depth):
            if depth == len(branch[0].transformers):
                self._finish(table, branch)
                continue
            step = branch[0].transformers[depth].estimator
            runner = runner_for(step)
            assert runner is not None
            for transformed in _until_refused(runner, step, table, self._epsilon):
                self._descend(transformed, branch, depth + 1)

    def _finish(self, table: SplitTable, candidates: Sequence[Candidate]) -> None:
        if not accepts(candidates[0].last.estimator, table.data.X):
            return
        wanted = {c.number: wanted_outputs(self._inputs, self._reduction, c) for c in candidates}
        for part in _by_classes(table, len(candidates) > 1 and not candidates[0].pairwise):
            for alike in group(candidates, lambda candidate: wanted[candidate.number]):
                models, numbers = [c.last.estimator for c in alike], [c.number for c in alike]
                outputs = wanted[numbers[0]] or frozenset()
                fits = FitGroup(
                    **vars(part),
                    candidates=models,
                    candidate_ids=numbers,
                    outputs=outputs,
                    epsilon=self._epsilon,
                )
                for predicted in _until_refused(models[0]._predict_splits, fits):
                    if len(predicted.split_ids):
                        self._reduce(predicted, part.data.classes)

    def _reduce(self, predicted: HeldOutPredictions, known: Array) -> None:
        started, positions, outputs = time.perf_counter(), predicted.split_ids, predicted.outputs
        splits, labels = self._splits.take(positions), self._inputs.labels
        if labels and "predict" in outputs and len(known) < len(labels.classes):
            outputs = outputs | {
                "predict": np.searchsorted(labels.classes, known)[outputs["predict"]]
            }
        labelled = splits.test
        if splits.permutations is not None:
            labelled = np.concatenate(
                [splits.target_rows(s, splits.held_out(s)) for s in range(len(splits))]
            )
        starts = np.append(0, np.cumsum(self._segments[positions]))
        held_out = SplitOutputs(splits.test, labelled, starts, known, outputs)
        value = self._reduction.of_outputs(self._inputs, held_out)
        seconds = (time.perf_counter() - started) / len(positions)
        ids = self._ids[positions]
        self._results.append(
            SplitResults(predicted.candidate_id, ids, value, 0.0, seconds, predicted.method)
        )
        self._advance(len(positions))


def _until_refused(function: Callable[..., Any], *args: Any) -> Iterator[Any]:
    """Yield what a step or a shortcut yields. The refit will raise its error, in its own words."""
    with contextlib.suppress(ValueError):
        yield from function(*args)


def predict_groups(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    splits: Splits,
    ids: Array,
    advance: Advance = lambda _: None,
) -> list[SplitResults]:
    """Predict splits of the caller's own rows, for candidates with no step to fit in Python."""
    if (data := inputs.checked(candidates[0].last)) is None:
        return []
    work = GroupRun(inputs, reduction, splits, ids, advance)
    return work.predict(iter([work.table(data)]), candidates, 0, inputs.epsilon)
