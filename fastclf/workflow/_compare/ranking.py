"""Sum up each family's outer folds as one line of a ranking."""

import contextlib
import dataclasses
import time
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._tables.encoders import MOST_CATEGORIES, Encoder
from fastclf._tables.messages import counted
from fastclf.metrics import OperatingPoint
from fastclf.model_selection import LeaveOneOut, LeavePOut, evaluate
from fastclf.model_selection._engine.cv_splits import count_text
from fastclf.workflow._compare.cv_plan import CVPlan
from fastclf.workflow._compare.families import BASELINE, ModelSpec
from fastclf.workflow._compare.nested_cv import FoldResult
from fastclf.workflow._compare.operating_point import ThresholdGoal
from fastclf.workflow._compare.scores import confusion_of, mean_auc, overall_figures
from fastclf.workflow._compare.task import ComparisonTask
from fastclf.workflow._compare.uncertainty import (
    Resampling,
    WeightedEstimate,
    auc_estimate,
    label_estimate,
)

LEVEL = 0.05  #: Of the test that tells a model from the best.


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
    #: The fixed ones, and the tuned: for the best on all the rows, and for the others most often.
    params: dict[str, Any]
    method: str
    n_splits: int
    confusion_matrix: Array
    #: For each outer fold, the class of every held-out row and its scores. Empty in a closed form.
    held_out: list[tuple[Array, Array]]
    interval: tuple[float, float] | None = None  #: At 95%, for the metric that is ranked.
    p_value: float | None = None  #: Of the test that it equals the best in that metric.
    fold_params: list[dict[str, Any]] | None = None
    #: With costs or limits, the best threshold on its held-out scores, if one keeps them.
    at_threshold: OperatingPoint | None = None
    _predicted: Array | None = None

    @property
    def tied_with_best(self) -> bool | None:
        """Whether it cannot be told from the best. None for the best itself."""
        return None if self.p_value is None else self.p_value >= LEVEL

    def __repr__(self) -> str:
        splits = f"{count_text(self.n_splits)} splits ({self.method})"
        return f"<{self.name} {self.params}: accuracy {self.accuracy:.4f} over {splits}>"


def _spread(hits: list[Array]) -> float:
    """Return the deviation of the splits' accuracies, or else the binomial standard error."""
    if len(hits) > 1 and max(map(len, hits)) > 1:
        return float(np.std([split.mean() for split in hits]))
    every = np.concatenate(hits)
    return float(every.std() / np.sqrt(len(every)))


def _model_scores(task: ComparisonTask, plan: CVPlan, results: list[FoldResult]) -> ModelScores:
    """Pool a family's predictions. AUC is taken within each fold, where scores are alike."""
    splits, n_classes = [split for r in results for split in r.splits], len(task.classes)
    true, predicted = [task.codes[test] for test in plan.tests], [s.predicted for s in splits]
    confusion = confusion_of(np.concatenate(true), np.concatenate(predicted), n_classes)
    held_out = [
        (task.codes[np.concatenate(fold.tests)], np.vstack([s.scores(n_classes) for s in r.splits]))
        for fold, r in zip(plan.folds, results, strict=True)
    ]
    aucs = [auc for pair in held_out if (auc := mean_auc(*pair)) is not None]
    spec, chosen = results[0].spec, [result.params for result in results]
    return ModelScores(
        spec.name,
        **overall_figures(confusion, task.positive),
        spread=_spread([a == b for a, b in zip(true, predicted, strict=True)]),
        auc=float(np.mean(aucs)) if aucs else None,
        training_accuracy=float(np.mean([result.training_accuracy for result in results])),
        # The median leaves out the split that paid for compiling.
        seconds=float(np.median([split.fit_time + split.score_time for split in splits])),
        params=max(chosen, key=chosen.count) | spec.fixed,
        method="sampled" if plan.total else max(split.method for split in splits),
        n_splits=len(splits),
        confusion_matrix=confusion,
        held_out=held_out,
        fold_params=chosen,
        _predicted=np.concatenate(predicted),
    )


