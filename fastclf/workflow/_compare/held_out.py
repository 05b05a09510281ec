"""Hand lists of fits to the validation engine, and read what they predict."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import Splits
from fastclf.model_selection._engine.cv_splits import ListedSplits
from fastclf.model_selection._engine.held_out import HeldOutOutputs, Methods, by_split
from fastclf.model_selection._engine.inputs import Metadata, ValidationInputs
from fastclf.model_selection._engine.results import RowSubset, SplitResults
from fastclf.model_selection._engine.run import RunOptions, Validation
from fastclf.workflow._compare.scores import score_columns, score_methods
from fastclf.workflow._compare.splitting import Split
from fastclf.workflow._data.dataset import take

#: From the labels of a split's training rows, it makes an estimator and the settings to try.
Candidates: TypeAlias = Callable[[Array], tuple[Any, Sequence[dict[str, Any]]]]


class HeldOut(NamedTuple):
    """What one model says of one split's held-out rows."""

    outputs: dict[str, Array]  #: By the name of the estimator's method.
    known: Array  #: The classes that it was fitted on.
    fit_time: float = 0.0
    score_time: float = 0.0
    method: str = "refit"

    @property
    def predicted(self) -> Array:
        """Each row's class."""
        return self.outputs["predict"]

    def scores(self, n_classes: int) -> Array:
        """Return a column for each class that rises with it."""
        (name,) = self.outputs.keys() - {"predict"}
        return score_columns(self.outputs[name], self.known, n_classes)

    def cut(self, count: int) -> tuple["HeldOut", "HeldOut"]:
        """Part the first rows from the others."""
        total = len(next(iter(self.outputs.values())))
        first = {name: values[:count] for name, values in self.outputs.items()}
        others = {name: values[count:] for name, values in self.outputs.items()}
        seconds = self.score_time * count / total
        return self._replace(outputs=first, score_time=seconds), self._replace(outputs=others)


def constant(code: int, n_rows: int) -> HeldOut:
    """Give every row the same class."""
    outputs = {"predict": np.full(n_rows, code), "predict_proba": np.ones((n_rows, 1))}
    return HeldOut(outputs, np.array([code]))


def labels_and_scores(n_classes: int) -> Methods:
    """Name the methods that give those."""
    return ("predict",), score_methods(n_classes)


def listed(n_rows: int, splits: Iterable[Split]) -> Splits:
    """Put splits in the engine's form."""
    trains, tests = zip(*splits, strict=True)
    return Splits.of(n_rows, tests, [frozen(train, np.intp) for train in trains])


def _count_classes(codes: Array, splits: Splits) -> Array:
    """Count the classes that each split trains on."""
    if splits.trains is not None:
        return np.array([np.count_nonzero(np.bincount(codes[rows])) for rows in splits.trains])
    totals, tests = np.bincount(codes), map(splits.held_out, range(len(splits)))
    held = (np.bincount(codes[rows], minlength=len(totals)) for rows in tests)
    return np.array([np.count_nonzero(totals - counts) for counts in held])


class _SignsAsLabels(HeldOutOutputs):
    """Reads a refitted model's labels from its scores, if it has two classes.

    For neighbours and kernels, `predict` would repeat all the work. It is left to settle ties.
    """

    def of_model(self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]) -> Any:
        if len(self.methods) == 1 or len(model.classes_) != 2:
            return super().of_model(inputs, model, parts)
        found = HeldOutOutputs(self.methods[1:]).of_model(inputs, model, parts)
        ((held_out,), (values,)) = parts, found.outputs.values()
        margins = values if values.ndim == 1 else values[:, 1] - values[:, 0]
        labels = found.known[(margins > 0).astype(int)]
        if len(tied := np.flatnonzero(margins == 0)):
            labels[tied] = model.predict(take(held_out.X, tied))
        found.outputs["predict"] = np.searchsorted(inputs.classes, labels)
        return found


def _read(result: SplitResults, classes: Array) -> HeldOut:
    outputs = {n: classes[v] if n == "predict" else v for n, v in result.value.outputs.items()}
    return HeldOut(outputs, result.value.known, result.fit_time, result.score_time, result.method)


def predict_splits(
    candidates: Candidates, X: Any, codes: Array, splits: Splits, methods: Methods
) -> list[list[HeldOut]]:
    """Return what each setting predicts in each split. A fit that fails raises its error."""
    counts, found = _count_classes(codes, splits), dict[int, Sequence[HeldOut]]()
    for count in np.unique(counts):  # Equal priors are a list with an entry for each class.
        ids = np.flatnonzero(counts == count)
        estimator, settings = candidates(codes[splits.train(ids[0])])
        if count == 1:
            for s in ids.tolist():
                found[s] = [
                    constant(int(codes[splits.train(s)[0]]), len(splits.held_out(s)))
                ] * len(settings)
            continue
        inputs, own = ValidationInputs(estimator, X, codes, Metadata({}, {}, {})), splits.take(ids)
        with Validation(RunOptions(None, 0)) as validation:
            reduction = _SignsAsLabels(methods)
            results = validation.run(inputs, reduction, estimator, ListedSplits(own), settings)
        for s, *column in zip(ids, *by_split(results, len(settings), len(ids)), strict=True):
            found[s] = [_read(result, inputs.classes) for result in column]
    return [list(row) for row in zip(*(found[s] for s in range(len(splits))), strict=True)]
