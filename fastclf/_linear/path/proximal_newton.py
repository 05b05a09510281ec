"""Compiled proximal Newton for a loss with an L1 or elastic-net penalty.

Each round copies out the features that `screening` chooses, iterates on those alone, and then takes
the slopes of all. While too many features want to enter, it solves for a stronger penalty first.
A step comes from coordinate descent on the columns. With one output, an active set on the Hessian
takes over once the descent has cost as much as that.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linear.newton.active_set import settle
from fastclf._linear.newton.certificate import L1_SLACK
from fastclf._linear.newton.column_descent import L1Penalty, build_model, descend, restart
from fastclf._linear.newton.hessian_descent import descend_hessian
from fastclf._linear.newton.pointwise import AnyLoss
from fastclf._linear.newton.submatrix import read_only, restrict
from fastclf._linear.path.preconditioner import BlockPlan, sum_gram
from fastclf._linear.path.screening import choose_features, find_twins, measure_slopes
from fastclf._linear.path.state import (
    FAILED,
    PAUSED,
    ROUNDING,
    SOLVED,
    PathProblem,
    Paths,
    copy,
    evaluate,
    record,
)
from fastclf._linear.rows import RowMatrix, n_values

_MAX_SWEEPS, _FEW_SWEEPS = 200, 8
_MAX_SIDE = 1200  # Of a Hessian, which with its factor then takes 23 MB a thread.
_NEGLECT = 0.1  # Of the mean curvature, at a fit's first step: see `build_model`.
_ROUGH = 0.03  # The promise, as a share of the objective, that ends a round on the way.
_CLOSE = 1e-2  # After a step that promised less, the next keeps its curvature.
_MAX_TRIALS, _MAX_DOUBTS = 30, 5
# The entries of `figures`. `_CRAWLED` is 1 if the last descent ran out of sweeps.
_LOSS, _SPENT, _CRAWLED = range(3)


class _Fit(NamedTuple):
    """A fit on the features of one round."""

    rows: Array
    first: int
    theta: Array
    gradient: Array  #: Of the loss.
    target: Array  #: The minimum of the model.
    work: Array  #: Two vectors.
    figures: Array


@inline
def _unit(penalty: L1Penalty, n_outputs: int, theta: Array, j: int) -> float:
    return 1.0 if j < len(theta) - n_outputs else penalty.unit


@subroutine
def _penalty_at(penalty: L1Penalty, n_outputs: int, theta: Array) -> float:
    value = 0.0
    for j in range(len(theta)):
        size = abs(theta[j]) * _unit(penalty, n_outputs, theta, j)
        value += size * (penalty.l1 + penalty.l2 * size / 2)
    return value


@subroutine
def _in_doubt(
    penalty: L1Penalty, n_outputs: int, theta: Array, gradient: Array, missed: float
) -> bool:
    """Say whether the slopes could hide a large gain, as `certificate.l1_violation` does."""
    largest = squares = 0.0
    for j in range(len(theta) - n_outputs * (not penalty.unit)):
        unit = _unit(penalty, n_outputs, theta, j)
        slope = gradient[j] / unit + penalty.l2 * unit * theta[j]
        held = abs(slope + math.copysign(penalty.l1, theta[j]))
        least = held if theta[j] else max(abs(slope) - penalty.l1, 0.0)
        largest, squares = max(largest, least), squares + least * least
    return not (largest <= L1_SLACK * penalty.l1 or squares <= 2 * penalty.l2 * missed)


@subroutine
def _by_hessian(X: RowMatrix, term: AnyLoss, penalty: L1Penalty, fit: _Fit) -> None:
    """Move `target` on to the exact minimum of the model, whose gradient is in ``work[0]``."""
    side, slopes, l1 = len(fit.theta), np.empty(len(fit.theta)), fit.work[1]
    hessian, every_row = np.empty((side, side)), BlockPlan(0.0, math.inf, l1, l1)
    sum_gram(X, fit.rows, term, fit.first, np.int64(0), every_row, hessian)
    for i in range(side):
        for j in range(i + 1):
            hessian[i, j] = hessian[j, i] = hessian[i, j] * (i < side - 1 or penalty.intercept)
        unit = 1.0 if i < side - 1 else penalty.unit
        hessian[i, i] += penalty.l2 * unit * unit
        slopes[i], l1[i] = fit.work[0, i], penalty.l1 * unit
    for i in range(side):
        for j in range(side * (fit.target[i] != fit.theta[i])):
            slopes[j] += hessian[i, j] * (fit.target[i] - fit.theta[i])
    descend_hessian(hessian, l1, fit.target, slopes, np.int64(20))
    settle(hessian, l1, fit.target, slopes, 2 * side)


@inline
def _costs(X: RowMatrix, problem: PathProblem, fit: _Fit) -> tuple[float, float]:
    """Return the nanoseconds of a sweep over the columns, and of a step by the Hessian."""
    stored, side, used = n_values(X), len(fit.theta), 10.0
    for value in fit.theta:
        used += value != 0
    dense = stored == len(fit.rows) * (side // problem.n_outputs - 1)
    sweep = problem.n_outputs * (stored * (0.4 if dense else 1.0) + 2 * len(fit.rows)) + 10 * side
    if problem.n_outputs > 1 or side > _MAX_SIDE:
        return sweep, math.inf
    products = stored * (side + 16) / 50 if dense else stored * (stored / len(fit.rows)) / 2
    return sweep, products + 5 * side * side + used * used * used / 6


@inline
def _start_step(penalty: L1Penalty, fit: _Fit, n_outputs: int) -> None:
    """Write the gradient of all but the L1 term to ``work[0]``."""
    for j in range(len(fit.theta)):
        unit = _unit(penalty, n_outputs, fit.theta, j)
        slope = fit.gradient[j] + penalty.l2 * unit * unit * fit.theta[j]
        free = penalty.intercept or j < len(fit.theta) - n_outputs
        fit.work[0, j], fit.target[j] = slope * free, fit.theta[j]


@inline
def _promise(penalty: L1Penalty, fit: _Fit, n_outputs: int) -> float:
    """Return the decrease that the whole step would give if the smooth part were linear."""
    promise = 0.0
    for j in range(len(fit.theta)):
        l1 = penalty.l1 * _unit(penalty, n_outputs, fit.theta, j)
        promise -= fit.work[0, j] * (fit.target[j] - fit.theta[j])
        promise -= l1 * (abs(fit.target[j]) - abs(fit.theta[j]))
    return promise


@inline
def _sweeps_allowed(sweep: float, hessian: float, crawled: float) -> Any:
    """Give the descent the cost of the Hessian, or little if it crawled the last time."""
    most = 2 * _FEW_SWEEPS if crawled and hessian < math.inf else _MAX_SWEEPS
    return np.int64(min(hessian / sweep, most)) if hessian > _FEW_SWEEPS * sweep else np.int64(0)


@inline
def _search(
    X: RowMatrix, term: AnyLoss, penalty: L1Penalty, fit: _Fit, n_outputs: int, promise: float
) -> float:
    """Shorten the step until it lowers the objective. Take it, and return its length, or else 0."""
    before, length = fit.figures[_LOSS] + _penalty_at(penalty, n_outputs, fit.theta), 1.0
    trial = fit.work[1]
    for _ in range(_MAX_TRIALS):
        for j in range(len(trial)):
            trial[j] = fit.target[j] + (1 - length) * (fit.theta[j] - fit.target[j])
        loss = evaluate(X, fit.rows, term, fit.first, trial, fit.gradient)
        value = loss + _penalty_at(penalty, n_outputs, trial)
        if value <= before * (1 + ROUNDING) - 1e-4 * length * promise:
            copy(trial, fit.theta)
            fit.figures[_LOSS] = loss
            return length
        length *= 0.4
    return 0.0


@subroutine
def _iterate(
    X: RowMatrix,
    term: AnyLoss,
    problem: PathProblem,
    penalty: L1Penalty,
    fit: _Fit,
    goal: float,
    steps: Array,
) -> int:
    """Take steps until one promises under `goal` of the objective. ``steps[0]`` counts them."""
    n_outputs, figures, doubts, reuse = problem.n_outputs, fit.figures, 0, False
    space = np.empty(3 * n_outputs * len(fit.rows))
    at = term, fit.first, penalty, fit.theta, fit.work[0], n_outputs, space
    model = build_model(X, np.int64(0), *at, 0.0)
    while steps[0] < problem.max_steps and doubts <= _MAX_DOUBTS:
        _start_step(penalty, fit, n_outputs)
        sweep, hessian = _costs(X, problem, fit)
        sweeps, figures[_CRAWLED] = _sweeps_allowed(sweep, hessian, figures[_CRAWLED]), 1
        if sweeps:
            if not reuse:
                model = build_model(X, len(fit.rows), *at, _NEGLECT * 0.85 ** steps[0])
            restart(model)
            figures[_CRAWLED] = not descend(model, fit.target, sweeps)
            figures[_SPENT] += (model.progress[0] + _FEW_SWEEPS) * sweep
        if hessian < math.inf and figures[_CRAWLED]:
            _by_hessian(X, term, penalty, fit)
            figures[_SPENT] += hessian
        promise, steps[0] = _promise(penalty, fit, n_outputs), steps[0] + 1
        length = _search(X, term, penalty, fit, n_outputs, promise) if promise < math.inf else 0.0
        if not length:
            return FAILED
        value = figures[_LOSS] + _penalty_at(penalty, n_outputs, fit.theta)
        reuse = sweeps > 0 and length == 1 and promise <= _CLOSE * value and not reuse
        if promise <= goal * value:
            missed = problem.tol * value
            if goal == _ROUGH or not _in_doubt(penalty, n_outputs, fit.theta, fit.gradient, missed):
                return SOLVED
            doubts += 1
        if figures[_SPENT] > problem.budget:
            return PAUSED
    return FAILED


@subroutine
def _take(whole: _Fit, features: Array, n_outputs: int) -> tuple[_Fit, Array]:
    """Return the fit on some features, and the place of each of its parameters in the whole."""
    places = np.empty((len(features) + 1) * n_outputs, np.int64)
    vectors, rows = np.empty((5, len(places))), np.empty(len(whole.rows), np.int64)
    for at in range(len(places)):
        j, k = divmod(at, n_outputs)
        start = features[j] * n_outputs if j < len(features) else len(whole.theta) - n_outputs
        places[at] = start + k
        vectors[0, at], vectors[1, at] = whole.theta[start + k], whole.gradient[start + k]
    for i in range(len(rows)):
        rows[i] = i
    parts = vectors[0], vectors[1], vectors[2], vectors[3:]
    return _Fit(read_only(rows), whole.first, *parts, whole.figures), places


@subroutine
def _minimise(
    X: RowMatrix,
    term: AnyLoss,
    problem: PathProblem,
    whole: _Fit,
    twins: Array,
    c: int,
    steps: Array,
) -> int:
    """Solve for penalty `c`, from a point that was just evaluated, and evaluate the solution."""
    l2, l1, n_outputs = problem.penalties[c, 0], problem.penalties[c, 1], problem.n_outputs
    slopes, stronger = np.empty(len(whole.theta) // n_outputs - 1), math.inf
    measure_slopes(whole.theta, whole.gradient, twins, slopes)
    while whole.figures[_SPENT] <= problem.budget:
        features, bar = choose_features(slopes, l1)
        stronger = max(l1, min(0.7 * bar, 0.7 * stronger))
        penalty = L1Penalty(l2, stronger, problem.intercept, problem.intercept_unit)
        goal = problem.goal if bar <= 1.25 * l1 else _ROUGH
        fit, places = _take(whole, features, n_outputs)
        outcome = _iterate(
            restrict(X, whole.rows, features), term, problem, penalty, fit, goal, steps
        )
        for at in range(len(places)):
            whole.theta[places[at]] = fit.theta[at]
        if outcome != SOLVED:
            return outcome
        whole.figures[_LOSS] = evaluate(
            X, whole.rows, term, whole.first, whole.theta, whole.gradient
        )
        whole.figures[_SPENT] += 2 * problem.pass_cost
        measure_slopes(whole.theta, whole.gradient, twins, slopes)
        steepest, at = 0.0, 0
        for j in range(len(slopes)):
            if at < len(features) and features[at] == j:
                at += 1
            else:
                steepest = max(steepest, slopes[j])
        if goal != _ROUGH and steepest <= l1 * (1 + min(problem.tol, L1_SLACK)):
            return SOLVED
    return PAUSED


@parallel
def follow_path(
    task: int, X: RowMatrix, term: AnyLoss, problem: PathProblem, paths: Paths, fits: Array
) -> None:
    """Take fit ``fits[task]`` through the penalties that it has not reached."""
    f, size = fits[task], paths.current.shape[1]
    rows = problem.rows[problem.starts[f] : problem.starts[f + 1]]
    theta, gradient, unused = paths.current[f], np.empty(size), np.empty((0, 0))
    whole = _Fit(rows, problem.starts[f], theta, gradient, gradient, unused, np.zeros(3))
    twins = np.empty(0, np.int64)
    if not problem.penalties[0, 0]:
        twins = find_twins(X, rows, size // problem.n_outputs - 1)
    for at in range(len(twins) * problem.n_outputs * (not paths.steps[f, 0])):
        theta[at] *= twins[at // problem.n_outputs] == at // problem.n_outputs
    whole.figures[_LOSS], going = evaluate(X, rows, term, whole.first, theta, gradient), True
    while going:
        c = paths.reached[f]
        outcome = _minimise(X, term, problem, whole, twins, c, paths.steps[f, c:])
        copy(theta, paths.thetas[f, c])
        going = record(paths, f, outcome)
