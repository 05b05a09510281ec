"""Compiled L-BFGS for a smooth loss with an L2 penalty, on top of a `preconditioner`.

With one output and a fresh block, a step is Newton's. The loss does not depend on the penalty, so
its gradient, its curvature and the remembered steps all carry over to the next point of a path.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import add, dot
from fastclf._linear.newton.pointwise import AnyLoss
from fastclf._linear.newton.problem import PLUNGE, STRETCH
from fastclf._linear.path import preconditioner
from fastclf._linear.path.margin_rows import choose_rows, choosing_pays
from fastclf._linear.path.preconditioner import CHEAP_BLOCKS, BlockPlan, Preconditioner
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
from fastclf._linear.rows import RowMatrix

_MEMORY = 8  # Steps that L-BFGS remembers.
_DRIFT = 0.03  # The way gone, in roots of shares of the objective, that outdates the curvature.
_MAX_TRIALS = 20
_MANY_STEPS = 5  # For one penalty. With fewer, a better start would not repay its pass.
# The rows of `vectors`. The remembered steps follow, and then the changes in the gradient.
_THETA, _GRADIENT, _TRIAL, _TRIAL_GRADIENT, _STEP, _SPARE, _STEPS = range(7)
_CHANGES = _STEPS + _MEMORY
# The entries of `figures`. The objective and the gradient include the penalty `_L2`.
_VALUE, _L2, _PASSES, _AGE, _GONE, _BLOCKS, _REMEMBERED, _PLUNGED = range(8)


class _Fit(NamedTuple):
    rows: Array
    first: Any
    vectors: Array
    products: Array  #: Of each remembered step with its change, and working memory.
    figures: Array
    curvature: Preconditioner


@inline
def _add_ridge(problem: PathProblem, vectors: Array, l2: float, source: Any, to: Any) -> float:
    """Add the penalty's gradient at one vector to another, and return its value there."""
    size, last = vectors.shape[1], vectors.shape[1] - problem.n_outputs
    add(vectors, to * size, l2, vectors, source * size, last)
    squares = dot(vectors, source, vectors, source, last)
    for j in range(last, size):
        vectors[to, j] += l2 * problem.intercept_unit**2 * vectors[source, j]
        squares += (problem.intercept_unit * vectors[source, j]) ** 2
    for j in range(last, last if problem.intercept else size):
        vectors[to, j] = 0
    return l2 * squares / 2


@subroutine
def _set_penalty(problem: PathProblem, fit: _Fit, l2: float) -> None:
    vectors, more = fit.vectors, l2 - fit.figures[_L2]
    fit.figures[_L2] = l2
    for m in range(-1, min(int(fit.figures[_REMEMBERED]), _MEMORY)):
        source, to = (_THETA, _GRADIENT) if m < 0 else (_STEPS + m, _CHANGES + m)
        value = _add_ridge(problem, vectors, more, source, to)
        if m < 0:
            fit.figures[_VALUE] += value
        else:
            fit.products[0, m] += 2 * value


@inline
def _refresh(X: RowMatrix, term: AnyLoss, plan: BlockPlan, fit: _Fit) -> bool:
    """Measure the curvature again if that will repay its cost, and say whether it did."""
    figures = fit.figures
    upgrade = not figures[_BLOCKS] and plan.price <= max(CHEAP_BLOCKS, figures[_PASSES])
    price = plan.price if figures[_BLOCKS] else 4.0
    outdated = figures[_AGE] >= price and figures[_GONE] > _DRIFT
    if not (upgrade or outdated or figures[_AGE] >= 10 + 4 * price):
        return False
    figures[_BLOCKS], figures[_AGE], figures[_GONE] = figures[_BLOCKS] + upgrade, 0, 0
    if not figures[_BLOCKS]:
        preconditioner.sum_moments(X, fit.rows, term, fit.first, fit.curvature)
        return True
    for k in range(len(fit.curvature.grams)):
        preconditioner.sum_gram(X, fit.rows, term, fit.first, k, plan, fit.curvature.grams[k])
    figures[_REMEMBERED] *= plan.price > CHEAP_BLOCKS and not upgrade
    return True


@inline
def _invert(problem: PathProblem, fit: _Fit) -> bool:
    penalty = fit.figures[_L2], problem.intercept, fit.figures[_L2] * problem.intercept_unit**2
    if fit.figures[_BLOCKS]:
        return preconditioner.invert_blocks(fit.curvature, *penalty)
    preconditioner.invert_diagonal(fit.curvature, *penalty)
    return True


@inline
def _is_newton(problem: PathProblem, fit: _Fit) -> bool:
    return problem.n_outputs == 1 and fit.figures[_BLOCKS] > 0


