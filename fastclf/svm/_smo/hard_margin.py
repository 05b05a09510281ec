"""What ``C=inf`` adds to the solver: a proof, when there is one, that no margin is left.

For any feasible alpha, the margin is at most ``|w| / sum(alpha)``. On data that is not separable,
plain SMO lowers that bound only in proportion to its steps. Moving to the best multiple of alpha
after each round lowers it geometrically.
"""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._pairwise.kernels import LINEAR, POLY, SIGMOID
from fastclf._pairwise.panels import Gram
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._smo.dual_problem import DualBatch

#: The least margin, as a share of the data's radius. Below it, float64 loses the residuals.
MIN_MARGIN = 1e-6
#: The solver gives up after this many rounds or steps, if the user set no limit.
MAX_ROUNDS, MAX_ITER = 5000, 50_000_000

_CHECKED_ROWS = 1000
_INDEFINITE = "C=inf needs a positive semidefinite kernel, and this one is not. Use a finite C."


def is_semidefinite(space: KernelSpace) -> bool:
    """Say whether the kernel is positive semidefinite. A matrix is judged on a sample of rows."""
    kernel, rows = space.exact
    if isinstance(rows, Gram):
        stride = -(-space.n_rows // _CHECKED_ROWS)
        eigenvalues = np.linalg.eigvalsh(rows.values[::stride, ::stride])
        return bool(eigenvalues[0] >= -1e-6 * abs(eigenvalues).max())
    return kernel.kind != SIGMOID and (
        kernel.kind != POLY or kernel.coef0 >= 0 or kernel.degree < 2
    )


def refuse_indefinite(space: KernelSpace) -> None:
    """Refuse a kernel with which the dual can be unbounded even on separable data."""
    if not is_semidefinite(space):
        raise ValueError(_INDEFINITE)


def squared_radius(space: KernelSpace, batch: DualBatch) -> float:
    """Return the greatest kernel value of a row with itself."""
    kernel, rows = space.exact
    norm = float(rows.norms[batch.rows].max())
    if kernel.kind == POLY:
        return float((kernel.gamma * norm + abs(kernel.coef0)) ** kernel.degree)
    return norm if kernel.kind == LINEAR else 1.0


def rescale(batch: DualBatch, moved: Array, radius_squared: float) -> None:
    """Move each problem that `moved` to the best multiple of its alpha, or prove it hopeless."""
    fitted = batch.target - batch.residual
    mass = batch.sums(abs(batch.beta))[moved]
    norm = batch.sums(batch.beta * fitted)[moved]
    if not (norm >= -1e-6 * radius_squared * mass**2).all():
        raise ValueError(_INDEFINITE)
    if (norm <= MIN_MARGIN**2 * radius_squared * mass**2).any():
        raise ValueError(
            "The classes are not separable at this precision: any margin is under "
            f"{MIN_MARGIN:g} of the data's radius. Use a finite C, or check that gamma suits "
            "the scale of the features."
        )
    factors = np.ones(len(moved))
    factors[moved] = mass / norm
    batch.rescale(factors)
