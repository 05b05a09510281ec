"""Compiled loops that measure KKT violations, shrink, and choose the next working set."""

from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf.svm._smo.dual_problem import SHRUNK, DualBatch, SmoState

_BISECTIONS = 22  # Of a threshold between 0 and 1, to 2.4e-7. Closer scores count as tied.


@inline
def slopes(batch: DualBatch, v: int) -> tuple[float, float]:
    """Return the gain of raising a variable and the loss of lowering it; infinite at a bound."""
    beta, residual = simd.item(batch.beta, v), simd.item(batch.residual, v)
    gain = residual - (batch.epsilon if beta >= 0 else -batch.epsilon)
    loss = residual - (batch.epsilon if beta > 0 else -batch.epsilon)
    return (
        gain if beta < simd.item(batch.upper, v) else -np.inf,
        loss if beta > simd.item(batch.lower, v) else np.inf,
    )


@inline
def side_of(batch: DualBatch, v: int) -> int:
    """Return 1 for a variable on the lower side of a two-sided problem, and 0 for any other."""
    return np.int64(batch.two_sided & (simd.item(batch.lower, v) < 0))  # type: ignore[return-value]


@inline
def closed(top: float, bottom: float) -> tuple[float, float]:
    """Close the range of a side's intercept. It is open if all its variables are at one bound."""
    return top if top > -np.inf else bottom, bottom if bottom < np.inf else top


@inline
def measure(
    batch: DualBatch, variables: Array, side: int, gains: Array, losses: Array
) -> tuple[float, float]:
    """Fill in the slopes of those variables on a side. Return the best gain and the least loss."""
    for t in range(len(variables)):
        gain, loss = slopes(batch, variables[t])
        own = side_of(batch, variables[t]) == side
        gains[t], losses[t] = gain if own else -np.inf, loss if own else np.inf
    for t in range(len(variables), len(gains)):
        gains[t], losses[t] = -np.inf, np.inf
    top, bottom = simd.full(gains, -np.inf), simd.full(gains, np.inf)
    for t in range(0, len(gains), simd.width(gains)):
        top = simd.maximum(simd.load(gains, t), top)
        bottom = simd.minimum(simd.load(losses, t), bottom)
    return closed(simd.largest(top), simd.smallest(bottom))


@inline
def _count_above(scores: Array, threshold: float) -> int:
    count = 0
    for t in range(0, len(scores), simd.width(scores)):
        count += simd.count_bits(simd.bits(simd.load(scores, t) > threshold))
    return count


@inline
def choose_worst(scores: Array, wanted: int, chosen: Array) -> int:
    """Write the positions of about `wanted` of the highest scores in (0, 1]; return how many.

    Bisecting on a threshold takes a few vector passes, where a heap would mispredict throughout.
    """
    low, high, above_low, above_high = 0.0, 1.001, _count_above(scores, 0.0), 0
    if above_low <= wanted:
        high, above_high = low, above_low
    for _ in range(_BISECTIONS):
        if above_high == above_low or 5 * above_high >= 4 * wanted:
            low, above_low = high, above_high
            break
        middle = (low + high) / 2
        above = _count_above(scores, middle)
        if above > wanted:
            low, above_low = middle, above
        else:
            high, above_high = middle, above
    # Scores between the two thresholds are tied, as all are at first. Take an even spread of them.
    ties, room, credit, count = above_low - above_high, wanted - above_high, 0, 0
    for t in range(0, len(scores), simd.width(scores)):
        vector = simd.load(scores, t)
        candidates, certain = simd.bits(vector > low), simd.bits(vector > high)
        while candidates:
            i = simd.lowest_bit(candidates)
            candidates &= candidates - 1
            if not certain >> i & 1:
                credit += room
                if credit < ties:
                    continue
                credit -= ties
            chosen[count] = t + i
            count += 1
    return count


