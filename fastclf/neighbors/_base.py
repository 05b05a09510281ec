"""What the neighbour estimators share: parameters, the training rows, and their search."""

from collections.abc import Sequence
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
from fastclf.neighbors._search.blocks import BlockSearcher, count_kept, join_rows
from fastclf.neighbors._search.exact import (
    DenseSearcher,
    PrecomputedSearcher,
    Searcher,
)
from fastclf.neighbors._search.metrics import (
    COMPILED,
    FROM_SCIPY,
    compile_metric,
    effective_metric,
    is_compiled,
    takes_sparse,
)
from fastclf.neighbors._search.other_metrics import searcher_by
from fastclf.neighbors._search.sparse import SparseSearcher

_EXACT_SHARE = 32  # A block so many times smaller than the first is quick to search exactly.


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
        return searcher_by(name, params, X) if metric is None else DenseSearcher(metric, X)
    if metric is None or not takes_sparse(metric):
        raise ValueError(
            f"The metric {name!r} is not valid for sparse input. Use euclidean, cosine or "
            "manhattan, or pass dense rows."
        )
    return SparseSearcher(metric, X)


def can_add_rows(model: Any) -> bool:
    """Say that a model has `partial_fit`, or raise an error that says why not."""
    if "precomputed" in (model.metric, vars(model).get("effective_metric_")):
        raise AttributeError(
            "partial_fit cannot add rows to precomputed distances, which would need more columns "
            "too. Call fit with the whole matrix."
        )
    return True


class NeighborsBase(BaseEstimator):
    """An estimator that searches its training rows."""

    recall = 1.0  # For the estimators that do not have this parameter.
    #: The blocks of rows that `partial_fit` has added after `_fit_X`.
    _added_X: Sequence[Matrix] = ()
    #: If `recall` is below 1: for each block, what its approximate search has learnt, or None.
    _inverted_files: Sequence[dict[str, Any] | None] = ()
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
        forget(self, "n_samples_fit_", "_added_X", "_inverted_files")

    def _store(self, X: Matrix) -> None:
        """Keep checked training rows. An exact index waits until a query needs it."""
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        self.effective_metric_, self.effective_metric_params_ = metric, params
        self._fit_X, self._recall, self._seed = X, float(self.recall), 0
        if self.recall < 1:
            self._seed = int(check_random_state(self.random_state).randint(2**31))
        with limit_threads(self.n_jobs):
            self._record(self._block_searchers)

    def _record(self, searchers: list[Searcher]) -> None:
        """Keep what the searchers have learnt, and so mark the model as fitted."""
        files = [own if isinstance(own, ApproximateSearcher) else None for own in searchers]
        self.estimated_recall_ = files[0].plan(self.n_neighbors or 1).recall if files[0] else 1.0
        if any(files):
            self._inverted_files = [file.state() if file else None for file in files]
        self.n_samples_fit_ = sum(searcher.n_rows for searcher in searchers)

    def _start_partial_fit(self) -> bool:
        """Check the parameters, and say whether this is the first call."""
        first = not self.__sklearn_is_fitted__()
        if first:
            self._start_fit()
        else:
            check_parameters(self)
        return first

    def _add_rows(self, X: Matrix) -> None:
        """Keep a copy of checked rows: a stream may use its buffer again."""
        if not self.__sklearn_is_fitted__():
            self._store(join_rows([X], X))
            return
        blocks = [self._fit_X, *self._added_X]
        kept = count_kept(blocks, X.shape[0])
        blocks[kept:] = [join_rows([*blocks[kept:], X], self._fit_X)]
        with limit_threads(self.n_jobs):
            searchers = self._block_searchers
            searchers[kept:] = [self._block_searcher(blocks[kept], None)]
            self._fit_X, *self._added_X = blocks
            self._record(searchers)

    def _all_rows(self) -> Matrix:
        blocks = [self._fit_X, *self._added_X]
        return join_rows(blocks, self._fit_X) if self._added_X else self._fit_X

    def _block_searcher(self, X: Matrix, learnt: dict[str, Any] | None) -> Searcher:
        exact = _exact_searcher(self.effective_metric_, self.effective_metric_params_, X)
        if self._recall == 1 or not isinstance(exact, DenseSearcher):
            return exact
        if not worth_approximating(exact) or _EXACT_SHARE * len(X) < len(self._fit_X):
            return exact
        if learnt is not None:
            return ApproximateSearcher.restore(exact, self._recall, learnt)
        return ApproximateSearcher.train(exact, self._recall, self._seed, self.n_neighbors or 1)

    @derived
    def _block_searchers(self) -> list[Searcher]:
        blocks = [self._fit_X, *self._added_X]
        return [*map(self._block_searcher, blocks, self._inverted_files or [None] * len(blocks))]

    @property
    def _searcher(self) -> Searcher | BlockSearcher:
        searchers = self._block_searchers
        return BlockSearcher(searchers) if self._added_X else searchers[0]

    def _searcher_for(self, X: Matrix) -> Searcher:
        """Return an exact search of other checked rows, by this estimator's metric."""
        return _exact_searcher(*effective_metric(self.metric, self.p, self.metric_params), X)

    def _check_queries(self, X: Any) -> Matrix:
        check_fitted(self, "n_samples_fit_")
        if X is None:
            return self._all_rows()
        X = check_rows(self, X, keep_float32=True)
        if self.effective_metric_ == "precomputed":
            _check_distances(X)
        return X
