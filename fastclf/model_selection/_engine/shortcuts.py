"""Hands splits to an estimator's shortcut, and reduces its predictions."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_weights, normalise
from fastclf._core.internals.sklearn import check_parameters
from fastclf._core.protocols.validation import CheckedData, FitGroup, Splits
from fastclf.model_selection._engine.candidates import Candidate, has_shortcuts
from fastclf.model_selection._engine.cv_splits import pack, select
from fastclf.model_selection._engine.inputs import EncodedLabels, ValidationInputs, numeric_table
from fastclf.model_selection._engine.results import Reduction, RowSubset, SplitOutputs, SplitResults


def is_eligible(candidate: Candidate) -> bool:
    """Say whether a candidate's last step has shortcuts, and the valid parameters they expect."""
    estimator = candidate.last.estimator
    if not has_shortcuts(estimator):
        return False
    try:
        check_parameters(estimator)
    except ValueError:
        return False
    return True


def make_data(
    estimator: Any, X: Matrix | None, labels: EncodedLabels | None, fit_params: dict[str, Any]
) -> CheckedData | None:
    """Return what a shortcut works on, or None if only `fit` can judge the input."""
    if X is None or labels is None or len(labels.classes) < 2:
        return None
    accepts = get_tags(estimator).input_tags
    if (sparse.issparse(X) and not accepts.sparse) or (accepts.pairwise and len(set(X.shape)) > 1):
        return None
    if not fit_params:
        return CheckedData(X, *labels, None)
    if set(fit_params) != {"sample_weight"} or not has_fit_parameter(estimator, "sample_weight"):
        return None
    try:
        return CheckedData(X, *labels, check_weights(fit_params["sample_weight"], X.shape[0]))
    except (ValueError, TypeError):
        return None


def whole_data(inputs: ValidationInputs, candidate: Candidate) -> CheckedData | None:
    """Return all the rows for a candidate's shortcut, if nothing is fitted before it."""
    if candidate.transformers or not is_eligible(candidate):
        return None
    last = candidate.last
    return make_data(last.estimator, inputs.table, inputs.labels, last.own(inputs.metadata.fit))


def _keeps_classes(data: CheckedData, splits: Splits) -> Array:
    """Mark the splits that hold out some row, and train on some weight of every class."""
    n_classes, sizes = len(data.classes), np.diff(splits.starts)
    codes = data.codes if data.weights is None else np.where(data.weights, data.codes, n_classes)

    def count(rows: Any) -> Array:
        return np.bincount(codes[rows], minlength=n_classes)[:n_classes]

    kept = sizes > 0
    if splits.trains is not None:
        return kept & [count(train).all() for train in splits.trains]
    totals = count(slice(None))
    for rare in np.flatnonzero(totals <= sizes.max()):
        places = np.flatnonzero(codes[splits.test] == rare)
        kept &= np.diff(np.searchsorted(places, splits.starts)) < totals[rare]
    return kept


class _ShortcutCall(NamedTuple):
    """A group of fits, and how its predictions map back to the caller's rows."""

    fits: FitGroup
    ids: Array
    rows: Array  #: The caller's number for each entry of ``fits.splits.test``.
    segments: Array  #: The length of each segment, with one row for each split.


def _split_outputs(
    inputs: ValidationInputs, call: _ShortcutCall, outputs: dict[str, Array], kept: Array
) -> SplitOutputs:
    rows, segments, known = call.rows, call.segments, call.fits.data.classes
    if not kept.all():
        answered = np.repeat(kept, segments.sum(axis=1))
        rows, segments = rows[answered], segments[kept]
        outputs = {name: values[answered] for name, values in outputs.items()}
    assert inputs.labels is not None
    if "predict" in outputs and len(known) < len(inputs.labels.classes):
        outputs["predict"] = np.searchsorted(inputs.labels.classes, known)[outputs["predict"]]
    return SplitOutputs(rows, np.append(0, np.cumsum(segments)), known, outputs)


def _call_shortcut(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    call: _ShortcutCall,
) -> list[SplitResults]:
    fits, started = call.fits, time.perf_counter()
    try:
        predicted = fits.candidates[0]._predict_splits(fits)
    except ValueError:
        return []
    if predicted is None:
        return []
    answered = ~np.broadcast_to(predicted.declined, (len(candidates), len(fits.splits)))
    fit_time = (time.perf_counter() - started) / answered.size
    results = []
    for place in np.flatnonzero(answered.any(axis=1)).tolist():
        started, ids = time.perf_counter(), call.ids[answered[place]]
        outputs = {name: np.asarray(predicted.outputs[name][place]) for name in fits.outputs}
        value = reduction.of_outputs(inputs, _split_outputs(inputs, call, outputs, answered[place]))
        times = fit_time, (time.perf_counter() - started) / len(ids)
        results.append(SplitResults(candidates[place].number, ids, value, *times, predicted.method))
    return results


