"""A table of named columns, each of which can be read as numbers or as text."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf.io._table_cells import read_cells
from fastclf.io._table_layout import find_table
from fastclf.io._table_numbers import Numbers, distinct, readings
from fastclf.io._table_source import Source
from fastclf.io._table_text import find_name, fold, listing, name_key, quote, tidy

_LARGEST = 1e150  # Past this, a sum of squares overflows.


@dataclasses.dataclass
class Table:
    """The cells of a file, with what is needed to say where one of them is."""

    name: str
    columns: dict[str, Any]  #: Arrow arrays of text.
    has_header: bool
    row_numbers: Array  #: As an editor or a spreadsheet counts them.
    separator: str
    decimal: str | None
    notes: list[str]  #: What the reader did that its user should know.

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, column: str | int) -> str:
        """Find a column by its name, or else by its position from 1."""
        if isinstance(column, str) and (name := find_name(column, self.columns)):
            return name
        if str(column).isdecimal() and 1 <= int(column) <= len(self.columns):
            return list(self.columns)[int(column) - 1]
        raise ValueError(
            f"{self.name} has no column {quote(column)}. Give a position from 1 to "
            f"{len(self.columns)}, or one of {listing(map(quote, self.columns))}."
        )

    def where(self, name: str, row: int) -> str:
        """Point to a cell, and quote it."""
        cell = quote(self.columns[name][row].as_py())
        return f"{self.name}, row {self.row_numbers[row]}, column {quote(name)}: {cell}"

    @functools.cached_property
    def _readings(self) -> dict[str, dict[str, Numbers]]:
        return {name: readings(cells) for name, cells in self.columns.items()}

    @functools.cached_property
    def _proven_marks(self) -> set[str]:
        sure = [next(iter(found.items())) for found in self._readings.values() if len(found) == 1]
        return {mark for mark, numbers in sure if mark and not numbers.words.any()}

    def survey(self, name: str) -> Numbers:
        """Read a column well enough to tell what it holds. The decimal mark may be wrong."""
        return next(iter(self._readings[name].values()))

    def _settle_mark(self, name: str) -> str:
        """Choose the decimal mark of a column such as 1,234, from the other columns."""
        point, comma = (numbers.values for numbers in self._readings[name].values())
        row = int(np.argmax((point != comma) & ~np.isnan(point)))
        proven = self._proven_marks
        if "," in self.columns[name][row].as_py():
            if len(proven) == 1:
                return next(iter(proven))
        elif proven == {"."} or not (proven or self.separator == ";"):
            return "."
        raise ValueError(
            f"{self.where(name, row)} can be read with a decimal point or a decimal comma. "
            "Give --decimal . or --decimal ,"
        )

    def _check_percentages(self, name: str, values: Array) -> None:
        """Refuse 15 among percentages, since it may mean 15% or 1,500%."""
        signed = pc.match_substring(self.columns[name], "%").to_numpy(zero_copy_only=False)
        if signed.any() and (bare := ~signed & (np.abs(values) > 0)).any():
            row = int(min(signed, bare, key=np.count_nonzero).argmax())
            raise ValueError(
                f"{self.where(name, row)} is in a column that mixes percentages and plain "
                "numbers. Write % in all of its cells, or in none."
            )

    def numbers(self, name: str) -> Array:
        """Return a column's numbers, with NaN for gaps. Anything else in it is an error."""
        found = self._readings[name]
        values, words = self.survey(name)
        if len(found) > 1 and not words.any():
            values = found[self.decimal or self._settle_mark(name)].values
        if words.any():
            row = int(words.argmax())
            raise ValueError(
                f"{self.where(name, row)} is not a number. Correct or empty the cell, or "
                "train with the column in --drop or --categorical."
            )
        if (huge := np.abs(values) > _LARGEST).any():
            row = int(huge.argmax())
            fault = "is not a finite number" if np.isinf(values[row]) else "is too large to use"
            raise ValueError(f"{self.where(name, row)} {fault}. Correct or empty the cell.")
        self._check_percentages(name, values)
        return values

    def texts(self, name: str) -> tuple[Array, list[str]]:
        """Return a column's cells, each in its most usual spelling, and the spellings so joined.

        A gap is "".
        """
        texts, codes = distinct(self.columns[name])
        spellings: dict[str, Counter[str]] = {}
        keys = [fold(text) for text in texts]
        for key, text, count in zip(keys, texts, np.bincount(codes), strict=True):
            spellings.setdefault(key, Counter())[tidy(text) if key else ""] += count
        usual = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
        joined = [" = ".join(map(quote, each)) for each in spellings.values() if len(each) > 1]
        return np.array([usual[key] for key in keys], object)[codes], joined


def _unique_names(names: list[str], notes: list[str]) -> list[str]:
    unique: dict[str, None] = {}
    for position, cell in enumerate(names, start=1):
        name = tidy(cell) or f"unnamed {position}"
        while name in unique:
            notes.append(f"two columns are called {quote(name)}; the later gets its position added")
            name = f"{name} ({position})"
        unique[name] = None
    return list(unique)


def read_table(
    source: Source,
    *,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    expected: Collection[str] | None = None,
) -> Table:
    """Read delimited text, a workbook or Parquet. `expected` names a trained model's columns."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {quote(decimal)}.")
    cells = read_cells(source, encoding, sheet)
    known = None if expected is None else set(map(name_key, expected))
    places, header_cells, rows, notes = find_table(source.name, cells, header, known)
    if not len(rows):
        raise ValueError(f"{source.name} has column names, but no rows.")
    names = _unique_names(header_cells or [f"column {i + 1}" for i in places], notes)
    columns = {name: cells.columns[i].take(rows) for name, i in zip(names, places, strict=True)}
    has_header, notes = header_cells is not None, cells.notes + notes
    return Table(source.name, columns, has_header, rows + 1, cells.separator, decimal, notes)
