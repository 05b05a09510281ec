"""Texts of up to seven bytes as integers, which are far quicker to hash and to compare."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fastclf._core.arrays import Array
from fastclf._tables.reader.numbers import as_arrow, buffers
from fastclf._tables.reader.short_text_loop import LONGEST, pack

_FEWEST = 1000  # Fewer texts do not repay the calls.


def _unpack(keys: Array) -> Any:
    letters = keys.astype("<i8").view(np.uint8).reshape(-1, 8)
    lengths = letters[:, LONGEST]
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64)).astype(np.int32)
    return as_arrow(letters[np.arange(8) < lengths[:, None]], offsets)


def factorize_short(column: Any) -> tuple[Any, Array] | None:
    """Return the different texts and each row's code, or None unless they are many and short."""
    if len(column) < _FEWEST or column.type != pa.string() or column.null_count:
        return None
    keys, top = np.empty(len(column), np.int64), 0
    for chunk in filter(len, column.chunks):
        if not pack(*buffers(chunk), keys[top : (top := top + len(chunk))]):
            return None
    codes, different = pd.factorize(keys, size_hint=_FEWEST)
    return _unpack(different), codes.astype(np.int32)
