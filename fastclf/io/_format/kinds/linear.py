"""Linear classifiers."""

from typing import Any

import numpy as np

from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind

_LINEAR = {
    **fields.FEATURES,
    "classes_": fields.labels(),
    "coef_": fields.table("planes", "features"),
    "intercept_": fields.floats("planes"),
    "converged_": fields.instance(bool),
}


def check_planes(_: Any, sizes: Sizes) -> None:
    """Expect one hyperplane between two classes, or one for each of more."""
    expected = 1 if sizes["classes"] == 2 else sizes["classes"]
    require(sizes["planes"] == expected, "the coefficients do not fit the classes")


def _finish_logistic(model: Any, sizes: Sizes) -> None:
    check_planes(model, sizes)
    extra = sizes.get("estimates", sizes["features"]) - sizes["features"]
    require(extra in (0, 1), "the standard errors do not fit the coefficients")


def _finish_perceptron(model: Any, sizes: Sizes) -> None:
    check_planes(model, sizes)
    require(model.t_ < 2**53, "the count of updates is out of range")
    expected = sizes["features"] + 1
    require(sizes.get("weights", expected) == expected, "the running weights have the wrong shape")


KINDS = [
    Kind("fastclf.svm.LinearSVC", {**_LINEAR, "n_iter_": fields.count()}, check_planes),
    Kind(
        "fastclf.linear_model.Perceptron",
        {
            **_LINEAR,
            "n_iter_": fields.count("passes"),
            "mistakes_": fields.integers("passes"),
            "t_": fields.number(least=1),
            "_current": fields.or_none(fields.floats("planes", "weights")),
        },
        _finish_perceptron,
    ),
    Kind(
        "fastclf.linear_model.LogisticRegression",
        {
            **_LINEAR,
            "n_iter_": fields.integers(None, dtype=np.int32),
            "solver_": fields.optional(fields.instance(str)),
            "_std_error": fields.either(
                str, fields.instance(str), fields.floats("estimates", finite=False)
            ),
        },
        _finish_logistic,
    ),
]
