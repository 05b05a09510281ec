"""Linear and kernel discriminants, and principal components."""

from typing import Any

from fastclf.io._format.container import require
from fastclf.io._format.fields import (
    FEATURES,
    Sizes,
    count,
    floats,
    integers,
    labels,
    number,
    optional,
    table,
)
from fastclf.io._format.kind import Kind
from fastclf.io._format.kinds.linear import check_planes

_DISCRIMINANT = {
    **FEATURES,
    "classes_": labels(),
    "priors_": floats("classes"),
    "eigenvalues_": floats("directions", finite=False),
    "explained_variance_ratio_": floats("components", finite=False),
}


def _check_spread(_: Any, sizes: Sizes) -> None:
    require(sizes.get("spread rows", 0) <= sizes["features"], "the scatter has the wrong shape")


def _finish_linear(model: Any, sizes: Sizes) -> None:
    require(sizes["components"] <= sizes["directions"], "there are too many components")
    check_planes(model, sizes)
    _check_spread(model, sizes)


def _finish_kernel(model: Any, sizes: Sizes) -> None:
    require(sizes["components"] <= sizes["directions"], "there are too many components")
    require(sizes["landmarks"] and sizes["directions"], "there are no coefficients")
    if model.kernel == "precomputed":
        require(model.landmarks_.max() < sizes["features"], "a landmark is no training row")
        return
    require(sizes["columns"] == sizes["features"], "the landmarks have the wrong shape")
    require({"_kind", "_gamma", "_coef0", "_degree"} <= set(vars(model)), "the kernel is missing")


KINDS = [
    Kind(
        "fastclf.discriminant_analysis.LinearDiscriminantAnalysis",
        {
            **_DISCRIMINANT,
            "means_": floats("classes", "features"),
            "xbar_": floats("features"),
            "scalings_": floats("features", "directions"),
            "rank_": count(),
            "coef_": floats("planes", "features"),
            "intercept_": floats("planes", finite=False),  # A prior of 0 has no finite logarithm.
            "covariance_": optional(floats("features", "features")),
            "_counts": floats("classes"),
            "_spread": floats("spread rows", "features"),
        },
        _finish_linear,
    ),
    Kind(
        "fastclf.discriminant_analysis.KernelDiscriminantAnalysis",
        {
            **_DISCRIMINANT,
            "landmarks_": integers("landmarks"),
            "X_fit_": table("landmarks", "columns"),
            "dual_coef_": floats("landmarks", "directions"),
            "centroids_": floats("classes", "directions"),
            "_offsets": floats("directions"),
            "_coef": optional(floats("features", "directions")),
            "_kind": optional(count(most=3)),
            "_gamma": optional(number(least=0)),
            "_coef0": optional(number()),
            "_degree": optional(count()),
        },
        _finish_kernel,
    ),
    Kind(
        "fastclf.decomposition.PCA",
        {
            **FEATURES,
            "n_samples_": count(least=1, most=2**62),
            "n_components_": count("components"),
            "mean_": floats("features"),
            "components_": floats("components", "features"),
            "explained_variance_": floats("components"),
            "explained_variance_ratio_": floats("components"),
            "singular_values_": floats("components"),
            "noise_variance_": number(least=0),
            "_spread": optional(floats("spread rows", "features")),
        },
        _check_spread,
    ),
]
