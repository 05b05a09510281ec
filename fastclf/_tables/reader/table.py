"""A table of named columns, each of which can be read as numbers or as text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf._tables.messages import counted, listing, quote
from fastclf._tables.reader.categories import CategoryColumn, read_categories
from fastclf._tables.reader.cells import Cells, as_index
from fastclf._tables.reader.layout import TableLayout
from fastclf._tables.reader.number_loops import (
    COMMA,
    GAP,
    OPEN,
    OPEN_COMMA,
    OPEN_POINT,
    PERCENT,
    POINT,
    WORD,
)
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import find, name_key, tidy

_LARGEST = 1e150  # Past this, a sum of squares overflows.
_PROOFS = {int(POINT): ".", int(COMMA): ","}


class DataTable:
    """The rows of data in a file, with what is needed to say where one of their cells is."""

    def __init__(
        self, name: str, cells: Cells, options: ReadOptions, training: TrainingSchema | None
    ) -> None:
        layout = TableLayout(name, cells, options, training)
        if not len(layout.rows):
            way_out = " If not, give --no-header." * (cells.names is None)
            raise ValueError(f"{name} has column names, but no rows.{way_out}")
        self.name, self.options, self.cells = name, options, cells
        self.has_header, self.row_names = (
            bool(layout.names) and not cells.numbered,
            layout.row_names,
        )
        names = self._given_names(layout) if options.names else layout.names
        self.has_header |= bool(options.names)
        self.notes = cells.notes + layout.notes  #: What the reader did that its user should know.
        self.places: dict[str, int] = {}  #: By name, each column's place among the cells.
        for i, place in enumerate(layout.places.tolist()):
            own = tidy(names[i]) or f"unnamed {i + 1}" if names else f"column {i + 1}"
            while own in self.places:
                self.notes.append(f"two columns are called {quote(own)}; the later is numbered")
                own = f"{own} ({i + 1})"
            self.places[own] = place
        self.keep_rows(layout.rows)

    def _given_names(self, layout: TableLayout) -> list[str]:
        """Check --names against the table. Its own stay if they are the same, in any order."""
        given, own = self.options.names, layout.names or []
        if self.has_header and not self.options.header:
            if {*map(name_key, own)} == {*map(name_key, given)}:
                return own
            raise ValueError(
                f"{self.name} has names already: {listing(map(quote, own), 3)}. Give --header to "
                "replace them with --names"
                + ", or --no-header if they are data" * (self.cells.names is None)
                + "."
            )
        if len(given) != len(layout.places):
            raise ValueError(
                f"--names has {counted(len(given), 'name')}, but {self.name} has "
                f"{counted(len(layout.places), 'column')}. Give one for each, the target too."
            )
        return list(given)

    def keep_rows(self, rows: Array) -> None:
        """Use only these of the file's rows, and survey the columns."""
        self.rows, at = rows, as_index(rows)
        self.values, self.forms = (
            whole[:, at] if isinstance(at, slice) else whole.take(at, axis=1)
            for whole in (self.cells.values, self.cells.forms)
        )
        self.seen = np.bitwise_or.reduce(self.forms, axis=1)  #: The forms that each column has.
        for place in np.flatnonzero((self.seen & POINT > 0) & (self.seen & COMMA > 0)):
            rarer = min((self.forms[place] & mark > 0 for mark in _PROOFS), key=np.count_nonzero)
            self.values[place, rarer], self.forms[place, rarer] = np.nan, WORD
            self.seen[place] = np.bitwise_or.reduce(self.forms[place])
        self.wordy = self.seen & WORD > 0  #: Whether it has anything but numbers and gaps.
        self.n_numbers = (self.forms > WORD).sum(axis=1, dtype=np.int32)
        self.lows, self.highs = np.fmin.reduce(self.values, 1), np.fmax.reduce(self.values, 1)

    def find(self, column: str | int) -> str:
        """Find a column by its name, or else by its position from 1."""
        names, is_name = (
            list(self.places),
            isinstance(column, str) or column in self.cells.integer_labels,
        )
        if is_name and (found := find([column], names, name_key)[0]) >= 0:
            return names[found]
        if str(column).isdecimal() and 1 <= int(column) <= len(names):
            return names[int(column) - 1]
        raise ValueError(
            f"{self.name} has no column {quote(column)}. Give a position from 1 to "
            f"{len(names)}, or one of {listing(map(quote, names))}."
        )

    def where(self, name: str, marked: Array) -> str:
        """Point to the first marked cell of a column, and quote it."""
        cell = self.cells.text(self.places[name], row := self.rows[np.argmax(marked > 0)])
        return f"{self.name}, row {row + 1}, column {quote(name)}: {quote(cell)}"

    def column(self, name: str) -> Any:
        """Return a column as it was written or stored."""
        return self.cells.column(self.places[name], self.rows)

    def copy_of(self, name: str) -> Any:
        """Return the same, without keeping the text of all the other columns in memory."""
        return pa.chunked_array(pa.concat_arrays([chunk]) for chunk in self.column(name).chunks)

    def declared(self, name: str) -> str | None:
        """Return a column's type, as in `Cells`, if its source states one."""
        return self.cells.declared.get(self.places[name])

    def words(self, name: str) -> Array:
        """Mark a column's cells that are neither numbers nor gaps."""
        return np.asarray(self.forms[self.places[name]] == WORD)

    def filled(self, name: str) -> Array:
        """Mark a column's cells that are neither blank nor gaps."""
        return np.asarray(self.forms[self.places[name]] > GAP)

    def empty_rows(self) -> Array:
        """Find the file's rows that hold nothing but gaps."""
        return self.rows[self.forms.max(axis=0) <= GAP]

    def _check(self, names: list[str], places: list[int], values: Array) -> None:
        for i in np.flatnonzero(self.wordy[places]):
            raise ValueError(
                f"{self.where(names[i], self.words(names[i]))} is not a number. Correct or "
                "empty the cell, list it in --missing, or train with the column in --drop or "
                "--categorical. If its row is not data, give --units or --skip-footer."
            )
        sizes = np.fmax(self.highs[places], -self.lows[places])
        for i in np.flatnonzero(sizes > _LARGEST):
            fault = "is not a finite number" if np.isinf(sizes[i]) else "is too large to use"
            cell = self.where(names[i], abs(values[i]) == sizes[i])
            raise ValueError(f"{cell} {fault}. Correct or empty the cell, or list it in --missing.")
        for i in np.flatnonzero(self.seen[places] & PERCENT):  # There, 15 may be 15% or 1,500%.
            signed = self.forms[places[i]] & PERCENT > 0
            if (bare := ~signed & (abs(values[i]) > 0)).any():
                raise ValueError(
                    f"{self.where(names[i], min(signed, bare, key=np.count_nonzero))} is in a "
                    "column that mixes percentages and plain numbers. Write % in all its cells, "
                    "or in none."
                )

    def _open_mark(self, name: str, proven: set[str], trained: str | None) -> tuple[str, bool]:
        """Choose the mark of a column such as 1,234, and say whether that is beyond doubt."""
        if self.options.decimal:
            return self.options.decimal, True
        dotted = not self.seen[self.places[name]] & OPEN_COMMA  # 1.234 is seldom a thousand.
        if trained or proven == {"."} or (proven == {","} and not dotted):
            mark = trained or min(proven)
            return mark, dotted and mark == "."
        if dotted and not proven and self.options.separator != ";":
            return ".", False
        raise ValueError(f"{self._doubt(name)}. Give --decimal . or --decimal ,")

    def _doubt(self, name: str) -> str:
        cell = self.where(name, self.forms[self.places[name]] & OPEN)
        return f"{cell} can be read with a decimal point or a decimal comma"

    def decimal_marks(self, names: list[str], trained: dict[str, str]) -> dict[str, str]:
        """Settle each column's mark: by its own cells, the option, training, or other columns."""
        proofs, is_open = (self.seen & (POINT | COMMA | WORD)).tolist(), self.seen & OPEN
        marks = {n: _PROOFS[proofs[i]] for n, i in self.places.items() if proofs[i] in _PROOFS}
        if any(trained.get(name, mark) != mark for name, mark in marks.items()):
            trained = {}  # This file is written in another way.
        proven, told = set(marks.values()), False
        for name in [name for name in names if name not in marks and is_open[self.places[name]]]:
            marks[name], sure = self._open_mark(name, proven, trained.get(name))
            if not (sure or told):
                told, choice = True, quote(marks[name]) + ", as in training" * (name in trained)
                self.notes.append(f"{self._doubt(name)}; took {choice} (--decimal overrides that)")
        used = set(marks.values())
        usual = self.options.decimal or (used.pop() if len(used) == 1 else "")
        return {name: mark for name in names if (mark := marks.get(name, usual))}

    def numbers(self, names: list[str], marks: dict[str, str]) -> Array:
        """Return a row of numbers for each of these columns, with NaN for gaps."""
        places = [self.places[name] for name in names]
        at = as_index(places) if places == sorted(places) else places
        self._check(names, places, values := self.values[at])
        groups = np.where([marks.get(name) == "," for name in names], OPEN_POINT, OPEN_COMMA)
        grouped = np.flatnonzero(self.seen[places] & groups)  # Their mark is that of thousands.
        values = values.copy() if len(grouped) else values
        for i in grouped:
            own = self.forms[places[i]] & groups[i] > 0
            scale = np.where(self.forms[places[i], own] & PERCENT, 100, 1)
            values[i, own] = np.round(values[i, own] * scale * 1000) / scale
        return np.asarray(values)

    def text(self, name: str) -> Any:
        """Read a feature as free text."""
        return self.column(name).cast("string").fill_null("")

    def has_words(self, name: str) -> bool:
        """Say whether a column has two letters or digits in a row, in a cell that is no gap."""
        texts = self.text(name).filter(self.filled(name))
        return any(
            pc.any(pc.match_substring_regex(c, r"[\pL\pN_]{2}")).as_py() for c in texts.chunks
        )

    def categories(self, name: str, spellings: str | None) -> CategoryColumn:
        """Read a feature as text."""
        noun, missing = f"category of {name}", self.options.missing
        return read_categories(self.column(name), noun, missing, spellings, False, False)
