"""Block SMO on one problem, from start to end on one thread.

A working set holds all the free variables and the worst violators, so that few rounds are needed.
The search is in float32. Its *drift* is the sum of the lengths of its steps: rounding errors add up
like a random walk, so the residuals are off by about that times the error of a kernel value. They
are computed afresh in float64 whenever this could hide a violation.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._pairwise.tile import HEIGHT
from fastclf.svm._cv.loops.sources import Source, View, block, sums
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.subproblem import Subproblem, solve_subproblem
from fastclf.svm._smo.working_set import choose_worst, measure

SOLVED, UNFINISHED, FAILED = range(3)
#: Two rows set a gap, and each is allowed four standard deviations.
ALLOWANCE = 8.0
_MOST_FREE = 1536  # In a working set. With the violators, its kernel takes 16 MB.
_MAX_ROUNDS = 300


class Rounds(NamedTuple):
    """How much a round takes on."""

    violators: int  #: The most on each side.
    share: float  #: Of the gap, at which it ends.


#: Set by the SVC races of grids and of leave-one-out. A restart has few violators, so it pays to
#: solve its first working set thoroughly.
COLD, NEARLY_SOLVED = Rounds(160, 0.04), Rounds(32, 0.001)


class Progress(NamedTuple):
    """What a search carries from one call to the next. Each field is an array of one item."""

    drift: Array
    rounds: Array
    values: Array  #: How many kernel values it may still take, or their worth in steps.


@subroutine
def weighted_sums(
    source: Source, view: View, rows: Array, weights: Array, columns: Array, precise: bool
) -> tuple[Array, float]:
    """Return ``weights @ K[rows, columns]``, and the length of the weights."""
    members, packed = np.empty(len(rows), np.int64), np.empty(len(rows) + HEIGHT)
    count, squares = 0, 0.0
    for i in range(len(rows)):
        members[count], packed[count] = rows[i], weights[i]
        count, squares = count + (weights[i] != 0), squares + weights[i] ** 2
    for i in range(count, count + HEIGHT):
        packed[i] = 0.0
    return sums(source, view, members[:count], packed, columns, precise), math.sqrt(squares)


@subroutine
def apply_steps(
    source: Source, view: View, problem: DualBatch, steps: Array, precise: bool, progress: Progress
) -> None:
    """Bring the residuals up to date, after beta has moved by `steps`."""
    change, length = weighted_sums(source, view, problem.rows, steps, problem.rows, precise)
    moved = 0
    for v in range(len(steps)):
        problem.residual[v] -= change[v]
        moved += steps[v] != 0
    progress.drift[0] += 0.0 if precise else length
    progress.values[0] -= (1 + precise) * moved * len(steps)


@subroutine
def _choose(gains: Array, losses: Array, top: float, bottom: float, n: int, most: int) -> Array:
    """Return the next working set, in ascending order."""
    chosen, n_free = np.empty(len(gains), np.int64), 0
    for v in range(len(gains)):
        chosen[v] = gains[v] == losses[v]
        n_free += chosen[v]
    wanted = min(most, 32 + n // 16)  # On each side.
    if n_free > _MOST_FREE:
        wanted = _MOST_FREE // 2
        for v in range(n):
            chosen[v] = 0
    scores, worst = np.empty(len(gains), np.float32), np.empty(wanted, np.int64)
    for side, origin, scale in (
        (gains, bottom, 1 / (top - bottom)),
        (losses, top, 1 / (bottom - top)),
    ):
        for v in range(len(side)):
            scores[v] = 0.0 if chosen[v] else (side[v] - origin) * scale
        for t in range(choose_worst(scores, wanted, worst)):
            chosen[worst[t]] = 1
    count = 0
    for v in range(n):
        keep, chosen[count] = chosen[v], v
        count += keep
    return chosen[:count]


@subroutine
def _subproblem(
    source: Source,
    view: View,
    problem: DualBatch,
    variables: Array,
    slopes: tuple[Array, Array],
    middle: float,
) -> Subproblem:
    n, size, like = len(variables), simd.padded(len(variables)), np.empty(0, np.float32)
    gram, diagonal = simd.scratch(size * size, like), simd.scratch(n, like)
    gains, losses, members = simd.scratch(n, like), simd.scratch(n, like), np.empty(size, np.int64)
    for t in range(size):
        members[t] = problem.rows[variables[min(t, n - 1)]]
    block(source, view, members, n, gram)
    for t in range(size):
        gains[t] = slopes[0][variables[t]] - middle if t < n else -np.inf
        losses[t] = slopes[1][variables[t]] - middle if t < n else np.inf
        diagonal[t] = gram[t * size + t] if t < n else 0.0
    return Subproblem(variables, gram, diagonal, gains, losses)


@inline
def _length(values: Array) -> float:
    squares = simd.full(values, 0.0)
    for t in range(0, len(values), simd.width(values)):
        part = simd.load(values, t, len(values) - t)
        squares = simd.fma(part, part, squares)
    return math.sqrt(simd.total(squares))


@subroutine
def solve(
    source: Source, view: View, problem: DualBatch, tol: float, rounds: Rounds, progress: Progress
) -> int:
    """Lower a feasible problem's gap to `tol`, with room for rounding. Return how that ended."""
    n, beta = len(problem.rows), problem.beta
    gains, losses = simd.scratch(n, beta), simd.scratch(n, beta)
    everything, steps = np.empty(n, np.int64), np.empty(n)
    for v in range(n):
        everything[v] = v
    while True:
        top, bottom = measure(problem, everything, 0, gains, losses)
        room = tol - ALLOWANCE * view.precise_error * _length(beta)
        gap, error = top - bottom, view.error * progress.drift[0]
        if gap + ALLOWANCE * error <= room:
            return SOLVED
        if not (room > 0.3 * tol and gap < np.inf and progress.rounds[0] < _MAX_ROUNDS):
            return FAILED
        if progress.values[0] <= 0:
            return UNFINISHED
        progress.rounds[0] += 1
        stale = gap <= max(0.85 * room, error)
        if stale:
            for v in range(n):
                problem.residual[v], steps[v] = problem.target[v], beta[v]
            progress.drift[0] = 0.0
        else:
            variables, middle = (
                _choose(gains, losses, top, bottom, n, rounds.violators),
                (top + bottom) / 2,
            )
            part = _subproblem(source, view, problem, variables, (gains, losses), middle)
            for v in range(n):
                steps[v] = beta[v]
            size, goal = len(variables), max(0.7 * room, rounds.share * gap)
            count = solve_subproblem(problem, part, goal, 2000 + 20 * size, 0)
            for v in range(n):
                steps[v] = beta[v] - steps[v]
            progress.values[0] -= size * (size + count)
        apply_steps(source, view, problem, steps, stale, progress)


@subroutine
def decision_values(source: Source, view: View, problem: DualBatch, columns: Array) -> Array:
    """Return a solved problem's decision values for some rows. They may go on with padding."""
    n = len(problem.rows)
    gains, losses, everything = (
        simd.scratch(n, problem.beta),
        simd.scratch(n, problem.beta),
        np.empty(n, np.int64),
    )
    for v in range(n):
        everything[v] = v
    top, bottom = measure(problem, everything, 0, gains, losses)
    total, count = 0.0, 0
    for v in range(n):
        if gains[v] == losses[v] and problem.beta[v] != 0:
            total, count = total + gains[v], count + 1
    values = weighted_sums(source, view, problem.rows, problem.beta, columns, n > 0)[0]
    for j in range(len(values)):
        values[j] += total / count if count else (top + bottom) / 2
    return values
