"""The linear support vector regressor."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted, check_training, check_weights
from fastclf._core.fitted_state import forget
from fastclf._core.float_rows import check_float_rows
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.progress import progress_bar
from fastclf._linear.intercept import InterceptMixin
from fastclf._linear.newton.design import shift_intercepts
from fastclf._linear.newton.driver import explain
from fastclf._linear.reduction import drop_empty_columns
from fastclf._linear.scores import linear_scores
from fastclf.svm._base_regressor import check_targets
from fastclf.svm._linear.regression import solve_regression
from fastclf.svm._linear.solver import LinearSettings


class LinearSVR(InterceptMixin, RegressorMixin, BaseEstimator):
    """A linear support vector regressor, whose time grows linearly with the rows.

    It minimises ``|w|^2 / 2 + C * sum(weight * loss)``. The intercept is not penalised. With the
    default loss, this is the model of ``SVR(kernel="linear")``.

    Parameters
    ----------
    epsilon : float, default=0.0
        The error that costs nothing, in the units of y.
    tol : float, default=1e-4
        As for `LinearSVC`, with errors measured in median absolute deviations of y.
    C : float, default=1.0
        The weight of the loss.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        ``max(0, |y - f(x)| - epsilon)``, or its square.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1.0
        Has no effect, because the intercept is not penalised.
    dual : "auto" or bool, default="auto"
        Has no effect.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int or RandomState, optional
        Has no effect: the fit is deterministic.
    max_iter : int, default=1000
        The most passes of coordinate descent, and then the most Newton steps.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients.
    intercept_ : ndarray of shape (1,)
        The intercept.
    n_iter_ : int
        The passes or steps that the last method took.
    converged_ : bool
        False if the fit ended early, in which case it warned.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        The features' names, if `X` had any.

    Examples
    --------
    >>> from fastclf.svm import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).predict([[10]]).round(2)
    array([21.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither")],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "dual": ["boolean", StrOptions({"auto"})],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two copies.

        Returns
        -------
        self
        """
        check_parameters(self)
        forget(self, "coef_")
        X, y = check_training(self, X, y, y_numeric=True)
        y, weights = check_targets(y), check_weights(sample_weight, len(y))
        intercept, hinge = self._intercept(), self.loss == "epsilon_insensitive"
        settings = LinearSettings(float(self.C), hinge, float(self.tol), int(self.max_iter))
        reduction = drop_empty_columns(X, 1)
        with progress_bar(self.verbose, type(self).__name__, 1.0) as progress:
            problem = intercept.extend(reduction.X), y, weights, intercept.free, float(self.epsilon)
            solution, origin = solve_regression(*problem, settings)
            progress(1.0)
        theta = reduction.expand(intercept.to_model(shift_intercepts(solution.theta, -origin)))
        self.n_iter_, self.converged_ = solution.n_iter, solution.status == "converged"
        self.coef_, self.intercept_ = theta[:-1, 0].copy(), theta[-1].copy()
        if not self.converged_:
            message = f"{type(self).__name__} did not converge: {explain(solution)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_ + intercept_``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_fitted(self, "coef_")
        X = check_float_rows(self, X)
        return np.asarray(linear_scores(self, X, self.coef_[None])[:, 0] + self.intercept_)

    def _weight_equals_copy(self) -> bool:
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
