"""One compiled round of block SMO: choose a working set, and solve it by pairs.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). The block's slopes are kept
in the kernel's precision, measured from the middle of the gap, so float32 resolves any gap.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.jit import inline, subroutine
from fastclf._core.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf.svm._dual import MAX_BLOCK, ROUNDING, Batch, Search
from fastclf.svm._working_set import choose_worst, enlist, keep_previous, measure, shrink, slopes

_EPSILON = float(np.finfo(np.float64).eps)
_STEPS_PER_ROUND = 50_000
_SHRINK_AFTER = 100  # Steps.
_SHRINK_MARGIN = 0.1  # How far outside the gap a variable must be, as a share of the gap.


class Limits(NamedTuple):
    """When to stop, and when to shrink."""

    tol: float
    max_iter: int
    shrinking: bool


class _Block(NamedTuple):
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
def _apply_pair(block: _Block, i: int, j: int, step: float) -> tuple[float, int, float]:
    """Update the slopes for a step from j to i. Return the best gain, its place, the least loss."""
    _, gram, _, gains, losses = block
    size = len(gains)
    top, bottom = simd.full(gains, -np.inf), simd.full(gains, np.inf)
    where = here = simd.lane_numbers(gains)
    for t in range(0, size, simd.width(gains)):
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
def _partner(block: _Block, i: int, gain: float, flat: float) -> int:
    """Find the variable whose pair with i lowers the objective most."""
    _, gram, diagonal, _, losses = block
    size = len(losses)
    best = simd.full(losses, -1.0)
    where = here = simd.lane_numbers(losses)
    for t in range(0, size, simd.width(losses)):
        slope = gain - simd.load(losses, t)
        curvature = simd.fma(
            simd.load(gram, i * size + t), -2.0, simd.load(diagonal, t) + diagonal[i]
        )
        score = simd.where(slope > 0.0, slope * slope / simd.maximum(curvature, flat), -1.0)
        where = simd.where(score > best, here, where)
        best = simd.maximum(score, best)
        here += simd.width(losses)
    return _position_of_best(best, where)[1]


@inline
def _move(batch: Batch, v: int, step: float, stop: float) -> bool:
    """Move a variable towards `stop`, and say whether it got there."""
    beta = batch.beta[v]
    arrived = abs(stop - beta - step) <= ROUNDING * (abs(beta) + abs(step))
    batch.beta[v] = stop if arrived else beta + step
    return arrived


@inline
def _take_step(batch: Batch, block: _Block, i: int, j: int, flat: float) -> float:
    """Raise variable i and lower j by the best common step, and return it."""
    variables, gram, diagonal, gains, losses = block
    u, v = variables[i], variables[j]
    # The epsilon term has a corner at zero, so a step stops there too.
    ceiling = 0.0 if batch.beta[u] < 0 else batch.upper[u]
    floor = 0.0 if batch.beta[v] > 0 else batch.lower[v]
    curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * gram[i * len(gains) + j]
    step = (np.float64(gains[i]) - losses[j]) / max(curvature, flat)
    step = min(step, ceiling - batch.beta[u], batch.beta[v] - floor)
    losses[i], gains[j] = gains[i], losses[j]
    if _move(batch, u, step, ceiling):
        gains[i] = gains[i] - 2 * batch.epsilon if ceiling < batch.upper[u] else -np.inf
    if _move(batch, v, -step, floor):
        losses[j] = losses[j] + 2 * batch.epsilon if floor > batch.lower[v] else np.inf
    return step


@inline
def _solve(batch: Batch, block: _Block, tol: float, max_iter: int) -> int:
    """Run SMO on a block until its gap is within `tol`, and return the number of steps."""
    flat = 0.0  # Stands in for a curvature that is zero or negative.
    for value in block.diagonal:
        flat = max(flat, 1e-14 * abs(value))
    flat = flat if flat > 0 else 1e-14
    i, j, step = 0, 0, 0.0
    for iteration in range(max_iter):
        gain, i, loss = _apply_pair(block, i, j, step)
        if not tol < gain - loss < np.inf:
            return iteration
        j = _partner(block, i, gain, flat)
        step = _take_step(batch, block, i, j, flat)
    return max_iter


@subroutine
def _gather(kernel: Kernel, rows: Rows, batch: Batch, variables: Array, middle: float) -> _Block:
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
    return _Block(variables, gram, diagonal, gains, losses)


@inline
def _block_size(batch: Batch, search: Search, p: int) -> int:
    """Start small on a small problem, where the block's own kernel is the main cost; then grow."""
    small = batch.starts[p + 1] - batch.starts[p] < 3000
    return MAX_BLOCK >> max(0, 2 - search.rounds[p] // 10) if small else MAX_BLOCK


@subroutine
def _select(p: int, batch: Batch, search: Search, limits: Limits) -> tuple[Array, float]:
    """Record the gap. Return the next working set, empty if there is no need, and mid-gap."""
    active = search.active.items[search.active.begin[p] : search.active.end[p]]
    block, size = np.empty(_block_size(batch, search, p), np.int64), 0
    gains, losses = simd.scratch(len(active), batch.beta), simd.scratch(len(active), batch.beta)
    top, bottom = measure(batch, active, gains, losses)
    search.gaps[p] = gap = top - bottom
    if not limits.tol < gap < np.inf or search.iterations[p] >= limits.max_iter:
        return block[:0], 0.0
    search.rounds[p] += 1
    if len(active) <= len(block):
        return active, (top + bottom) / 2
    scores, worst = np.empty(len(gains), np.float32), np.empty(len(block), np.int64)
    for side, origin, scale in ((gains, bottom, 1 / gap), (losses, top, -1 / gap)):
        for t in range(0, len(side), simd.width(side)):
            simd.store(scores, t, (simd.load(side, t) - origin) * scale)
        wanted = len(block) // (2 if search.rounds[p] == 1 else 4)
        for t in range(choose_worst(scores, wanted, worst)):
            size = enlist(search, p, active[worst[t]], block, size)
    if limits.shrinking and search.iterations[p] >= _SHRINK_AFTER:
        margin = _SHRINK_MARGIN * gap
        shrink(search, p, gains, losses, bottom - margin, top + margin)
    return block[: keep_previous(batch, search, p, block, size)], (top + bottom) / 2


@parallel
def advance(
    p: int, kernel: Kernel, rows: Rows, batch: Batch, search: Search, limits: Limits
) -> None:
    """Improve problem p on one working set, and list what moved. Residuals are left behind."""
    moved, steps = search.moved, search.steps
    moved.end[p] = moved.begin[p]
    variables, middle = _select(p, batch, search, limits)
    if len(variables) == 0:
        return
    block = _gather(kernel, rows, batch, variables, middle)
    noise = abs(middle)
    for t, v in enumerate(variables):
        steps[v] = -batch.beta[v]
        noise += abs(batch.beta[v] * block.diagonal[t])
    if search.gaps[p] < 2 * _EPSILON * noise:  # Float64 cannot resolve a smaller gap.
        return
    allowed = min(_STEPS_PER_ROUND, limits.max_iter - search.iterations[p])
    search.iterations[p] += _solve(
        batch, block, max(0.9 * limits.tol, 0.1 * search.gaps[p]), allowed
    )
    for v in variables:
        steps[v] += batch.beta[v]
        moved.items[moved.end[p]] = v
        moved.end[p] += steps[v] != 0
