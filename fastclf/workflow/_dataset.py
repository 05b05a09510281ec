"""Read the rows and labels to learn from."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits

from fastclf._core.arrays import Array
from fastclf.io._table_encoders import MOST_CATEGORIES, SparseEncoder, TableEncoder
from fastclf.io._table_source import check_memory, open_source, read_libsvm
from fastclf.io._table_text import counted, listing, quote
from fastclf.workflow._columns import CATEGORICAL, NUMERIC, make_frame, role_of
from fastclf.workflow._labels import (
    as_classes,
    choose_sides,
    class_counts,
    class_warnings,
    label_texts,
    table_labels,
)
from fastclf.workflow._notices import tell

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | int | Sequence[str | int]
_COPIES = 4  # Of the encoded rows: a fold's, its transformers' and the model's own.


@dataclasses.dataclass(repr=False, eq=False)
class Dataset:
    """Labelled rows, and how they were read. It prints as a short description."""

    name: str
    X: Any  #: A data frame, an array or a CSR matrix, with gaps and categories as they were.
    y: Array
    numeric: list[str] = dataclasses.field(default_factory=list)
    categorical: list[str] = dataclasses.field(default_factory=list)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)  #: The reason, by column.
    columns: list[str] | None = None
    target: str | None = None
    has_header: bool = True
    grouped: list[Any] | None = None
    positive: Any = None
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def n_features(self) -> int:
        """How many of the file's columns are used."""
        return len(np.unique(self.X.indices)) if sparse.issparse(self.X) else self.X.shape[1]

    def make_encoder(self, scale: bool) -> Any:
        """Return an unfitted transformer from these rows to a matrix."""
        if sparse.issparse(self.X):
            return SparseEncoder(scale)
        return TableEncoder(self.numeric, self.categorical, scale)

    def describe(self) -> list[str]:
        """Say what was read."""
        counts = class_counts(self.y)
        sizes = counted(len(self.y), "row"), counted(self.n_features, "feature")
        lines = [f"{self.name}: {', '.join(sizes)}, {len(counts)} classes"]
        if not self.has_header:
            lines[0] += "; no header, so columns are named by position"
        if self.target is not None:
            used = {"numbers": self.numeric, "categories": self.categorical}
            lines += [f"{kind}: {listing(names, 20)}" for kind, names in used.items() if names]
            if reasons := [f"{name} ({why})" for name, why in self.left_out.items()]:
                lines.append(f"left out: {listing(reasons, 40)}")
            lines.append(f"target: {self.target}")
        lines.append(f"classes: {listing((f'{c} ({n:,})' for c, n in counts.items()), 30)}")
        if self.positive is not None:
            lines[-1] += f"; the positive one is {quote(self.positive)}"
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.describe())


