"""Linear classifiers."""

from typing import Any

import numpy as np

from fastclf.io._container import require
from fastclf.io._fields import FEATURES, Sizes, either, floats, instance, integers, labels, table
from fastclf.io._kind import Kind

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


KINDS = [
    Kind(
        "fastclf.linear_model.LogisticRegression",
        {
            **_LINEAR,
            "n_iter_": integers(None, dtype=np.int32),
            "_std_error": either(str, instance(str), floats("estimates", finite=False)),
        },
        _finish_logistic,
    ),
]
