"""The best point on the ROC curve: the cheapest, or the best within a budget."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastclf._core.arrays import Array
from fastclf.metrics._curves import ThresholdCounts, sweep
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

    @property
    def precision(self) -> float:
        """The share of the rows called positive that are so; 0 if none is called."""
        return self.tp / (self.tp + self.fp) if self.tp else 0.0


_ROUNDING = 1e-12  # Of a rate: 0.07 of 100 rows is 7, though the floats may disagree.
_RULE_OF_THREE = 3  # With no error in 3 / r rows, the rate is under r at 95% confidence.


class Budget(NamedTuple):
    """The limits that a threshold must keep."""

    max_fpr: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    @property
    def given(self) -> dict[str, float]:
        return {name: limit for name, limit in self._asdict().items() if limit is not None}

    def check(self) -> None:
        for name, limit in self.given.items():
            if not 0 <= limit <= 1:
                raise ValueError(f"{name} is a rate from 0 to 1, such as 0.05, but is {limit}.")

    def allows(self, curve: ThresholdCounts) -> Array:
        """Mark the thresholds that keep every limit, or name those limits if none does."""
        _, fp, tp = curve
        precision = tp / np.where(tp + fp > 0, tp + fp, 1)
        allowed = fp / fp[-1] <= (1 if self.max_fpr is None else self.max_fpr) + _ROUNDING
        allowed &= tp / tp[-1] >= (self.min_recall or 0) - _ROUNDING
        if (within := allowed & (precision >= (self.min_precision or 0) - _ROUNDING)).any():
            return np.asarray(within)
        if allowed.any():
            nearest = f"the highest precision there is {precision[allowed].max():.4g}"
        else:
            least = (fp / fp[-1])[tp / tp[-1] >= (self.min_recall or 0) - _ROUNDING].min()
            nearest = f"the lowest false positive rate there is {least:.4g}"
        limits = " and ".join(f"{name}={limit:g}" for name, limit in self.given.items())
        where = nearest if len(self.given) > 1 else nearest.replace(" there", "")
        raise ValueError(f"No threshold meets {limits}: {where}.")

    def doubts(self, n_negative: int, n_called: int, n_positive: int) -> list[str]:
        """Say which of the limits so few rows cannot measure."""
        counts = n_negative, n_called, n_positive
        nouns, doubts = ("negatives", "rows called positive", "positives"), []
        for name, limit, count, noun in zip(self._fields, self, counts, nouns, strict=True):
            errors = limit if limit is None or name == "max_fpr" else 1 - limit
            if errors is not None and count * errors < _RULE_OF_THREE - 1e-9:
                needed = math.ceil(_RULE_OF_THREE / errors - 1e-6) if errors else None
                takes = f"it takes {needed:,} or more" if needed else "no number is enough"
                doubts.append(f"too few {noun} ({count:,}) to measure {name}={limit:g}: {takes}")
        return doubts


def _choose(curve: ThresholdCounts, costs: Array, budget: Budget, by_cost: bool) -> int:
    """Find the highest of the allowed thresholds that are best."""
    (_, fp, tp), allowed = curve, budget.allows(curve)
    if by_cost:
        extra = np.where(allowed, (costs[0] - costs[2]) * tp + (costs[1] - costs[3]) * fp, np.inf)
        rounding = 4 * np.finfo(float).eps * abs(costs).sum() * (tp[-1] + fp[-1])
        return int(np.argmax(extra <= extra.min() + rounding))
    if budget.max_fpr is None and budget.min_precision is None:
        allowed &= fp == fp[allowed].min()
    return int(np.argmax(np.where(allowed, tp, -1)))


def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    cost_tp: float | None = None,
    cost_tn: float | None = None,
    max_fpr: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> OperatingPoint:
    """Find the best threshold for calling ``y_score >= threshold`` positive.

    Without limits, or with any cost, it is the cheapest that keeps the limits. With limits alone it
    has the highest recall that they allow, or for just `min_recall`, the fewest false alarms.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels. Use rows that the classifier was not fitted on.
    y_score : array-like of shape (n_samples,)
        Scores that are higher for the positive class.
    cost_fp, cost_fn : float, optional
        The cost of a false alarm, and of a miss; 1 if it is not given.
    cost_tp, cost_tn : float, optional
        The cost of a right positive and of a right negative; 0 if it is not given. A benefit is a
        negative cost.
    max_fpr, min_precision, min_recall : float, optional
        Limits, from 0 to 1. It is an error if no threshold keeps them all, and a warning says
        when there are too few rows to measure one.
    pos_label : label, optional
        The positive class. By default, the greater of two labels.
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for.

    Returns
    -------
    OperatingPoint
        Its threshold is one of the scores, or infinity if no row should be called positive. Of
        equally good thresholds, it has the highest.
    """
    given, budget = (cost_tp, cost_fp, cost_fn, cost_tn), Budget(max_fpr, min_precision, min_recall)
    pairs = zip(given, (0, 1, 1, 0), strict=True)
    costs = np.array([usual if cost is None else cost for cost, usual in pairs], np.float64)
    if not np.isfinite(costs).all():
        raise ValueError("cost_fp, cost_fn, cost_tp and cost_tn must be finite numbers.")
    budget.check()
    positive = positive_rows(read_truth(y_true), pos_label)
    weights = optional_weights(sample_weight, len(positive))
    check_both_classes(positive, weights)
    curve = sweep(positive, scores := one_column(as_scores(y_score, len(positive))), weights)
    # No threshold keeps out a score of infinity.
    curve = curve if curve.thresholds[0] == np.inf else curve.with_origin()
    best = _choose(curve, costs, budget, not budget.given or any(c is not None for c in given))
    thresholds, fp, tp = curve
    if budget.given:
        kinds = ~positive, scores >= thresholds[best], positive
        counts = (int((rows if weights is None else rows[weights > 0]).sum()) for rows in kinds)
        for doubt in budget.doubts(*counts):
            warnings.warn(f"There are {doubt}.", stacklevel=2)
    outcomes = np.array([tp[best], fp[best], tp[-1] - tp[best], fp[-1] - fp[best]])
    cost = (costs * outcomes).sum() / outcomes.sum()
    figures = thresholds[best], cost, fp[best] / fp[-1], tp[best] / tp[-1], *outcomes
    return OperatingPoint(*map(float, figures))
