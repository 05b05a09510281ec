"""Counts of true and predicted labels, from which every label metric follows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import UndefinedMetricWarning

from fastclf._core.arrays import Array
from fastclf.metrics._inputs import as_labels, check_lengths, encode, optional_weights


class LabelPairs(NamedTuple):
    """True and predicted labels, as positions in `classes` or as two CSR indicator matrices."""

    classes: Array
    true: Any
    predicted: Any
    weights: Array | None

    @property
    def multilabel(self) -> bool:
        """Whether a row may have several labels."""
        return bool(self.true.ndim == 2)

    def positions(self, labels: Any) -> Array:
        """Find labels among the classes. One that is absent gets ``len(classes)``."""
        wanted = np.asarray(labels)
        if wanted.ndim != 1 or wanted.size == 0:
            raise ValueError("labels should be a list of at least one label.")
        _check_same_kind(self.classes, wanted, "labels")
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        found = np.array([places.get(label, len(places)) for label in wanted.tolist()])
        if self.multilabel and found.max() == len(places):
            raise ValueError(f"labels must be column numbers, from 0 to {len(places) - 1}.")
        return found


def _check_same_kind(classes: Array, others: Array, name: str) -> None:
    first, second = classes[:1].tolist()[0], others[:1].tolist()[0]
    if any(isinstance(first, kind) != isinstance(second, kind) for kind in (str, bytes)):
        raise ValueError(
            f"Mix of label types: y_true has labels like {first!r}, and {name} like {second!r}."
        )


def _read_columns(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Any, Any, Array | None]:
    true, predicted = as_labels(y_true, "y_true"), as_labels(y_pred, "y_pred")
    check_lengths("y_pred", predicted.shape[0], true.shape[0])
    if true.shape != predicted.shape:
        raise ValueError(f"y_true has shape {true.shape}, but y_pred has shape {predicted.shape}.")
    return true, predicted, optional_weights(sample_weight, true.shape[0])


def _label_pairs(true: Any, predicted: Any, weights: Array | None) -> LabelPairs:
    if true.ndim == 2:
        columns = np.arange(true.shape[1])
        return LabelPairs(columns, sparse.csr_array(true), sparse.csr_array(predicted), weights)
    sides = encode(true, "y_true"), encode(predicted, "y_pred")
    _check_same_kind(sides[0].classes, sides[1].classes, "y_pred")
    classes = np.union1d(sides[0].classes, sides[1].classes)
    true, predicted = (np.searchsorted(classes, side.classes)[side.codes] for side in sides)
    if len(classes) == len(sides[0].classes):  # Predictions of 1.0 must not rename the class 1.
        classes = sides[0].classes
    return LabelPairs(classes, true, predicted, weights)


def read_label_pairs(y_true: Any, y_pred: Any, sample_weight: Any) -> LabelPairs:
    """Check and encode the arguments that all label metrics take."""
    return _label_pairs(*_read_columns(y_true, y_pred, sample_weight))


def read_hits(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array | None]:
    """Check the same arguments. Mark the rows that are labelled right, and return their weights."""
    true, predicted, weights = _read_columns(y_true, y_pred, sample_weight)
    kinds = {true.dtype.kind, predicted.dtype.kind}
    # Any integer or NumPy string is a label, so these need no encoding.
    if true.ndim == 2 or not (kinds <= set("iub") or kinds == {"U"}):
        _, true, predicted, _ = _label_pairs(true, predicted, weights)
    return (true != predicted).sum(axis=1) == 0 if true.ndim == 2 else true == predicted, weights


class ConfusionCounts(NamedTuple):
    """For each label: the weight of its true positives, its predictions and its true rows."""

    hits: Array
    predicted: Array
    true: Array

    @classmethod
    def of_confusion(cls, matrix: Array) -> "ConfusionCounts":
        """Read the counts off a confusion matrix, whose rows are the true classes."""
        return cls(matrix.diagonal(), matrix.sum(axis=0), matrix.sum(axis=1))

    @property
    def occurring(self) -> Array:
        """Mark the labels that a macro average covers: those that are true or are predicted."""
        return np.asarray(self.predicted + self.true > 0)

    def pooled(self) -> "ConfusionCounts":
        """Add all the labels up into one."""
        return ConfusionCounts(*(counts.sum(keepdims=True) for counts in self))


def count_by_label(pairs: LabelPairs, labels: Any = None) -> ConfusionCounts:
    """Count for the given labels, or for all classes."""
    classes, true, predicted, weights = pairs
    chosen = slice(len(classes)) if labels is None else pairs.positions(labels)
    if pairs.multilabel:
        each = np.ones(true.shape[0], np.int64) if weights is None else weights
        return ConfusionCounts(
            *((each @ rows)[chosen] for rows in (true * predicted, predicted, true))
        )
    spare = len(classes) + 1  # Misses go here, past the slot of the absent labels.
    columns = np.where(true == predicted, true, spare), predicted, true
    return ConfusionCounts(*(np.bincount(codes, weights, spare)[chosen] for codes in columns))


def count_by_row(pairs: LabelPairs, labels: Any = None) -> ConfusionCounts:
    """Count for each row of multilabel targets."""
    if not pairs.multilabel:
        raise ValueError('average="samples" needs multilabel targets: a matrix of 0 and 1.')
    chosen = slice(None) if labels is None else pairs.positions(labels)
    true, predicted = pairs.true[:, chosen], pairs.predicted[:, chosen]
    return ConfusionCounts(*(rows.sum(axis=1) for rows in (true * predicted, predicted, true)))


def ratios(metric: str, counts: ConfusionCounts, zero_division: Any) -> Array:
    """Compute "Precision", "Recall" or "F-score" for each entry of the counts."""
    warn = isinstance(zero_division, str) and zero_division == "warn"
    if not (warn or zero_division in (0, 1) or zero_division != zero_division):
        raise ValueError(f'zero_division must be "warn", 0, 1 or NaN, but is {zero_division!r}.')
    totals, lacking = {
        "Precision": (counts.predicted, "predicted"),
        "Recall": (counts.true, "true"),
        "F-score": ((counts.predicted + counts.true) / 2, "true or predicted"),
    }[metric]
    if warn and not totals.all():
        message = (
            f"{metric} is ill-defined where there are no {lacking} samples, and counts as 0. "
            "Choose the value with zero_division."
        )
        warnings.warn(message, UndefinedMetricWarning, stacklevel=4)
    undefined = np.full(totals.shape, 0.0 if warn else float(zero_division))
    return np.divide(counts.hits, totals, out=undefined, where=totals > 0)


def mean_of_defined(values: Array, weights: Array | None = None) -> float:
    """Average the values that are not NaN: evenly, if none of them has weight."""
    defined = ~np.isnan(values)
    if not defined.any():
        return np.nan
    if weights is None or not weights[defined].any():
        return float(values[defined].mean())
    return float(np.average(values[defined], weights=weights[defined]))
