"""Compiled loops that read a split's neighbours off the table of neighbours among all rows."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.heap import NeighborTable

CHUNK = 256


class SharedTable(NamedTuple):
    """The table, and the line of it that belongs to each row."""

    table: NeighborTable
    lines: Array


@parallel
def drop_held_out(
    task: int, source: SharedTable, test: Array, starts: Array, edges: Array, out: NeighborTable
) -> None:
    """Keep the neighbours that are not held out too, for a range of splits from `edges`.

    Line i of `out` is for ``test[starts[0] + i]``. Its last row is -1 if too few survive.
    """
    (distances, rows), width, k = source.table, source.table.rows.shape[1], out.rows.shape[1]
    held_by = np.empty(len(source.lines), np.int64)
    for row in range(len(held_by)):
        held_by[row] = -1
    for split in range(edges[task], edges[task + 1]):
        for entry in range(starts[split], starts[split + 1]):
            held_by[test[entry]] = split
        for entry in range(starts[split], starts[split + 1]):
            at, line, found = source.lines[test[entry]] * width, entry - starts[0], 0
            stop = at + width
            while found < k and at < stop:
                row = simd.item(rows, at)
                out.rows[line, found], out.distances[line, found] = row, simd.item(distances, at)
                at, found = at + 1, found + (simd.item(held_by, row) != split)
            if found < k:
                out.rows[line, k - 1] = -1


@parallel
def keep_listed(
    task: int, source: SharedTable, test: Array, places: Array, starts: Array, out: NeighborTable
) -> None:
    """Keep the neighbours that are on one list of training rows, with ties in the list's order.

    Row r stands at ``places[starts[r]:starts[r + 1]]`` of the list, and `out` receives such
    places. A line's last is -1 if too few survive, or if a tie may go on past the table's end.
    """
    (distances, rows), width, k = source.table, source.table.rows.shape[1], out.rows.shape[1]
    for entry in range(task * CHUNK, min(len(test), (task + 1) * CHUNK)):
        line, found, column = source.lines[test[entry]], 0, 0
        near, kept = out.distances[entry], out.rows[entry]
        while column < width and (found < k or distances[line, column] == near[k - 1]):
            distance, row = distances[line, column], rows[line, column]
            for place in places[starts[row] : starts[row + 1]]:
                at = found
                while at > 0 and near[at - 1] == distance and kept[at - 1] > place:
                    if at < k:
                        near[at], kept[at] = distance, kept[at - 1]
                    at -= 1
                if at < k:
                    near[at], kept[at] = distance, place
                found = min(found + 1, k)
            column += 1
        if column == width < len(source.lines):
            kept[k - 1] = -1
