"""A start for the problems with `nu`, where ``beta = 0`` is not feasible.

At the optimum, most variables are at a bound: on each side, those whose residuals pull hardest. A
solution on a sample of the rows ranks nearly all of them rightly, so that few are left to move.
"""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.svm._smo.dual_problem import ROUNDING, DualBatch

#: A sample keeps one row in so many.
THINNING = 8
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly, whatever period the rows have.


@inline
def _reach(batch: DualBatch, v: int, sign: float) -> float:
    """Return how far a variable's box goes to one side of zero."""
    return batch.upper[v] if sign > 0 else -batch.lower[v]


@inline
def side_mass(batch: DualBatch, p: int) -> float:
    """Return what ``|beta|`` sums to on each side of a problem with `nu`."""
    above = below = 0.0
    for v in range(batch.starts[p], batch.starts[p + 1]):
        above, below = above + batch.upper[v], below - batch.lower[v]
    mass = batch.nu * (above + below)
    # Holding rows out can leave a class a little too small for `nu`.
    return min(mass / 2, min(above, below)) if batch.two_sided else mass


@inline
def _threshold(keys: Array, masses: Array, n: int, wanted: float) -> tuple[float, float]:
    """Find the key at which the masses, from the top down, reach `wanted`; and what it must add."""
    pivot = np.inf
    while n:
        pivot, above, tied, kept = keys[n // 2], 0.0, 0.0, 0
        for t in range(n):
            above += masses[t] if keys[t] > pivot else 0.0
            tied += masses[t] if keys[t] == pivot else 0.0
        if above <= wanted <= above + tied:
            return pivot, wanted - above
        sign = 1.0 if above > wanted else -1.0
        wanted -= 0.0 if above > wanted else above + tied
        for t in range(n):
            keys[kept], masses[kept] = keys[t], masses[t]
            kept += sign * keys[t] > sign * pivot
        n = kept
    return pivot, np.inf  # Rounding left a trace of `wanted` over.


@subroutine
def fill_problem(p: int, batch: DualBatch) -> None:
    """Do `fill_by_rank` for one problem."""
    first, stop, mass = batch.starts[p], batch.starts[p + 1], side_mass(batch, p)
    keys, masses = np.empty(stop - first), np.empty(stop - first)
    for side in range(1 + batch.two_sided):
        sign, n = 1.0 - 2 * side, 0
        for v in range(first, stop):
            keys[n], masses[n] = sign * batch.residual[v], _reach(batch, v, sign)
            n += masses[n] > 0
        pivot, left = _threshold(keys, masses, n, mass)
        for v in range(first, stop):
            key, reach = sign * batch.residual[v], _reach(batch, v, sign)
            if key > pivot:
                batch.beta[v] += sign * reach
            elif key == pivot and left > ROUNDING * mass:
                batch.beta[v] += sign * (reach if reach <= left + ROUNDING * mass else left)
                left -= reach


@parallel
def _fill_by_rank(p: int, batch: DualBatch) -> None:
    fill_problem(p, batch)


def fill_by_rank(batch: DualBatch) -> None:
    """From ``beta = 0``, take variables to their bounds until each side has its sum."""
    _fill_by_rank(len(batch.starts) - 1, batch, cost=20 * len(batch.beta))


def sample(batch: DualBatch, level: int) -> tuple[DualBatch, Array]:
    """Return the problems on a sample of their rows, and the variables that it keeps.

    Each `level`, from 1, thins the one before. Each side's bounds grow to make up for the rest,
    so the decision values keep their scale.
    """
    movable = batch.lower < batch.upper
    chosen = batch.rows * _GOLDEN % 1 < THINNING**-level
    for side in (batch.upper > 0, batch.lower < 0):  # At least one variable from each.
        items, begin, end = batch.lists(side)
        chosen[items[begin[begin < end]]] = True
    kept, begin, _ = batch.lists(chosen & movable)
    starts, boxes = np.append(begin, len(kept)), (batch.lower[kept], batch.upper[kept])
    small = batch.like(DualBatch.at_zero(starts, batch.rows[kept], batch.target[kept], *boxes))
    small.upper[:] *= small.spread(batch.sums(batch.upper) / small.sums(small.upper))
    if batch.two_sided:
        small.lower[:] *= small.spread(batch.sums(batch.lower) / small.sums(small.lower))
    return small, kept
