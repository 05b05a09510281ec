"""The estimator that only searches."""

from typing import Any, ClassVar, Self

from sklearn.utils.metaestimators import available_if

from fastclf._core.checks import check_rows
from fastclf.neighbors._base import can_add_rows
from fastclf.neighbors._mixins import KNeighborsMixin, RadiusNeighborsMixin


class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin):
    """Search for the nearest training rows, or for all those within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default count for `kneighbors`.
    radius : float, default=1.0
        The default radius for `radius_neighbors`.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall, random_state
        As for `KNeighborsClassifier`. A search by radius is exact at any `recall`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, estimated_recall_, n_samples_fit_
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastclf.neighbors import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [7]]).kneighbors([[6]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    _parameter_constraints: ClassVar[dict] = {
        **KNeighborsMixin._parameter_constraints,
        **RadiusNeighborsMixin._parameter_constraints,
    }

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        recall: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows to search.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their square matrix of distances if the metric is "precomputed".
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : NearestNeighbors
            The fitted estimator.
        """
        self._start_fit()
        self._store(check_rows(self, X, reset=True, keep_float32=True))
        return self

    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to search, at a cost that follows their number.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, which are copied. They are numbered on from `n_samples_fit_`.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : NearestNeighbors
            The estimator, which answers as if `fit` had seen all the rows so far.
        """
        self._add_rows(check_rows(self, X, reset=self._start_partial_fit(), keep_float32=True))
        return self
