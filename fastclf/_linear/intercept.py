"""The intercept: free, or, as in LIBLINEAR, a constant feature that is penalised like the rest."""

from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen


class Intercept(NamedTuple):
    """How a model's intercept appears in the problem that the solvers see."""

    free: bool
    constant: float = 0.0  #: The value of the feature that stands for it, or 0 if none does.

    def extend(self, X: Matrix) -> Matrix:
        """Return the rows with the constant feature last, if there is one."""
        if not self.constant:
            return X
        n, d = X.shape
        if not sparse.issparse(X):
            return frozen(np.c_[X, np.full(n, self.constant)])
        ends = X.indptr[1:]
        data, indices = np.insert(X.data, ends, self.constant), np.insert(X.indices, ends, d)
        return sparse.csr_array((data, indices, X.indptr + np.arange(n + 1)), shape=(n, d + 1))

    def to_model(self, theta: Array) -> Array:
        """Turn parameters for the extended rows, or a stack of them, into the model's own."""
        if not self.constant:
            return theta
        theta = theta[..., :-1, :].copy()
        theta[..., -1, :] *= self.constant
        return theta

    def from_model(self, theta: Array) -> Array:
        """Turn a model's parameters into those for the extended rows."""
        last = theta[-1:]
        middle = last / self.constant if self.constant else last[:0]
        return np.vstack([theta[:-1], middle, last * self.free])


class InterceptMixin:
    """For the estimators that scikit-learn solves with LIBLINEAR."""

    fit_intercept: bool
    intercept_scaling: float | str
    #: A subclass that stands in for scikit-learn's estimator sets this, to give its results.
    _penalises_intercept: ClassVar[bool] = False

    def _intercept(self) -> Intercept:
        if self.fit_intercept and self._penalises_intercept and self._stands_for_liblinear():
            scaling = self.intercept_scaling
            return Intercept(False, 1.0 if scaling == "deprecated" else float(scaling))
        return Intercept(bool(self.fit_intercept))

    def _stands_for_liblinear(self) -> bool:
        return True
