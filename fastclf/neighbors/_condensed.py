"""The condensed nearest neighbour classifier."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state, indexable

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_training, encode_labels
from fastclf._core.internals.sklearn import StrOptions, safe_indexing
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._condense.hart import condense
from fastclf.neighbors._condense.sparse_hart import condense_sparse
from fastclf.neighbors._mixins import KNeighborsMixin
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.metrics import (
    COMPILED,
    compile_metric,
    effective_metric,
    takes_sparse,
)

_MAX_DENSE_CELLS, _SPARSE_SHARE = 1 << 28, 0.05


def _as_searched(X: Matrix, metric: Metric) -> Matrix:
    """Keep sparse rows so if the metric takes them, unless the dense search would be faster."""
    if not sparse.issparse(X):
        return frozen(X)
    cells = X.shape[0] * X.shape[1]
    if takes_sparse(metric) and (X.nnz < _SPARSE_SHARE * cells or cells > _MAX_DENSE_CELLS):
        return X
    if cells > _MAX_DENSE_CELLS:
        raise ValueError(
            f"This metric needs dense rows, and the sparse matrix of shape {X.shape} has more than "
            f"{_MAX_DENSE_CELLS} cells. Use euclidean, cosine or manhattan, or reduce the features."
        )
    return frozen(X.toarray())


class CondensedNearestNeighbor(ClassifierMixin, KNeighborsMixin):
    """Keep a subset of the rows on which 1-NN classifies every training row correctly.

    This is the rule of P. E. Hart (1968), for any number of classes. If equal rows carry different
    labels, no such subset exists: the first of them to be kept wins, with a warning.

    Parameters
    ----------
    metric, p, metric_params, n_jobs
        As for `KNeighborsClassifier`, without "precomputed" and the metrics left to SciPy.
    random_state : int, RandomState or None, default=None
        Seeds the order in which the rows are visited.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    sample_indices_ : ndarray of shape (n_samples_fit_,)
        The numbers of the kept rows, ascending. `kneighbors` returns positions in this array.
    n_samples_fit_ : int
        The number of kept rows.

    Examples
    --------
    >>> from fastclf.neighbors import CondensedNearestNeighbor
    >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1]
    >>> len(CondensedNearestNeighbor(random_state=0).fit(X, y).sample_indices_)
    2
    """

    n_neighbors = 1
    _parameter_constraints: ClassVar[dict] = {
        **{
            name: KNeighborsMixin._parameter_constraints[name]
            for name in ("p", "metric_params", "n_jobs", "random_state")
        },
        "metric": [StrOptions(COMPILED)],
    }

    def __init__(
        self,
        *,
        metric: str = "minkowski",
        p: float | None = 2,
        metric_params: dict | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows to keep.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            The labels.

        Returns
        -------
        self : CondensedNearestNeighbor
            The fitted estimator.
        """
        self._start_fit()
        X, y = check_training(self, X, y)
        self.classes_, codes = encode_labels(y)
        name, params = effective_metric(self.metric, self.p, self.metric_params)
        metric = compile_metric(name, params, X.shape[1])
        X = _as_searched(X, metric)
        order = check_random_state(self.random_state).permutation(len(y)).astype(np.int64)
        with limit_threads(self.n_jobs):
            method = condense_sparse if sparse.issparse(X) else condense
            kept, lost = method(metric, X, frozen(codes, np.int64), order)
        if len(lost):
            cause = "Equal rows carry different labels"
            if name == "cosine":
                cause = "Rows of zeros have no direction, or parallel rows carry different labels"
            warnings.warn(
                f"{cause}, so {len(lost)} of the {len(y)} training rows stay misclassified. The "
                f"first is row {lost[0]}.",
                UserWarning,
                stacklevel=2,
            )
        self.sample_indices_, self._codes = kept, codes[kept]
        self._store(X[kept])
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Fit, and return the kept rows and labels, as a sampler of imbalanced-learn does.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        X_kept, y_kept
            In the containers and types that were given.
        """
        kept = self.fit(X, y).sample_indices_
        X, y = indexable(X, y)
        return safe_indexing(X, kept), safe_indexing(y, kept)

    def predict(self, X: Any) -> Array:
        """Return the label of each query's nearest kept row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        y : ndarray of shape (n_queries,)
            The labels.
        """
        nearest = self._nearest(X, 1).rows[:, 0]
        return np.asarray(self.classes_[self._codes[nearest]])
