"""The constant function, for a regression whose search was lost in rounding.

SMO lowers the dual objective, but on the way its function can be far from the targets. If float64
stops it there, a constant is the better model. Each batch here is one problem, whose targets have
had their median taken off.
"""

import numpy as np

from fastclf.svm._smo.certificate import summarise
from fastclf.svm._smo.dual_problem import DualBatch, DualSolutions
from fastclf.svm._smo.solver import SmoSolver


def met_rounding(solver: SmoSolver, solved: DualSolutions) -> bool:
    """Say whether a search ended short of `tol`, though within the user's limits."""
    settings = solver.settings
    short = solved.gaps[0] > settings.tol and solved.iterations[0] < settings.max_iter
    return bool(short and not settings.out_of_time)


def is_worse_than_flat(batch: DualBatch, solved: DualSolutions) -> bool:
    """Say whether a function is far from optimal, and misses the targets by more than 0 does."""
    errors = abs(np.array([batch.residual - solved.intercepts[0], batch.target]))
    own, flat = (errors - batch.epsilon).clip(0) @ (batch.upper - batch.lower)
    return bool(solved.gaps[0] > batch.target_size and own > flat)


def flatten(batch: DualBatch, solved: DualSolutions) -> DualSolutions:
    """Put a problem without `nu` back at zero, and return that in place of `solved`."""
    batch.beta[:], batch.residual[:] = 0.0, batch.target
    totals = summarise(batch)[1]
    totals[0] = 0.0
    return DualSolutions.of(batch, totals, solved.iterations, {})
