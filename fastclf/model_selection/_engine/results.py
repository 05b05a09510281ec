"""What a caller wants to know of each split, and the form in which it comes back."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastclf._core.arrays import Array
from fastclf.model_selection._engine.inputs import EncodedLabels, ValidationInputs


class SplitOutputs(NamedTuple):
    """One candidate's outputs. Segment s is about ``rows[starts[s]:starts[s + 1]]``.

    A split has one segment for its held-out rows, and a second if its training rows are wanted.
    """

    rows: Array
    target_rows: Array  #: The rows whose targets those have: others only in a permutation test.
    starts: Array
    known: Array  #: The classes that the models were fitted on, which name the columns.
    outputs: dict[str, Array]  #: A classifier's "predict" holds positions among all the classes.


class RowSubset(NamedTuple):
    """Rows to predict, and their numbers."""

    X: Any
    rows: Array
    target_rows: Array


class Reduction(Protocol):
    """Reduces what the models say to what is kept, on the worker where they say it."""

    with_train: bool  #: Whether the training rows are predicted too.
    raises: bool  #: Whether a fit that fails stops everything.

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> frozenset[str] | None:
        """Name the methods whose results are enough, or None if the whole model is needed."""

    def of_outputs(self, inputs: ValidationInputs, held_out: SplitOutputs) -> Any:
        """Read any number of splits."""

    def of_model(self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]) -> Any:
        """Read one split. If `outputs` are enough, `model` may be a pipeline's last step."""


class SplitResults(NamedTuple):
    """What was read for one candidate on some splits."""

    candidate: int
    ids: Array
    value: Any  #: None if the fit failed.
    fit_time: float  #: For each split. Work that was shared is divided evenly.
    score_time: float
    method: str
    error: str | None = None


def _positions(labels: EncodedLabels, predicted: Any) -> Array:
    predicted = np.asarray(predicted).reshape(len(predicted))
    positions = np.searchsorted(labels.classes, predicted).clip(max=len(labels.classes) - 1)
    if (unknown := labels.classes[positions] != predicted).any():
        raise ValueError(f"The model predicted {predicted[unknown][0]!r}, which is no label of y.")
    return positions


def predict_subsets(
    inputs: ValidationInputs, model: Any, outputs: frozenset[str], parts: Sequence[RowSubset]
) -> SplitOutputs:
    """Call a fitted model's methods, once each for each part."""
    found = {
        name: np.concatenate([getattr(model, name)(part.X) for part in parts]) for name in outputs
    }
    if inputs.labels and "predict" in found:
        found["predict"] = _positions(inputs.labels, found["predict"])
    _, rows, target_rows = zip(*parts, strict=True)
    starts, known = (
        np.cumsum([0, *map(len, rows)]),
        np.asarray(getattr(model, "classes_", inputs.classes)),
    )
    return SplitOutputs(np.concatenate(rows), np.concatenate(target_rows), starts, known, found)


def widen(values: Array, known: Array, classes: Array, fill: float) -> Array:
    """Give every class a column, in sorted order, though the model knew only some."""
    wide = np.full((len(values), len(classes)), fill, values.dtype)
    wide[:, np.searchsorted(classes, known)] = values
    return wide
