"""Platt's sigmoid, fitted by the safeguarded Newton method of Lin, Lin and Weng (2007)."""

import math

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.compile.jit import jit
from fastclf._core.simd import vmath

_NEWTON_STEPS = 100
# Keeps the Hessian invertible when all decision values are equal.
_RIDGE = 1e-12
# A predicted fall in mean loss below this cannot be told from rounding.
_RESOLUTION = 1e-14


@jit
def _derivatives(x: Array, targets: Array, shares: Array, a: float, b: float, out: Array) -> None:
    """Write the cross-entropy, its gradient in (a, b), and its Hessian's upper triangle."""
    loss = by_a = by_b = by_aa = by_ab = by_bb = simd.full(x, 0.0)
    for i in range(0, len(x), simd.width(x)):
        value, target = simd.load(x, i, len(x) - i), simd.load(targets, i, len(x) - i)
        share, z = simd.load(shares, i, len(x) - i), value * a + b
        odds = vmath.exp(-abs(z))
        common = 1.0 / (odds + 1.0)
        slope = share * (target - simd.where(z > 0.0, odds * common, common))
        curvature = share * odds * common * common
        loss += share * (vmath.log(odds + 1.0) + simd.maximum(-z, 0.0) + target * z)
        by_a, by_b, by_bb = by_a + slope * value, by_b + slope, by_bb + curvature
        by_aa, by_ab = by_aa + curvature * value * value, by_ab + curvature * value
    out[0], out[1], out[2] = simd.total(loss), simd.total(by_a), simd.total(by_b)
    out[3], out[4], out[5] = simd.total(by_aa), simd.total(by_ab), simd.total(by_bb)


def _minimise_loss(x: Array, targets: Array, shares: Array, b: float) -> tuple[float, float]:
    """Minimise the cross-entropy by Newton's method with backtracking, from a slope of 0."""
    a, out = 0.0, np.empty(6)
    _derivatives(x, targets, shares, a, b, out)
    for _ in range(_NEWTON_STEPS):
        loss, by_a, by_b, by_aa, by_ab, by_bb = out.tolist()
        by_aa, by_bb = by_aa + _RIDGE, by_bb + _RIDGE
        determinant = max(by_aa * by_bb - by_ab**2, _RIDGE**2)
        step_a = (by_ab * by_b - by_bb * by_a) / determinant
        step_b = (by_ab * by_a - by_aa * by_b) / determinant
        fall = -(by_a * step_a + by_b * step_b)
        while fall > _RESOLUTION:
            _derivatives(x, targets, shares, a + step_a, b + step_b, out)
            if out[0] <= loss - 1e-4 * fall:
                break
            step_a, step_b, fall = step_a / 2, step_b / 2, fall / 2
        else:
            return a + step_a, b + step_b
        a, b = a + step_a, b + step_b
    return a, b


def fit_sigmoid(values: Array, positive: Array, weights: Array) -> tuple[float, float]:
    """Fit ``P(positive) = 1 / (1 + exp(A * value + B))`` and return ``(A, B)``.

    A row of weight 2 counts as two copies, in the loss and in the smoothed targets.
    At least one weight must be positive.
    """
    n_positive, n_negative = float(weights @ positive), float(weights @ ~positive)
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    shares = weights / (n_positive + n_negative)
    # Standardise, so that neither the ridge nor the stopping rule depends on units.
    unit = float(abs(values).max()) or 1.0
    x = np.divide(values, unit, dtype=np.float64)
    x -= (centre := float(shares @ x))
    spread = math.sqrt(shares @ (x * x))
    if spread <= 1e-12 * abs(centre):
        spread = math.inf  # The values differ by rounding at most: leave only the prior to fit.
    prior = math.log((n_negative + 1) / (n_positive + 1))
    a, b = _minimise_loss(frozen(x / spread), frozen(targets), frozen(shares), prior)
    return a / spread / unit, b - a * centre / spread
