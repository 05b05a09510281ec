"""The method of multipliers, which reaches the hinge's exact minimum through smooth losses.

Each is a `pointwise.RoundedHinge`: steeper than the last, and shifted by the slopes that the last
ended with. Those slopes are the multipliers, ``alpha / C``.
"""

import math

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit

#: The steepness of the first rounded hinge, its growth from each to the next, and its limit.
STEEPNESS, _GROWTH, _MAX_STEEPNESS = 4.0, 4.0, 1e6
_ROUNDING = 1e-13  # A violation of the KKT conditions that is mere rounding.


@jit
def update_multipliers(
    multipliers: Array,
    signed: Array,
    shortfall: Array,
    steepness: float,
    penalty: float,
    tol: float,
) -> float:
    """Update in place, from each row's shortfall from its margin and the value of the penalty.

    Return the next steepness, or 0 if the true hinge's minimum is reached.
    """
    violation = losses = paired = 0.0
    for i in range(len(signed)):
        slope = min(max(multipliers[i] + steepness * shortfall[i], 0.0), 1.0)
        violation, multipliers[i] = max(violation, abs(slope - multipliers[i]) / steepness), slope
        losses += abs(signed[i]) * max(shortfall[i], 0.0)
        paired += abs(signed[i]) * slope * shortfall[i]
    # With a large C, a small violation can still be much of the objective.
    small_gap = losses - paired <= tol * (losses + penalty)
    if math.isfinite(paired) and ((violation <= tol and small_gap) or violation <= _ROUNDING):
        return 0.0
    return min(_GROWTH * steepness, _MAX_STEEPNESS)
