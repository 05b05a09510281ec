"""Tune one family on all the rows, and fit the model to keep."""

import logging
from collections.abc import Mapping
from typing import Any

from fastclf._tables.classifier import TableClassifier
from fastclf._tables.reader.files import Source
from fastclf.metrics._threshold import Budget
from fastclf.workflow._compare.cv_plan import check_folds
from fastclf.workflow._compare.families import BASELINE, make_specs
from fastclf.workflow._compare.leaks import column_notes
from fastclf.workflow._compare.operating_point import ThresholdGoal
from fastclf.workflow._compare.scores import choose_metric
from fastclf.workflow._compare.task import make_task
from fastclf.workflow._compare.tuning import TUNING_FOLDS, approximation_notes
from fastclf.workflow._data.dataset import Dataset
from fastclf.workflow._final.model import FinalModel
from fastclf.workflow._notices import log_notes
from fastclf.workflow._read_data import as_dataset
from fastclf.workflow._report.text import label_recalls_text, threshold_facts


def train(
    data: Dataset | Source,
    model: str = "svm",
    *,
    metric: str | None = None,
    params: Mapping[str, Any] | None = None,
    balanced: bool = False,
    scale: bool = True,
    seed: int = 0,
    costs: Mapping[str, float] | None = None,
    max_fpr: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
) -> TableClassifier:
    """Tune one family of models by cross-validation, and fit it on all the rows.

    Parameters
    ----------
    data : Dataset, str, path-like or data frame
        What `read_data` returned, or a file or frame for it to read.
    model : str, default="svm"
        The family, as named in `compare`.
    metric, params, balanced, scale, seed
        As in `compare`.
    costs, max_fpr, min_precision, min_recall
        As in `compare`. The model gets the threshold that is best on held-out predictions.

    Returns
    -------
    classifier
        Its `predict` and `predict_proba` take a data frame with the file's columns. Save it with
        `fastclf.io.save`.
    """
    if model == BASELINE:
        raise ValueError(f"{BASELINE} is only a baseline, and cannot be trained.")
    (spec,) = make_specs([model], params, balanced, seed)
    goal = ThresholdGoal(costs, Budget(max_fpr, min_precision, min_recall))
    metric, data = choose_metric(metric, balanced, bool(goal)), as_dataset(data)
    task = make_task(data, metric, scale)
    goal.check_classes(len(task.classes))
    if data.groups is not None or data.times is not None:
        check_folds(task.structure, TUNING_FOLDS)
    log_notes(column_notes(data, task) + approximation_notes([spec], len(data.y)))
    final = FinalModel(task, data, spec, goal)
    if final.threshold.value is not None:
        log_notes(final.threshold.notes)
        facts = [f"{name}: {value}" for name, value in threshold_facts(final)]
        log_notes(facts + label_recalls_text(final.recall_by_label()), logging.INFO)
    return final.to_keep()
