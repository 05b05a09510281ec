"""Tune, fit and score the models on one round of splits. This is what a worker runs."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from fastclf._core.arrays import Array
from fastclf.workflow._dataset import take
from fastclf.workflow._families import BASELINE, Recipe
from fastclf.workflow._scores import class_scores
from fastclf.workflow._tuning import rows_for, sample_rows, tune

_MOST_RESCORED = 2000  # Training rows, for the training accuracy.


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """The rows of a comparison, and what counts as best."""

    X: Any
    codes: Array
    n_classes: int
    encoder: Any
    metric: str
    positive: int | None
    #: The baseline's answer. Found anew in each split, it would shun the rows that are held out.
    largest: int

    def encode(self, held_out: Array) -> tuple[Any, Array, Any]:
        """Fit the encoder on the other rows. Return their matrix and codes, and the encoder."""
        train, encoder = np.delete(np.arange(len(self.codes)), held_out), clone(self.encoder)
        return encoder.fit_transform(take(self.X, train)), self.codes[train], encoder


@dataclasses.dataclass
class Trial:
    """What one family did in one round. The lists have an entry for each split."""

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
    trial: Trial, recipe: Recipe, X: Any, codes: Array, X_test: Any, problem: Problem
) -> None:
    if len(codes) > recipe.family.fitting_rows:
        rows = sample_rows(codes, recipe.family.fitting_rows, recipe.seed)
        X, codes = X[rows], codes[rows]
    X, X_test = rows_for(recipe, X), rows_for(recipe, X_test)
    taught = np.full_like(codes, problem.largest) if recipe.name == BASELINE else codes
    model = recipe.build(codes, trial.params) if np.ptp(taught) else DummyClassifier()
    started = time.perf_counter()
    trial.predicted.append(model.fit(X, taught).predict(X_test))
    trial.seconds.append(time.perf_counter() - started)
    trial.scores.append(class_scores(model, X_test, np.arange(problem.n_classes)))
    if trial.training_accuracy is None:
        rows = sample_rows(codes, _MOST_RESCORED, recipe.seed)
        trial.training_accuracy = float(np.mean(model.predict(X[rows]) == codes[rows]))


def run_round(
    problem: Problem,
    recipes: Sequence[Recipe],
    tests: list[Array],
    after_fit: Callable[[], None] = lambda: None,
) -> list[Trial]:
    """Tune on the rows that no split holds out, and then fit and score each split."""
    trials = [Trial() for _ in recipes]
    X, codes, encoder = problem.encode(np.concatenate(tests))
    for recipe, trial in zip(recipes, trials, strict=True):
        with trial.recording():
            trial.params = tune(
                recipe, rows_for(recipe, X), codes, problem.metric, problem.positive
            )
    for test in tests:
        if len(tests) > 1:
            X, codes, encoder = problem.encode(test)
        X_test = encoder.transform(take(problem.X, test))
        for recipe, trial in zip(recipes, trials, strict=True):
            if trial.failure is None:
                with trial.recording():
                    _score_split(trial, recipe, X, codes, X_test, problem)
            after_fit()
    return trials
