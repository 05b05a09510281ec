"""Ways to minimise the quadratic model plus an L1 penalty: the steps of proximal Newton."""

import math

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linear.newton.active_set import settle
from fastclf._linear.newton.certificate import LeastCurvature, l1_violation
from fastclf._linear.newton.column_descent import L1Penalty, build_model, descend, model_terms
from fastclf._linear.newton.hessian_descent import descend_hessian
from fastclf._linear.newton.inverses import add_ridge, check_curvature
from fastclf._linear.newton.losses import RowLoss
from fastclf._linear.newton.pointwise import AnyLoss
from fastclf._linear.newton.problem import Iterate, Loss, NewtonStep, Penalty, StepTarget
from fastclf._linear.newton.smooth_steps import lost_to_jitter, sample_share
from fastclf._linear.newton.submatrix import copy_part

_MAX_ROUNDS = 10  # Of descent and active set in one step, which is otherwise marked as unsolved.
_MAX_SWEEPS = 150  # In one step. A descent that needs them all is crawling.
_MAX_RESTRICTED = 600  # Parameters whose Hessian costs less than a descent that crawls.
_MAX_RESCUED = 2048  # Likewise, for one that has all but stopped short of the minimum.
_VALUES_PER_CALL = 5e7  # About 0.1 s between returns to Python, where Ctrl-C is seen.


class HessianDescent:
    """Guess the signs by coordinate descent on the Hessian, and finish by an active set."""

    def __init__(self, loss: Loss, penalty: Penalty, shape: tuple[int, ...]) -> None:
        self._loss, self._penalty, self._share = loss, penalty, sample_share(loss.size, shape)

    def sharpen(self) -> bool:
        """Use more rows from now on, and say whether there were any more."""
        sampled, self._share = self._share < 1, min(1.0, 3 * self._share)
        return sampled

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Return the minimum of the model."""
        hessian = np.ascontiguousarray(self._loss.hessian(point.theta, self._share))
        check_curvature(hessian.diagonal())
        add_ridge(hessian, self._penalty.l2, point.theta.shape[1])
        theta, slopes = point.theta.flatten(), point.gradient.flatten()
        l1 = np.full(len(theta), self._penalty.l1, np.float64)
        l1[-point.theta.shape[1] :] = 0
        changes = min(4 * len(theta), int(10 * _VALUES_PER_CALL / hessian.size))
        for _ in range(_MAX_ROUNDS):
            descend_hessian(hessian, l1, theta, slopes, 20)
            if solved := settle(hessian, l1, theta, slopes, changes):
                break
        delta = theta.reshape(point.theta.shape) - point.theta
        flattest = LeastCurvature(hessian.diagonal().reshape(delta.shape), self._penalty.l2)
        solved = solved and lost_to_jitter(flattest, delta) <= target.missed
        return NewtonStep(delta, float(delta.ravel() @ hessian @ delta.ravel()), solved)


class ColumnDescent:
    """Run coordinate descent on the columns of the data, with no Hessian (Yuan, Ho and Lin).

    Where that crawls and few features are in play, it forms the Hessian of those alone.
    """

    def __init__(self, loss: RowLoss, penalty: Penalty) -> None:
        self._loss, self._penalty = loss, penalty
        self._max_restricted, self._violation = 0, math.inf

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Minimise over the coordinates that are not zero, or would gain by leaving it."""
        wanted = ((point.theta != 0) | (abs(point.gradient) > self._penalty.l1)).any(axis=1)
        wanted[-1] = True
        kept = np.flatnonzero(wanted)
        part = Iterate(point.theta[kept], point.value, point.gradient[kept])
        exact, delta = part.theta.size <= self._max_restricted, np.zeros(point.theta.shape)
        step = self._by_hessian(part, target, kept) if exact else self._by_columns(point, kept)
        delta[kept] = step.delta
        step = step._replace(delta=delta)
        if exact or step.bend > 2 * target.gain:
            return step
        violation = l1_violation(point, self._penalty, target)
        if violation > self._violation / 2:
            self._max_restricted = _MAX_RESCUED
        self._violation = violation or math.inf
        return step._replace(solved=not violation)

    def _by_hessian(self, part: Iterate, target: StepTarget, kept: Array) -> NewtonStep:
        method = HessianDescent(self._loss.restrict(kept[:-1]), self._penalty, part.theta.shape)
        while method.sharpen():
            pass
        return method.step(part, target)

    def _by_columns(self, point: Iterate, kept: Array) -> NewtonStep:
        design, term, start = self._loss.design, self._loss.term_at(point.theta), point.theta[kept]
        part, n_outputs = copy_part(design.compiled, design.rows, kept[:-1]), start.shape[1]
        penalty = L1Penalty(self._penalty.l2, self._penalty.l1, bool(design.intercept), 0.0)
        space = np.empty(3 * n_outputs * len(design.rows))
        at = start.ravel(), point.gradient[kept].ravel(), n_outputs, space
        model = build_model(part, len(design.rows), AnyLoss.of(term), 0, penalty, *at, 0.0)
        del part
        theta, per_call = start.copy(), int(_VALUES_PER_CALL / design.size.stored / n_outputs) + 1
        for sweeps in range(per_call, _MAX_SWEEPS + per_call, per_call):
            if ended := descend(model, theta.ravel(), min(sweeps, _MAX_SWEEPS)):
                break
        self._max_restricted = 0 if ended else _MAX_RESTRICTED
        return NewtonStep(theta - start, model_terms(model, theta.ravel())[1])

    def sharpen(self) -> bool:
        """Say that the Hessian is exact already."""
        return False