@subroutine
def _precondition(problem: PathProblem, fit: _Fit, vector: Array) -> None:
    """Apply the preconditioner. Drop what it adds to all classes alike, which a softmax ignores."""
    count = problem.n_outputs
    preconditioner.apply(fit.curvature, fit.figures[_BLOCKS] > 0, problem.intercept, vector)
    for first in range(0, len(vector) * (count > 1), count):
        mean = 0.0
        for j in range(first, first + count):
            mean += vector[np.uint64(j)]
        for j in range(first, first + count):
            vector[np.uint64(j)] -= mean / count


@subroutine
def _find_step(problem: PathProblem, fit: _Fit) -> float:
    """Write the step, which is to be subtracted, and return the decrease that it promises."""
    vectors, products, size = fit.vectors, fit.products, fit.vectors.shape[1]
    newest, step = int(fit.figures[_REMEMBERED]) - 1, np.int64(_STEP)
    oldest = max(0, newest + 1 - _MEMORY)
    copy(vectors[_GRADIENT], vectors[_STEP])
    for turn in range(newest, oldest - 1, -1):
        m = turn % _MEMORY
        products[1, m] = dot(vectors, _STEPS + m, vectors, step, size) / products[0, m]
        add(vectors, step * size, -products[1, m], vectors, (_CHANGES + m) * size, size)
    _precondition(problem, fit, vectors[_STEP])
    if newest >= 0 and not _is_newton(problem, fit):
        m = newest % _MEMORY
        copy(vectors[_CHANGES + m], vectors[_SPARE])
        _precondition(problem, fit, vectors[_SPARE])
        scale = products[0, m] / dot(vectors, _CHANGES + m, vectors, np.int64(_SPARE), size)
        add(vectors, step * size, scale - 1, vectors, step * size, size)
    for turn in range(oldest, newest + 1):
        m = turn % _MEMORY
        factor = products[1, m] - dot(vectors, _CHANGES + m, vectors, step, size) / products[0, m]
        add(vectors, step * size, factor, vectors, (_STEPS + m) * size, size)
    return dot(vectors, np.int64(_GRADIENT), vectors, step, size)


@inline
def _accept(fit: _Fit) -> None:
    """Move to the trial point, and remember the step."""
    vectors, m = fit.vectors, int(fit.figures[_REMEMBERED]) % _MEMORY
    for j in range(vectors.shape[1]):
        vectors[_STEP, j] = vectors[_TRIAL, j] - vectors[_THETA, j]
        vectors[_SPARE, j] = vectors[_TRIAL_GRADIENT, j] - vectors[_GRADIENT, j]
    copy(vectors[_TRIAL], vectors[_THETA])
    copy(vectors[_TRIAL_GRADIENT], vectors[_GRADIENT])
    product = dot(vectors, np.int64(_STEP), vectors, np.int64(_SPARE), vectors.shape[1])
    if product > 0:
        copy(vectors[_STEP], vectors[_STEPS + m])
        copy(vectors[_SPARE], vectors[_CHANGES + m])
        fit.products[0, m] = product
        fit.figures[_REMEMBERED] += 1


@subroutine
def _search(X: RowMatrix, term: AnyLoss, problem: PathProblem, fit: _Fit, promise: float) -> bool:
    """Shorten the step until it lowers the objective, and take it."""
    vectors, figures = fit.vectors, fit.figures
    # No objective is negative, so no parabola that fits promises more than twice its value.
    length = 1.0 if promise <= 2 * figures[_VALUE] else 2 * figures[_VALUE] / promise
    length *= STRETCH if figures[_PLUNGED] else 1.0
    for _ in range(_MAX_TRIALS):
        for j in range(vectors.shape[1]):
            vectors[_TRIAL, j] = vectors[_THETA, j] - length * vectors[_STEP, j]
        value = evaluate(X, fit.rows, term, fit.first, vectors[_TRIAL], vectors[_TRIAL_GRADIENT])
        rows = np.int64(_TRIAL), np.int64(_TRIAL_GRADIENT)
        value += _add_ridge(problem, vectors, figures[_L2], *rows)
        figures[_PASSES], figures[_AGE] = figures[_PASSES] + 1, figures[_AGE] + 1
        if value <= figures[_VALUE] * (1 + ROUNDING) - 1e-4 * length * promise:
            figures[_GONE] += length * math.sqrt(promise / figures[_VALUE])
            figures[_PLUNGED] = (
                term.smooth and figures[_PASSES] > 1 and value < PLUNGE * figures[_VALUE]
            )
            figures[_VALUE] = value
            _accept(fit)
            return True
        best = length * promise / (2 * (value - figures[_VALUE] + length * promise))
        length *= min(best, 0.5) if best > 0.1 else 0.1
    return False


