"""The logistic regression estimator."""

import math
import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted, check_training, check_weights, weigh_labels
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._core.threads.limits import limit_threads
from fastclf._linear.classifier import LinearClassifier, probabilities
from fastclf._linear.intercept import Intercept, InterceptMixin
from fastclf._linear.newton.design import Design, shift_intercepts
from fastclf._linear.newton.driver import Solution, explain, minimise
from fastclf._linear.newton.losses import logistic_loss
from fastclf._linear.newton.problem import Loss, Penalty
from fastclf.linear_model._cv.shortcut import predict_splits
from fastclf.linear_model._summary import Summary, standard_errors

_MAX_SUMMARY_FEATURES = 1000
_NEWTON_SOLVERS = {"newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"}
_SOLVERS = {"auto", "lbfgs", "liblinear", "sag", "saga", *_NEWTON_SOLVERS}
_UNSET = StrOptions({"deprecated"})  # What `get_params` of scikit-learn's estimator may give.


class LogisticRegression(Shortcuts, InterceptMixin, LinearClassifier):
    """Binary or multinomial logistic regression, with an L2, L1 or elastic-net penalty.

    It minimises ``C * sum(weight * log_loss) + (1 - l1_ratio) / 2 * |w|^2 + l1_ratio * |w|_1`` by
    Newton's method, which needs no scaling of the features. The intercept is not penalised.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older spelling. "l2" and "l1" override `l1_ratio`, and None means no penalty.
    alpha : float, default=1.0
        The penalty's strength, ``1 / C``. 0 means no penalty. Set this or `C`, but not both.
    C : float, default=1.0
        The inverse of the penalty's strength. ``numpy.inf`` means no penalty.
    l1_ratio : float, default=0.0
        0 is the L2 penalty, 1 is the L1 penalty, and the elastic net lies between them.
    dual : bool, default=False
        Has no effect.
    tol : float, default=1e-4
        The fit ends with a step that promised under ``tol / 100`` of the objective.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        Has no effect, because the intercept is not penalised.
    class_weight : dict or "balanced", optional
        A factor for the weights of each class's rows. "balanced" gives all classes equal weight.
    random_state : int or RandomState, optional
        Has no effect: the fit is deterministic.
    solver : str, default="lbfgs"
        Any of scikit-learn's solvers. Has no effect.
    max_iter : int, default=100
        The most Newton steps to take.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    warm_start : bool, default=False
        Whether to start from the previous fit, if that had the same classes and features.
    n_jobs : int, optional
        The most threads to use. None and -1 mean all of them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have weight.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients. With two classes they are those of the log-odds of ``classes_[1]``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    n_iter_ : ndarray of shape (1,)
        The number of Newton steps.
    solver_ : str
        `solver`, with "auto" replaced by the name that scikit-learn chooses.
    converged_ : bool
        False if the fit ended early, in which case it warned.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        The features' names, if `X` had any.

    Examples
    --------
    >>> from fastclf.linear_model import LogisticRegression
    >>> LogisticRegression().fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[1.5], [3.5]])
    array([0, 1])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"l1", "l2", "elasticnet", "deprecated"}), None],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "C": [Interval(Real, 0, None, closed="right"), _UNSET],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "dual": ["boolean", _UNSET],
        "tol": [Interval(Real, 0, None, closed="left")],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither"), _UNSET],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
        "solver": [StrOptions(_SOLVERS)],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "n_jobs": [Integral, None],
    }

    alpha = 1.0  # For pickles that have only `C`.

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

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
        if not self.warm_start:
            forget(self, "coef_")
        with limit_threads(self.n_jobs):
            X, y = check_training(self, X, y)
            labels = weigh_labels(y, check_weights(sample_weight, len(y)), self.class_weight)
            intercept = self._intercept()
            design = Design.centred(intercept.extend(X), labels.weights, intercept.free)
            loss = logistic_loss(design, labels.codes, len(labels.classes))
            masses = np.bincount(labels.codes, labels.weights)
            least = design.weights.min()
            self._fit_loss(loss, design.origin, labels.classes, masses, least, intercept)
        return self

    def _fit_loss(
        self,
        loss: Loss,
        origin: Array,
        classes: Array,
        masses: Array,
        least_weight: float,
        intercept: Intercept | None = None,
    ) -> None:
        """Fit to the loss of rows less `origin`, whose classes have the total weights `masses`."""
        intercept = intercept or Intercept(self.fit_intercept)
        start = self._warm_start(origin, classes, intercept)
        start = self._cold_start(len(origin), masses) if start is None else start
        with progress_bar(self.verbose, type(self).__name__, 1.0) as progress:
            solution = self._minimise(loss, start, least_weight, self.tol, progress)
            progress(1.0)
        self._std_error = self._standard_errors(loss, origin, solution)
        self.classes_, self.n_iter_ = classes, np.array([solution.n_iter], np.int32)
        self.solver_ = self._solver_name(loss.size.rows, len(origin))
        self.converged_ = solution.status == "converged"
        self._set_parameters(intercept.to_model(shift_intercepts(solution.theta, -origin)))
        if not self.converged_:
            message = f"{type(self).__name__} did not converge: {explain(solution)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _weight_equals_copy(self) -> bool:
        return True

    def _stands_for_liblinear(self) -> bool:
        return self.solver == "liblinear" and any(self._penalty())

    def _solver_name(self, n_rows: int, n_features: int) -> str:
        if self.solver != "auto":
            return self.solver
        if not self._penalty().l1:
            return "lbfgs"
        return "newton-cd-gram" if n_rows >= n_features else "newton-cd"

    def _strength(self) -> float:
        if self.C in (1, "deprecated"):
            return float(self.alpha)
        if self.alpha != 1:
            raise ValueError(
                f"You must set either 'alpha' or 'C', but not both: got alpha={self.alpha} and "
                f"C={self.C}. Each is the inverse of the other."
            )
        return 1 / float(self.C)

    def _penalty(self) -> Penalty:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio between 0 and 1.")
        strength = 0.0 if self.penalty is None else self._strength()
        ratio = {"l1": 1.0, "l2": 0.0}.get(str(self.penalty), float(self.l1_ratio or 0))
        return Penalty(strength * (1 - ratio), strength * ratio)

    def _minimise(
        self, loss: Loss, start: Array, least_weight: float, tol: float, *progress: Any
    ) -> Solution:
        penalty = self._penalty()
        # One row on the wrong side would cost its weight times log 2. Go on well past that.
        floor = -math.inf if any(penalty) else 1e-3 * least_weight
        return minimise(loss, penalty, start, tol, self.max_iter, floor, *progress)

    def _cold_start(self, n_features: int, masses: Array) -> Array:
        theta = np.zeros((n_features + 1, 1 if len(masses) == 2 else len(masses)))
        # From its prior, a rare class has so little curvature that the first step overshoots.
        if self._intercept().free and len(masses) == 2:
            theta[-1] = np.clip(np.log(masses[1]) - np.log(masses[0]), -2, 2)
        return theta

    def _warm_start(self, origin: Array, classes: Array, intercept: Intercept) -> Array | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        theta = intercept.from_model(self._parameters())
        if len(theta) != len(origin) + 1 or not np.array_equal(self.classes_, classes):
            return None
        theta = shift_intercepts(theta, origin)
        if len(classes) > 2 and not self._penalty().l1:
            theta -= theta.mean(axis=1, keepdims=True)
        return theta

    def _standard_errors(self, loss: Loss, origin: Array, solution: Solution) -> Array | str:
        """Return the standard errors, or the reason why there are none."""
        if any(self._penalty()):
            return "a penalty biases the coefficients. Fit with C=numpy.inf, or with alpha=0."
        if (n_classes := solution.theta.shape[1]) > 1:
            return f"it needs two classes, and this fit has {n_classes}."
        if solution.status != "converged":
            return f"the fit did not converge: {explain(solution)}"
        if len(origin) > _MAX_SUMMARY_FEATURES:
            return f"it takes up to {_MAX_SUMMARY_FEATURES} features, and X had {len(origin)}."
        return standard_errors(loss.hessian(solution.theta, 1.0), origin, self.fit_intercept)

    def _predict_splits(self, fits: FitGroup) -> Iterator[HeldOutPredictions]:
        if self._intercept().constant:
            return
        with limit_threads(self.n_jobs):
            predictions = predict_splits(self, fits) if fits.is_plain else None
        if predictions:
            yield predictions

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

    def summary(self) -> Summary:
        """Return the coefficients of an unpenalised binary fit, with their Wald tests.

        Weights count as numbers of copies.

        Returns
        -------
        Summary
            The arrays `names`, `coef`, `std_error`, `z` and `p_value`, intercept first.

        Raises
        ------
        ValueError
            If the fit is penalised, has more than two classes or 1,000 features, or did not
            converge, or if the features are collinear.
        """
        check_fitted(self, "coef_")
        if isinstance(self._std_error, str):
            raise ValueError(f"There is no summary: {self._std_error}")
        d, count = self.n_features_in_, len(self._std_error)
        features = getattr(self, "feature_names_in_", [f"x{j}" for j in range(d)])
        order = np.roll(np.arange(count), count - d)
        names, std_error = np.array([*features, "intercept"])[order], self._std_error[order]
        if collinear := names[np.isnan(std_error)].tolist():
            raise ValueError(
                f"There is no summary: {collinear} are constant or collinear, so the data does "
                "not determine their coefficients. Drop the redundant features."
            )
        return Summary(names, self._parameters()[order, 0], std_error)
