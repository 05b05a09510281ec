"""Sum up each family's rounds as one line of a ranking."""

import dataclasses
import time
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted
from fastclf.io._table_encoders import MOST_CATEGORIES
from fastclf.metrics import confusion_matrix
from fastclf.model_selection import LeaveOneOut, LeavePOut, evaluate
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._families import Recipe
from fastclf.workflow._rounds import Problem, Trial
from fastclf.workflow._schemes import Scheme
from fastclf.workflow._scores import mean_auc, overall_figures


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Standing:
    """How one family did on held-out rows. A figure is None where it is not defined."""

    name: str
    accuracy: float
    balanced_accuracy: float
    f1: float
    spread: float | None
    auc: float | None
    training_accuracy: float | None
    seconds: float
    params: dict[str, Any]  #: The fixed ones, and those that tuning chose most often.
    method: str
    n_splits: int
    confusion_matrix: Array
    #: For each round, the class of every held-out row and its scores. Empty in a closed form.
    held_out: list[tuple[Array, Array]]

    def __repr__(self) -> str:
        splits = f"{count_text(self.n_splits)} splits ({self.method})"
        return f"<{self.name} {self.params}: accuracy {self.accuracy:.4f} over {splits}>"


def _spread(hits: list[Array]) -> float:
    """Return the deviation of the splits' accuracies, or else the binomial standard error."""
    if len(hits) > 1 and max(map(len, hits)) > 1:
        return float(np.std([split.mean() for split in hits]))
    every = np.concatenate(hits)
    return float(every.std() / np.sqrt(len(every)))


def _sum_up(problem: Problem, scheme: Scheme, recipe: Recipe, trials: list[Trial]) -> Standing:
    """Pool a family's predictions. AUC is taken within each round, where scores are alike."""
    true = [problem.codes[test] for tests in scheme.rounds for test in tests]
    predicted = [split for trial in trials for split in trial.predicted]
    labels = np.arange(problem.n_classes)
    confusion = confusion_matrix(np.concatenate(true), np.concatenate(predicted), labels=labels)
    held_out = [
        (problem.codes[np.concatenate(tests)], np.concatenate(trial.scores))
        for tests, trial in zip(scheme.rounds, trials, strict=True)
    ]
    aucs = [auc for pair in held_out if (auc := mean_auc(*pair)) is not None]
    usual = Counter(tuple(trial.params.items()) for trial in trials).most_common(1)[0][0]
    return Standing(
        recipe.name,
        **overall_figures(confusion, problem.positive),
        spread=_spread([a == b for a, b in zip(true, predicted, strict=True)]),
        auc=float(np.mean(aucs)) if aucs else None,
        training_accuracy=float(np.mean([trial.training_accuracy or 0.0 for trial in trials])),
        # The median leaves out the split that paid for compiling.
        seconds=float(np.median([seconds for trial in trials for seconds in trial.seconds])),
        params=dict(usual) | recipe.fixed,
        method="refit" if scheme.total is None else "sampled",
        n_splits=scheme.n_splits,
        confusion_matrix=confusion,
        held_out=held_out,
    )


def sum_up_all(
    problem: Problem, scheme: Scheme, recipes: list[Recipe], trials: list[list[Trial]]
) -> tuple[list[Standing], list[str]]:
    """Sum up the families that ran to the end, and say what went wrong."""
    standings, notes = [], []
    for recipe, own in zip(recipes, trials, strict=True):
        if failure := next((trial.failure for trial in own if trial.failure), None):
            notes.append(f"{recipe.name} is left out: {failure}")
            continue
        standings.append(_sum_up(problem, scheme, recipe, own))
        if caught := [warning for trial in own for warning in trial.warnings]:
            notes.append(f"{recipe.name} gave {counted(len(caught), 'warning')}: {caught[0]}")
    return standings, notes


def _is_same_in_every_split(encoder: Any, X: Any) -> bool:
    """Say whether an encoder that saw all the rows leaves each split's neighbours as they were.

    A category that a split lacks adds the same distance to all its training rows.
    """
    if encoder.scale or not hasattr(X, "columns"):
        return not encoder.scale
    crowded = any(X[name].nunique() > MOST_CATEGORIES for name in encoder.categorical)
    return not (crowded or X[encoder.numeric].isna().any(axis=None))


def closed_form(problem: Problem, scheme: Scheme, recipe: Recipe) -> Standing | None:
    """Score untuned nearest neighbours on every split of leave-p-out, however many there are."""
    plain = "n_neighbors" in recipe.fixed and recipe.fixed.keys() <= {"n_neighbors", "p", "n_jobs"}
    ranks = scheme.p == 1 or problem.metric != "auc"  # The closed form has no scores to rank by.
    if not (scheme.p and plain and ranks and _is_same_in_every_split(problem.encoder, problem.X)):
        return None
    X, started = clone(problem.encoder).fit_transform(problem.X), time.perf_counter()
    result = evaluate(
        recipe.build(problem.codes, {}),
        X,
        problem.codes,
        cv=LeaveOneOut() if scheme.p == 1 else LeavePOut(scheme.p),
        training_accuracy=True,
    )
    return Standing(
        recipe.name,
        **overall_figures(result.confusion_matrix, problem.positive),
        spread=None,
        auc=result.auc,
        training_accuracy=result.training_accuracy,
        seconds=time.perf_counter() - started,
        params=recipe.fixed,
        method=result.method,
        n_splits=result.n_splits,
        confusion_matrix=result.confusion_matrix,
        held_out=[],
    )
