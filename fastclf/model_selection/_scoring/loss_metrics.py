"""Metrics that average a loss over the rows: of probabilities, and of a regressor's predictions."""

from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf.model_selection._scoring.segments import Segments, SegmentScores


def _are_probabilities(values: Array) -> bool:
    tolerance = np.sqrt(np.finfo(values.dtype).eps)
    sum_to_one = values.ndim == 1 or abs(values.sum(axis=1) - 1).max() <= tolerance
    return bool(sum_to_one and values.min() >= 0 and values.max() <= 1)


def _needing_all_classes(segments: Segments, values: Array, labels: Any) -> SegmentScores | None:
    """Mark the segments whose own labels do not name the columns, unless `labels` does."""
    if labels is not None:
        return SegmentScores(values) if np.array_equal(labels, segments.classes) else None
    lacking = segments.lack_a_class
    return SegmentScores(np.where(lacking, np.nan, values), lacking)


def log_loss(segments: Segments, shares: Array, *, labels: Any = None) -> SegmentScores | None:
    if not _are_probabilities(shares):
        return None
    if shares.ndim == 1:
        own = np.where(segments.true, shares, 1 - shares)
    else:
        own = shares[np.arange(len(shares)), segments.true]
    epsilon = np.finfo(shares.dtype).eps
    losses = -np.log(own.clip(epsilon, 1 - epsilon))
    return _needing_all_classes(segments, segments.mean(losses), labels)


def brier(
    segments: Segments, shares: Array, *, pos_label: Any = None, labels: Any = None
) -> SegmentScores | None:
    if not _are_probabilities(shares):
        return None
    if shares.ndim == 2:
        errors = shares - (segments.true[:, None] == np.arange(shares.shape[1]))
        return _needing_all_classes(segments, segments.mean((errors**2).sum(axis=1)), labels)
    classes = segments.classes.tolist()
    code = 1 if pos_label is None else classes.index(pos_label)
    values = segments.mean((shares - (segments.true == code)) ** 2)
    if pos_label is not None or classes in ([0, 1], [-1, 1]):
        return SegmentScores(values)
    # The greatest label of the segment itself counts as positive, and text has no default.
    numbers = segments.classes.dtype.kind in "iuf"
    return _needing_all_classes(segments, values, None) if numbers else None


def squared_error(segments: Segments, predicted: Array) -> SegmentScores:
    return SegmentScores(segments.mean((segments.true - predicted) ** 2))


def root_squared_error(segments: Segments, predicted: Array) -> SegmentScores:
    return SegmentScores(np.sqrt(squared_error(segments, predicted).values))


def absolute_error(segments: Segments, predicted: Array) -> SegmentScores:
    return SegmentScores(segments.mean(abs(segments.true - predicted)))


def r2(segments: Segments, predicted: Array) -> SegmentScores:
    true, sizes = segments.true, segments.sizes
    variation = segments.total((true - np.repeat(segments.mean(true), sizes)) ** 2)
    values = 1 - segments.total((true - predicted) ** 2) / variation
    # For equal targets, the rounding of their mean decides between 0 and a huge negative number.
    constant = variation <= 1e-24 * segments.total(true**2)
    return SegmentScores(np.where(constant, np.nan, values), np.where(sizes < 2, 1, 2 * constant))
