"""The compiled loops that cut UTF-8 text into cells. The text always ends with a line feed."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit

# When a quotation mark at the start of a cell encloses it: never; always, as in RFC 4180; or only
# if it is closed before the next line feed or separating tab.
NEVER, ALWAYS, WITHIN_LINES = range(3)
# Why `find_cells` stopped.
FINISHED, UNCLOSED, STRAY = 0, -1, -2
_TAB, _LINE_FEED, _SPACE, _QUOTE = b'\t\n "'


class CellSpans(NamedTuple):
    """Where the cells are, in reading order, without the marks that enclose them."""

    starts: Array
    ends: Array
    firsts: Array  #: Each row's first cell, and then the number of cells.
    n_marks: Array  #: In each row, the quotation marks that were taken as text.


@inline
def _ends_cell(data: Array, at: int, separator: Array) -> bool:
    if data[at] != separator[0]:
        return bool(data[at] == _LINE_FEED)
    i = 1
    while i < len(separator) and data[at + i] == separator[i]:
        i += 1
    return i == len(separator)


@inline
def _closing_mark(data: Array, at: int, separator: Array, quoting: int) -> int:
    """Return the place of the mark that closes a cell, or else UNCLOSED or STRAY."""
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE:
            if data[at + 1] != _QUOTE:
                return at if _ends_cell(data, at + 1, separator) else STRAY
            at += 1
        elif quoting == WITHIN_LINES and (byte == _LINE_FEED or byte == _TAB == separator[0]):
            break
        at += 1
    return UNCLOSED


@jit
def find_cells(
    data: Array, separator: Array, quoting: int, spans: CellSpans
) -> tuple[int, int, int, int]:
    """Fill in the spans. Spaces before a cell are skipped, and an empty line has no cells.

    Return the number of rows, the bytes that they take, why there are no more, and the first row
    in which a mark that opens a cell was taken as text, or -1.
    """
    starts, ends, firsts, n_marks = spans
    at, row, cell, first_lone = 0, 0, 0, -1
    firsts[0] = 0
    while at < len(data):
        row_start, marks, more = at, 0, data[at] != _LINE_FEED
        while more:
            while data[at] == _SPACE:
                at += 1
            end = UNCLOSED
            if data[at] == _QUOTE and quoting != NEVER:
                end = _closing_mark(data, at + 1, separator, quoting)
                if end < 0 and quoting == ALWAYS:
                    return row, row_start, end, first_lone
                if end < 0 and first_lone < 0:
                    first_lone = row
            if end >= 0:
                starts[cell], ends[cell], at = at + 1, end, end + 1
            else:
                starts[cell] = at
                while not _ends_cell(data, at, separator):
                    marks += data[at] == _QUOTE
                    at += 1
                ends[cell] = at
            cell += 1
            more = data[at] != _LINE_FEED
            at += len(separator) * more
        n_marks[row], firsts[row + 1] = marks, cell
        at, row = at + 1, row + 1
    return row, at, FINISHED, first_lone


@jit
def copy_by_column(data: Array, spans: CellSpans, width: int, out: Array, offsets: Array) -> None:
    """Write an Arrow array of one column's cells after another's. A short row gets empty ones."""
    starts, ends, firsts, _ = spans
    height, size = len(firsts) - 1, np.uint64(0)  # Unsigned indices need no test of their sign.
    offsets[0] = 0
    for place in range(width):
        for row in range(height):
            cell = firsts[row] + place
            if cell < firsts[row + 1]:
                quoted, first_of_two = starts[cell] > 0 and data[starts[cell] - 1] == _QUOTE, False
                for at in range(np.uint64(starts[cell]), np.uint64(ends[cell])):
                    out[size] = byte = data[at]
                    first_of_two = quoted & (byte == _QUOTE) & ~first_of_two
                    size += np.uint64(not first_of_two)
            offsets[place * height + row + 1] = size