def take(X: Any, rows: Array) -> Any:
    """Select rows of a data frame, an array or a sparse matrix."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def as_list(values: Any) -> list[Any]:
    """Let a single name stand for a list of one."""
    return [values] if isinstance(values, str | int) else list(values)


def labelled_rows(table: Any, texts: Array, notes: list[str]) -> Array:
    """Find the rows that have a label, and report the others."""
    if len(lacking := table.row_numbers[texts == ""]):
        where = listing(map(str, lacking), 5)
        notes.append(f"left out {counted(len(lacking), 'row')} without a label: row {where}")
    return np.flatnonzero(texts != "")


def _roles(table: Any, target: str, rows: Array, forced: dict[str, Names]) -> dict[str, str]:
    given = {table.find(name): role for role, names in forced.items() for name in as_list(names)}
    if target in given:
        raise ValueError(f"{quote(target)} is the target. Name another with --target.")
    names = [name for name in table.columns if name != target]
    return {name: given.get(name) or role_of(table, name, rows) for name in names}


def _check_size(data: Dataset) -> None:
    sizes = {name: data.X[name].nunique() for name in data.categorical}
    if crowded := [name for name, size in sizes.items() if size > MOST_CATEGORIES]:
        kept = f"only the {MOST_CATEGORIES} most frequent categories are told apart"
        data.notes.append(f"{kept} in {listing(crowded)}")
    width = len(data.numeric) + sum(min(size, MOST_CATEGORIES) for size in sizes.values())
    check_memory(data.name, _COPIES * 8 * len(data.y) * width)


def _from_table(table: Any, column: str | int | None, forced: dict[str, Names]) -> Dataset:
    if len(table.columns) < 2:
        raise ValueError(
            f"{table.name} has only one column. Separate columns by commas, semicolons or tabs."
        )
    notes, target = table.notes, table.find(len(table.columns) if column is None else column)
    texts = table_labels(table, target, notes)
    rows = labelled_rows(table, texts, notes)
    y = as_classes(f"{table.name}: the target {quote(target)}", texts[rows])
    roles = _roles(table, target, rows, forced)
    numeric, categorical = (
        {name: name for name in roles if roles[name] == role} for role in (NUMERIC, CATEGORICAL)
    )
    left_out = {name: why for name, why in roles.items() if why not in (NUMERIC, CATEGORICAL)}
    if len(left_out) == len(roles):
        reasons = listing(f"{name} ({why})" for name, why in left_out.items())
        raise ValueError(f"{table.name} has no column to learn from. Left out: {reasons}.")
    X = take(make_frame(table, numeric, categorical, notes), rows)
    layout = list(table.columns), target, table.has_header
    data = Dataset(table.name, X, y, [*numeric], [*categorical], left_out, *layout, notes=notes)
    _check_size(data)
    return data


def _read(path: FilePath | None, target: Any, forced: dict[str, Names], reading: Any) -> Dataset:
    if path is None:
        bunch = load_digits()
        data = Dataset("digits", bunch.data, bunch.target, list(bunch.feature_names))
    else:
        with open_source(Path(path)) as source:
            if not source.is_libsvm():
                from fastclf.io._table import read_table  # Only tables need the extra.

                return _from_table(read_table(source, **reading), target, forced)
            X, y = read_libsvm(source)
        if X.nnz == 0:
            raise ValueError(f"{source.name} has labels but no features.")
        data = Dataset(source.name, X, as_classes(f"{source.name}: the label", label_texts(y)))
    if target is not None or any(map(as_list, forced.values())):
        raise ValueError(f"{data.name} is not a table, so it has no columns to choose among.")
    return data


def read_data(
    path: FilePath | None = None,
    *,
    target: str | int | None = None,
    drop: Names = (),
    numeric: Names = (),
    categorical: Names = (),
    positive: Names = (),
    negative: Names = (),
    **reading: Any,
) -> Dataset:
    """Read a file of labelled rows, for `compare` or `train`.

    Parameters
    ----------
    path : str or path-like, optional
        Delimited text, a workbook, Parquet or LIBSVM format. By default, the digits set.
    target : str or int, optional
        The column of labels, by name or by position from 1. By default, the last.
    drop : column or list of them
        Columns to leave out.
    numeric, categorical : column or list of them
        Columns to use in that way, whatever they look like.
    positive, negative : label or list of them
        The labels of one side. All others make the other side, so that there are two classes.
    **reading
        ``header`` (bool; detected by default), ``encoding`` (UTF-8 by default), ``decimal``
        ("." or ",", for numbers such as 1,234) and ``sheet`` (the largest by default).

    Returns
    -------
    Dataset
        It has `X`, `y`, the `numeric`, `categorical` and `left_out` columns, and `notes`.
    """
    forced = {NUMERIC: numeric, CATEGORICAL: categorical, "on request": drop}
    data = _read(path, target, forced, reading)
    sides = as_list(positive), as_list(negative)
    data.y, data.grouped, data.positive = choose_sides(data.y, *sides)
    data.reading = reading
    data.notes += class_warnings(data.y)
    tell(data.describe(), logging.INFO)
    tell(data.notes)
    return data


def as_dataset(data: Dataset | FilePath | None) -> Dataset:
    """Read a path with the default options, unless it has been read."""
    return data if isinstance(data, Dataset) else read_data(data)
