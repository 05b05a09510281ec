"""Judge a trained model on a labelled file, and choose its threshold."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf._tables.reader.files import Source
from fastclf.io._atomic import FilePath
from fastclf.metrics import auc_interval
from fastclf.metrics._threshold import Budget
from fastclf.workflow._assessment import Assessment
from fastclf.workflow._compare.operating_point import ThresholdGoal, recall_by_label
from fastclf.workflow._compare.scores import class_scores, confusion_of, mean_auc
from fastclf.workflow._compare.uncertainty import Resampling, auc_estimate
from fastclf.workflow._data.groups_and_times import read_groups
from fastclf.workflow._data.prediction_data import LabelledRows, read_test_file
from fastclf.workflow._notices import log_notes
from fastclf.workflow._predict import as_model


def _read_groups(test: LabelledRows, column: str | int | None) -> Array | None:
    if column is None:
        return None
    if test.table is None:
        raise ValueError("a LIBSVM-format file has no column of groups.")
    return np.unique(read_groups(test.table, test.table.find(column)), return_inverse=True)[1]


def _auc_interval(true: Array, scores: Array, groups: Array | None) -> tuple[float, float]:
    if groups is not None and (estimate := auc_estimate([(true, scores)])):
        return Resampling(groups).interval(estimate)
    found = auc_interval(true, scores[:, 1])
    return found.low, found.high


def _choose_threshold(
    model: TableClassifier, test: LabelledRows, called: Array, goal: ThresholdGoal
) -> dict[str, Any]:
    side = test.classes.index(model.positive)
    truth, probabilities = test.codes == side, model.predict_proba(test.X)[:, side]
    best, notes = goal.best_probability(truth, probabilities)
    log_notes(notes)
    hits = (probabilities >= best.threshold) == truth
    return {
        "cost": goal.outcomes(truth, called == side, np.nan).cost if goal.by_cost else None,
        "best": best,
        "goal": str(goal),
        "best_recall_by_label": recall_by_label(test.original_labels, hits)
        if model.grouped
        else None,
    }


def evaluate(
    model: TableClassifier | FilePath,
    path: Source,
    *,
    costs: Mapping[str, float] | None = None,
    max_fpr: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    threshold: float | None = None,
    group: str | int | None = None,
    **reading: Any,
) -> Assessment:
    """Score a model on a labelled file, and find the threshold that is best there.

    Parameters
    ----------
    model : classifier, str or path-like
        What `train` returned, or the file that it was saved in.
    path : str, path-like or data frame
        Rows that it was not trained on, with their labels.
    costs : dict, optional
        The cost of a false alarm ("fp") and a miss ("fn"), 1 by default, and of a right positive
        ("tp") and negative ("tn"), 0 by default. It needs two classes.
    max_fpr, min_precision, min_recall : float, optional
        Limits that the threshold must keep, as in `fastclf.metrics.best_threshold`.
    threshold : float, optional
        Score the predictions of this threshold, in place of the model's own.
    group : str or int, optional
        The column whose rows belong together. The AUC's interval then resamples whole groups.
    **reading
        As in `read_data`.

    Returns
    -------
    Assessment
        It prints as a report, and has `to_dict`. To keep the best threshold, use
        ``model.set_params(threshold=assessment.best.threshold)``.
    """
    goal = ThresholdGoal(costs, Budget(max_fpr, min_precision, min_recall))
    model = as_model(model, threshold)
    if reading.get("spellings") == "keep":
        model = copy.copy(model).set_params(settled={**(model.settled or {}), "spellings": "keep"})
    X, true, classes, notes, labels, _ = test = read_test_file(path, model, reading)
    groups = _read_groups(test, group)
    log_notes(notes)
    places = {label: code for code, label in enumerate(classes)}
    called = np.array([places[label] for label in model.predict(X).tolist()])
    scores = class_scores(model.classifier_, model.encoder_.transform(X), classes)
    result = Assessment(
        classes,
        confusion_of(true, called, len(classes)),
        mean_auc(true, scores),
        positive=model.positive,
        recall_by_label=recall_by_label(labels, called == true) if model.grouped else None,
    )
    goal.check_classes(len(classes))
    if len(classes) == 2 and np.bincount(true, minlength=2).min() > 1:
        found = _choose_threshold(model, test, called, goal)
        return dataclasses.replace(
            result, auc_interval=_auc_interval(true, scores, groups), **found
        )
    if goal:
        raise ValueError("a threshold needs two classes, with two rows or more of each.")
    return result
