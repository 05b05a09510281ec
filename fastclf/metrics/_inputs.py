"""Checks of labels, scores and options, shared by all the metrics."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights, encode_labels


class EncodedColumn(NamedTuple):
    """Sorted classes, and each row's position among them."""

    classes: Array
    codes: Array

    def rows_of(self, label: Any) -> Array:
        """Mark the rows that have this label."""
        labels = self.classes.tolist()
        return np.asarray(self.codes == (labels.index(label) if label in labels else len(labels)))


def check_option(name: str, value: Any, options: tuple[Any, ...]) -> None:
    """Refuse a value that is not among the options."""
    if value not in options:
        raise ValueError(f"{name} must be one of {options}, but is {value!r}.")


def check_lengths(name: str, length: int, n_true: int) -> None:
    """Refuse an argument whose length is not that of the true labels."""
    if length != n_true:
        raise ValueError(
            f"Found inconsistent numbers of samples: y_true has {n_true}, and {name} has {length}."
        )


def optional_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Check the weights, if there are any."""
    return None if sample_weight is None else check_weights(sample_weight, n_rows)


def as_labels(y: Any, name: str) -> Any:
    """Return a column of labels, or a boolean matrix, perhaps CSR, with a column for each label."""
    if sparse.issparse(y):
        return _as_indicators(sparse.csr_array(y), name)
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim not in (1, 2) or labels.size == 0:
        raise ValueError(f"{name} must have one label for each row, but has shape {labels.shape}.")
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # NumPy has just turned any numbers among the strings into text.
        others = [label for label in np.asarray(y, object).flat if not isinstance(label, str)]
        if others:
            raise ValueError(f"{name} mixes strings with {others[0]!r}. Use labels of one type.")
    return labels if labels.ndim == 1 else _as_indicators(labels, name)


def _as_indicators(y: Any, name: str) -> Any:
    values = y.data if sparse.issparse(y) else y
    if y.ndim != 2 or not ((values == 0) | (values == 1)).all():
        raise ValueError(
            f"{name} has shape {y.shape}: a matrix of labels may hold only 0 and 1. "
            "Were scores passed in place of labels?"
        )
    return y.astype(bool)


def encode(labels: Any, name: str) -> EncodedColumn:
    """Encode a column of labels."""
    if labels.ndim != 1:
        raise ValueError(f"{name} must be one column here, but has shape {labels.shape}.")
    try:
        return EncodedColumn(*encode_labels(labels, name, narrow=True))
    except ValueError as error:
        raise ValueError(f"{name} does not hold class labels. {error}") from None


def read_truth(y_true: Any) -> EncodedColumn:
    """Check and encode true labels that must be one column."""
    return encode(as_labels(y_true, "y_true"), "y_true")


def as_scores(y_score: Any, n_rows: int, name: str = "y_score") -> Array:
    """Return a column or a matrix of scores. Infinities rank like any number; NaN cannot."""
    scores = np.asarray(y_score)
    if scores.dtype.kind not in "iuf":
        try:
            scores = scores.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a dense array of numbers: {error}") from None
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim not in (1, 2):
        raise ValueError(f"{name} must have scores for each row, but has shape {scores.shape}.")
    check_lengths(name, len(scores), n_rows)
    if np.isnan(scores.max()):
        row = np.argwhere(np.isnan(scores))[0, 0]
        raise ValueError(f"{name} contains NaN at row {row}, which cannot be ranked.")
    return scores


def one_column(scores: Array, name: str = "y_score") -> Array:
    """Refuse a matrix where the scores of the positive class are wanted."""
    if scores.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array, but has shape {scores.shape}. "
            "Pass the positive class's column, such as predict_proba(X)[:, 1]."
        )
    return scores


def check_pos_label(pos_label: Any, classes: Array) -> None:
    """Refuse a positive label that is none of several classes. A lone class may be the negative."""
    if len(classes) > 1 and pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label={pos_label!r} is not a valid label. It should be one of {classes.tolist()}."
        )


def positive_rows(truth: EncodedColumn, pos_label: Any) -> Array:
    """Mark the rows of `pos_label`, which is by default the greater of two labels."""
    if pos_label is not None:
        check_pos_label(pos_label, truth.classes)
        return truth.rows_of(pos_label)
    if len(truth.classes) > 2:
        raise ValueError(
            f"y_true is multiclass, with {len(truth.classes)} classes. "
            "Name one with pos_label, to set it against the rest."
        )
    return np.asarray(truth.codes == 1)


def check_both_classes(positive: Array, weights: Array | None, where: str = "y_true") -> None:
    """Refuse rows that are all positive or all negative."""
    counted = positive if weights is None else positive[weights > 0]
    if counted.all() or not counted.any():
        weighted = "" if weights is None else " with positive weight"
        raise ValueError(
            f"Only one class is present{weighted} in {where}. "
            "A ROC curve and its area need both positive and negative rows."
        )
