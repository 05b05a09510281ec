"""The linear support vector classifier."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import Labels, check_training, check_weights, weigh_labels
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.progress import progress_bar
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._linear.classifier import LinearClassifier
from fastclf._linear.cv.shortcut import predict_splits
from fastclf._linear.intercept import InterceptMixin
from fastclf._linear.newton.design import find_origin, shift_intercepts
from fastclf._linear.newton.driver import Solution, explain, minimise
from fastclf._linear.newton.problem import Loss, Penalty
from fastclf._linear.path.driver import Objective
from fastclf._linear.path.models import fit_models, one_set
from fastclf._linear.reduction import drop_empty_columns
from fastclf.svm._linear.solver import LinearSettings, make_design, solve
from fastclf.svm._smo.rounding_error import dot_rounding


class LinearSVC(Shortcuts, InterceptMixin, LinearClassifier):
    """A linear support vector classifier, whose time grows linearly with the rows.

    It minimises ``|w|^2 / 2 + C * sum(weight * loss)``, or the same with ``|w|_1``, for each class
    against the rest. The intercept is not penalised. With the hinge loss and two classes, this is
    the model of ``SVC(kernel="linear")``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" makes coefficients exactly zero, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        ``max(0, 1 - y f(x))``, squared or not.
    dual : "auto" or bool, default="auto"
        Has no effect.
    tol : float, default=1e-4
        For the hinge, how far a margin may break the KKT conditions. For the squared hinge, the
        objective ends within about ``tol / 100`` of its minimum, as a fraction.
    C : float, default=1.0
        The weight of the loss.
    multi_class : "ovr", default="ovr"
        "crammer_singer" is not provided.
    fit_intercept : bool, default=True
        Whether to fit an intercept.
    intercept_scaling : float, default=1
        Has no effect, because the intercept is not penalised.
    class_weight : dict or "balanced", optional
        A factor for the weights of each class's rows. With more than two classes, it applies only
        in that class's own model, as in scikit-learn.
    verbose : int or bool, default=0
        Whether to show a progress bar.
    random_state : int or RandomState, optional
        Has no effect: the fit is deterministic.
    max_iter : int, default=1000
        The most passes of coordinate descent, and then the most Newton steps, for each class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have weight.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients. With two classes they are those of ``classes_[1]``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    n_iter_ : int
        The most passes or steps that the last method took for any class.
    converged_ : bool
        False if the fit ended early, or if rounding exceeds `tol`. It then warned.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        The features' names, if `X` had any.

    Examples
    --------
    >>> from fastclf.svm import LinearSVC
    >>> LinearSVC().fit([[100], [101], [104], [105]], [0, 0, 1, 1]).predict([[102], [103]])
    array([0, 1])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "dual": ["boolean", StrOptions({"auto"})],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither")],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }
    _shared_parameters = frozenset({"C"})

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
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
        self._settings()
        forget(self, "coef_")
        X, y = check_training(self, X, y)
        own_weights = check_weights(sample_weight, len(y))
        labels = weigh_labels(y, own_weights, self.class_weight)
        reduction = drop_empty_columns(X, self._objective(len(labels.classes)).n_models)
        with progress_bar(self.verbose, type(self).__name__, 1.0) as progress:
            if self.penalty == "l1":
                solutions, origin = self._fit_l1(reduction.X, labels, own_weights)
            else:
                solutions, origin = self._fit_l2(reduction.X, labels, progress)
            progress(1.0)
        self._record(solutions, origin, labels.classes, reduction.expand_coef)
        return self

    def _fit_l1(
        self, X: Matrix, labels: Labels, own_weights: Array
    ) -> tuple[list[Solution], Array]:
        rows = one_set(labels.codes, own_weights * (labels.weights > 0))
        objective, penalties = self._objective(len(labels.classes)), [self._penalty()]
        factors = None if self.class_weight is None else labels.class_weights[None]
        found = fit_models(X, rows, objective, penalties, factors)
        return [found.at(0, 0)], find_origin(X, labels.weights) * objective.intercept.free

    def _fit_l2(
        self, X: Matrix, labels: Labels, progress: Callable[[float], None]
    ) -> tuple[list[Solution], Array]:
        settings, intercept, solutions = self._settings(), self._intercept(), []
        design = make_design(intercept.extend(X), labels.weights, intercept.free, settings)
        models = [1] if len(labels.classes) == 2 else range(len(labels.classes))
        for solution in solve(design, labels.codes, labels.class_weights, models, settings):
            theta = intercept.to_model(shift_intercepts(solution.theta, -design.origin))
            solutions.append(solution._replace(theta=theta))
            progress(len(solutions) / len(models))
        return solutions, design.origin[: X.shape[1]]

    def _objective(self, n_classes: int) -> Objective:
        return Objective(True, n_classes, self._intercept(), self.tol, self.max_iter)

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        if self.loss == "squared_hinge":
            penalties = [candidate._penalty() for candidate in fits.candidates]
            objective = self._objective(len(fits.data.classes))
            yield from predict_splits(fits, objective, penalties, self.class_weight)

    def _weight_equals_copy(self) -> bool:
        return True

    def _settings(self) -> LinearSettings:
        hinge, l1 = self.loss == "hinge", self.penalty == "l1"
        if self.multi_class != "ovr":
            raise ValueError("multi_class='crammer_singer' is not provided. Use 'ovr'.")
        if hinge and l1:
            raise ValueError("penalty='l1' needs loss='squared_hinge', but the loss is 'hinge'.")
        return LinearSettings(float(self.C), hinge, float(self.tol), int(self.max_iter))

    def _penalty(self) -> Penalty:
        if (settings := self._settings()).hinge:
            raise ValueError('A distributed fit needs loss="squared_hinge", which has a Hessian.')
        return Penalty(0.0, 1 / settings.C) if self.penalty == "l1" else settings.penalty

    def _fit_losses(self, losses: Iterable[Loss], origin: Array, classes: Array) -> None:
        penalty, shape, limits = self._penalty(), (len(origin) + 1, 1), (self.tol, self.max_iter)
        solutions = [minimise(loss, penalty, np.zeros(shape), *limits) for loss in losses]
        moved = [one._replace(theta=shift_intercepts(one.theta, -origin)) for one in solutions]
        self._record(moved, origin, classes)

    def _record(
        self,
        solutions: Sequence[Solution],
        origin: Array,
        classes: Array,
        expand: Callable[[Array], Array] = np.asarray,
    ) -> None:
        """Keep the solutions of the models, which were found for the rows less `origin`."""
        theta = np.hstack([solution.theta for solution in solutions])
        causes = [explain(solution) for solution in solutions if solution.status != "converged"]
        # An error in the margins costs the squared hinge about its square.
        allowed = self.tol if self.loss == "hinge" else math.sqrt(self.tol / 100)
        far = np.flatnonzero(origin)
        error = dot_rounding(len(far)) * float((abs(origin[far, None] * theta[far])).sum(0).max())
        if error > allowed:
            causes.append(
                f"a feature is so far from 0 that rounding moves a decision value by up to "
                f"{error:.3g}. Scale the features, for example with StandardScaler, or raise tol."
            )
        self.classes_, self.converged_ = classes, not causes
        self.n_iter_ = max(solution.n_iter for solution in solutions)
        self._set_parameters(theta)
        self.coef_ = expand(self.coef_)
        if causes:
            message = f"{type(self).__name__} did not converge: {causes[0]}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
