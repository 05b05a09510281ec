"""Nearest neighbours whose training rows stay on the workers."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import dask
import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import check_rows
from fastclf._core.protocols.distributed import VotesOnNeighbors
from fastclf.distributed._cluster.chunks import Chunk, ChunkedRows
from fastclf.distributed._cluster.labels import places_among
from fastclf.distributed._cluster.tasks import compute, persist, shared, task, tree
from fastclf.metrics import accuracy_score


class _Shard(NamedTuple):
    model: VotesOnNeighbors
    codes: Array
    first: int  #: The number of its first row among all the rows.
    X: Matrix  #: The model's own rows. Dask weighs them, and so moves the queries instead.


class _Nearest(NamedTuple):
    """Each query's nearest rows, in order."""

    distances: Array
    rows: Array
    codes: Array


def _build(chunk: Chunk, first: int, template: VotesOnNeighbors, classes: Array) -> _Shard:
    codes = places_among(classes, chunk.y)
    return _Shard(clone(template).fit(chunk.X, codes), codes, first, chunk.X)


def _count(shard: _Shard) -> int:
    return len(shard.codes)


def _checked(voter: VotesOnNeighbors, X: Any) -> Matrix | None:
    return None if getattr(X, "shape", (1,))[0] == 0 else check_rows(voter, X)


def _search(shard: _Shard, queries: Matrix | None, k: int) -> _Nearest:
    k = min(k, len(shard.codes))
    if queries is None:
        return _Nearest(np.empty((0, k)), *np.empty((2, 0, k), np.int64))
    distances, rows = shard.model.kneighbors(queries, k)
    return _Nearest(distances, rows + shard.first, shard.codes[rows])


def _merge(k: int, *parts: _Nearest) -> _Nearest:
    """Keep the k nearest. The parts come in row order, so a stable sort settles ties by row."""
    joined = _Nearest(*map(np.hstack, zip(*parts, strict=True)))
    order = np.argsort(joined.distances, axis=1, kind="stable")[:, :k]
    return _Nearest(*(np.take_along_axis(field, order, axis=1) for field in joined))


def _vote(voter: VotesOnNeighbors, found: _Nearest, with_shares: bool) -> Array:
    classes, distances = voter.classes_, found.distances
    if not len(distances):
        return np.empty((0, len(classes))) if with_shares else classes[:0]
    places = np.arange(distances.size).reshape(distances.shape)
    return voter._vote((distances, places), found.codes.reshape(1, -1), with_shares)


class ShardedNeighbors:
    """A fitted `KNeighborsClassifier` whose rows stay on a cluster for as long as it exists.

    Its methods take rows in memory. `fastclf.distributed.predict` takes Dask collections.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_features_in_, n_samples_fit_ : int
        The numbers of columns and of training rows.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns, if they had any.
    """

    def __init__(self, voter: VotesOnNeighbors, shards: Sequence[Any], n_rows: int) -> None:
        self._voter, self._shards = voter, shards
        self.classes_, self.n_features_in_ = voter.classes_, voter.n_features_in_
        self.n_samples_fit_ = n_rows
        if hasattr(voter, "feature_names_in_"):
            self.feature_names_in_ = voter.feature_names_in_

    def __repr__(self) -> str:
        return f"<{self._voter!r} on {self.n_samples_fit_:,} rows in {len(self._shards)} shards>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("This model's rows are on a cluster, so it cannot be saved or copied.")

    def _find(self, block: Any, k: int) -> Any:
        self._voter._check_count(k, self.n_samples_fit_, 1)
        queries = task(_checked, self._voter, block)
        return tree(_merge, [task(_search, shard, queries, k) for shard in self._shards], k)

    def _delay(self, method: str, block: Any) -> Any:
        found = self._find(block, self._voter.n_neighbors)
        return task(_vote, self._voter, found, method == "predict_proba")

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and the numbers of each query's nearest rows, among all shards."""
        k = self._voter.n_neighbors if n_neighbors is None else n_neighbors
        (found,) = compute([self._find(_in_memory(X), k)])
        return (found.distances, found.rows) if return_distance else found.rows

    def predict(self, X: Any) -> Array:
        """Return the class that each query's neighbours vote for."""
        return np.asarray(compute([self._delay("predict", _in_memory(X))])[0])

    def predict_proba(self, X: Any) -> Array:
        """Return each class's share of the vote."""
        return np.asarray(compute([self._delay("predict_proba", _in_memory(X))])[0])

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy of `predict`."""
        return accuracy_score(y, self.predict(X))


def _in_memory(X: Any) -> Any:
    if dask.is_dask_collection(X):
        raise TypeError("For a Dask array or DataFrame, use fastclf.distributed.predict(model, X).")
    return X


def fit_neighbors(model: VotesOnNeighbors, rows: ChunkedRows) -> ShardedNeighbors:
    """Fit a `KNeighborsClassifier`: one shard for each chunk that has rows."""
    if model.metric == "precomputed":
        raise ValueError('A distributed fit needs rows, so it cannot use metric="precomputed".')
    totals = rows.count()
    model.classes_, settings = totals.classes, (shared(clone(model)), shared(totals.classes))
    spans = zip(rows.chunks, itertools.pairwise(totals.offsets.tolist()), strict=True)
    shards = persist([task(_build, chunk, a, *settings) for chunk, (a, b) in spans if a < b])
    n_rows = sum(compute([task(_count, shard) for shard in shards]))  # A failure shows here.
    return ShardedNeighbors(model, shards, n_rows)
