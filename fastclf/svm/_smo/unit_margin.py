"""What `NuSVC` adds to the solver: the margin is found with the solution, and then scaled to 1.

The result is that of `SVC` with ``C = 1 / margin``, and its gap is in the same units.
"""

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._smo.dual_problem import DualBatch


def units(batch: DualBatch, totals: Array) -> Array:
    """Return what each problem's values will be divided by. `totals` are those of `survey`."""
    if not batch.unit_margin:
        return np.ones(totals.shape[1])
    found = np.maximum(abs(totals[4]), totals[1])  # A margin under the gap means nothing yet.
    return np.where((found > 1e-150) & (found < np.inf), found, 1.0)


def normalise(batch: DualBatch, totals: Array) -> None:
    """Scale solved problems and their totals. What a margin still lacks of 1 adds to the gap."""
    scales = units(batch, totals)
    divisors = batch.spread(scales)
    for array in (batch.lower, batch.upper, batch.beta, batch.residual):
        array /= divisors
    totals /= scales
    totals[2:4] /= scales
    totals[1] += 1 - totals[4]
