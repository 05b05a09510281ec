"""The reduction that keeps each split's outputs as they are."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier

from fastclf._core.arrays import Array
from fastclf.model_selection._engine.inputs import ValidationInputs
from fastclf.model_selection._engine.results import (
    RowSubset,
    SplitOutputs,
    SplitResults,
    predict_subsets,
)

#: For each output that is wanted, the methods that may give it, from the most preferred.
Methods: TypeAlias = tuple[tuple[str, ...], ...]


def first_method(model: Any, names: Sequence[str]) -> str:
    """Name the first of these methods that a model has."""
    for name in names:
        if hasattr(model, name):
            return name
    raise AttributeError(f"{type(model).__name__} has none of the methods: {', '.join(names)}.")


def first_output(outputs: SplitOutputs, names: Sequence[str]) -> tuple[str, Array]:
    """Return the first of these outputs that there is, after its name."""
    return next((name, outputs.outputs[name]) for name in names if name in outputs.outputs)


@dataclasses.dataclass
class HeldOutOutputs:
    """A classifier's outputs for the held-out rows."""

    methods: Methods
    raises: bool = True
    with_train: bool = False

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> frozenset[str] | None:
        if not (inputs.labels and is_classifier(estimator)):
            return None
        try:
            return frozenset(first_method(estimator, names) for names in self.methods)
        except AttributeError:  # A fit may yet give it the method.
            return None

    def of_outputs(self, inputs: ValidationInputs, held_out: SplitOutputs) -> SplitOutputs:
        return held_out

    def of_model(self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]) -> Any:
        names = frozenset(first_method(model, names) for names in self.methods)
        return predict_subsets(inputs, model, names, parts)

    def of_fitted(self, inputs: ValidationInputs, model: Any, rows: Array) -> SplitOutputs:
        """Ask a model that is already fitted."""
        X = inputs.X if np.array_equal(rows, np.arange(inputs.n_rows)) else inputs.rows(rows)
        return self.of_model(inputs, model, [RowSubset(X, rows, rows)])


class ModelsAndOutputs(HeldOutOutputs):
    """Each split's fitted model, paired with those outputs."""

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> None:
        return None

    def of_model(self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]) -> Any:
        return model, super().of_model(inputs, model, parts)


def cut(whole: SplitOutputs, start: int, stop: int) -> SplitOutputs:
    """Return a run of the rows, as one segment."""
    rows, target_rows = whole.rows[start:stop], whole.target_rows[start:stop]
    outputs = {name: values[start:stop] for name, values in whole.outputs.items()}
    return SplitOutputs(rows, target_rows, np.array([0, stop - start]), whole.known, outputs)


def by_split(
    results: Sequence[SplitResults], n_candidates: int, n_splits: int
) -> list[list[SplitResults]]:
    """Take the results of `HeldOutOutputs` apart, into one for each candidate and split."""
    table: list[list[Any]] = [[None] * n_splits for _ in range(n_candidates)]
    for result in results:
        for place, split in enumerate(result.ids.tolist()):
            value = result.value
            if len(result.ids) > 1:
                value = cut(value, *value.starts[place : place + 2])
            table[result.candidate][split] = result._replace(ids=result.ids[[place]], value=value)
    return table
