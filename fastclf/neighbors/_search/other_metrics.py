"""Searches of dense rows by the metrics that are no norm of a difference, nor the cosine."""

import math
from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.fitted_state import derived
from fastclf.neighbors._search.exact import DenseSearcher, Searcher, dense_batches
from fastclf.neighbors._search.index import partition
from fastclf.neighbors._search.loops.brute_force import select
from fastclf.neighbors._search.loops.distance import CENTRED
from fastclf.neighbors._search.loops.heap import Heaps
from fastclf.neighbors._search.loops.ratio_scan import (
    BLOCK,
    BRAYCURTIS,
    CANBERRA,
    JACCARD,
    Leaves,
    scan_ratios,
)
from fastclf.neighbors._search.metrics import compile_metric

_RATIOS = {"canberra": CANBERRA, "braycurtis": BRAYCURTIS, "jaccard": JACCARD}
_BOXED_FEATURES, _BOXED_ROWS = 24, 1024  # Boxes seldom prune longer rows, or repay fewer.


def searcher_by(metric: Any, params: dict, X: Array) -> Searcher:
    """Return the searcher for a function, or for a name that `compile_metric` does not know."""
    if params or callable(metric):
        return ScipySearcher(metric, params, X)
    return CorrelationSearcher(X) if metric == "correlation" else RatioSearcher(metric, X)


def _no_number(metric: Any) -> ValueError:
    return ValueError(f"The metric {metric!r} gave NaN for some pair of rows.")


class RatioSearcher(Searcher):
    """Searches by the Canberra, Bray-Curtis or Jaccard distance."""

    def __init__(self, name: str, X: Array) -> None:
        self._name, self._kind, self._X, self.n_rows = name, _RATIOS[name], X, len(X)

    def _places(self, X: Array) -> Array:
        """Return float32 rows between -1 and 1, whose features vary as their terms do."""
        sizes = abs(X[:: 1 + len(X) // 256])
        size = sizes.max(axis=0 if self._kind == CANBERRA else None) + np.float64(1e-300)
        if self._kind == CANBERRA:  # A term depends on the ratio of its two values.
            size = np.where((middle := np.median(sizes, axis=0)) > 0, middle, size)
        with np.errstate(over="ignore"):
            return np.asarray(X / (abs(X) + size), np.float32)

    @derived
    def _leaves(self) -> Leaves:
        X = frozen(self._X != 0, np.float32) if self._kind == JACCARD else self._X
        X, (n, d) = frozen(X, X.dtype), X.shape
        if d > _BOXED_FEATURES or n < _BOXED_ROWS:
            return Leaves(X, np.arange(n), np.array([0, n]), np.empty((2, 0, simd.MAX_WIDTH)))
        # A query bounds every leaf and scans a few, which costs least for about sqrt(n) of them.
        order, nodes, left, _ = partition(self._places(X), n, max(64, int(math.sqrt(n))))
        starts, rows = np.sort(nodes[left == 0, 0]), X.take(order, axis=0)
        boxes = np.zeros((2, d, len(starts) + -len(starts) % simd.MAX_WIDTH))
        for side, extreme in zip(boxes, (np.minimum, np.maximum), strict=True):
            side[:, : len(starts)] = extreme.reduceat(rows, starts).T
        return Leaves(X, order, np.append(starts, n), boxes)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        for rows, part in dense_batches(Q, heaps, self._X.shape[1]):
            queries = frozen(rows != 0) if self._kind == JACCARD else rows
            failed, cost = np.zeros(-(-len(rows) // BLOCK), bool), 0.5 * len(rows) * self._X.size
            scan_ratios(len(failed), self._kind, self._leaves, queries, part, failed, cost=cost)
            if failed.any():
                raise _no_number(self._name)


def _correlatable(X: Array) -> Array:
    """Return rows, unless one has no correlation with any other."""
    least, most = X.min(axis=1), X.max(axis=1)
    if (constant := least == most).any():
        value = X[constant.argmax(), 0]
        raise ValueError(f"The correlation metric would give NaN: a row is {value} throughout.")
    with np.errstate(over="ignore"):
        large = np.maximum(most, -least) > np.float64(1e300) / X.shape[1]
        if np.isinf(abs(X[large]).sum(axis=1)).any():
            raise _no_number("correlation")
    return X


class CorrelationSearcher(Searcher):
    """Searches by the cosine of rows from which their own means are taken as they are read."""

    def __init__(self, X: Array) -> None:
        self._X, self.n_rows = X, len(X)

    @derived
    def _cosine(self) -> DenseSearcher:
        metric = compile_metric("cosine", {}, self._X.shape[1])._replace(p=CENTRED)
        return DenseSearcher(metric, _correlatable(self._X))

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        for rows, part in dense_batches(Q, heaps, self._X.shape[1]):
            self._cosine.fill(_correlatable(rows), part)


class ScipySearcher(Searcher):
    """Searches by a function of the user's, or with parameters that only SciPy takes."""

    def __init__(self, metric: Any, params: dict, X: Array) -> None:
        self._metric, self._params, self._X, self.n_rows = metric, params, frozen(X), len(X)

    def fill(self, Q: Matrix, heaps: Heaps) -> None:
        from scipy.spatial.distance import cdist  # Few need it, and it is slow to import.

        for rows, part in dense_batches(Q, heaps, 8 * max(self._X.shape)):
            distances = cdist(rows, self._X, self._metric, **self._params)
            if np.isnan(distances).any():
                raise _no_number(self._metric)
            select(len(rows), frozen(distances), part, cost=distances.size)
