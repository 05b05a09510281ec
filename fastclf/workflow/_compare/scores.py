"""Measures of a classifier whose training rows may have lacked some classes."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastclf._core.arrays import Array
from fastclf._tables.messages import quote
from fastclf.metrics import roc_auc_score
from fastclf.metrics._confusion_counts import ConfusionCounts, ratios

METRICS = ("accuracy", "balanced_accuracy", "f1", "auc")


def choose_metric(metric: str | None, balanced: bool) -> str:
    """Check a metric's name, or pick the default."""
    name = (metric or METRICS[balanced]).lower().replace("-", "_").removeprefix("roc_")
    if name not in METRICS:
        raise ValueError(f"there is no metric {quote(metric)}. Choose from {', '.join(METRICS)}.")
    return name


def class_scores(model: BaseEstimator, X: Any, classes: Array) -> Array:
    """Return a column for each class that rises with it; minus infinity if the model lacks it."""
    # Probabilities round to 0 or 1, but with several classes only they allow for the rivals.
    methods = ["decision_function", "predict_proba"][:: 1 if len(model.classes_) == 2 else -1]
    values = getattr(model, next(name for name in methods if hasattr(model, name)))(X)
    scores = np.full((len(values), len(classes)), -np.inf)
    places = {label: place for place, label in enumerate(classes.tolist())}
    columns = [places[label] for label in model.classes_.tolist()]
    scores[:, columns] = np.column_stack([-values, values]) if values.ndim == 1 else values
    return scores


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


def overall_figures(confusion: Array, positive: int | None) -> dict[str, float]:
    """Sum up a confusion matrix. F1 is the positive class's, or else the macro average."""
    figures, counts = class_figures(confusion), ConfusionCounts.of_confusion(confusion)
    return {
        "accuracy": float(confusion.trace() / confusion.sum()),
        "balanced_accuracy": float(figures["recall"][counts.true > 0].mean()),
        "f1": float(figures["f1"][counts.occurring if positive is None else positive].mean()),
    }