def score_models(
    task: ComparisonTask, plan: CVPlan, results: list[list[FoldResult]]
) -> tuple[list[ModelScores], list[str]]:
    """Sum up the families that ran to the end, and say what went wrong."""
    scored, notes = [], []
    for own in results:
        name = own[0].spec.name
        if failure := next((result.failure for result in own if result.failure), None):
            notes.append(f"{name} is left out: {failure}")
            continue
        scored.append(_model_scores(task, plan, own))
        if caught := [warning for result in own for warning in result.warnings]:
            notes.append(f"{name} gave {counted(len(caught), 'warning')}: {caught[0]}")
    return scored, notes


def pooled_scores(model: ModelScores, code: int) -> tuple[Array, Array]:
    """Mark the held-out rows of one class, and return their scores for it."""
    truth, parts = np.concatenate([true == code for true, _ in model.held_out]), []
    for _, scores in model.held_out:
        finite = scores[np.isfinite(scores)]
        # The decision values of two folds' models may differ in scale. Probabilities do not.
        parts.append(scores[:, code] / (abs(finite).mean() if finite.min() < 0 else 1))
    return truth, np.concatenate(parts)


def _estimate(task: ComparisonTask, model: ModelScores) -> WeightedEstimate | None:
    if task.metric == "auc":
        return auc_estimate(model.held_out)
    assert model._predicted is not None
    true = np.concatenate([true for true, _ in model.held_out])
    return label_estimate(task.metric, true, model._predicted, task.positive)


def resampling_of(task: ComparisonTask, plan: CVPlan) -> Resampling:
    """Return how a plan's held-out predictions are resampled."""
    n_train = np.mean([fold.n_train for fold in plan.folds])
    return Resampling.of(task.structure, plan.tests, float(n_train))


def rank(
    task: ComparisonTask,
    plan: CVPlan,
    models: list[ModelScores],
    exact: dict[str, dict[str, Any]],
    goal: ThresholdGoal,
) -> list[ModelScores]:
    """Sort the models, bound their scores, and test each against the best.

    `exact` has figures of all the splits, which replace those of a sample. The test needs both
    models on the same splits, so it stays with the sample.
    """
    resampling, estimates = resampling_of(task, plan), {m.name: _estimate(task, m) for m in models}
    found = {model.name: exact.get(model.name, {}).copy() for model in models}

    def score(model: ModelScores) -> float:
        return found[model.name].get(task.metric, getattr(model, task.metric)) or 0.0

    models = sorted(models, key=score, reverse=True)
    best = next(model for model in models if model.name != BASELINE)
    for model in models:
        if own := estimates[model.name]:
            centred = own._replace(estimate=own.estimate._replace(value=score(model)))
            found[model.name]["interval"] = resampling.interval(centred)
        if own and model is not best and (rival := estimates[best.name]):
            found[model.name]["p_value"] = resampling.p_value(rival, own)
        if goal and task.positive is not None:
            with contextlib.suppress(ValueError):  # No threshold keeps the limits.
                found[model.name]["at_threshold"] = goal.best(*pooled_scores(model, task.positive))[
                    0
                ]
    return [dataclasses.replace(model, **found[model.name]) for model in models]


def _is_same_in_every_split(encoder: Encoder, X: Any) -> bool:
    """Say whether an encoder that saw all the rows leaves each split's neighbours as they were.

    A category that a split lacks adds the same distance to all its training rows.
    """
    if encoder.scale or not hasattr(X, "columns"):
        return not encoder.scale
    crowded = any(X[name].nunique() > MOST_CATEGORIES for name in encoder.categorical)
    return not (crowded or encoder.text or X[encoder.numeric].isna().any(axis=None))


def closed_form(task: ComparisonTask, plan: CVPlan, spec: ModelSpec) -> dict[str, Any] | None:
    """Score untuned nearest neighbours on every split of leave-p-out, however many there are."""
    plain = "n_neighbors" in spec.fixed and spec.fixed.keys() <= {"n_neighbors", "p", "n_jobs"}
    plain &= not spec.lists and task.structure.groups is None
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
    names = "auc", "training_accuracy", "method", "n_splits", "confusion_matrix"
    figures = {name: getattr(result, name) for name in names}
    figures |= {"spread": None, "held_out": [], "seconds": time.perf_counter() - started}
    return figures | overall_figures(result.confusion_matrix, task.positive)
