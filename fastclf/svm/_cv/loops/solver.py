"""Block SMO on one problem, from start to end on one thread.

A working set holds all the free variables and the worst violators, so that few rounds are needed.
The search is in float32. Its *drift* is the sum of the lengths of its steps: rounding errors add up
like a random walk, so the residuals are off by about that times the error of a kernel value. They
are computed afresh in float64 whenever this could hide a violation.

A problem has no `epsilon`, and its variables above zero come before those below.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._pairwise.tile import HEIGHT
from fastclf.svm._cv.loops.sources import Source, View, block, sums
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.subproblem import Subproblem, solve_subproblem
from fastclf.svm._smo.working_set import choose_worst, closed, survey_side

SOLVED, UNFINISHED, FAILED = range(3)
#: Two rows set a gap, and each is allowed four standard deviations.
ALLOWANCE = 8.0
_MOST_FREE = 1536  # In a working set. With the violators, its kernel takes 16 MB.
_MAX_ROUNDS = 300


class Rounds(NamedTuple):
    """How much a round takes on."""

    violators: int  #: The most to raise, and to lower.
    share: float  #: Of the gap, at which it ends.


#: Set by the SVC races of grids and of leave-one-out. A restart has few violators, so it pays to
#: solve its first working set thoroughly.
COLD, NEARLY_SOLVED = Rounds(128, 0.04), Rounds(32, 0.001)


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
    change, distance = weighted_sums(source, view, problem.rows, steps, problem.rows, precise)
    moved = 0
    for v in range(len(steps)):
        problem.residual[v] -= change[v]
        moved += steps[v] != 0
    progress.drift[0] += 0.0 if precise else distance
    progress.values[0] -= (1 + precise) * moved * len(steps)


@inline
def has_room(problem: DualBatch) -> bool:
    """Say whether each side's boxes are longer than the sum that `nu` asks of them."""
    above = below = 0.0
    for v in range(len(problem.rows) * (problem.nu > 0)):
        above, below = above + problem.upper[v], below - problem.lower[v]
    least = 2 * min(above, below) if problem.two_sided else above
    return problem.nu * (above + below) <= least * (1 - 1e-9)


@inline
def _ends(problem: DualBatch, begin: int, end: int) -> tuple[float, float]:
    """Return the best gain and the least loss among some variables."""
    top, bottom = simd.full(problem.beta, -np.inf), simd.full(problem.beta, np.inf)
    for v in range(begin, end, simd.width(problem.beta)):
        gains, losses = _slopes(problem, v, end - v)
        top, bottom = simd.maximum(gains, top), simd.minimum(losses, bottom)
    return closed(simd.largest(top), simd.smallest(bottom))


@inline
def _slopes(problem: DualBatch, v: int, count: int) -> tuple[Any, Any]:
    beta, residual = simd.load(problem.beta, v, count), simd.load(problem.residual, v, count)
    return (
        simd.where(beta < simd.load(problem.upper, v, count), residual, -np.inf),
        simd.where(beta > simd.load(problem.lower, v, count), residual, np.inf),
    )


@subroutine
def _centred_slopes(
    problem: DualBatch, split: int, middles: tuple[float, float]
) -> tuple[Array, Array]:
    """Return each variable's gain and loss in float32, from the middle of its side's gap."""
    n, like = len(problem.rows), np.empty(0, np.float32)
    gains, losses = simd.scratch(n + simd.MAX_WIDTH, like), simd.scratch(n + simd.MAX_WIDTH, like)
    for v in range(n, simd.padded(n)):
        gains[v], losses[v] = -np.inf, np.inf
    for begin, end, middle in ((0, split, middles[0]), (split, n, middles[1])):
        for v in range(begin, end, simd.width(problem.beta)):
            gain, loss = _slopes(problem, v, end - v)
            simd.store(gains, v, gain - middle)
            simd.store(losses, v, loss - middle)
    return gains[: simd.padded(n)], losses[: simd.padded(n)]


