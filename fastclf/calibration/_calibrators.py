"""The three maps from scores to probabilities, with the attributes of scikit-learn's.

They are fitted to finite scores, and to weights that are all positive.
"""

import dataclasses
import math

import numpy as np
from scipy.special import expit, softmax

from fastclf._core.arrays import Array, frozen
from fastclf._linear.platt import fit_sigmoid
from fastclf.calibration._isotonic_loop import pool_adjacent_violators

_BETA_RANGE = math.exp(-10), math.exp(10)  # As in scikit-learn.
_NEWTON_STEPS = 100
_BLOCK_ITEMS = 1 << 15  # Logits whose temporary arrays stay in the processor's cache.
# A class that a fold lacked has the lowest float as its score, whose square would overflow.
_LOWEST_LOGIT = -1e100


@dataclasses.dataclass(eq=False)
class SigmoidCalibrator:
    """Platt's ``1 / (1 + exp(a * score + b))``."""

    a_: float
    b_: float

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "SigmoidCalibrator":
        return cls(*fit_sigmoid(scores, positive, weights))

    def predict(self, scores: Array) -> Array:
        return np.asarray(expit(-(self.a_ * np.asarray(scores, np.float64) + self.b_)))


@dataclasses.dataclass(eq=False)
class IsotonicCalibrator:
    """The rising function of least squared error: linear between its knots, and flat beyond."""

    X_thresholds_: Array
    y_thresholds_: Array

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "IsotonicCalibrator":
        order, blocks = scores.argsort(), np.empty((len(scores), 4))
        x, y, weights = (frozen(column[order]) for column in (scores, positive, weights))
        resolution = float(np.finfo(scores.dtype).resolution)
        blocks = blocks[: pool_adjacent_violators(x, y, weights, resolution, blocks)]
        knots, values = blocks[:, :2].ravel(), blocks[:, 2].repeat(2)
        distinct = np.append(True, knots[1:] > knots[:-1])
        return cls(knots[distinct], values[distinct].clip(0, 1))

    def predict(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.X_thresholds_, self.y_thresholds_))


def _below_largest(logits: Array) -> Array:
    """Return a column for each row, less that row's largest logit."""
    columns = np.maximum(logits.T, _LOWEST_LOGIT, dtype=np.float64, order="C")
    columns -= columns.max(axis=0)
    return np.asarray(columns)


def _mean_and_variance(beta: float, logits: Array) -> Array:
    """Differentiate each column's log-sum-exp twice. Its maximum must be 0."""
    terms = np.exp(beta * logits)
    totals = terms.sum(axis=0)
    terms *= logits
    means = terms.sum(axis=0) / totals
    return np.array([means, np.einsum("ki,ki->i", terms, logits) / totals - means**2])


@dataclasses.dataclass(eq=False)
class TemperatureCalibrator:
    """``softmax(beta * logits)``, for the `beta` of least log loss."""

    beta_: float

    @classmethod
    def of(cls, logits: Array, codes: Array, weights: Array) -> "TemperatureCalibrator":
        """Find the root of the loss's slope by Newton's method, within a shrinking bracket."""
        count = min(len(codes), 1 + logits.size // _BLOCK_ITEMS)
        blocks, shares = (
            [*map(_below_largest, np.array_split(logits, count))],
            weights / weights.sum(),
        )
        pairs = zip(blocks, np.array_split(codes, count), strict=True)
        own = shares @ np.concatenate([block[c, np.arange(len(c))] for block, c in pairs])
        (low, high), beta = _BETA_RANGE, 1.0
        if own == 0:
            return cls(high)  # No row is wrong, so the loss falls for ever.
        for _ in range(_NEWTON_STEPS):
            mean, curvature = np.hstack([_mean_and_variance(beta, b) for b in blocks]) @ shares
            low, high = (low, beta) if mean > own else (beta, high)
            step = (own - mean) / curvature if curvature > 1e-300 else math.inf
            if min(abs(step), high - low) <= 1e-12 * beta:
                break
            beta = beta + step if low < beta + step < high else math.sqrt(low * high)
        return cls(float(beta))

    def predict(self, logits: Array) -> Array:
        return np.asarray(softmax(self.beta_ * np.asarray(logits, np.float64), axis=1))
