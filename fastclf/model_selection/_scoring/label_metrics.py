"""Metrics of predicted labels, from the counts of many sets of predictions at once.

The formulas are arranged as scikit-learn's are, so that scores which tie there tie here.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.model_selection._scoring.segments import Segments, SegmentScores


class LabelCounts(NamedTuple):
    """The weight of the right predictions, of all the predictions, and of the true rows.

    Each table has a row for each set of predictions, and a column for each class.
    """

    hits: Array
    predicted: Array
    true: Array
    occurring: Array  #: Whether the class is true or is predicted, even for a row of no weight.
    classes: Array

    @classmethod
    def of(cls, segments: Segments, predicted: Array) -> "LabelCounts":
        _, true, weights, classes = segments
        right = true == predicted
        hits = segments.by_class(true, right if weights is None else right * weights)
        sides = [segments.by_class(codes) for codes in (predicted, true)]
        occurring = sides[0] + sides[1] > 0
        if weights is not None:
            sides = [segments.by_class(codes, weights) for codes in (predicted, true)]
        return cls(hits, sides[0], sides[1], occurring, classes)

    @property
    def have_one_label(self) -> Array:
        return np.asarray(self.occurring.sum(axis=1) == 1)


def accuracy(counts: LabelCounts) -> SegmentScores:
    return SegmentScores(counts.hits.sum(axis=1) / counts.true.sum(axis=1))


def balanced_accuracy(counts: LabelCounts, *, adjusted: bool = False) -> SegmentScores:
    present = counts.true > 0
    n_present = present.sum(axis=1)
    values = np.where(present, counts.hits / counts.true, 0.0).sum(axis=1) / n_present
    cases = (counts.occurring > present).any(axis=1) + 2 * counts.have_one_label
    if adjusted:
        values = (values - 1 / n_present) / (1 - 1 / n_present)
        cases += 4 * np.isnan(values) + 8 * np.isinf(values)
    return SegmentScores(values, cases)


def matthews(counts: LabelCounts) -> SegmentScores:
    sides = counts.true, counts.predicted
    covariance = counts.hits.sum(axis=1) * sides[1].sum(axis=1) - (sides[0] * sides[1]).sum(axis=1)
    first, second = (side.sum(axis=1) ** 2.0 - (side**2.0).sum(axis=1) for side in sides)
    values = np.where(first * second > 0, covariance / np.sqrt(first * second), 0.0)
    return SegmentScores(values, counts.have_one_label)


#: A ratio's numerator and denominator, from the hits, the predictions and the true rows.
Fraction = Callable[[Array, Array, Array], tuple[Array, Array]]


def _ratio(
    fraction: Fraction,
    counts: LabelCounts,
    *,
    average: Any = "binary",
    pos_label: Any = 1,
    zero_division: Any = "warn",
) -> SegmentScores | None:
    """Average a ratio over the classes."""
    tables, counted, labels = counts[:3], counts.occurring, counts.classes.tolist()
    if zero_division not in ("warn", 0, 1):
        return None
    if average == "binary" and len(labels) == 2 and pos_label in labels:
        counted = np.arange(2) == labels.index(pos_label)
    elif average not in ("micro", "macro", "weighted") or pos_label not in (None, 1):
        return None
    if average == "micro":
        tables, counted = tuple(t.sum(axis=1, keepdims=True) for t in tables), np.ones(1, bool)
    numerators, denominators = fraction(*tables)
    ratios = np.where(denominators > 0, numerators / denominators, zero_division == 1)
    weights = counts.true if average == "weighted" else counted
    values = (ratios * weights).sum(axis=1) / weights.sum(axis=-1)
    warns = zero_division == "warn" and (counted & (denominators == 0)).any(axis=1)
    return SegmentScores(values, warns)


precision = functools.partial(_ratio, lambda hits, predicted, true: (hits, predicted))
recall = functools.partial(_ratio, lambda hits, predicted, true: (hits, true))
jaccard = functools.partial(_ratio, lambda hits, predicted, true: (hits, predicted + true - hits))


def f_score(counts: LabelCounts, *, beta: Any = 1.0, **options: Any) -> SegmentScores | None:
    if not (isinstance(beta, int | float) and 0 < beta < np.inf):
        return None

    def fraction(hits: Array, predicted: Array, true: Array) -> tuple[Array, Array]:
        return (1 + beta**2) * hits, beta**2 * true + predicted

    return _ratio(fraction, counts, **options)
