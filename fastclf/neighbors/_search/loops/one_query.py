"""All the steps of an approximate search in one call: between them, Python took most of the time.

They are the steps that a batch takes, so a query gets the same answer alone as among others.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf.neighbors._search.loops.build_index import Centring, move_row, project_range
from fastclf.neighbors._search.loops.cells import Centres, rank_range
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows, Panels, ScanState, Screen
from fastclf.neighbors._search.loops.distance import Metric
from fastclf.neighbors._search.loops.heap import VACANT, Heaps, NeighborTable
from fastclf.neighbors._search.loops.traversal import scan_cells

#: The cosine that two rows' remainders are taken to have, where they are projected.
ALIGNMENT = 0.7


class PackedFile(NamedTuple):
    """An inverted file, as compiled code reads it."""

    metric: Metric
    centring: Centring
    axes: Array  #: The packed basis of a projection, or nothing.
    centres: Centres
    panels: Panels
    edges: Array  #: The first slot of each cell, and last where the slots end.


@jit
def answer(file: PackedFile, screen: Screen, Q: Array, n_cells: int, out: NeighborTable) -> bool:
    """Fill a table of one line, and say whether the query's cells had rows enough."""
    depth, k = len(file.centres.panels) // len(file.centres.offsets), out.rows.shape[1]
    embedded, norms = np.empty((1, depth), np.float32), np.empty(1, np.float32)
    if len(file.axes):
        project_range(Q, file.centring, file.axes, embedded, norms, 0, 1)
    else:
        norms[0] = move_row(Q, 0, file.centring, embedded, 0)
    cells = np.empty((1, n_cells), np.int64)
    rank_range(file.centres, embedded, cells, 0, 1)
    if len(file.axes):
        embedded[0, depth - 1] *= np.float32(ALIGNMENT)
    starts, alarms, queries = np.empty(2, np.int64), np.empty(1, np.int64), np.empty(1, np.int64)
    heaps = Heaps(starts, np.empty(k), np.empty(k, np.int64), np.empty(0, np.int64), False)
    starts[0], starts[1], alarms[0], queries[0] = 0, k, 0, 0
    for at in range(k):
        heaps.distances[at], heaps.rows[at] = math.inf, VACANT
    points = EmbeddedRows(Q, embedded, norms)
    search = ScanState(file.metric, screen, file.panels, points, heaps, alarms)
    scan_cells(search, file.edges, cells, queries)
    for at in range(k):  # A shortlist leaves its heap in descending order.
        out.distances[0, at], out.rows[0, at] = heaps.distances[k - 1 - at], heaps.rows[k - 1 - at]
    return bool(heaps.rows[0] != VACANT)
