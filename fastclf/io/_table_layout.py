"""Find the table among a file's cells: below any title, and above any totals or footnotes."""

import itertools
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf.io._table_cells import Cells
from fastclf.io._table_numbers import is_gap, is_number, parse
from fastclf.io._table_text import counted, fold, name_key, quote

_SAMPLE_ROWS = 40
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\b")


class Layout(NamedTuple):
    """Where the table is."""

    places: list[int]  #: Its columns, among the file's.
    names: list[str] | None  #: None if it has no header.
    rows: Array  #: Its rows of data, among the file's.
    notes: list[str]


def _row(columns: list[Any], row: int) -> list[str]:
    return [column[row].as_py() for column in columns]


def _text(columns: list[Any], row: int) -> str:
    return next(cell for cell in _row(columns, row) if cell)


def _usual(values: Array) -> int:
    """Return the most frequent value, and the largest of those that tie."""
    counts = np.bincount(values)
    return int(np.flatnonzero(counts == counts.max())[-1])


def _recurs(column: Any, rows: Array, cell: str) -> bool:
    return fold(cell) in map(fold, column.take(rows).unique().to_pylist())


def _holds_numbers(column: Any, rows: Array) -> bool:
    cells = [cell for cell in column.take(rows[:_SAMPLE_ROWS]).to_pylist() if not is_gap(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _is_header(columns: list[Any], rows: Array, known: Collection[str] | None) -> bool:
    """Say whether the first of these rows is unlike those below it."""
    first, body = _row(columns, rows[0]), rows[1:]
    if known and 2 * sum(name_key(cell) in known for cell in first) >= min(len(known), len(first)):
        return True
    numeric = [_holds_numbers(column, body) for column in columns]
    above = [cell for cell in itertools.compress(first, numeric) if not is_gap(cell)]
    numbers = [parse(cell, ".") for cell in above if is_number(cell)]
    if len(above) > 2 * len(numbers):
        return True
    # Names that are numbers, such as years or positions, rise from left to right.
    if known is not None or not all(a < b for a, b in itertools.pairwise(numbers)):
        return False
    if not len(body):
        return not any(map(is_number, first))
    texts = [(c, cell) for c, cell, n in zip(columns, first, numeric, strict=True) if not n]
    if any(fold(cell) and _recurs(column, body, cell) for column, cell in texts):
        return False
    repeating = any(2 * len(column.take(body).unique()) <= len(body) for column, _ in texts)
    counting = len(numbers) > 2 and numbers == list(range(len(numbers)))
    return repeating or counting or len(above) > len(numbers) or not numbers


def _is_subheader(columns: list[Any], rows: Array) -> bool:
    """Say whether the first of these rows holds units or more names, and nothing like data."""
    first, body = _row(columns, rows[0]), rows[1:]
    numeric = [_holds_numbers(column, body) for column in columns]
    marks = sum(bool(fold(cell)) for cell in itertools.compress(first, numeric))
    if marks < 2 or any(map(is_number, first)):
        return False
    texts = [(c, cell) for c, cell, n in zip(columns, first, numeric, strict=True) if not n]
    return not any(fold(cell) and _recurs(column, body, cell) for column, cell in texts)


def _count_titles(columns: list[Any], rows: Array, filled: Array) -> int:
    """Count the leading rows that are much emptier than the table, or are set apart from it."""
    usual, count = _usual(filled[rows]), 0
    for place, row in enumerate(rows[: min(_SAMPLE_ROWS, len(rows) - 1)]):
        text = _text(columns, row)
        remark = text.startswith("#") and len(text) > 2 and filled[row] != usual
        if is_number(text) or not (filled[row] < usual or remark):
            break
        apart = rows[place + 1] > row + 1
        if apart or (count == place and (remark or 2 * filled[row] <= usual)):
            count = place + 1
    return count


def _is_footer(cells: Cells, rows: Array, filled: Array) -> bool:
    """Say whether the last of these rows holds totals, or a note."""
    last, above = rows[-1], rows[:-1]
    text, apart = _text(cells.columns, last), above[-1] < last - 1 or cells.lengths[last] == 1
    note = apart and filled[last] == 1 < _usual(filled[rows])
    if is_number(text) or not (note or _TOTAL.match(fold(text))):
        return False
    # A label or a category of the rows above shows that "Total Recall" is one of them.
    pairs = zip(cells.columns, _row(cells.columns, last), strict=True)
    return not any(
        _recurs(column, above, cell)
        for column, cell in pairs
        if not (is_gap(cell) or is_number(cell))
    )


def _check_lengths(name: str, cells: Cells, rows: Array, reach: Array) -> None:
    """Refuse a row whose cells may have slipped into other columns."""
    usual = min(_usual(cells.lengths[rows]), cells.lengths[rows[0]])
    needed = min(usual, reach[rows].max())
    wrong = rows[(cells.lengths[rows] < needed) | (reach[rows] > usual)]
    if len(wrong):
        model = rows[cells.lengths[rows] == usual][0]
        raise ValueError(
            f"{name}, row {wrong[0] + 1} has {counted(cells.lengths[wrong[0]], 'cell')}, but row "
            f"{model + 1} has {usual}. Look for a missing or unquoted {quote(cells.separator)}."
        )


def find_table(
    name: str, cells: Cells, header: bool | None, known: Collection[str] | None
) -> Layout:
    """Locate the table. `known` has the keys of the names to expect, if a model expects any."""
    if cells.names is not None:
        return Layout(list(range(len(cells.names))), cells.names, np.arange(len(cells.lengths)), [])
    filled, reach = np.zeros((2, len(cells.lengths)), int)
    for place, column in enumerate(cells.columns):
        used = pc.not_equal(column, "").to_numpy(zero_copy_only=False)
        filled += used
        reach[used] = place + 1
    if not len(rows := np.flatnonzero(filled)):
        raise ValueError(f"{name} is empty.")
    titles = _count_titles(cells.columns, rows, filled)
    padded = titles and reach[rows[0]] == 1 and _is_header(cells.columns, rows, None)
    if titles and not (header or padded or _is_header(cells.columns, rows[titles:], known)):
        # With no header below them, rows of full length are data that has many gaps.
        titles = int(np.argmax(cells.lengths[rows] >= _usual(cells.lengths[rows])))
    skipped, rows = list(rows[:titles]), rows[titles:]
    while len(rows) > 2 and len(skipped) < _SAMPLE_ROWS and _is_footer(cells, rows, filled):
        skipped, rows = [*skipped, rows[-1]], rows[:-1]
    _check_lengths(name, cells, rows, reach)
    places = [
        i for i, c in enumerate(cells.columns) if pc.any(pc.not_equal(c.take(rows), "")).as_py()
    ]
    columns = [cells.columns[place] for place in places]
    if _is_header(columns, rows, known) if header is None else header:
        names, rows = _row(columns, rows[0]), rows[1:]
        if len(rows) > 2 and _is_subheader(columns, rows):
            skipped, rows = [*skipped, rows[0]], rows[1:]
    else:  # Only its position identifies a column here, so an empty one keeps its place.
        last = places[-1] if known is None else _usual(cells.lengths[rows]) - 1
        names, places = None, list(range(last + 1))
    notes = [
        f"skipped row {row + 1}, which is not data: {quote(_text(cells.columns, row))}"
        for row in sorted(skipped)
    ]
    return Layout(places, names, rows, notes)
