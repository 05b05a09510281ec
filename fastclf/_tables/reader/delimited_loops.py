"""The compiled loops that cut UTF-8 text into cells.

They search and copy eight bytes at a time, as one integer, so that a short cell takes no loop whose
length the processor must guess. The text ends with a line feed, and then has `PADDING` spare bytes.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit
from fastclf._core.simd import lowest_bit

# When a quotation mark at the start of a cell encloses it: never; always, as in RFC 4180; or only
# if it is closed before the next line feed or separating tab.
NEVER, ALWAYS, WITHIN_LINES = range(3)
# Why `find_cells` stopped.
FINISHED, UNCLOSED, STRAY = 0, -1, -2
_TAB, _LINE_FEED, _SPACE, _QUOTE = b'\t\n "'
PADDING = 8
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


class CellSpans(NamedTuple):
    """Where the cells are, in reading order, without the marks that enclose them."""

    starts: Array
    ends: Array
    firsts: Array  #: Each row's first cell, and then the number of cells.
    n_marks: Array  #: In each row, the quotation marks that were taken as text.


@inline
def _byte(data: Array, at: int) -> Any:
    return data[np.uint64(at)]  # An unsigned index needs no test of its sign.


@inline
def load_word(data: Array, at: int) -> Any:
    """Return eight bytes as one integer, with the first as its lowest."""
    word = np.uint64(0)
    for i in range(8):  # LLVM joins these into one load.
        word |= np.uint64(_byte(data, at + i)) << np.uint64(8 * i)
    return word


@inline
def _store(data: Array, at: int, word: Any) -> None:
    for i in range(8):
        data[np.uint64(at + i)] = word >> np.uint64(8 * i)


@inline
def _equal(word: Any, byte: int) -> Any:
    """Set the high bit of the first byte with this value, and perhaps of later ones."""
    difference = word ^ (_LOW_BITS * np.uint64(byte))
    return (difference - _LOW_BITS) & ~difference & _HIGH_BITS


@inline
def _next_stop(data: Array, at: int, byte: int) -> int:
    """Find the next line feed, quotation mark or `byte`."""
    while True:
        word = load_word(data, at)
        found = _equal(word, _LINE_FEED) | _equal(word, _QUOTE) | _equal(word, byte)
        if found:
            return at + (lowest_bit(found) >> 3)
        at += 8


@inline
def _ends_cell(data: Array, at: int, separator: Array) -> bool:
    if _byte(data, at) != separator[0]:
        return bool(_byte(data, at) == _LINE_FEED)
    i = 1
    while i < len(separator) and _byte(data, at + i) == separator[i]:
        i += 1
    return i == len(separator)


@inline
def _closing_mark(data: Array, at: int, separator: Array, quoting: int) -> int:
    """Return the place of the mark that closes a cell, or else UNCLOSED or STRAY."""
    while at < len(data) - PADDING:
        at = _next_stop(data, at, _TAB)
        byte = _byte(data, at)
        if byte == _QUOTE:
            if _byte(data, at + 1) != _QUOTE:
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
    while at < len(data) - PADDING:
        row_start, marks = at, 0
        while _byte(data, row_start) != _LINE_FEED:
            while _byte(data, at) == _SPACE:
                at += 1
            end = UNCLOSED
            if _byte(data, at) == _QUOTE and quoting != NEVER:
                end = _closing_mark(data, at + 1, separator, quoting)
                if end < 0 and quoting == ALWAYS:
                    return row, row_start, end, first_lone
                if end < 0 and first_lone < 0:
                    first_lone = row
            if end >= 0:
                starts[cell], ends[cell], at = at + 1, end, end + 1
            else:
                starts[cell], at = at, _next_stop(data, at, separator[0])
                while not _ends_cell(data, at, separator):
                    marks += _byte(data, at) == _QUOTE
                    at = _next_stop(data, at + 1, separator[0])
                ends[cell] = at
            cell += 1
            if _byte(data, at) == _LINE_FEED:
                break
            at += len(separator)
        n_marks[row], firsts[row + 1] = marks, cell
        at, row = at + 1, row + 1
    return row, at, FINISHED, first_lone


@inline
def _copy_cell(data: Array, at: int, end: int, out: Array, size: int) -> int:
    """Append a cell, with one quotation mark for two if it is enclosed. Return the new size."""
    enclosed = at > 0 and _byte(data, at - 1) == _QUOTE
    while at < end:
        word = load_word(data, at)
        _store(out, size, word)
        count = min(8, end - at)
        mark = lowest_bit(_equal(word, _QUOTE)) >> 3 if enclosed else 8
        if mark < count:
            count, at = mark + 1, at + 1
        at, size = at + count, size + count
    return size


@jit
def copy_by_column(data: Array, spans: CellSpans, width: int, out: Array, offsets: Array) -> None:
    """Write an Arrow array of one column's cells after another's. A short row gets empty ones.

    `out` needs `PADDING` too.
    """
    starts, ends, firsts, _ = spans
    height, size = len(firsts) - 1, 0
    offsets[0] = 0
    for place in range(width):
        for row in range(height):
            cell = firsts[row] + place
            if cell < firsts[row + 1]:
                size = _copy_cell(data, starts[cell], ends[cell], out, size)
            offsets[place * height + row + 1] = size
