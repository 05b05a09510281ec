"""One prediction for each row, from the model that did not see it."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf.model_selection._arguments import checked
from fastclf.model_selection._engine.cv_splits import MAX_SPLITS, LeavePOutSplits, ListedSplits
from fastclf.model_selection._engine.inputs import ValidationInputs, route
from fastclf.model_selection._engine.results import RowSubset, SplitOutputs, widen
from fastclf.model_selection._engine.run import RunOptions, Validation


def all_columns(values: Array, known: Array, classes: Array, method: str) -> Array:
    """Fill in the classes that a training split lacked, with the lowest value there can be."""
    if len(known) == len(classes):
        return values
    lack = f"A training fold has {len(known)} of the {len(classes)} classes"
    if method == "decision_function" and (len(known) <= 2 or values.shape[1] != len(known)):
        raise ValueError(f"{lack}, so its decision values do not line up. Use stratified folds.")
    warnings.warn(f"{lack}. Stratified folds may avoid that.", RuntimeWarning, stacklevel=2)
    fill = 0.0 if method == "predict_proba" else float(np.finfo(values.dtype).min)
    return widen(values, known, classes, fill)


@dataclasses.dataclass
class _Predictions:
    """Reads a split's rows, and one method's result for them."""

    method: str
    with_train: bool = False
    raises: bool = True

    def outputs(self, inputs: ValidationInputs, estimator: Any) -> frozenset[str] | None:
        usable = inputs.reads_outputs_of(estimator) and hasattr(estimator, self.method)
        return frozenset([self.method]) if usable else None

    def of_outputs(self, inputs: ValidationInputs, held_out: SplitOutputs) -> tuple[Array, Any]:
        values = held_out.outputs[self.method]
        if inputs.labels is None:
            return held_out.rows, values
        if self.method == "predict":
            return held_out.rows, inputs.classes[values]
        return held_out.rows, all_columns(values, held_out.known, inputs.classes, self.method)

    def of_model(
        self, inputs: ValidationInputs, model: Any, parts: Sequence[RowSubset]
    ) -> tuple[Array, Any]:
        X, rows, _ = parts[0]
        values = getattr(model, self.method)(X)
        if self.method == "predict" or not inputs.classifies:
            return rows, values
        if isinstance(values, list):  # One array for each of several targets.
            targets = zip(values, model.classes_, np.asarray(inputs.y).T, strict=True)
            return rows, [all_columns(v, k, np.unique(y), self.method) for v, k, y in targets]
        if inputs.labels is not None:
            return rows, all_columns(values, model.classes_, inputs.labels.classes, self.method)
        if np.shape(inputs.y)[1:] == (1,):  # The model has read this table as one column of labels.
            return rows, all_columns(values, model.classes_, np.unique(inputs.y), self.method)
        return rows, values


def is_partition(cv_splits: ListedSplits | LeavePOutSplits, n_rows: int) -> bool:
    """Say whether each row is held out exactly once."""
    if isinstance(cv_splits, LeavePOutSplits):
        return cv_splits.width == 1
    return bool((np.bincount(cv_splits.splits.test, minlength=n_rows) == 1).all())


def _join(blocks: Sequence[Any], order: Array) -> Any:
    if isinstance(blocks[0], list):
        return [_join(target, order) for target in zip(*blocks, strict=True)]
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, format="csr")[order].asformat(blocks[0].format)
    return np.concatenate(blocks)[order]


@checked
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Predict each row with the model of the split that holds it out.

    The other parameters are those of `cross_validate`. `cv` must hold out each row exactly once.

    Parameters
    ----------
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function"}
        The estimator's method to call.

    Returns
    -------
    ndarray
        The result of `method`, in the order of the rows. Columns follow the sorted classes.
    """
    inputs = ValidationInputs(estimator, X, y, route(estimator, cv, {}, groups, params))
    cv_splits = inputs.read(cv, max_splits=max(inputs.n_rows, MAX_SPLITS))
    if not is_partition(cv_splits, inputs.n_rows):
        raise ValueError(
            "cross_val_predict only works for partitions: cv must hold out each row exactly once. "
            "For other splits, use evaluate or cross_val_score."
        )
    with Validation(RunOptions(n_jobs, verbose, pre_dispatch)) as validation:
        results = validation.run(inputs, _Predictions(method), estimator, cv_splits)
    rows, blocks = zip(*(result.value for result in results), strict=True)
    return _join(blocks, np.argsort(np.concatenate(rows)))
