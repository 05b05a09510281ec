"""Calibrated classifiers and tuned thresholds."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastclf.io._format import fields
from fastclf.io._format.container import require
from fastclf.io._format.fields import Sizes
from fastclf.io._format.kind import Kind, is_fitted

_CALIBRATORS = "fastclf.calibration._calibrators"
_CURVE = ("thresholds", "scores")
_VALIDATED = {
    **{name: fields.optional(field) for name, field in fields.FEATURES.items()},
    "method_": fields.optional(fields.instance(str)),
    "n_refits_": fields.optional(fields.count()),
}


def _classes_of(model: Any) -> list[Any]:
    fitted = isinstance(model, BaseEstimator) and is_fitted(model)
    classes = getattr(model, "classes_", None) if fitted else None
    require(isinstance(classes, np.ndarray), "the estimator is not a fitted classifier")
    return list(np.asarray(classes).tolist())


def _export_members(model: Any) -> dict[str, Any]:
    """Leave out a frozen estimator, which the parameters hold already."""
    members = [
        dataclasses.replace(member, estimator=None)
        if member.estimator is model.estimator
        else member
        for member in model.calibrated_classifiers_
    ]
    return {"calibrated_classifiers_": members}


def _finish_calibrated(model: Any, _: Sizes) -> None:
    from fastclf.calibration._member import CalibratedClassifier

    require(model.calibrated_classifiers_, "there are no members")
    for member in model.calibrated_classifiers_:
        require(type(member) is CalibratedClassifier, "a member is not calibrated")
        member.estimator = model.estimator if member.estimator is None else member.estimator
        same = member.classes.tolist() == model.classes_.tolist()
        known = len(_classes_of(member.estimator)) == len(member.columns)
        require(same and known, "a member has other classes")
        require(hasattr(member.estimator, member.response), "a member lacks its method")


def _finish_member(member: Any, sizes: Sizes) -> None:
    from fastclf.calibration._member import CALIBRATORS, LINKS, RESPONSES

    known = member.method in CALIBRATORS and member.link in LINKS and member.response in RESPONSES
    require(known, "a member is calibrated in an unknown way")
    count = 1 if member.method == "temperature" or sizes["classes"] == 2 else sizes["columns"]
    kinds = [*map(type, member.calibrators)]
    require(sizes["columns"] > 1, "a member has fewer than two classes")
    require(kinds == [CALIBRATORS[member.method]] * count, "a member has the wrong calibrators")


def _finish_isotonic(calibrator: Any, sizes: Sizes) -> None:
    x, y = calibrator.X_thresholds_, calibrator.y_thresholds_
    rising = sizes["knots"] and (x[1:] > x[:-1]).all() and y.min() >= 0 and y.max() <= 1
    require(rising, "an isotonic calibrator is malformed")


def _export_tuned(model: Any) -> dict[str, Any]:
    exported = {"estimator_": None if model.estimator_ is model.estimator else model.estimator_}
    return exported | {f"cv_{key}": v for key, v in getattr(model, "cv_results_", {}).items()}


def _finish_tuned(model: Any, _: Sizes) -> None:
    model.estimator_ = model.estimator if model.estimator_ is None else model.estimator_
    classes = _classes_of(model.estimator_)
    require(len(classes) == 2 and model.pos_label_ in classes, "the positive class is not of two")
    asked = [model.response_method] * (model.response_method != "auto")
    methods = asked or ["predict_proba", "decision_function"]
    require(any(hasattr(model.estimator_, name) for name in methods), "the estimator has no scores")
    if curve := {k: vars(model).pop(f"cv_{k}") for k in _CURVE if f"cv_{k}" in vars(model)}:
        model.cv_results_ = curve


KINDS = [
    Kind(
        "fastclf.calibration.CalibratedClassifierCV",
        {
            **_VALIDATED,
            "classes_": fields.labels(),
            "calibrated_classifiers_": fields.each(fields.instance(object)),
        },
        _finish_calibrated,
        _export_members,
        only_if_plain=("cv",),
    ),
    Kind(
        "fastclf.calibration._member.CalibratedClassifier",
        {
            "estimator": fields.or_none(fields.instance(BaseEstimator)),
            "calibrators": fields.each(fields.instance(object)),
            "classes": fields.labels(),
            "columns": fields.integers("columns", below="classes"),
            **dict.fromkeys(("method", "response", "link"), fields.instance(str)),
        },
        _finish_member,
        parameters=(),
    ),
    Kind(
        f"{_CALIBRATORS}.SigmoidCalibrator",
        {"a_": fields.number(), "b_": fields.number()},
        parameters=(),
    ),
    Kind(
        f"{_CALIBRATORS}.IsotonicCalibrator",
        {"X_thresholds_": fields.floats("knots"), "y_thresholds_": fields.floats("knots")},
        _finish_isotonic,
        parameters=(),
    ),
    Kind(f"{_CALIBRATORS}.TemperatureCalibrator", {"beta_": fields.number(0)}, parameters=()),
    Kind(
        "fastclf.model_selection.TunedThresholdClassifierCV",
        {
            **_VALIDATED,
            "estimator_": fields.or_none(fields.instance(BaseEstimator)),
            "pos_label_": fields.instance(bool, int, float, str),
            "best_threshold_": fields.instance(int, float),
            "best_score_": fields.instance(int, float),
            **{
                f"cv_{k}": fields.optional(fields.floats("thresholds", finite=False))
                for k in _CURVE
            },
        },
        _finish_tuned,
        _export_tuned,
        only_if_plain=("cv", "scoring"),
    ),
]
