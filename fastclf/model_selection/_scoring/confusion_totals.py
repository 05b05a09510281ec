"""Reduces splits to the sums that `evaluate` reports."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import RowSubset, SplitOutputs, predict_subsets, widen
from fastclf.model_selection._scoring.jackknife import share
from fastclf.model_selection._scoring.ranking_metrics import aucs


class Sums(NamedTuple):
    """Totals over some splits."""

    confusion: tuple[Array, Array]  #: The flat places of its nonzero cells, and their counts.
    hits: Array  #: How many rows each split labels right.
    sizes: Array
    rows: Array  #: Those of every split, end to end. Like `predicted`, it has the narrowest type.
    predicted: Array
    auc: Array | None  #: For each class with a score, the sum and the number of defined AUCs.
    scores: tuple[Array, Array] | None  #: In place of `auc`: classes and scores, to be pooled.


def score_method(estimator: Any, n_classes: int) -> str | None:
    """Name the method that gives a score for each class, or one score for two classes."""
    methods = ["decision_function", "predict_proba"]
    if n_classes > 2:  # A class's own decision value may mean nothing without the others.
        params = estimator.get_params().items()
        in_pairs = any(k.endswith("decision_function_shape") and v == "ovo" for k, v in params)
        methods = ["predict_proba"] if in_pairs else methods[::-1]
    return next((method for method in methods if hasattr(estimator, method)), None)


def _class_scores(classes: Array, held_out: SplitOutputs) -> Array | None:
    """Return a column of scores for each class, or only for the second of two."""
    if not (names := held_out.outputs.keys() - {"predict"}):
        return None
    scores = held_out.outputs[name := names.pop()].astype(np.float64, copy=False)
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])[:, -len(held_out.known) :]
    if len(held_out.known) < len(classes):
        scores = widen(scores, held_out.known, classes, 0.0 if name == "predict_proba" else -np.inf)
    return scores[:, 1:] if len(classes) == 2 else scores


def _auc_sums(true: Array, scores: Array, starts: Array) -> Array:
    positives = [1] if scores.shape[1] == 1 else range(scores.shape[1])
    values = [aucs(s, true == k, starts) for s, k in zip(scores.T, positives, strict=True)]
    return np.array([(np.nansum(v), np.count_nonzero(v == v)) for v in values])


@dataclasses.dataclass
class ConfusionTotals:
    """The reduction of `evaluate`."""

    pooled: bool
    with_train: bool = False
    raises: bool = True

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> frozenset[str]:
        assert inputs.labels is not None
        method = score_method(estimator, len(inputs.labels.classes))
        return frozenset(["predict", method or "predict"])

    def of_outputs(self, inputs: ValidationInputs, held_out: SplitOutputs) -> Sums:
        assert inputs.labels is not None
        true, n_classes = inputs.labels.codes[held_out.target_rows], len(inputs.labels.classes)
        cells = np.unique(true * n_classes + held_out.outputs["predict"], return_counts=True)
        hits = np.add.reduceat(true == held_out.outputs["predict"], held_out.starts[:-1], dtype=int)
        rows = held_out.rows.astype(np.min_scalar_type(inputs.n_rows))
        predicted = held_out.outputs["predict"].astype(np.min_scalar_type(n_classes))
        totals = cells, hits, np.diff(held_out.starts), rows, predicted
        if (scores := _class_scores(inputs.labels.classes, held_out)) is None:
            return Sums(*totals, None, None)
        if self.pooled:
            return Sums(*totals, None, (true, scores))
        return Sums(*totals, _auc_sums(true, scores, held_out.starts), None)

    def of_model(self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]) -> Sums:
        assert inputs.labels is not None
        return self.of_outputs(
            inputs, predict_subsets(inputs, model, self.outputs(inputs, model), parts)
        )


def total_confusion(sums: Sequence[Sums], n_classes: int) -> Array:
    places, counts = map(np.concatenate, zip(*(part.confusion for part in sums), strict=True))
    return np.bincount(places, counts, n_classes**2).reshape(n_classes, n_classes)


def mean_auc(sums: Sequence[Sums]) -> float | None:
    """Average over the splits, and then over the classes that have an AUC."""
    if pooled := [part.scores for part in sums if part.scores is not None]:
        true, scores = map(np.concatenate, zip(*pooled, strict=True))
        totals = _auc_sums(true, scores, np.array([0, len(true)]))
    else:
        totals = sum((part.auc for part in sums if part.auc is not None), np.zeros((1, 2)))
    totals = totals[totals[:, 1] > 0]
    return float(np.mean(totals[:, 0] / totals[:, 1])) if len(totals) else None


def standard_error(hits: Array, sizes: Array) -> float:
    """Return the standard error of the pooled accuracy, a ratio of two means of sampled splits."""
    influence = share(hits, sizes).influence
    return float(np.sqrt(influence @ influence * len(hits) / (len(hits) - 1)))
