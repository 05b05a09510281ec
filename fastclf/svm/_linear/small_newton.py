"""A compiled Newton's method for a linear SVM so small that Python would take most of each step.

It minimises ``l2 / 2 * |w|^2`` plus the rounded hinges of `pointwise.RoundedHinge`. That is
piecewise quadratic: the Hessian changes only by the rows that enter or leave their curved piece, a
line search needs no pass over the data, and a step that moves no row to another piece is exact.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import backward, cholesky, forward
from fastclf._linear.rows import BLOCK, RowMatrix, dot, gather, outer, whole_vectors
from fastclf.svm._linear.multipliers import STEEPNESS, update_multipliers

_DAMPING = 1e-12  # Of the diagonal: above the rounding that updates leave in the Gram matrix.
_NOISE = 1e-20  # A promise under this share of the objective means nothing.


class PrimalProblem(NamedTuple):
    """What the models of all classes share."""

    rows: Array
    margins: Array
    intercept: bool
    hinge: bool
    l2: float
    tol: float
    max_steps: int


class _NewtonState(NamedTuple):
    signed: Array
    theta: Array
    shift: Array
    shortfall: Array  #: Of each row's y f(x) from its margin.
    rise: Array  #: Of each row's margin along the step.
    counted: Array  #: The weight that each row has in `gram`.
    gram: Array
    factor: Array
    vectors: Array  #: The step, and minus the gradient.
    cap: float


@subroutine
def _update_gram(X: RowMatrix, rows: Array, model: _NewtonState, steepness: float) -> int:
    """Make `gram` that of the curved rows, and return how many rows changed."""
    wanted, changed, curved = model.rise, 0, 0
    for i in range(len(rows)):
        inside = 0 < model.shift[i] + steepness * model.shortfall[i] < model.cap
        wanted[i] = abs(model.signed[i]) * inside
        changed, curved = changed + (wanted[i] != model.counted[i]), curved + inside
    afresh = changed >= curved  # That is cheaper, and drops what the subtractions left behind.
    for j in range(len(model.gram) * afresh):
        for k in range(j + 1):
            model.gram[j, k] = 0
    z = simd.scratch(BLOCK * whole_vectors(len(model.gram), model.gram), model.gram)
    block, weights, count = np.empty(BLOCK, np.int64), np.empty(BLOCK), 0
    for i in range(len(rows)):
        block[count], weights[count] = rows[i], wanted[i] - model.counted[i] * (not afresh)
        count, model.counted[i] = count + (weights[count] != 0), wanted[i]
        if count == BLOCK or (count and i == len(rows) - 1):
            outer(X, block[:count], weights, z, model.gram)
            count = 0
    return changed


@subroutine
def _evaluate(X: RowMatrix, primal: PrimalProblem, model: _NewtonState, steepness: float) -> float:
    """Write minus the gradient, and return the objective."""
    downhill, d, value = model.vectors[1], len(model.theta) - 1, _penalty(primal, model.theta)
    flatness = 1 / steepness
    for j in range(d):
        downhill[j] = -primal.l2 * model.theta[j]
    block, forces, count, total = np.empty(BLOCK, np.int64), np.empty(BLOCK), 0, 0.0
    for i in range(len(primal.rows)):
        pull = max(model.shift[i] + steepness * model.shortfall[i], 0.0)
        force = model.signed[i] * min(pull, model.cap)
        value, total = (
            value + abs(force) * (pull - min(pull, model.cap) / 2) * flatness,
            total + force,
        )
        # Write every row, and keep it or not: a branch here would often be mispredicted.
        block[count], forces[count] = primal.rows[i], force
        count += pull > 0
        if count == BLOCK or i == len(primal.rows) - 1:
            gather(X, block[:count], forces, downhill)
            count = 0
    downhill[d] = total
    return value


@inline
def _find_step(primal: PrimalProblem, model: _NewtonState, steepness: float) -> float:
    """Write Newton's step, and return the decrease that it promises, or NaN if there is none."""
    factor, vectors, d = model.factor, model.vectors, len(model.theta) - 1
    size, promise = d + primal.intercept, 0.0
    for j in range(size):
        for k in range(j + 1):
            factor[j, k] = steepness * model.gram[j, k]
        # With no curved row, the intercept has no curvature either. Any will give a direction.
        factor[j, j] += _DAMPING * factor[j, j] + primal.l2 * (j < d or factor[j, j] == 0)
        vectors[0, j] = vectors[1, j]
    if not cholesky(factor, size, 0.0):
        return math.nan
    forward(factor, size, vectors, np.int64(1))
    backward(factor, size, vectors, np.int64(1))
    for j in range(size):
        promise += vectors[0, j] * vectors[1, j]
    return promise


