"""Sum up each family's outer folds as one line of a ranking."""

import dataclasses
import time
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._tables.encoders import MOST_CATEGORIES, Encoder
from fastclf._tables.messages import counted
from fastclf.metrics import confusion_matrix
from fastclf.model_selection import LeaveOneOut, LeavePOut, evaluate
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.nested_cv import ComparisonTask, FoldResult
from fastclf.workflow._compare.scores import mean_auc, overall_figures
from fastclf.workflow._data.dataset import Dataset


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ModelScores:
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
    #: For each outer fold, the class of every held-out row and its scores. Empty in a closed form.
    held_out: list[tuple[Array, Array]]

    def __repr__(self) -> str:
        splits = f"{count_text(self.n_splits)} splits ({self.method})"
        return f"<{self.name} {self.params}: accuracy {self.accuracy:.4f} over {splits}>"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """The contents of a `Comparison`, which is all that its reports need."""

    models: list[ModelScores]
    data: Dataset
    classes: list[Any]
    metric: str
    notes: list[str]
    _plan: CVPlan
    _specs: dict[str, ModelSpec]
    _scale: bool

    @property
    def best(self) -> ModelScores:
        """The first model, other than the baseline."""
        return next(model for model in self.models if model.name != BASELINE)


def _spread(hits: list[Array]) -> float:
    """Return the deviation of the splits' accuracies, or else the binomial standard error."""
    if len(hits) > 1 and max(map(len, hits)) > 1:
        return float(np.std([split.mean() for split in hits]))
    every = np.concatenate(hits)
    return float(every.std() / np.sqrt(len(every)))


def _model_scores(
    task: ComparisonTask, plan: CVPlan, spec: ModelSpec, results: list[FoldResult]
) -> ModelScores:
    """Pool a family's predictions. AUC is taken within each fold, where scores are alike."""
    true = [task.codes[test] for tests in plan.folds for test in tests]
    predicted = [split for result in results for split in result.predicted]
    labels = np.arange(task.n_classes)
    confusion = confusion_matrix(np.concatenate(true), np.concatenate(predicted), labels=labels)
    held_out = [
        (task.codes[np.concatenate(tests)], np.concatenate(result.scores))
        for tests, result in zip(plan.folds, results, strict=True)
    ]
    aucs = [auc for pair in held_out if (auc := mean_auc(*pair)) is not None]
    usual = Counter(tuple(result.params.items()) for result in results).most_common(1)[0][0]
    return ModelScores(
        spec.name,
        **overall_figures(confusion, task.positive),
        spread=_spread([a == b for a, b in zip(true, predicted, strict=True)]),
        auc=float(np.mean(aucs)) if aucs else None,
        training_accuracy=float(np.mean([result.training_accuracy or 0.0 for result in results])),
        # The median leaves out the split that paid for compiling.
        seconds=float(np.median([seconds for result in results for seconds in result.seconds])),
        params=dict(usual) | spec.fixed,
        method="refit" if plan.total is None else "sampled",
        n_splits=plan.n_splits,
        confusion_matrix=confusion,
        held_out=held_out,
    )


def score_models(
    task: ComparisonTask, plan: CVPlan, specs: list[ModelSpec], results: list[list[FoldResult]]
) -> tuple[list[ModelScores], list[str]]:
    """Sum up the families that ran to the end, and say what went wrong."""
    ranked, notes = [], []
    for spec, own in zip(specs, results, strict=True):
        if failure := next((result.failure for result in own if result.failure), None):
            notes.append(f"{spec.name} is left out: {failure}")
            continue
        ranked.append(_model_scores(task, plan, spec, own))
        if caught := [warning for result in own for warning in result.warnings]:
            notes.append(f"{spec.name} gave {counted(len(caught), 'warning')}: {caught[0]}")
    return ranked, notes


def _is_same_in_every_split(encoder: Encoder, X: Any) -> bool:
    """Say whether an encoder that saw all the rows leaves each split's neighbours as they were.

    A category that a split lacks adds the same distance to all its training rows.
    """
    if encoder.scale or not hasattr(X, "columns"):
        return not encoder.scale
    crowded = any(X[name].nunique() > MOST_CATEGORIES for name in encoder.categorical)
    return not (crowded or X[encoder.numeric].isna().any(axis=None))


def closed_form(task: ComparisonTask, plan: CVPlan, spec: ModelSpec) -> ModelScores | None:
    """Score untuned nearest neighbours on every split of leave-p-out, however many there are."""
    plain = "n_neighbors" in spec.fixed and spec.fixed.keys() <= {"n_neighbors", "p", "n_jobs"}
    ranks = plan.p == 1 or task.metric != "auc"  # The closed form has no scores to rank by.
    if not (plan.p and plain and ranks and _is_same_in_every_split(task.encoder, task.X)):
        return None
    X, started = clone(task.encoder).fit_transform(task.X), time.perf_counter()
    result = evaluate(
        spec.build(task.codes, {}),
        X,
        task.codes,
        cv=LeaveOneOut() if plan.p == 1 else LeavePOut(plan.p),
        training_accuracy=True,
    )
    return ModelScores(
        spec.name,
        **overall_figures(result.confusion_matrix, task.positive),
        spread=None,
        auc=result.auc,
        training_accuracy=result.training_accuracy,
        seconds=time.perf_counter() - started,
        params=spec.fixed,
        method=result.method,
        n_splits=result.n_splits,
        confusion_matrix=result.confusion_matrix,
        held_out=[],
    )
