"""The form in which all sources meet: columns, with a number and a form for every cell."""

import dataclasses
import itertools
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fastclf._core.arrays import Array
from fastclf._tables.reader.numbers import GAP, PLAIN, parse
from fastclf._tables.spelling import as_text

_TEXT = pa.string()
_PIECE = 2**16  # Cells that are parsed together, so that a wide table costs no more than a tall.


@dataclasses.dataclass
class Cells:
    """Every row of a file, blank ones too. The matrices have a row for each of its columns."""

    columns: list[Any]  #: Chunked Arrow arrays, of numbers or of text as it was written.
    values: Array  #: NaN where a cell is no number.
    forms: Array  #: As in `numbers`.
    typed: Array  #: For each column, whether the source stored any of it as numbers.
    lengths: Array | None = None  #: How many cells each row has. Only delimited text can vary.
    names: list[str] | None = None  #: Set if the format keeps them apart from the rows.
    notes: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, columns: list[Any], stored: dict[int, Array], missing: Any, **rest: Any) -> Self:
        """Parse the text. `stored` has the numbers that columns hold as such, and NaN between."""
        width, height = len(columns), max(map(len, columns), default=0)
        values, forms = np.empty((width, height)), np.zeros((width, height), np.uint8)
        textual = [place for place, column in enumerate(columns) if column.type == _TEXT]
        step = max(1, _PIECE // max(1, height))
        for i, row in itertools.product(range(0, len(textual), step), range(0, height, _PIECE)):
            group, rows = textual[i : i + step], slice(row, row + _PIECE)
            parts = [columns[place] if step > 1 else columns[place][rows] for place in group]
            piece = pa.concat_arrays([chunk for part in parts for chunk in part.chunks])
            parsed = (each.reshape(len(group), -1) for each in parse(piece, missing))
            values[group, rows], forms[group, rows] = parsed
        for place, numbers in stored.items():
            values[place] = np.where(np.isnan(numbers) & (forms[place] > 0), values[place], numbers)
            forms[place, ~np.isnan(numbers)] = PLAIN
        if missing:  # A mark such as -999 is a gap however it is written or stored.
            gaps = np.isin(values, parse(pa.array(missing), [])[0])
            values[gaps], forms[gaps] = np.nan, GAP
        return cls(columns, values, forms, np.isin(np.arange(width), list(stored)), **rest)

    def text(self, place: int, row: int) -> str:
        """Return one cell."""
        return as_text(self.columns[place][row].as_py()).strip()
