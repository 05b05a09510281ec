"""Proposes a working set of rows that lie close together, round the worst violator.

With a local kernel, a step disturbs mostly its neighbours. If they are in the working set, they
settle that at once, and far fewer rounds are needed.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf.svm._smo.dual_problem import BLOCK, DualBatch, SmoState
from fastclf.svm._smo.iteration import RESERVED, IterationLimits, full_block, takes_proposals
from fastclf.svm._smo.working_set import choose_worst, slopes

_WORTH_A_PLACE = 0.1  # The least violation of a variable at a bound, as a share of the gap.


@inline
def _squared_distance(X: Array, a: int, b: int) -> float:
    d, sums = X.shape[1], simd.full(X, 0.0)
    for j in range(0, d, simd.width(X)):
        offset = simd.load(X, a * d + j, d - j) - simd.load(X, b * d + j, d - j)
        sums = simd.fma(offset, offset, sums)
    return simd.total(sums)


@parallel
def propose(
    p: int, X: Array, gamma: float, batch: DualBatch, state: SmoState, limits: IterationLimits
) -> None:
    """Leave a proposal as region p's previous working set. Its last variable is its reservoir."""
    active = state.active.items[state.active.begin[p] : state.active.end[p]]
    reservoir = batch.starts[p + 1] - 1
    if len(active) <= BLOCK or not takes_proposals(state, p) or state.gaps[p] <= limits.tol:
        return
    level, least = slopes(batch, reservoir)[0], _WORTH_A_PLACE * state.gaps[p]
    candidates, n, seed, worst = np.empty(len(active), np.int64), 0, active[0], -np.inf
    for v in active[: len(active) - (active[-1] == reservoir)]:
        gain, loss = slopes(batch, v)
        violation = max(gain - level, level - loss)
        if violation > worst:
            seed, worst = v, violation
        candidates[n] = v
        n += (gain == loss) | (violation > least)
    closeness, block = np.empty(simd.padded(n), np.float32), state.blocks[p]
    for t in range(len(closeness)):
        squared = (
            _squared_distance(X, batch.rows[candidates[t]], batch.rows[seed]) if t < n else np.inf
        )
        closeness[t] = 1 / (1 + gamma * squared)
    size = choose_worst(closeness, full_block(state, p, limits) - RESERVED - 1, block)
    for t in range(size):
        block[t] = candidates[block[t]]
    block[size], block[size + 1] = reservoir, -1
