"""The ROC and precision-recall curves, both read off one sweep of the threshold."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from fastclf._core.arrays import Array
from fastclf.metrics._inputs import (
    as_scores,
    one_column,
    optional_weights,
    positive_rows,
    read_truth,
)


class ThresholdCounts(NamedTuple):
    """The distinct scores, falling, and the weight of each class that scores at least as much."""

    thresholds: Array
    false_positives: Array
    true_positives: Array

    def with_origin(self) -> "ThresholdCounts":
        """Put first the point at which nothing is called positive."""
        starts = ([np.inf], [0.0], [0.0])
        return ThresholdCounts(*(np.concatenate(parts) for parts in zip(starts, self, strict=True)))

    def only(self, inner: Array) -> "ThresholdCounts":
        """Keep both ends, and those points between them that are marked."""
        kept = np.ones(len(self.thresholds), bool)
        kept[1:-1] = inner
        return ThresholdCounts(*(values[kept] for values in self))

    def precision(self) -> Array:
        """Return the precision at each threshold."""
        return np.asarray(self.true_positives / (self.true_positives + self.false_positives))


def _last_of_ties(ordered: Array) -> Array:
    # Compare, do not subtract: the difference of two equal infinities is NaN.
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))


def sweep(positive: Array, scores: Array, weights: Array | None) -> ThresholdCounts:
    """Lower the threshold through every score."""
    if weights is None:  # Sorting values is several times faster than sorting indices.
        ordered, positives = np.sort(scores)[::-1], np.sort(scores[positive])
        ends = _last_of_ties(ordered)
        thresholds = ordered[ends]
        found = float(len(positives)) - np.searchsorted(positives, thresholds)
        return ThresholdCounts(thresholds, ends + 1 - found, found)
    order = np.argsort(scores)[::-1]
    order = order[weights[order] > 0]
    ordered, positive, weights = scores[order], positive[order], weights[order]
    ends = _last_of_ties(ordered)
    return ThresholdCounts(
        ordered[ends], *(np.cumsum(weights * rows)[ends] for rows in (~positive, positive))
    )


def _read_sweep(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> ThresholdCounts:
    truth = read_truth(y_true)
    if pos_label is None and len(truth.classes) <= 2:
        labels = set(truth.classes.tolist())
        if not (labels <= {0, 1} or labels <= {-1, 1}):
            raise ValueError(
                f"y_true takes values in {truth.classes.tolist()}, and pos_label is not specified."
            )
        pos_label = 1
    positive = positive_rows(truth, pos_label)
    scores = one_column(as_scores(y_score, len(positive)))
    return sweep(positive, scores, optional_weights(sample_weight, len(positive)))


def _rate(counts: Array, kind: str) -> Array:
    if counts[-1] > 0:
        return np.asarray(counts / counts[-1])
    message = f"No {kind} samples in y_true, so their rate is NaN."
    warnings.warn(message, UndefinedMetricWarning, stacklevel=3)
    return np.full(len(counts), np.nan)


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """Trace the false and true positive rates of the rule ``y_score >= threshold``.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels.
    y_score : array-like of shape (n_samples,)
        Scores that are higher for the positive class. They may be infinite.
    pos_label : label, optional
        The positive class. Needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    drop_intermediate : bool, default=True
        Leave out points that lie midway between their neighbours.

    Returns
    -------
    fpr, tpr, thresholds : ndarray
        By falling threshold. The first point is (0, 0), with an infinite threshold.
    """
    curve = _read_sweep(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        bends = [np.diff(counts, 2) != 0 for counts in curve[1:]]
        curve = curve.only(bends[0] | bends[1])
    thresholds, false_positives, true_positives = curve.with_origin()
    return _rate(false_positives, "negative"), _rate(true_positives, "positive"), thresholds


def recall_of(curve: ThresholdCounts) -> Array:
    """Return the recall at each threshold: 1, with a warning, if there is nothing to find."""
    if curve.true_positives[-1] > 0:
        return np.asarray(curve.true_positives / curve.true_positives[-1])
    warnings.warn("No positive class found in y_true, so recall counts as 1.", stacklevel=3)
    return np.ones(len(curve.thresholds))


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Trace the precision and recall of the rule ``y_score >= threshold``.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As for `roc_curve`.
    drop_intermediate : bool, default=False
        Leave out points that have the recall of both their neighbours.

    Returns
    -------
    precision, recall, thresholds : ndarray
        By rising threshold. A last point, with precision 1 and recall 0, has no threshold.
    """
    curve = _read_sweep(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        curve = curve.only(curve.true_positives[2:] != curve.true_positives[:-2])
    precision, recall = curve.precision()[::-1], recall_of(curve)[::-1]
    return np.append(precision, 1.0), np.append(recall, 0.0), curve.thresholds[::-1]
