"""Calibration. Members and calibrators are rebuilt; the models inside stay as they are."""

import dataclasses
from typing import Any

import numpy as np

from fastclf._interop.counterparts.base import Counterpart, State, refuse
from fastclf._interop.counterparts.model_selection import check_worthwhile


def _usual_link(method: str, estimator: Any) -> tuple[str, str]:
    """Name the method that scikit-learn calibrates, and what it does to its outputs first."""
    from fastclf.calibration._member import RESPONSES, link_for
    from fastclf.model_selection._engine.held_out import first_method

    response = first_method(estimator, RESPONSES)
    return response, link_for(method, response, response == "predict_proba")


def _check_classes(known: Any, classes: Any, method: str) -> None:
    too_few = len(known) == 2 or method == "temperature"
    refuse(too_few and len(known) < len(classes), "a split lacks a class")


def _their_calibrator(ours: Any, method: str) -> Any:
    from sklearn.calibration import _SigmoidCalibration, _TemperatureScaling
    from sklearn.isotonic import IsotonicRegression

    if method == "isotonic":  # A rising function is its own fit.
        return IsotonicRegression(out_of_bounds="clip").fit(ours.X_thresholds_, ours.y_thresholds_)
    theirs = _SigmoidCalibration() if method == "sigmoid" else _TemperatureScaling()
    vars(theirs).update({name: np.float64(value) for name, value in vars(ours).items()})
    return theirs


def _their_member(ours: Any) -> Any:
    from sklearn.calibration import _CalibratedClassifier

    _check_classes(ours.columns, ours.classes, ours.method)
    usual = _usual_link(ours.method, ours.estimator) == (ours.response, ours.link)
    refuse(not usual, "this release of scikit-learn calibrates its outputs on another scale")
    calibrators = [_their_calibrator(calibrator, ours.method) for calibrator in ours.calibrators]
    return _CalibratedClassifier(
        ours.estimator, calibrators, classes=ours.classes, method=ours.method
    )


def _our_member(theirs: Any) -> Any:
    from fastclf.calibration._member import CALIBRATORS, CalibratedClassifier

    method, model, classes = theirs.method, theirs.estimator, theirs.classes
    _check_classes(model.classes_, classes, method)
    names = [field.name for field in dataclasses.fields(CALIBRATORS[method])]
    calibrators = [
        CALIBRATORS[method](*(np.asarray(getattr(c, name), float)[()] for name in names))
        for c in theirs.calibrators
    ]
    # For a temperature, scikit-learn fits the model on the classes' positions.
    known = classes if method == "temperature" else model.classes_
    response, link = _usual_link(method, model)
    columns = classes.searchsorted(known)
    return CalibratedClassifier(model, calibrators, classes, method, response, link, columns)


class Calibrated(Counterpart):
    shared = ("classes_",)
    methods = ()

    def state(self, ours: Any) -> State:
        members = [*map(_their_member, ours.calibrated_classifiers_)]
        return super().state(ours) | {"calibrated_classifiers_": members}

    def restore(self, theirs: Any, ours: Any) -> None:
        super().restore(theirs, ours)
        ours.calibrated_classifiers_ = [*map(_our_member, theirs.calibrated_classifiers_)]

    def prepare(self, theirs: Any, ours: Any) -> None:
        if theirs.estimator is None:
            from sklearn.svm import LinearSVC  # Its stand-in, which penalises the intercept.

            ours.estimator = LinearSVC(random_state=0)
        check_worthwhile(ours.estimator)


COUNTERPARTS = {"CalibratedClassifierCV": Calibrated()}
