"""One fitted classifier with its calibrators."""

import dataclasses
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import CALIBRATES_LOGITS
from fastclf.calibration._calibrators import (
    IsotonicCalibrator,
    SigmoidCalibrator,
    TemperatureCalibrator,
)

#: The methods that can be calibrated, as the installed scikit-learn prefers them.
RESPONSES = ("predict_proba", "decision_function")[:: 1 if CALIBRATES_LOGITS else -1]
CALIBRATORS: dict[str, Any] = {
    "sigmoid": SigmoidCalibrator,
    "isotonic": IsotonicCalibrator,
    "temperature": TemperatureCalibrator,
}


def _clipped(shares: Array) -> Array:
    epsilon = np.finfo(shares.dtype).eps
    return shares.clip(epsilon, 1 - epsilon)


#: What may be done to a model's outputs before they are calibrated.
LINKS = {
    "identity": lambda values: values,
    "logit": lambda shares: np.log((clipped := _clipped(shares)) / (1 - clipped)),
    "clipped log": lambda shares: np.log(_clipped(shares)),
    "shifted log": lambda shares: np.log(shares.clip(0) + 1e-12),
}


def link_for(method: str, response: str, are_shares: bool) -> str:
    """Name the link that the installed scikit-learn applies."""
    if method != "isotonic" and response == "predict_proba" and CALIBRATES_LOGITS:
        return "logit" if method == "sigmoid" else "clipped log"
    return "shifted log" if method == "temperature" and are_shares else "identity"


def _by_class(values: Any, response: str, n_known: int) -> Array:
    """Return a model's output as a table with a column for each class that it knows."""
    values = np.asarray(values)
    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    if n_known == 2 and values.shape[1:] in ((), (1,), (2,)):
        last = values if values.ndim == 1 else values[:, -1]
        values = np.column_stack([1 - last if response == "predict_proba" else -last, last])
    if values.shape[1:] != (n_known,):
        raise ValueError(
            f"Calibration needs a score for each of {n_known} classes, but {response} gave the "
            f"shape {values.shape}. An SVM needs decision_function_shape='ovr'."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"The estimator's {response} gave NaN or infinity.")
    return values


def _are_shares(table: Array) -> bool:
    return bool(table.min() >= 0 and table.max() <= 1 and np.allclose(table.sum(axis=1), 1))


@dataclasses.dataclass(eq=False)
class CalibratedClassifier:
    """An entry of `calibrated_classifiers_`."""

    estimator: Any
    #: One for each class that the estimator knows; only one for two classes, or for a temperature.
    calibrators: list[Any]
    classes: Array
    method: str
    response: str  #: The estimator's method that is calibrated.
    link: str
    columns: Array  #: The positions in `classes` of those that the estimator knows.

    @classmethod
    def of(
        cls,
        method: str,
        classes: Array,
        known: Array,
        response: str,
        values: Array,
        codes: Array,
        weights: Array,
    ) -> "CalibratedClassifier":
        """Fit calibrators to the outputs of a model of the classes `known`, which is not kept."""
        places = {label: place for place, label in enumerate(classes.tolist())}
        if len(known) < 2 or not set(known.tolist()) <= places.keys():
            raise ValueError(
                f"The estimator has the classes {known.tolist()}, and y has {classes.tolist()}. "
                "Calibration needs two classes or more, and rows of each."
            )
        columns = np.array([places[label] for label in known.tolist()])
        table, counted = _by_class(values, response, len(known)), weights > 0
        link = link_for(method, response, method == "temperature" and _are_shares(table))
        if method == "temperature" and len(known) < len(classes):
            counted &= np.isin(codes, columns)
        if not counted.any():
            raise ValueError("A split holds out no row with weight, of a class that it trains on.")
        if not counted.all():
            table, codes, weights = table[counted], codes[counted], weights[counted]
        table, fit = LINKS[link](table), CALIBRATORS[method].of
        if method == "temperature":
            order = columns.argsort()
            calibrators = [fit(table, order[columns[order].searchsorted(codes)], weights)]
        else:
            chosen = range(len(classes) == 2, len(columns))
            calibrators = [fit(table[:, c], codes == columns[c], weights) for c in chosen]
        return cls(None, calibrators, classes, method, response, link, columns)

    def calibrate(self, values: Array) -> Array:
        """Turn the estimator's outputs into a probability for each class."""
        table = LINKS[self.link](_by_class(values, self.response, len(self.columns)))
        shares = np.zeros((len(table), len(self.classes)))
        if self.method == "temperature":
            shares[:, self.columns] = self.calibrators[0].predict(table)
        elif len(self.classes) == 2:
            shares[:, self.columns[1]] = own = self.calibrators[0].predict(table[:, 1])
            shares[:, self.columns[0]] = 1 - own
        else:
            for column, calibrator, scores in zip(
                self.columns, self.calibrators, table.T, strict=True
            ):
                shares[:, column] = calibrator.predict(scores)
            shares[~shares.any(axis=1)] = 1.0
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict_proba(self, X: Any) -> Array:
        return self.calibrate(getattr(self.estimator, self.response)(X))