def _wanted(
    inputs: ValidationInputs, reduction: Reduction, candidates: Sequence[Candidate]
) -> frozenset[str] | None:
    """Return the outputs to ask for, if a shortcut can give them and all the candidates agree."""
    wanted = {reduction.outputs(inputs, candidate.last.estimator) for candidate in candidates}
    outputs = wanted.pop() if len(wanted) == 1 else None
    possible = {"predict", "decision_function", "predict_proba"}
    return outputs if outputs and outputs <= possible else None


def _with_training_rows(splits: Splits) -> tuple[Splits, Array]:
    trains = [frozen(splits.train(s), np.intp) for s in range(len(splits))]
    tests = [np.append(splits.held_out(s), train) for s, train in enumerate(trains)]
    segments = np.column_stack([np.diff(splits.starts), list(map(len, trains))])
    return pack(splits.n_rows, tests, trains), segments


def shortcut_splits(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    ids: range,
    progress: Callable[[float], None] = lambda _: None,
) -> list[SplitResults]:
    """Predict many splits at once. What the results do not cover is still to be done."""
    outputs = _wanted(inputs, reduction, candidates)
    if outputs is None or (data := whole_data(inputs, candidates[0])) is None:
        return []
    numbers = np.arange(ids.start, ids.stop)
    splits = inputs.cv_splits.take(numbers)
    if not (kept := _keeps_classes(data, splits)).any():
        return []
    splits = select(splits, kept)
    segments = np.diff(splits.starts)[:, None]
    if reduction.with_train:
        splits, segments = _with_training_rows(splits)
    fits = FitGroup(data, splits, [c.last.estimator for c in candidates], outputs, progress)
    return _call_shortcut(
        inputs, reduction, candidates, _ShortcutCall(fits, numbers[kept], splits.test, segments)
    )


def _stack(tables: Sequence[Any]) -> Matrix | None:
    checked: list[Any] = [numeric_table(table) for table in tables]
    if any(table is None or table.shape[1] != checked[0].shape[1] for table in checked):
        return None
    if any(map(sparse.issparse, checked)):
        return normalise(sparse.vstack(checked, format="csr"))
    return frozen(np.concatenate(checked))


def _fold_data(
    inputs: ValidationInputs, candidate: Candidate, train: RowSubset, parts: Sequence[RowSubset]
) -> CheckedData | None:
    """Stack a split's rows, training rows first. The labels of the others are withheld."""
    assert inputs.labels is not None
    withheld = (0, sum(len(part.rows) for part in parts))
    present, codes = np.unique(inputs.labels.codes[train.rows], return_inverse=True)
    labels = EncodedLabels(inputs.labels.classes[present], frozen(np.pad(codes, withheld), np.intp))
    params = inputs.restrict(candidate.last.own(inputs.metadata.fit), train.rows)
    if np.ndim(params.get("sample_weight", 1)) == 1:
        params["sample_weight"] = np.append(params["sample_weight"], np.ones(withheld[1]))
    X = _stack([part.X for part in (train, *parts)])
    return make_data(candidate.last.estimator, X, labels, params)


def shortcut_fold(
    inputs: ValidationInputs,
    reduction: Reduction,
    candidates: Sequence[Candidate],
    split: int,
    train: RowSubset,
    parts: Sequence[RowSubset],
) -> list[SplitResults]:
    """Predict one split, whose rows may have been transformed, for several candidates."""
    candidates = [candidate for candidate in candidates if is_eligible(candidate)]
    if len(candidates) < 2 or get_tags(candidates[0].last.estimator).input_tags.pairwise:
        return []
    outputs = _wanted(inputs, reduction, candidates)
    if outputs is None or (data := _fold_data(inputs, candidates[0], train, parts)) is None:
        return []
    splits = pack(len(data.codes), [np.arange(len(train.rows), len(data.codes))])
    if not _keeps_classes(data, splits).all():
        return []
    fits = FitGroup(data, splits, [c.last.estimator for c in candidates], outputs, lambda _: None)
    rows = [part.rows for part in parts]
    call = _ShortcutCall(
        fits, np.array([split]), np.concatenate(rows), np.array([[*map(len, rows)]])
    )
    return _call_shortcut(inputs, reduction, candidates, call)
