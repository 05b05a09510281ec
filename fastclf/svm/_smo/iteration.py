"""One compiled round of block SMO: choose a working set, compute its kernel, and solve it."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf.svm._smo.dual_problem import GROWTH_ROUNDS, MAX_BLOCK, DualBatch, SmoState
from fastclf.svm._smo.subproblem import Subproblem, solve_subproblem
from fastclf.svm._smo.working_set import (
    choose_worst,
    enlist,
    keep_previous,
    measure,
    shrink,
    slopes,
)

_EPSILON = float(np.finfo(np.float64).eps)
_FIRST_STEPS = 2000  # The most in a first round. It doubles five times, so rounds slow gradually.
_SHRINK_AFTER = 100  # Steps.
_SHRINK_MARGIN = 0.1  # How far outside the gap a variable must be, as a share of the gap.


class IterationLimits(NamedTuple):
    """When to stop, and when to shrink."""

    tol: float
    max_iter: int
    shrinking: bool
    share: float  #: What is left of the gap when a round stops working on its block.


@subroutine
def _gather(
    kernel: Kernel, rows: Rows, batch: DualBatch, variables: Array, middle: float
) -> Subproblem:
    n, size, like = len(variables), simd.padded(len(variables)), rows.norms
    gram, diagonal = simd.scratch(n * size, like), simd.scratch(n, like)
    gains, losses = simd.scratch(n, like), simd.scratch(n, like)
    members, starts = np.empty(size, np.int64), np.empty(size, np.int64)
    for t in range(size):
        members[t], starts[t] = batch.rows[variables[min(t, n - 1)]], t * size
    kernel_block(kernel, rows, members[:n], rows, members, gram, starts[:n])
    for t in range(size):
        gain, loss = slopes(batch, variables[t]) if t < n else (-np.inf, np.inf)
        gains[t], losses[t] = gain - middle, loss - middle
        diagonal[t] = gram[t * size + t] if t < n else 0.0
    return Subproblem(variables, gram, diagonal, gains, losses)


@inline
def _block_size(batch: DualBatch, state: SmoState, p: int) -> int:
    """Start small on a small problem, where the block's own kernel is the main cost; then grow."""
    small = 256 < batch.starts[p + 1] - batch.starts[p] < 3000
    return MAX_BLOCK >> max(0, 2 - state.rounds[p] // GROWTH_ROUNDS) if small else MAX_BLOCK


@subroutine
def _select(
    p: int, batch: DualBatch, state: SmoState, limits: IterationLimits
) -> tuple[Array, float]:
    """Record the gap. Return the next working set, empty if there is no need, and mid-gap."""
    active = state.active.items[state.active.begin[p] : state.active.end[p]]
    block, size = np.empty(_block_size(batch, state, p), np.int64), 0
    gains, losses = simd.scratch(len(active), batch.beta), simd.scratch(len(active), batch.beta)
    top, bottom = measure(batch, active, gains, losses)
    state.gaps[p] = gap = top - bottom
    if not limits.tol < gap < np.inf or state.iterations[p] >= limits.max_iter:
        return block[:0], 0.0
    state.rounds[p] += 1
    if len(active) <= len(block):
        return active, (top + bottom) / 2
    scores, worst = np.empty(len(gains), np.float32), np.empty(len(block), np.int64)
    for side, origin, scale in ((gains, bottom, 1 / gap), (losses, top, -1 / gap)):
        for t in range(0, len(side), simd.width(side)):
            simd.store(scores, t, (simd.load(side, t) - origin) * scale)
        wanted = len(block) // (2 if state.rounds[p] == 1 else 4)
        for t in range(choose_worst(scores, wanted, worst)):
            size = enlist(state, p, active[worst[t]], block, size)
    if limits.shrinking and state.iterations[p] >= _SHRINK_AFTER:
        margin = _SHRINK_MARGIN * gap
        shrink(state, p, gains, losses, bottom - margin, top + margin)
    return block[: keep_previous(batch, state, p, block, size)], (top + bottom) / 2


@parallel
def advance(
    p: int, kernel: Kernel, rows: Rows, batch: DualBatch, state: SmoState, limits: IterationLimits
) -> None:
    """Improve problem p on one working set, and list what moved. Residuals are left behind."""
    moved, steps = state.moved, state.steps
    moved.end[p] = moved.begin[p]
    variables, middle = _select(p, batch, state, limits)
    if len(variables) == 0:
        return
    block = _gather(kernel, rows, batch, variables, middle)
    noise = abs(middle)
    for t, v in enumerate(variables):
        steps[v] = -batch.beta[v]
        noise += abs(batch.beta[v] * block.diagonal[t])
    if state.gaps[p] < 2 * _EPSILON * noise:  # Float64 cannot resolve a smaller gap.
        return
    allowed = min(
        _FIRST_STEPS << min(state.rounds[p] - 1, 5), limits.max_iter - state.iterations[p]
    )
    # A block that holds the whole problem has no other variables to wait for.
    whole = len(variables) == batch.starts[p + 1] - batch.starts[p]
    tol = max(0.9 * limits.tol, (1e-4 if whole else limits.share) * state.gaps[p])
    state.iterations[p] += solve_subproblem(batch, block, tol, allowed)
    for v in variables:
        steps[v] += batch.beta[v]
        moved.items[moved.end[p]] = v
        moved.end[p] += steps[v] != 0
