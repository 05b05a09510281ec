"""What `LogisticRegression` and `LogisticRegressionCV` share."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import Interval, StrOptions
from fastclf._linear.classifier import LinearClassifier, probabilities
from fastclf._linear.intercept import InterceptMixin
from fastclf._linear.newton.driver import Solution, explain
from fastclf._linear.path.driver import Objective

_NEWTON_SOLVERS = {"newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"}
_SOLVERS = {"auto", "lbfgs", "liblinear", "sag", "saga", *_NEWTON_SOLVERS}
UNSET = StrOptions({"deprecated"})  #: What `get_params` of scikit-learn's estimator may give.
CONSTRAINTS: dict[str, Any] = {
    "dual": ["boolean", UNSET],
    "tol": [Interval(Real, 0, None, closed="left")],
    "fit_intercept": ["boolean"],
    "intercept_scaling": [Interval(Real, 0, None, closed="neither"), UNSET],
    "class_weight": [dict, StrOptions({"balanced"}), None],
    "random_state": ["random_state"],
    "solver": [StrOptions(_SOLVERS)],
    "max_iter": [Interval(Integral, 0, None, closed="left")],
    "verbose": ["verbose"],
    "n_jobs": [Integral, None],
}


class LogisticModel(InterceptMixin, LinearClassifier):
    """A linear model of the log-odds."""

    solver: str
    tol: float
    max_iter: int

    def _stands_for_liblinear(self) -> bool:
        return self.solver == "liblinear"

    def _objective(self, n_classes: int) -> Objective:
        return Objective(False, n_classes, self._intercept(), self.tol, self.max_iter)

    def _solver_name(self, n_rows: int, n_features: int, l1: float) -> str:
        if self.solver != "auto":
            return self.solver
        if not l1:
            return "lbfgs"
        return "newton-cd-gram" if n_rows >= n_features else "newton-cd"

    def _warn_unless_converged(self, solution: Solution, where: str = "") -> None:
        self.converged_ = solution.status == "converged"
        if not self.converged_:
            message = f"{type(self).__name__} did not converge{where}: {explain(solution)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of each class's probability. It does not underflow.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(np.multiply.outer(scores, (-1.0, 1.0)))
        return special.log_softmax(scores, axis=1)
