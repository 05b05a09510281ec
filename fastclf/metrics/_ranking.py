"""Areas under the ROC and precision-recall curves, and their averages over classes."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf.metrics._curves import recall_of, sweep
from fastclf.metrics._inputs import (
    EncodedColumn,
    as_labels,
    as_scores,
    check_both_classes,
    check_option,
    encode,
    one_column,
    optional_weights,
    positive_rows,
)
from fastclf.metrics._mann_whitney import share_ranked_right

_AVERAGES = ("micro", "macro", "weighted", "samples", None)

#: Scores one binary problem, from its positive rows, scores, weights and a name for errors.
Binary = Callable[[Array, Array, Array | None, str], float]


def _auc(
    positive: Array, scores: Array, weights: Array | None, where: str, max_fpr: float = 1.0
) -> float:
    check_both_classes(positive, weights, where)
    if weights is None and max_fpr == 1:
        return share_ranked_right(positive, scores)
    _, fpr, tpr = sweep(positive, scores, weights).with_origin()
    fpr, tpr = fpr / fpr[-1], tpr / tpr[-1]
    if max_fpr == 1:
        return float(np.trapezoid(tpr, fpr))
    inside = np.count_nonzero(fpr <= max_fpr)
    edge = np.interp(max_fpr, fpr[inside - 1 : inside + 1], tpr[inside - 1 : inside + 1])
    area = np.trapezoid(np.append(tpr[:inside], edge), np.append(fpr[:inside], max_fpr))
    chance = max_fpr**2 / 2  # McClish's scale: guessing gives 0.5, and a perfect ranking 1.
    return float(0.5 + 0.5 * (area - chance) / (max_fpr - chance))


def _average_precision(positive: Array, scores: Array, weights: Array | None, _: str) -> float:
    curve = sweep(positive, scores, weights)
    return float((np.diff(recall_of(curve), prepend=0) * curve.precision()).sum())


def _weighted_mean(score: Callable[[int], float], weights: Array) -> float:
    """Average a score over the items that have weight. The rest may have no score at all."""
    counted = np.flatnonzero(weights)
    if len(counted) == 0:
        raise ValueError("y_true has no positive row, so there is nothing to weight by.")
    return float(np.average([score(item) for item in counted.tolist()], weights=weights[counted]))


def _over_columns(
    binary: Binary, truth: Any, scores: Array, weights: Array | None, average: Any, names: Any
) -> Any:
    """Score each column of an indicator matrix, and average."""
    if truth.shape != scores.shape:
        raise ValueError(
            f"y_score needs shape {truth.shape}, a column for each class, but has {scores.shape}."
        )
    truth = truth.toarray() if sparse.issparse(truth) else truth
    if average == "micro":
        repeated = None if weights is None else np.repeat(weights, truth.shape[1])
        return binary(truth.ravel(), scores.ravel(), repeated, "y_true")
    each = np.ones(len(truth)) if weights is None else weights
    if average == "samples":
        return _weighted_mean(lambda i: binary(truth[i], scores[i], None, f"row {i}"), each)

    def column(j: int) -> float:
        return binary(
            truth[:, j], scores[:, j], weights, f"y_true for {names[j]!r} against the rest"
        )

    if average == "weighted":
        return _weighted_mean(column, np.einsum("i,ij->j", each, truth))
    values = np.array([column(j) for j in range(truth.shape[1])])
    return values if average is None else float(values.mean())


def _against_the_rest(
    binary: Binary, truth: EncodedColumn, scores: Array, weights: Array | None, average: Any
) -> Any:
    indicators = truth.codes[:, None] == np.arange(len(truth.classes))
    return _over_columns(binary, indicators, scores, weights, average, truth.classes.tolist())


def _over_pairs(truth: EncodedColumn, scores: Array, average: Any) -> float:
    """Average Hand and Till's AUC over the pairs of classes that occur."""
    rows = {code: np.flatnonzero(truth.codes == code) for code in np.unique(truth.codes).tolist()}
    check_both_classes(truth.codes == truth.codes[0], None)
    areas, sizes = [], []
    for a, b in itertools.permutations(rows, 2):
        both = np.concatenate([rows[a], rows[b]])
        areas.append(share_ranked_right(np.arange(len(both)) < len(rows[a]), scores[both, a]))
        sizes.append(len(both))
    return float(np.average(areas, weights=sizes if average == "weighted" else None))


