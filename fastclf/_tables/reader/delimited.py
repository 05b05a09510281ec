"""Cut delimited text into cells: with Arrow, or with Python's `csv` where it is irregular.

Arrow is the faster, but takes no rows of different lengths, and lets a stray quotation mark pass.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fastclf._core.arrays import Array
from fastclf._tables.reader.cells import Cells
from fastclf._tables.reader.memory import BYTES_PER_CELL, check_memory
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import fold, name_key

# In order of preference: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_QUOTED = re.compile(r'(?<![^\s;|,])"((?:[^"]++|"")*+)"(?![^\s;|,])')
_COMMA_NUMBER = re.compile(r"[-+\d.]+(,\d+)?\s*")
_LONGEST_CELL = 2**17  # The limit of Python's `csv`: an open quotation is judged on so much more.
_MOST_STRINGS = 2**15  # At one time, since Python's are large.
_FEWEST_LINES = 300  # Arrow takes about as long to set up a column as Python does for these.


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


def _is_well_quoted(block: str, separator: str) -> bool:
    """Say whether each cell that opens a quotation ends with it, on one line: Arrow is lax."""
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'("([^"\n]|"")*"| *([^ "{end}][^{end}]*)?)'
    return bool(pc.match_substring_regex(block, rf"^({cell}[{end}])*{cell}$").as_py())


def _split_regular(block: str, separator: str, quotes: bool) -> list[Any] | None:
    """Return a block's columns, if each line is one row and all are as long."""
    data, quoted = block.encode(), quotes and '"' in block
    n_lines = np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")) + 1
    aligned = separator == " " and (block[0] == " " or "  " in block or "\n " in block)
    if n_lines < _FEWEST_LINES or aligned or not separator.isascii():
        return None
    if quoted and not _is_well_quoted(block, separator):
        return None
    line = block[: block.find("\n")]
    types = {f"f{i}": pa.string() for i in range(line.count(separator) + 1)}
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, autogenerate_column_names=True
            ),
            arrow_csv.ParseOptions(delimiter=separator, quote_char='"' if quoted else False),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != n_lines:
        return None
    columns = [column.chunk(0) for column in table.combine_chunks().columns]
    padded = f"{separator} " in _QUOTED.sub("", line)  # Numbers parse faster without spaces.
    return [pc.ascii_ltrim(column, " ") for column in columns] if padded else columns


def _judge_quotes(block: str, separator: str) -> tuple[int, bool]:
    """Count the marks that enclose no cell, and say whether lines are whole rows without them."""
    end = re.escape(separator) + r"\n"  # A pattern that starts with the mark is found far sooner.
    bare = re.sub(rf'"(?<![^{end} ]")(?:[^"\t\n]++|"")*+"(?![^{end}])', "x", block)
    lines = list(filter(str.strip, bare.split("\n")))
    usual = Counter(line.count(separator) for line in lines).most_common(1)[0][0]
    whole = all(line.count(separator) == usual for line in lines if '"' in line)
    return bare.count('"'), whole and bool(re.search(rf'(?<![^{end}]) *+"', bare))


def _rows(block: str, rest: TextIO, options: ReadOptions, notes: set[str]) -> Iterator[list[str]]:
    """Yield a block's rows, reading on if it ends within a cell."""
    separator, lone = options.separator or "", False
    if options.quotes is None and (n_marks := block.count('"')):
        block += rest.read(_LONGEST_CELL) + rest.readline() if n_marks % 2 else ""
        n_stray, lone = _judge_quotes(block, separator)
        doubled = block.replace('\\"', '""')
        if doubled != block and _judge_quotes(doubled, separator)[0] < n_stray:
            block, lone = doubled, False
            notes.add('\\" is read as a quotation mark, as R writes it (--quotes overrides that)')
    if as_text := lone and separator == "\t":  # Such files are often written without quoting.
        notes.add("lone quotation marks are read as text (--quotes overrides that)")
    quoting: Any = csv.QUOTE_NONE if as_text or options.quotes is False else csv.QUOTE_MINIMAL
    dialect: Any = {"delimiter": separator, "skipinitialspace": True, "strict": True}
    lines = re.findall(r".*\n|.+", block)
    reader = csv.reader(itertools.chain(lines, rest), quoting=quoting, **dialect)
    while (start := reader.line_num) < len(lines):
        row = next(reader)
        if lone and reader.line_num > start + 1:
            raise csv.Error("it makes one cell of lines that look like rows, as --quotes allows")
        yield list(map(_unquoted, row)) if as_text else row


def _unquoted(cell: str) -> str:
    return inner[1].replace('""', '"') if (inner := _QUOTED.fullmatch(cell)) else cell


def _gather(name: str, rows: Iterator[list[str]], n_before: int) -> tuple[Any, Array]:
    """Return all the cells of these rows, then an empty one, and the rows' lengths."""
    parts, cells, lengths = [], [], []
    try:
        for row in rows:
            cells += row
            lengths.append(len(row))
            if len(cells) > _MOST_STRINGS:
                parts.append(pa.array(cells, pa.string()))
                cells = []
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {n_before + len(lengths) + 1}: a quotation mark is stray or never "
            f"closed ({error}). If such marks are only text, give --no-quotes."
        ) from error
    return pa.concat_arrays([*parts, pa.array([*cells, ""])]), np.array(lengths, np.int32)


def _as_columns(cells: Any, lengths: Array) -> list[Any]:
    places, height = np.arange(lengths.max(), dtype=np.int32)[:, None], len(lengths)
    order = np.cumsum(lengths, dtype=np.int32) - lengths + places
    order[places >= lengths] = len(cells) - 1
    across = cells.take(order.ravel())
    return [across.slice(start, height) for start in range(0, len(across), height)]


def read_delimited(
    name: str, head: list[str], rest: TextIO, share_read: Callable[[], float], options: ReadOptions
) -> Cells:
    """Read a file a block at a time, so that an odd row slows only its own."""
    block, notes, n_rows, width = "".join(head), set[str](), 0, 0
    blocks: list[tuple[list[Any], Array]] = []
    # Lines enough for Arrow, however wide they are, but at most 32 MiB.
    size = min(max(2**20, 4 * _FEWEST_LINES * len(block) // max(1, len(head))), 2**25)
    while block:
        if columns := _split_regular(block, options.separator or "", options.quotes is not False):
            lengths = np.full(len(columns[0]), len(columns), np.int32)
        else:
            cells, lengths = _gather(name, _rows(block, rest, options, notes), n_rows)
        n_rows, width = n_rows + len(lengths), max(width, int(lengths.max()))
        check_memory(name, BYTES_PER_CELL * n_rows * width / (share_read() if blocks else 1))
        blocks.append((columns or _as_columns(cells, lengths), lengths))
        cells, block = None, rest.read(size) + rest.readline()
    if not width:
        raise ValueError(f"{name} is empty.")
    parts = [own + [pa.repeat("", len(lengths))] * (width - len(own)) for own, lengths in blocks]
    columns = list(map(pa.chunked_array, zip(*parts, strict=True)))
    lengths = np.concatenate([lengths for _, lengths in blocks])
    return Cells.of(columns, {}, options.missing, lengths=lengths, notes=[*notes])
