"""What the neighbour estimators share: parameters, the training rows, and `kneighbors`."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_fitted, check_rows
from fastclf._core.fitted_state import derived, forget
from fastclf._core.internals.sklearn import Interval, StrOptions, check_parameters
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._search.approximate import ApproximateSearcher, worth_approximating
from fastclf.neighbors._search.exact import (
    DenseSearcher,
    PrecomputedSearcher,
    ScipySearcher,
    Searcher,
    SparseSearcher,
    without_self,
)
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._search.metrics import (
    COMPILED,
    FROM_SCIPY,
    compile_metric,
    effective_metric,
    takes_sparse,
)


def _check_distances(X: Matrix) -> None:
    values = X.data if sparse.issparse(X) else X
    if values.size and values.min() < 0:
        raise ValueError(
            f"Negative values in data passed as precomputed distances: the least is {values.min()}."
        )


def _exact_searcher(name: Any, params: dict, X: Matrix) -> Searcher:
    if name == "precomputed":
        _check_distances(X)
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed matrix must be square, but has shape {X.shape}.")
        return PrecomputedSearcher()
    compiled = isinstance(name, str) and name in COMPILED
    metric = compile_metric(name, params, X.shape[1]) if compiled else None
    if not sparse.issparse(X):
        return ScipySearcher(name, params, X) if metric is None else DenseSearcher(metric, X)
    if metric is None or not takes_sparse(metric):
        raise ValueError(
            f"The metric {name!r} is not valid for sparse input. Use euclidean, cosine or "
            "manhattan, or pass dense rows."
        )
    return SparseSearcher(metric, X)


def wants_distances(mode: str) -> bool:
    """Check the mode of a graph, and say whether its edges are distances."""
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'mode must be "connectivity" or "distance", but is {mode!r}.')
    return mode == "distance"


class NeighborsBase(BaseEstimator):
    """An estimator that searches its training rows."""

    _parameter_constraints: ClassVar[dict] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [StrOptions({*COMPILED, *FROM_SCIPY, "precomputed"}), callable],
        "metric_params": [dict, None],
        "n_jobs": [Integral, None],
        "recall": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state"],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_samples_fit_" in vars(self)

    def _start_fit(self) -> None:
        """Check the parameters, and forget the previous fit so that a failure leaves none."""
        check_parameters(self)
        forget(self, "n_samples_fit_")

    def _store(self, X: Matrix) -> None:
        """Keep checked training rows. An exact index waits until a query needs it."""
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        self.effective_metric_, self.effective_metric_params_ = metric, params
        self._fit_X, self._recall, self._seed = X, float(self.recall), 0
        if self.recall < 1:
            self._seed = int(check_random_state(self.random_state).randint(2**31))
        with limit_threads(self.n_jobs):
            searcher, self.estimated_recall_ = self._searcher, 1.0
            if isinstance(searcher, ApproximateSearcher):
                self.estimated_recall_ = searcher.plan(self.n_neighbors or 1).recall
        self.n_samples_fit_ = X.shape[0]

    @derived
    def _searcher(self) -> Searcher:
        exact = _exact_searcher(self.effective_metric_, self.effective_metric_params_, self._fit_X)
        if self._recall < 1 and isinstance(exact, DenseSearcher) and worth_approximating(exact):
            return ApproximateSearcher(exact, self._recall, self._seed)
        return exact

    def _searcher_for(self, X: Matrix) -> Searcher:
        """Return an exact search of other checked rows, by this estimator's metric."""
        return _exact_searcher(*effective_metric(self.metric, self.p, self.metric_params), X)

    def _check_queries(self, X: Any) -> Matrix:
        check_fitted(self, "n_samples_fit_")
        if X is None:
            return self._fit_X
        X = check_rows(self, X)
        if self.effective_metric_ == "precomputed":
            _check_distances(X)
        return X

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

    def _nearest(self, X: Any, n_neighbors: Any) -> NeighborTable:
        Q, own = self._check_queries(X), X is None
        k = self._check_count(n_neighbors, self.n_samples_fit_, Q.shape[0], own)
        with limit_threads(self.n_jobs):
            table = self._searcher.nearest(Q, k + own)
        return without_self(table, np.arange(Q.shape[0])) if own else table

    def _graph(self, distances: Array, rows: Array, pointers: Array, weighted: bool) -> Matrix:
        modern = get_config()["sparse_interface"] == "sparray"
        edges = distances.ravel() if weighted else np.ones(rows.size)
        shape = len(pointers) - 1, self.n_samples_fit_
        # The matrix class narrows the indices to 32 bits, which scikit-learn's consumers need.
        graph = sparse.csr_matrix((edges, rows.ravel(), pointers), shape=shape)
        return sparse.csr_array(graph) if modern else graph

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
        weighted = wants_distances(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        return self._graph(distances, rows, np.arange(len(rows) + 1) * rows.shape[1], weighted)
