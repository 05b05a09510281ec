"""Decision values of a fitted kernel machine.

Support vectors are grouped by class, as LIBSVM stores them: row s of the coefficients holds each
vector's weight in the pair with the s-th other class. Each kernel value serves all those pairs.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._pairwise.locality import WORTH_BOXES
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.space import OVERFLOW, KernelSpace, Operand
from fastclf._pairwise.tile import HEIGHT
from fastclf.svm._predict.decision_loops import (
    TALLIED,
    VECTORS,
    VectorsByClass,
    decide,
    kernel_row,
    tally,
)
from fastclf.svm._predict.nearby_vectors import NearbyVectors
from fastclf.svm._predict.voting import count_votes, most_voted, queries_per_task, settle

_SLICE_ITEMS = 1 << 23  # Bounds the temporary arrays of a long list of queries.
# Nanoseconds of kernel values that repay narrowing the queries and checking the votes: an estimate.
# `benchmarks.svm.methods` times float32 votes, on and off.
_WORTH_FLOAT32 = 3e5
# With fewer queries, or fewer nanoseconds of kernel values for each support vector, the queries
# fill too few boxes, and do not repay the vectors' tree.
_LOCAL_QUERIES, _WORTH_A_TREE = 1024, 2000.0
_VOTE_ALLOWANCE = 1e-4  # What a vote may skip. A row with a value that near 0 is taken again.
_MANY_CLASSES = 64  # From here on, a value for each query and pair falls out of the caches.


def pair_table(n_classes: int) -> Array:
    """Return, for each class, the numbers of its pairs with each other class in turn."""
    own, other = np.arange(n_classes)[:, None], np.arange(n_classes - 1)
    other = other + (other >= own)
    low, high = np.minimum(own, other), np.maximum(own, other)
    return np.asarray(low * (2 * n_classes - low - 3) // 2 + high - 1)


def by_pair(coefficients: Array, counts: Array) -> Any:
    """Spread the coefficients into a sparse matrix of pairs by support vectors."""
    n_sums, n_vectors = coefficients.shape
    pairs = (
        np.zeros(n_vectors, np.intp) if n_sums == 1 else pair_table(n_sums + 1).repeat(counts, 0)
    )
    layout = coefficients.T.ravel(), pairs.ravel(), np.arange(n_vectors + 1) * n_sums
    return sparse.csc_array(layout, shape=(n_sums * (n_sums + 1) // 2, n_vectors))


class DecisionFunction:
    """Gives one decision value for each pair; a positive one votes for the pair's first class."""

    intercepts: Array
    width: int  #: The temporary numbers that one query takes.

    @property
    def _share(self) -> int:
        return queries_per_task(len(self.intercepts))

    def values(self, X: Matrix) -> Array:
        """Return the decision values, in float64."""
        parts = [self._values(part) for part in self.slices(X)]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if not np.isfinite(values).all():
            raise ValueError(OVERFLOW)
        return values

    def _values(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _winners(self, X: Matrix) -> Array:
        return most_voted(self.values(X))

    def slices(self, X: Matrix) -> Iterator[Matrix]:
        """Cut the queries so that temporary arrays stay small."""
        width = X.nnz // X.shape[0] if sparse.issparse(X) else X.shape[1]
        items, share = width + self.width + 3 * len(self.intercepts), self._share
        step = share * max(2, _SLICE_ITEMS // share // items)
        return (
            iter([X])
            if X.shape[0] <= step
            else (X[i : i + step] for i in range(0, X.shape[0], step))
        )

    def votes(self, X: Matrix) -> Array:
        """Return each class's wins, and its summed values."""
        return np.hstack([count_votes(self.values(part))[::2] for part in self.slices(X)])

    def winners(self, X: Matrix) -> Array:
        """Return the class with the most votes; the first of them, if several tie."""
        return np.concatenate([self._winners(part) for part in self.slices(X)])


class KernelDecision(DecisionFunction):
    """Values from the tile. Votes are taken in float32, and retaken in float64 if too close."""

    def __init__(
        self,
        space: KernelSpace,
        members: Array,
        counts: Array,
        coefficients: Array,
        intercepts: Array,
    ) -> None:
        self._space, self._members, self.intercepts = space, members, intercepts
        self._coefficients, self._counts = coefficients, counts
        self.width = 0 if space.sparse else space.n_features
        self._tallies = len(coefficients) >= max(_MANY_CLASSES, space.depth / 4)

    def _layout(self) -> tuple[Array, Array]:
        """Return where each group of vectors begins, and its pairs. One pair is one group."""
        n_sums, n_vectors = self._coefficients.shape
        if n_sums == 1:
            return np.array([0, n_vectors]), np.zeros((1, 1), np.int64)
        return np.cumsum([0, *self._counts], dtype=np.int64), pair_table(n_sums + 1)

    def _group(self, dtype: type) -> VectorsByClass:
        bounds, pairs = self._layout()
        weights = np.insert(self._coefficients.T, bounds[1:].repeat(HEIGHT), 0.0, axis=0)
        return VectorsByClass(
            self._members, bounds, pairs, weights.astype(dtype).ravel(), frozen(self.intercepts)
        )

    @functools.cached_property
    def _exact(self) -> VectorsByClass:
        return self._group(np.float64)

    @functools.cached_property
    def _by_pair(self) -> Any:
        return by_pair(self._coefficients, self._counts)

    @functools.cached_property
    def _fast(self) -> tuple[VectorsByClass, Array]:
        masses = abs(by_pair(self._coefficients, self._counts)).sum(axis=1)
        # Rounding errors add up like a random walk, over the features and the steps after them.
        epsilon = np.finfo(np.float32).eps * (4 + math.sqrt(self._space.depth))
        with np.errstate(over="ignore"):
            return self._group(np.float32), epsilon * masses + 1e-20 * (1 + masses.max())

    @functools.cached_property
    def _nearby(self) -> NearbyVectors:
        return NearbyVectors(self._space, self._members, *self._layout(), self._coefficients)

    def _may_be_local(self, n_queries: int) -> bool:
        many = n_queries >= max(_LOCAL_QUERIES, _WORTH_A_TREE / self._space.cost(8))
        return many and self._space.locality(len(self._members)).may_repay_boxes

    def _in_float64(self, queries: Any, chosen: Array) -> Array:
        if self._may_be_local(len(chosen)):  # Skip only what adding the intercept would round away.
            allowance = np.finfo(np.float64).eps / 4 * abs(self.intercepts).min()
            values = self._nearby.values(
                queries.values, chosen, self.intercepts, allowance, WORTH_BOXES
            )
            if values is not None:
                return values
        return self._evaluate(self._space.exact, self._exact, queries, chosen)

    def _evaluate(
        self, anchor: Operand, groups: VectorsByClass, queries: Rows, chosen: Array
    ) -> Array:
        out = np.empty((len(chosen), len(self.intercepts)))
        cost = len(chosen) * len(self._members) * self._space.cost(queries.norms.itemsize)
        cost += len(chosen) * groups.weights.size / 8 + 4 * out.size
        tasks = -(-len(chosen) // self._share)
        decide(tasks, *anchor, groups, queries, chosen, self._share, out, cost=cost)
        return out

    def values_at(self, rows: Array) -> Array:
        """Return the decision values of some of the space's own rows, in float64."""
        return self._in_float64(self._space.exact.rows, rows.astype(np.int64))

    def _values(self, X: Matrix) -> Array:
        space, members = self._space, self._members
        if X.shape[0] > 1 or space.sparse:
            return self._in_float64(space.exact_rows(X), np.arange(X.shape[0]))
        query, row = frozen(X.toarray() if sparse.issparse(X) else X), np.empty(len(members))
        tasks, cost = -(-len(row) // VECTORS), 0.2 * len(row) * query.size
        kernel_row(tasks, *space.exact, members, query, row, cost=cost)
        return np.asarray(self._by_pair @ row + self.intercepts)[None]

    def votes(self, X: Matrix) -> Array:
        """Return each class's wins, and its summed values."""
        if not self._tallies or X.shape[0] == 1:
            return super().votes(X)
        space, (n_sums, n_vectors), n = self._space, self._coefficients.shape, X.shape[0]
        bounds, tasks = np.cumsum([0, *self._counts], dtype=np.int64), -(-n // TALLIED)
        model = self._members, bounds, frozen(self._coefficients), frozen(self.intercepts)
        out = np.zeros((2, tasks, n_sums + 1, TALLIED))
        cost = TALLIED * tasks * n_vectors * (space.cost(8) + n_sums / 8)
        tally(tasks, *space.exact, *model, space.exact_rows(X), out, cost=cost)
        if not np.isfinite(out).all():
            raise ValueError(OVERFLOW)
        return out.swapaxes(2, 3).reshape(2, -1, n_sums + 1)[:, :n]

    def winners(self, X: Matrix) -> Array:
        """Return the class with the most votes; the first of them, if several tie."""
        return self.votes(X)[0].argmax(axis=1) if self._tallies else super().winners(X)

    def _repays_rough_votes(self, n_queries: int) -> bool:
        cost = n_queries * len(self._members) * self._space.cost(4)
        return n_queries >= self._share and cost >= _WORTH_FLOAT32

    def _winners(self, X: Matrix) -> Array:
        if not self._repays_rough_votes(X.shape[0]):
            return super()._winners(X)
        votes = self._rough_votes(np.arange(X.shape[0]), X)
        return settle(votes, lambda close: self.values(X[close]))

    def winners_at(self, rows: Array) -> Array:
        """Return the class with the most votes, for some of the space's own rows."""
        if self._space.is_precomputed or self._tallies or not self._repays_rough_votes(len(rows)):
            return most_voted(self.values_at(rows))
        votes = self._rough_votes(rows.astype(np.int64))
        return settle(votes, lambda close: self.values_at(rows[close]))

    def _rough_votes(self, chosen: Array, X: Matrix | None = None) -> Array:
        """Count votes from the nearest vectors in float64, or else from all of them in float32.

        The `chosen` rows are those of `X`, or without it the space's own.
        """
        space, intercepts = self._space, self.intercepts
        if self._may_be_local(len(chosen)):
            rows: Any = space.exact.rows if X is None else space.exact_rows(X)
            values = self._nearby.values(
                rows.values, chosen, intercepts, _VOTE_ALLOWANCE, WORTH_BOXES / 2
            )
            if values is not None:
                doubt = np.full(len(intercepts), 2 * _VOTE_ALLOWANCE)
                return count_votes(values, np.ones(len(chosen)), doubt)
        queries = space.fast.rows if X is None else space.fast_rows(X)
        groups, masses = self._fast
        values = self._evaluate(space.fast, groups, queries, chosen)
        values[np.isinf(values)] = np.nan
        return count_votes(values, space.magnitudes(space.fast, queries)[chosen] + 1e-20, masses)
