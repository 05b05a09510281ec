"""The linear discriminant estimator."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted, check_training, encode_labels
from fastclf._core.fitted_state import derived, forget
from fastclf._core.float_rows import check_float_rows
from fastclf._core.internals.sklearn import (
    HasMethods,
    Interval,
    RealNotInt,
    StrOptions,
    check_parameters,
)
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._linalg.blas import blas_for
from fastclf._linalg.scatter import Scatter, as_matrix, is_rows, merge, summarise
from fastclf._linear.classifier import choose_by_blocks
from fastclf._linear.scores import linear_scores
from fastclf.discriminant_analysis._base import (
    Discriminant,
    Projection,
    encode_classes,
    log_of,
    resolve_priors,
)
from fastclf.discriminant_analysis._covariance import Covariance, class_by_class, pooled
from fastclf.discriminant_analysis._cv.linear import predict_splits
from fastclf.discriminant_analysis._lda.directions import discriminate

_RANK_FOLDS = 5


class LinearDiscriminantAnalysis(Discriminant):
    """Fisher's linear discriminant: a classifier, and a projection that separates the classes.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        Does not change the answer, and every option works with each.
    shrinkage : float, "auto" or None, default=None
        How far, from 0 to 1, to move the covariance towards a multiple of the identity. "auto"
        applies Ledoit and Wolf's rule to each class, on standardised columns.
    priors : array-like of shape (n_classes,), default=None
        The class probabilities. None takes the classes' shares of the rows.
    n_components : int, default=None
        The columns that `transform` returns. None is all ``min(n_classes - 1, n_features)``.
    store_covariance : bool, default=False
        Keep `covariance_`.
    tol : float, default=1e-4
        The least standard deviation that a direction is taken to have within the classes, once
        the columns have unit variance.
    covariance_estimator : estimator, default=None
        Estimates each class's covariance, in place of `shrinkage`.
    rank : int, float, "cv" or None, default=None
        The directions that prediction uses: a count, the fewest whose eigenvalues reach a share of
        the sum, or the fewest with the best accuracy in 5-fold cross-validation. None is all.
    rule : {"posterior", "likelihood", "nearest"}, default="posterior"
        Predict the most probable class, the most likely one (no priors), or the nearest class mean
        in the projection. The last two agree, since the projection whitens the covariance.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        The sorted labels and their prior probabilities.
    means_ : ndarray of shape (n_classes, n_features)
        The class means.
    xbar_ : ndarray of shape (n_features,)
        ``priors_ @ means_``, the origin of the projection.
    eigenvalues_ : ndarray of shape (min(n_classes - 1, n_features),)
        Those of ``inv(within_scatter_) @ between_scatter_``, after any shrinkage, largest first.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each eigenvalue's share of the sum.
    scalings_ : ndarray of shape (n_features, len(eigenvalues_))
        The directions, scaled so that the covariance along them is the identity.
    rank_ : int
        The directions that prediction uses.
    coef_, intercept_ : ndarray
        The weights and the constant of each class's score. Two classes have one score.
    covariance_ : ndarray of shape (n_features, n_features)
        The shared covariance. Only with `store_covariance`, or a `solver` other than "svd". With
        fewer rows than features, the latter computes it on first use.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if the input had them.

    Examples
    --------
    >>> from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
    >>> LinearDiscriminantAnalysis().fit([[1], [2], [8], [9]], [0, 0, 1, 1]).predict([[7]])
    array([1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "solver": [StrOptions({"svd", "lsqr", "eigen"})],
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": ["array-like", None],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "store_covariance": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "covariance_estimator": [HasMethods("fit"), None],
        "rank": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions({"cv"}),
            None,
        ],
        "rule": [StrOptions({"posterior", "likelihood", "nearest"})],
    }

    _shared_parameters = frozenset(_parameter_constraints)

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: Any = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        rank: Any = None,
        rule: str = "posterior",
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.rank = rank
        self.rule = rule

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the dense rows `X` and their labels `y`."""
        check_parameters(self)
        forget(self, "coef_")
        X, y = check_training(self, X, y, csr=False, keep_float32=True)
        classes, codes = self._encode_classes(y, len(X))
        self._check_settings(len(classes), X.shape[1])
        priors = resolve_priors(self.priors, np.bincount(codes))
        rank = self._validated_rank(X, codes, priors) if self.rank == "cv" else self.rank
        statistics = summarise(X, codes, len(classes))
        return self._keep(classes, statistics, self._covariance(statistics, X, codes), priors, rank)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add rows to those seen so far. The result equals one `fit` on all of them.

        The first call needs `classes`: every label that will occur. A class is not predicted
        until one of its rows has been seen.
        """
        check_parameters(self)
        self._check_mergeable()
        first = "coef_" not in vars(self)
        classes = self._declared_classes(classes, first)
        X, y = check_training(self, X, y, csr=False, reset=first, keep_float32=True)
        statistics = self._summarise_chunk(X, y, classes)
        if not first:
            statistics = merge(Scatter(self._counts, self.means_, self._spread), statistics)
        return self._fit_statistics(classes, statistics)

    def _encode_classes(self, y: Array, n_rows: int) -> tuple[Array, Array]:
        classes, codes = encode_classes(y)
        if n_rows == len(classes):
            raise ValueError("The number of samples must be more than the number of classes.")
        return classes, codes

    def _declared_classes(self, classes: Any, first: bool) -> Array:
        if classes is None:
            if first:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return self.classes_
        classes, _ = encode_classes(np.asarray(classes))
        if not first and not np.array_equal(classes, self.classes_):
            raise ValueError(f"classes={classes} is not the same as before: {self.classes_}.")
        return classes

    @staticmethod
    def _summarise_chunk(X: Array, y: Array, classes: Array) -> Scatter:
        """Return the statistics of checked rows, which may lack any or all of the classes."""
        seen, codes = encode_labels(y) if len(y) else (y, np.empty(0, np.intp))
        places = {label: place for place, label in enumerate(classes.tolist())}
        if unknown := [label for label in seen.tolist() if label not in places]:
            raise ValueError(f"y has the labels {unknown}, which are not in classes={classes}.")
        positions = np.array([places[label] for label in seen.tolist()], np.int64)
        return summarise(X, positions[codes], len(classes))

    def _setting_that_needs_rows(self) -> str | None:
        """Name a setting that scatter statistics cannot serve, if there is one."""
        if self.covariance_estimator is not None:
            return "covariance_estimator"
        if self.shrinkage == "auto":
            return 'shrinkage="auto"'
        return 'rank="cv"' if self.rank == "cv" else None

    def _check_mergeable(self) -> None:
        if setting := self._setting_that_needs_rows():
            raise ValueError(
                f"{setting} needs all rows at once, so it cannot be fitted in chunks. "
                "Use fit, or give shrinkage and rank as numbers."
            )

    def _fit_statistics(self, classes: Array, statistics: Scatter) -> Self:
        """Fit from the statistics of at least one row. The settings must be mergeable."""
        self._check_settings(*statistics.means.shape)
        priors = resolve_priors(self.priors, statistics.counts)
        covariance = pooled(statistics, self.shrinkage or 0.0)
        return self._keep(classes, statistics, covariance, priors, self.rank)

    def _check_settings(self, n_classes: int, n_features: int) -> None:
        limit = min(n_classes - 1, n_features)
        for name, count in (("n_components", self.n_components), ("rank", self.rank)):
            if isinstance(count, Integral) and int(count) > limit:
                raise ValueError(
                    f"{name} cannot be larger than min(n_features, n_classes - 1) = {limit}, "
                    f"the number of discriminant directions, but is {count}."
                )
        if self.covariance_estimator is not None and self.shrinkage:
            raise ValueError("covariance_estimator and shrinkage are both set. Set only one.")

    def _covariance(self, statistics: Scatter, X: Array, codes: Array) -> Covariance:
        if self.covariance_estimator is not None or self.shrinkage == "auto":
            return class_by_class(X, codes, self.covariance_estimator)
        return pooled(statistics, self.shrinkage or 0.0)

    def _log_priors(self, priors: Array, counts: Array) -> Array:
        """Return what the rule adds to each class's score. A class with no rows cannot win."""
        weights = priors * (counts > 0)
        return log_of(weights if self.rule == "posterior" and weights.any() else np.sign(counts))

    def _validated_rank(self, X: Array, codes: Array, priors: Array) -> int:
        from sklearn.model_selection import StratifiedKFold  # Slow to import, and seldom needed.

        counts = np.bincount(codes)
        tested = np.flatnonzero(counts[codes] > 1)  # A class's only row stays in training.
        folds = StratifiedKFold(min(_RANK_FOLDS, counts[counts > 1].min()))
        hits = sum(
            self._hits_by_rank(X, codes, tested[held], priors)
            for _, held in folds.split(tested, codes[tested])
        )
        return int(np.argmax(hits)) + 1

    def _hits_by_rank(self, X: Array, codes: Array, held: Array, priors: Array) -> Array:
        """Fit without the rows `held`, and count how many of them each rank gets right."""
        rows, labels = np.delete(X, held, axis=0), np.delete(codes, held)
        statistics = summarise(rows, labels, len(priors))
        priors = statistics.counts / len(rows) if self.priors is None else priors
        origin, covariance = priors @ statistics.means, self._covariance(statistics, rows, labels)
        _, directions, centroids = discriminate(statistics, covariance, origin, self.tol)
        scores, hits = self._log_priors(priors, statistics.counts), []
        for along, centres in zip(((X[held] - origin) @ directions).T, centroids.T, strict=True):
            scores = scores + (along[:, None] - centres / 2) * centres
            hits.append(np.count_nonzero(scores.argmax(axis=1) == codes[held]))
        return np.array(hits)

    def _keep(
        self, classes: Array, statistics: Scatter, covariance: Covariance, priors: Array, rank: Any
    ) -> Self:
        """Find the directions, and set every fitted attribute."""
        weights = priors * (statistics.counts > 0)
        weights = weights if weights.any() else statistics.counts
        origin = weights / weights.sum() @ statistics.means
        with blas_for(len(origin)):
            projection = discriminate(statistics, covariance, origin, self.tol)
        self.classes_, self.priors_, self.xbar_ = classes, priors, origin
        self._counts, self.means_, self._spread = statistics
        self.eigenvalues_, self.scalings_ = projection.eigenvalues, projection.directions
        self.explained_variance_ratio_ = projection.shares[: self.n_components]
        self.rank_ = _count_directions(rank, projection)
        self._keep_covariance(covariance)
        self._keep_scores(projection.centroids[:, : self.rank_])
        return self

    def _keep_covariance(self, covariance: Covariance) -> None:
        """Keep it if it is due. For wide rows it would dwarf the model, so its parts may do."""
        forget(self, "covariance_", "_covariance_rows", "_covariance_weight", "_covariance_ridge")
        if self.store_covariance or (self.solver != "svd" and not is_rows(covariance.spread)):
            self.__dict__["covariance_"] = covariance.matrix()
        elif self.solver != "svd":
            self._covariance_weight = float(covariance.weight)
            self._covariance_ridge = covariance.ridge
            if covariance.spread is not self._spread:
                self._covariance_rows = covariance.spread

    @derived
    def covariance_(self) -> Array:
        """Multiply out the parts. This is reached only if `fit` has set no such attribute."""
        if "_covariance_ridge" not in vars(self):
            raise AttributeError(
                'covariance_ needs a fit with store_covariance=True, or a solver other than "svd".'
            )
        rows = vars(self).get("_covariance_rows", self._spread)
        return Covariance(rows, self._covariance_weight, self._covariance_ridge).matrix()

    def _keep_scores(self, centroids: Array) -> None:
        coef = centroids @ self.scalings_[:, : self.rank_].T
        intercept = self._log_priors(self.priors_, self._counts) - coef @ self.xbar_
        intercept -= (centroids**2).sum(axis=1) / 2
        if len(coef) == 2:
            coef, intercept = coef[1:] - coef[:1], intercept[1:] - intercept[:1]
        self.coef_, self.intercept_ = coef, intercept

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        return predict_splits(fits)

    @property
    def within_scatter_(self) -> Array:
        """The sum over rows of the outer product of their offset from their class's mean."""
        check_fitted(self, "coef_")
        return as_matrix(self._spread)

    @property
    def between_scatter_(self) -> Array:
        """The sum over rows of the outer product of their class mean's offset from the mean."""
        check_fitted(self, "coef_")
        offsets = self.means_ - self._counts @ self.means_ / self._counts.sum()
        return offsets.T * self._counts @ offsets

    def _check_rows(self, X: Any) -> Matrix:
        check_fitted(self, "coef_")
        return check_float_rows(self, X)

    def _score_rows(self, X: Matrix) -> Array:
        scores = linear_scores(self, X, self.coef_)
        scores += self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def decision_function(self, X: Any) -> Array:
        """Return each class's log-probability, up to a constant for each row.

        With two classes, return one column: the log-odds of the second.
        """
        return self._score_rows(self._check_rows(X))

    def predict(self, X: Any) -> Array:
        """Return the class of each row. A tie goes to the first class."""
        X = self._check_rows(X)
        return self.classes_[choose_by_blocks(self._score_rows, X, self.coef_)]

    def transform(self, X: Any) -> Array:
        """Project the rows on the first `n_components` directions."""
        X, directions = self._check_rows(X), self.scalings_[:, : self._n_features_out]
        return linear_scores(self, X, directions.T) - self.xbar_ @ directions


def _count_directions(rank: Any, projection: Projection) -> int:
    if isinstance(rank, Integral):
        return int(rank)
    available = len(projection.eigenvalues)
    if rank is None or rank == 1:
        return available
    return min(available, int(np.searchsorted(np.cumsum(projection.shares), rank)) + 1)
