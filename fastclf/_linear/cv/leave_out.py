"""Minimise a smooth objective for many splits that each hold out a few rows.

Every split starts from the full fit and keeps its Hessian, less the held-out rows' share, which
Woodbury's identity takes out of the inverse. So the first step is Newton's, and each further one
costs only a gradient. The gradients are exact, so the iteration ends at the split's own minimum.

The splits share one table. A split's own scales change only its penalty, and its own shifts only
its intercept. The gradients allow for both, and for its class weights; the Hessian need not.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.linalg import lapack

from fastclf._core.arrays import Array, frozen
from fastclf._linear.cv.gradient_loops import LANES, LabelledRows, sum_gradients
from fastclf._linear.newton.design import Design
from fastclf._linear.newton.losses import row_loss
from fastclf._linear.path.driver import Objective

_MAX_STEPS = 15
_MAX_CONDITION = 1e11
_LEAST_KEPT = 1e-4  # The share of the curvature, in any direction, that a split must keep.
_MAX_RATE = 0.5  # A step must shrink the promised gain by this, or Newton's method is faster.
_MAX_RESCALING = 2.0  # Past this, the table's Hessian could hide what a split has left to gain.


def _invert(hessian: Array, n_outputs: int) -> Array | None:
    """Return the inverse of the full fit's Hessian, or None if it is ill conditioned."""
    if n_outputs > 1:  # Stiffen the directions that a softmax ignores. No gradient points there.
        stiffness = hessian.diagonal().reshape(-1, n_outputs).mean(axis=1) / n_outputs
        hessian = hessian + np.kron(np.diag(stiffness), np.ones((n_outputs, n_outputs)))
    unused = np.flatnonzero(hessian.diagonal() == 0)
    hessian[unused, unused] = 1
    scale = np.sqrt(np.outer(hessian.diagonal(), hessian.diagonal()))
    scaled = hessian / scale
    factor, failed = lapack.dpotrf(scaled)
    if failed or not lapack.dpocon(factor, abs(scaled).sum(axis=0).max())[0] * _MAX_CONDITION > 1:
        return None
    upper = lapack.dpotri(factor)[0]
    return np.asarray((upper + np.triu(upper, 1).T) / scale)


class SplitViews(NamedTuple):
    """How some splits see the table: as ``(x - shift) * scale``. The first axis is the split."""

    test: Array
    shift: Array
    scale: Array
    factors: Array  #: The class weights.


class _HeldOutRows(NamedTuple):
    """The rows that some splits leave out. The first two axes are the split and the row."""

    rows: Array  #: With the intercept's column.
    weights: Array
    targets: Array  #: 1 for the output of the row's class.

    def slopes(self, scores: Array, hinge: bool) -> Array:
        if hinge:
            labels = 2.0 * self.targets - 1
            return np.asarray(-2 * labels * np.maximum(1 - labels * scores, 0))
        shares = special.expit(scores) if scores.shape[2] == 1 else special.softmax(scores, axis=2)
        return np.asarray(shares - self.targets)

    def gradients(self, thetas: Array, hinge: bool) -> Array:
        return self.rows.mT @ (self.weights[:, :, None] * self.slopes(self.rows @ thetas, hinge))

    def hessian_roots(self, theta: Array, hinge: bool) -> Array:
        """Return, for each split, the matrix R such that R'R is these rows' Hessian."""
        slopes, n_outputs = self.slopes(self.rows @ theta, hinge), theta.shape[1]
        shares = (slopes + self.targets).clip(0, 1)
        if n_outputs == 1:
            inner = np.sqrt(2.0 * (slopes != 0) if hinge else shares * (1 - shares))[..., None]
        else:
            inner = np.sqrt(shares)[..., None] * (np.eye(n_outputs) - shares[:, :, None])
        rows = self.rows * np.sqrt(self.weights)[..., None]
        return (rows[:, :, None, :, None] * inner[:, :, :, None]).reshape(len(rows), -1, theta.size)

    def of(self, splits: Array) -> "_HeldOutRows":
        return _HeldOutRows(*(field[splits] for field in self))


