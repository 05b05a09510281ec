"""One compiled round of block SMO: choose a working set, compute its kernel, and solve it."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.tile import mirror
from fastclf.svm._smo.dual_problem import (
    ACTIVE_PER_PLACE,
    BLOCK,
    GROWTH_ROUNDS,
    DualBatch,
    SmoState,
    WorkingSets,
)
from fastclf.svm._smo.subproblem import Subproblem, solve_subproblem
from fastclf.svm._smo.working_set import (
    choose_worst,
    enlist,
    keep_previous,
    measure,
    shrink,
    side_of,
    slopes,
)

_EPSILON = float(np.finfo(np.float64).eps)
_FIRST_STEPS = 2000  # The most in a first round. It doubles five times, so rounds slow gradually.
#: The variables of a working set that are kept free of a proposal, for the worst violators.
RESERVED = 16
#: The columns of a working set's kernel that are computed together: whole panels.
STRIP = simd.MAX_WIDTH
_PLACES_PER_MOVE = 5
_SHRINK_AFTER = 100  # Steps.
_SHRINK_MARGIN = 0.1  # How far outside the gap a variable must be, as a share of the gap.


class IterationLimits(NamedTuple):
    """When to stop, and when to shrink."""

    tol: float
    max_iter: int
    shrinking: bool
    share: float  #: What is left of the gap when a round stops working on its block.
    first_block: int  #: The size of a small problem's working set at first.
    largest_block: int
    nearby: bool  #: Whether `regions` proposes working sets, once a problem `takes_proposals`.


@inline
def _lay_out(batch: DualBatch, variables: Array, laid_out: Array) -> tuple[int, int]:
    """Put each side in whole vectors of its own, with -1 between. Return the last one's ends."""
    size = split = 0
    for side in range(1 + batch.two_sided):
        split = simd.padded(size)
        for t in range(size, split):
            laid_out[t] = -1
        size = split
        for v in variables:
            if side_of(batch, v) == side:
                laid_out[size], size = v, size + 1
    return split, size


