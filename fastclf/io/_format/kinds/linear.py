"""Linear classifiers."""

from typing import Any

import numpy as np

from fastclf.io._format.container import require
from fastclf.io._format.fields import (
    FEATURES,
    Sizes,
    count,
    either,
    floats,
    instance,
    integers,
    labels,
    number,
    optional,
    or_none,
    table,
)
from fastclf.io._format.kind import Kind

_LINEAR = {
    **FEATURES,
    "classes_": labels(),
    "coef_": table("planes", "features"),
    "intercept_": floats("planes"),
    "converged_": instance(bool),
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
    Kind("fastclf.svm.LinearSVC", {**_LINEAR, "n_iter_": count()}, check_planes),
    Kind(
        "fastclf.linear_model.Perceptron",
        {
            **_LINEAR,
            "n_iter_": count("passes"),
            "mistakes_": integers("passes"),
            "t_": number(least=1),
            "_current": or_none(floats("planes", "weights")),
        },
        _finish_perceptron,
    ),
    Kind(
        "fastclf.linear_model.LogisticRegression",
        {
            **_LINEAR,
            "n_iter_": integers(None, dtype=np.int32),
            "solver_": optional(instance(str)),
            "_std_error": either(str, instance(str), floats("estimates", finite=False)),
        },
        _finish_logistic,
    ),
]
