"""Nadeau and Bengio's corrected t-test of two models' scores on the same splits."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from fastclf._core.arrays import Array


class ScoreComparison(NamedTuple):
    """Two mean scores, and a two-sided test that they are equal.

    `low`, `high` and `standard_error` belong to `difference`, which is ``mean_a - mean_b``.
    `statistic` is that difference in standard errors.
    """

    mean_a: float
    mean_b: float
    difference: float
    low: float
    high: float
    standard_error: float
    statistic: float
    p_value: float


def _checked(scores: ArrayLike, name: str) -> Array:
    values = np.asarray(scores, np.float64)
    if values.ndim != 1 or len(values) < 2:
        raise ValueError(f"{name} must have a score for each of two splits or more, not {values}.")
    if not (finite := np.isfinite(values)).all():
        split = int(finite.argmin())
        raise ValueError(f"{name} is {values[split]} on split {split}. Did that fit fail?")
    return values


def compare_scores(
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    *,
    n_train: float,
    n_test: float,
    confidence: float = 0.95,
) -> ScoreComparison:
    """Test whether two models that were scored on the same splits differ.

    Splits share training rows, so their scores are correlated, and the plain paired t-test finds
    differences that are not there. Nadeau and Bengio (2003) take the variance of the mean of J
    differences as ``1 / J + n_test / n_train`` times their variance, in place of ``1 / J``.

    Parameters
    ----------
    scores_a, scores_b : array-like of shape (n_splits,)
        Each model's scores, as from `cross_val_score` with the same splits.
    n_train, n_test : float
        How many rows a split trains on and holds out. Only their ratio matters: for k folds,
        repeated or not, ``k - 1`` and 1 will do.
    confidence : float, default=0.95
        The level of the interval round the difference.

    Returns
    -------
    ScoreComparison
        Two models with the same scores get a `p_value` of 1.

    Examples
    --------
    >>> a, b = [0.92, 0.88, 0.95, 0.90, 0.93], [0.89, 0.88, 0.91, 0.89, 0.90]
    >>> round(compare_scores(a, b, n_train=4, n_test=1).p_value, 3)
    0.117
    """
    a, b = _checked(scores_a, "scores_a"), _checked(scores_b, "scores_b")
    if len(a) != len(b):
        raise ValueError(f"There are {len(a)} and {len(b)} scores. Use the same splits for both.")
    if not (0 < n_train < math.inf and 0 < n_test < math.inf):
        raise ValueError(f"n_train and n_test must be positive, but are {n_train} and {n_test}.")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, but is {confidence}.")
    difference, freedom = float(np.mean(a - b)), len(a) - 1
    error = math.sqrt((1 / len(a) + n_test / n_train) * np.var(a - b, ddof=1))
    if error > 0:
        statistic = difference / error
    else:
        statistic = math.copysign(math.inf, difference) if difference else 0.0
    reach = error * stdtrit(freedom, (1 + confidence) / 2)
    bounds, p_value = (difference - reach, difference + reach), 2 * stdtr(freedom, -abs(statistic))
    figures = a.mean(), b.mean(), difference, *bounds, error, statistic, p_value
    return ScoreComparison(*map(float, figures))
