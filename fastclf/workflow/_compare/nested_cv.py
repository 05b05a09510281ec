"""Tune, fit and score the models on each outer fold, here or on a Dask cluster."""

import dataclasses
import itertools
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from fastclf._core.arrays import Array
from fastclf._core.progress import progress_bar
from fastclf._core.threads.pool import configured_pool
from fastclf._tables.encoders import Encoder
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.scores import class_scores
from fastclf.workflow._compare.tuning import dense_if_needed, sample_rows, tune
from fastclf.workflow._data.dataset import take

_MOST_RESCORED = 2000  # Rows for the training accuracy: its standard error is then at most 0.011.


@dataclasses.dataclass(frozen=True, eq=False)
class ComparisonTask:
    """The rows of a comparison, and what counts as best."""

    X: Any
    codes: Array
    n_classes: int
    encoder: Encoder
    metric: str
    positive: int | None
    #: The baseline's answer. Found anew in each split, it would shun the rows that are held out.
    largest: int

    def encode(self, held_out: Array) -> tuple[Any, Array, Encoder]:
        """Fit the encoder on the other rows. Return their matrix and codes, and the encoder."""
        train, encoder = np.delete(np.arange(len(self.codes)), held_out), clone(self.encoder)
        return encoder.fit_transform(take(self.X, train)), self.codes[train], encoder


@dataclasses.dataclass
class FoldResult:
    """What one family did in one outer fold. The lists have an entry for each split."""

    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    predicted: list[Array] = dataclasses.field(default_factory=list)
    scores: list[Array] = dataclasses.field(default_factory=list)
    seconds: list[float] = dataclasses.field(default_factory=list)
    training_accuracy: float | None = None
    warnings: list[str] = dataclasses.field(default_factory=list)
    failure: str | None = None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep warnings and a failure, so that one family cannot stop the others."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                yield
            except ValueError as error:
                self.failure = str(error)
        self.warnings += [str(warning.message) for warning in caught]


def _score_split(
    result: FoldResult, spec: ModelSpec, X: Any, codes: Array, X_test: Any, task: ComparisonTask
) -> None:
    if len(codes) > spec.family.fitting_rows:
        rows = sample_rows(codes, spec.family.fitting_rows, spec.seed)
        X, codes = X[rows], codes[rows]
    X, X_test = dense_if_needed(spec, X), dense_if_needed(spec, X_test)
    taught = np.full_like(codes, task.largest) if spec.name == BASELINE else codes
    model = spec.build(codes, result.params) if np.ptp(taught) else DummyClassifier()
    started = time.perf_counter()
    result.predicted.append(model.fit(X, taught).predict(X_test))
    result.seconds.append(time.perf_counter() - started)
    result.scores.append(class_scores(model, X_test, np.arange(task.n_classes)))
    if result.training_accuracy is None:
        rows = sample_rows(codes, _MOST_RESCORED, spec.seed)
        result.training_accuracy = float(np.mean(model.predict(X[rows]) == codes[rows]))


def run_fold(
    task: ComparisonTask,
    specs: Sequence[ModelSpec],
    tests: list[Array],
    after_fit: Callable[[], None] = lambda: None,
) -> list[FoldResult]:
    """Tune on the rows that no split holds out, and then fit and score each split."""
    results = [FoldResult() for _ in specs]
    X, codes, encoder = task.encode(np.concatenate(tests))
    for spec, result in zip(specs, results, strict=True):
        with result.recording():
            result.params = tune(spec, dense_if_needed(spec, X), codes, task.metric, task.positive)
    for test in tests:
        if len(tests) > 1:
            X, codes, encoder = task.encode(test)
        X_test = encoder.transform(take(task.X, test))
        for spec, result in zip(specs, results, strict=True):
            if result.failure is None:
                with result.recording():
                    _score_split(result, spec, X, codes, X_test, task)
            after_fit()
    return results


def run_here(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], verbose: bool
) -> list[list[FoldResult]]:
    """Return each family's results, one for each outer fold."""
    done = itertools.count(1)
    with progress_bar(verbose, "Comparing", plan.n_splits * len(specs)) as show:
        folds = [run_fold(task, specs, tests, lambda: show(next(done))) for tests in plan.folds]
    return [list(results) for results in zip(*folds, strict=True)]


def run_on_cluster(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], address: str
) -> list[list[FoldResult]]:
    """Return the same. A job is one family's whole grid in one fold, so shortcuts survive."""
    from distributed import Client

    jobs = [([spec], tests) for spec in specs for tests in plan.folds]
    with Client(address) as client, joblib.parallel_config("dask", client=client):
        pool = configured_pool(-1, task)
        assert pool is not None
        results = [result for (result,) in pool.run(run_fold, task, jobs, None)]
    count = len(plan.folds)
    return [results[start : start + count] for start in range(0, len(results), count)]
