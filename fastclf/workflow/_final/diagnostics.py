"""What other thresholds would do, and which rows go wrong."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastclf.metrics import OperatingPoint
from fastclf.workflow._final.model import FinalModel

_THRESHOLDS = 0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.01
_CONFIDENCES = 0.99, 0.95, 0.9, 0.75, 0.5, 0.0


class Mistake(NamedTuple):
    """A held-out row that got the wrong class, and the probability that this class had."""

    row: int
    label: Any
    predicted: Any
    probability: float


class Coverage(NamedTuple):
    """The rows whose predicted class has at least this probability, and the share that is right."""

    confidence: float
    rows: int
    accuracy: float | None


def thresholds(final: FinalModel, values: Iterable[float] | None) -> list[OperatingPoint]:
    """Return what each threshold does, from the highest."""
    if final.task.positive is None:
        raise ValueError("a threshold needs two classes. Make two with --positive or --negative.")
    if values is None:
        values = {*_THRESHOLDS, final.threshold.value or 0.5}
    return [final.at(value) for value in sorted(values, reverse=True)]


def confidences(final: FinalModel) -> tuple[Any, Any]:
    """Mark the held-out rows that are right, and return the predicted class's probability."""
    found, predicted = final.predictions, final.predicted
    return predicted == found.true, found.probabilities[np.arange(len(predicted)), predicted]


def coverage(final: FinalModel) -> list[Coverage]:
    """Say what it gains to leave the doubtful rows unanswered."""
    hits, confidence = confidences(final)
    kept = {least: hits[confidence >= least] for least in _CONFIDENCES}
    return [Coverage(c, len(own), own.mean() if len(own) else None) for c, own in kept.items()]


def mistakes(final: FinalModel, count: int) -> list[Mistake]:
    """List the most confident mistakes."""
    task, predicted, (hits, confidence) = final.task, final.predicted, confidences(final)
    wrong = np.flatnonzero(~hits)
    wrong = wrong[np.lexsort((final.predictions.rows[wrong], -confidence[wrong]))[:count]]
    rows = final.predictions.rows[wrong]
    if hasattr(task.X, "columns"):
        numbers = task.X.index[rows]
    else:
        numbers = rows + 1 - len(final.train) * bool(len(final.test))
    labels = [task.classes[code] for code in task.codes[rows]]
    if task.original_labels is not None:
        labels = task.original_labels[rows].tolist()
    called = [task.classes[code] for code in predicted[wrong]]
    return list(map(Mistake, numbers.tolist(), labels, called, confidence[wrong].tolist()))
