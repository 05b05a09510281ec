"""Graphs of neighbours, as functions and as steps of a pipeline."""

from typing import Any, ClassVar, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastclf._core.arrays import Matrix
from fastclf._core.checks import check_fitted, check_rows
from fastclf._core.internals.sklearn import StrOptions, validate_params
from fastclf.neighbors._base import NeighborsBase
from fastclf.neighbors._mixins import KNeighborsMixin, RadiusNeighborsMixin
from fastclf.neighbors._unsupervised import NearestNeighbors

_MODE = {"mode": [StrOptions({"connectivity", "distance"})]}
_GRAPH = {**_MODE, "include_self": ["boolean", StrOptions({"auto"})]}


def _fitted(X: Any, n_jobs: int | None, **metric: Any) -> Any:
    """Return a search of some rows, or the fitted one that was given in their place."""
    if not isinstance(X, NeighborsBase):
        return NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
    check_fitted(X, "n_samples_fit_")
    for name, value in metric.items():
        if value != (own := getattr(X, name)):
            raise ValueError(f"Got {value} for {name}, while the estimator has {own}.")
    return X


def _queries(search: Any, include_self: Any, mode: str) -> Matrix | None:
    included = mode == "connectivity" if include_self == "auto" else include_self
    return search._all_rows() if included else None


@validate_params(
    {"X": ["array-like", "sparse matrix", KNeighborsMixin], **_GRAPH},
    prefer_skip_nested_validation=False,
)
def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Matrix:
    """Join each row to its nearest rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or a fitted search
        The rows.
    n_neighbors : int
        The edges of each row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or the distance.
    metric, p, metric_params
        As for `KNeighborsClassifier`.
    include_self : bool or "auto", default=False
        Whether a row counts among its own neighbours. "auto" means only for "connectivity".
    n_jobs : int, default=None
        The most threads to use. None means all cores.

    Returns
    -------
    graph : CSR matrix of shape (n_samples, n_samples)
        Each row's entries are stored nearest first.

    Examples
    --------
    >>> from fastclf.neighbors import kneighbors_graph
    >>> kneighbors_graph([[0], [3], [1]], 1).indices
    array([2, 2, 0], dtype=int32)
    """
    search = _fitted(X, n_jobs, metric=metric, p=p, metric_params=metric_params)
    return search.kneighbors_graph(_queries(search, include_self, mode), n_neighbors, mode)


@validate_params(
    {"X": ["array-like", "sparse matrix", RadiusNeighborsMixin], **_GRAPH},
    prefer_skip_nested_validation=False,
)
def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Matrix:
    """Join each row to all the rows within a radius.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features), or a fitted search
        The rows.
    radius : float
        The longest edge.
    mode, metric, p, metric_params, include_self, n_jobs
        As for `kneighbors_graph`.

    Returns
    -------
    graph : CSR matrix of shape (n_samples, n_samples)
        Each row's entries are stored nearest first.
    """
    search = _fitted(X, n_jobs, metric=metric, p=p, metric_params=metric_params)
    return search.radius_neighbors_graph(_queries(search, include_self, mode), radius, mode)


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):
    @property
    def _n_features_out(self) -> int:
        return int(self.n_samples_fit_)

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
        self : object
            The fitted transformer.
        """
        self._start_fit()
        self._store(check_rows(self, X, reset=True, keep_float32=True))
        return self


class KNeighborsTransformer(_GraphTransformer, KNeighborsMixin):
    """Replace rows by the graph of their nearest training rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    n_neighbors : int, default=5
        The edges of each row. With "distance" there is one more, since a training row finds
        itself, and the next step may want this many others.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall, random_state
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, estimated_recall_, n_samples_fit_
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastclf.neighbors import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [3], [7]]).transform([[6]]).toarray()
    array([[0., 3., 1.]])
    """

    _parameter_constraints: ClassVar[dict] = {**KNeighborsMixin._parameter_constraints, **_MODE}

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        recall: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall
        self.random_state = random_state

    def transform(self, X: Any) -> Matrix:
        """Return a CSR matrix of shape (n_queries, n_samples_fit), each row nearest first."""
        count = self.n_neighbors and self.n_neighbors + (self.mode == "distance")
        return self.kneighbors_graph(X, count, self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusNeighborsMixin):
    """Replace rows by the graph of the training rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds the distance or 1.
    radius : float, default=1.0
        The longest edge.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_
        As for `KNeighborsClassifier`.
    """

    _parameter_constraints: ClassVar[dict] = {
        **RadiusNeighborsMixin._parameter_constraints,
        **_MODE,
    }

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def transform(self, X: Any) -> Matrix:
        """Return a CSR matrix of shape (n_queries, n_samples_fit), each row nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
