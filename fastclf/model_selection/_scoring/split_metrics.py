"""The common metrics for many splits at once, with the conventions of scikit-learn's scorers."""

import itertools
import warnings

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fastclf._core.arrays import Array
from fastclf.metrics import roc_auc_score
from fastclf.metrics._confusion_counts import ConfusionCounts, ratios
from fastclf.model_selection._engine.inputs import EncodedLabels
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._scoring.small_aucs import small_aucs

_RATIOS = {
    f"{ratio}_{average}".removesuffix("_binary"): (metric, average)
    for ratio, metric in {"precision": "Precision", "recall": "Recall", "f1": "F-score"}.items()
    for average in ("binary", "micro", "macro", "weighted")
}


def hits(true: Array, held_out: SplitOutputs) -> Array:
    """Count the right labels in each segment."""
    return np.add.reduceat(true == held_out.outputs["predict"], held_out.starts[:-1], dtype=np.intp)


def aucs(scores: Array, positive: Array, starts: Array) -> Array:
    """Return each segment's AUC, or NaN where it lacks positive or negative rows."""
    if np.isnan(scores).any():
        raise ValueError("The model's scores contain NaN, so they have no AUC.")
    if len(starts) > 1000 and np.diff(starts).max() <= 256:
        return small_aucs(scores, positive, starts)
    out = np.full(len(starts) - 1, np.nan)
    for segment, (start, stop) in enumerate(itertools.pairwise(starts)):
        if 0 < np.count_nonzero(positive[start:stop]) < stop - start:
            out[segment] = roc_auc_score(positive[start:stop], scores[start:stop])
    return out


def _counts(true: Array, held_out: SplitOutputs, n_classes: int) -> ConfusionCounts:
    """Count each class's hits, predictions and rows, with one row for each segment."""
    predicted, n_segments = held_out.outputs["predict"], len(held_out.starts) - 1
    offsets = np.repeat(np.arange(n_segments) * n_classes, np.diff(held_out.starts))

    def count(cells: Array) -> Array:
        return np.bincount(cells, minlength=n_segments * n_classes).reshape(-1, n_classes)

    cells = offsets + true
    return ConfusionCounts(
        count(cells[true == predicted]), count(offsets + predicted), count(cells)
    )


def _warn_undefined(name: str, value: str) -> None:
    message = f"{name} is ill-defined on some splits, which lack a class. It is set to {value}."
    warnings.warn(message, UndefinedMetricWarning, stacklevel=2)


def _ratio(metric: str, counts: ConfusionCounts, weights: Array) -> Array:
    """Average precision, recall or F1 over the classes, by these weights."""
    values = ratios(metric, counts, np.nan)
    if (np.isnan(values) & (weights > 0)).any():
        _warn_undefined(metric, "0.0 for that class")
    return np.asarray(np.nansum(values * weights, axis=1) / weights.sum(axis=1))


def _averaged(
    name: str, true: Array, labels: EncodedLabels, held_out: SplitOutputs
) -> Array | None:
    metric, average = _RATIOS[name]
    is_one = np.array([label == 1 for label in labels.classes.tolist()])
    if average == "binary" and not (len(held_out.known) == len(is_one) == 2 and is_one.any()):
        return None
    counts = _counts(true, held_out, len(is_one))
    if average == "binary":
        return _ratio(metric, counts, np.broadcast_to(is_one, counts.true.shape))
    return _ratio(metric, counts, counts.true if average == "weighted" else counts.occurring)


def _binary_auc(true: Array, labels: EncodedLabels, held_out: SplitOutputs) -> Array | None:
    if not len(held_out.known) == len(labels.classes) == 2:
        return None
    scores = held_out.outputs.get("decision_function")
    scores = held_out.outputs["predict_proba"][:, 1] if scores is None else scores
    if scores.ndim != 1 or not np.isfinite(scores).all():
        return None
    values = aucs(scores, true == 1, held_out.starts)
    if np.isnan(values).any():
        _warn_undefined("ROC AUC", "NaN")
    return values


def score_segments(name: str, labels: EncodedLabels, held_out: SplitOutputs) -> Array | None:
    """Score every segment by a scorer's name. None leaves the case to the scorer itself."""
    true = labels.codes[held_out.target_rows]
    if name in ("accuracy", "precision_micro", "recall_micro", "f1_micro"):
        return np.asarray(hits(true, held_out) / np.diff(held_out.starts))
    if name == "balanced_accuracy":
        counts = _counts(true, held_out, len(labels.classes))
        return _ratio("Recall", counts, counts.true > 0)
    if name in _RATIOS:
        return _averaged(name, true, labels, held_out)
    return _binary_auc(true, labels, held_out) if name == "roc_auc" else None
