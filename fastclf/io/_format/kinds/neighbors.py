"""Neighbour models. They keep their rows, and build an index for this processor on first use."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.checks import normalise
from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind

_LARGEST_CENTRE = 1e15  # Far beyond any embedded row, and no square of it overflows float32.


def _rows(value: Any, sizes: Sizes) -> Any:
    if type(value) is np.ndarray and value.dtype == np.float32:
        value = fields.floats(None, "features", dtype=np.float32)(value, sizes)
    else:
        value = fields.table(None, "features")(value, sizes)
    require(value.shape[0] > 0, "has no training rows")
    return normalise(value, keep_float32=True)


_INVERTED_FILE = {
    "origin": fields.floats("features"),
    "scale": fields.number(least=2.0**-1000),
    "basis": fields.floats("axes", "features", dtype=np.float32),
    "centres": fields.floats("cells", "coordinates", dtype=np.float32),
    "cell_of": fields.integers("rows", below="cells", dtype=np.int32),
    "unseen": fields.integers(None, below="rows"),
    "plans": fields.integers("plans", "sizes"),
    "recalls": fields.floats("plans"),
}


def _inverted_file(value: dict[str, Any], X: Any) -> dict[str, Any]:
    """Check what an approximate search has learnt about a block of rows."""
    require(value.keys() == _INVERTED_FILE.keys(), "an inverted file has the wrong parts")
    sizes = {"rows": X.shape[0], "features": X.shape[1], "sizes": 3}
    file = {}
    for name, field in _INVERTED_FILE.items():
        try:
            file[name] = field(value[name], sizes)
        except ValueError as error:
            raise ValueError(f"the {name} of the cells {error}") from None
    axes, (counts, cells, listed) = sizes["axes"], file["plans"].T
    whole = axes in (0, 32, 64, 128) and sizes["coordinates"] == (axes or sizes["features"])
    require(whole and sizes["cells"] <= sizes["rows"], "the cells do not fit the rows")
    bounded = abs(file["centres"]).max() <= _LARGEST_CENTRE and (abs(file["basis"]) <= 1).all()
    require(bounded and len(file["unseen"]), "the cells are out of range")
    possible = (cells <= sizes["cells"]) & (counts <= listed) & (listed <= sizes["rows"])
    require(((cells == 0) | possible).all(), "a search is planned beyond the cells or the rows")
    return file


_SEARCH: dict[str, fields.Field] = {
    **fields.FEATURES,
    "_fit_X": _rows,
    "_added_X": fields.optional(fields.each(_rows)),
    "_recall": fields.number(least=0),
    "_seed": fields.count(),
    "_inverted_files": fields.optional(fields.each(fields.or_none(fields.instance(dict)))),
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


def _finish_blocks(model: Any, sizes: Sizes) -> None:
    blocks, files = [model._fit_X, *model._added_X], model._inverted_files
    n_rows = sum(block.shape[0] for block in blocks)
    require(sizes.setdefault("rows", n_rows) == n_rows, f"{sizes['rows']} rows are not {n_rows}")
    require(len({*map(sparse.issparse, blocks)}) == 1, "only some of the rows are sparse")
    require(len(blocks) == 1 or model.metric != "precomputed", "precomputed distances are in parts")
    require(len(files) in (0, len(blocks)), "the inverted files do not fit the blocks of rows")
    if files:
        pairs = zip(files, blocks, strict=True)
        model._inverted_files = [None if f is None else _inverted_file(f, X) for f, X in pairs]


def _finish(model: Any, sizes: Sizes) -> None:
    from fastclf.neighbors._search.metrics import compile_metric, effective_metric, is_compiled

    _finish_blocks(model, sizes)
    require(0 < model._recall <= 1, "the recall is out of range")
    name, parameters = effective_metric(model.metric, model.p, model.metric_params)
    if is_compiled(name, parameters):
        compile_metric(name, parameters, sizes["features"])
    if name == "precomputed":
        require(sizes["rows"] == sizes["features"], "the precomputed distances are not square")
    model.effective_metric_, model.effective_metric_params_ = name, parameters
    model.n_samples_fit_ = sizes["rows"]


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
