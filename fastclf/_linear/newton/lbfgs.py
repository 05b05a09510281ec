"""Preconditioned L-BFGS for the log loss with an L2 penalty, on rows spread over the threads.

Where the Hessian is dear, it needs a half to a third of the passes of Newton's method with
conjugate gradients, which forgets its directions at every step. It ends as `path.quasi_newton`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import blas

from fastclf._core.arrays import Array
from fastclf._linalg.blas import serial_blas
from fastclf._linear.newton.driver import LEAST_MISSED, ROUNDING, PenalisedLoss, Solution
from fastclf._linear.newton.inverses import Map
from fastclf._linear.newton.problem import PLUNGE, STRETCH, Iterate, Loss, Penalty
from fastclf._linear.newton.smooth_steps import Preconditioning, hessian_price

_MEMORY, _LEAST_MEMORY = 12, 4  # Steps that are remembered. Each takes three vectors.
_MAX_STEPS = 300
_NEWTON_STEPS = 3  # It may take the time of so many of Newton's steps, which it mostly saves.
_DRIFT = 0.03  # The way gone, in roots of shares of the objective, that outdates the curvature.
_FRESH_STEPS = 3  # A diagonal serves for so many steps, or for as many as came before it.
_MAX_TRIALS = 20


class _InverseHessian:
    """The compact form of Byrd, Nocedal and Schnabel (1994), over a multiple of a preconditioner P.

    For each step s it keeps the gradient's change y, and Py, so that P is applied once a step.
    """

    def __init__(self, point: Iterate, memory: int) -> None:
        size = point.theta.size
        self._pairs, self._changes = np.empty((memory, 2, size)), np.empty((memory, size))
        self._sy, self._yy = np.zeros((2, memory, memory))
        self._along = np.zeros((memory, 2))  # The products of s and of Py with the gradient.
        self._slots: list[int] = []  # From the oldest.
        self._point = point

    def _smooth(self, vector: Array) -> Array:
        smoothed = self._precondition(vector.reshape(self._point.theta.shape))
        if smoothed.shape[1] > 1:  # A softmax ignores what the classes share.
            smoothed -= smoothed.mean(axis=1, keepdims=True)
        return smoothed.ravel()

    def _kept(self) -> Array:
        return self._pairs[: len(self._slots)].reshape(-1, self._pairs.shape[2])

    def precondition_by(self, precondition: Map) -> None:
        """Set P."""
        self._precondition, count = precondition, len(self._slots)
        self._smoothed = self._smooth(self._point.gradient)
        for slot in self._slots:
            self._pairs[slot, 1] = self._smooth(self._changes[slot])
        self._yy[:count, :count] = self._changes[:count] @ self._pairs[:count, 1].T
        self._along[:count] = self._pairs[:count] @ self._point.gradient.ravel()

    def move_to(self, point: Iterate) -> None:
        """Remember the step to a point."""
        slots, smoothed, last = self._slots, self._smooth(point.gradient), self._point
        slots.append(new := slots.pop(0) if len(slots) == len(self._sy) else len(slots))
        count, pair, change = len(slots), self._pairs[new], self._changes[new]
        np.subtract(point.theta.ravel(), last.theta.ravel(), out=pair[0])
        np.subtract(smoothed, self._smoothed, out=pair[1])
        np.subtract(point.gradient.ravel(), last.gradient.ravel(), out=change)
        along = (self._kept() @ point.gradient.ravel()).reshape(count, 2)
        with_change = along - self._along[:count]
        with_change[new] = pair @ change
        self._sy[:count, new] = with_change[:, 0]
        self._yy[:count, new] = self._yy[new, :count] = with_change[:, 1]
        self._point, self._smoothed, self._along[:count] = point, smoothed, along
        if not with_change[new].min() > 0:  # Only rounding can hide the penalty's curvature.
            slots.clear()

    def step(self) -> Array:
        """Return the step from the last point, which is to be subtracted."""
        step = self._smoothed
        if slots := self._slots:
            sy, yy = self._sy[slots][:, slots], self._yy[slots][:, slots]
            scale, (s_along, y_along) = sy[-1, -1] / yy[-1, -1], self._along[slots].T
            inner = blas.dtrsv(sy, s_along)
            outer = blas.dtrsv(sy, sy.diagonal() * inner + scale * (yy @ inner - y_along), trans=1)
            weights = np.empty((len(slots), 2))
            weights[slots, 0], weights[slots, 1] = outer, -scale * inner
            step = blas.dgemv(1.0, self._kept().T, weights.ravel(), scale, step)
        return step.reshape(self._point.theta.shape)


def _search(
    objective: PenalisedLoss, start: Iterate, step: Array, promise: float, stretch: float
) -> Iterate | None:
    """Shorten a multiple of the step until it lowers the objective."""
    # No objective is negative, so no parabola that fits promises more than twice its value.
    length = stretch * (1.0 if promise <= 2 * start.value else 2 * start.value / promise)
    for _ in range(_MAX_TRIALS):
        trial = objective.at(start.theta - (step if length == 1 else length * step))
        if trial.value <= start.value * (1 + ROUNDING) - 1e-4 * length * promise:
            return trial
        best = length * promise / (2 * (trial.value - start.value + length * promise))
        length *= min(best, 0.5) if best > 0.1 else 0.1
    return None


def _passes_left(promises: Sequence[float], goal: float) -> float:
    """Extrapolate the last steps' promises, which are shares of the objective, to the goal."""
    recent = promises[-4:]
    if len(recent) < 4:
        return 0.0
    rate = math.log(recent[0] / recent[-1]) / 3
    return math.log(recent[-1] / goal) / rate if rate > 0 else math.inf


