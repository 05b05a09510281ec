"""The cheapest point on the ROC curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastclf.metrics._curves import sweep
from fastclf.metrics._inputs import (
    as_scores,
    check_both_classes,
    one_column,
    optional_weights,
    positive_rows,
    read_truth,
)


class OperatingPoint(NamedTuple):
    """What the rule ``y_score >= threshold`` does on the rows that it was chosen on.

    `cost` is the mean for a row. `fpr` and `tpr` place the rule on the ROC curve. `tp`, `fp`,
    `fn` and `tn` are the weights, or counts, of the four outcomes.
    """

    threshold: float
    cost: float
    fpr: float
    tpr: float
    tp: float
    fp: float
    fn: float
    tn: float


def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    cost_fp: float = 1.0,
    cost_fn: float = 1.0,
    cost_tp: float = 0.0,
    cost_tn: float = 0.0,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> OperatingPoint:
    """Find the threshold at which calling ``y_score >= threshold`` positive costs least.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels. Use rows that the classifier was not fitted on.
    y_score : array-like of shape (n_samples,)
        Scores that are higher for the positive class.
    cost_fp, cost_fn : float, default=1.0
        The cost of a false alarm, and of a miss.
    cost_tp, cost_tn : float, default=0.0
        The cost of a right positive and of a right negative. A benefit is a negative cost.
    pos_label : label, optional
        The positive class. By default, the greater of two labels.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    OperatingPoint
        Its threshold is one of the scores, or infinity if no row should be called positive. Of
        equally cheap thresholds, it has the highest.
    """
    costs = np.array([cost_tp, cost_fp, cost_fn, cost_tn], dtype=np.float64)
    if not np.isfinite(costs).all():
        raise ValueError("cost_fp, cost_fn, cost_tp and cost_tn must be finite numbers.")
    positive = positive_rows(read_truth(y_true), pos_label)
    weights = optional_weights(sample_weight, len(positive))
    check_both_classes(positive, weights)
    curve = sweep(positive, one_column(as_scores(y_score, len(positive))), weights)
    # No threshold keeps out a score of infinity.
    thresholds, fp, tp = curve if curve.thresholds[0] == np.inf else curve.with_origin()
    extra = (cost_tp - cost_fn) * tp + (cost_fp - cost_tn) * fp
    rounding = 4 * np.finfo(float).eps * abs(costs).sum() * (tp[-1] + fp[-1])
    best = np.argmax(extra <= extra.min() + rounding)
    outcomes = np.array([tp[best], fp[best], tp[-1] - tp[best], fp[-1] - fp[best]])
    cost = (costs * outcomes).sum() / outcomes.sum()
    figures = thresholds[best], cost, fp[best] / fp[-1], tp[best] / tp[-1], *outcomes
    return OperatingPoint(*map(float, figures))
