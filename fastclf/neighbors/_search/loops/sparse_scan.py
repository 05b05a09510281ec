"""The scan of CSR rows: a panel of queries stays put, and the training rows stream past it."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.panels import Panel, Sparse, fill_panel, new_panel
from fastclf.neighbors._search.loops.distance import (
    COSINE,
    EUCLIDEAN,
    MANHATTAN,
    Metric,
    RowPair,
    distance,
)
from fastclf.neighbors._search.loops.heap import Heaps, bound, offer


class ScreenedCsr(NamedTuple):
    """CSR rows as given, and as the screen sees them.

    The screen's norms are reduced by the allowance for rounding, and NaN where they are too large
    to trust. They are squared, except for the Manhattan metric. An overlap of m terms is off by at
    most ``m * 2^-53`` of the two norms, so an allowance of 1e-9 covers rows of millions of values.
    """

    given: Csr
    screened: Sparse


@inline
def _merge(a: Csr, row: int, b: Csr, other: int, left: Array, right: Array) -> int:
    """Spell out two rows on the features that either stores, and return how many those are."""
    i, j, count = a.indptr[row], b.indptr[other], 0
    a_stop, b_stop = a.indptr[row + 1], b.indptr[other + 1]
    while i < a_stop and j < b_stop:
        gap = simd.item(a.indices, i) - simd.item(b.indices, j)
        left[np.uint64(count)] = simd.item(a.data, i) * (gap <= 0)
        right[np.uint64(count)] = simd.item(b.data, j) * (gap >= 0)
        i, j, count = i + (gap <= 0), j + (gap >= 0), count + 1
    for at in range(i, a_stop):
        left[count], right[count], count = a.data[at], 0.0, count + 1
    for at in range(j, b_stop):
        left[count], right[count], count = 0.0, b.data[at], count + 1
    return count


@inline
def _overlap(kind: int, csr: Csr, row: int, panel: Panel) -> Any:
    """Return how much less than the sum of their norms a row is from each query."""
    sums = simd.full(panel.values, 0.0)
    for at in range(csr.indptr[row], csr.indptr[row + 1]):
        column = simd.load(panel.values, simd.item(panel.slots, simd.item(csr.indices, at)))
        value = simd.item(csr.data, at)
        if kind == MANHATTAN:
            sums += abs(column) + abs(value) - abs(column - value)
        else:
            sums = simd.fma(column, value + value, sums)
    return sums


@inline
def _limit(kind: int, reach: float) -> float:
    return 1e-280 + reach * (reach if kind == EUCLIDEAN else 2.0 if kind == COSINE else 1.0)


@parallel
def scan_sparse(task: int, metric: Metric, X: ScreenedCsr, Q: ScreenedCsr, heaps: Heaps) -> None:
    """Search for one vector's width of queries."""
    width = simd.width(Q.screened.norms)
    first, origin = task * width, 0 * task  # A literal 0 would compile `distance` again.
    count = min(width, len(Q.screened.norms) - first)
    panel, queries, limits = new_panel(Q.screened), np.empty(width, np.int64), np.empty(width)
    for lane in range(width):
        queries[lane] = first + min(lane, count - 1)
        limits[lane] = _limit(metric.kind, bound(heaps, queries[lane]))
    fill_panel(Q.screened, queries, panel)
    room = X.screened.longest + Q.screened.longest
    left, right, norms = np.empty(room), np.empty(room), simd.load(Q.screened.norms, first, count)
    for row in range(len(X.screened.norms)):
        values = norms + X.screened.norms[row] - _overlap(metric.kind, X.screened.csr, row, panel)
        hits = simd.bits(~(values > simd.load(limits, 0))) & ((1 << count) - 1)
        while hits:
            lane = simd.lowest_bit(hits)
            hits &= hits - 1
            length = _merge(Q.given, first + lane, X.given, row, left, right)
            found = distance(metric, RowPair(left, origin, right, origin, length), math.inf)
            if offer(heaps, first + lane, found, row):
                limits[lane] = _limit(metric.kind, bound(heaps, first + lane))
