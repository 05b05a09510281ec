"""Judge a trained model on a labelled file, and choose its threshold."""

import copy
import dataclasses
import math
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf.io._atomic import FilePath
from fastclf.metrics import auc_interval, best_threshold, confusion_matrix
from fastclf.workflow._assessment import Assessment
from fastclf.workflow._compare.scores import class_scores, mean_auc
from fastclf.workflow._data.prediction_data import read_test_file
from fastclf.workflow._notices import log_notes
from fastclf.workflow._predict import as_model

_DEFAULT_COSTS = {"fp": 1.0, "fn": 1.0, "tp": 0.0, "tn": 0.0}


def _short_threshold(threshold: float, scores: Array) -> float:
    """Return a number of few digits that parts these scores at the same place."""
    if not math.isfinite(threshold):
        return math.nextafter(1.0, 2.0) if scores.max() == 1 else 1.0
    below = scores[scores < threshold].max(initial=-1.0)
    rounded = (math.floor(threshold * 10**digits) / 10**digits for digits in range(2, 16))
    return next((value for value in rounded if below < value <= threshold), threshold)


def _cheapest(truth: Array, called: Array, scores: Array, costs: dict[str, float]) -> dict:
    point = best_threshold(truth, scores, **{f"cost_{name}": c for name, c in costs.items()})
    now = np.array([[costs["tn"], costs["fp"]], [costs["fn"], costs["tp"]]])[truth, called]
    best = point._replace(threshold=_short_threshold(point.threshold, scores))
    return {"cost": float(now.mean()), "best": best}


def evaluate(
    model: TableClassifier | FilePath,
    path: FilePath,
    *,
    costs: dict[str, float] | None = None,
    threshold: float | None = None,
    **reading: Any,
) -> Assessment:
    """Score a model on a labelled file, and find the threshold that costs least there.

    Parameters
    ----------
    model : classifier, str or path-like
        What `train` returned, or the file that it was saved in.
    path : str or path-like
        Rows that it was not trained on, with their labels.
    costs : dict, optional
        The cost of a false alarm ("fp") and a miss ("fn"), 1 by default, and of a right positive
        ("tp") and negative ("tn"), 0 by default. It needs two classes.
    threshold : float, optional
        Score the predictions of this threshold, in place of the model's own.
    **reading
        As in `read_data`.

    Returns
    -------
    Assessment
        It prints as a report, and has `to_dict`. To keep the best threshold, use
        ``model.set_params(threshold=assessment.best.threshold)``.
    """
    model = as_model(model, threshold)
    if reading.get("spellings") == "keep":
        model = copy.copy(model).set_params(settled={**(model.settled or {}), "spellings": "keep"})
    if unknown := set(costs or ()) - set(_DEFAULT_COSTS):
        raise ValueError(f"costs has {sorted(unknown)}, but takes only {list(_DEFAULT_COSTS)}.")
    X, true, classes, notes, *_ = read_test_file(path, model, reading)
    log_notes(notes)
    places = {label: code for code, label in enumerate(classes)}
    called = np.array([places[label] for label in model.predict(X).tolist()])
    scores = class_scores(model.classifier_, model.encoder_.transform(X), np.array(classes, object))
    confusion = confusion_matrix(true, called, labels=np.arange(len(classes)))
    result = Assessment(classes, confusion, mean_auc(true, scores), positive=model.positive)
    if len(classes) == 2 and np.bincount(true, minlength=2).min() > 1:
        interval, side = auc_interval(true, scores[:, 1]), places[model.positive]
        truth, calls = (true == side).astype(int), (called == side).astype(int)
        found = _cheapest(
            truth, calls, model.predict_proba(X)[:, side], _DEFAULT_COSTS | (costs or {})
        )
        return dataclasses.replace(result, auc_interval=(interval.low, interval.high), **found)
    if costs is not None:
        raise ValueError(
            "a threshold by cost needs two classes, with two rows or more of each. "
            "To make two from many, train with --positive or --negative."
        )
    return result
