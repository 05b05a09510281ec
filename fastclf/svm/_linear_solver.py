"""Solve the linear SVM, ``penalty(w) + C * sum(weight * loss(y * (w.x + b)))``, for each class.

Dual coordinate descent is the fastest method on wide, well-scaled data, and crawls on the rest.
So it gets a fixed number of passes, after which Newton's method takes over from where it stopped.
The squared hinge is smooth enough for Newton. The hinge is solved as a sequence of rounded hinges,
by the method of multipliers, which ends at the exact minimum.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._linalg.newton.design import Design
from fastclf._linalg.newton.driver import Solution, minimise
from fastclf._linalg.newton.losses import rounded_hinge_loss, squared_hinge_loss
from fastclf._linalg.newton.problem import Penalty
from fastclf._linalg.newton.steps import hessian_is_small
from fastclf.svm._linear_dual import PROGRESS, Dual, descend

_TINY = 4000  # Values. On so few, a sweep takes less time than a call from Python.
_VALUES_PER_CALL = 3e7
_MAX_STEEPNESS = 1e6
_RHO = 0.03  # Of the mean squared norm. More would shorten every step of the descent.


class Settings(NamedTuple):
    """The estimator's parameters."""

    C: float
    hinge: bool
    l1: bool
    tol: float
    max_iter: int

    @property
    def penalty(self) -> Penalty:
        """The penalty that goes with a loss of weight 1."""
        return Penalty(0.0, 1 / self.C) if self.l1 else Penalty(1 / self.C)


def make_design(X: Matrix, weights: Array, intercept: bool, settings: Settings) -> Design:
    """Centre dense rows if coordinate descent is to run on them: it crawls otherwise."""
    design = Design.centred(X, weights, intercept)
    if intercept and not sparse.issparse(X) and _dual_passes(design, settings):
        del design
        return Design(X, weights, np.einsum("i,ij->j", weights / weights.sum(), X), intercept)
    return design


def _dual_passes(design: Design, settings: Settings) -> int:
    """Return the passes that coordinate descent may take: about the cost of Newton's method."""
    stored = design.size.stored
    if settings.l1:
        return 0
    if not hessian_is_small(design.size, (design.side, 1)):
        passes = 500 if settings.hinge else 60
    elif settings.hinge:
        passes = 3_000_000 // stored
    else:
        passes = 200_000 // stored if stored <= _TINY else 0
    return min(passes, settings.max_iter)


@np.errstate(over="ignore")  # Newton's method reports it.
def _dual_problem(design: Design, settings: Settings) -> Dual:
    norms = design.quadratics(np.ones(design.side - 1), np.zeros(design.side - 1), 0.0)
    ridge, cap = (0.0, settings.C) if settings.hinge else (0.5 / settings.C, math.inf)
    rho = design.intercept * (_RHO * float(norms.mean()) or 1.0)
    # A smooth objective's relative error is about the squared violation times this stiffness.
    stiffness = max(1.0, settings.C * float(np.mean(norms * design.weights)))
    tol = settings.tol * (1 if settings.hinge else 100 / math.sqrt(stiffness))
    return Dual(design.rows, frozen(norms + rho), rho, ridge, cap, tol)


def _descend(design: Design, dual: Dual, signed: Array, passes: int) -> tuple[Array, Array, Array]:
    """Run coordinate descent for some models side by side. Return alpha, theta and progress."""
    count, n = signed.shape
    alpha, order = np.zeros((count, n)), np.tile(np.arange(n), (count, 1))
    theta, progress = np.zeros((count, design.side)), np.zeros(count, PROGRESS)
    progress["active"], progress["violation"] = n, math.inf
    arguments = design.compiled, dual, frozen(signed), alpha, order, theta, progress
    per_call = math.ceil(_VALUES_PER_CALL * n / design.size.stored)
    for visits in range(0, passes * n, per_call):
        descend(count, *arguments, min(visits + per_call, passes * n), cost=design.size.stored * 50)
        if progress["done"].all():
            break
    return alpha, theta, progress


def _scores(design: Design, theta: Array) -> Array:
    return design.quadratics(np.zeros(design.side - 1), theta[:-1, 0], theta[-1, 0])


