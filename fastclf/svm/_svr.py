"""Support vector regression."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights
from fastclf._core.internals.sklearn import Interval
from fastclf._core.progress import progress_bar
from fastclf.svm._base import BaseKernelSVM
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.solver import SmoSolver


def _check_targets(y: Any) -> Array:
    return np.asarray(
        column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))
    )


class SVR(RegressorMixin, BaseKernelSVM):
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
        **BaseKernelSVM._parameter_constraints,
        "C": [Interval(Real, 0.0, None, closed="neither")],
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the flattest function that keeps the targets near its tube.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their square kernel matrix if `kernel` is "precomputed".
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on `C` for each row. A row of weight 0 is as if absent.

        Returns
        -------
        SVR
            This estimator.
        """
        settings = self._begin_fit()
        X, y = self._check_training(X, y, y_numeric=True)
        y, weights = _check_targets(y), check_weights(sample_weight, len(y))
        present, rows = (weights > 0).astype(np.float64), weights.nonzero()[0]
        level, bounds = float(np.median(y[rows])), self.C * weights[rows]
        batch = DualBatch.at_zero(
            np.array([0, len(rows)]), rows, y[rows] - level, -bounds, bounds, float(self.epsilon)
        )
        solver = SmoSolver(self._make_space(X, weights, present), [rows], settings, level=level)
        with progress_bar(self.verbose, "SVR", 1) as report:
            solutions = solver.solve([batch], report if self.verbose else None)
        converged = solver.converged
        del solver  # Its cache should not be alive while the support vectors are copied.
        solutions.intercepts[:] += level
        self.n_support_ = solutions.counts.astype(np.int32)
        self._store(X, present, solutions.rows, solutions.beta[None], solutions, converged)
        self._warn_unless_converged(settings.out_of_time)
        self.n_iter_ = solutions.iterations.item()
        return self

    def predict(self, X: Any) -> Array:
        """Evaluate the fitted function, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        X = self._check_queries(X)
        return self._decision.values(X).ravel()

    def slack(self, X: Any, y: Any) -> Array:
        """Measure how far each target lies outside the tube.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".
        y : array-like of shape (n_samples,)
            Their targets.

        Returns
        -------
        ndarray of shape (n_samples,)
            ``max(0, |y - f(x)| - epsilon)``.
        """
        fitted, y = self.predict(X), _check_targets(y)
        check_consistent_length(fitted, y)
        return np.asarray(np.maximum(0, abs(y - fitted) - self.epsilon))
