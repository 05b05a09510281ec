"""Linear support vector regression, as a classifier's problem in which each row comes twice.

``max(0, |y - f| - epsilon)`` is the hinge of a positive row with the margin ``y - epsilon``, plus
that of a negative one with the margin ``-y - epsilon``. At most one is not 0, so squares add too.
"""

import numpy as np

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._linear.newton.driver import Solution
from fastclf.svm._linear.solver import LinearSettings, make_design, solve_group

_SAMPLE = 2000  # Targets from which to judge their level and spread. Neither changes the minimum.


def _middle(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])  # `np.median` is a tenth of a small fit.


def _level_and_spread(y: Array) -> tuple[float, float]:
    sample = y[:: 1 + len(y) // _SAMPLE]
    level = _middle(sample)
    return level, float(_middle(abs(sample - level)) or abs(y - level).mean() or abs(level) or 1)


def solve_regression(
    X: Matrix, y: Array, weights: Array, intercept: bool, epsilon: float, settings: LinearSettings
) -> tuple[Solution, Array]:
    """Return the solution for the rows less an origin, and that origin."""
    # The solver's steepness and its tolerance are made for margins of about 1.
    level, spread = _level_and_spread(y[weights > 0])
    level, settings = level * intercept, settings._replace(C=settings.C / spread**settings.hinge)
    design = make_design(X, weights, intercept, settings, copies=2)
    signs = np.tile([1.0, -1.0], len(design.rows) // 2)
    margins = frozen((signs * (y[design.rows] - level) - epsilon) / spread)
    (solution,) = solve_group(design, frozen([signs * design.weights]), margins, settings)
    theta = solution.theta * spread
    theta[-1] += level
    return solution._replace(theta=theta), design.origin
