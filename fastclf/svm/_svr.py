"""Support vector regression."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import Interval
from fastclf.svm._base_regressor import BaseSVR
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._smo.dual_problem import DualBatch


class SVR(BaseSVR):
    """Kernel support vector regression, with the epsilon-insensitive loss.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol
        As for `SVC`.
    C : float, default=1.0
        The price of slack. It must be finite.
    epsilon : float, default=0.1
        Half the width of the tube within which an error costs nothing.
    shrinking, cache_size, verbose, max_iter, max_time
        As for `SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_
        As for an `SVC` with one pair; `dual_coef_` is ``alpha - alpha*``.
    margin_, dual_objective_, kkt_violation_ : ndarray of shape (1,)
        ``1 / |w|``, the dual's minimum, and the largest KKT violation, allowing for rounding.
    converged_ : bool
        Whether that violation is within `tol`. `fit_status_` is 0 if so, and 1 if not.
    n_iter_ : int
        The number of SMO steps.

    Examples
    --------
    >>> from fastclf.svm import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[4]])
    array([9.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSVR._parameter_constraints,
        "epsilon": [Interval(Real, 0.0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time

    @property
    def _tube_radius(self) -> float:
        return float(self.epsilon)

    @property
    def _dual_form(self) -> DualForm:
        return DualForm(float(self.C), margin=-float(self.epsilon))

    def _dual_problem(self, rows: Array, targets: Array, weights: Array) -> DualBatch:
        starts, bounds = np.array([0, len(rows)]), self.C * weights
        return DualBatch.at_zero(starts, rows, targets, -bounds, bounds, float(self.epsilon))
