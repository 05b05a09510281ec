"""Screens a few queries against long rows in one pass, in tasks that divide the rows.

Tasks that divide the queries would be few, and each would read all the rows from memory.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import HEIGHT, dot_tile, pack, row_starts, six
from fastclf.neighbors._search.loops.build_index import Centring, move_row
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, Panels

#: The slots in one task.
SLOTS = 4 * simd.MAX_WIDTH


@parallel
def screen_rows(
    task: int, panels: Panels, centring: Centring, queries: EmbeddedRows, shrink: float, out: Array
) -> None:
    """Write the tile's value for each query and slot. Panels without values are packed here."""
    (X, values, norms, rows, _), (_, embedded, squares) = panels, queries
    (n_queries, d), width, packed = embedded.shape, simd.width(values), len(values) > 0
    starts, room = np.empty(width, np.int64), 0 if packed else simd.padded(d) * width
    moved = simd.scratch(room, values)
    if not packed:
        values, norms = simd.scratch(room, values), simd.scratch(width, values)
    for slot in range(task * SLOTS, min(len(rows), (task + 1) * SLOTS), width):
        if not packed:
            for lane in range(width):
                starts[lane] = lane * d
                norms[lane] = move_row(X, rows[slot + lane], centring, moved, lane * d)
            pack(moved, starts, d, values, 0)
        at = slot * packed
        theirs = simd.load(norms, at)
        for first in range(0, n_queries, HEIGHT):
            dots = dot_tile(embedded, row_starts(six(first, n_queries), d), d, values, at * d)
            for r in range(HEIGHT):
                query = min(first + r, n_queries - 1)
                found = simd.fma(dots[r], -2.0, (theirs + squares[query]) * shrink)
                simd.store(out, query * len(rows) + slot, found)
