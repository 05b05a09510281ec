"""Take the columns of a data frame of pandas or Polars, or of an array. Its index is not one."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from fastclf._core.arrays import Array
from fastclf._tables.frames import has_names
from fastclf._tables.reader.cells import Cells
from fastclf._tables.reader.memory import BYTES_PER_CELL, check_memory
from fastclf._tables.reader.options import ReadOptions, TrainingSchema
from fastclf._tables.reader.typed_files import as_number, from_columns
from fastclf._tables.spelling import as_text

_ALIKE = {"string", "integer", "floating", "boolean", "decimal", "empty"}


def _from_objects(column: Any) -> tuple[Any, Array]:
    """Write values of any types as an encoder would, and pick out those that are numbers."""
    values = column.astype(object).where(column.notna(), None).tolist()
    return pa.array(map(as_text, values), pa.string()), np.array(
        list(map(as_number, values)), float
    )


def _from_pandas(column: Any) -> tuple[Any, Array | None]:
    """Return an Arrow array, and the numbers among its text, if there are any."""
    from pandas.api.types import infer_dtype

    if column.dtype.name == "category":
        values, codes = (
            column.cat.categories.to_series(),
            pa.array(column.cat.codes, mask=column.isna().to_numpy()),
        )
        return pa.DictionaryArray.from_arrays(codes, _from_pandas(values)[0]), None
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        if column.dtype.kind in "biufmM" or infer_dtype(column) in _ALIKE:
            cells = pa.array(column, from_pandas=True)
            if pa.types.is_timestamp(cells.type):
                with contextlib.suppress(pa.ArrowInvalid):  # Its text then lacks ".000000".
                    return cells.cast(pa.timestamp("s", cells.type.tz)), None
            return cells, None
    texts, numbers = _from_objects(column)
    return texts, None if np.isnan(numbers).all() else numbers


def _columns(frame: Any) -> tuple[list[Any], list[tuple[Any, Array | None]]]:
    if hasattr(frame, "iloc"):
        return list(frame.columns), [_from_pandas(column) for _, column in frame.items()]
    table = frame.to_arrow() if hasattr(frame, "to_arrow") else frame
    return table.column_names, [(column, None) for column in table.columns]


def read_frame(
    name: str, frame: Any, options: ReadOptions, training: TrainingSchema | None
) -> Cells:
    """Read it as a Parquet file of the same columns, but keep its categories and booleans."""
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        import pandas as pd

        frame = pd.DataFrame(frame, copy=False)
    known = isinstance(frame, pa.Table) or hasattr(frame, "iloc") or hasattr(frame, "to_arrow")
    if not known or len(frame.shape) != 2:
        raise TypeError(
            "the data must be a path, a data frame of pandas or Polars, or an array of two "
            f"dimensions, not this {type(frame).__name__}."
        )
    if 0 in frame.shape:
        raise ValueError(f"{name} has no {'columns' if len(frame) else 'rows'}.")
    check_memory(name, BYTES_PER_CELL * frame.shape[0] * frame.shape[1])
    labels, pairs = _columns(frame)
    columns = [
        own if isinstance(own, pa.ChunkedArray) else pa.chunked_array([own]) for own, _ in pairs
    ]
    mixed = {place: numbers for place, (_, numbers) in enumerate(pairs) if numbers is not None}
    names = [" ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels]
    cells = from_columns(names, columns, mixed, options, training)
    cells.numbered = not has_names(labels)
    cells.integer_labels = {x for x in labels if isinstance(x, int)}
    for place, column in enumerate(columns):
        if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
            cells.declared[place] = "boolean" if column.type == pa.bool_() else "nominal"
    return cells
