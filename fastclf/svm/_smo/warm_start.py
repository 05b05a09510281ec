"""Restarts from a solution, after C has grown or some rows have been taken out."""

import math

import numpy as np

from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf.svm._smo.dual_problem import ROUNDING, DualBatch, DualSolutions
from fastclf.svm._smo.nu_start import side_mass
from fastclf.svm._smo.working_set import side_of


@inline
def _restore_sum(p: int, batch: DualBatch, side: int, wanted: float) -> None:
    """Clip a side's variables to their bounds, and bring their sum back to `wanted`."""
    beta, lower, upper = batch.beta, batch.lower, batch.upper
    excess, mass = -wanted, abs(wanted)
    for v in range(batch.starts[p], batch.starts[p + 1]):
        if side_of(batch, v) == side:
            beta[v] = min(max(beta[v], lower[v]), upper[v])
            excess, mass = excess + beta[v], max(mass, abs(beta[v]))
    grows = excess * wanted < 0
    # Free variables absorb the excess first: those at a bound are likely to stay there.
    for only_free in (True, False):
        for v in range(batch.starts[p], batch.starts[p + 1]):
            if abs(excess) <= ROUNDING * mass:
                return
            stop = upper[v] + lower[v] if grows else 0.0
            room, eligible = beta[v] - stop, lower[v] < beta[v] < upper[v] or not only_free
            if eligible and room * excess > 0 and side_of(batch, v) == side:
                if abs(room) <= abs(excess) + ROUNDING * mass:
                    beta[v], excess = stop, excess - room
                else:
                    beta[v], excess = beta[v] - excess, 0.0


@inline
def restore_sums(p: int, batch: DualBatch) -> None:
    """Do `make_feasible` for one problem."""
    mass = side_mass(batch, p) if batch.nu else 0.0
    for side in range(1 + batch.two_sided):
        _restore_sum(p, batch, side, -mass if side else mass)


@parallel
def _make_feasible(p: int, batch: DualBatch) -> None:
    restore_sums(p, batch)


def make_feasible(batch: DualBatch) -> None:
    """Clip each problem's beta to its bounds, and restore its sum, or that of each side."""
    _make_feasible(len(batch.starts) - 1, batch, cost=2 * len(batch.beta))


def raise_bounds(batch: DualBatch, solutions: DualSolutions, growth: float) -> None:
    """Multiply C in a solved batch. Where most alphas were held by C, they grow with it."""
    held = -solutions.objectives > (math.sqrt(growth) - 0.5) * solutions.squared_norms
    batch.lower[:] *= growth
    batch.upper[:] *= growth
    batch.rescale(np.where(held, growth, 1.0))
