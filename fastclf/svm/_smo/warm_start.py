"""Restarts from a solution, after C has grown or some rows have been taken out."""

import math

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf.svm._smo.dual_problem import ROUNDING, DualBatch, DualSolutions


@parallel
def _make_feasible(p: int, batch: DualBatch) -> None:
    beta, lower, upper = batch.beta, batch.lower, batch.upper
    excess = mass = 0.0
    for v in range(batch.starts[p], batch.starts[p + 1]):
        beta[v] = min(max(beta[v], lower[v]), upper[v])
        excess, mass = excess + beta[v], max(mass, abs(beta[v]))
    # Free variables absorb the excess first: those at a bound are likely to stay there.
    for only_free in (True, False):
        for v in range(batch.starts[p], batch.starts[p + 1]):
            if abs(excess) <= ROUNDING * mass:
                return
            if beta[v] * excess > 0 and (lower[v] < beta[v] < upper[v] or not only_free):
                step = beta[v] if abs(beta[v]) <= abs(excess) + ROUNDING * mass else excess
                beta[v], excess = beta[v] - step, excess - step


def make_feasible(batch: DualBatch) -> None:
    """Clip each classification problem's beta to its bounds, and bring its sum back to zero."""
    _make_feasible(len(batch.starts) - 1, batch, cost=2 * len(batch.beta))


def without_rows(full: DualBatch, places: Array, held_out: Array, fitted: Array) -> DualBatch:
    """Copy one solved problem for each line of `held_out`, with those rows fixed at zero.

    `places` gives the variable of each held-out row, or -1 if the problem lacks it. Every copy ends
    with its held-out rows once more, to follow their ``K beta``, which is now `fitted`.
    """
    (count, p), size = held_out.shape, len(full.beta)

    def copies(own: Array, watchers: Array | float) -> Array:
        table = np.empty((count, size + p), own.dtype)
        table[:, :size], table[:, size:] = own, watchers
        return table.ravel()

    batch = DualBatch(
        starts=np.arange(count + 1) * (size + p),
        rows=copies(full.rows, held_out),
        target=copies(full.target, 0.0),
        lower=copies(full.lower, 0.0),
        upper=copies(full.upper, 0.0),
        beta=copies(full.beta, 0.0),
        residual=copies(full.residual, -fitted),
        epsilon=0.0,
    )
    removed = (batch.starts[:-1, None] + places)[places >= 0]
    batch.lower[removed] = batch.upper[removed] = 0.0
    return batch


def raise_bounds(batch: DualBatch, solutions: DualSolutions, growth: float) -> None:
    """Multiply C in a solved batch. Where most alphas were held by C, they grow with it."""
    held = -solutions.objectives > (math.sqrt(growth) - 0.5) * solutions.squared_norms
    batch.lower[:] *= growth
    batch.upper[:] *= growth
    batch.rescale(np.where(held, growth, 1.0))
