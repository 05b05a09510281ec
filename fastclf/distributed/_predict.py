"""Lazy predictions, block by block."""

import copy
import uuid
import warnings
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fastclf._core.arrays import Array
from fastclf.distributed._algorithms.sharded_neighbors import ShardedNeighbors
from fastclf.distributed._cluster.blocks import check_table, known_lengths, unmerged_blocks
from fastclf.distributed._cluster.tasks import shared, task

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")


def _empty_result(model: BaseEstimator, method: str) -> Array:
    """Return a result with no rows, which gives Dask the type and the other dimensions."""
    if isinstance(getattr(model, "classes_", None), list):
        raise ValueError("A distributed prediction needs a model with one output.")
    if method == "predict" and hasattr(model, "classes_"):
        return np.asarray(model.classes_[:0])
    if method.endswith("_proba"):
        return np.empty((0, len(model.classes_)))
    with warnings.catch_warnings(action="ignore"):  # This row has no column names.
        return np.asarray(getattr(model, method)(np.zeros((1, model.n_features_in_))))[:0]


def _apply(model: BaseEstimator, method: str, empty: Array, block: Any) -> Array:
    return np.asarray(getattr(model, method)(block), empty.dtype) if block.shape[0] else empty


def _as_array(results: list[Any], lengths: tuple[float, ...], empty: Array) -> da.Array:
    """Join delayed blocks. `da.concatenate` would drop the empty ones, and so no longer match X."""
    name, rest = f"predict-{uuid.uuid4().hex}", empty.shape[1:]
    layer = {(name, i, *(0 for _ in rest)): result.key for i, result in enumerate(results)}
    graph = HighLevelGraph.from_collections(name, layer, results)
    return da.Array(graph, name, (lengths, *((size,) for size in rest)), meta=empty)


def predict(
    model: BaseEstimator | ShardedNeighbors, X: Any, *, method: str = "predict"
) -> da.Array:
    """Apply a fitted model to each block of rows, lazily.

    Parameters
    ----------
    model : estimator
        The result of `fit`, or an estimator that was fitted on one machine, on numeric rows.
    X : Dask array or DataFrame of shape (n_rows, n_features)
        The rows.
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function", "transform"}
        The model's method to call.

    Returns
    -------
    dask.array.Array
        One chunk for each block of `X`. Nothing is computed until it is asked for.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, but is {method!r}.")
    if not hasattr(model, method):
        offered = [name for name in _METHODS if hasattr(model, name)]
        raise ValueError(f"{type(model).__name__} has no {method}. Set method to one of {offered}.")
    check_table(X)
    if not isinstance(model, ShardedNeighbors):
        check_is_fitted(model)
    if X.shape[1] != (expected := getattr(model, "n_features_in_", X.shape[1])):
        raise ValueError(f"X has {X.shape[1]} features, but the model expects {expected}.")
    parts, empty = unmerged_blocks(X), _empty_result(model, method)
    if isinstance(model, ShardedNeighbors):
        results = [model._delay(method, block) for block in parts]
    else:
        # A copy, so that fitting the model again cannot change a result that is still lazy.
        arguments = shared(copy.deepcopy(model)), method, shared(empty)
        results = [task(_apply, *arguments, block) for block in parts]
    return _as_array(results, known_lengths(X) or (np.nan,) * len(parts), empty)
