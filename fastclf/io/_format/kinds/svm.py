"""Kernel support vector machines."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind

_MACHINE: dict[str, fields.Field] = {
    **fields.FEATURES,
    "n_rows": fields.count("rows"),
    "support_": fields.integers("vectors", below="rows", dtype=np.int32),
    "support_vectors_": fields.table(None, None),
    "n_support_": fields.integers("groups", dtype=np.int32),
    "dual_coef_": fields.floats("rivals", "vectors"),
    "intercept_": fields.floats("pairs"),
    "_hyperplanes": fields.optional(fields.table("pairs", "features")),
    "_gamma": fields.number(least=0),
    "kkt_violation_": fields.floats("pairs", finite=False),
    "dual_objective_": fields.floats("pairs", finite=False),
    "margin_": fields.floats("pairs", finite=False),
    "converged_": fields.instance(bool),
}


def _export(model: Any) -> dict[str, Any]:
    # Prediction makes the coefficients dense, so the file must pay for them in full.
    return {"n_rows": model.shape_fit_[0], "dual_coef_": model._coefficients()}


def _finish(model: Any, sizes: Sizes, n_classes: int) -> None:
    vectors, shape = model.support_vectors_, (sizes["vectors"], sizes["features"])
    if model.kernel == "precomputed":
        require(sizes["rows"] == sizes["features"], "a precomputed kernel is not square")
        shape = (0, 0)
    if model._hyperplanes is not None:
        alike = sparse.issparse(model._hyperplanes) == sparse.issparse(vectors)
        require(alike, "the hyperplanes are not stored as the support vectors are")
    require(vectors.shape == shape, "the support vectors have the wrong shape")
    require(model.n_support_.sum(dtype=np.int64) == sizes["vectors"], "n_support has the wrong sum")
    expected = n_classes - 1, math.comb(n_classes, 2)
    require(
        (sizes["rivals"], sizes["pairs"]) == expected, "the coefficients do not fit the classes"
    )
    if sparse.issparse(vectors):
        model.dual_coef_ = type(vectors)(model.dual_coef_)
    model.shape_fit_ = vars(model).pop("n_rows"), sizes["features"]
    model.fit_status_ = int(not model.converged_)


def _finish_svc(model: Any, sizes: Sizes) -> None:
    require(sizes["sigmoids"] in (0, sizes["pairs"]), "the sigmoids do not fit the classes")
    _finish(model, sizes, sizes["groups"])


def _finish_svr(model: Any, sizes: Sizes) -> None:
    require(sizes["groups"] == 1, "a model without classes has some")
    _finish(model, sizes, 2)


def _finish_one_class(model: Any, sizes: Sizes) -> None:
    _finish_svr(model, sizes)
    model.offset_ = -model.intercept_


_CLASSIFIER = {
    **_MACHINE,
    "classes_": fields.labels("groups"),
    "class_weight_": fields.floats("groups"),
    "probA_": fields.floats("sigmoids"),
    "probB_": fields.floats("sigmoids"),
    "n_iter_": fields.integers("pairs", dtype=np.int32),
}
_ONE_PROBLEM = {**_MACHINE, "n_iter_": fields.count(most=2**62)}
_TUBE = {"epsilon_": fields.optional(fields.number(least=0))}

SVC = Kind("fastclf.svm.SVC", _CLASSIFIER, _finish_svc, _export)
NU_SVC = Kind("fastclf.svm.NuSVC", _CLASSIFIER, _finish_svc, _export)
SVR = Kind("fastclf.svm.SVR", _ONE_PROBLEM, _finish_svr, _export)
NU_SVR = Kind("fastclf.svm.NuSVR", _ONE_PROBLEM | _TUBE, _finish_svr, _export)
ONE_CLASS = Kind("fastclf.svm.OneClassSVM", _ONE_PROBLEM, _finish_one_class, _export)
KINDS = [SVC, NU_SVC, SVR, NU_SVR, ONE_CLASS]
