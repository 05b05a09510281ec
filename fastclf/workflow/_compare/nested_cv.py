"""Tune, fit and score the models on each outer fold, here or on a Dask cluster.

The engine runs every search and every split. The folds are walked here, so that a table is encoded
once for all the families, and so that one family's failure or warning stays its own.
"""

import contextlib
import dataclasses
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import joblib
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from fastclf._core.arrays import Array
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.splits import Splits
from fastclf._core.threads.pool import configured_pool
from fastclf.model_selection._engine.held_out import Methods
from fastclf.workflow._compare.cv_plan import CVPlan, Fold
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.held_out import (
    HeldOut,
    constant,
    labels_and_scores,
    listed,
    predict_splits,
)
from fastclf.workflow._compare.splitting import Split, sample_rows
from fastclf.workflow._compare.task import ComparisonTask
from fastclf.workflow._compare.tuning import training_sample, tune


@dataclasses.dataclass
class FoldResult:
    """What one family did in one outer fold."""

    spec: ModelSpec
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    splits: list[HeldOut] = dataclasses.field(default_factory=list)
    training_accuracy: float = 0.0
    warnings: list[str] = dataclasses.field(default_factory=list)
    failure: str | None = None

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Keep warnings and a failure, so that one family cannot stop the others."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                yield
            except ValueError as error:
                self.failure = str(error)
        self.warnings += [str(warning.message) for warning in caught]


def fitting_sample(spec: ModelSpec, codes: Array, train: Array) -> Array:
    """Return the training rows, or as many as the family can be fitted on."""
    return train[sample_rows(codes[train], spec.family.fitting_rows, spec.seed)]


def predict_pipelines(
    task: ComparisonTask,
    models: Sequence[tuple[ModelSpec, dict[str, Any]]],
    splits: Splits,
    methods: Methods,
) -> list[list[HeldOut]]:
    """Encode each split once, and fit each family behind that with its parameters."""
    X, steps = task.pipeline()
    first = min((spec for spec, _ in models), key=lambda spec: spec.family.fitting_rows)
    if splits.train_sizes.max() > first.family.fitting_rows:
        if len(models) > 1:
            return [predict_pipelines(task, [model], splits, methods)[0] for model in models]
        trains = (fitting_sample(first, task.codes, splits.train(s)) for s in range(len(splits)))
        splits = listed(
            len(task.codes), (Split(r, splits.held_out(s)) for s, r in enumerate(trains))
        )

    def candidates(y: Array) -> tuple[Any, list[dict[str, Any]]]:
        settings = [{"model": spec.build(y, params)} for spec, params in models]
        for setting, (spec, _) in zip(settings, models, strict=True):
            if spec.family.needs_dense and task.is_sparse:
                setting["expand"] = FunctionTransformer(spec.rows_for)
        return Pipeline([*steps, ("expand", None), ("model", settings[0]["model"])]), settings

    return predict_splits(candidates, X, task.codes, splits, methods)


def _fit_once(task: ComparisonTask, result: FoldResult, X: Any, fold: Fold) -> None:
    """Fit on the fold's own rows, for the training accuracy, and for its split if it has one."""
    spec, codes = result.spec, task.codes
    train, test = fitting_sample(spec, codes, fold.train), np.concatenate(fold.tests)
    rescored = training_sample(codes, train, spec.seed)
    if spec.name == BASELINE:
        result.splits = [constant(task.largest, len(rows)) for rows in fold.tests]
        result.training_accuracy = float(np.mean(codes[rescored] == task.largest))
        return
    ((found,),) = predict_splits(
        lambda y: (spec.build(y, result.params), [{}]),
        spec.rows_for(X),
        codes,
        listed(len(codes), [Split(train, np.append(test, rescored))]),
        labels_and_scores(len(task.classes)),
    )
    held_out, own = found.cut(len(test))
    result.splits = [held_out] if len(fold.tests) == 1 else []
    result.training_accuracy = float(np.mean(own.predicted == codes[rescored]))


def _fit_each_split(task: ComparisonTask, results: list[FoldResult], tests: list[Array]) -> None:
    """Run the splits of leave-p-out, for all the families together unless one has trouble."""

    def run(chosen: list[FoldResult]) -> None:
        models, splits = [(r.spec, r.params) for r in chosen], Splits.of(len(task.codes), tests)
        found = predict_pipelines(task, models, splits, labels_and_scores(len(task.classes)))
        for result, own in zip(chosen, found, strict=True):
            result.splits = own

    with contextlib.suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
        run(results)
        return
    for result in results:
        with result.recording():
            run([result])


def run_fold(
    task: ComparisonTask,
    specs: Sequence[ModelSpec],
    fold: Fold,
    advance: Callable[[], None] = lambda: None,
) -> list[FoldResult]:
    """Tune on the rows that no split holds out, and then fit and score each split."""
    results, X = [FoldResult(spec) for spec in specs], task.encode(fold.train)
    for result in results:
        with result.recording():
            result.params = tune(task, result.spec, X, fold.train)
            _fit_once(task, result, X, fold)
        advance()
    if left := [result for result in results if not (result.splits or result.failure)]:
        _fit_each_split(task, left, fold.tests)
    return results


def run_here(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], verbose: bool
) -> list[list[FoldResult]]:
    """Return each family's results, one for each outer fold."""
    done = itertools.count(1)
    with progress_bar(verbose, "Comparing", len(plan.folds) * len(specs)) as show:
        folds = [run_fold(task, specs, fold, lambda: show(next(done))) for fold in plan.folds]
    return [list(results) for results in zip(*folds, strict=True)]


def run_on_cluster(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], address: str
) -> list[list[FoldResult]]:
    """Return the same. A job is one family's whole grid in one fold, so shortcuts survive."""
    from distributed import Client

    jobs = [([spec], fold) for spec in specs for fold in plan.folds]
    with Client(address) as client, joblib.parallel_config("dask", client=client):
        pool = configured_pool(-1, task)
        assert pool is not None
        results = [result for (result,) in pool.run(run_fold, task, jobs, None)]
    count = len(plan.folds)
    return [results[start : start + count] for start in range(0, len(results), count)]