def _solve_hinge(
    design: Design, signed: Array, settings: Settings, theta: Array, multipliers: Array
) -> Solution:
    """Minimise ever steeper rounded hinges, each shifted by the slopes that the last ended with."""
    steepness, steps, labels = 4.0, 0, np.sign(signed)
    while steps < settings.max_iter:
        loss = rounded_hinge_loss(design, signed, multipliers, steepness, 1.0)
        left = settings.max_iter - steps
        theta, taken, status = minimise(loss, settings.penalty, theta, settings.tol**1.5, left)
        steps += taken
        shortfall = 1 - labels * _scores(design, theta)
        slopes = np.clip(multipliers + steepness * shortfall, 0, 1)
        violation = abs(slopes - multipliers).max() / steepness  # Of the KKT conditions.
        # With a large C, a small violation can still be much of the objective.
        losses = abs(signed) @ np.maximum(shortfall, 0)
        gap = (losses - abs(signed) @ (slopes * shortfall)) / (losses + settings.penalty.at(theta))
        if max(violation, gap) <= settings.tol or violation <= 1e-13:
            return Solution(theta, steps, status)
        multipliers, steepness = slopes, min(4 * steepness, _MAX_STEEPNESS)
    return Solution(theta, steps, "max_iter")


def _centre_intercept(design: Design, signed: Array, theta: Array) -> None:
    """Take the best intercept. If the hinge is flat round it, take the middle, as `SVC` does."""
    kinks = np.sign(signed) - _scores(design, theta)
    order = kinks.argsort()
    slopes = np.cumsum(abs(signed[order]))
    level = signed[signed > 0].sum()
    ends = np.searchsorted(slopes, [level * (1 - 1e-12), level * (1 + 1e-12)])
    theta[-1] += kinks[order[np.minimum(ends, len(order) - 1)]].mean()


def _finish(
    design: Design, signed: Array, settings: Settings, theta: Array, alpha: Array | None = None
) -> Solution:
    """Run Newton's method."""
    if not settings.hinge:
        loss = squared_hinge_loss(design, signed)
        return minimise(loss, settings.penalty, theta, settings.tol, settings.max_iter)
    multipliers = np.zeros(len(signed)) if alpha is None else alpha / abs(settings.C * signed)
    return _solve_hinge(design, signed, settings, theta, multipliers)


def _solve_group(design: Design, signed: Array, settings: Settings) -> Iterator[Solution]:
    if not (passes := _dual_passes(design, settings)):
        yield from (
            _finish(design, frozen(s), settings, np.zeros((design.side, 1))) for s in signed
        )
        return
    descents = _descend(design, _dual_problem(design, settings), signed, passes)
    for weights, alpha, flat, state in zip(signed, *descents, strict=True):
        theta = flat[:, None]
        if not np.isfinite(theta).all():
            yield _finish(design, frozen(weights), settings, np.zeros(theta.shape))
        elif state["done"]:
            yield Solution(theta, min(passes, math.ceil(state["visits"] / len(alpha))), "converged")
        else:
            yield _finish(design, frozen(weights), settings, theta, alpha)


def signed_weights(weights: Array, codes: Array, class_weights: Array, k: int) -> Array:
    """Return the weights for class `k` against the rest, which are negative.

    `weights` include `class_weights`. Among more than two classes those apply to class `k` alone.
    """
    rest = weights if len(class_weights) == 2 else weights / class_weights[codes]
    return np.where(codes == k, weights, -rest)


def solve(
    design: Design, codes: Array, class_weights: Array, models: Sequence[int], settings: Settings
) -> Iterator[Solution]:
    """Yield the solution for each of the classes `models` against the rest."""
    codes, group = design.select(codes), max(4, numba.get_num_threads())
    for first in range(0, len(models), group):
        chosen = models[first : first + group]
        signed = np.array([signed_weights(design.weights, codes, class_weights, k) for k in chosen])
        for weights, solution in zip(signed, _solve_group(design, signed, settings), strict=True):
            if settings.hinge and design.intercept:
                _centre_intercept(design, weights, solution.theta)
            yield solution
