"""Platt's sigmoid, fitted by the safeguarded Newton method of Lin, Lin and Weng (2007)."""

import math
from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd import vmath
from fastclf._core.threads.parallel import parallel

_NEWTON_STEPS = 100
# Keeps the Hessian invertible when all decision values are equal.
_RIDGE = 1e-12
# A predicted fall in mean loss below this cannot be told from rounding.
_RESOLUTION = 1e-14


@subroutine
def _derivatives(x: Array, targets: Array, shares: Array, a: float, b: float) -> Any:
    """Return the cross-entropy, its gradient in (a, b), and its Hessian's upper triangle."""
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
    gradient = simd.total(by_a), simd.total(by_b)
    return simd.total(loss), gradient, (simd.total(by_aa), simd.total(by_ab), simd.total(by_bb))


@inline
def _minimise_loss(x: Array, targets: Array, shares: Array, b: float) -> tuple[float, float]:
    """Minimise the cross-entropy by Newton's method with backtracking, from a slope of 0."""
    a = 0.0
    point = _derivatives(x, targets, shares, a, b)
    for _ in range(_NEWTON_STEPS):
        loss, (by_a, by_b), (by_aa, by_ab, by_bb) = point
        by_aa, by_bb = by_aa + _RIDGE, by_bb + _RIDGE
        determinant = max(by_aa * by_bb - by_ab**2, _RIDGE**2)
        step_a = (by_ab * by_b - by_bb * by_a) / determinant
        step_b = (by_ab * by_a - by_aa * by_b) / determinant
        fall = -(by_a * step_a + by_b * step_b)
        while _RESOLUTION < fall < math.inf:
            point = _derivatives(x, targets, shares, a + step_a, b + step_b)
            if point[0] <= loss - 1e-4 * fall:
                break
            step_a, step_b, fall = step_a / 2, step_b / 2, fall / 2
        else:
            return a + step_a, b + step_b
        a, b = a + step_a, b + step_b
    return a, b


@inline
def _standardise(values: Array, shares: Array, x: Array) -> tuple[float, float, float]:
    """Write ``x = (values / unit - centre) / spread``, and return those three."""
    unit = centre = variance = 0.0
    for value in values:
        unit = max(unit, abs(value))
    unit = unit if unit else 1.0
    for i in range(len(x)):
        x[i] = values[i] / unit
        centre += shares[i] * x[i]
    for i in range(len(x)):
        variance += shares[i] * (x[i] - centre) ** 2
    # If the values differ by rounding at most, leave only the prior to fit. A sum of n terms, as
    # the centre is, may be off by n roundings.
    varies = math.sqrt(variance) > max(1e-12, 2e-16 * len(x)) * abs(centre)
    spread = math.sqrt(variance) if varies else math.inf
    for i in range(len(x)):
        x[i] = (x[i] - centre) / spread
    return unit, centre, spread


@parallel
def _fit(p: int, starts: Array, values: Array, positive: Array, weights: Array, out: Array) -> None:
    first, n = starts[p], starts[p + 1] - starts[p]
    n_positive = n_negative = 0.0
    for i in range(first, first + n):
        n_positive += weights[i] * positive[i]
        n_negative += weights[i] * (not positive[i])
    x, targets, shares = np.empty(n), np.empty(n), np.empty(n)
    high, low = (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2)
    for i in range(n):
        targets[i] = high if positive[first + i] else low
        shares[i] = weights[first + i] / (n_positive + n_negative)
    # Then neither the ridge nor the stopping rule depends on units.
    unit, centre, spread = _standardise(values[first : first + n], shares, x)
    a, b = _minimise_loss(x, targets, shares, math.log((n_negative + 1) / (n_positive + 1)))
    out[0, p], out[1, p] = a / spread / unit, b - a * centre / spread


def fit_sigmoids(starts: Array, values: Array, positive: Array, weights: Array) -> Array:
    """Do `fit_sigmoid` for each range of rows between two `starts`. Return all A, then all B."""
    out = np.empty((2, len(starts) - 1))
    rows = frozen(values), frozen(positive, np.bool_), frozen(weights)
    _fit(len(starts) - 1, frozen(starts, np.int64), *rows, out, cost=50.0 * len(values))
    return out


def fit_sigmoid(values: Array, positive: Array, weights: Array) -> tuple[float, float]:
    """Fit ``P(positive) = 1 / (1 + exp(A * value + B))`` and return ``(A, B)``.

    A row of weight 2 counts as two copies, in the loss and in the smoothed targets.
    At least one weight must be positive.
    """
    (A,), (B,) = fit_sigmoids(np.array([0, len(values)]), values, positive, weights).tolist()
    return A, B
