"""Read the rows and labels to learn from."""

import logging
from pathlib import Path
from typing import Any

from sklearn.datasets import load_digits

from fastclf._core.arrays import Array
from fastclf.io._atomic import FilePath
from fastclf.io._table_encoders import MOST_CATEGORIES
from fastclf.io._table_source import check_memory, open_source, read_libsvm
from fastclf.io._table_text import listing, quote
from fastclf.workflow._columns import CATEGORICAL, NUMERIC, doubt_about, make_frame, role_of
from fastclf.workflow._dataset import Dataset, Names, as_list, take
from fastclf.workflow._labels import (
    as_classes,
    choose_sides,
    class_warnings,
    label_texts,
    labelled_rows,
    table_labels,
)
from fastclf.workflow._notices import tell

_COPIES = 4  # Of the encoded rows: a fold's, its transformers' and the model's own.


def _roles(table: Any, target: str, rows: Array, forced: dict[str, Names]) -> dict[str, str]:
    given = {table.find(name): role for role, names in forced.items() for name in as_list(names)}
    if target in given:
        raise ValueError(f"{quote(target)} is the target. Name another with --target.")
    names = [name for name in table.columns if name != target]
    roles = {name: given.get(name) or role_of(table, name, rows) for name in names}
    guessed = [name for name in names if roles[name] == CATEGORICAL and name not in given]
    table.notes += filter(None, (doubt_about(table, name) for name in guessed))
    return roles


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
