"""Support vector regression that finds the width of its own tube."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._base import NU
from fastclf.svm._base_regressor import BaseSVR
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._smo.certificate import summarise
from fastclf.svm._smo.dual_problem import DualBatch, DualSolutions
from fastclf.svm._smo.flat_fallback import flatten, is_worse_than_flat, met_rounding
from fastclf.svm._smo.solver import SmoSolver

_STEPS_PER_ROW = 200  # For a second attempt. On columns of unlike scales it would crawl.


class NuSVR(BaseSVR):
    """Kernel support vector regression, with `nu` in place of `epsilon`.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the tube. Unless the tube has shrunk to
        nothing, at least this share is in support vectors.
    C, kernel, degree, gamma, coef0, shrinking, tol, cache_size, verbose, max_iter, max_time
        As for `SVR`.

    Attributes
    ----------
    epsilon_ : float
        Half the width of the tube. `SVR` with this `epsilon` gives the same model.
    dual_objective_ : ndarray of shape (1,)
        The minimum of ``|w|^2 / 2 - y' dual_coef_``, as LIBSVM prints it.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_
        As for `SVR`.
    margin_, kkt_violation_, converged_
        As for `SVR`.

    Examples
    --------
    >>> from fastclf.svm import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [0], [2], [2]], [0, 2, 4, 6])
    >>> model.predict([[4]]).round(6), round(model.epsilon_, 6)
    (array([9.]), 1.0)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSVR._parameter_constraints,
        "nu": NU,
    }

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time

    @property
    def _tube_radius(self) -> float:
        if "epsilon_" not in vars(self):
            raise ValueError("This model came from scikit-learn, which keeps no tube. Refit it.")
        return self.epsilon_

    @property
    def _dual_form(self) -> DualForm:
        return DualForm(float(self.C), nu=float(self.nu) / 2, two_sided=True)

    def _dual_problem(self, rows: Array, targets: Array, weights: Array) -> DualBatch:
        # Each row has a variable for each side of the tube, so the boxes are twice as long.
        lower, upper = np.zeros((2, 2 * len(rows)))
        upper[::2], lower[1::2] = self.C * weights, -self.C * weights
        starts = np.array([0, 2 * len(rows)])
        batch = DualBatch.at_zero(starts, rows.repeat(2), targets.repeat(2), lower, upper)
        return batch._replace(nu=float(self.nu) / 2, two_sided=True)

    def _solve_one(
        self, solver: SmoSolver, batch: DualBatch, report: Callable[[float], None] | None
    ) -> DualSolutions:
        self._warn_of_small_targets(batch.target)
        solutions = solver.solve([batch], report)
        self.epsilon_ = max(0.0, -float(summarise(batch)[1][4, 0]))
        if met_rounding(solver, solutions):
            other = self._solve_without_tube(solver, batch, int(solutions.iterations[0]))
            if other.gaps[0] <= self.tol or is_worse_than_flat(batch, solutions):
                self.epsilon_, solutions = 0.0, other
        return solutions

    def _solve_without_tube(
        self, solver: SmoSolver, paired: DualBatch, steps: int
    ) -> DualSolutions:
        """Solve `SVR` with ``epsilon=0``, after so many steps. If `nu` allows it, it is optimal.

        A large kernel needs tiny coefficients. `SVR` holds them as they are, where `paired` has
        each as the difference of two variables of the size of `C`.
        """
        rows, targets, bounds = (a[::2].copy() for a in (paired.rows, paired.target, paired.upper))
        batch = DualBatch.at_zero(paired.starts // 2, rows, targets, -bounds, bounds)
        limit = min(solver.settings.max_iter - steps, _STEPS_PER_ROW * len(rows))
        solver.settings = replace(solver.settings, max_iter=limit)
        solutions = solver.solve([batch])
        solutions.iterations[:] += steps
        if abs(batch.beta).sum() > self.nu * bounds.sum() or is_worse_than_flat(batch, solutions):
            return flatten(batch, solutions)
        return solutions

    def _warn_of_small_targets(self, targets: Array) -> None:
        # Unlike `SVR`, it starts far from the flat function, and stops anywhere within `tol`.
        if 0 < (spread := targets.std()) < 2 * self.tol:
            warnings.warn(
                f"The targets' standard deviation is only {spread:.2g}, and tol={self.tol} allows "
                "errors of that size, so the model may be noise. Scale y, or lower tol and C.",
                UserWarning,
                stacklevel=5,
            )
