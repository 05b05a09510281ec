"""A scorer's value at each of many decision thresholds."""

import numbers
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.internals.sklearn import ScorerParts
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import SplitOutputs
from fastclf.model_selection._scoring.label_metrics import LabelCounts
from fastclf.model_selection._scoring.scores import gather_segments
from fastclf.model_selection._scoring.segments import Segments
from fastclf.model_selection._scoring.split_metrics import SplitMetric


def positive_code(pos_label: Any, classes: Array) -> int:
    """Find the positive class among two. By default it is the second."""
    if len(classes) != 2:
        raise ValueError(f"A threshold needs a model of two classes, but this has {len(classes)}.")
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label={pos_label!r} is not a valid label: the classes are {classes.tolist()}. "
            "Name the positive one with make_scorer(..., pos_label=...)."
        )
    return 1 if pos_label is None else int(classes.tolist().index(pos_label))


def apply_threshold(scores: Array, threshold: Any, positive: int) -> Array:
    """Return each row's position among the two classes."""
    return np.where(scores >= threshold, positive, 1 - positive)


def _either_side(scores: Array, weights: Array | None, thresholds: Array) -> Array:
    """Weigh the rows below each threshold, and the rest."""
    if weights is None:
        below = np.sort(scores).searchsorted(thresholds)
        return np.array([below, len(scores) - below])
    order = scores.argsort()
    cuts, weights = scores[order].searchsorted(thresholds), weights[order]
    rising, falling = np.append(0, weights.cumsum()), np.append(0, weights[::-1].cumsum())
    return np.array([rising[cuts], falling[len(scores) - cuts]])


def _confusions(
    true: Array, scores: Array, weights: Array | None, thresholds: Array, positive: int
) -> Array:
    """Return the confusion matrix at each threshold."""
    rows = [
        _either_side(scores[own], None if weights is None else weights[own], thresholds)
        for own in (true == 0, true == 1)
    ]
    return np.transpose(rows, (2, 0, 1))[:, :, :: 1 if positive else -1]


def _counts(segment: Segments, scores: Array, thresholds: Array, positive: int) -> LabelCounts:
    _, true, weights, classes = segment
    matrices = _confusions(true, scores, None, thresholds, positive)
    occurring = matrices.sum(axis=1) + matrices.sum(axis=2) > 0
    if weights is not None:
        matrices = _confusions(true, scores, weights, thresholds, positive)
    hits = matrices.diagonal(axis1=1, axis2=2)
    return LabelCounts(hits, matrices.sum(axis=1), matrices.sum(axis=2), occurring, classes)


class ThresholdCurves:
    """Scores one split after another."""

    def __init__(self, scorer: ScorerParts, thresholds: Any, params: dict[str, Any]) -> None:
        self._scorer, self._thresholds, self._params = scorer, thresholds, params
        self._metric = SplitMetric.of(scorer)
        self._verdicts: dict[int, str] = {}

    def between(self, lowest: Any, highest: Any) -> Array:
        """Return the thresholds to try on scores of this range."""
        if isinstance(self._thresholds, numbers.Integral):
            return np.linspace(lowest, highest, int(self._thresholds))
        return np.asarray(self._thresholds)

    def of_split(
        self, inputs: ValidationInputs, held_out: SplitOutputs, scores: Array
    ) -> tuple[Array, Array]:
        """Return the thresholds for the positive class's `scores`, and the metric at each."""
        thresholds, known = self.between(scores.min(), scores.max()), held_out.known
        function, sign, options, pos_label = self._scorer
        positive = positive_code(pos_label, known)

        def call(place: int) -> Any:
            labels = known[apply_threshold(scores, thresholds[place], positive)]
            arguments = options | inputs.restrict(self._params, held_out.rows)
            return sign * function(*inputs.targets(held_out.target_rows), labels, **arguments)

        segment = gather_segments(inputs, held_out, self._params)
        if self._metric and segment and segment.masses[0] and np.array_equal(known, inputs.classes):
            found = self._metric.of_counts(_counts(segment, scores, thresholds, positive))
            if found:
                return thresholds, found.confirmed(call, np.nan, self._verdicts)
        # Thresholds with no score between them give the same labels.
        cuts = np.sort(scores).searchsorted(thresholds)
        _, firsts, places = np.unique(cuts, return_index=True, return_inverse=True)
        return thresholds, np.array([call(place) for place in firsts])[places]
