"""Measures of a classifier whose training rows may have lacked some classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastclf._core.arrays import Array
from fastclf._tables.messages import quote
from fastclf.metrics import roc_auc_score
from fastclf.metrics._confusion_counts import ConfusionCounts, ratios
from fastclf.model_selection._engine.held_out import first_method

METRICS = ("accuracy", "balanced_accuracy", "f1", "auc")


def choose_metric(metric: str | None, balanced: bool, for_threshold: bool) -> str:
    """Check a metric's name, or pick the default. A threshold needs a model with graded scores."""
    name = metric or ("auc" if for_threshold else METRICS[balanced])
    name = name.lower().replace("-", "_").removeprefix("roc_")
    if name not in METRICS:
        raise ValueError(f"there is no metric {quote(metric)}. Choose from {', '.join(METRICS)}.")
    return name


def metric_name(metric: str) -> str:
    """Write a metric's name for a sentence."""
    return metric.upper() if metric in ("f1", "auc") else metric.replace("_", " ")


def score_methods(n_classes: int) -> tuple[str, ...]:
    """Name the methods that rank rows, from the best."""
    # Probabilities round to 0 or 1, but with several classes only they allow for the rivals.
    return ("decision_function", "predict_proba")[:: 1 if n_classes == 2 else -1]


def score_columns(values: Array, known: Any, n_classes: int) -> Array:
    """Return a column for each class that rises with it; minus infinity if it is not `known`."""
    scores = np.full((len(values), n_classes), -np.inf)
    scores[:, known] = np.column_stack([-values, values]) if values.ndim == 1 else values
    return scores


def class_scores(model: BaseEstimator, X: Any, classes: Sequence[Any]) -> Array:
    """Return a fitted model's `score_columns`."""
    method = first_method(model, score_methods(len(model.classes_)))
    known = [classes.index(label) for label in model.classes_.tolist()]
    return score_columns(getattr(model, method)(X), known, len(classes))


def mean_auc(codes: Array, scores: Array) -> float | None:
    """Average each class's AUC against the rest. None if the rows have just one class."""
    if len(present := np.unique(codes)) < 2:
        return None
    return float(np.mean([roc_auc_score(codes == k, scores[:, k]) for k in present]))


def class_figures(confusion: Array) -> dict[str, Array]:
    """Return each class's precision, recall and F1, with 0 for one that is undefined."""
    names = {"precision": "Precision", "recall": "Recall", "f1": "F-score"}
    return {
        key: ratios(name, ConfusionCounts.of_confusion(confusion), 0) for key, name in names.items()
    }


def overall_figures(confusion: Array, positive: int | None) -> dict[str, Any]:
    """Sum up a confusion matrix. F1 is the positive class's, or else the macro average."""
    figures, counts = class_figures(confusion), ConfusionCounts.of_confusion(confusion)
    return {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "balanced_accuracy": float(figures["recall"][counts.true > 0].mean()),
        "f1": float(figures["f1"][counts.occurring if positive is None else positive].mean()),
    }


def confusion_of(true: Array, predicted: Array, n_classes: int) -> Array:
    """Count the rows of each true class, down, by their predicted class."""
    cells = np.bincount(true * n_classes + predicted, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes)


def label_score(metric: str, true: Array, predicted: Array, positive: int | None) -> float:
    """Return one of the `overall_figures`."""
    n_classes = max(true.max(), predicted.max(), positive or 0) + 1
    return float(overall_figures(confusion_of(true, predicted, n_classes), positive)[metric])
