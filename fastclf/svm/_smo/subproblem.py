"""Compiled solver for one working set, whose kernel matrix is at hand.

SMO picks its pairs by the second-order rule of Fan, Chen and Lin (2005). Where it zigzags, as with
a large C or unscaled data, a Newton step on the free variables does the work of thousands of pairs.
Slopes are kept in the kernel's precision, measured from mid-gap, so float32 resolves any gap.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf.svm._smo.dual_problem import ROUNDING, DualBatch
from fastclf.svm._smo.subproblem_inverse import add_multiple, dot, drop, hold_sum, invert

# The least curvature, relative to the rows' own kernel values: an outlier must not damp other rows.
_FLAT = 1e-14
_ENDLESS = 1e30  # A step that neither curvature nor a bound would stop, for each unit of slope.
_NEWTON_EVERY = 32  # Pairs between looks at whether a Newton step is due.


class Subproblem(NamedTuple):
    """A working set, padded to whole vectors with variables that cannot move."""

    variables: Array
    gram: Array
    diagonal: Array
    gains: Array
    losses: Array


@inline
def _position_of_best(values: Any, positions: Any) -> tuple[float, int]:
    best = simd.largest(values)
    return best, int(simd.smallest(simd.where(values == best, positions, 1e9)))


@inline
def _apply_pair(
    block: Subproblem, i: int, j: int, step: float, begin: int, end: int
) -> tuple[float, int, float]:
    """Update some slopes for a step from j to i. Return the best gain, where, the least loss."""
    _, gram, _, gains, losses = block
    size = len(gains)
    top, bottom = simd.full(gains, -np.inf), simd.full(gains, np.inf)
    where = here = simd.lane_numbers(gains) + begin
    for t in range(begin, end, simd.width(gains)):
        change = simd.load(gram, j * size + t) - simd.load(gram, i * size + t)
        gain = simd.fma(change, step, simd.load(gains, t))
        loss = simd.fma(change, step, simd.load(losses, t))
        simd.store(gains, t, gain)
        simd.store(losses, t, loss)
        where = simd.where(gain > top, here, where)
        top, bottom = simd.maximum(gain, top), simd.minimum(loss, bottom)
        here += simd.width(gains)
    best, position = _position_of_best(top, where)
    return best, position, simd.smallest(bottom)


@inline
def _partner(block: Subproblem, i: int, gain: float, begin: int, end: int) -> int:
    """Find the variable whose pair with i lowers the objective most."""
    _, gram, diagonal, _, losses = block
    size = len(losses)
    best = simd.full(losses, -1.0)
    where = here = simd.lane_numbers(losses) + begin
    for t in range(begin, end, simd.width(losses)):
        slope = gain - simd.load(losses, t)
        both = simd.load(diagonal, t) + diagonal[i]
        curvature = simd.fma(simd.load(gram, i * size + t), -2.0, both)
        curvature = simd.maximum(curvature, abs(both) * _FLAT)
        score = simd.where(slope > 0.0, slope * slope / curvature, -1.0)
        where = simd.where(score > best, here, where)
        best = simd.maximum(score, best)
        here += simd.width(losses)
    return _position_of_best(best, where)[1]


@inline
def _stop(batch: DualBatch, v: int, direction: float) -> float:
    """Say how far a variable can go: to its bound, or to the epsilon term's corner at zero."""
    if direction * batch.beta[v] < 0:
        return 0.0
    return batch.upper[v] if direction > 0 else batch.lower[v]


@inline
def _move(batch: DualBatch, block: Subproblem, t: int, direction: float, step: float) -> None:
    """Move a variable, and set its slopes for where it lands. Its kernel row is not applied."""
    variables, _, _, gains, losses = block
    v = variables[t]
    beta, stop = batch.beta[v], _stop(batch, v, direction)
    gains[t] = losses[t] = gains[t] if direction > 0 else losses[t]
    batch.beta[v] = beta + step
    if abs(stop - beta - step) <= ROUNDING * (abs(beta) + abs(step)):
        batch.beta[v] = stop
        if direction > 0:
            gains[t] = gains[t] - 2 * batch.epsilon if stop < batch.upper[v] else -np.inf
        else:
            losses[t] = losses[t] + 2 * batch.epsilon if stop > batch.lower[v] else np.inf


@inline
def _pair_step(batch: DualBatch, block: Subproblem, i: int, j: int) -> float:
    """Raise variable i and lower j by the best common step, and return it."""
    variables, gram, diagonal, gains, losses = block
    u, v = variables[i], variables[j]
    both = np.float64(diagonal[i]) + diagonal[j]
    curvature = max(both - 2.0 * gram[i * len(gains) + j], _FLAT * abs(both))
    slope = np.float64(gains[i]) - losses[j]
    room = min(_stop(batch, u, 1.0) - batch.beta[u], batch.beta[v] - _stop(batch, v, -1.0))
    step = min(slope / curvature, room) if curvature > 0 else room
    step = step if step < np.inf else slope * _ENDLESS
    _move(batch, block, i, 1.0, step)
    _move(batch, block, j, -1.0, -step)
    return step