def _on_columns(truth: EncodedColumn, labels: Any, scores: Array) -> EncodedColumn:
    """Encode the labels as columns of a matrix of probabilities."""
    classes = truth.classes if labels is None else np.asarray(labels)
    if not np.array_equal(classes, np.unique(classes)):
        raise ValueError("labels must be sorted and distinct, like the columns of predict_proba.")
    if unknown := set(truth.classes.tolist()) - set(classes.tolist()):
        raise ValueError(f"y_true contains {sorted(unknown)}, which labels lacks.")
    if scores.shape[1:] != (len(classes),):
        raise ValueError(
            f"y_score has shape {scores.shape}, but needs a column for each of {len(classes)} "
            "classes. If y_true lacks some classes, list them all as labels."
        )
    if not np.allclose(scores.sum(axis=1), 1):
        raise ValueError("A multiclass AUC needs probabilities: each row of y_score must sum to 1.")
    return EncodedColumn(classes, np.searchsorted(classes, truth.classes)[truth.codes])


def _multiclass_auc(
    truth: EncodedColumn, scores: Array, weights: Array | None, average: Any, multi_class: str
) -> Any:
    if multi_class == "ovr":
        check_option("average", average, ("micro", "macro", "weighted", None))
        return _against_the_rest(_auc, truth, scores, weights, average)
    check_option('With multi_class="ovo", average', average, ("macro", "weighted"))
    if weights is not None:
        raise ValueError('sample_weight is not supported with multi_class="ovo". Use "ovr".')
    return _over_pairs(truth, scores, average)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """Return the area under the ROC curve: the chance that a positive outscores a negative.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        True labels, or a multilabel matrix of 0 and 1. A single class is an error.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        With two classes, scores of the greater label: they may be infinite, but not NaN. With
        more, probabilities in the order of the sorted labels.
    average : {"micro", "macro", "weighted", "samples"} or None, default="macro"
        How to combine several columns: pool them, average them evenly or by their true rows,
        average over multilabel rows, or return each column's area.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.
    max_fpr : float in (0, 1], optional
        Take the area only up to this false positive rate, rescaled to run from 0.5 to 1.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        With more than two classes: set each against the rest, or each against each.
    labels : array-like, optional
        The sorted classes of the columns of a multiclass `y_score`.

    Returns
    -------
    float, or ndarray of shape (n_classes,) for several columns if `average` is None
    """
    check_option("average", average, _AVERAGES)
    check_option("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise ValueError(f"max_fpr must be above 0 and at most 1, but is {max_fpr}.")
    binary = functools.partial(_auc, max_fpr=max_fpr or 1.0)
    y = as_labels(y_true, "y_true")
    scores, weights = as_scores(y_score, y.shape[0]), optional_weights(sample_weight, y.shape[0])
    if y.ndim == 2:
        return _over_columns(binary, y, scores, weights, average, range(y.shape[1]))
    truth = encode(y, "y_true")
    if len(truth.classes) <= 2 and scores.shape[1:] <= (2,):
        return binary(positive_rows(truth, None), one_column(scores), weights, "y_true")
    if multi_class == "raise":
        raise ValueError("With more than two classes, multi_class must be in ('ovo', 'ovr').")
    if max_fpr not in (None, 1):
        raise ValueError("max_fpr is not supported with more than two classes.")
    return _multiclass_auc(
        _on_columns(truth, labels, scores), scores, weights, average, multi_class
    )


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Return the mean precision over the thresholds, each weighted by the recall that it adds.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        True labels, or a multilabel matrix of 0 and 1.
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        With two classes, scores of `pos_label`. With more, a column for each sorted label.
    average : {"micro", "macro", "weighted", "samples"} or None, default="macro"
        How to combine several columns, as for `roc_auc_score`.
    pos_label : label, default=1
        The positive one of two classes.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    float, or ndarray of shape (n_classes,) for several columns if `average` is None
    """
    check_option("average", average, _AVERAGES)
    y = as_labels(y_true, "y_true")
    scores, weights = as_scores(y_score, y.shape[0]), optional_weights(sample_weight, y.shape[0])
    truth = encode(y, "y_true") if y.ndim == 1 else None
    if truth and len(truth.classes) <= 2:
        return _average_precision(positive_rows(truth, pos_label), one_column(scores), weights, "")
    if pos_label != 1:
        raise ValueError("pos_label applies only to two classes. Leave it at 1.")
    if truth:
        return _against_the_rest(_average_precision, truth, scores, weights, average)
    return _over_columns(_average_precision, y, scores, weights, average, range(y.shape[1]))
