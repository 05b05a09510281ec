"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from fastclf._core.arrays import Array
from fastclf._core.checks import check_fitted, check_rows
from fastclf._core.fitted_state import forget
from fastclf._core.internals.sklearn import Interval, StrOptions
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._mixins import KNeighborsMixin
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._vote.loops import UNIFORM
from fastclf.neighbors._vote.predict import mean_reach, mean_targets

_LEAST_REACH = 1e-10  # Added to every mean distance, as scikit-learn does, so copies stay finite.
_SUSPICIOUS = 1e7  # A factor that only that addition keeps from being infinite.


def _for_novelties(model: Any) -> bool:
    if not model.novelty:
        raise AttributeError(
            "New rows can be scored only with novelty=True. For the training rows, use fit_predict "
            "or negative_outlier_factor_."
        )
    return True


def _for_outliers(model: Any) -> bool:
    if model.novelty:
        raise AttributeError("fit_predict labels the training rows, and needs novelty=False.")
    return True


class LocalOutlierFactor(OutlierMixin, KNeighborsMixin):
    """Find rows that lie where the data is thinner than it is round their neighbours.

    A row's density is the inverse of its mean distance to its neighbours, where no neighbour counts
    as nearer than that neighbour's own k-th. Its factor is their mean density over its own.

    Parameters
    ----------
    n_neighbors : int, default=20
        How many neighbours each row has, or all the other rows if those are fewer.
    algorithm, leaf_size, metric, p, metric_params
        As for `KNeighborsClassifier`.
    contamination : "auto" or float in (0, 0.5], default="auto"
        The share of the training rows to call outliers. With "auto", they are those whose factor
        is above 1.5.
    novelty : bool, default=False
        If true, `predict`, `decision_function` and `score_samples` judge new rows. If not,
        `fit_predict` judges the training rows.
    n_jobs, recall, random_state
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Minus each training row's factor: near -1 for an ordinary row, and lower for an outlier.
    n_neighbors_ : int
        The number of neighbours that was used.
    offset_ : float
        The score below which a row is an outlier.
    effective_metric_, effective_metric_params_, estimated_recall_, n_samples_fit_
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastclf.neighbors import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [40]])
    array([ 1,  1,  1,  1, -1])
    """

    _parameter_constraints: ClassVar[dict] = {
        **KNeighborsMixin._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "contamination": [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right")],
        "novelty": ["boolean"],
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        recall: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.contamination = contamination
        self.novelty = novelty
        self.n_jobs = n_jobs
        self.recall = recall
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each training row's density and factor.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their square matrix of distances if the metric is "precomputed".
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : LocalOutlierFactor
            The fitted estimator.
        """
        self._start_fit()
        self._store(check_rows(self, X, reset=True, keep_float32=True))
        try:
            self._fit_densities()
        except BaseException:
            forget(self, "n_samples_fit_")
            raise
        return self

    def _fit_densities(self) -> None:
        self.n_neighbors_ = int(max(1, min(self.n_neighbors, self.n_samples_fit_ - 1)))
        table = self._nearest(None, self.n_neighbors_)
        self._k_distances = table.distances[:, -1].copy()
        reach = self._reach(table)
        self._lrd = 1 / reach
        scores = self.negative_outlier_factor_ = self._scores(table, reach)
        share = self.contamination
        self.offset_ = -1.5 if isinstance(share, str) else float(np.percentile(scores, 100 * share))
        if self.n_neighbors > self.n_samples_fit_:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples "
                f"({self.n_samples_fit_}), so {self.n_neighbors_} are used.",
                UserWarning,
                stacklevel=3,
            )
        if scores.min() < -_SUSPICIOUS and not self.novelty:
            warnings.warn(
                "Duplicate values are leading to incorrect results: beside a row with more copies "
                f"than n_neighbors, any other is an outlier, and {np.sum(scores < -_SUSPICIOUS)} "
                f"rows have a factor above {_SUSPICIOUS:g}. Drop the copies, or raise n_neighbors.",
                UserWarning,
                stacklevel=3,
            )

    def _reach(self, table: NeighborTable) -> Array:
        with limit_threads(self.n_jobs):
            reach = mean_reach(table, self._k_distances) + _LEAST_REACH
        if reach[row := reach.argmax()] == np.inf:
            raise ValueError(f"The distances from row {row} overflow float64. Scale the features.")
        return reach

    def _scores(self, table: NeighborTable, reach: Array) -> Array:
        with limit_threads(self.n_jobs):
            theirs = mean_targets(UNIFORM, table.flat(), self._lrd, [self.n_neighbors_])[0]
        return np.asarray(-theirs * reach)

    @available_if(_for_outliers)
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return -1 for each training row that is an outlier, and 1 for the others."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @available_if(_for_novelties)
    def score_samples(self, X: Any) -> Array:
        """Return minus the factor of each new row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each without itself.

        Returns
        -------
        scores : ndarray of shape (n_queries,)
            Near -1 for an ordinary row, and lower for an outlier.
        """
        check_fitted(self, "n_samples_fit_")
        if X is None:
            return self.negative_outlier_factor_.copy()
        table = self._nearest(X, self.n_neighbors_)
        return self._scores(table, self._reach(table))

    @available_if(_for_novelties)
    def decision_function(self, X: Any) -> Array:
        """Return `score_samples` less `offset_`, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @available_if(_for_novelties)
    def predict(self, X: Any = None) -> Array:
        """Return -1 for each outlier and 1 for the others, for queries as in `score_samples`."""
        return np.where(self.decision_function(X) < 0, -1, 1)
