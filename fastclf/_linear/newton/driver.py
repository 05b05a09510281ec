"""Minimise ``loss(theta) + l2 / 2 * |w|^2 + l1 * |w|_1`` by Newton's method.

The iteration ends when a step promises to lower the objective by less than a fraction of its
value. Unlike the size of the gradient, that does not depend on the units of the features. That
step must also show that it missed little: see `certificate`.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linalg.blas import serial_blas
from fastclf._linear.newton.certificate import l1_violation
from fastclf._linear.newton.l1_steps import ColumnDescent, HessianDescent
from fastclf._linear.newton.losses import RowLoss
from fastclf._linear.newton.problem import (
    Iterate,
    Loss,
    NewtonStep,
    Penalty,
    StepMethod,
    StepTarget,
)
from fastclf._linear.newton.smooth_steps import (
    hessian_is_small,
    sample_share,
    smooth_method,
)

_MARGIN = 0.01  # Of `tol`: a promise is only an estimate of the distance to the minimum.
ROUNDING = 1e-14  # The relative error of the objective.
_FLAT = 1e-11  # The least relative gain that values show to three digits: 1000 * _ROUNDING.
_NOISE = 1e-22  # A promise is a squared slope, so this is one of slopes at _FLAT.
LEAST_MISSED = 1e-8  # Rounding in the gradient alone can give nearly so high a bound.
_MAX_TRIALS = 50  # In a line search. Shortening by 0.4 so often leaves 1e-20 of the step.
_MAX_DOUBTS = 5  # If so many more steps in a row gain nothing, the slopes are rounding errors.

Status = Literal["converged", "separated", "max_iter", "stalled"]


class Solution(NamedTuple):
    """Where the iteration ended, and why."""

    theta: Array
    n_iter: int
    status: Status


class PenalisedLoss(NamedTuple):
    """The objective."""

    loss: Loss
    penalty: Penalty

    def at(self, theta: Array) -> Iterate:
        """Evaluate it."""
        value, gradient = self.loss.evaluate(theta)
        gradient[:-1] += self.penalty.l2 * theta[:-1]
        return Iterate(theta, value + self.penalty.at(theta), gradient)

    def promise(self, point: Iterate, delta: Array) -> float:
        """Return the decrease that a whole step would give if the smooth part were linear."""
        change = float(np.vdot(point.gradient, delta))
        if self.penalty.l1:
            w = point.theta[:-1]
            change += self.penalty.l1 * float((abs(w + delta[:-1]) - abs(w)).sum())
        return -change

    def in_doubt(self, point: Iterate, target: StepTarget) -> bool:
        """Say whether the slopes that a small step left could hide a large gain in the L1 term.

        With few rows, one row may be all the curvature along some direction. A step that only
        moves it off its margin promises nothing, but the objective then falls along a line.
        """
        few_rows = self.penalty.l1 and sample_share(self.loss.size, point.theta.shape) == 1
        return bool(few_rows and l1_violation(point, self.penalty, target))

    def method(self, shape: tuple[int, ...]) -> StepMethod:
        """Choose how to find steps."""
        if not self.penalty.l1:
            return smooth_method(*self, shape)
        small = hessian_is_small(self.loss.size, shape)
        if isinstance(self.loss, RowLoss) and not small:  # Only rows in memory have columns.
            return ColumnDescent(self.loss, self.penalty)
        return HessianDescent(*self, shape)


def _centre(step: NewtonStep, penalty: Penalty) -> NewtonStep:
    """Remove what a step adds to all classes alike. A softmax ignores it, so it would drift."""
    if step.delta.shape[1] > 1:
        free = step.delta[-1:] if penalty.l1 else step.delta
        free -= free.mean(axis=1, keepdims=True)
    return step


class _Probe(NamedTuple):
    length: float
    value: float
    slope: float


def _search(
    objective: PenalisedLoss, start: Iterate, delta: Array, promise: float, trial: Iterate
) -> Iterate | None:
    """Find a lower point along `delta` where the slope has mostly gone, from the whole step on."""
    low, high, length, best = _Probe(0.0, start.value, -promise), None, 1.0, None
    for _ in range(_MAX_TRIALS):
        probe = _Probe(length, trial.value, float(np.vdot(trial.gradient, delta)))
        lower = trial.value <= start.value * (1 + ROUNDING) - 1e-4 * length * promise
        if lower and (objective.penalty.l1 or abs(probe.slope) <= 0.5 * promise):
            return trial
        if lower and probe.slope < 0:
            low, best = probe, trial
        else:
            high = probe
        if high is None:
            length *= 3
        else:
            fraction = 0.4 if objective.penalty.l1 else _interpolate(low, high)
            length = low.length + fraction * (high.length - low.length)
        trial = objective.at(start.theta + length * delta)
    return best


def _interpolate(low: _Probe, high: _Probe) -> float:
    """Return where the slope is 0, as a fraction of the way between two probes.

    The slope is taken to be linear over part of the way and constant over the rest, as it is when
    a row reaches its margin. The values tell how long each part is.
    """
    rise, width = high.slope - low.slope, high.length - low.length
    if not (low.slope < 0 < high.slope < math.inf and width > 0):
        return 0.4
    area = 2 * ((high.value - low.value) / width - low.slope) / rise
    area = area if 0 < area < 2 else 1.0  # Otherwise the values differ only by rounding.
    fraction = max(1 - area, 0) - min(area, 2 - area) * low.slope / rise
    return min(max(fraction, 0.03), 0.9)


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Array,
    tol: float,
    max_iter: int,
    floor: float = -math.inf,
    progress: Callable[[float], None] = lambda _: None,
) -> Solution:
    """Iterate from `start`, whose rows must each sum to 0 for a smooth softmax.

    An objective under `floor` proves that the classes are separated. If there is a floor, so does
    one that goes on falling ever more slowly along a line.
    """
    objective, goal = PenalisedLoss(loss, penalty), max(_MARGIN * tol, _NOISE)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        method, point = objective.method(start.shape), objective.at(start)
        stuck, doubts = False, 0
        for n_iter in range(1, max_iter + 1):
            target = StepTarget(
                max(goal, _FLAT) * point.value, max(tol, LEAST_MISSED) * point.value
            )
            step = _centre(method.step(point, target), penalty)
            promise = objective.promise(point, step.delta)
            if abs(promise) <= _NOISE * point.value or point.value == 0:
                return Solution(point.theta, n_iter, "converged")
            trial = objective.at(point.theta + step.delta)
            # The curvature that the step met, as a multiple of the model's.
            met = float(np.vdot(trial.gradient - point.gradient, step.delta)) / (step.bend or 1.0)
            distance = abs(promise) / point.value  # Rounding can turn a step uphill.
            following = _search(objective, point, step.delta, promise, trial)
            point = following or point
            if point.value < floor:
                return Solution(point.theta, n_iter, "separated")
            # A few separated rows show only once all else has settled, far under the usual goal.
            enough = min(goal, _FLAT) if floor > 0 and n_iter < max_iter else goal
            doubts = doubts + 1 if distance <= enough and objective.in_doubt(point, target) else 0
            if following and 0 < doubts <= _MAX_DOUBTS and n_iter < max_iter:
                continue
            if distance <= enough and step.solved and 0.75 < met < 2:
                return Solution(point.theta, n_iter, "converged")
            if (met > 1.3 or distance <= goal or not following) and method.sharpen():
                continue
            if stuck := not (following or step.solved or stuck):
                continue  # The method may do better at a second try.
            flat = distance <= (_FLAT if met < 0.75 else min(goal, _FLAT))
            if (flat and step.solved) or not following:
                receding = floor > 0 and met < 0.75 and distance > 1e-18
                close = step.solved and distance <= max(goal, _FLAT)
                ended: Status = "converged" if close else "stalled"
                return Solution(point.theta, n_iter, "separated" if receding else ended)
            progress(math.log(min(distance, 1.0)) / math.log(min(goal, 0.5)))
    return Solution(point.theta, max_iter, "max_iter")


def explain(solution: Solution) -> str:
    """Say why an iteration ended before it converged, and what to do about it."""
    if solution.status == "separated":
        return (
            "the classes are separated, wholly or in part, so no finite estimate exists. The "
            "coefficients give the direction of the separation. Use a finite C."
        )
    if solution.status == "max_iter":
        return (
            f"it reached max_iter={solution.n_iter}. Raise max_iter, lower C, or drop nearly "
            "collinear features."
        )
    return (
        "rounding errors hide any further decrease. Scale the features, drop nearly collinear "
        "ones, lower C, or raise tol."
    )
