"""Read the rows and labels to learn from."""

import logging
from typing import TYPE_CHECKING, Any

from sklearn.datasets import load_digits

from fastclf._tables.encoders import MOST_CATEGORIES
from fastclf._tables.messages import listing, quote
from fastclf._tables.reader.files import LibsvmData, Source, read_source, source_name
from fastclf._tables.reader.memory import check_memory
from fastclf._tables.reader.options import ReadOptions, as_list
from fastclf.workflow._data.column_roles import (
    CATEGORICAL,
    NUMERIC,
    TEXT,
    choose_roles,
    make_frame,
    reads_as_free_text,
    without_gaps,
)
from fastclf.workflow._data.dataset import Dataset, Names
from fastclf.workflow._data.groups_and_times import read_groups, read_times
from fastclf.workflow._data.labels import (
    as_classes,
    choose_sides,
    class_counts,
    class_warnings,
    numbered_labels,
    table_labels,
)
from fastclf.workflow._notices import log_notes

if TYPE_CHECKING:  # Importing it needs Arrow, which a LIBSVM-format file does not.
    from fastclf._tables.reader.sparse_table import SparseTable
    from fastclf._tables.reader.table import DataTable

_FEATURES, _STRUCTURE = (NUMERIC, CATEGORICAL, TEXT), ("target", "group", "time")
_COPIES = 4  # Of the encoded rows: a fold's, its transformers' and the model's own.


def _given_roles(table: "DataTable", target: str, forced: dict[str, Names]) -> dict[str, str]:
    given = {table.find(name): role for role, names in forced.items() for name in as_list(names)}
    if forced["group"] and "group" not in given.values():
        raise ValueError("--group and --time name one column. --time alone keeps ties together.")
    if target in given:
        raise ValueError(f"{quote(target)} is the target. Name another with --target.")
    row_names = {next(iter(table.places)): "identifier"} if table.row_names else {}
    return row_names | given | {target: "target"}


def _check_size(data: Dataset, texts: dict[str, Any]) -> None:
    """Check the encoded rows against the memory. `texts` has the categories of each column."""
    if crowded := [name for name, own in texts.items() if len(own) > MOST_CATEGORIES]:
        kept = f"only the {MOST_CATEGORIES} most frequent categories are told apart"
        words = any(reads_as_free_text(texts[name]) for name in crowded)
        data.notes.append(f"{kept} in {listing(crowded)}" + " (--text uses the words)" * words)
    width = len(data.numeric) + sum(min(len(own), MOST_CATEGORIES) for own in texts.values())
    check_memory(data.name, _COPIES * 8 * len(data.y) * width)


def _settled(options: ReadOptions, marks: dict[str, str], exact_labels: bool) -> dict[str, Any]:
    """Return what a model keeps of how its table was read."""
    settled = {"decimals": marks, "format": options.format, "separator": options.separator}
    settled["spellings"] = "keep" if exact_labels else None
    flags = {"seconds": True, "names": bool(options.names)}
    return {key: value for key, value in (flags | settled).items() if value}


def _add_structure(
    data: Dataset, table: "DataTable", roles: dict[str, str], time_format: str | None
) -> None:
    """Note what tells of the rows' groups and order."""
    named = {role: name for name, role in roles.items()}
    if (group := named.get("group")) is not None:
        data.group, data.groups = group, read_groups(table, group)
    if (time := named.get("time")) is not None:
        data.time, data.times = time, read_times(table, time, time_format)
    telling = ("identifier", "dates", "on request")
    data._unused = {name: table.copy_of(name) for name, why in roles.items() if why in telling}


def _target(table: "DataTable", column: str | int | None) -> str:
    if len(table.places) < 2:
        way_out = " Give its --separator, or --format." * (table.cells.names is None)
        raise ValueError(f"{table.name} has only one column.{way_out}")
    return [*table.places][-1] if column is None else table.find(column)


def _left_out(name: str, roles: dict[str, str]) -> dict[str, str]:
    left_out = {n: why for n, why in roles.items() if why not in (*_FEATURES, *_STRUCTURE)}
    if not any(role in _FEATURES for role in roles.values()):
        reasons = listing(f"{own} ({why})" for own, why in left_out.items())
        raise ValueError(
            f"{name} has no column to learn from. Left out: {reasons}. --text, --numeric, "
            "--categorical and --spellings override that."
        )
    return left_out


def _free_text(table: "DataTable", roles: dict[str, str]) -> dict[str, Any]:
    names = [name for name, role in roles.items() if role == TEXT]
    if wordless := [name for name in names if not table.has_words(name)]:
        raise ValueError(
            f"{table.name}: {quote(wordless[0])} has no word of two letters or digits for --text. "
            "Give it as --categorical, or --drop it."
        )
    return {name: table.text(name) for name in names}


def _from_table(
    table: "DataTable", column: str | int | None, forced: dict[str, Names], time_format: str | None
) -> tuple[Dataset, dict[Any, int]]:
    labels = table_labels(table, target := _target(table, column), table.options.spellings)
    y, counts = as_classes(f"{table.name}: the target {quote(target)}", labels)
    roles, categories = choose_roles(table, _given_roles(table, target, forced))
    numeric = [name for name, role in roles.items() if role == NUMERIC]
    left_out, texts = _left_out(table.name, roles), _free_text(table, roles)
    marks = table.decimal_marks(numeric, {})
    X = make_frame(table, numeric, table.numbers(numeric, marks), categories, texts)
    layout = list(table.places), target, table.has_header
    data = Dataset(table.name, X, y, numeric, [*categories], left_out, *layout, notes=table.notes)
    data.text = [*texts] or None
    data.exact = [name for name, found in categories.items() if found.exact] or None
    data.missing, data.settled = table.options.missing, _settled(table.options, marks, labels.exact)
    _add_structure(data, table, roles, time_format)
    _check_size(data, {name: found.texts for name, found in categories.items()})
    return data, counts


