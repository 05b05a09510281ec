"""Novelty detection with a support vector machine."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from fastclf._core.arrays import Array
from fastclf._core.checks import check_rows, check_weights
from fastclf.svm._base import NU, BaseKernelSVM, count_rows
from fastclf.svm._cv.dual_form import DualForm
from fastclf.svm._smo.dual_problem import DualBatch


class OneClassSVM(OutlierMixin, BaseKernelSVM):
    """Learns the region that holds most of the training rows, and flags rows outside it.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol
        As for `SVC`.
    nu : float, default=0.5
        At most this share of the training weight lies outside the region, and at least this share
        is in support vectors.
    shrinking, cache_size, verbose, max_iter, max_time
        As for `SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The score on the region's boundary, which is ``-intercept_``.
    dual_coef_ : {ndarray, CSR matrix} of shape (1, n_SV)
        Each is at most its row's weight, and they sum to `nu` times the total weight.
    dual_objective_ : ndarray of shape (1,)
        The minimum of ``|w|^2 / 2``, as LIBSVM prints it.
    support_, support_vectors_, n_support_, intercept_, n_iter_
        As for `SVR`.
    margin_, kkt_violation_, converged_
        As for `SVR`.

    Examples
    --------
    >>> from fastclf.svm import OneClassSVM
    >>> OneClassSVM(nu=0.2, gamma=0.05).fit([[0], [1], [2], [3], [4]]).predict([[2], [9]])
    array([ 1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseKernelSVM._parameter_constraints,
        "nu": NU,
    }

    _balanced = False
    _advice = "Scale the features, for example with StandardScaler."

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.max_time = max_time

    @property
    def _dual_form(self) -> DualForm:
        return DualForm(nu=float(self.nu))

    def _dual_problem(self, rows: Array, targets: Array, weights: Array) -> DualBatch:
        """State the problem of some rows, in rising order, given their weights and zeros."""
        starts, lower = np.array([0, len(rows)]), np.zeros(len(rows))
        batch = DualBatch.at_zero(starts, rows, targets, lower, weights.copy())
        return batch._replace(nu=float(self.nu))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their square kernel matrix if `kernel` is "precomputed".
        y : ignored
            Accepted for the sake of pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each counts for. A row of weight 0 is as if absent.

        Returns
        -------
        OneClassSVM
            This estimator.
        """
        settings = self._begin_fit()
        if not callable(self.kernel):
            X = check_rows(self, X, csr=self.kernel != "precomputed", reset=True)
        weights = check_weights(sample_weight, count_rows(X))
        rows = weights.nonzero()[0]
        batch = self._dual_problem(rows, np.zeros(len(rows)), weights[rows])
        self._fit_one_problem(X, weights, batch, settings)
        self.offset_ = -self.intercept_
        return self

    def _read(self, values: Array, output: str) -> Array:
        return np.where(values[:, 0] > 0, 1, -1) if output == "predict" else values[:, 0]

    def decision_function(self, X: Any) -> Array:
        """Evaluate the decision function, in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive inside the region, and negative outside.
        """
        X = self._check_queries(X)
        return self._decision.values(X).ravel()

    def score_samples(self, X: Any) -> Array:
        """Sum each row's kernel with the support vectors, weighted by `dual_coef_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            ``decision_function(X) + offset_``: the lower, the more unusual.
        """
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> Array:
        """Say which rows lie inside the region.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel with the training rows if `kernel` is "precomputed".

        Returns
        -------
        ndarray of shape (n_samples,)
            1 where `decision_function` is positive, and -1 elsewhere.
        """
        X = self._check_queries(X)
        return np.asarray(1 - 2 * self._decision.winners(X))
