"""What `SVR` and `NuSVR` share: one function, with a tube round it."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights
from fastclf._core.internals.sklearn import Interval
from fastclf._core.plain_inputs import plain_column
from fastclf.svm._base import BaseKernelSVM
from fastclf.svm._smo.dual_problem import DualBatch, DualSolutions
from fastclf.svm._smo.flat_fallback import flatten, is_worse_than_flat, met_rounding
from fastclf.svm._smo.solver import SmoSolver


def check_targets(y: Any) -> Array:
    if (column := plain_column(y, accept_text=False)) is not None:
        return np.asarray(column, np.float64)
    y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return np.asarray(column_or_1d(y))


class BaseSVR(RegressorMixin, BaseKernelSVM):
    """The base of `SVR` and `NuSVR`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelSVM._parameter_constraints,
        "C": [Interval(Real, 0.0, None, closed="neither")],
    }

    @property
    def _tube_radius(self) -> float:
        raise NotImplementedError

    def _dual_problem(self, rows: Array, targets: Array, weights: Array) -> DualBatch:
        """State the problem of some rows, in rising order, given their own targets and weights."""
        raise NotImplementedError

    def _solve_one(
        self, solver: SmoSolver, batch: DualBatch, report: Callable[[float], None] | None
    ) -> DualSolutions:
        solutions = solver.solve([batch], report)
        if not (met_rounding(solver, solutions) and is_worse_than_flat(batch, solutions)):
            return solutions
        return flatten(batch, solutions)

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
        estimator
            This estimator.
        """
        settings = self._begin_fit()
        X, y = self._check_training(X, y, y_numeric=True)
        y = y.astype(np.float64) if y.dtype.kind in "fiub" else check_targets(y)
        weights = check_weights(sample_weight, len(y))
        rows = weights.nonzero()[0]
        level = float(np.median(y[rows]))
        batch = self._dual_problem(rows, y[rows] - level, weights[rows])
        self._fit_one_problem(X, weights, batch, settings, level)
        return self

    def _read(self, values: Array, output: str) -> Array:
        return values[:, 0]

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
        fitted, y = self.predict(X), check_targets(y)
        check_consistent_length(fitted, y)
        return np.asarray(np.maximum(0, abs(y - fitted) - self._tube_radius))
