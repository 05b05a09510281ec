"""Ways to minimise the quadratic model plus an L1 penalty: the steps of proximal Newton."""

import math

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, frozen
from fastclf._linear.newton.active_set import empty_set, settle
from fastclf._linear.newton.certificate import LeastCurvature, l1_violation
from fastclf._linear.newton.coordinate_descent import (
    ColumnMatrix,
    QuadraticModel,
    descend_columns,
    descend_hessian,
)
from fastclf._linear.newton.design import Design, shift_intercepts
from fastclf._linear.newton.losses import RowLoss
from fastclf._linear.newton.problem import Iterate, Loss, NewtonStep, Penalty, StepTarget
from fastclf._linear.newton.smooth_steps import (
    add_ridge,
    check_curvature,
    lost_to_jitter,
    sample_share,
)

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
        l1 = np.full(len(theta), self._penalty.l1)
        l1[-point.theta.shape[1] :] = 0
        changes = min(4 * len(theta), int(10 * _VALUES_PER_CALL / hessian.size))
        for _ in range(_MAX_ROUNDS):
            descend_hessian(hessian, l1, theta, slopes, 20)
            if solved := settle(hessian, l1, theta, slopes, empty_set(len(theta)), changes):
                break
        delta = theta.reshape(point.theta.shape) - point.theta
        flattest = LeastCurvature(hessian.diagonal().reshape(delta.shape), self._penalty.l2)
        solved = solved and lost_to_jitter(flattest, delta) <= target.missed
        return NewtonStep(delta, float(delta.ravel() @ hessian @ delta.ravel()), solved)


def _transpose(design: Design) -> tuple[ColumnMatrix, Array]:
    """Return the columns, with the intercept's last, and what was subtracted from them."""
    X, n, d = design.select(design.X), design.size.rows, design.side - 1
    mean = np.zeros(d)
    if sparse.issparse(X):
        X = X.tocsc()
        data = np.append(X.data, np.full(n, float(design.intercept)))
        indices, indptr = np.append(X.indices, np.arange(n)), np.append(X.indptr, len(data))
    else:
        # A column that is not centred moves with the intercept, and the descent zigzags.
        mean = X.mean(axis=0) if design.intercept else mean
        data, indices, indptr = np.empty((d + 1, n)), np.arange(0), np.arange(d + 2) * n
        np.subtract(X.T, mean[:, None], out=data[:-1])
        data[-1] = design.intercept
    arrays = frozen(data.ravel()), frozen(indices, np.int64), frozen(indptr, np.int64)
    return ColumnMatrix(*arrays, not sparse.issparse(X)), mean


class ColumnDescent:
    """Run coordinate descent on the columns of the data, with no Hessian (Yuan, Ho and Lin).

    Where that crawls and few features are in play, it forms the Hessian of those alone.
    """

    def __init__(self, loss: RowLoss, penalty: Penalty) -> None:
        self._loss, self._penalty = loss, penalty
        self._columns, self._mean = _transpose(loss.design)
        self._per_call = max(1, int(_VALUES_PER_CALL / np.diff(self._columns.indptr).max()))
        self._shuffle = np.random.default_rng(0).permutation
        self._max_restricted, self._violation = 0, math.inf

    def _sweep(self, model: QuadraticModel, chosen: Array, theta: Array) -> float:
        chosen = self._shuffle(chosen)
        return sum(
            descend_columns(self._columns, model, chosen[at : at + self._per_call], theta)
            for at in range(0, len(chosen), self._per_call)
        )

    def _model(self, point: Iterate) -> QuadraticModel:
        gradient = point.gradient.copy()
        gradient[:-1] -= np.outer(self._mean, gradient[-1])
        curvature, shares = self._loss.row_terms(point.theta)
        moves = np.zeros(curvature.shape), np.zeros(curvature.shape[1])
        l2, l1 = self._penalty
        return QuadraticModel(frozen(point.theta), gradient, l1, l2, curvature, shares, *moves)

    def step(self, point: Iterate, target: StepTarget) -> NewtonStep:
        """Minimise over the coordinates that are not zero, or would gain by leaving it."""
        wanted = (point.theta != 0) | (abs(point.gradient) > self._penalty.l1)
        wanted[-1] = True
        kept = np.flatnonzero(wanted.any(axis=1))
        if len(kept) * wanted.shape[1] <= self._max_restricted:
            return self._by_hessian(point, target, kept)
        step = self._by_columns(point, np.flatnonzero(wanted))
        if step.bend > 2 * target.gain:
            return step
        violation = l1_violation(point, self._penalty, target)
        if violation > self._violation / 2:
            self._max_restricted = _MAX_RESCUED
        self._violation = violation or math.inf
        return step._replace(solved=not violation)

    def _by_hessian(self, point: Iterate, target: StepTarget, kept: Array) -> NewtonStep:
        part = Iterate(point.theta[kept], point.value, point.gradient[kept])
        method = HessianDescent(self._loss.restrict(kept[:-1]), self._penalty, part.theta.shape)
        while method.sharpen():
            pass
        step, delta = method.step(part, target), np.zeros(point.theta.shape)
        delta[kept] = step.delta
        return step._replace(delta=delta)

    def _by_columns(self, point: Iterate, candidates: Array) -> NewtonStep:
        """Sweep until a sweep gains little, mostly over the coordinates that are not zero."""
        model, theta, gained = self._model(point), point.theta.copy(), 0.0
        for count in range(_MAX_SWEEPS):
            whole = count % 5 == 0
            chosen = candidates if whole else candidates[theta.ravel()[candidates] != 0]
            gained += (gain := self._sweep(model, chosen, theta))
            if whole and gain * count <= 0.03 * gained and (count or not gain):
                break
        self._max_restricted = _MAX_RESTRICTED * (count + 1 == _MAX_SWEEPS)
        delta = theta - point.theta
        bend = np.vdot(model.curvature * model.moved, model.moved - model.mean_moved)
        bend += model.l2 * np.vdot(delta[:-1], delta[:-1])
        return NewtonStep(shift_intercepts(delta, -self._mean), float(bend))

    def sharpen(self) -> bool:
        """Say that the Hessian is exact already."""
        return False
