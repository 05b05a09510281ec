"""The k-nearest-neighbours classifier."""

from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.internals.sklearn import StrOptions
from fastclf._core.protocols.splits import CheckedData
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._cv.leave_p_out import mean_confusion
from fastclf.neighbors._cv.shortcut import KNeighborsShortcuts
from fastclf.neighbors._mixins import KNeighborsMixin
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._supervised import WEIGHTS, NeighborsClassifier
from fastclf.neighbors._vote.bagging import SearchableRows, bagged_shares
from fastclf.neighbors._vote.loops import Bags
from fastclf.neighbors._vote.predict import call_weights, count_votes, counts_alone, make_rule


class KNeighborsClassifier(NeighborsClassifier, KNeighborsShortcuts):
    """Classify by a vote of the nearest training rows.

    The neighbours are those of a stable sort of the float64 distances, unless `recall` is below 1.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        With "distance", a vote counts the inverse of its distance, and rows at distance 0 decide
        alone. A callable maps an array of distances to weights of the same shape.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Without effect: the search path follows from the data.
    leaf_size : int, default=30
        Without effect.
    p : float, default=2
        The power of the Minkowski metric: any positive number, or infinity.
    metric : str or callable, default="minkowski"
        "minkowski", "euclidean", "manhattan", "chebyshev", "cosine", "hamming", "mahalanobis",
        "seuclidean", "sqeuclidean", "braycurtis", "canberra", "correlation", "jaccard" or
        "precomputed". A function of two rows is evaluated by SciPy, without an index.
    metric_params : dict, default=None
        `w` for "minkowski", `V` or `VI` for "mahalanobis", and `V` for "seuclidean".
    n_jobs : int, default=None
        The most threads to use. None means all cores.
    tie_break : {"lowest", "nearest"}, default="lowest"
        A tied vote goes to the lowest of the tied classes, or to the one with the nearest row.
    recall : float, default=1.0
        The share of the true neighbours to find, on average over queries that resemble the training
        rows. Below 1, dense Euclidean and cosine searches are approximate.
    random_state : int, RandomState or None, default=None
        Seeds the approximate index.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; a list of such arrays if y has several columns.
    effective_metric_ : str or callable
        The metric, with Minkowski's special cases under their own names.
    effective_metric_params_ : dict
        Its parameters.
    estimated_recall_ : float
        The recall at `n_neighbors`, measured on a sample of the training rows. 1 if exact.
    n_samples_fit_ : int
        The number of training rows.
    outputs_2d_ : bool
        Whether y had several columns.

    Examples
    --------
    >>> from fastclf.neighbors import KNeighborsClassifier
    >>> KNeighborsClassifier(3).fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[4]])
    array([1])
    """

    _parameter_constraints: ClassVar[dict] = {
        **KNeighborsMixin._parameter_constraints,
        "weights": WEIGHTS,
        "tie_break": [StrOptions({"lowest", "nearest"})],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        tie_break: str = "lowest",
        recall: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.tie_break = tie_break
        self.recall = recall
        self.random_state = random_state

    def _voters(self, X: Any) -> NeighborTable:
        return self._nearest(X, self.n_neighbors, rough=counts_alone(self))

    def _vote(self, table: tuple[Array, Array], codes: Array, with_shares: bool) -> Any:
        """Return labels or probabilities. `codes` has the training rows' classes in each output."""
        distances, rows = table
        if callable(self.weights):
            distances = call_weights(self.weights, distances)
        voters, results = NeighborTable(distances, rows), []
        with limit_threads(self.n_jobs):
            for classes, own in zip(self._classes_by_output, codes, strict=True):
                rule = make_rule(self, len(classes))
                winners, shares = count_votes(rule, voters, own, [rows.shape[1]], with_shares)
                results.append(shares[0] if with_shares else classes[winners[0]])
        return self._join_outputs(results, with_shares)

    def predict(self, X: Any) -> Array:
        """Return the class that each query's neighbours vote for.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each without itself.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The labels.
        """
        return self._vote(self._voters(X), self._codes, with_shares=False)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, for queries as in `predict`.

        The columns follow `classes_`. If y had several columns, return a list of such arrays.
        """
        return self._vote(self._voters(X), self._codes, with_shares=True)

    def _leave_p_out_confusion(self, data: CheckedData, p: int) -> Array | None:
        if not counts_alone(self) or not self._has_tables(data.X):
            return None
        k = self._check_count(self.n_neighbors, len(data.targets) - p, p)
        with limit_threads(self.n_jobs):
            return mean_confusion(data, self._searcher_for(data.X), k, p)

    def _shares_bags(self) -> bool:
        return self.recall == 1 and self.metric != "precomputed" and not callable(self.weights)

    def _bagged_proba(self, X: Matrix | None, counts: Array) -> Array:
        Q = self._check_queries(X)
        k = self._check_count(self.n_neighbors, counts.sum(axis=0).min(), Q.shape[0])
        voting = counts == 0 if X is None else np.ones((1, counts.shape[1]), bool)
        rule = make_rule(self, len(self.classes_))
        rows = SearchableRows(self._all_rows(), self._codes[0], self._searcher, self._searcher_for)
        with limit_threads(self.n_jobs):
            return bagged_shares(rows, rule, Bags(counts, k, voting), Q)