def _in_lanes(values: Array) -> Array:
    """Group the first axis into lanes, which go last."""
    groups = -(-len(values) // LANES)
    lanes = np.resize(values, (groups, LANES, *values.shape[1:]))
    return frozen(np.moveaxis(lanes, 1, -1).reshape(groups, values.shape[1], -1))


class _Anderson:
    """Anderson's acceleration, with a memory of one step for each split.

    The Hessian is mostly wrong in one direction, as where a row crosses its margin.
    """

    def __init__(self, n_splits: int, size: int) -> None:
        self._last, self._started = np.zeros((3, n_splits, size)), False

    def improve(self, splits: Array, gradients: Array, steps: Array) -> Array:
        """Return better steps for some splits. Steps are subtracted."""
        moves = steps
        if self._started:
            old_gradients, old_steps, old_moves = self._last[:, splits]
            change = steps - old_steps
            bend = np.vecdot(gradients - old_gradients, change)
            share = np.where(bend > 0, np.vecdot(gradients, change) / bend, 0.0)
            moves = steps - share[:, None] * (old_moves + change)
        self._last[:, splits], self._started = (gradients, steps, moves), True
        return moves


class HessianDowndate:
    """The full fit `theta` of one model, with the class weights `factors`.

    `codes` and `weights` cover all the rows of the design's table.
    """

    def __init__(
        self,
        design: Design,
        objective: Objective,
        codes: Array,
        weights: Array,
        factors: Array,
        l2: float,
        theta: Array,
    ) -> None:
        self._design, self._objective, self._theta = design, objective, theta
        self._codes, self._weights, self._factors = codes, weights, factors
        kept, constant = frozen(design.select(codes), np.int64), objective.intercept.constant
        self._data = LabelledRows(design.rows, kept, design.weights, objective.hinge)
        self._ridge = l2 * np.append(np.ones(len(theta) - 1), constant and constant**-2)
        weighted = design.reweighted(factors[kept])
        loss = row_loss(weighted, objective.term(kept, weighted.weights))
        self._value, self._gradient = loss.evaluate(theta)
        hessian = loss.hessian(theta, 1.0) + np.diag(self._ridge.repeat(theta.shape[1]))
        self._inverse = _invert(hessian, theta.shape[1])

    def _held_out(self, views: SplitViews) -> _HeldOutRows:
        design, test, n_outputs = self._design, views.test, self._theta.shape[1]
        X, codes = design.X[test.ravel()], self._codes[test]
        X = (X.toarray() if sparse.issparse(X) else X).reshape(*test.shape, -1)
        ones = np.full((*test.shape, 1), float(design.intercept))
        weights = self._weights[test] * np.take_along_axis(views.factors, codes, axis=1)
        targets = codes[..., None] == (np.arange(n_outputs) if n_outputs > 1 else 1)
        return _HeldOutRows(np.concatenate([X - views.shift[:, None], ones], 2), weights, targets)

    def _full_gradients(self, thetas: Array, shift: Array, factors: Array) -> Array:
        """Return the gradient of the loss of all the rows, as each of some splits sees them."""
        design, (count, side, n_outputs), thetas = self._design, thetas.shape, thetas.copy()
        thetas[:, -1:] -= shift[:, None] @ thetas[:, :-1]
        lanes = _in_lanes(thetas)
        sums, per_output = np.zeros(lanes.shape), 2 * design.size.rows + design.size.stored / 10
        arguments = design.compiled, self._data, _in_lanes(factors), lanes, sums
        sum_gradients(len(lanes), *arguments, cost=count * n_outputs * per_output)
        by_split = np.moveaxis(sums.reshape(len(sums), side, n_outputs, -1), -1, 1)
        gradients = by_split.reshape(-1, side, n_outputs)[:count]
        gradients[:, :-1] -= shift[:, :, None] * gradients[:, -1:]
        gradients[:, -1] *= design.intercept
        return gradients

    def _corrections(self, held_out: _HeldOutRows) -> tuple[Array, Array]:
        """Return V such that each split's inverse Hessian is the full one plus V'V, if sound."""
        roots = held_out.hessian_roots(self._theta, self._objective.hinge)
        solved = (roots.reshape(-1, self._theta.size) @ self._inverse).reshape(roots.shape)
        kept, vectors = np.linalg.eigh(np.eye(roots.shape[1]) - solved @ roots.mT)
        scale = np.sqrt(np.maximum(kept, _LEAST_KEPT))[:, :, None]
        return vectors.mT @ solved / scale, kept[:, 0] > _LEAST_KEPT

    def solve(self, views: SplitViews, goal: float) -> Array:
        """Take each split to within a share `goal` of its minimum, and score its held-out rows.

        A split that does not get there has NaN.
        """
        if self._inverse is None:
            return np.full((*views.test.shape, self._theta.shape[1]), np.nan)
        held_out, hinge = self._held_out(views), self._objective.hinge
        corrections, sound = self._corrections(held_out)
        sound &= abs(np.log(views.scale)).max(axis=1) <= np.log(_MAX_RESCALING)
        ridges = (self._ridge / np.c_[views.scale, np.ones(len(sound))] ** 2)[:, :, None]
        known = not views.shift.any() and (views.factors == self._factors).all()
        thetas = np.repeat(self._theta[None], len(sound), axis=0)
        converged, gains = np.zeros(len(sound), bool), np.zeros(len(sound))
        live, history = np.flatnonzero(sound), _Anderson(len(sound), self._theta.size)
        for count in range(_MAX_STEPS):
            if not len(live):
                break
            points, V, full = thetas[live], corrections[live], self._gradient
            if count or not known:
                full = self._full_gradients(points, views.shift[live], views.factors[live])
            gradients = full - held_out.of(live).gradients(points, hinge) + ridges[live] * points
            flat = gradients.reshape(len(live), -1)
            steps = flat @ self._inverse + (V.mT @ (V @ flat[:, :, None]))[:, :, 0]
            gain = np.einsum("ij,ij->i", flat, steps)
            rate = gain / gains[live] if count else np.full(len(live), _MAX_RATE)
            done = gain * np.minimum(rate, 1) <= goal * self._value
            moving = done | (rate <= _MAX_RATE)
            steps = history.improve(live, flat, steps)
            thetas[live[moving]] -= steps[moving].reshape(-1, *self._theta.shape)
            converged[live], gains[live] = done, gain
            live = live[moving & ~done]
        return np.where(converged[:, None, None], held_out.rows @ thetas, np.nan)
