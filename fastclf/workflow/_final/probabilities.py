"""Held-out probabilities, on the scale of the model that is kept.

A model without probabilities of its own turns decision values into them by a fitted sigmoid. A
threshold has to suit the kept model, so its sigmoid serves the decision values of every split.
For the same reason, a split's model has the kept model's penalty for each row, and its priors.
"""

from collections.abc import Sequence
from statistics import fmean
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


def _same_penalty_per_row(spec: ModelSpec, params: dict[str, Any], share: float) -> ModelSpec:
    """Suit the parameters to this share of the kept model's rows.

    A penalty is set against a sum over the rows. Left as it is, it would shrink a split's scores
    more than the kept model's, which would then pass the threshold too often.
    """
    factors = {"C": 1 / share, "alpha": share} if spec.family.has("C") else {"ridge": share}
    return spec.with_fixed({k: params[k] * factors[k] for k in factors.keys() & params.keys()})


def _same_priors(probabilities: Array, own: Array, kept: Array) -> Array:
    """Move probabilities from the class shares of a split's labels to the kept model's."""
    counts = np.bincount(own, minlength=probabilities.shape[1])
    moved = probabilities * np.bincount(kept) / counts.clip(1)
    return np.asarray(moved / moved.sum(axis=1, keepdims=True))


def _priors_vary(task: ComparisonTask, model: TableClassifier) -> bool:
    """Say whether the splits differ in their class shares, and the model's probabilities follow."""
    if task.structure.groups is None and task.structure.times is None:
        return False
    params = model.classifier_.get_params()
    given = [params[name] is not None for name in ("priors", "class_weight") if name in params]
    return model.calibrator_ is None and "probability" not in params and given == [False]


def cross_validated(
    task: ComparisonTask,
    spec: ModelSpec,
    params: dict[str, Any],
    model: TableClassifier,
    train: Array,
    splits: Sequence[Split],
) -> Predictions:
    """Fit the family on each split, with the parameters that `model` had on the rows `train`."""
    in_pairs = model.calibrator_ is None and spec.family.has("probability")
    if in_pairs:
        pairwise = {"probability": False, "break_ties": False, "decision_function_shape": "ovo"}
        spec = spec.with_fixed(pairwise)
    method = "decision_function" if in_pairs or model.calibrator_ else "predict_proba"
    predicted, probabilities, most = [], [], spec.family.fitting_rows
    priors_vary = _priors_vary(task, model)
    for split in splits:
        share = min(len(split.train), most) / min(len(train), most)
        models = [(_same_penalty_per_row(spec, params, share), params)]
        one = listed(len(task.codes), [split])
        ((found,),) = predict_pipelines(task, models, one, (("predict",), (method,)))
        own = _as_probabilities(model, found)
        if priors_vary:
            own = _same_priors(own, task.codes[split.train], task.codes[train])
        predicted.append(found.predicted)
        probabilities.append(own)
    rows = np.concatenate(tests := [split.test for split in splits])
    resampling = Resampling.of(task.structure, tests, fmean(len(split.train) for split in splits))
    return Predictions(
        rows, task.codes[rows], np.concatenate(predicted), np.vstack(probabilities), resampling
    )
