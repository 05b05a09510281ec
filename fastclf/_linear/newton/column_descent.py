"""Compiled coordinate descent on a quadratic model with an L1 penalty, given the rows.

Three things keep it from crawling. Rows with next to no curvature are left out, but for their share
of the diagonal. Each coefficient moves together with the intercept, as if its column were centred.
And every few sweeps are extrapolated by Anderson's method (Bertrand and Massias, 2021).

The parameters are flat. They and the model's arrays follow the features of the matrix given.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._linalg import small
from fastclf._linear.newton.hessian_descent import soft_threshold
from fastclf._linear.newton.pointwise import AnyLoss, hessian_factors
from fastclf._linear.newton.submatrix import transpose
from fastclf._linear.rows import RowMatrix, add, add_powers, weighted_dot, weighted_powers

_HISTORY = 5  # Sweeps in an extrapolation.
_PRECISION = 0.15  # The descent ends when as many sweeps again would add this share to its gain.
_LEAST_REST = 1e-6  # Of 1 - p, by which a class's own curvature is divided.


class L1Penalty(NamedTuple):
    """The penalty. The intercept's is that of a coefficient of `unit` times its size."""

    l2: float
    l1: float
    intercept: bool
    unit: float


class ColumnModel(NamedTuple):
    """The model at `start`, and how far the rows' outputs have moved from there.

    A row's Hessian is ``diag(a) - a p'``. Arrays of rows and of features have the output first.
    """

    columns: Any
    penalty: L1Penalty
    start: Array
    gradient: Array  #: Of the loss and the L2 penalty.
    own: Array  #: a (1 - p)
    shares: Array  #: p
    moved: Array
    sums: Array  #: Of each column, weighted by `own`; the last is that of the intercept's.
    squares: Array
    ridge: Array  #: The L2 penalty, plus the squares of the rows left out.
    work: Array  #: The mean of `moved` over the outputs, weighted by p; and two spare rows.
    progress: Array  #: The sweeps so far, and their gain.


@inline
def _weight(term: AnyLoss, row: int, n_outputs: int) -> float:
    weight = 0.0
    for k in range(n_outputs):
        a, p = hessian_factors(term, row, k)
        weight += a * (1 - p)
    return weight


@jit
def build_model(
    X: RowMatrix,
    n_rows: Any,
    term: AnyLoss,
    first: int,
    penalty: L1Penalty,
    theta: Array,
    gradient: Array,
    n_outputs: int,
    space: Array,
    neglect: float,
) -> ColumnModel:
    """Model a loss just evaluated, without the rows under `neglect` of the mean curvature.

    `space` has three items for each row and output, so that a model can overwrite the one before.
    """
    side, least, n = len(theta) // n_outputs, 0.0, 0
    for i in range(n_rows):
        least += _weight(term, first + i, n_outputs) * (neglect / n_rows)
    kept, left_out = np.empty(n_rows, np.int64), np.zeros((2, side))
    for i in range(n_rows):
        kept[n], weight = i, _weight(term, first + i, n_outputs)
        n += weight > least
        if 0 < weight <= least:
            add_powers(X, i, weight, left_out[0], left_out[1])
    columns, work = transpose(X, kept[:n]), np.zeros((3, n))
    by_row = space[: 3 * n_outputs * n].reshape(3, n_outputs, n)
    by_feature = np.zeros((2, n_outputs, side))
    for k in range(n_outputs):
        for i in range(n):
            a, p = hessian_factors(term, first + kept[i], k)
            by_row[0, k, i], by_row[1, k, i], by_row[2, k, i] = a * max(1 - p, _LEAST_REST), p, 0
            by_feature[0, k, side - 1] += by_row[0, k, i]
        for j in range(side - 1):
            by_feature[0, k, j], by_feature[1, k, j] = weighted_powers(columns, j, by_row[0, k])
    for j in range(side):
        left_out[1, j] += penalty.l2 * (1.0 if j < side - 1 else penalty.unit**2)
    rows, features = (by_row[0], by_row[1], by_row[2]), (by_feature[0], by_feature[1], left_out[1])
    return ColumnModel(columns, penalty, theta, gradient, *rows, *features, work, np.zeros(2))


@subroutine
def restart(model: ColumnModel) -> None:
    """Keep the curvature for another step, after `start` and `gradient` have changed in place."""
    for i in range(model.moved.shape[1]):
        for k in range(len(model.moved)):
            model.moved[k, i] = model.work[0, i] = 0
    model.progress[0] = model.progress[1] = 0


@inline
def _move_intercept(model: ColumnModel, k: int, theta: Array) -> tuple[float, float]:
    """Minimise along an intercept, and return its change and the gain. ``work[1]`` is the pull."""
    d, penalty = len(model.ridge) - 1, model.penalty
    at = d * len(model.own) + k
    slope = model.gradient[at] + model.ridge[d] * (theta[at] - model.start[at])
    slope += small.dot(model.own, k, model.work, np.int64(1), model.work.shape[1])
    bend = model.sums[k, d] + model.ridge[d]
    best, gain = soft_threshold(theta[at], slope, bend, penalty.l1 * penalty.unit)
    return (best - theta[at], gain) if penalty.intercept else (0.0, 0.0)


