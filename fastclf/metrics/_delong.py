"""DeLong's variance of the AUC, and his test of two AUCs on the same rows.

A row's placement is the share of the other class that it is ranked right against. The AUC is the
mean placement of either class, and its variance follows from the variance of the placements.
Sorting finds them in n log n, where the definition visits every pair.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastclf._core.arrays import Array
from fastclf.metrics._inputs import (
    as_scores,
    check_both_classes,
    one_column,
    positive_rows,
    read_truth,
)
from fastclf.metrics._mann_whitney import half_wins


class AucInterval(NamedTuple):
    """An AUC, the bounds of its confidence interval, and its standard error."""

    auc: float
    low: float
    high: float
    standard_error: float


class AucComparison(NamedTuple):
    """Two AUCs, and a two-sided test that they are equal.

    `low`, `high` and `standard_error` belong to `difference`, which is ``auc_a - auc_b``.
    `statistic` is that difference in standard errors.
    """

    auc_a: float
    auc_b: float
    difference: float
    low: float
    high: float
    standard_error: float
    statistic: float
    p_value: float


class _Placements(NamedTuple):
    """For each row of each class, in half pairs: how much of the other class scores lower."""

    positives: Array
    negatives: Array

    def mean(self) -> float:
        return int(self.positives.sum()) / (2 * len(self.positives) * len(self.negatives))

    def standard_error(self) -> float:
        m, n = len(self.positives), len(self.negatives)
        variance = self.positives.var(ddof=1) / n**2 / m + self.negatives.var(ddof=1) / m**2 / n
        return math.sqrt(variance) / 2


def _place(positive: Array, y_score: Any, name: str) -> _Placements:
    scores = one_column(as_scores(y_score, len(positive), name), name)
    classes = scores[positive], scores[~positive]
    orders = [np.argsort(own) for own in classes]
    ordered = [own[order] for own, order in zip(classes, orders, strict=True)]
    placements = _Placements(*(np.empty(len(own), np.int64) for own in classes))
    for side in (0, 1):  # Searching for sorted keys stays in the cache.
        placements[side][orders[side]] = half_wins(ordered[side], ordered[1 - side])
    return placements


def _read_positive(y_true: Any, pos_label: Any) -> Array:
    positive = positive_rows(read_truth(y_true), pos_label)
    check_both_classes(positive, None)
    if not 1 < np.count_nonzero(positive) < len(positive) - 1:
        raise ValueError("The variance of an AUC needs two rows of each class, but one has 1.")
    return positive


def _quantile(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, but is {confidence}.")
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def auc_interval(
    y_true: ArrayLike, y_score: ArrayLike, *, confidence: float = 0.95, pos_label: Any = None
) -> AucInterval:
    """Return the AUC with DeLong's confidence interval.

    The interval is a normal approximation, cut to [0, 1]. It is too narrow where a class has few
    rows and the AUC is near 1; at an AUC of exactly 1 it has no width.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels of independent rows, at least two of each class.
    y_score : array-like of shape (n_samples,)
        Scores that are higher for the positive class.
    confidence : float, default=0.95
        The interval's level.
    pos_label : label, optional
        The positive class. By default, the greater of two labels.

    Returns
    -------
    AucInterval
    """
    quantile = _quantile(confidence)
    placements = _place(_read_positive(y_true, pos_label), y_score, "y_score")
    auc, error = placements.mean(), placements.standard_error()
    reach = quantile * error
    return AucInterval(auc, max(auc - reach, 0.0), min(auc + reach, 1.0), error)


def compare_auc(
    y_true: ArrayLike,
    y_score_a: ArrayLike,
    y_score_b: ArrayLike,
    *,
    confidence: float = 0.95,
    pos_label: Any = None,
) -> AucComparison:
    """Test whether two classifiers that scored the same rows differ in AUC (DeLong's test).

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels of independent rows, at least two of each class.
    y_score_a, y_score_b : array-like of shape (n_samples,)
        Each classifier's scores. Their scales need not agree.
    confidence : float, default=0.95
        The level of the interval round the difference.
    pos_label : label, optional
        The positive class. By default, the greater of two labels.

    Returns
    -------
    AucComparison
        Two classifiers that rank the rows alike get a `p_value` of 1.
    """
    quantile, positive = _quantile(confidence), _read_positive(y_true, pos_label)
    a, b = _place(positive, y_score_a, "y_score_a"), _place(positive, y_score_b, "y_score_b")
    gaps = _Placements(a.positives - b.positives, a.negatives - b.negatives)
    difference, error = gaps.mean(), gaps.standard_error()
    if error > 0:
        statistic = difference / error
    else:
        statistic = math.copysign(math.inf, difference) if difference else 0.0
    low, high = max(difference - quantile * error, -1.0), min(difference + quantile * error, 1.0)
    p_value = math.erfc(abs(statistic) / math.sqrt(2))
    return AucComparison(a.mean(), b.mean(), difference, low, high, error, statistic, p_value)
