"""The Canberra, Bray-Curtis and Jaccard distances, which are ratios and so have no embedding.

A vector of rows is measured at once, in float64 and in the order of the features. Each term grows
as a value moves away from the query's, so the same sums over a box bound the rows in it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import pack
from fastclf.neighbors._search.loops.heap import Heaps, bound, offer

#: `JACCARD` takes rows of zeros and ones.
CANBERRA, BRAYCURTIS, JACCARD = range(3)
#: The queries in one task, which share the packing of long rows.
BLOCK = 8


class Leaves(NamedTuple):
    """Ranges of the rows in some order, and the box round each."""

    X: Array
    order: Array
    edges: Array
    #: The least and the greatest value of each feature in each leaf, as (2, features, leaves), with
    #: the leaves padded to whole vectors. Without features, no leaf is skipped.
    boxes: Array


@inline
def _add(kind: int, x: float, nearest: Any, farthest: Any, above: Any, below: Any) -> Any:
    """Add one feature to the sums above and below the line. `farthest` is the largest |x + z|."""
    gap = abs(nearest - x)
    if kind == CANBERRA:
        return above + gap / simd.where(gap > 0.0, abs(nearest) + abs(x), 1.0), below
    return above + gap, below + farthest


@inline
def _ratio(kind: int, above: Any, below: Any) -> Any:
    if kind == CANBERRA:
        return above
    return simd.where(
        above == 0.0, 0.0, above / ((above + below) / 2.0 if kind == JACCARD else below)
    )


@inline
def _bound_leaves(kind: int, boxes: Array, Q: Array, query: int, out: Array, at: int) -> None:
    """Write a lower bound on the query's distance from each leaf."""
    _, depth, n_leaves = boxes.shape
    for leaf in range(0, n_leaves, simd.width(boxes)):
        above = below = simd.full(boxes, 0.0)
        for f in range(depth):
            x, low = Q[query, f], simd.load(boxes, f * n_leaves + leaf)
            high = simd.load(boxes, (depth + f) * n_leaves + leaf)
            nearest = simd.minimum(simd.maximum(low, x), high)
            farthest = simd.maximum(abs(low + x), abs(high + x))
            above, below = _add(kind, x, nearest, farthest, above, below)
        simd.store(out, at + leaf, simd.maximum(_ratio(kind, above, below) * (1 - 1e-12), 0.0))


@inline
def _measure(kind: int, Q: Array, query: int, panel: Array) -> Any:
    above = below = simd.widen(simd.full(panel, 0.0))
    for f in range(Q.shape[1]):
        x = simd.item(Q, query * Q.shape[1] + f)
        z = simd.widen(simd.load(panel, f * simd.width(panel)))
        above, below = _add(kind, x, z, abs(z + x), above, below)
    return _ratio(kind, above, below)


@inline
def _scan_leaf(
    kind: int, leaves: Leaves, leaf: int, Q: Array, queries: Array, heaps: Heaps, work: tuple
) -> bool:
    """Offer some queries the rows of a leaf, and say whether any distance was NaN."""
    (X, order, edges, _), (panel, starts), failed = leaves, work, False
    d, width, stop = X.shape[1], simd.width(X), edges[leaf + 1]
    for first in range(edges[leaf], stop, width):
        for lane in range(width):
            starts[lane] = simd.item(order, min(first + lane, stop - 1)) * d
        pack(X, starts, d, panel, 0)
        for query in queries:
            found = _measure(kind, Q, query, panel)
            hits = simd.bits(~(found > bound(heaps, query))) & (1 << min(width, stop - first)) - 1
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                failed |= math.isnan(simd.lane(found, lane))
                offer(heaps, query, simd.lane(found, lane), order[first + lane])
    return failed


@parallel
def scan_ratios(
    task: int, kind: int, leaves: Leaves, Q: Array, heaps: Heaps, failed: Array
) -> None:
    """Search for a block of queries: each in its nearest leaf, and then in those within reach."""
    X, n_leaves, stride = leaves.X, len(leaves.edges) - 1, leaves.boxes.shape[2]
    first, count = task * BLOCK, min(BLOCK, len(Q) - task * BLOCK)
    work = (
        simd.scratch(simd.padded(X.shape[1]) * simd.width(X), X),
        np.empty(simd.width(X), np.int64),
    )
    lows, homes, active = (
        np.empty(count * stride),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    for i in range(count):
        _bound_leaves(kind, leaves.boxes, Q, first + i, lows, i * stride)
        homes[i] = 0
        for leaf in range(n_leaves):
            if lows[i * stride + leaf] < lows[i * stride + homes[i]]:
                homes[i] = leaf
    for step in range(2 * n_leaves):
        leaf, n_active = step - n_leaves * (step >= n_leaves), 0
        for i in range(count):
            due = (homes[i] == leaf) == (step < n_leaves)
            active[n_active] = first + i
            n_active += due and simd.item(lows, i * stride + leaf) <= bound(heaps, first + i)
        if n_active:
            failed[task] |= _scan_leaf(kind, leaves, leaf, Q, active[:n_active], heaps, work)
