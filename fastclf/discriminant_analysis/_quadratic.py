"""The quadratic discriminant estimator."""

import warnings
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin

from fastclf._core.arrays import Array, frozen
from fastclf._core.checks import check_fitted, check_rows, check_training
from fastclf._core.fitted_state import derived, forget
from fastclf._core.internals.sklearn import HasMethods, Interval, StrOptions, check_parameters
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._linalg.scatter import Scatter, as_matrix, summarise_along
from fastclf._linear.classifier import probabilities
from fastclf.discriminant_analysis._base import encode_classes, log_of, resolve_priors
from fastclf.discriminant_analysis._cv.quadratic import predict_splits
from fastclf.discriminant_analysis._qda.full_rank import FullRankClasses, Measure, find_whiteners
from fastclf.discriminant_analysis._qda.low_rank import LowRankClasses, find_axes
from fastclf.discriminant_analysis._qda.statistics import (
    ClassCovariances,
    ClassScatters,
    SingularClassError,
    rows_by_class,
    suits_low_rank,
)

_SCORES_AT_ONCE = 1 << 21
_FITTED = "priors_", "covariance_", "_whiteners", "_ridges", "_axes", "_excesses"


class QuadraticDiscriminantAnalysis(Shortcuts, ClassifierMixin, BaseEstimator):
    """A classifier that models each class as a Gaussian with a covariance of its own.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        Both take every option and give the same answer, except that "eigen" leaves out
        `reg_param`, as in scikit-learn.
    shrinkage : float, "auto" or None, default=None
        How far, from 0 to 1, to move each covariance towards a multiple of the identity. "auto"
        applies Ledoit and Wolf's rule, on standardised columns.
    priors : array-like of shape (n_classes,), default=None
        The class probabilities. None takes the classes' shares of the rows.
    reg_param : float, default=0.0
        How far, from 0 to 1, to move each covariance towards the identity, after any shrinkage.
    store_covariance : bool, default=False
        Keep `covariance_`.
    tol : float, default=1e-4
        `fit` refuses a class whose regularised variance in some direction is this or less. It
        changes no prediction.
    covariance_estimator : estimator, default=None
        Estimates each class's covariance, in place of `shrinkage`.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        The sorted labels and their prior probabilities.
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    covariance_ : list of ndarray of shape (n_features, n_features)
        Each class's regularised covariance, whose divisor is its number of rows. Only with
        `store_covariance`.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the input had them.

    Examples
    --------
    >>> from fastclf.discriminant_analysis import QuadraticDiscriminantAnalysis
    >>> model = QuadraticDiscriminantAnalysis().fit([[-1], [1], [-9], [9]], [0, 0, 1, 1])
    >>> model.predict([[-7], [0], [7]])
    array([1, 0, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "solver": [StrOptions({"svd", "eigen"})],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": ["array-like", None],
        "reg_param": [Interval(Real, 0, 1, closed="both")],
        "store_covariance": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "covariance_estimator": [HasMethods("fit"), None],
    }

    _shared_parameters = frozenset(_parameter_constraints)

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the dense rows `X` and their labels `y`.

        Raises
        ------
        numpy.linalg.LinAlgError
            If a class's covariance is singular, to within `tol`. This is a `ValueError`.
        """
        check_parameters(self)
        forget(self, *_FITTED)
        X, y = check_training(self, X, y, csr=False, keep_float32=True)
        classes, codes = encode_classes(y)
        counts, estimator = np.bincount(codes), self.covariance_estimator
        self._check_settings(classes, counts, X.shape[1])
        order, starts = rows_by_class(codes, counts)
        low_rank = estimator is None and suits_low_rank(counts, X.shape[1])
        statistics = ClassScatters.of(X, order, starts, low_rank)

        def rows(k: int) -> Array:
            return X[order[starts[k] : starts[k + 1]]]

        def measure(k: int, axes: Array) -> Array:
            return as_matrix(summarise_along(rows(k), statistics.means[k], axes).spread)

        if self._setting_that_needs_rows():
            own = ClassCovariances.from_rows(statistics, map(rows, range(len(classes))), estimator)
        else:
            own = ClassCovariances.shrunk(statistics, self.shrinkage or 0.0)
        return self._keep(classes, statistics, own, measure if estimator is None else None)

    @property
    def _regularisation(self) -> float:
        return float(self.reg_param) if self.solver == "svd" else 0.0

    def _setting_that_needs_rows(self) -> str | None:
        """Name a setting that scatter statistics cannot serve, if there is one."""
        if self.covariance_estimator is not None:
            return "covariance_estimator"
        return 'shrinkage="auto"' if self.shrinkage == "auto" else None

    def _check_mergeable(self) -> None:
        if setting := self._setting_that_needs_rows():
            raise ValueError(
                f"{setting} needs all rows at once, so it cannot be fitted in chunks. "
                "Use fit, or give shrinkage as a number."
            )

    def _warn_of_unused_setting(self) -> None:
        if self.reg_param != self._regularisation:
            message = 'reg_param has no effect with solver="eigen". Use solver="svd".'
            warnings.warn(message, UserWarning, stacklevel=4)

    def _check_settings(self, classes: Array, counts: Array, n_features: int) -> None:
        """Refuse what is bound to fail, before any matrix is formed."""
        if self.covariance_estimator is not None and self.shrinkage:
            raise ValueError("covariance_estimator and shrinkage are both set. Set only one.")
        self._warn_of_unused_setting()
        if self._regularisation > self.tol:
            return
        label, count = classes[counts.argmin()], int(counts.min())
        if count == 1:
            raise self._singular(label, "y has only 1 sample in that class", "")
        if count <= n_features and not self.shrinkage and self.covariance_estimator is None:
            cause = f"it has {count} samples, and needs more than the {n_features} features"
            raise self._singular(label, cause, ", or set shrinkage")

    def _singular(self, label: Any, cause: str, otherwise: str) -> np.linalg.LinAlgError:
        solver = "" if self.solver == "svd" else ' with solver="svd"'
        return np.linalg.LinAlgError(
            f"The covariance matrix of class {label} is not full rank: {cause}. "
            f"Set reg_param above tol={self.tol}{solver}{otherwise}."
        )

    def _describe_singular(self, label: Any, variances: Array) -> np.linalg.LinAlgError:
        column = int(variances.argmin())
        name = repr(self.feature_names_in_[column]) if "feature_names_in_" in vars(self) else column
        if variances[column] == 0:
            return self._singular(label, f"feature {name} is constant in it", ", or drop that")
        if variances[column] <= self.tol:
            cause = f"feature {name} has a variance of only {variances[column]:.2g} in it"
            return self._singular(label, cause, ", scale the features, or lower tol")
        cause = "its features are collinear, or so nearly that a direction's variance is under tol"
        return self._singular(label, cause, ", raise shrinkage, or drop redundant features")

    def _fit_statistics(
        self, classes: Array, scatters: Sequence[Scatter], measure: Measure
    ) -> Self:
        """Fit from each class's statistics. The settings must be mergeable."""
        return self._fit_scatters(encode_classes(classes)[0], ClassScatters.join(scatters), measure)

    def _fit_scatters(self, classes: Array, statistics: ClassScatters, measure: Measure) -> Self:
        """Do the same from joined statistics, whose matrices are overwritten."""
        forget(self, *_FITTED)
        self._check_settings(classes, statistics.counts, statistics.means.shape[1])
        own = ClassCovariances.shrunk(statistics, self.shrinkage or 0.0)
        return self._keep(classes, statistics, own, measure)

    def _keep(
        self,
        classes: Array,
        statistics: ClassScatters,
        covariances: ClassCovariances,
        measure: Measure | None,
    ) -> Self:
        """Factorise the covariances, and set every fitted attribute."""
        priors = resolve_priors(self.priors, statistics.counts)
        covariances = covariances.regularised(self._regularisation)
        if self.store_covariance:
            self.covariance_ = [covariances.of_class(k).matrix() for k in range(len(classes))]
        try:
            if isinstance(covariances.spreads, list):
                pairs = zip(*find_axes(covariances, self.tol), strict=True)
                (self._axes, self._excesses), self._ridges = map(list, pairs), covariances.ridges
            else:
                whiteners = find_whiteners(covariances, self.tol, measure)
                self._whiteners = whiteners.reshape(-1, whiteners.shape[1])  # As files hold them.
        except SingularClassError as error:
            raise self._describe_singular(classes[error.position], error.variances) from None
        self.classes_, self.means_, self.priors_ = classes, statistics.means, priors
        return self

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        return predict_splits(fits)

    def __sklearn_is_fitted__(self) -> bool:
        return "priors_" in vars(self)

    @derived
    def _gaussians(self) -> FullRankClasses | LowRankClasses:
        check_fitted(self, "priors_")
        if "_whiteners" in vars(self):
            return FullRankClasses(self.means_, self._whiteners)
        return LowRankClasses(self.means_, self._ridges, self._axes, self._excesses)

    @derived
    def _principal_axes(self) -> list[tuple[Array, Array]]:
        gaussians = self._gaussians
        return [gaussians.principal_axes(k) for k in range(len(self.classes_))]

    @property
    def scalings_(self) -> list[Array]:
        """Each class's variances along its principal axes, largest first. Found on first use."""
        return [variances for variances, _ in self._principal_axes]

    @property
    def rotations_(self) -> list[Array]:
        """Each class's principal axes, as columns. Found on first use."""
        return [axes for _, axes in self._principal_axes]

    def _score_rows(self, X: Array, only_best: bool = False, first: int = 0) -> Array:
        """Score checked rows, which the caller numbers from `first` on."""
        scores = self._gaussians.scores(frozen(X), log_of(self.priors_), only_best)
        if scores.min() == -np.inf and not (has_score := np.isfinite(scores).any(axis=1)).all():
            raise ValueError(
                f"Row {first + has_score.argmin()} of X is so far from every class that its "
                "squared distance overflows float64."
            )
        return scores

    def _check_rows(self, X: Any) -> Array:
        check_fitted(self, "priors_")
        return np.asarray(check_rows(self, X, csr=False))

    def decision_function(self, X: Any) -> Array:
        """Return each class's log-probability, up to a constant for each row.

        With two classes, return one column: the log-odds of the second.
        """
        scores = self._score_rows(self._check_rows(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """Return the class of each row. A tie goes to the first class."""
        X = self._check_rows(X)
        winners, step = np.empty(len(X), np.intp), 1 + _SCORES_AT_ONCE // len(self.classes_)
        for first in range(0, len(X), step):
            scores = self._score_rows(X[first : first + step], True, first)
            scores.argmax(axis=1, out=winners[first : first + step])
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each class, in the order of `classes_`."""
        return probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, which stays finite where that underflows."""
        return np.asarray(special.log_softmax(self._score_rows(self._check_rows(X)), axis=1))
