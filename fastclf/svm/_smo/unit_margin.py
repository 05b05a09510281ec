"""What `NuSVC` adds to the solver: the margin is found with the solution, and then scaled to 1.

The result is that of `SVC` with ``C = 1 / margin``, and its gap is in the same units.
"""

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._smo.dual_problem import DualBatch, SmoState

# The search for a margin may take so many times the steps of LIBSVM's test, plus a head start.
# A margin that can be resolved tends to show within twice those steps.
_UNTIL_SEEN, _ONCE_SEEN = 3, 50
_HEAD_START, _HEAD_START_EACH = 3000, 3


class MarginSearch:
    """Gives up on margins that are absent, or too thin to find.

    The search then settles for LIBSVM's test, which is of the gap with weights for bounds.
    """

    def __init__(self, batch: DualBatch, state: SmoState, tol: float) -> None:
        self._state, self._tol = state, tol
        self._weights = batch.sums(batch.upper - batch.lower) / batch.sizes
        self._head_start = _HEAD_START + _HEAD_START_EACH * batch.sizes
        self._passed_at = np.full(len(state.gaps), np.inf)
        self._patience = np.full(len(state.gaps), _UNTIL_SEEN)

    def review(self) -> None:
        """Take note of a round."""
        state = self._state
        self._patience[state.units > np.maximum(state.gaps, state.least_units)] = _ONCE_SEEN
        passed = state.gaps <= self._tol * self._weights
        np.minimum(self._passed_at, state.iterations, out=self._passed_at, where=passed)
        late = state.iterations > self._patience * (self._passed_at + self._head_start)
        state.least_units[late] = self._weights[late]


def units(batch: DualBatch, totals: Array) -> Array:
    """Return what each problem's values will be divided by. `totals` are those of `survey`."""
    if not batch.unit_margin:
        return np.ones(totals.shape[1])
    found = np.maximum(abs(totals[4]), totals[1])  # A margin under the gap means nothing yet.
    return np.where((found > 1e-150) & (found < np.inf), found, 1.0)


def normalise(batch: DualBatch, totals: Array) -> None:
    """Scale solved problems and their totals. What a margin still lacks of 1 adds to the gap.

    An indefinite kernel can make a margin negative. As in LIBSVM, the function then changes sign.
    """
    sizes = units(batch, totals)
    scales = np.where(totals[4] < -totals[1], -sizes, sizes)
    divisors = batch.spread(scales)
    ends = batch.lower / divisors, batch.upper / divisors
    batch.lower[:], batch.upper[:] = np.minimum(*ends), np.maximum(*ends)
    batch.beta[:] /= divisors
    batch.residual[:] /= divisors
    totals[0] /= scales
    totals[1:] /= sizes
    totals[2:4] /= sizes
    totals[1] += 1 - totals[4]
