"""What the neighbour estimators share: parameters, the training rows, and their search."""

from numbers import Integral, Real
from typing import Any, ClassVar

from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state

from fastclf._core.arrays import Matrix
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
)
from fastclf.neighbors._search.metrics import (
    COMPILED,
    FROM_SCIPY,
    compile_metric,
    effective_metric,
    is_compiled,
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
        return PrecomputedSearcher(X.shape[0])
    metric = compile_metric(name, params, X.shape[1]) if is_compiled(name, params) else None
    if not sparse.issparse(X):
        return ScipySearcher(name, params, X) if metric is None else DenseSearcher(metric, X)
    if metric is None or not takes_sparse(metric):
        raise ValueError(
            f"The metric {name!r} is not valid for sparse input. Use euclidean, cosine or "
            "manhattan, or pass dense rows."
        )
    return SparseSearcher(metric, X)


class NeighborsBase(BaseEstimator):
    """An estimator that searches its training rows."""

    recall = 1.0  # For the estimators that do not have this parameter.
    _parameter_constraints: ClassVar[dict] = {
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": [StrOptions({*COMPILED, *FROM_SCIPY, "precomputed"}), callable],
        "metric_params": [dict, None],
        "n_jobs": [Integral, None],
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
