"""Bounds on the gain that a step may have missed.

A small step proves nothing along a direction whose curvature is tiny beside the Hessian's
diagonal, as between two nearly equal columns. Damping shortens the step there, and conjugate
gradients and coordinate descent come to it last. The slope that the step leaves gives it away.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linear.newton.problem import Iterate, Penalty, StepTarget

#: Of the diagonal. Along a flatter direction, the columns count as exactly collinear.
_LEAST_CURVATURE = 1e-18
L1_SLACK = 1e-2  # A slope under this share of the L1 penalty gains about its square.


class LeastCurvature(NamedTuple):
    """The least curvature that the objective has along the coefficients."""

    diagonal: Array  #: The Hessian's, in the shape of `theta`.
    l2: float

    def gain(self, slopes: Array) -> float:
        """Return the most that can be gained where the coefficients have these slopes."""
        least = self.l2 + _LEAST_CURVATURE * self.diagonal[:-1]
        return float(np.vdot(slopes[:-1], slopes[:-1] / np.where(least > 0, least, np.inf))) / 2


def l1_violation(point: Iterate, penalty: Penalty, target: StepTarget) -> float:
    """Return the largest entry of the smallest subgradient, or 0 if it hides too little."""
    w, slopes = point.theta[:-1], point.gradient[:-1]
    least = np.where(w == 0, abs(slopes) - penalty.l1, abs(slopes + penalty.l1 * np.sign(w)))
    least = np.maximum(least, 0)
    largest = float(least.max())
    if largest <= L1_SLACK * penalty.l1 or np.vdot(least, least) <= 2 * penalty.l2 * target.missed:
        return 0.0
    return largest
