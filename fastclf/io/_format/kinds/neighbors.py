"""Neighbour models. They keep their rows, and build an index for this processor on first use."""

from typing import Any

import numpy as np

from fastclf._core.checks import normalise
from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind

_SEARCH = {
    **fields.FEATURES,
    "_fit_X": fields.table("rows", "features"),
    "_recall": fields.number(least=0),
    "_seed": fields.count(),
    "estimated_recall_": fields.number(least=0),
}
_CLASSIFIER = {
    **_SEARCH,
    "classes_": fields.either(
        list, fields.each(fields.labels(None, least=1)), fields.labels(least=1)
    ),
    "_codes": fields.integers("outputs", "rows"),
}


def _targets(value: Any, sizes: Sizes) -> Any:
    sides = ("rows", "outputs") if getattr(value, "ndim", 1) == 2 else ("rows",)
    targets = fields.floats(*sides)(value, sizes)
    require(targets.size, "is empty")
    return targets


_REGRESSOR = {**_SEARCH, "_y": _targets}


def _finish(model: Any, sizes: Sizes) -> None:
    from fastclf.neighbors._search.metrics import compile_metric, effective_metric, is_compiled

    require(sizes["rows"] > 0, "there are no training rows")
    require(0 < model._recall <= 1, "the recall is out of range")
    name, parameters = effective_metric(model.metric, model.p, model.metric_params)
    if is_compiled(name, parameters):
        compile_metric(name, parameters, sizes["features"])
    if name == "precomputed":
        require(sizes["rows"] == sizes["features"], "the precomputed distances are not square")
    model.effective_metric_, model.effective_metric_params_ = name, parameters
    model._fit_X, model.n_samples_fit_ = normalise(model._fit_X), sizes["rows"]


def _finish_classifier(model: Any, sizes: Sizes) -> None:
    model.outputs_2d_ = isinstance(model.classes_, list)
    outputs = model.classes_ if model.outputs_2d_ else [model.classes_]
    require(len(outputs) == sizes["outputs"] > 0, "the labels do not fit the outputs")
    _finish(model, sizes)
    known = model._codes.max(axis=1) < np.array([len(classes) for classes in outputs])
    require(known.all(), "a row's label is none of the classes")


def _finish_radius_classifier(model: Any, sizes: Sizes) -> None:
    _finish_classifier(model, sizes)
    model.outlier_label_ = model._outlier_labels()


KINDS = [
    Kind("fastclf.neighbors.NearestNeighbors", _SEARCH, _finish),
    Kind("fastclf.neighbors.KNeighborsClassifier", _CLASSIFIER, _finish_classifier),
    Kind("fastclf.neighbors.RadiusNeighborsClassifier", _CLASSIFIER, _finish_radius_classifier),
    Kind("fastclf.neighbors.KNeighborsRegressor", _REGRESSOR, _finish),
    Kind("fastclf.neighbors.RadiusNeighborsRegressor", _REGRESSOR, _finish),
    Kind("fastclf.neighbors.KNeighborsTransformer", _SEARCH, _finish),
    Kind("fastclf.neighbors.RadiusNeighborsTransformer", _SEARCH, _finish),
    Kind(
        "fastclf.neighbors.LocalOutlierFactor",
        {
            **_SEARCH,
            "n_neighbors_": fields.count(least=1),
            "_k_distances": fields.floats("rows"),
            "_lrd": fields.floats("rows"),
            "negative_outlier_factor_": fields.floats("rows", finite=False),
            "offset_": fields.number(),
        },
        _finish,
    ),
    Kind(
        "fastclf.neighbors.CondensedNearestNeighbor",
        {
            **_SEARCH,
            "classes_": fields.labels(least=1),
            "_codes": fields.integers("rows", below="classes"),
            "sample_indices_": fields.integers("rows"),
        },
        _finish,
    ),
]
