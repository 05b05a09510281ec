"""The form in which all sources meet: columns, with a number and a form for every cell."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from fastclf._core.arrays import Array
from fastclf._tables.reader.number_loops import GAP, PLAIN
from fastclf._tables.reader.numbers import parse
from fastclf._tables.spelling import as_text


def as_index(rising: Any) -> Any:
    """Turn a run of places into a slice, which copies nothing."""
    run = len(rising) and rising[-1] - rising[0] == len(rising) - 1
    return slice(int(rising[0]), int(rising[-1]) + 1) if run else rising


class TextBlock(NamedTuple):
    """Some rows of text."""

    cells: Any  #: An Arrow array, with one column after another.
    width: int
    height: int


class TextColumns:
    """Blocks of rows, seen as a list of columns. A wide table pays only for those it asks for."""

    def __init__(self, blocks: list[TextBlock]) -> None:
        self.blocks, self.width = blocks, max(block.width for block in blocks)
        self.tops = [0, *itertools.accumulate(block.height for block in blocks)]

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, place: int) -> Any:
        if place >= self.width:
            raise IndexError(place)
        return pa.chunked_array(
            cells.slice(place * height, height) if place < width else pa.repeat("", height)
            for cells, width, height in self.blocks
        )

    def row(self, row: int) -> list[str]:
        """Return a row's cells."""
        cells, width, height = self.blocks[i := bisect.bisect(self.tops, row) - 1]
        own = cells.take(np.arange(width) * height + row - self.tops[i]).to_pylist()
        return [*own, *[""] * (self.width - width)]


def _pieces(columns: Any) -> Iterable[tuple[int, int, TextBlock]]:
    """Yield all the text, with the column and the row at which each block starts."""
    if isinstance(columns, TextColumns):
        yield from zip(itertools.repeat(0), columns.tops, columns.blocks)
        return
    for place, column in enumerate(columns):
        top = 0
        for chunk in filter(len, column.chunks if column.type == pa.string() else ()):
            yield place, top, TextBlock(chunk, 1, len(chunk))
            top += len(chunk)


@dataclasses.dataclass
class Cells:
    """Every row of a file, blank ones too. The matrices have a row for each of its columns."""

    #: Chunked Arrow arrays, of numbers or of text as it was written: a list, or `TextColumns`.
    columns: Any
    values: Array  #: NaN where a cell is no number.
    forms: Array  #: As in `number_loops`.
    typed: Array  #: For each column, whether the source stored any of it as numbers.
    lengths: Array | None = None  #: How many cells each row has. Only delimited text can vary.
    names: list[str] | None = None  #: Set if the format keeps them apart from the rows.
    numbered: bool = False  #: Whether those are only what a data frame calls columns without any.
    integer_labels: set[int] = dataclasses.field(default_factory=set)  #: Of a data frame.
    #: By column, a type that the source states: "nominal", "boolean" or "date".
    declared: dict[int, str] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, columns: Any, stored: dict[int, Array], missing: Any, **rest: Any) -> Self:
        """Parse the text. `stored` has the numbers that columns hold as such, and NaN between."""
        shape = len(columns), len(columns[0]) if len(columns) else 0
        values, forms = np.full(shape, np.nan), np.zeros(shape, np.uint8)
        for place, top, (cells, width, height) in _pieces(columns):
            at = slice(place, place + width), slice(top, top + height)
            values[at], forms[at] = (each.reshape(width, height) for each in parse(cells, missing))
        for place, numbers in stored.items():
            given = ~np.isnan(numbers)
            np.copyto(values[place], numbers, where=given)
            np.copyto(forms[place], PLAIN, where=given)
        if missing:  # A mark such as -999 is a gap however it is written or stored.
            gaps = np.isin(values, parse(pa.array(missing), [])[0])
            values[gaps], forms[gaps] = np.nan, GAP
        return cls(columns, values, forms, np.isin(np.arange(shape[0]), list(stored)), **rest)

    def column(self, place: int | np.integer, rows: Array) -> Any:
        """Return a column's cells in these rows, which are in order."""
        whole = self.columns[place]
        if isinstance(at := as_index(rows), slice):
            return whole.slice(at.start, len(rows))
        kept = np.zeros(len(whole), bool)
        kept[rows] = True
        return whole.filter(kept)  # Unlike `take`, it does not join the chunks first.

    def text(self, place: int, row: int) -> str:
        """Return one cell."""
        return as_text(self.columns[place][row].as_py()).strip()