@inline
def _line_step(
    batch: DualBatch, block: Subproblem, free: Array, direction: Array, change: Array
) -> int:
    """Go to the best point along a direction. Return which of `free` stopped it, or -1."""
    variables, gram, diagonal, gains, losses = block
    for t in range(len(change)):
        change[t] = 0.0
    for k in range(len(free)):
        add_multiple(change, 0, direction[k], gram, free[k] * len(gains), len(gains))
    slope, curvature, room, blocker = 0.0, 0.0, np.inf, -1
    for k in range(len(free)):
        if direction[k] != 0:
            v = variables[free[k]]
            slope += direction[k] * gains[free[k]]
            flat = _FLAT * abs(diagonal[free[k]])
            curvature += direction[k] * (change[free[k]] + flat * direction[k])
            reach = (_stop(batch, v, direction[k]) - batch.beta[v]) / direction[k]
            if reach < room:
                room, blocker = reach, k
    step = slope / curvature if slope < curvature * room else room
    if not (slope > 0 and 0 < step < np.inf):
        return -1
    for t in range(len(gains)):
        gains[t], losses[t] = gains[t] - step * change[t], losses[t] - step * change[t]
    for k in range(len(free)):
        if direction[k] != 0:
            _move(batch, block, free[k], direction[k], step * direction[k])
    return blocker if step == room else -1


@inline
def _balance(direction: Array, begin: int, end: int) -> None:
    """Bring a sum back to zero, which the ill-conditioned inverse does not quite keep."""
    total, count = 0.0, 0
    for k in range(begin, end):
        total, count = total + direction[k], count + (direction[k] != 0)
    for k in range(begin, end):
        direction[k] -= total / count if direction[k] != 0 else 0.0


@subroutine
def _newton(batch: DualBatch, block: Subproblem, free: Array, split: int) -> None:
    """Minimise over the free variables, fixing each one that meets its bound on the way.

    The first `split` of them are on one side, and the rest on the other.
    """
    _, gram, diagonal, gains, losses = block
    n, size = len(free), simd.padded(len(free))
    inverse, change = simd.scratch(n * size, batch.beta), simd.scratch(len(gains), batch.beta)
    slopes, direction = simd.scratch(n, batch.beta), simd.scratch(n, batch.beta)
    ridge, least = 1e-6 if gram.itemsize == 4 else 1e-11, np.inf  # Above the kernel's rounding.
    for t in free:
        least = min(least, diagonal[t] if diagonal[t] > 0 else np.inf)
    for i in range(n):
        for j in range(size):
            inverse[i * size + j] = gram[free[i] * len(gains) + free[j]] if j < n else 0.0
        inverse[i * size + i] += ridge * max(diagonal[free[i]], least)
    if not invert(inverse, n, size):
        return
    sides = (0, split), (split, n)
    for begin, end in sides:
        if begin < end:
            hold_sum(inverse, n, begin, end, slopes)
    for _ in range(n - 1):
        for k in range(n):
            slopes[k] = gains[free[k]] if gains[free[k]] == losses[free[k]] else 0.0
        for k in range(n):
            moves = gains[free[k]] == losses[free[k]]
            direction[k] = dot(inverse, k * size, slopes) if moves else 0.0
        for begin, end in sides:
            _balance(direction, begin, end)
        blocker = _line_step(batch, block, free, direction, change)
        if blocker < 0:
            return
        drop(inverse, n, size, blocker)


@subroutine
def solve_subproblem(
    batch: DualBatch, block: Subproblem, tol: float, max_iter: int, split: int = 0
) -> int:
    """Lower a block's gap to `tol`, and return the number of pairs that it took.

    In a two-sided problem, the second side starts at `split`, a whole number of vectors.
    """
    size, free = len(block.gains), np.empty(len(block.gains), np.int64)
    i, j, step, last_newton = 0, 0, 0.0, len(block.variables)
    for iteration in range(max_iter):
        begin, end = split, size
        gain, best, loss = _apply_pair(block, i, j, step, begin, end)
        if split:
            other = _apply_pair(block, i, j, step, 0, begin)
            if other[0] - other[2] > gain - loss:
                (gain, best, loss), begin, end = other, 0, begin
        if not tol < gain - loss < np.inf:
            return iteration
        if iteration % _NEWTON_EVERY == 0 and iteration > last_newton:
            n = n_first = 0
            for t in range(size):
                free[n] = t
                n += block.gains[t] == block.losses[t]
                n_first = n if t < split else n_first
            # Wait until the pairs have cost as much as the Newton step will.
            if n > 2 and n * n * (n + 32) < 2 * (size + 200) * (iteration - last_newton):
                _newton(batch, block, free[:n], n_first)
                last_newton, step = iteration, 0.0
                continue
        i, j = best, _partner(block, best, gain, begin, end)
        step = _pair_step(batch, block, i, j)
    return max_iter
