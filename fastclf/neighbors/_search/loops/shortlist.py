"""The rows with the least values on the screen, kept in order by vector operations.

A heap mispredicts a branch at every level, and each row that enters one has to be measured. Most
leave again. A shortlist takes a row with one minimum and one maximum for each vector of entries,
and only those that are still on it at the end are measured.

An entry is one float64: a float32 value, with the row in the 29 bits that float32 lacks.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline

#: The rows that an entry can number.
MAX_ROWS = 1 << 29
#: Values are clipped to this range, where they are ordinary positive float32 numbers.
LEAST, MOST = 2.0**-120, 2.0**120
_SHORT = 64  # Entries that cost less to rewrite than a branch does to mispredict.


@inline
def capacity(ranked: int) -> int:
    """Return the entries for `ranked` rows and some near ties, in whole vectors of any host."""
    return (ranked + ranked // 8 + 18) // 16 * 16 if ranked else 0


@inline
def insert(entries: Array, start: int, size: int, value: float, row: int) -> None:
    """Put a row in its place, and drop the last. A zero must stand just before `start`."""
    clipped = np.float64(min(max(value, LEAST), MOST))
    entry = np.int64(clipped.view(np.int64) | row).view(np.float64)
    for at in range(start + size - simd.width(entries), start - 1, -simd.width(entries)):
        moved = simd.maximum(simd.load(entries, at - 1), entry)
        simd.store(entries, at, simd.minimum(moved, simd.load(entries, at)))
        if size > _SHORT and simd.item(entries, at - 1) < entry:
            return


@inline
def row_of(entry: float) -> int:
    """Return the row in an entry. As a number, the entry is its value to a float32's rounding."""
    return int(np.float64(entry).view(np.int64) & (MAX_ROWS - 1))
