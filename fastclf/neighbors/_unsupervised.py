"""The estimator that only searches."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_rows
from fastclf._core.internals.sklearn import Interval
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._base import NeighborsBase, wants_distances


def _ragged(values: Array, pointers: Array) -> Array:
    return np.fromiter(np.split(values, pointers[1:-1]), object, len(pointers) - 1)


class NearestNeighbors(NeighborsBase):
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
        **NeighborsBase._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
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
        self._store(check_rows(self, X, reset=True))
        return self

    def _within(self, X: Any, radius: Any) -> tuple[Array, Array, Array]:
        Q = self._check_queries(X)
        n, radius = Q.shape[0], self.radius if radius is None else radius
        radii = np.asarray(radius, dtype=np.float64)
        if radii.shape not in ((), (n,)) or not (radii >= 0).all():
            raise ValueError(
                f"radius must be a number >= 0, or one for each of {n} queries, but is {radius}."
            )
        with limit_threads(self.n_jobs):
            distances, rows, pointers = self._searcher.within(Q, np.broadcast_to(radii, n))
        if X is not None:
            return distances, rows, pointers
        others = rows != np.repeat(np.arange(n), np.diff(pointers))
        return distances[others], rows[others], np.append(0, others.cumsum())[pointers]

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None stands for the training rows, each without itself.
        radius : float or array-like of shape (n_queries,), default=None
            The radius, if not the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Without effect: the results are always nearest first.

        Returns
        -------
        distances : object ndarray of shape (n_queries,)
            One array for each query. Only if `return_distance`.
        indices : object ndarray of shape (n_queries,)
            The numbers of the training rows.
        """
        distances, rows, pointers = self._within(X, radius)
        indices = _ragged(rows, pointers)
        return (_ragged(distances, pointers), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """Return the result of `radius_neighbors` as a graph like that of `kneighbors_graph`."""
        weighted = wants_distances(mode)
        return self._graph(*self._within(X, radius), weighted)
