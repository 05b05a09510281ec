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
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import column_moments
from fastclf.distributed._chunks import Census, Chunk, Rows, n_bytes
from fastclf.distributed._cluster import compute, groups, memory_limits, persist, shared, task
from fastclf.distributed._labels import Weighing

_FAN_IN = 4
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


def _cell_moments(chunk: Chunk) -> tuple[float, float, float]:
    """Return the weight of the rows, and the mean and variance of all their values together."""
    means, variances = column_moments(chunk.X, frozen(chunk.weights))
    return chunk.weights.sum(), means.mean(), variances.mean() + means.var()


def _fixed_gamma(model: Any, census: Census) -> Any:
    if model.gamma != "scale" or model.kernel == "linear":
        return model.gamma
    masses, means, variances = np.transpose(census.notes)
    offsets = means - np.average(means, weights=masses)
    if not math.isfinite(variance := np.average(variances + offsets**2, weights=masses)):
        raise ValueError("The variance of X overflows float64. Scale the features.")
    return 1 / (model.n_features_in_ * variance) if variance > 0 else 1.0


def _as_subset(chunk: Chunk, first: int, weighing: Weighing | None) -> _Subset:
    y, weights = chunk.y, chunk.weights
    if weighing:
        y, weights = weighing.apply(y, weights)
    subset = _Subset(chunk.X, y, weights, first + np.arange(len(y)))
    return subset if weights.all() else subset.take(np.flatnonzero(weights))


def _join(*parts: _Subset) -> _Subset:
    tables, *columns = zip(*([part for part in parts if len(part.ids)] or parts[:1]), strict=True)
    X = sparse.vstack(tables, "csr") if any(map(sparse.issparse, tables)) else np.vstack(tables)
    joined = _Subset(X, *map(np.concatenate, columns))
    return joined if (np.diff(joined.ids) > 0).all() else joined.take(np.argsort(joined.ids))


def _fit(template: Any, subset: _Subset) -> Any:
    # The client gives the warning, and only for the last fit.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return clone(template).fit(subset.X, subset.y, subset.weights)