@inline
def shrink(
    state: SmoState, p: int, gains: Array, losses: Array, ends: Array, margin: float
) -> None:
    """Set aside the variables whose slopes lie over `margin` outside the `ends` of their side.

    Each array has a line for each side, where the other side's slopes are infinite.
    """
    items, begin, last = state.active.items, state.active.begin[p], len(gains) - 1
    low, high = min(ends[0, 0], ends[0, 1]) - margin, max(ends[0, 0], ends[0, 1]) + margin
    floor = min(ends[last, 0], ends[last, 1]) - margin
    ceiling = max(ends[last, 0], ends[last, 1]) + margin
    kept = begin
    for t in range(state.active.end[p] - begin):
        v = items[begin + t]
        idle = (gains[0, t] < low) & (losses[0, t] > high)
        idle &= (gains[last, t] < floor) & (losses[last, t] > ceiling)
        state.marks[v] = SHRUNK if idle else state.marks[v]
        items[kept] = v
        kept += not idle
    state.active.end[p] = kept


@inline
def enlist(state: SmoState, p: int, v: int, block: Array, size: int) -> int:
    """Add a variable to the block unless it is shrunk or already there; return the new size."""
    if state.marks[v] == state.rounds[p] or state.marks[v] == SHRUNK or size == len(block):
        return size
    state.marks[v] = state.rounds[p]
    block[size] = v
    return size + 1


@inline
def keep_previous(batch: DualBatch, state: SmoState, p: int, block: Array, size: int) -> int:
    """Fill the block from the last one, free variables first, and remember it.

    Without this overlap, successive blocks undo each other's work.
    """
    previous: Any = state.blocks[p]
    for only_free in (True, False):
        for v in previous:
            if v < 0:
                break
            beta = batch.beta[v]
            if not only_free or (beta != 0 and batch.lower[v] < beta < batch.upper[v]):
                size = enlist(state, p, v, block, size)
    for t in range(len(previous)):
        previous[t] = block[t] if t < size else -1
    return size


@inline
def survey_side(p: int, batch: DualBatch, side: int, slack: Array) -> tuple[float, float]:
    """Return a side's intercept and gap. Fill in its variables' `slack`."""
    top, bottom, free_sum, free_count = -np.inf, np.inf, 0.0, 0
    for v in range(batch.starts[p], batch.starts[p + 1]):
        if side_of(batch, v) == side:
            gain, loss = slopes(batch, v)
            top, bottom = max(top, gain), min(bottom, loss)
            if gain == loss and batch.beta[v] != 0:
                free_sum, free_count = free_sum + gain, free_count + 1
    top, bottom = closed(top, bottom)
    for v in range(batch.starts[p], batch.starts[p + 1]):
        if side_of(batch, v) == side:
            gain, loss = slopes(batch, v)
            slack[v] = min(top - gain, loss - bottom)
    return free_sum / free_count if free_count else (top + bottom) / 2, top - bottom


@parallel
def survey(p: int, batch: DualBatch, slack: Array, totals: Array) -> None:
    """Sum up a problem over all its variables, shrunk or not.

    `totals[:, p]` gets the intercept, the gap, the objective, ``|w|^2``, and how far the sides'
    own intercepts lie from that one: the margin that `nu` leads to, or minus the tube's radius.
    `slack` gets how far each variable is from being one of the two that define its side's gap.
    """
    upper = lower = gap = objective = norm = 0.0
    for side in range(1 + batch.two_sided):
        lower, own_gap = survey_side(p, batch, side, slack)
        upper, gap = upper if side else lower, max(own_gap, gap)
    for v in range(batch.starts[p], batch.starts[p + 1]):
        beta = batch.beta[v]
        if beta != 0:
            fitted = batch.target[v] - batch.residual[v]
            norm += beta * fitted
            objective += beta * (fitted / 2 - batch.target[v]) + batch.epsilon * abs(beta)
    totals[0, p], totals[4, p] = (upper + lower) / 2, (lower - upper) / 2
    totals[1, p], totals[2, p], totals[3, p] = gap, objective, norm
