"""The two kinds of query, by count and by radius, with the graph of each."""

import itertools
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._core.internals.sklearn import Interval, as_configured_sparse
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._base import NeighborsBase
from fastclf.neighbors._search.loops.heap import Neighborhoods, NeighborTable
from fastclf.neighbors._search.loops.neighborhoods import concatenate, drop_self, without_self
from fastclf.neighbors._vote.predict import check_ragged_weights


def _wants_distances(mode: str) -> bool:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'mode must be "connectivity" or "distance", but is {mode!r}.')
    return mode == "distance"


def _graph(found: Neighborhoods, n_columns: int, weighted: bool) -> Matrix:
    distances, rows, starts = found
    edges = distances if weighted else np.ones(len(rows))
    # The matrix class narrows the indices to 32 bits, which scikit-learn's consumers need.
    graph = sparse.csr_matrix((edges, rows, starts), shape=(len(starts) - 1, n_columns))
    return as_configured_sparse(graph)


def _pieces(values: Array, starts: Array) -> list[Array]:
    empty, edges = values[:0], itertools.pairwise(starts.tolist())
    return [values[start:stop] if start < stop else empty for start, stop in edges]


def _objects(arrays: list[Array]) -> Array:
    return np.fromiter(arrays, object, len(arrays))


class KNeighborsMixin(NeighborsBase):
    """Searches for a number of neighbours."""

    _parameter_constraints: ClassVar[dict] = {
        **NeighborsBase._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "recall": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state"],
    }

    def _check_count(self, k: Any, n_rows: int, n_queries: int, own: bool = False) -> int:
        if k is None:
            raise ValueError("n_neighbors is None. Set it, or pass a count to kneighbors.")
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors must be an integer, but is {k!r}.")
        count = int(k)
        if count <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}.")
        if count + own > n_rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but n_neighbors = "
                f"{k}, n_samples_fit = {n_rows}, n_samples = {n_queries}. Lower n_neighbors, or "
                "fit on more rows."
            )
        return count

    def _nearest(self, X: Any, n_neighbors: Any, rough: bool = False) -> NeighborTable:
        Q, own = self._check_queries(X), X is None
        k = self._check_count(n_neighbors, self.n_samples_fit_, Q.shape[0], own)
        with limit_threads(self.n_jobs):
            table = self._searcher.nearest(Q, k + own, rough and not own)
        return without_self(table, np.arange(Q.shape[0])) if own else table

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows, nearest first, and ties in row order.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None stands for the training rows, each without itself.
        n_neighbors : int, default=None
            How many to find, if not the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            In float64. Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
            The numbers of the training rows.
        """
        distances, rows = self._nearest(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Matrix:
        """Return the result of `kneighbors` as a sparse graph.

        Parameters
        ----------
        X, n_neighbors
            As for `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or the distance.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit_)
            Each row's entries are stored nearest first.
        """
        weighted = _wants_distances(mode)
        table = NeighborTable(*self.kneighbors(X, n_neighbors))
        return _graph(table.flat(), self.n_samples_fit_, weighted)


class RadiusNeighborsMixin(NeighborsBase):
    """Searches for all the rows within a radius."""

    _parameter_constraints: ClassVar[dict] = {
        **NeighborsBase._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }

    def _within(
        self, X: Any, radius: Any, rough: bool = False, kept: bool = False
    ) -> Iterator[Neighborhoods]:
        """Yield the neighbours of one range of queries after another."""
        Q = self._check_queries(X)
        n, radius, first = Q.shape[0], self.radius if radius is None else radius, 0
        radii = np.asarray(radius, dtype=np.float64)
        if radii.shape not in ((), (n,)) or not (radii >= 0).all():
            raise ValueError(
                f"radius must be a number >= 0, or one for each of {n} queries, but is {radius}."
            )
        for found in self._searcher.within(Q, np.broadcast_to(radii, n), rough, kept):
            yield found if X is not None else drop_self(found, first)
            first += len(found.starts) - 1

    def _voters(self, X: Any, rough: bool) -> Iterable[Neighborhoods]:
        """Return the neighbours as `_within` does, with a function's weights for the distances."""
        if not callable(self.weights):
            return self._within(X, None, rough)
        found = concatenate(self._within(X, None))
        weights = self.weights(_objects(_pieces(found.distances, found.starts)))
        return [found._replace(distances=check_ragged_weights(weights, found))]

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
        distances, rows = [], []
        with limit_threads(self.n_jobs):
            for found in self._within(X, radius, kept=return_distance):
                rows += _pieces(found.rows, found.starts)
                distances += _pieces(found.distances, found.starts) if return_distance else []
        return (_objects(distances), _objects(rows)) if return_distance else _objects(rows)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """Return the result of `radius_neighbors` as a graph like that of `kneighbors_graph`."""
        weighted = _wants_distances(mode)
        with limit_threads(self.n_jobs):
            found = concatenate(map(self._as_edges, self._within(X, radius)))
        return _graph(found, self.n_samples_fit_, weighted)

    def _as_edges(self, found: Neighborhoods) -> Neighborhoods:
        """Narrow the rows' numbers a batch at a time, where SciPy would copy them all."""
        kind = np.int32 if self.n_samples_fit_ < 2**31 else np.int64
        return found._replace(rows=found.rows.astype(kind))
