"""The rows that models are tuned and scored on, and what counts as best."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import StandardScaler

from fastclf._core.arrays import Array
from fastclf._tables.encoders import Encoder
from fastclf._tables.messages import counted, quote
from fastclf._tables.reader.files import Source
from fastclf._tables.spelling import find, name_key
from fastclf.workflow._compare.cv_plan import CVPlan, Fold, check_groups
from fastclf.workflow._compare.splitting import RowStructure, numbered
from fastclf.workflow._data.dataset import Dataset, take
from fastclf.workflow._data.groups_and_times import read_groups
from fastclf.workflow._data.prediction_data import LabelledRows, read_test_file


@dataclasses.dataclass(frozen=True, eq=False)
class ComparisonTask:
    """A dataset's rows, and after them any of a test file."""

    X: Any
    structure: RowStructure
    classes: list[Any]
    encoder: Encoder
    metric: str
    positive: int | None
    #: The baseline's answer. Found anew in each split, it would shun the rows that are held out.
    largest: int
    original_labels: Array | None

    @property
    def codes(self) -> Array:
        """Each row's position among the classes."""
        return self.structure.codes

    @property
    def is_sparse(self) -> bool:
        """Whether the rows are, once they are encoded."""
        return sparse.issparse(self.X) or bool(self.encoder.text)

    def encode(self, train: Array) -> Any:
        """Return the matrix of all the rows, from an encoder that has seen only these."""
        return clone(self.encoder).fit(take(self.X, train)).transform(self.X)

    def pipeline(self) -> tuple[Any, list[tuple[str, Any]]]:
        """Return rows, and the steps that encode them within a split.

        Numbers without gaps need just a scaler, which the engine runs in compiled code.
        """
        if len(getattr(self.encoder, "numeric", ())) == self.X.shape[1]:
            numbers = np.asarray(self.X, np.float64)
            if not np.isnan(numbers).any():
                return numbers, [("scaler", StandardScaler())] * self.encoder.scale
        return self.X, [("encoder", self.encoder)]


def make_task(data: Dataset, metric: str, scale: bool) -> ComparisonTask:
    """Replace a dataset's classes, groups and times by numbers."""
    classes, codes, positive = data._encode_labels()
    structure = RowStructure(codes, numbered(data.groups), numbered(data.times))
    check_groups(data, structure, classes)
    encoder, largest = data._make_encoder(scale), int(np.bincount(codes).argmax())
    labels = data.original_labels
    return ComparisonTask(data.X, structure, classes, encoder, metric, positive, largest, labels)


def _stack(first: Any, second: Any) -> Any:
    if sparse.issparse(first):
        width = max(first.shape[1], second.shape[1])
        parts = [((X.data, X.indices, X.indptr), (X.shape[0], width)) for X in (first, second)]
        return sparse.vstack([sparse.csr_matrix(*part) for part in parts], format="csr")
    import pandas as pd

    return pd.concat([pd.DataFrame(first, columns=second.columns), second])


def _all_groups(data: Dataset, test: LabelledRows) -> tuple[Array | None, list[str]]:
    """Return the groups of both files, and say if the test file's are unknown or not new."""
    if data.groups is None or test.table is None:
        return None, []
    names = list(test.table.places)
    if (place := find([data.group], names, name_key)[0]) < 0:
        own = np.unique(data.groups, return_inverse=True)[1]
        note = f"it lacks {quote(data.group)}, so each of its rows is taken as a group"
        return np.append(own, own.max() + 1 + np.arange(len(test.codes))), [note]
    groups = read_groups(test.table, names[place])
    shared = len(np.intersect1d(data.groups, groups))
    note = f"training has {shared:,} of its groups too, which may flatter the scores"
    return numbered(np.append(data.groups, groups)), [note] * bool(shared)


def add_test_rows(
    task: ComparisonTask, data: Dataset, path: Source
) -> tuple[ComparisonTask, CVPlan, list[str]]:
    """Append a test file's rows, as the one split that is held out. It may add classes."""
    reader = data._make_model(data._make_encoder(scale=False), DummyClassifier())
    test = read_test_file(path, reader.fit(data.X, data.y), data.reading)
    (groups, notes), times, labels = _all_groups(data, test), task.structure.times, None
    if times is not None:
        times = np.append(times, np.full(len(test.codes), times.max() + 1))
    if data.original_labels is not None:
        labels = np.append(data.original_labels.astype(str), test.original_labels)
    structure = RowStructure(np.append(task.codes, test.codes), groups, times)
    both = {"X": _stack(task.X, test.X), "structure": structure, "original_labels": labels}
    task = dataclasses.replace(task, **both, classes=test.classes)
    train, held_out = np.split(np.arange(len(task.codes)), [len(data.y)])
    plan = CVPlan(f"a test file of {counted(len(held_out), 'row')}", [Fold(train, [held_out])])
    return task, plan, [f"test file: {note}" for note in test.notes + notes]
