"""Read the formats whose cells have types: workbooks and Parquet."""

import contextlib
import datetime as dt
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastclf._core.arrays import Array
from fastclf._tables.messages import quote
from fastclf._tables.reader.cells import Cells, TextBlock, TextColumns
from fastclf._tables.reader.memory import BYTES_PER_CELL, check_memory
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.spelling import as_text

_NO_NAME = ("__index_level_", "__null_dask_index__")  # An index of a data frame, in Parquet.
_NUMBERS = {float, int, Decimal, np.float64, np.float32, np.int64, np.int32}
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_number(value: Any) -> Any:
    """Return a value that is stored as a number or a duration, or else NaN."""
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    return value if type(value) in _NUMBERS else np.nan


def from_values(columns: list[Any], missing: Any, **rest: Any) -> Cells:
    """Take columns of Python's values, in which numbers and text may be mixed."""
    numbers = (np.array(list(map(as_number, column)), np.float64) for column in columns)
    stored = {place: own for place, own in enumerate(numbers) if not np.isnan(own).all()}
    texts = pa.array([as_text(value) for column in columns for value in column], pa.string())
    block = TextBlock(texts, len(columns), len(columns[0]))
    return Cells.of(TextColumns([block]), stored, missing, **rest)


def read_workbook(name: str, file: Any, options: ReadOptions, _: TrainingSchema | None) -> Cells:
    """Read one sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book, sheet = CalamineWorkbook.from_filelike(file), options.sheet
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"{name} has no sheet {quote(sheet)}, only {book.sheet_names}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = map(book.get_sheet_by_name, [sheet] if sheet else shown)
        chosen = max(sheets, key=lambda each: each.height * each.width)
    except CalamineError as error:
        raise ValueError(f"{name} is damaged, or has another --format: {error}") from error
    check_memory(name, BYTES_PER_CELL * chosen.total_height * chosen.total_width)
    if not (columns := list(zip(*chosen.to_python(skip_empty_area=False), strict=True))):
        raise ValueError(f"{name} is empty.")
    note = f"read {quote(chosen.name)}, the largest of {len(shown)} sheets; --sheet picks another"
    return from_values(columns, options.missing, notes=[note] * (len(shown) > 1 and not sheet))


def _numbers_or_text(column: Any, in_seconds: bool) -> Any:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _numbers_or_text(column.cast(kind.value_type), in_seconds)
    if pa.types.is_duration(kind):
        ticks = column.cast(pa.int64()).to_numpy()
        whole, part = np.divmod(ticks, per_second := _TICKS[kind.unit] if in_seconds else 1)
        return pa.chunked_array([whole + part / per_second])
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):  # An identifier keeps its digits.
        return column
    if not pa.types.is_fixed_size_binary(getattr(kind, "storage_type", kind)):
        with contextlib.suppress(pa.ArrowException):
            return column.cast(pa.string()).fill_null("")
    values = (x.hex() if isinstance(x, bytes) else as_text(x) for x in column.to_pylist())
    return pa.chunked_array([list(values)], pa.string())  # A UUID, bytes or a list.


def from_columns(
    names: list[str],
    columns: list[Any],
    mixed: dict[int, Array],
    options: ReadOptions,
    training: TrainingSchema | None,
) -> Cells:
    """Take chunked Arrow arrays. `mixed` has the numbers that stand among the text of some."""
    in_seconds = training is None or training.settled.get("seconds", False)
    columns = [_numbers_or_text(column, in_seconds) for column in columns]
    numeric = ((place, column) for place, column in enumerate(columns) if column.type != "string")
    stored = {place: column.cast(pa.float64(), safe=False).to_numpy() for place, column in numeric}
    return Cells.of(columns, stored | mixed, options.missing, names=names)


def _from_parquet(table: Any, options: ReadOptions, training: TrainingSchema | None) -> Cells:
    # pandas stores the index last, where the target is expected. In its CSV files, it is first.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    pairs = zip(table.column_names, table.columns, strict=True)
    named = [(name, column) for name, column in pairs if not name.startswith(_NO_NAME)]
    named.sort(key=lambda pair: pair[0] not in index)
    return from_columns([n for n, _ in named], [c for _, c in named], {}, options, training)


def _part_order(part: Any) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.path)  # part.2, then part.10


def read_parquet(
    name: str, file: Any, options: ReadOptions, training: TrainingSchema | None
) -> Cells:
    """Read a file, or a folder of parts. Folders named key=value in it are a column."""
    from pyarrow import dataset, parquet

    try:
        if isinstance(file, Path):
            folder = dataset.dataset(file, format="parquet", partitioning="hive")
            if not (parts := sorted(folder.get_fragments(), key=_part_order)):
                raise ValueError(f"{name} is a folder with no Parquet files in it.")
            schemas = [*(part.physical_schema for part in parts), folder.schema]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            check_memory(name, BYTES_PER_CELL * folder.count_rows() * len(schema))
            table = pa.concat_tables([part.to_table(schema) for part in parts])
        else:
            sizes = (opened := parquet.ParquetFile(file)).metadata
            check_memory(name, BYTES_PER_CELL * sizes.num_rows * sizes.num_columns)
            table = opened.read()
    except pa.ArrowException as error:
        raise ValueError(f"{name} is damaged, or its --format is not Parquet: {error}") from error
    return _from_parquet(table, options, training)
