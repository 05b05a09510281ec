"""Metrics of predicted labels."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastclf._core.arrays import Array
from fastclf.metrics._confusion_counts import (
    LabelPairs,
    count_by_label,
    count_by_row,
    mean_of_defined,
    ratios,
    read_hits,
    read_label_pairs,
)
from fastclf.metrics._inputs import check_option, check_pos_label

_NORMALIZED_AXES = {"true": 1, "pred": 0, "all": None}


def _single_labels(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Any) -> LabelPairs:
    pairs = read_label_pairs(y_true, y_pred, sample_weight)
    if pairs.multilabel:
        raise ValueError("This metric needs one label for each row, not a multilabel matrix.")
    return pairs


def _count_pairs(pairs: LabelPairs, labels: ArrayLike | None) -> Array:
    """Count each pair of a true and a predicted label."""
    classes, true, predicted, weights = pairs
    size = side = len(classes)
    if labels is not None:
        chosen = pairs.positions(labels)
        if len(np.unique(labels)) < len(chosen):
            raise ValueError("labels names a label twice.")
        size, side = len(chosen), len(chosen) + 1  # The last line takes the labels left out.
        lines = np.full(len(classes) + 1, size)
        lines[chosen] = np.arange(size)
        true, predicted = lines[true], lines[predicted]
        if true.min() == size:
            raise ValueError("At least one label specified must be in y_true.")
    counts = np.bincount(true * side + predicted, weights, side * side)
    return np.ascontiguousarray(counts.reshape(side, side)[:size, :size])


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Count how often each true class was given each label.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    labels : array-like, optional
        The labels to count, in order. By default, all that occur, sorted.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column, or of the whole matrix.

    Returns
    -------
    ndarray of shape (n_labels, n_labels)
        Rows are the true classes, and columns the predicted ones.
    """
    check_option("normalize", normalize, (*_NORMALIZED_AXES, None))
    matrix = _count_pairs(_single_labels(y_true, y_pred, sample_weight), labels)
    if labels is None and len(matrix) == 1:
        message = "A single label was found in y_true and y_pred. Pass all the classes as labels."
        warnings.warn(message, stacklevel=2)
    if normalize is not None:
        totals = matrix.sum(axis=_NORMALIZED_AXES[normalize], keepdims=True)
        return np.divide(matrix, totals, out=np.zeros(matrix.shape), where=totals > 0)
    whole = sample_weight is None or np.asarray(sample_weight).dtype.kind in "iub"
    return matrix.astype(np.int64, copy=False) if whole else matrix


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows that are labelled right.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        True and predicted labels. A multilabel row is right only if all its labels are.
    normalize : bool, default=True
        If False, return the count in place of the share.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    float
    """
    right, weights = read_hits(y_true, y_pred, sample_weight)
    if weights is None:
        return float(np.count_nonzero(right) / (len(right) if normalize else 1))
    return float((weights * right).sum() / (weights.sum() if normalize else 1))


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """Return the mean recall of the true classes.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        True and predicted labels.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    adjusted : bool, default=False
        Rescale so that guessing scores 0, and a perfect result still 1.

    Returns
    -------
    float
    """
    counts = count_by_label(_single_labels(y_true, y_pred, sample_weight))
    present = counts.true > 0
    if not present.all():
        warnings.warn("y_pred contains classes not in y_true", stacklevel=2)
    recalls = counts.hits[present] / counts.true[present]
    chance = 1 / len(recalls) if adjusted else 0
    return float((recalls.mean() - chance) / (1 - chance))


def _labels_to_score(pairs: LabelPairs, labels: Any, pos_label: Any, average: str | None) -> Any:
    if average != "binary":
        if pos_label not in (None, 1):
            message = f'pos_label is ignored unless average="binary". Use labels=[{pos_label!r}].'
            warnings.warn(message, stacklevel=4)
        return labels
    if pairs.multilabel or len(pairs.classes) > 2:
        kind = "multilabel" if pairs.multilabel else "multiclass"
        raise ValueError(
            f"Target is {kind} but average='binary'. Choose None, 'micro', 'macro' or 'weighted'."
        )
    check_pos_label(pos_label, pairs.classes)
    return [pos_label]


def _score(
    metric: str, pairs: LabelPairs, labels: Any, pos_label: Any, average: Any, zero_division: Any
) -> Any:
    check_option("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
    labels = _labels_to_score(pairs, labels, pos_label, average)
    if average == "samples":
        values = ratios(metric, count_by_row(pairs, labels), zero_division)
        return mean_of_defined(values, pairs.weights)
    counts = count_by_label(pairs, labels)
    values = ratios(metric, counts.pooled() if average == "micro" else counts, zero_division)
    if average is None:
        return values
    return mean_of_defined(values, counts.true if average == "weighted" else None)


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Return TP / (TP + FP): the share of positive predictions that are right.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_labels)
        True and predicted labels, or multilabel matrices of 0 and 1.
    labels : array-like, optional
        The labels to score, in order, unless ``average="binary"``. By default, all that occur.
    pos_label : label, default=1
        The class to score when ``average="binary"``.
    average : {"binary", "micro", "macro", "weighted", "samples"} or None, default="binary"
        Score `pos_label` alone; pool the counts of the labels; average their scores evenly or by
        their true rows; average over multilabel rows; or return one score for each label.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    zero_division : {"warn", 0, 1, nan}, default="warn"
        The value of 0 / 0. "warn" gives 0 and a warning. NaN is left out of averages.

    Returns
    -------
    float, or ndarray of shape (n_labels,) if `average` is None
    """
    pairs = read_label_pairs(y_true, y_pred, sample_weight)
    return _score("Precision", pairs, labels, pos_label, average, zero_division)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Return TP / (TP + FN): the share of positive rows that are found.

    The parameters and the result are as for `precision_score`.
    """
    pairs = read_label_pairs(y_true, y_pred, sample_weight)
    return _score("Recall", pairs, labels, pos_label, average, zero_division)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """Return 2 TP / (2 TP + FP + FN): the harmonic mean of precision and recall.

    The parameters and the result are as for `precision_score`.
    """
    pairs = read_label_pairs(y_true, y_pred, sample_weight)
    return _score("F-score", pairs, labels, pos_label, average, zero_division)