@inline
def full_block(state: SmoState, p: int, limits: IterationLimits) -> int:
    """Size a working set. A larger one takes fewer rounds, and so fewer scans of the variables.

    That repays its kernel if there are many to scan, and if a good part of the last one moved.
    """
    active = state.active.end[p] - state.active.begin[p]
    moved = state.moved.end[p] - state.moved.begin[p]
    size = min(active // ACTIVE_PER_PLACE, _PLACES_PER_MOVE * moved, limits.largest_block)
    return max(BLOCK, size - size % STRIP)


@inline
def _block_size(batch: DualBatch, state: SmoState, p: int, limits: IterationLimits) -> int:
    """Start small on a small problem, where the block's own kernel is the main cost; then grow."""
    small = 256 < batch.starts[p + 1] - batch.starts[p] < 3000
    grown = limits.first_block << min(state.rounds[p] // GROWTH_ROUNDS, 4)
    return min(grown, BLOCK) if small else full_block(state, p, limits)


@inline
def takes_proposals(state: SmoState, p: int) -> bool:
    """Say whether a problem is past its first rounds, which are best spread over all its rows."""
    return state.rounds[p] >= GROWTH_ROUNDS


@subroutine
def _choose(
    p: int, state: SmoState, gains: Array, losses: Array, ends: Array, block: Array, room: int
) -> int:
    """Start a working set with up to `room` of the worst violators, and return its size."""
    active, size = state.active.items[state.active.begin[p] :], 0
    scores, worst = np.empty(gains.shape[1], np.float32), np.empty(len(block), np.int64)
    wanted = room // 2 // len(ends)
    for side in range(len(ends)):
        top, bottom = ends[side, 0], ends[side, 1]
        # A side that is solved still sends those nearest to it: the other's steps will unsettle it.
        widening = (state.gaps[p] - (top - bottom)) / 2
        top, bottom, scale = top + widening, bottom - widening, 1 / state.gaps[p]
        for values, origin, factor in ((gains[side], bottom, scale), (losses[side], top, -scale)):
            for t in range(0, len(values), simd.width(values)):
                simd.store(scores, t, (simd.load(values, t) - origin) * factor)
            for t in range(choose_worst(scores, wanted, worst)):
                size = enlist(state, p, active[worst[t]], block, size)
    return size


@subroutine
def _select(
    p: int, batch: DualBatch, state: SmoState, limits: IterationLimits
) -> tuple[Array, tuple[float, float]]:
    """Record the gap. Return the next working set, empty if there is no need, and each mid-gap."""
    active = state.active.items[state.active.begin[p] : state.active.end[p]]
    proposed = limits.nearby and takes_proposals(state, p)
    length = full_block(state, p, limits) if proposed else _block_size(batch, state, p, limits)
    block, ends = np.empty(length, np.int64), np.empty((2, 2))
    shape, gap = (1 + batch.two_sided, simd.padded(len(active))), -np.inf
    gains, losses = np.empty(shape), np.empty(shape)
    for side in range(len(gains)):
        top, bottom = measure(batch, active, side, gains[side], losses[side])
        ends[side, 0] = ends[1, 0] = top
        ends[side, 1] = ends[1, 1] = bottom
        gap = max(top - bottom, gap)
    middles = (ends[0, 0] + ends[0, 1]) / 2, (ends[1, 0] + ends[1, 1]) / 2
    state.gaps[p] = gap
    if batch.unit_margin:  # The gap says by how much the margin could be overstated.
        state.units[p] = max(abs(middles[1] - middles[0]) / 2 - gap, state.least_units[p])
    if not limits.tol * state.units[p] < gap < np.inf or state.iterations[p] >= limits.max_iter:
        return block[:0], middles
    state.rounds[p] += 1
    if len(active) <= len(block):
        return active, middles
    room = RESERVED if proposed else length if state.rounds[p] == 1 else length // 2
    size = _choose(p, state, gains, losses, ends[: len(gains)], block, room)
    if limits.shrinking and state.iterations[p] >= _SHRINK_AFTER:
        shrink(state, p, gains, losses, ends, _SHRINK_MARGIN * gap)
    return block[: keep_previous(batch, state, p, block, size)], middles


@parallel
def select(p: int, batch: DualBatch, state: SmoState, limits: IterationLimits) -> None:
    """Record problem p's gap, and lay out its next working set if it needs one."""
    chosen = state.chosen
    variables, (chosen.middles[p, 0], chosen.middles[p, 1]) = _select(p, batch, state, limits)
    chosen.splits[p], chosen.sizes[p] = _lay_out(batch, variables, chosen.variables[p])
    state.moved.end[p] = state.moved.begin[p]


@subroutine
def _fill_strips(
    kernel: Kernel,
    rows: Rows,
    batch: DualBatch,
    variables: Array,
    ends: tuple[int, int],
    gram: Array,
) -> None:
    """Compute strips of a working set's kernel from the diagonal down, and mirror them."""
    size, side = simd.padded(len(variables)), simd.width(gram) // 2
    members, starts = np.empty(size, np.int64), np.empty(size, np.int64)
    for t in range(size):
        v = variables[t] if t < len(variables) else -1
        members[t], starts[t] = max(batch.rows[v], 0) if v >= 0 else members[t - 1], t * size
    for first in range(ends[0], ends[1], STRIP):
        stop = first + STRIP
        below, columns = members[first:], members[first:stop]
        kernel_block(kernel, rows, below, rows, columns, gram[first:], starts[first:])
        for i in range(stop, size, side):
            for j in range(first, stop, side):
                mirror(gram, size, i * size + j, j * size + i)


@parallel
def fill_grams(
    task: int, kernel: Kernel, rows: Rows, batch: DualBatch, chosen: WorkingSets, grams: Array
) -> None:
    """Compute the working sets' kernels ahead of `advance`, a strip to a task."""
    strip, p = divmod(task, len(grams))
    variables, first = chosen.variables[p, : chosen.sizes[p]], strip * STRIP
    if first < len(variables):
        _fill_strips(kernel, rows, batch, variables, (first, first + 1), grams[p])


@subroutine
def _gather(batch: DualBatch, variables: Array, middles: Array, gram: Array) -> Subproblem:
    n, size = len(variables), simd.padded(len(variables))
    diagonal, gains, losses = simd.scratch(n, gram), simd.scratch(n, gram), simd.scratch(n, gram)
    for t in range(size):
        v = variables[t] if t < n else -1
        gain, loss = slopes(batch, v) if v >= 0 else (-np.inf, np.inf)
        middle = middles[side_of(batch, max(v, 0))]
        gains[t], losses[t] = gain - middle, loss - middle
        if v >= 0 and batch.rows[v] < 0:  # A reservoir: see `regions`.
            for u in range(n):
                gram[t * size + u] = gram[u * size + t] = 0.0
        diagonal[t] = gram[t * size + t] if t < n else 0.0
    return Subproblem(variables, gram, diagonal, gains, losses)


@parallel
def advance(
    p: int,
    kernel: Kernel,
    rows: Rows,
    batch: DualBatch,
    state: SmoState,
    limits: IterationLimits,
    grams: Array,
) -> None:
    """Improve problem p on its working set, and list what moved. Residuals are left behind.

    `grams` is empty, or has been through `fill_grams`.
    """
    moved, steps, chosen = state.moved, state.steps, state.chosen
    variables, middles, count = chosen.variables[p, : chosen.sizes[p]], chosen.middles[p], 0
    if len(variables) == 0:
        return
    gram = grams[p] if len(grams) else simd.scratch(simd.padded(len(variables)) ** 2, grams)
    if not len(grams):
        _fill_strips(kernel, rows, batch, variables, (0, len(variables)), gram)
    block, noise = _gather(batch, variables, middles, gram), max(abs(middles[0]), abs(middles[1]))
    for t, v in enumerate(variables):
        if v >= 0:
            steps[v], count = -batch.beta[v], count + 1
            noise += abs(batch.beta[v] * block.diagonal[t])
    if state.gaps[p] < 2 * _EPSILON * noise:  # Float64 cannot resolve a smaller gap.
        return
    allowed = min(
        _FIRST_STEPS << min(state.rounds[p] - 1, 5), limits.max_iter - state.iterations[p]
    )
    # A block that holds the whole problem has no other variables to wait for.
    whole = count == batch.starts[p + 1] - batch.starts[p]
    goal = 0.9 * limits.tol * state.units[p]
    tol = max(goal, (1e-4 if whole else limits.share) * state.gaps[p])
    state.iterations[p] += solve_subproblem(batch, block, tol, allowed, chosen.splits[p])
    for v in variables:
        if v >= 0:
            steps[v] += batch.beta[v]
            moved.items[moved.end[p]] = v
            moved.end[p] += steps[v] != 0
