"""Read delimited text, a workbook or Parquet as cells of text, with nothing yet interpreted."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastclf._core.arrays import Array
from fastclf.io._table_source import Source, check_memory
from fastclf.io._table_text import quote

# In order of preference: a file with semicolons may also have a decimal comma in every row.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_CHUNK_CELLS = 500_000
_BYTES_PER_CELL = 48  # Its text, its number, and the copies that a fold makes.
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_NO_NAME = ("__index_level_", "__null_dask_index__")  # An index of a data frame, in Parquet.
_FOREIGN = (".zip", ".7z", ".rar", ".tar", ".json", ".jsonl", ".xml", ".arff", ".npy", ".npz")


class Cells(NamedTuple):
    """Every row of a file, blank ones too, so that row i here is row i + 1 to its owner."""

    columns: list[Any]  #: Arrow arrays of trimmed text, "" where a row has no such cell.
    lengths: Array  #: How many cells each row really has.
    notes: list[str]
    names: list[str] | None = None  #: Set if the format keeps them apart from the rows.
    separator: str = ""


def _chunks(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    chunk, width = [], 1
    for row in rows:
        chunk.append(row)
        width = max(width, len(row))
        if len(chunk) * width >= _CHUNK_CELLS:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _gather(source: Source, rows: Iterable[list[str]]) -> tuple[list[Any], Array]:
    """Turn rows into columns a chunk at a time, since Python's strings are large."""
    columns: list[list[Any]] = []
    lengths: list[int] = []
    for chunk in _chunks(rows):
        width = max(len(columns), *map(len, chunk))
        n_cells = width * (len(lengths) + len(chunk))
        check_memory(source.name, _BYTES_PER_CELL * n_cells / source.share_read())
        columns += [[pa.repeat("", len(lengths))] for _ in range(width - len(columns))]
        lengths += map(len, chunk)
        padded = (row + [""] * (width - len(row)) for row in chunk)
        for parts, cells in zip(columns, zip(*padded, strict=True), strict=True):
            parts.append(pc.utf8_trim_whitespace(pa.array(cells, pa.string())))
    return [pa.chunked_array(parts).combine_chunks() for parts in columns], np.array(lengths)


def _regularity(lines: list[str], separator: str) -> int:
    """Count the rows that this separator cuts into the most usual number of cells, if several."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if row)
    n_rows = max((count for width, count in widths.items() if width > 1), default=0)
    return n_rows if 2 * n_rows >= widths[1] else 0


def _rows(name: str, lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            yield row
            line = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {line + 1}: a quotation mark is stray or never closed ({error})."
        ) from error


def _read_text(source: Source, encoding: str | None) -> Cells:
    try:
        text = io.TextIOWrapper(source.stream, encoding or "utf-8-sig", newline="")
        head = list(itertools.islice(text, _SAMPLE_LINES))
        separator = max(_SEPARATORS, key=lambda each: _regularity(head, each))
        if not _regularity(head, separator) and source.suffix not in (".csv", ".tsv"):
            separator = " "
        rows = _rows(source.name, itertools.chain(head, text), separator)
        return Cells(*_gather(source, rows), [], separator=separator)
    except UnicodeError as error:
        raise ValueError(
            f"{source.name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or give its "
            "--encoding, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"there is no text encoding called {quote(encoding)}.") from error
    except csv.Error as error:
        raise ValueError(f"{source.name} is not a table: {error}.") from error


def _cell_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_workbook(source: Source, sheet: str | None) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.stream.read()))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"{source.name} has no sheet {quote(sheet)}, only {book.sheet_names}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = map(book.get_sheet_by_name, [sheet] if sheet else shown)
        chosen = max(sheets, key=lambda each: each.height * each.width)
    except CalamineError as error:
        raise ValueError(f"{source.name} is damaged, or is not a workbook: {error}") from error
    check_memory(source.name, _BYTES_PER_CELL * chosen.total_height * chosen.total_width)
    rows = (list(map(_cell_text, row)) for row in chosen.to_python(skip_empty_area=False))
    note = f"read {quote(chosen.name)}, the largest of {len(shown)} sheets; --sheet picks another"
    return Cells(*_gather(source, rows), [note] if len(shown) > 1 and not sheet else [])


def _as_text(name: str, field: Any, column: Any) -> Any:
    try:
        if pa.types.is_floating(field.type):  # Widened first, so that no digit is lost.
            column = column.cast(pa.float64())
        return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")).combine_chunks()
    except pa.ArrowException as error:
        raise ValueError(
            f"{name}: column {quote(field.name)} holds {field.type}, not numbers or text."
        ) from error


def _read_parquet(source: Source) -> Cells:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(source.stream)
        n_rows = file.metadata.num_rows
        check_memory(source.name, _BYTES_PER_CELL * n_rows * file.metadata.num_columns)
        table = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"{source.name} is damaged, or is not Parquet: {error}") from error
    # pandas stores the index last, where the target is expected. In its CSV files, it is first.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    fields = [(i, f) for i, f in enumerate(table.schema) if not f.name.startswith(_NO_NAME)]
    fields.sort(key=lambda pair: pair[1].name not in index)
    columns = [_as_text(source.name, field, table.column(i)) for i, field in fields]
    return Cells(columns, np.full(n_rows, len(columns)), [], [field.name for _, field in fields])


def read_cells(source: Source, encoding: str | None, sheet: str | None) -> Cells:
    """Read a file in the format that its name gives. Any other name means delimited text."""
    if source.suffix in _FOREIGN:
        raise ValueError(
            f"{source.name} is a {source.suffix} file, which is not read. Give the table as CSV, "
            "TSV, xlsx, Parquet or LIBSVM format, plain or gzipped."
        )
    if source.suffix in _WORKBOOKS:
        return _read_workbook(source, sheet)
    if source.suffix in (".parquet", ".pq"):
        return _read_parquet(source)
    return _read_text(source, encoding)
