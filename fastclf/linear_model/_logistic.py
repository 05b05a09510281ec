"""The logistic regression estimator."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import Labels, check_fitted, check_training, check_weights, weigh_labels
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._core.threads.limits import limit_threads
from fastclf._linear.cv.shortcut import predict_splits
from fastclf._linear.newton.design import Design, shift_intercepts
from fastclf._linear.newton.driver import Solution, explain, minimise
from fastclf._linear.newton.losses import logistic_loss
from fastclf._linear.newton.problem import Loss, Penalty
from fastclf._linear.path.driver import separation_floor
from fastclf._linear.path.models import cold_start, fit_models, one_set
from fastclf._linear.reduction import Reduction, drop_empty_columns
from fastclf.linear_model._logistic_base import CONSTRAINTS, UNSET, LogisticModel
from fastclf.linear_model._summary import Summary, standard_errors

_MAX_SUMMARY_FEATURES = 1000
_PENALISED = "a penalty biases the coefficients. Fit with C=numpy.inf, or with alpha=0."


class LogisticRegression(Shortcuts, LogisticModel):
    """Binary or multinomial logistic regression, with an L2, L1 or elastic-net penalty.

    It minimises ``C * sum(weight * log_loss) + (1 - l1_ratio) / 2 * |w|^2 + l1_ratio * |w|_1`` by
    Newton's method or L-BFGS, and needs no scaling of the features. The intercept is not penalised.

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
        The most steps of each method: a second one finishes what the first leaves.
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
        The number of steps that the last method took.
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
        "C": [Interval(Real, 0, None, closed="right"), UNSET],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "warm_start": ["boolean"],
        **CONSTRAINTS,
    }
    _shared_parameters = frozenset({"C", "alpha"})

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
            if any(self._penalty()):
                self._fit_penalised(X, labels)
            else:
                self._fit_unpenalised(X, labels)
        return self

    def _fit_unpenalised(self, X: Matrix, labels: Labels) -> None:
        classes, masses = labels.classes, np.bincount(labels.codes, labels.weights)
        whole = self.warm_start or X.shape[1] <= _MAX_SUMMARY_FEATURES
        columns = Reduction(X) if whole else drop_empty_columns(X, len(classes) - 1)
        design = Design.centred(columns.X, labels.weights, self.fit_intercept)
        loss = logistic_loss(design, labels.codes, len(classes))
        self._fit_loss(loss, design.origin, classes, masses, design.weights.min(), columns.expand)

    def _fit_penalised(self, X: Matrix, labels: Labels) -> None:
        rows, objective = (
            one_set(labels.codes, labels.weights),
            self._objective(len(labels.classes)),
        )
        start = self._warm_start(X.shape[1], labels.classes)
        starts = None if start is None else start[None]
        with progress_bar(self.verbose, type(self).__name__, 1.0) as progress:
            found = fit_models(X, rows, objective, [self._penalty()], None, starts, progress)
            progress(1.0)
        self._std_error: Array | str = _PENALISED
        self._record(found.at(0, 0), labels.classes, int(np.count_nonzero(labels.weights)))

    def _fit_loss(
        self,
        loss: Loss,
        origin: Array,
        classes: Array,
        masses: Array,
        least_weight: float,
        expand: Callable[[Array], Array] = np.asarray,
    ) -> None:
        """Fit to the loss of rows less `origin`, whose classes have the total weights `masses`."""
        penalty, start = self._penalty(), self._warm_start(len(origin), classes)
        if start is None:
            start = cold_start(self._objective(len(classes)), len(origin), masses)
        start = shift_intercepts(start, origin)
        floor = -math.inf if any(penalty) else separation_floor(least_weight)
        with progress_bar(self.verbose, type(self).__name__, 1.0) as progress:
            solution = minimise(loss, penalty, start, self.tol, self.max_iter, floor, progress)
            progress(1.0)
        theta = expand(shift_intercepts(solution.theta, -origin))
        self._std_error = self._standard_errors(loss, origin, solution, len(theta) - 1)
        self._record(solution._replace(theta=theta), classes, loss.size.rows)

    def _record(self, solution: Solution, classes: Array, n_rows: int) -> None:
        self.classes_, self.n_iter_ = classes, np.array([solution.n_iter], np.int32)
        self.solver_ = self._solver_name(n_rows, len(solution.theta) - 1, self._penalty().l1)
        self._set_parameters(solution.theta)
        self._warn_unless_converged(solution)

    def _weight_equals_copy(self) -> bool:
        return True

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

    def _warm_start(self, n_features: int, classes: Array) -> Array | None:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        if self.coef_.shape[1] != n_features or not np.array_equal(self.classes_, classes):
            return None
        theta = self._parameters()
        theta[-1] *= self.fit_intercept
        if len(classes) > 2 and not self._penalty().l1:
            theta -= theta.mean(axis=1, keepdims=True)
        return theta

    def _standard_errors(
        self, loss: Loss, origin: Array, solution: Solution, d: int
    ) -> Array | str:
        """Return the standard errors, or the reason why there are none."""
        if any(self._penalty()):
            return _PENALISED
        if (n_classes := solution.theta.shape[1]) > 1:
            return f"it needs two classes, and this fit has {n_classes}."
        if solution.status != "converged":
            return f"the fit did not converge: {explain(solution)}"
        if d > _MAX_SUMMARY_FEATURES:
            return f"it takes up to {_MAX_SUMMARY_FEATURES} features, and X had {d}."
        return standard_errors(loss.hessian(solution.theta, 1.0), origin, self.fit_intercept)

    def _predict_splits(self, fits: FitGroup) -> Iterator[HeldOutPredictions]:
        penalties = [candidate._penalty() for candidate in fits.candidates]
        objective = self._objective(len(fits.data.classes))
        with limit_threads(self.n_jobs):
            yield from predict_splits(fits, objective, penalties, self.class_weight)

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