def steps_allowed(loss: Loss, shape: tuple[int, ...]) -> int:
    """Return the steps that are worth trying before Newton's method: none if its own are cheap."""
    return int(min(_NEWTON_STEPS * hessian_price(loss.size, shape), _MAX_STEPS))


def minimise_lbfgs(
    loss: Loss,
    l2: float,
    start: Array,
    tol: float,
    max_steps: int,
    progress: Callable[[float], None],
) -> Solution:
    """Iterate from `start`, whose rows must each sum to 0 for a softmax."""
    objective, goal = PenalisedLoss(loss, Penalty(l2)), min(max(tol / 1000, 1e-21), 1e-4)
    memory = min(_MEMORY, max(_LEAST_MEMORY, loss.size.stored // (3 * start.size)))
    curvature = Preconditioning(loss, l2, start.shape)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        point, due, gone, stretch = objective.at(start), 0, math.inf, 1.0
        inverse = _InverseHessian(point, memory)
        promises: list[float] = []
        for n_iter in range(1, max_steps + 1):
            left = _passes_left(promises, goal)
            outdated, blocks = gone > _DRIFT, curvature.blocks_are_due(left)
            if (outdated and blocks) if curvature.blocks else blocks or (outdated and n_iter > due):
                inverse.precondition_by(curvature.at(point.theta, left)[0])
                due, gone = n_iter + max(_FRESH_STEPS, n_iter), 0.0
            step, slopes = inverse.step(), point.gradient[:-1]
            if not 0 <= (promise := float(np.vdot(step, point.gradient))) < math.inf:
                break
            # A promise may miss a direction where only the penalty bends.
            small, missed = promise <= goal * point.value, max(tol, LEAST_MISSED) * point.value
            if small and np.vdot(slopes, slopes) <= 2 * l2 * missed:
                return Solution(point.theta - step, n_iter, "converged")
            if not (following := _search(objective, point, step, promise, stretch)):
                break
            gone += math.sqrt(max(0.0, 2 - 2 * following.value / point.value))
            stretch = STRETCH if n_iter > 1 and following.value < PLUNGE * point.value else 1.0
            promises.append(min(max(promise / point.value, goal), 1.0))
            point, curvature.passes = following, curvature.passes + 1
            inverse.move_to(point)
            progress(math.log(promises[-1]) / math.log(goal))
    return Solution(point.theta, n_iter, "stalled")
