"""The k-nearest-neighbours regressor."""

from typing import Any, ClassVar

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._cv.shortcut import KNeighborsShortcuts
from fastclf.neighbors._mixins import KNeighborsMixin
from fastclf.neighbors._supervised import WEIGHTS, NeighborsRegressor
from fastclf.neighbors._vote.predict import (
    call_weights,
    mean_targets,
    refuse_weightless,
    weighting_of,
)


class KNeighborsRegressor(NeighborsRegressor, KNeighborsShortcuts):
    """Predict the mean target of the nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows are averaged.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs, recall, random_state
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, estimated_recall_, n_samples_fit_
        As for `KNeighborsClassifier`.

    Examples
    --------
    >>> from fastclf.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [5], [6]], [0, 2, 10, 13]).predict([[4]])
    array([11.5])
    """

    _parameter_constraints: ClassVar[dict] = {
        **KNeighborsMixin._parameter_constraints,
        "weights": WEIGHTS,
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
        self.recall = recall
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Return the weighted mean of each query's neighbours' targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), or None
            The queries. None stands for the training rows, each without itself.

        Returns
        -------
        y : ndarray of shape (n_queries,) or (n_queries, n_outputs)
            The predictions, in float64.
        """
        table = self._nearest(X, self.n_neighbors)
        if callable(self.weights):
            table = table._replace(distances=call_weights(self.weights, table.distances))
        with limit_threads(self.n_jobs):
            means = mean_targets(
                weighting_of(self.weights), table.flat(), self._y, [self.n_neighbors]
            )[0]
        refuse_weightless(np.isnan(means.reshape(len(means), -1)[:, 0]))
        return np.asarray(means)