@inline
def _sweep_output(model: ColumnModel, k: int, theta: Array, whole: bool) -> float:
    """Visit one output's coefficients, or those that are not 0, and return the model's decrease."""
    n_outputs, d, penalty = len(model.own), len(model.ridge) - 1, model.penalty
    mean, pull, before = model.work[0], model.work[1], model.work[2]
    moved, shares, last = model.moved[k], model.shares[k], d * n_outputs + k
    for i in range(len(pull)):
        pull[i] = before[i] = (moved[i] - mean[i]) / max(1 - shares[i], _LEAST_REST)
    offset, gained = _move_intercept(model, k, theta)
    mass = model.sums[k, d] + model.ridge[d]
    # A penalised intercept can follow only while it keeps its sign.
    sign, follows = theta[last] + offset, penalty.intercept and mass > 0
    for j in range(d):
        at = j * n_outputs + k
        if not (whole or theta[at]):
            continue
        total, square = model.sums[k, j], model.squares[k, j]
        slope = model.gradient[at] + model.ridge[j] * (theta[at] - model.start[at])
        slope += weighted_dot(model.columns, j, model.own[k], pull) + offset * total
        centre = total / mass if follows else 0.0
        bend = max(square - centre * total, 1e-10 * square) + model.ridge[j]
        best, gain = soft_threshold(theta[at], slope, bend, penalty.l1)
        if penalty.unit and (theta[last] + offset - centre * (best - theta[at])) * sign <= 0:
            follows, centre = False, 0.0
            best, gain = soft_threshold(theta[at], slope, square + model.ridge[j], penalty.l1)
        if best != theta[at]:
            add(model.columns, j, best - theta[at], pull, np.int64(0))
            offset, theta[at], gained = offset - centre * (best - theta[at]), best, gained + gain
    theta[last] += offset
    for i in range(len(pull)):
        change = pull[i] - before[i] + offset
        moved[i], mean[i] = moved[i] + change, mean[i] + shares[i] * change
    return gained


@subroutine
def _sweep(model: ColumnModel, theta: Array, whole: bool) -> float:
    gain = 0.0
    for k in range(len(model.own)):
        gain += _sweep_output(model, k, theta, whole)
    model.progress[0], model.progress[1] = model.progress[0] + 1, model.progress[1] + gain
    return gain


@subroutine
def _jump(model: ColumnModel, theta: Array, target: Array) -> None:
    n_outputs, d, change = len(model.own), len(model.ridge) - 1, model.work[1]
    for k in range(n_outputs):
        for i in range(len(change)):
            change[i] = target[d * n_outputs + k] - theta[d * n_outputs + k]
        for j in range(d):
            at = j * n_outputs + k
            if target[at] != theta[at]:
                add(model.columns, j, target[at] - theta[at], change, np.int64(0))
        for i in range(len(change)):
            model.moved[k, i] += change[i]
            model.work[0, i] += model.shares[k, i] * change[i]
    for at in range(len(theta)):
        theta[at] = target[at]


@jit
def model_terms(model: ColumnModel, theta: Array) -> tuple[float, float]:
    """Return the model's change from its start, and its second derivative along the way."""
    n_outputs, d, linear, bend = len(model.own), len(model.ridge) - 1, 0.0, 0.0
    for k in range(n_outputs):
        for i in range(model.own.shape[1]):
            a = model.own[k, i] / max(1 - model.shares[k, i], _LEAST_REST)
            bend += a * model.moved[k, i] * (model.moved[k, i] - model.work[0, i])
        for j in range(d + 1):
            at, l1 = j * n_outputs + k, model.penalty.l1 * (1.0 if j < d else model.penalty.unit)
            change = theta[at] - model.start[at]
            linear += model.gradient[at] * change + l1 * (abs(theta[at]) - abs(model.start[at]))
            bend += model.ridge[j] * change * change
    return linear + bend / 2, bend


@subroutine
def _extrapolate(model: ColumnModel, theta: Array, history: Array) -> None:
    """Try the mean of the last points whose steps most nearly cancel. Stop at any zero."""
    n_outputs, d = len(model.own), len(model.ridge) - 1
    gram, weights, total = np.zeros((_HISTORY, _HISTORY)), np.zeros((1, _HISTORY)), 0.0
    for at in range(d * n_outputs):
        scale = model.squares[at % n_outputs, at // n_outputs] + model.ridge[at // n_outputs]
        for a in range(_HISTORY * (theta[at] != 0)):
            weighted = scale * (history[a + 1, at] - history[a, at])
            for b in range(a + 1):
                gram[a, b] += weighted * (history[b + 1, at] - history[b, at])
    for a in range(_HISTORY):
        gram[a, a], weights[0, a] = gram[a, a] * (1 + 1e-10), 1
    if not small.cholesky(gram, np.int64(_HISTORY), 0.0):
        return
    small.forward(gram, np.int64(_HISTORY), weights, np.int64(1))
    small.backward(gram, np.int64(_HISTORY), weights, np.int64(1))
    for a in range(_HISTORY):
        total += weights[0, a]
    for at in range(len(theta)):
        guess = theta[at]
        for a in range(_HISTORY):
            guess += weights[0, a] / total * (history[a + 1, at] - theta[at])
        history[0, at] = guess if guess * theta[at] > 0 or at >= d * n_outputs else 0.0
    before = model_terms(model, theta)[0]
    _jump(model, theta, history[0])
    gain = before - model_terms(model, theta)[0]
    if gain > 0:
        model.progress[1] += gain
    else:
        _jump(model, theta, history[_HISTORY])


@jit
def descend(model: ColumnModel, theta: Array, max_sweeps: int) -> bool:
    """Move `theta`, which is not `start` itself. Say whether the gains ended before the sweeps."""
    history, progress = np.empty((_HISTORY + 1, len(theta))), model.progress
    while progress[0] < max_sweeps:
        for turn in range(_HISTORY + 1):
            gain = _sweep(model, theta, turn == 0)
            if gain * progress[0] <= _PRECISION * progress[1]:
                if turn == 0:
                    return True
                break
            for at in range(len(theta)):
                history[turn, at] = theta[at]
        else:
            _extrapolate(model, theta, history)
    return False
