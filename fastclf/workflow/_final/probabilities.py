"""Held-out probabilities, on the scale of the model that is kept.

A model without probabilities of its own turns decision values into them by a fitted sigmoid. A
threshold has to suit the kept model, so its sigmoid serves the decision values of every split.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf.model_selection._engine.results import widen
from fastclf.svm._predict.probability import class_probabilities
from fastclf.workflow._compare.families import ModelSpec
from fastclf.workflow._compare.held_out import HeldOut, listed
from fastclf.workflow._compare.nested_cv import predict_pipelines
from fastclf.workflow._compare.splitting import Split
from fastclf.workflow._compare.task import ComparisonTask
from fastclf.workflow._compare.uncertainty import Resampling

_CERTAIN = 1e6  # The decision value of a class against one that a split lacks.


class Predictions(NamedTuple):
    """What is said of rows that took no part in the fit."""

    rows: Array
    true: Array
    predicted: Array  #: By the classifier's own rule, without a threshold.
    probabilities: Array
    resampling: Resampling


def _pair_values(values: Array, known: Array, n_classes: int) -> Array:
    """Give every pair of classes a column, which is positive for its first class."""
    first, second = (np.isin(side, known) for side in np.triu_indices(n_classes, 1))
    wide = np.tile(_CERTAIN * (first * 1.0 - second), (len(values), 1))
    wide[:, first & second] = -values[:, None] if values.ndim == 1 else values
    return wide


def _as_probabilities(model: TableClassifier, found: HeldOut) -> Array:
    n_classes = len(model.classes_)
    if (values := found.outputs.get("predict_proba")) is not None:
        return widen(values, found.known, np.arange(n_classes), 0.0)
    if model.calibrator_ is None:
        pairs = _pair_values(found.outputs["decision_function"], found.known, n_classes)
        svm = model.classifier_
        return class_probabilities(pairs, svm.probA_, svm.probB_, n_classes)
    scores = found.scores(n_classes)
    scores = scores.clip(scores[np.isfinite(scores)].min())
    return model.calibrator_.predict_proba(scores[:, 1:] if n_classes == 2 else scores)


def cross_validated(
    task: ComparisonTask,
    spec: ModelSpec,
    params: dict[str, Any],
    model: TableClassifier,
    splits: Sequence[Split],
) -> Predictions:
    """Fit the family on each split with the parameters of `model`."""
    in_pairs = model.calibrator_ is None and spec.family.has("probability")
    if in_pairs:
        pairwise = {"probability": False, "break_ties": False, "decision_function_shape": "ovo"}
        spec = spec.with_fixed(pairwise)
    method = "decision_function" if in_pairs or model.calibrator_ else "predict_proba"
    cv_splits = listed(len(task.codes), splits)
    (found,) = predict_pipelines(task, [(spec, params)], cv_splits, (("predict",), (method,)))
    rows = np.concatenate(tests := [split.test for split in splits])
    return Predictions(
        rows,
        task.codes[rows],
        np.concatenate([split.predicted for split in found]),
        np.vstack([_as_probabilities(model, split) for split in found]),
        Resampling.of(task.structure, tests, cv_splits.train_sizes.mean()),
    )
