"""The pipeline that the commands build, and its encoders."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastclf.io._format.container import require
from fastclf.io._format.fields import (
    Sizes,
    each,
    floats,
    instance,
    integers,
    labels,
    optional,
    or_none,
)
from fastclf.io._format.kind import Kind, is_fitted


def _are_names(value: Any) -> bool:
    return type(value) is list and all(type(name) is str for name in value)


def _check_words(encoder: Any) -> None:
    words, weights = (getattr(encoder, name, []) for name in ("words_", "idf_"))
    require(len(encoder.text or ()) == len(words) == len(weights), "columns of text differ")
    for own, idf in zip(words, weights, strict=True):
        require(0 < len(set(own)) == len(own) == len(idf), "words and their weights differ")


def _finish_table(encoder: Any, sizes: Sizes) -> None:
    require(_are_names(encoder.numeric) and _are_names(encoder.categorical), "a name is no text")
    lists = encoder.exact, encoder.missing, encoder.text
    require(all(own is None or _are_names(own) for own in lists), "a name is no text")
    counts = len(encoder.numeric), len(encoder.categorical)
    require(
        encoder._features and counts == (sizes["numeric"], sizes["categorical"]), "columns differ"
    )
    _check_words(encoder)
    require(all(encoder.categories_), "a column has no categories")
    require((encoder.scale_ > 0).all(), "a scale is not positive")


def _finish_sparse(encoder: Any, sizes: Sizes) -> None:
    require(sizes["columns"] and (np.diff(encoder.columns_) > 0).all(), "columns are out of order")
    require((encoder.scale_ > 0).all(), "a scale is not positive")


def _check_settled(settled: Any) -> None:
    require(type(settled) is dict, "what it settled is no dict")
    marks, sums = settled.get("decimals", {}), settled.get("categories", {})
    require(type(marks) is dict and set(marks.values()) <= {".", ","}, "a decimal mark is unknown")
    require(type(sums) is dict, "its checksums are no dict")
    each(integers(None))(list(sums.values()), Sizes())
    require(type(settled.get("separator", "")) is str, "its separator is no text")
    require(_are_names(settled.get("features", [])), "a name is no text")


def _finish_classifier(model: Any, _: Sizes) -> None:
    steps = [model.encoder_, model.classifier_, model.calibrator_ or model.classifier_]
    require(all(map(is_fitted, steps)), "a step is not fitted")
    require(type(model.encoder_).__name__ in ("TableEncoder", "SparseEncoder"), "it has no encoder")
    same = all(np.array_equal(step.classes_, model.classes_) for step in steps[1:])
    require(same and hasattr(steps[2], "predict_proba"), "its steps do not fit together")
    require(model.columns is None or _are_names(model.columns), "a name is no text")
    require(model.target is None or type(model.target) is str, "a name is no text")
    require(model.grouped is None or type(model.grouped) is list, "its grouped labels are no list")
    require(model.positive in (None, *model.classes_.tolist()), "its positive class is unknown")
    require(model.threshold is None or model.threshold >= 0, "its threshold is no probability")
    _check_settled({} if model.settled is None else model.settled)


KINDS = [
    Kind(
        "fastclf._tables.encoders.TableEncoder",
        {
            **dict.fromkeys(("fill_", "mean_", "scale_"), floats("numeric")),
            "categories_": each(each(instance(str)), "categorical"),
            "words_": optional(each(each(instance(str)))),
            "idf_": optional(each(floats(None))),
        },
        _finish_table,
    ),
    Kind(
        "fastclf._tables.encoders.SparseEncoder",
        {"columns_": integers("columns"), "scale_": floats("columns")},
        _finish_sparse,
    ),
    Kind(
        "fastclf._tables.classifier.TableClassifier",
        {
            "classes_": labels(),
            **dict.fromkeys(("encoder_", "classifier_"), instance(BaseEstimator)),
            "calibrator_": or_none(instance(BaseEstimator)),
        },
        _finish_classifier,
    ),
]
