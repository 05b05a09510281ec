"""Offers splits to an estimator's shortcut, and reads what it answers."""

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
from fastclf._core.shortcuts import Data, Job, Splits
from fastclf.model_selection._candidates import Candidate, has_shortcuts
from fastclf.model_selection._readout import Part, Piece, Readout, Said
from fastclf.model_selection._schemes import pack, select
from fastclf.model_selection._study import Labels, Study, numeric_table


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
    estimator: Any, X: Matrix | None, labels: Labels | None, fit_params: dict[str, Any]
) -> Data | None:
    """Return what a shortcut works on, or None if only `fit` can judge the input."""
    if X is None or labels is None or len(labels.classes) < 2:
        return None
    accepts = get_tags(estimator).input_tags
    if (sparse.issparse(X) and not accepts.sparse) or (accepts.pairwise and len(set(X.shape)) > 1):
        return None
    if not fit_params:
        return Data(X, *labels, None)
    if set(fit_params) != {"sample_weight"} or not has_fit_parameter(estimator, "sample_weight"):
        return None
    try:
        return Data(X, *labels, check_weights(fit_params["sample_weight"], X.shape[0]))
    except (ValueError, TypeError):
        return None


def whole_data(study: Study, candidate: Candidate) -> Data | None:
    """Return all the rows for a candidate's shortcut, if nothing is fitted before it."""
    if candidate.transformers or not is_eligible(candidate):
        return None
    last = candidate.last
    return make_data(last.estimator, study.table, study.labels, last.own(study.metadata.fit))


def _keeps_classes(data: Data, splits: Splits) -> Array:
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


class _Question(NamedTuple):
    """A job, and how its answer maps back to the study."""

    job: Job
    ids: Array
    rows: Array  #: The study's number for each entry of ``job.splits.test``.
    segments: Array  #: The length of each segment, with one row for each split.


def _said(study: Study, question: _Question, outputs: dict[str, Array], kept: Array) -> Said:
    rows, segments, known = question.rows, question.segments, question.job.data.classes
    if not kept.all():
        answered = np.repeat(kept, segments.sum(axis=1))
        rows, segments = rows[answered], segments[kept]
        outputs = {name: values[answered] for name, values in outputs.items()}
    assert study.labels is not None
    if "predict" in outputs and len(known) < len(study.labels.classes):
        outputs["predict"] = np.searchsorted(study.labels.classes, known)[outputs["predict"]]
    return Said(rows, np.append(0, np.cumsum(segments)), known, outputs)


def _put(
    study: Study, readout: Readout, candidates: Sequence[Candidate], question: _Question
) -> list[Piece]:
    job, started = question.job, time.perf_counter()
    try:
        answer = job.candidates[0]._predict_splits(job)
    except ValueError:
        return []
    if answer is None:
        return []
    answered = ~np.broadcast_to(answer.declined, (len(candidates), len(job.splits)))
    fit_time = (time.perf_counter() - started) / answered.size
    pieces = []
    for place in np.flatnonzero(answered.any(axis=1)).tolist():
        started, ids = time.perf_counter(), question.ids[answered[place]]
        outputs = {name: np.asarray(answer.outputs[name][place]) for name in job.outputs}
        value = readout.of_outputs(study, _said(study, question, outputs, answered[place]))
        times = fit_time, (time.perf_counter() - started) / len(ids)
        pieces.append(Piece(candidates[place].number, ids, value, *times, answer.method))
    return pieces


def _wanted(
    study: Study, readout: Readout, candidates: Sequence[Candidate]
) -> frozenset[str] | None:
    """Return the outputs to ask for, if a shortcut can give them and all the candidates agree."""
    wanted = {readout.outputs(study, candidate.last.estimator) for candidate in candidates}
    outputs = wanted.pop() if len(wanted) == 1 else None
    possible = {"predict", "decision_function", "predict_proba"}
    return outputs if outputs and outputs <= possible else None


def _with_training_rows(splits: Splits) -> tuple[Splits, Array]:
    trains = [frozen(splits.train(s), np.intp) for s in range(len(splits))]
    tests = [np.append(splits.held_out(s), train) for s, train in enumerate(trains)]
    segments = np.column_stack([np.diff(splits.starts), list(map(len, trains))])
    return pack(splits.n_rows, tests, trains), segments


def offer_splits(
    study: Study,
    readout: Readout,
    candidates: Sequence[Candidate],
    ids: range,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Piece]:
    """Offer many splits at once. What the pieces do not cover is still to be done."""
    outputs = _wanted(study, readout, candidates)
    if outputs is None or (data := whole_data(study, candidates[0])) is None:
        return []
    numbers = np.arange(ids.start, ids.stop)
    splits = study.scheme.take(numbers)
    if not (kept := _keeps_classes(data, splits)).any():
        return []
    splits = select(splits, kept)
    segments = np.diff(splits.starts)[:, None]
    if readout.with_train:
        splits, segments = _with_training_rows(splits)
    job = Job(data, splits, [c.last.estimator for c in candidates], outputs, progress)
    return _put(study, readout, candidates, _Question(job, numbers[kept], splits.test, segments))


def _stack(tables: Sequence[Any]) -> Matrix | None:
    checked: list[Any] = [numeric_table(table) for table in tables]
    if any(table is None or table.shape[1] != checked[0].shape[1] for table in checked):
        return None
    if any(map(sparse.issparse, checked)):
        return normalise(sparse.vstack(checked, format="csr"))
    return frozen(np.concatenate(checked))


def _fold_data(
    study: Study, candidate: Candidate, train: Part, parts: Sequence[Part]
) -> Data | None:
    """Stack a split's rows, training rows first. The labels of the others are withheld."""
    assert study.labels is not None
    withheld = (0, sum(len(part.rows) for part in parts))
    present, codes = np.unique(study.labels.codes[train.rows], return_inverse=True)
    labels = Labels(study.labels.classes[present], frozen(np.pad(codes, withheld), np.intp))
    params = study.restrict(candidate.last.own(study.metadata.fit), train.rows)
    if np.ndim(params.get("sample_weight", 1)) == 1:
        params["sample_weight"] = np.append(params["sample_weight"], np.ones(withheld[1]))
    X = _stack([part.X for part in (train, *parts)])
    return make_data(candidate.last.estimator, X, labels, params)


def offer_fold(
    study: Study,
    readout: Readout,
    candidates: Sequence[Candidate],
    split: int,
    train: Part,
    parts: Sequence[Part],
) -> list[Piece]:
    """Offer one split, whose rows may have been transformed, to several candidates."""
    candidates = [candidate for candidate in candidates if is_eligible(candidate)]
    if len(candidates) < 2 or get_tags(candidates[0].last.estimator).input_tags.pairwise:
        return []
    outputs = _wanted(study, readout, candidates)
    if outputs is None or (data := _fold_data(study, candidates[0], train, parts)) is None:
        return []
    splits = pack(len(data.codes), [np.arange(len(train.rows), len(data.codes))])
    if not _keeps_classes(data, splits).all():
        return []
    job = Job(data, splits, [c.last.estimator for c in candidates], outputs, lambda _: None)
    rows = [part.rows for part in parts]
    question = _Question(
        job, np.array([split]), np.concatenate(rows), np.array([[*map(len, rows)]])
    )
    return _put(study, readout, candidates, question)
