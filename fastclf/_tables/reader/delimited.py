"""Cut delimited text into cells, and judge its quotation marks.

The loops are our own, because Arrow's reader takes no rows of different lengths and lets a stray
mark pass, and Python's is ten times slower.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TextIO

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.reader import delimited_loops as loops
from fastclf._tables.reader.cells import Cells, TextBlock, TextColumns
from fastclf._tables.reader.memory import BYTES_PER_CELL, check_memory
from fastclf._tables.reader.numbers import as_arrow
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import fold, name_key

# In order of preference: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"]++|"")*+"(?![^\s;|,])')
_COMMA_NUMBER = re.compile(r"[-+\d.]+(,\d+)?\s*")
_BLOCK, _FEWEST_LINES = 2**19, 64  # A block fits the cache, unless its lines are very long.
_LOOKAHEAD = 2**17  # A quotation that is open at the end of a block is judged on so much more.
_LONGEST_ROW = 2**27  # Bytes. With it, a block's offsets fit in 32 bits.
_BACKSLASH = '\\" is read as a quotation mark, as R writes it (--quotes overrides that)'
_SPANNING = "quoted text that spans lines is one cell (--no-quotes overrides that)"
_LONE = "lone quotation marks are read as text (--quotes overrides that)"


def guess_separator(head: list[str], suffix: str, training: TrainingSchema | None) -> str:
    """Choose the separator that cuts the most lines into the same number of cells."""
    settled, spaced = training.settled if training else {}, suffix not in (".csv", ".tsv")
    if training and len(names := training.features) == 1:  # Its cells may hold any separator.
        number = "," in settled.get("decimals", {}).values() and _COMMA_NUMBER.fullmatch(head[0])
        if number or name_key(head[0]) in names or {*map(fold, head[:200])} & training.known - {""}:
            return "\t"
        if settled and settled.get("separator") != " ":  # Then only a header shows two columns.
            spaced &= any(name_key(word.strip('"')) in names for word in head[0].split())
    lines = _QUOTED.sub("x", "".join(head[:200]).replace('\\"', "")).split("\n")

    def regularity(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if line)
        n_lines = max((n for count, n in counts.items() if count), default=0)
        return n_lines if 2 * n_lines >= counts[0] else 0

    best = max(_SEPARATORS + settled.get("separator", "").strip(), key=regularity)
    return best if regularity(best) or not spaced else " "


class _Rows(NamedTuple):
    """A block of text, as `find_cells` has cut it."""

    data: Array
    spans: loops.CellSpans
    n_bytes: int
    stop: int
    first_lone: int

    @property
    def lengths(self) -> Array:
        return np.diff(self.spans.firsts)

    def by_column(self, width: int) -> TextBlock:
        height = len(self.spans.n_marks)
        out = np.empty(self.n_bytes + loops.PADDING, np.uint8)
        offsets = np.empty(width * height + 1, np.int32)
        loops.copy_by_column(self.data, self.spans, width, out, offsets)
        return TextBlock(as_arrow(out, offsets), width, height)


def _most_usual(lengths: Array) -> int:
    """Return the most frequent length of the rows that have cells, or 0."""
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


class _BlockReader:
    """It judges each block's marks by themselves, so that no guess depends on a sample."""

    def __init__(self, name: str, rest: TextIO, options: ReadOptions) -> None:
        self.name, self.rest, self.quotes = name, rest, options.quotes
        self.separator = (options.separator or "").encode()
        self.lengths, self.notes = list[Array](), set[str]()

    def read(self, size: int) -> bytes:
        """Return whole lines, of about so many characters."""
        text = self.rest.read(size) + (last := self.rest.readline(_LONGEST_ROW))
        if len(last) == _LONGEST_ROW:
            raise ValueError(f"{self.name} has a line of over {_LONGEST_ROW:,} characters.")
        return (text + "\n" * (text[-1:] not in "\n")).encode()

    def _cut(self, block: bytes, quoting: int) -> _Rows:
        padded = block + bytes(loops.PADDING)
        data, separator = (np.frombuffer(each, np.uint8) for each in (padded, self.separator))
        spans = loops.CellSpans(*np.empty((4, len(data) + 1), np.int32))
        height, *rest = loops.find_cells(data, separator, quoting, spans)
        spans = spans._replace(firsts=spans.firsts[: height + 1], n_marks=spans.n_marks[:height])
        return _Rows(data, spans, *rest)

    def _refuse(self, row: int, cause: str) -> ValueError:
        return ValueError(
            f"{self.name}, line {sum(map(len, self.lengths)) + row + 1}: a quotation mark is stray "
            f"or never closed ({cause}). If such marks are only text, give --no-quotes."
        )

    def _cut_strictly(self, block: bytes, is_last: bool) -> _Rows:
        rows = self._cut(block, loops.ALWAYS)
        if rows.stop == loops.STRAY:
            raise self._refuse(len(rows.lengths), "text follows the mark that closes the cell")
        if rows.stop == loops.UNCLOSED and (is_last or len(block) - rows.n_bytes > _LONGEST_ROW):
            raise self._refuse(len(rows.lengths), "the cell does not end")
        return rows

    def _is_valid(self, block: bytes, is_last: bool) -> bool:
        stop = self._cut(block, loops.ALWAYS).stop
        return stop == loops.FINISHED or (stop == loops.UNCLOSED and not is_last)

    def _are_whole_rows(self, lines: _Rows) -> bool:
        """Say whether the lines whose marks enclose no cell are as long as the table's others."""
        lengths, marked = lines.lengths, lines.spans.n_marks > 0
        others = self.lengths[-1] if self.lengths else lengths[~marked]
        return bool((lengths[marked] == (_most_usual(others) or _most_usual(lengths))).all())

    def cut(self, block: bytes, is_last: bool) -> _Rows:
        """Return a block's rows. One that goes on past its end is left over."""
        if self.quotes is not None:
            return (
                self._cut_strictly(block, is_last) if self.quotes else self._cut(block, loops.NEVER)
            )
        if np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')) % 2:
            block += self.read(_LOOKAHEAD)
        lines = self._cut(block, loops.WITHIN_LINES)
        if (n_marks := lines.spans.n_marks.sum()) and b"\\" in block:
            doubled = block.replace(b'\\"', b'""')
            if self._cut(doubled, loops.WITHIN_LINES).spans.n_marks.sum() < n_marks:
                self.notes.add(_BACKSLASH)
                return self._cut_strictly(doubled, is_last)
        if lines.first_lone < 0:
            return lines
        lone, one_column = self._are_whole_rows(lines), lines.lengths[lines.first_lone] == 1
        # Tabs often come without quoting. In one column, any line looks like a whole row.
        if lone and self.separator == b"\t" and not (one_column and self._is_valid(block, is_last)):
            self.notes.add(_LONE)
            return lines
        rows = self._cut_strictly(block, is_last)
        if lone and block.count(b"\n", 0, rows.n_bytes) > len(rows.lengths):
            if not one_column:
                cause = "it makes one cell of lines that look like rows, as --quotes allows"
                raise self._refuse(lines.first_lone, cause)
            self.notes.add(_SPANNING)
        return rows


def read_delimited(
    name: str, head: list[str], rest: TextIO, share_read: Callable[[], float], options: ReadOptions
) -> Cells:
    """Read a file a block at a time."""
    reader, blocks, n_rows, width = _BlockReader(name, rest, options), list[TextBlock](), 0, 0
    left = "".join(head).encode()
    size = min(max(_BLOCK, _FEWEST_LINES * len(left) // max(1, len(head))), _LONGEST_ROW)
    left += b"\n" * (left[-1:] not in b"\n")
    while (more := reader.read(max(size, len(left)))) or left:
        rows = reader.cut(left + more, is_last=not more)
        if len(lengths := rows.lengths):
            n_rows, width = n_rows + len(lengths), max(width, own := int(lengths.max()))
            check_memory(name, BYTES_PER_CELL * n_rows * width / (share_read() if blocks else 1))
            blocks.append(rows.by_column(own))
            reader.lengths.append(lengths)
        left = rows.data[rows.n_bytes : -loops.PADDING].tobytes()
    if not width:
        raise ValueError(f"{name} is empty.")
    lengths, notes = np.concatenate(reader.lengths), sorted(reader.notes)
    return Cells.of(TextColumns(blocks), {}, options.missing, lengths=lengths, notes=notes)