@inline
def _is_last(problem: PathProblem, fit: _Fit, promise: float) -> bool:
    """Trust Newton's promise. Any other may miss a direction where only the penalty bends."""
    value, gradient = fit.figures[_VALUE], np.int64(_GRADIENT)
    if _is_newton(problem, fit):
        return promise <= problem.goal * value and fit.figures[_GONE] <= 2 * _DRIFT
    last = fit.vectors.shape[1] - problem.n_outputs
    hidden = dot(fit.vectors, gradient, fit.vectors, gradient, last) / (2 * fit.figures[_L2])
    return promise <= 0.1 * problem.goal * value and hidden <= problem.tol * value


@inline
def _minimise(
    X: RowMatrix, term: AnyLoss, problem: PathProblem, plan: BlockPlan, fit: _Fit, steps: Array
) -> int:
    """Iterate until the step that is left in `vectors` is the last. ``steps[0]`` counts them."""
    changed = True
    while steps[0] < problem.max_steps:
        if (_refresh(X, term, plan, fit) or changed) and not _invert(problem, fit):
            return FAILED
        if fit.figures[_PASSES] * problem.pass_cost > problem.budget:
            return PAUSED
        promise, changed = _find_step(problem, fit), False
        steps[0] += 1
        if not 0 <= promise < math.inf:
            return FAILED
        if _is_last(problem, fit, promise):
            return SOLVED
        if not _search(X, term, problem, fit, promise):
            return FAILED
    return FAILED


@inline
def _extrapolate(
    X: RowMatrix, term: AnyLoss, problem: PathProblem, paths: Paths, f: int, fit: _Fit
) -> None:
    """Begin a penalty by carrying on the path's last move, if that leads downhill.

    Where fits are slow, the classes are nearly separated, and the solution grows as log C.
    """
    c, vectors, size, l2s = paths.reached[f], fit.vectors, fit.vectors.shape[1], problem.penalties
    if c < 2 or paths.steps[f, c] or paths.steps[f, c - 1] < _MANY_STEPS:
        return
    last, coming = math.log(l2s[c - 2, 0] / l2s[c - 1, 0]), math.log(l2s[c - 1, 0] / l2s[c, 0])
    length = min(coming / last, 2.0) if last > 0 else 0.0
    for j in range(size):
        vectors[_STEP, j] = length * (paths.thetas[f, c - 2, j] - paths.thetas[f, c - 1, j])
    promise = dot(vectors, np.int64(_GRADIENT), vectors, np.int64(_STEP), size)
    if promise > 0 and _search(X, term, problem, fit, promise):
        paths.steps[f, c] += 1


@inline
def _start_afresh(X: RowMatrix, term: AnyLoss, problem: PathProblem, fit: _Fit) -> None:
    """Evaluate the objective on the fit's rows, which are new."""
    vectors, at = fit.vectors, (np.int64(_THETA), np.int64(_GRADIENT))
    loss = evaluate(X, fit.rows, term, fit.first, vectors[_THETA], vectors[_GRADIENT])
    fit.figures[_VALUE] = loss + _add_ridge(problem, vectors, fit.figures[_L2], *at)


@parallel
def follow_path(
    task: int,
    X: RowMatrix,
    term: AnyLoss,
    problem: PathProblem,
    paths: Paths,
    fits: Array,
    plan: BlockPlan,
) -> None:
    """Take fit ``fits[task]`` through the penalties that it has not reached."""
    f, size = fits[task], paths.current.shape[1]
    first = problem.starts[f]
    rows = problem.rows[first : problem.starts[f + 1]]
    vectors, figures = np.empty((_CHANGES + _MEMORY, size)), np.zeros(8)
    curvature = preconditioner.allocate(size // problem.n_outputs, problem.n_outputs, plan)
    fit = _Fit(rows, first, vectors, np.empty((2, _MEMORY)), figures, curvature)
    copy(paths.current[f], vectors[_THETA])
    figures[_AGE], going, moved = math.inf, True, True
    chosen, part, choosing = np.ones(len(rows) * (not term.smooth), np.bool_), term, False
    while going:
        if moved:
            _start_afresh(X, part, problem, fit)
        c, outcome = paths.reached[f], PAUSED
        steps = max(paths.steps[f, c], paths.steps[f, max(c - 1, 0)])
        if begins := not choosing and choosing_pays(term, first, len(rows), steps):
            choosing = True
        else:
            _set_penalty(problem, fit, problem.penalties[c, 0])
            _extrapolate(X, part, problem, paths, f, fit)
            outcome = _minimise(X, part, problem, plan, fit, paths.steps[f, c:])
        if moved := begins or (choosing and outcome == SOLVED):
            near, part, missed = choose_rows(X, rows, term, first, vectors[_THETA], chosen)
            fit = _Fit(near, np.int64(0), vectors, fit.products, figures, curvature)
            if missed or begins:
                continue
        for j in range(size * (outcome == SOLVED)):
            paths.thetas[f, c, j] = vectors[_THETA, j] - vectors[_STEP, j]
        going = record(paths, f, outcome)
    copy(vectors[_THETA], paths.current[f])
