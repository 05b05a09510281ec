"""How far a score of held-out predictions may be from the score on new data.

A prediction's *influence* is the derivative of the score by that prediction's weight. Summed over
a row or a group, it says how the score would move without that row or group, so the jackknife
needs no loop. For rows, it gives the binomial variance of an accuracy, and DeLong's of an AUC.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from fastclf._core.arrays import Array

# A sample without mistakes has no variance, yet proves little. So every variance is taken as if
# two more rows, or groups, had gone the other way. That brings tests close to McNemar's exact one.
_UNSEEN = 2.0


class Estimate(NamedTuple):
    """A score from 0 to 1, and each prediction's influence on it."""

    value: float
    influence: Array


def share(hits: Array, counts: Array) -> Estimate:
    """Return the ratio of two sums, such as of right predictions and of all."""
    value = float(hits.sum() / counts.sum())
    return Estimate(value, (hits - value * counts) / counts.sum())


def overlap_factor(n_splits: int, n_held_out: int, n_train: float) -> float:
    """Return Nadeau and Bengio's factor on the variance, for splits that share training rows.

    `n_held_out` counts the different rows in all the splits. One split has just one model.
    """
    return 1 + n_held_out / n_train if n_splits > 1 else 1.0


class Jackknife:
    """Leaves out each unit, a row or a group, in turn.

    `units` numbers each prediction's unit from 0, and `weights` is what it counts for in the score.
    `factor` multiplies every variance.
    """

    def __init__(self, units: Array, weights: Array, factor: float = 1.0) -> None:
        shares = np.bincount(units, weights) / weights.sum()
        self._units, self._factor, self._count = units, factor, np.count_nonzero(shares)
        self._shares = shares
        self._size = 1 / float(shares @ shares)  #: As many equal units would tell as much.
        self._freedom = max(1.0, self._size - 1)

    def variance(self, influence: Array) -> float:
        """Return the jackknife's variance, without any allowance."""
        moves = np.bincount(self._units, influence) / (1 - self._shares)
        return float(moves @ moves) * (1 - 1 / self._count)

    def _unit_scores(self, value: float, influence: Array) -> Array:
        counted = self._shares > 0
        return value + np.bincount(self._units, influence)[counted] / self._shares[counted]

    def _unseen_size(self, seen: Array) -> float:
        """Say how much of an unseen unit goes the other way, from how much of each of these did.

        One patient's rows may all be wrong together, but a day's traffic is wrong in small part.
        It is the mean over the units that went wrong, and one more that did so whole.
        """
        if not (seen := seen.round(12).clip(0, 1)).any():
            return 1.0
        count = seen.sum() ** 2 / (seen @ seen)  # Those that hardly did, hardly count.
        return max(float((1 + seen.sum()) / (1 + count)), self._count / len(self._units))

    def _allowed_variance(self, influence: Array, unseen: float) -> float:
        return self._factor * (self.variance(influence) + _UNSEEN * (unseen / self._size) ** 2)

    def interval(self, estimate: Estimate) -> tuple[float, float]:
        """Return Wilson's 95% interval, for as many independent rows as give that variance."""
        if self._count < 2:
            return 0.0, 1.0
        value, influence = estimate
        scores = self._unit_scores(value, influence)
        unseen = self._unseen_size(1 - scores if value > 0.5 else scores)
        spread = value * (1 - value) + _UNSEEN * unseen / self._size
        n = float(spread / self._allowed_variance(influence, unseen))
        pull = float(stdtrit(self._freedom, 0.975)) ** 2 / n
        centre, reach = value + pull / 2, math.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
        return max(0.0, min(low, value)), min(1.0, max(high, value))

    def p_value(self, a: Estimate, b: Estimate) -> float:
        """Test, two-sided, that two scores of the same predicted rows are equal."""
        if self._count < 2:
            return 1.0
        lead, influence = a.value - b.value, a.influence - b.influence
        unseen = self._unseen_size(abs(self._unit_scores(lead, influence)))
        error = math.sqrt(self._allowed_variance(influence, unseen))
        return float(2 * stdtr(self._freedom, -abs(lead) / error))
