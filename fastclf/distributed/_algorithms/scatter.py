"""LDA, QDA and PCA in one pass: each chunk is reduced to its counts, means and scatter.

QDA and PCA pass over the chunks again if rounding hides some of their axes.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._core.checks import encode_labels
from fastclf._core.protocols.distributed import (
    FitsFromClassStatistics,
    FitsFromEachClass,
    FitsFromStatistics,
)
from fastclf._linalg.scatter import (
    Scatter,
    as_matrix,
    merge,
    summarise,
    summarise_along,
    summarise_ungrouped,
)
from fastclf.distributed._cluster.chunks import Chunk, ChunkedRows
from fastclf.distributed._cluster.labels import unite
from fastclf.distributed._cluster.tasks import MAX_SIDE, compute, tree

_ByClass = tuple[Array, Scatter]
_EachClass = tuple[Array, list[Scatter]]


def _summarise_classes(chunk: Chunk) -> _ByClass | None:
    if not len(chunk.y):
        return None
    classes, codes = encode_labels(chunk.y)
    return classes, summarise(chunk.X, codes, len(classes))


def _summarise_all(chunk: Chunk) -> _ByClass | None:
    if sparse.issparse(chunk.X) and chunk.X.shape[1] > MAX_SIDE:
        raise ValueError(
            f"A distributed PCA sends dense scatter matrices, so it takes up to {MAX_SIDE:,} "
            f"sparse features, and X has {chunk.X.shape[1]:,}."
        )
    return (np.zeros(1, int), summarise_ungrouped(chunk.X)) if chunk.X.shape[0] else None


def _summarise_along(chunk: Chunk, mean: Array, axes: Array) -> _ByClass | None:
    return (np.zeros(1, int), summarise_along(chunk.X, mean, axes)) if chunk.X.shape[0] else None


def _widen(part: _ByClass, classes: Array) -> Scatter:
    """Give the classes that a chunk lacks an empty group each."""
    own, statistics = part
    counts, means = np.zeros(len(classes)), np.zeros((len(classes), statistics.means.shape[1]))
    places = np.searchsorted(classes, own)
    counts[places], means[places] = statistics.counts, statistics.means
    return statistics._replace(counts=counts, means=means)


def _merge(*parts: _ByClass | None) -> _ByClass | None:
    if not (filled := [part for part in parts if part is not None]):
        return None
    classes = unite([own for own, _ in filled])
    return classes, functools.reduce(merge, (_widen(part, classes) for part in filled))


def _gather(parts: list[Any], join: Callable[..., Any] = _merge) -> tuple[Array, Any]:
    (total,) = compute([tree(join, parts)])
    if total is None:
        raise ValueError("X has no rows.")
    return total


def fit_discriminant(model: FitsFromClassStatistics[Scatter], rows: ChunkedRows) -> object:
    """Fit a `LinearDiscriminantAnalysis`."""
    model._check_mergeable()
    classes, statistics = _gather(rows.map(_summarise_classes))
    model._encode_classes(classes, int(statistics.counts.sum()))
    return model._fit_statistics(classes, statistics)


def _summarise_each_class(chunk: Chunk) -> _EachClass | None:
    if not len(chunk.y):
        return None
    classes, codes = encode_labels(chunk.y)
    return classes, [summarise_ungrouped(chunk.X[codes == k]) for k in range(len(classes))]


def _merge_each_class(*parts: _EachClass | None) -> _EachClass | None:
    if not (filled := [part for part in parts if part is not None]):
        return None
    classes = unite([own for own, _ in filled])
    pieces: list[list[Scatter]] = [[] for _ in classes]
    for own, scatters in filled:
        for place, scatter in zip(np.searchsorted(classes, own), scatters, strict=True):
            pieces[place].append(scatter)
    return classes, [functools.reduce(merge, each) for each in pieces]


def _summarise_class_along(chunk: Chunk, label: Any, mean: Array, axes: Array) -> _ByClass | None:
    return _summarise_along(chunk._replace(X=chunk.X[chunk.y == label]), mean, axes)


def fit_quadratic(model: FitsFromEachClass[Scatter], rows: ChunkedRows) -> object:
    """Fit a `QuadraticDiscriminantAnalysis`."""
    model._check_mergeable()
    classes, scatters = _gather(rows.map(_summarise_each_class), _merge_each_class)

    def measure(k: int, axes: Array) -> Array:
        parts = rows.map(_summarise_class_along, classes[k], scatters[k].means[0], axes)
        return as_matrix(_gather(parts)[1].spread)

    return model._fit_statistics(classes, scatters, measure)


def fit_components(model: FitsFromStatistics[Scatter], rows: ChunkedRows) -> object:
    """Fit a `PCA`."""
    model._check_count(rows.n_features, "n_features")
    _, statistics = _gather(rows.map(_summarise_all))
    model._check_count(int(statistics.counts[0]), "n_samples")

    def measure(axes: Array) -> Scatter:
        return _gather(rows.map(_summarise_along, statistics.means[0], axes))[1]

    return model._fit_statistics(statistics, measure)