def _from_sparse_table(
    found: "SparseTable",
    column: str | int | None,
    forced: dict[str, Names],
    time_format: str | None,
) -> tuple[Dataset, dict[Any, int]]:
    """Keep the features sparse if they are all numbers, or else expand them."""
    names, target = [*found.outline.places], _target(found.outline, column)
    roles = dict.fromkeys(names, NUMERIC) | _given_roles(found.outline, target, forced)
    numeric = [name for name, role in roles.items() if role == NUMERIC]
    if {CATEGORICAL, TEXT} & {*roles.values()} or not found.are_numbers(numeric):
        return _from_table(found.expand(names), column, forced, time_format)
    structure = {name: role for name, role in roles.items() if role in _STRUCTURE}
    table, left_out = found.expand([*structure]), _left_out(found.outline.name, roles)
    labels = table_labels(table, target, table.options.spellings)
    y, counts = as_classes(f"{table.name}: the target {quote(target)}", labels)
    X = without_gaps(found.matrix(numeric)[table.rows], table)
    data = Dataset(table.name, X, y, numeric, [], left_out, names, target, notes=table.notes)
    data.settled = _settled(table.options, {}, labels.exact) | {"features": numeric}
    _add_structure(data, table, structure, time_format)
    return data, counts


def _read(
    path: Source | None,
    target: Any,
    forced: dict[str, Names],
    options: ReadOptions,
    time_format: str | None,
) -> tuple[Dataset, dict[Any, int]]:
    """Return the dataset, and its `class_counts`."""
    if path is None:
        bunch = load_digits()
        data = Dataset("digits", bunch.data, bunch.target, list(bunch.feature_names))
        counts = class_counts(data.y)
    elif isinstance(found := read_source(path, options), LibsvmData):
        name = source_name(path)
        if found.X.nnz == 0:
            raise ValueError(f"{name} has labels but no features.")
        y, counts = as_classes(f"{name}: the label", numbered_labels(found.y))
        data = Dataset(name, found.X, y)
    else:
        read: Any = _from_sparse_table if hasattr(found, "outline") else _from_table
        return read(found, target, forced, time_format)
    if target is not None or any(map(as_list, forced.values())):
        raise ValueError(
            f"{data.name} is not a table, so it has no columns to choose among. If it is one, give "
            "--format text."
        )
    return data, counts


def read_data(
    path: Source | None = None,
    *,
    target: str | int | None = None,
    drop: Names = (),
    numeric: Names = (),
    categorical: Names = (),
    text: Names = (),
    positive: Names = (),
    negative: Names = (),
    group: str | int | None = None,
    time: str | int | None = None,
    time_format: str | None = None,
    **reading: Any,
) -> Dataset:
    """Read labelled rows, for `compare` or `train`.

    Parameters
    ----------
    path : str, path-like or data frame, optional
        Delimited text, a workbook, Parquet (a file or a folder), ARFF or LIBSVM format; or a frame
        of pandas or Polars, or an array. By default, the digits set.
    target : str or int, optional
        The column of labels, by name or by position from 1. By default, the last.
    drop : column or list of them
        Columns to leave out.
    numeric, categorical : column or list of them
        Columns to use in that way, whatever they look like.
    text : column or list of them
        Columns of free text, such as a message, whose words become TF-IDF features.
    positive, negative : label or list of them
        The labels of one side. All others make the other side, so that there are two classes.
    group : str or int, optional
        The column, such as a patient's number, whose rows no split may part.
    time : str or int, optional
        The column of numbers or dates by which every split trains on the past.
    time_format : str, optional
        How those dates are written, as in `strptime`, if that is unusual or ambiguous.
    **reading
        Overrides of what is otherwise detected, named as on the command line: ``format`` ("text",
        "libsvm", "workbook", "parquet" or "arff"), ``encoding`` (UTF-8 by default), ``sheet`` (the
        largest by default), ``separator``, ``quotes`` (bool), ``skip_rows`` and ``skip_footer``
        (counts), ``header``, ``units`` and ``row_names`` (bool), ``names`` (a list, for columns
        that have none), ``decimal`` ("." or ","), ``missing`` (the marks of a gap) and
        ``spellings`` ("join" or "keep").

    Returns
    -------
    Dataset
    """
    forced = {NUMERIC: numeric, CATEGORICAL: categorical, TEXT: text, "on request": drop}
    forced |= {role: [] if c is None else [c] for role, c in (("group", group), ("time", time))}
    if time_format is not None and time is None:
        raise ValueError("--time-format is about the column that --time names. Give one.")
    data, counts = _read(path, target, forced, ReadOptions(**reading), time_format)
    sides = as_list(positive), as_list(negative)
    original, exact = data.y, "spellings" in (data.settled or ())
    data.y, data.grouped, data.positive = choose_sides(original, list(counts), *sides, exact)
    data.original_labels = original if data.grouped else None
    counts = class_counts(data.y) if data.grouped else counts
    data.reading = reading
    data.notes += class_warnings(counts)
    log_notes(data._describe(counts), logging.INFO)
    log_notes(data.notes)
    return data


def as_dataset(data: Dataset | Source | None) -> Dataset:
    """Read a file or a frame with the default options, unless it has been read."""
    return data if isinstance(data, Dataset) else read_data(data)
