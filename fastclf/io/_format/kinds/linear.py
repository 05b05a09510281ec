"""Linear models."""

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
        "fastclf.svm.LinearSVR",
        {
            **fields.FEATURES,
            "coef_": fields.floats("features"),
            "intercept_": fields.floats("planes"),
            "n_iter_": fields.count(),
            "converged_": fields.instance(bool),
        },
        lambda _, sizes: require(sizes["planes"] == 1, "there is not just one intercept"),
    ),
    Kind(
        "fastclf.linear_model.LogisticRegressionCV",
        {
            **_LINEAR,
            "solver_": fields.instance(str),
            "Cs_": fields.floats("Cs", finite=False),
            "alphas_": fields.floats("Cs"),
            # These only report on the search, in either of its layouts.
            **dict.fromkeys(["l1_ratios_", "n_iter_"], fields.instance(np.ndarray)),
            **dict.fromkeys(["scores_", "coefs_paths_"], fields.instance(np.ndarray, dict)),
            **dict.fromkeys(["C_", "alpha_", "l1_ratio_"], fields.instance(np.ndarray, float)),
        },
        check_planes,
        only_if_plain=("cv",),
    ),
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