def _support(template: Any, *parts: _Subset) -> _Subset:
    """Reduce some rows to their support vectors, with every class among them."""
    subset = _join(*parts)
    if not len(subset.ids) or (is_classifier(template) and np.ptp(subset.y) == 0):
        return subset.take(np.arange(0, len(subset.ids), 1 + len(subset.ids) // _SEEDS))
    kept = _fit(template, subset).support_
    firsts = np.unique(subset.y, return_index=True)[1] if is_classifier(template) else [0]
    return subset.take(np.union1d(kept, firsts))


def _size(subset: _Subset) -> tuple[int, int]:
    return len(subset.ids), n_bytes(subset.X) + 24 * len(subset.ids)


def _check_room(sizes: Sequence[tuple[int, int]]) -> None:
    count, needed = np.sum(sizes, axis=0)
    if needed > (room := _SHARE_FOR_VECTORS * min(memory_limits())):
        raise MemoryError(
            f"The support vectors must fit on one worker, and they do not: {count:,} candidates "
            f"take {needed / 2**20:.1f} MiB, and a worker's memory limit leaves {room / 2**20:.1f} "
            "MiB for them. Use larger workers, a sample of the rows, or a linear model."
        )


def _cascade(template: Any, chunks: Sequence[Any]) -> list[Any]:
    """Return a few sets of rows that hold most of the support vectors."""
    parts = persist([task(_support, template, chunk) for chunk in chunks])
    while len(parts) > _FAN_IN:
        for sizes in groups(compute([task(_size, part) for part in parts]), _FAN_IN):
            _check_room(sizes)
        parts = persist([task(_support, template, *group) for group in groups(parts, _FAN_IN)])
    return parts


class _Trial(NamedTuple):
    model: Any
    ids: Array  #: The rows that it was fitted on.


def _solve(template: Any, subset: _Subset) -> _Trial:
    return _Trial(_fit(template, subset), subset.ids)


def _violators(chunk: _Subset, trial: _Trial, n_chunks: int) -> tuple[_Subset, Array]:
    """Return the worst violators among the rows left out, and each pair's largest slack there."""
    model, outside = trial.model, np.flatnonzero(~np.isin(chunk.ids, trial.ids))
    worst, slacks = np.zeros(len(model.intercept_)), [np.empty(0)]
    for rows in groups(outside, 1 + _SLACK_VALUES // (len(worst) + chunk.X.shape[1])):
        slack = model.slack(chunk.X[rows], chunk.y[rows]).reshape(len(rows), -1)
        worst = np.maximum(worst, slack.max(axis=0))
        slacks.append(slack.max(axis=1))
    slack = np.concatenate(slacks)
    # Most of the milder violators are cured by the worst, and then need never be stored.
    chosen = np.argsort(-slack, kind="stable")[: max(_MIN_FEEDBACK, len(trial.ids) // n_chunks)]
    return chunk.take(np.sort(outside[chosen[slack[chosen] > model.tol]])), worst


def _found(result: tuple[_Subset, Array]) -> _Subset:
    return result[0]


def _report(result: tuple[_Subset, Array]) -> tuple[tuple[int, int], Array]:
    return _size(result[0]), result[1]


def _converged(trial: _Trial) -> bool:
    return bool(trial.model.converged_)


def _feed_back(template: Any, rows: Rows, deadline: float) -> tuple[_Trial, Array]:
    """Return the last fit, and each pair's largest slack among the rows that it left out."""
    parts = _cascade(shared(template), rows.chunks)
    sizes = compute([task(_size, part) for part in parts])
    while True:
        _check_room(sizes)
        if deadline < math.inf:
            template = clone(template).set_params(max_time=max(1e-3, deadline - time.monotonic()))
        subset = task(_join, *parts)
        trial = task(_solve, template, subset, whole_worker=True)
        checks = [task(_violators, chunk, trial, len(rows.chunks)) for chunk in rows.chunks]
        subset, trial, *checks = persist([subset, trial, *checks])
        converged, *reports = compute(
            [task(_converged, trial), *(task(_report, c) for c in checks)]
        )
        found, slacks = zip(*reports, strict=True)
        if not any(count for count, _ in found) or not converged or time.monotonic() > deadline:
            return compute([trial])[0], np.max(slacks, axis=0)
        parts = [subset, *(task(_found, c) for c, (n, _) in zip(checks, found, strict=True) if n)]
        sizes += found


def _check_settings(model: Any) -> None:
    if callable(model.kernel) or model.kernel == "precomputed":
        raise ValueError(f"A distributed fit needs a built-in kernel, not kernel={model.kernel!r}.")
    if hasattr(model, "predict_proba"):
        raise ValueError(
            "probability=True is not available in a distributed fit. Calibrate the fitted model's "
            "decision values on held-out rows."
        )


def _adopt(model: Any, trial: _Trial, slack: Array, census: Census) -> None:
    """Make the last fit's result the model's own, as if it had been fitted on all the rows."""
    params, n_rows = model.get_params(), int(census.offsets[-1])
    vars(model).update({k: v for k, v in trial.model.__getstate__().items() if k not in params})
    model.support_ = trial.ids[model.support_].astype(np.int32 if n_rows < 2**31 else np.int64)
    model.shape_fit_ = (n_rows, model.n_features_in_)
    # The two rows that set the gap may both be inside the set, both outside, or one of each.
    model.kkt_violation_ = slack + np.maximum(slack, model.kkt_violation_)
    model.converged_ = bool((model.kkt_violation_ <= model.tol).all())
    model.fit_status_ = int(not model.converged_)
    if not model.converged_:
        warnings.warn(
            f"The cascade stopped before it converged: a fit reached max_iter={model.max_iter}, "
            f"max_time={model.max_time} or the limits of float64. The KKT violation is up to "
            f"{model.kkt_violation_.max():.3g}, against tol={model.tol}. Scale the features, or "
            "lower C.",
            ConvergenceWarning,
            stacklevel=4,
        )


def fit_machine(model: Any, rows: Rows) -> Any:
    """Fit an `SVC` or an `SVR`."""
    _check_settings(model)
    deadline = time.monotonic() + (model.max_time or math.inf)
    census = rows.census(is_classifier(model), _cell_moments)
    weighing = None
    if is_classifier(model):
        weighing = Weighing.of(census.classes, census.masses, model.class_weight)
    # Half of the tolerance is for the solver, and half for the rows that it does not see.
    settings = {"gamma": _fixed_gamma(model, census), "tol": model.tol / 2, "verbose": False}
    template = clone(model).set_params(**settings, **({"class_weight": None} if weighing else {}))
    rows.prepare(census, _as_subset, weighing)
    _adopt(model, *_feed_back(template, rows, deadline), census)
    if weighing:
        model.classes_, model.class_weight_ = weighing.classes, weighing.class_weights
    return model
