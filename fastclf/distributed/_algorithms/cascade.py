"""The kernel SVM as a cascade.

Each chunk is fitted, and the support vectors are merged and fitted again, level by level. The last
fit is optimal for its own rows. It is optimal for all of them once no other row lies inside the
margin, since such rows meet the KKT conditions with alpha = 0. So violators are fed back until
there are none. The set only grows from then on, which is why the loop ends.
"""

import math
import time
import warnings
from collections.abc import Sequence
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.distributed import FitsFromDual
from fastclf.distributed._cluster.chunks import Chunk, ChunkedRows, n_bytes
from fastclf.distributed._cluster.labels import ClassWeights
from fastclf.distributed._cluster.tasks import compute, groups, memory_limits, persist, shared, task

_FAN_IN = 4  # More would save levels, but a fit's cost grows faster than its rows.
_SEEDS = 32  # Rows that stand for a chunk with a single class, which cannot be fitted.
_MIN_FEEDBACK = 256  # A chunk may always send back this many rows.
_SLACK_VALUES = 1 << 22
# A fit holds the parts, their union, a float32 copy and the support vectors, and Dask pauses a
# worker before it is full.
_SHARE_FOR_VECTORS = 1 / 6


class _Subset(NamedTuple):
    """Some rows that have weight, with their numbers among all the rows, ascending."""

    X: Matrix
    y: Array
    weights: Array
    ids: Array

    def take(self, rows: Any) -> "_Subset":
        return _Subset(*(field[rows] for field in self))


def as_subset(chunk: Chunk, first: int, weighting: ClassWeights | None) -> _Subset:
    """Give rows ids from `first`, apply the class weights, and drop what has no weight."""
    y, weights = chunk.y, chunk.weights
    if weighting:
        y, weights = weighting.apply(y, weights)
    subset = _Subset(chunk.X, y, weights, first + np.arange(len(y)))
    return subset if weights.all() else subset.take(np.flatnonzero(weights))


def _join(*parts: _Subset) -> _Subset:
    tables, *columns = zip(*([part for part in parts if len(part.ids)] or parts[:1]), strict=True)
    X = sparse.vstack(tables, "csr") if any(map(sparse.issparse, tables)) else np.vstack(tables)
    joined = _Subset(X, *map(np.concatenate, columns))
    return joined if (np.diff(joined.ids) > 0).all() else joined.take(np.argsort(joined.ids))


class SubsetFit(NamedTuple):
    """A fit on some of the rows."""

    model: FitsFromDual
    ids: Array  #: The rows that it was fitted on.


def _fit(template: FitsFromDual, subset: _Subset) -> SubsetFit:
    # The client gives the warning, and only for the last fit.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return SubsetFit(clone(template).fit(subset.X, subset.y, subset.weights), subset.ids)


def _support(template: FitsFromDual, *parts: _Subset) -> _Subset:
    """Reduce some rows to their support vectors, with every class among them."""
    subset = _join(*parts)
    if not len(subset.ids) or (is_classifier(template) and np.ptp(subset.y) == 0):
        return subset.take(np.arange(0, len(subset.ids), 1 + len(subset.ids) // _SEEDS))
    kept = _fit(template, subset).model.support_
    firsts = np.unique(subset.y, return_index=True)[1] if is_classifier(template) else [0]
    return subset.take(np.union1d(kept, firsts))


def _size(subset: _Subset) -> tuple[int, int]:
    return len(subset.ids), n_bytes(subset.X)


def _check_room(sizes: Sequence[tuple[int, int]]) -> None:
    count, needed = np.sum(sizes, axis=0)
    if needed > (room := _SHARE_FOR_VECTORS * min(memory_limits())):
        raise MemoryError(
            f"The support vectors must fit on one worker, and they do not: {count:,} candidates "
            f"take {needed / 2**20:.1f} MiB, and a worker's memory limit leaves {room / 2**20:.1f} "
            "MiB for them. Use larger workers, a sample of the rows, or a linear model."
        )


def _cascade(template: FitsFromDual, chunks: Sequence[Any]) -> list[Any]:
    """Return a few sets of rows that hold most of the support vectors."""
    parts = persist([task(_support, template, chunk) for chunk in chunks])
    while len(parts) > _FAN_IN:
        for sizes in groups(compute([task(_size, part) for part in parts]), _FAN_IN):
            _check_room(sizes)
        parts = persist([task(_support, template, *group) for group in groups(parts, _FAN_IN)])
    return parts


def _violators(chunk: _Subset, fitted: SubsetFit, n_chunks: int) -> tuple[_Subset, Array]:
    """Return the worst violators among the rows left out, and each pair's largest slack there."""
    model, outside = fitted.model, np.flatnonzero(~np.isin(chunk.ids, fitted.ids))
    worst, slacks = np.zeros(len(model.intercept_)), [np.empty(0)]
    for rows in groups(outside, 1 + _SLACK_VALUES // (len(worst) + chunk.X.shape[1])):
        slack = model.slack(chunk.X[rows], chunk.y[rows]).reshape(len(rows), -1)
        worst = np.maximum(worst, slack.max(axis=0))
        slacks.append(slack.max(axis=1))
    slack = np.concatenate(slacks)
    # Most of the milder violators are cured by the worst, and then need never be stored.
    chosen = np.argsort(-slack, kind="stable")[: max(_MIN_FEEDBACK, len(fitted.ids) // n_chunks)]
    return chunk.take(np.sort(outside[chosen[slack[chosen] > model.tol / 2]])), worst


def _report(result: tuple[_Subset, Array]) -> tuple[tuple[int, int], Array]:
    return _size(result[0]), result[1]


def _is_reliable(fitted: SubsetFit) -> bool:
    return fitted.model._slack_is_reliable()


def solve_all(
    template: FitsFromDual, rows: ChunkedRows, deadline: float
) -> tuple[SubsetFit, Array]:
    """Return the last fit, and each pair's largest slack among the rows that it left out."""
    parts = _cascade(shared(template), rows.chunks)
    sizes = compute([task(_size, part) for part in parts])
    while True:
        _check_room(sizes)
        if deadline < math.inf:
            template = clone(template).set_params(max_time=max(1e-3, deadline - time.monotonic()))
        subset = task(_join, *parts)
        fitted = task(_fit, template, subset, whole_worker=True)
        subset, fitted = persist([subset, fitted])
        # Wait for the fit, or idle workers would read every chunk and hold it until the fit ends.
        (reliable,) = compute([task(_is_reliable, fitted)])
        checks = persist([task(_violators, c, fitted, len(rows.chunks)) for c in rows.chunks])
        found, slacks = zip(*compute([task(_report, check) for check in checks]), strict=True)
        if not any(count for count, _ in found) or not reliable or time.monotonic() > deadline:
            return compute([fitted])[0], np.max(slacks, axis=0)
        parts = [
            subset,
            *(task(getitem, c, 0) for c, (n, _) in zip(checks, found, strict=True) if n),
        ]
        sizes += found
