"""Linear, quadratic and kernel discriminants, and principal components."""

from typing import Any

from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind
from fastclf.io._format.kinds.linear import check_planes

_DISCRIMINANT = {
    **fields.FEATURES,
    "classes_": fields.labels(),
    "priors_": fields.floats("classes"),
    "eigenvalues_": fields.floats("directions", finite=False),
    "explained_variance_ratio_": fields.floats("components", finite=False),
}


def _check_spread(_: Any, sizes: Sizes) -> None:
    require(sizes.get("spread rows", 0) <= sizes["features"], "the scatter has the wrong shape")


def _finish_linear(model: Any, sizes: Sizes) -> None:
    require(sizes["components"] <= sizes["directions"], "there are too many components")
    parts = {"_covariance_weight", "_covariance_ridge"} & set(vars(model))
    require(len(parts) != 1, "a part of the covariance is missing")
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


def _finish_quadratic(model: Any, sizes: Sizes) -> None:
    require(model.priors_.min() >= 0 and model.priors_.any(), "the priors are no probabilities")
    held = {"_whiteners", "_ridges", "_axes", "_excesses"} & set(vars(model))
    if held == {"_whiteners"}:
        K, d = model.means_.shape
        require(sizes["whitener rows"] == K * d, "the whiteners have the wrong shape")
        require(model._whiteners.reshape(K, -1)[:, :: d + 1].min() > 0, "a class is singular")
        return
    require(held == {"_ridges", "_axes", "_excesses"}, "the covariances are missing")
    require([*map(len, model._axes)] == [*map(len, model._excesses)], "an axis has no variance")
    positive = model._ridges.min() > 0 and all((each >= 0).all() for each in model._excesses)
    require(positive, "a class is singular")


KINDS = [
    Kind(
        "fastclf.discriminant_analysis.LinearDiscriminantAnalysis",
        {
            **_DISCRIMINANT,
            "means_": fields.floats("classes", "features"),
            "xbar_": fields.floats("features"),
            "scalings_": fields.floats("features", "directions"),
            "rank_": fields.count(),
            "coef_": fields.floats("planes", "features"),
            "intercept_": fields.floats(
                "planes", finite=False
            ),  # A prior of 0 has no finite logarithm.
            "covariance_": fields.optional(fields.floats("features", "features")),
            "_covariance_rows": fields.optional(fields.floats(None, "features")),
            "_covariance_weight": fields.optional(fields.number(least=0)),
            "_covariance_ridge": fields.optional(fields.floats("features")),
            "_counts": fields.floats("classes"),
            "_spread": fields.floats("spread rows", "features"),
        },
        _finish_linear,
    ),
    Kind(
        "fastclf.discriminant_analysis.QuadraticDiscriminantAnalysis",
        {
            **fields.FEATURES,
            "classes_": fields.labels(),
            "priors_": fields.floats("classes"),
            "means_": fields.floats("classes", "features"),
            "covariance_": fields.optional(
                fields.each(fields.floats("features", "features"), "classes")
            ),
            "_whiteners": fields.optional(fields.floats("whitener rows", "features")),
            "_ridges": fields.optional(fields.floats("classes", "features")),
            "_axes": fields.optional(fields.each(fields.floats(None, "features"), "classes")),
            "_excesses": fields.optional(fields.each(fields.floats(None), "classes")),
        },
        _finish_quadratic,
    ),
    Kind(
        "fastclf.discriminant_analysis.KernelDiscriminantAnalysis",
        {
            **_DISCRIMINANT,
            "landmarks_": fields.integers("landmarks"),
            "X_fit_": fields.table("landmarks", "columns"),
            "dual_coef_": fields.floats("landmarks", "directions"),
            "centroids_": fields.floats("classes", "directions"),
            "_offsets": fields.floats("directions"),
            "_coef": fields.optional(fields.floats("features", "directions")),
            "_kind": fields.optional(fields.count(most=3)),
            "_gamma": fields.optional(fields.number(least=0)),
            "_coef0": fields.optional(fields.number()),
            "_degree": fields.optional(fields.count()),
        },
        _finish_kernel,
    ),
    Kind(
        "fastclf.decomposition.PCA",
        {
            **fields.FEATURES,
            "n_samples_": fields.count(least=1, most=2**62),
            "n_components_": fields.count("components"),
            "mean_": fields.floats("features"),
            "components_": fields.floats("components", "features"),
            "explained_variance_": fields.floats("components"),
            "explained_variance_ratio_": fields.floats("components"),
            "singular_values_": fields.floats("components"),
            "noise_variance_": fields.number(least=0),
            "_spread": fields.optional(fields.floats("spread rows", "features")),
        },
        _check_spread,
        lambda model: model._stored_state(),
    ),
]