@inline
def _loss_along(model: _NewtonState, steepness: float, length: float) -> tuple[float, float]:
    """Return the first and second derivatives of the loss, some way along the step."""
    slopes = bends = simd.full(model.rise, 0.0)
    n = len(model.rise)
    for i in range(0, n, simd.width(model.rise)):
        rise = simd.load(model.rise, i, n - i)
        shortfall = simd.load(model.shortfall, i, n - i) - rise * length
        pull = simd.load(model.shift, i, n - i) + shortfall * steepness
        clipped = simd.minimum(simd.maximum(pull, 0.0), model.cap)
        weighted = abs(simd.load(model.signed, i, n - i)) * rise
        slopes = slopes - weighted * clipped
        bends = bends + simd.where(clipped == pull, weighted * rise, 0.0)
    return simd.total(slopes), steepness * simd.total(bends)


@inline
def _search(primal: PrimalProblem, model: _NewtonState, steepness: float, promise: float) -> float:
    """Find where the slope along the step is 0, by Newton's method within a bracket."""
    along = square = low = 0.0
    for j in range(len(model.theta) - 1):
        along += primal.l2 * model.theta[j] * model.vectors[0, j]
        square += primal.l2 * model.vectors[0, j] * model.vectors[0, j]
    length, high = 1.0, math.inf
    for _ in range(60):
        slope, bend = _loss_along(model, steepness, length)
        slope += along + length * square
        if abs(slope) <= 1e-3 * promise:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / (bend + square)
        length = guess if low < guess < high else min((low + high) / 2, 4 * length)
    return low


@inline
def _move(
    X: RowMatrix, primal: PrimalProblem, model: _NewtonState, steepness: float, promise: float
) -> None:
    step, d = model.vectors[0], len(model.theta) - 1
    for i in range(len(primal.rows)):
        change = dot(X, primal.rows[i], step, np.int64(0)) + step[d]
        model.rise[i] = change if model.signed[i] > 0 else -change
    length = _search(primal, model, steepness, promise)
    for i in range(len(primal.rows)):
        model.shortfall[i] -= length * model.rise[i]
    for j in range(d + 1):
        model.theta[j] += length * step[j]


@inline
def _penalty(primal: PrimalProblem, theta: Array) -> float:
    value = 0.0
    for j in range(len(theta) - 1):
        value += primal.l2 * theta[j] * theta[j] / 2
    return value


@subroutine
def _allocate(margins: Array, signed: Array, theta: Array, shift: Array, cap: float) -> Any:
    n, side = len(signed), len(theta)
    by_row, by_feature = np.zeros((3, n)), np.zeros((2 * side + 2, side))
    for i in range(n):
        by_row[0, i] = margins[i]
    squares = by_feature[:side], by_feature[side : 2 * side], by_feature[2 * side :]
    return _NewtonState(signed, theta, shift, by_row[0], by_row[1], by_row[2], *squares, cap)


@parallel
def iterate(
    k: int,
    X: RowMatrix,
    primal: PrimalProblem,
    signed: Array,
    shifts: Array,
    thetas: Array,
    steps: Array,
) -> None:
    """Take model `k` from zero to its minimum. Its count of `steps` stays 0 if that fails."""
    cap = 1.0 if primal.hinge else math.inf
    model = _allocate(primal.margins, signed[k], thetas[k], shifts[k], cap)
    steepness, distance = STEEPNESS if primal.hinge else 2.0, math.inf
    goal = 0.01 * (primal.tol * math.sqrt(primal.tol) if primal.hinge else primal.tol)
    taken = 0
    while True:
        changed = _update_gram(X, primal.rows, model, steepness)
        if distance <= (_NOISE if changed else max(goal, _NOISE)):
            if primal.hinge:
                by_row = model.shift, model.signed, model.shortfall
                penalty = _penalty(primal, model.theta)
                steepness = update_multipliers(*by_row, steepness, penalty, primal.tol)
            if not (primal.hinge and steepness):
                steps[k] = taken
                return
            distance = math.inf
            continue
        value = _evaluate(X, primal, model, steepness)
        promise = _find_step(primal, model, steepness)
        if taken == primal.max_steps or not promise < math.inf:
            return
        distance, taken = promise / value if value else 0.0, taken + 1
        if distance > _NOISE:
            _move(X, primal, model, steepness, promise)