@subroutine
def _choose(gains: Array, losses: Array, gap: float, n: int, most: int) -> Array:
    """Return the next working set, in ascending order."""
    chosen, n_free = np.empty(len(gains), np.int64), 0
    for v in range(len(gains)):
        chosen[v] = gains[v] == losses[v]
        n_free += chosen[v]
    wanted = min(most, 32 + n // 16)  # To raise, and as many to lower.
    if n_free > _MOST_FREE:
        wanted = _MOST_FREE // 2
        for v in range(n):
            chosen[v] = 0
    scores, worst = np.empty(len(gains), np.float32), np.empty(wanted, np.int64)
    for slopes, scale in ((gains, 1 / gap), (losses, -1 / gap)):
        for v in range(len(slopes)):
            scores[v] = 0.0 if chosen[v] else 0.5 + slopes[v] * scale
        for t in range(choose_worst(scores, wanted, worst)):
            chosen[worst[t]] = 1
    count = 0
    for v in range(n):
        keep, chosen[count] = chosen[v], v
        count += keep
    return chosen[:count]


@subroutine
def _subproblem(
    source: Source, view: View, rows: Array, chosen: Array, slopes: tuple[Array, Array], split: int
) -> tuple[Subproblem, int]:
    """Lay out a working set. Return it, and where its variables from `split` on begin, or 0."""
    n_upper = 0
    for v in chosen:
        n_upper += v < split
    second = simd.padded(n_upper) if n_upper < len(chosen) else 0
    n, like = len(chosen) + (second - n_upper if second else 0), slopes[0]
    size = simd.padded(n)
    gram, diagonal = simd.scratch(size * size, like), simd.scratch(n, like)
    gains, losses = simd.scratch(n, like), simd.scratch(n, like)
    variables, members, taken = np.empty(n, np.int64), np.empty(size, np.int64), 0
    for t in range(size):
        is_padding = t >= n or n_upper <= t < second
        taken += not is_padding
        v = chosen[taken - 1]
        variables[min(t, n - 1)], members[t] = v, rows[v]
        gains[t] = -np.inf if is_padding else slopes[0][v]
        losses[t] = np.inf if is_padding else slopes[1][v]
    block(source, view, members, n, gram)
    for t in range(size):
        diagonal[t] = gram[t * size + t] if t < n else 0.0
    return Subproblem(variables, gram, diagonal, gains, losses), second


@inline
def length(values: Array) -> float:
    """Return the Euclidean norm."""
    squares = simd.full(values, 0.0)
    for t in range(0, len(values), simd.width(values)):
        part = simd.load(values, t, len(values) - t)
        squares = simd.fma(part, part, squares)
    return math.sqrt(simd.total(squares))


@inline
def _second_side(problem: DualBatch) -> int:
    """Return the first variable that has a sum of its own to keep, or else their number."""
    for v in range(len(problem.rows) * problem.two_sided):
        if problem.lower[v] < 0:
            return v
    return len(problem.rows)


@subroutine
def solve(
    source: Source, view: View, problem: DualBatch, tol: float, rounds: Rounds, progress: Progress
) -> int:
    """Lower a feasible problem's gap to `tol`, with room for rounding. Return how that ended."""
    n, beta, split = len(problem.rows), problem.beta, _second_side(problem)
    steps = np.empty(n)
    while True:
        top, bottom = _ends(problem, 0, split)
        ceiling, floor = _ends(problem, split, n) if split < n else (top, bottom)
        gap, middles = (
            max(top - bottom, ceiling - floor),
            ((top + bottom) / 2, (ceiling + floor) / 2),
        )
        unit = max((middles[1] - middles[0]) / 2, gap) if problem.unit_margin else 1.0
        room = tol * unit - ALLOWANCE * view.precise_error * length(beta)
        error = view.error * progress.drift[0]
        if gap + ALLOWANCE * error <= room:
            return SOLVED
        # A margin under `tol` may be none at all, which is for the estimator to find out.
        hopeful = room > 0.3 * tol * unit and gap < np.inf and unit >= min(tol, 1.0)
        if not (hopeful and progress.rounds[0] < _MAX_ROUNDS):
            return FAILED
        if progress.values[0] <= 0:
            return UNFINISHED
        progress.rounds[0] += 1
        for v in range(n):
            steps[v] = beta[v]
        stale = gap <= max(0.85 * room, error)
        if stale:
            for v in range(n):
                problem.residual[v] = problem.target[v]
            progress.drift[0] = 0.0
        else:
            slopes = _centred_slopes(problem, split, middles)
            chosen = _choose(slopes[0], slopes[1], gap, n, rounds.violators)
            part, second = _subproblem(source, view, problem.rows, chosen, slopes, split)
            size, goal = len(chosen), max(0.7 * room, rounds.share * gap)
            count = solve_subproblem(problem, part, goal, 2000 + 20 * size, second)
            for v in range(n):
                steps[v] = beta[v] - steps[v]
            progress.values[0] -= size * (size + count)
        apply_steps(source, view, problem, steps, stale, progress)


@subroutine
def decision_values(
    source: Source, view: View, problem: DualBatch, columns: Array, tol: float
) -> Array:
    """Return a solved problem's decision values, to within `tol`. They may go on with padding."""
    slack, upper, lower = np.empty(len(problem.rows)), 0.0, 0.0
    for side in range(1 + problem.two_sided):
        lower = survey_side(0, problem, side, slack)[0]
        upper = upper if side else lower
    margin = (lower - upper) / 2 if problem.unit_margin else 1.0
    precise = ALLOWANCE * view.error * length(problem.beta) > tol * margin / 2
    values = weighted_sums(source, view, problem.rows, problem.beta, columns, precise)[0]
    for j in range(len(values)):
        values[j] = (values[j] + (upper + lower) / 2) / margin if margin > 0 else np.nan
    return values
