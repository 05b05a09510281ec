"""Recognises the scorers that can be computed for many splits at once, and computes them."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import ScorerParts
from fastclf.model_selection._scoring import label_metrics, loss_metrics, ranking_metrics
from fastclf.model_selection._scoring.label_metrics import LabelCounts
from fastclf.model_selection._scoring.segments import Segments, SegmentScores


class _Formula(NamedTuple):
    reads: str  #: "labels", "scores", "probabilities" or a regressor's "values".
    compute: Callable[..., SegmentScores | None]  #: It returns None for options that it lacks.
    options: tuple[str, ...] = ()


_AVERAGED = ("average", "pos_label", "zero_division")
_FORMULAS = {
    "accuracy_score": _Formula("labels", label_metrics.accuracy),
    "balanced_accuracy_score": _Formula("labels", label_metrics.balanced_accuracy, ("adjusted",)),
    "matthews_corrcoef": _Formula("labels", label_metrics.matthews),
    "precision_score": _Formula("labels", label_metrics.precision, _AVERAGED),
    "recall_score": _Formula("labels", label_metrics.recall, _AVERAGED),
    "jaccard_score": _Formula("labels", label_metrics.jaccard, _AVERAGED),
    "f1_score": _Formula("labels", label_metrics.f_score, _AVERAGED),
    "fbeta_score": _Formula("labels", label_metrics.f_score, (*_AVERAGED, "beta")),
    "roc_auc_score": _Formula("scores", ranking_metrics.roc_auc, ("average", "multi_class")),
    "average_precision_score": _Formula(
        "scores", ranking_metrics.average_precision, ("pos_label",)
    ),
    "log_loss": _Formula("probabilities", loss_metrics.log_loss, ("labels",)),
    "brier_score_loss": _Formula("probabilities", loss_metrics.brier, ("pos_label", "labels")),
    "r2_score": _Formula("values", loss_metrics.r2),
    "mean_squared_error": _Formula("values", loss_metrics.squared_error),
    "root_mean_squared_error": _Formula("values", loss_metrics.root_squared_error),
    "mean_absolute_error": _Formula("values", loss_metrics.absolute_error),
}
_METHODS = {
    "labels": ("predict",),
    "values": ("predict",),
    "scores": ("decision_function", "predict_proba"),
    "probabilities": ("predict_proba",),
}
_WEIGHTLESS = 16  # Above every case that a formula gives.


def scores_for(label: Any, classes: Array, method: str, values: Array) -> Array:
    """Return the scores that speak for one of two classes: by default, for the second."""
    is_first = label is not None and label == classes[0]
    if method == "predict_proba":
        return values[:, 0 if is_first else 1]
    return -values if is_first else values


class SplitMetric(NamedTuple):
    """A metric of scikit-learn's or of ours, with its options."""

    formula: _Formula
    sign: int = 1
    options: dict[str, Any] = {}  # noqa: RUF012
    pos_label: Any = None

    @classmethod
    def of(cls, scorer: ScorerParts) -> "SplitMetric | None":
        """Recognise a scorer's function. A wrapper may have copied its name, and is not it."""
        name, module = (str(getattr(scorer.function, k, "")) for k in ("__name__", "__module__"))
        formula = _FORMULAS.get(name)
        if formula is None or not module.startswith(("sklearn.metrics", "fastclf.metrics")):
            return None
        if getattr(sys.modules.get(module), name, None) is not scorer.function:
            return None
        known = scorer.options.keys() <= set(formula.options)
        complete = "beta" in scorer.options or "beta" not in formula.options
        return cls(formula, *scorer[1:]) if known and complete else None

    @classmethod
    def usual(cls, classifies: bool) -> "SplitMetric":
        """Return what an estimator's own `score` computes."""
        return cls(_FORMULAS["accuracy_score" if classifies else "r2_score"])

    def _signed(self, *arguments: Any) -> SegmentScores | None:
        scores = self.formula.compute(*arguments, **self.options)
        return scores and SegmentScores(self.sign * scores.values, scores.cases)

    @np.errstate(all="ignore")
    def of_counts(self, counts: LabelCounts) -> SegmentScores | None:
        """Score sets of predicted labels. None leaves them to the scorer itself."""
        return self._signed(counts) if self.formula.reads == "labels" else None

    @np.errstate(all="ignore")
    def of_segments(
        self, segments: Segments, known: Array, method: str, values: Array
    ) -> SegmentScores | None:
        """Score the result of a method, from models that had the classes `known`; or decline."""
        scores = self._of_output(segments, known, method, values)
        if scores is None or segments.weights is None or (weighed := segments.masses > 0).all():
            return scores
        cases = scores.cases + _WEIGHTLESS * ~weighed
        return SegmentScores(np.where(weighed, scores.values, np.nan), cases)

    def _of_output(
        self, segments: Segments, known: Array, method: str, values: Array
    ) -> SegmentScores | None:
        reads, classes = self.formula.reads, segments.classes
        if method not in _METHODS[reads] or (reads == "values") != (len(classes) == 0):
            return None
        if self.pos_label is not None and len(known) <= 2 and self.pos_label not in known.tolist():
            return None
        if self.formula.compute is label_metrics.accuracy:  # It needs no table of counts.
            return SegmentScores(self.sign * segments.mean(segments.true == values))
        if reads == "labels":
            return self.of_counts(LabelCounts.of(segments, values))
        if reads == "values":
            usable = values.ndim == 1 and np.isfinite(values).all()
            return self._signed(segments, values) if usable else None
        one_column = len(classes) == 2 and method == "decision_function"
        shaped = values.shape[1:] == (() if one_column else (len(classes),))
        if not (shaped and len(classes) > 1 and np.array_equal(known, classes)):
            return None
        if values.dtype.kind != "f" or not np.isfinite(values).all():
            return None
        if len(classes) == 2:
            values = scores_for(self.pos_label, classes, method, values)
        return self._signed(segments, values)
