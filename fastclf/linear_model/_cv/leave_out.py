"""Minimise the logistic objective for many splits that each hold out a few rows.

Every split starts from the full fit and keeps its Hessian, less the held-out rows' share, which
Woodbury's identity takes out of the inverse. So the first step is Newton's, and each further one
costs only a gradient. The gradients are exact, so the iteration ends at the split's own minimum.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._linear.newton.losses import RowLoss, signed_weights
from fastclf._linear.newton.smooth_steps import add_ridge
from fastclf.linear_model._cv.gradient_loops import sum_gradients

_MAX_STEPS = 15
_MAX_CONDITION = 1e10
_LEAST_KEPT = 1e-4  # The share of the curvature, in any direction, that a split must keep.
_MAX_RATE = 0.5  # A step must shrink the promised gain by this, or Newton's method is faster.


def invert_hessian(loss: RowLoss, theta: Array, l2: float) -> Array | None:
    """Return the inverse of the full fit's Hessian, or None if it is ill conditioned."""
    side, n_outputs = theta.shape
    hessian = add_ridge(loss.hessian(theta, 1.0), l2, n_outputs)
    if n_outputs > 1:  # Stiffen the directions that a softmax ignores. No gradient points there.
        stiffness = hessian.diagonal().reshape(side, n_outputs).mean(axis=1) / n_outputs
        hessian = hessian + np.kron(np.diag(stiffness), np.ones((n_outputs, n_outputs)))
    unused = np.flatnonzero(hessian.diagonal() == 0)
    hessian[unused, unused] = 1
    scale = np.sqrt(hessian.diagonal())
    values, vectors = np.linalg.eigh(hessian / np.outer(scale, scale))
    if not values[0] * _MAX_CONDITION > values[-1]:
        return None
    root = vectors / np.sqrt(values) / scale[:, None]
    return root @ root.T


class _HeldOutRows(NamedTuple):
    """The rows that some splits leave out. The first two axes are the split and the row."""

    rows: Array  #: With the intercept's column.
    weights: Array
    targets: Array  #: 1 for the output of the row's class.

    def shares(self, thetas: Array) -> Array:
        scores = self.rows @ thetas
        return special.expit(scores) if scores.shape[2] == 1 else special.softmax(scores, axis=2)

    def gradients(self, thetas: Array) -> Array:
        return self.rows.mT @ (self.weights[:, :, None] * (self.shares(thetas) - self.targets))

    def hessian_roots(self, theta: Array) -> Array:
        """Return, for each split, the matrix R such that R'R is these rows' Hessian."""
        shares = self.shares(theta)
        count, _, n_outputs = shares.shape
        if n_outputs == 1:
            inner = np.sqrt(shares * (1 - shares))[..., None]
        else:
            inner = np.sqrt(shares)[..., None] * (np.eye(n_outputs) - shares[:, :, None])
        roots = np.einsum("si,sij,sikl->sikjl", np.sqrt(self.weights), self.rows, inner)
        return roots.reshape(count, -1, theta.size)

    def of(self, splits: Array) -> "_HeldOutRows":
        return _HeldOutRows(*(field[splits] for field in self))


class HessianDowndate:
    """The full fit `theta`, with the inverse of its Hessian. `weights` cover all rows of X."""

    def __init__(
        self, loss: RowLoss, l2: float, theta: Array, inverse: Array, codes: Array, weights: Array
    ) -> None:
        self._loss, self._l2, self._theta, self._inverse = loss, l2, theta, inverse
        self._codes, self._weights = codes, weights
        self._signed = signed_weights(loss.design, codes == 1)
        self._value, self._gradient = loss.evaluate(theta)

    def _held_out(self, test: Array) -> _HeldOutRows:
        design, n_outputs = self._loss.design, self._theta.shape[1]
        X = design.X[test.ravel()]
        rows = np.c_[X.toarray() if sparse.issparse(X) else X, np.full(test.size, design.intercept)]
        targets = self._codes[test][..., None] == (np.arange(n_outputs) if n_outputs > 1 else 1)
        return _HeldOutRows(rows.reshape(*test.shape, -1), self._weights[test], targets)

    def _full_gradients(self, thetas: Array) -> Array:
        """Return the gradient of the loss of all the rows, at each of several points."""
        count, side, n_outputs = thetas.shape
        if n_outputs > 1:
            return np.array([self._loss.evaluate(theta)[1] for theta in thetas])
        design, groups = self._loss.design, -(-count // simd.MAX_WIDTH)
        lanes = frozen(np.resize(thetas, (groups, simd.MAX_WIDTH, side)).mT)
        sums, cost = np.zeros(lanes.shape), count * (2 * design.size.rows + design.size.stored / 10)
        sum_gradients(groups, design.compiled, design.rows, self._signed, lanes, sums, cost=cost)
        sums[:, -1] *= design.intercept
        return sums.mT.reshape(-1, side, 1)[:count]

    def _corrections(self, held_out: _HeldOutRows) -> tuple[Array, Array]:
        """Return V such that each split's inverse Hessian is the full one plus V'V, if sound."""
        roots = held_out.hessian_roots(self._theta)
        solved = (roots.reshape(-1, self._theta.size) @ self._inverse).reshape(roots.shape)
        kept, vectors = np.linalg.eigh(np.eye(roots.shape[1]) - solved @ roots.mT)
        scale = np.sqrt(np.maximum(kept, _LEAST_KEPT))[:, :, None]
        return vectors.mT @ solved / scale, kept[:, 0] > _LEAST_KEPT

    def solve(self, test: Array, goal: float) -> tuple[Array, Array]:
        """Take the held-out rows, a row for each split, to within a share `goal` of the minimum.

        Return each split's decision values, and whether it converged.
        """
        held_out = self._held_out(test)
        corrections, sound = self._corrections(held_out)
        thetas = np.repeat(self._theta[None], len(test), axis=0)
        converged, gains = np.zeros(len(test), bool), np.zeros(len(test))
        live = np.flatnonzero(sound)
        for count in range(_MAX_STEPS):
            if not len(live):
                break
            points, V = thetas[live], corrections[live]
            full = self._full_gradients(points) if count else self._gradient
            gradients = full - held_out.of(live).gradients(points)
            gradients[:, :-1] += self._l2 * points[:, :-1]
            flat = gradients.reshape(len(live), -1)
            steps = flat @ self._inverse + (V.mT @ (V @ flat[:, :, None]))[:, :, 0]
            gain = np.einsum("ij,ij->i", flat, steps)
            rate = gain / gains[live] if count else np.full(len(live), _MAX_RATE)
            done = gain * np.minimum(rate, 1) <= goal * self._value
            moving = done | (rate <= _MAX_RATE)
            thetas[live[moving]] -= steps[moving].reshape(-1, *self._theta.shape)
            converged[live], gains[live] = done, gain
            live = live[moving & ~done]
        return held_out.rows @ thetas, converged
