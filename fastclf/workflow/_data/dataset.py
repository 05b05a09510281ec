"""Labelled rows, as they were read from a file."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastclf._core.arrays import Array
from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import Encoder, SparseEncoder, TableEncoder
from fastclf._tables.messages import counted, listing, quote
from fastclf.workflow._data.column_roles import checksums
from fastclf.workflow._data.labels import class_counts

Names: TypeAlias = str | int | Sequence[str | int]


@dataclasses.dataclass(repr=False, eq=False)
class Dataset:
    """Labelled rows, and how they were read. It prints as a short description.

    Attributes
    ----------
    name : str
        The file's.
    X : data frame, ndarray or CSR matrix
        The columns in use, with their gaps and categories as they were.
    y : ndarray
        The labels.
    numeric, categorical : list of str
        The columns of each kind.
    text : list of str or None
        The columns of free text, if there are any.
    left_out : dict
        The other columns, each with the reason.
    target : str or None
        The column of labels.
    positive : label or None
        Of two classes, the one that F1 and a threshold are about.
    notes : list of str
        What was skipped, joined or found doubtful.
    group, time : str or None
        The columns that splits respect. Neither is a feature.
    groups, times : ndarray or None
        Their value in each row.
    original_labels : ndarray or None
        The labels as the file has them, if `y` joins several into one class.
    """

    name: str
    X: Any
    y: Array
    numeric: list[str] = dataclasses.field(default_factory=list)
    categorical: list[str] = dataclasses.field(default_factory=list)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)
    columns: list[str] | None = None
    target: str | None = None
    has_header: bool = True
    grouped: list[Any] | None = None
    positive: Any = None
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    exact: list[str] | None = None
    missing: list[str] | None = None
    settled: dict[str, Any] | None = None
    group: str | None = None
    groups: Array | None = None
    time: str | None = None
    times: Array | None = None
    original_labels: Array | None = None
    text: list[str] | None = None
    #: As Arrow arrays, the columns that are left out but may show that rows belong together.
    _unused: dict[str, Any] | None = None

    @property
    def n_features(self) -> int:
        """How many of the file's columns are used."""
        return len(np.unique(self.X.indices)) if sparse.issparse(self.X) else self.X.shape[1]

    def _encode_labels(self) -> tuple[list[Any], Array, int | None]:
        """Return the sorted classes, each row's position among them, and the positive one's."""
        labels, codes = np.unique(self.y, return_inverse=True)
        classes = labels.tolist()
        return classes, codes, None if self.positive is None else classes.index(self.positive)

    def _make_encoder(self, scale: bool) -> Encoder:
        """Return an unfitted transformer from these rows to a matrix."""
        if sparse.issparse(self.X):
            return SparseEncoder(scale)
        return TableEncoder(
            self.numeric, self.categorical, scale, self.exact, self.missing, self.text
        )

    def _make_model(self, encoder: Encoder, classifier: BaseEstimator) -> TableClassifier:
        """Return an unfitted model that knows the layout of this file."""
        names = ("columns", "target", "has_header", "grouped", "positive")
        layout, settled = {name: getattr(self, name) for name in names}, dict(self.settled or {})
        # The encoder keeps only the frequent categories, and may see only a sample of the rows.
        settled["categories"] = {
            name: np.unique(checksums(encoder._fold(name, self.X[name].unique())))
            for name in self.categorical
        }
        return TableClassifier(encoder, classifier, **layout, settled=settled)

    def describe(self) -> list[str]:
        """Say what was read."""
        return self._describe(class_counts(self.y))

    def _describe(self, counts: dict[Any, int]) -> list[str]:
        sizes = counted(len(self.y), "row"), counted(self.n_features, "feature")
        lines = [f"{self.name}: {', '.join(sizes)}, {len(counts)} classes"]
        if not self.has_header:
            lines[0] += "; no header, so columns are named by position (--header overrides that)"
        if self.target is not None:
            used = {"numbers": self.numeric, "categories": self.categorical, "text": self.text}
            lines += [f"{kind}: {listing(names, 20)}" for kind, names in used.items() if names]
            if reasons := [f"{name} ({why})" for name, why in self.left_out.items()]:
                override = "; see --numeric and --categorical"
                guessed = set(self.left_out.values()) != {"on request"}
                words = ", or --text to use the words" * ("free text" in self.left_out.values())
                lines.append(f"left out: {listing(reasons, 40)}{override * guessed}{words}")
            lines.append(f"target: {self.target}")
        if self.groups is not None:
            lines.append(f"group: {self.group} ({counted(len(set(self.groups)), 'group')})")
        if self.time is not None:
            lines.append(f"time: {self.time}")
        lines.append(f"classes: {listing((f'{c} ({n:,})' for c, n in counts.items()), 30)}")
        if self.positive is not None:
            lines[-1] += f"; the positive one is {quote(self.positive)}"
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.describe())


def take(X: Any, rows: Array) -> Any:
    """Select rows of a data frame, an array or a sparse matrix. All of them are not copied."""
    if len(rows) == X.shape[0] and np.array_equal(rows, np.arange(len(rows))):
        return X
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]
