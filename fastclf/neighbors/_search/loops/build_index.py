"""Compiled loops that embed rows, partition them and pack them into panels."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.tile import HEIGHT, dot_tile, pack, row_starts, six
from fastclf.neighbors._search.loops.distance import HUGE, TINY, row_mean

CHUNK = 40 * HEIGHT
#: Projections add up this many features at a time, which keeps their rounding error small.
BLOCK = 64
_CLAMP = 1e12  # Clamping brings no two rows further apart, and keeps squares within float32.
_SAMPLE = 32


class Centring(NamedTuple):
    """The origin and the unit of an embedding."""

    centre: Array
    scale: float
    unit_rows: bool  #: Whether each row is first brought to length 1.
    own_mean: bool  #: Whether each row loses its own mean even before that.


@inline
def _load(like: Array, X: Array, at: int, count: int, mean: float) -> Any:
    """Return up to `count` values less their row's mean, and then zeros."""
    values = simd.load_like(like, X, at, count)
    return simd.where(simd.lane_numbers(values) < count, values - mean, 0.0) if mean else values


@inline
def _to_unit(X: Array, row: int, mean: float, like: Array) -> tuple[float, float]:
    """Return two factors that give a row of any magnitude length 1. Their product may overflow."""
    d, first = X.shape[1], 1.0
    while True:
        squares = simd.full(like, 0.0)
        for f in range(0, d, simd.width(like)):
            values = _load(like, X, row * d + f, d - f, mean) * first
            squares = simd.fma(values, values, squares)
        total = simd.total(squares)
        if first != 1 or TINY < total < HUGE:
            return first, 1 / math.sqrt(total) if total > 0 else 0.0
        first = 2.0**600 if total <= TINY else 2.0**-600


@inline
def move_row(X: Array, row: int, centring: Centring, out: Array, at: int) -> float:
    """Write one row centred and scaled, and return its squared norm."""
    (centre, scale, unit_rows, own_mean), d = centring, X.shape[1]
    mean = row_mean(X, row * d, d) if own_mean else 0.0
    first, second = _to_unit(X, row, mean, centre) if unit_rows else (1.0, 1.0)
    squares, width = simd.full(centre, 0.0), simd.width(centre)
    for f in range(0, d, width):
        values = _load(centre, X, row * d + f, d - f, mean) * first * second
        moved = (values - simd.load(centre, f, d - f)) * scale
        moved = simd.maximum(simd.minimum(moved, _CLAMP), -_CLAMP)
        if f + width <= d:  # Some processors are slow to store part of a vector.
            simd.store(out, at + f, moved)
        else:
            simd.store(out, at + f, moved, d - f)
        squares = simd.fma(moved, moved, squares)
    return simd.total(squares)


@parallel
def move_rows(task: int, X: Array, centring: Centring, out: Array, norms: Array) -> None:
    """Embed rows by centring and scaling them."""
    for row in range(task * CHUNK, min(len(X), (task + 1) * CHUNK)):
        norms[row] = move_row(X, row, centring, out, row * X.shape[1])


@inline
def _project_six(moved: Array, count: int, d: int, basis: Array, m: int, sums: Array) -> None:
    width, (r0, r1, r2, r3, r4, r5) = simd.width(basis), row_starts(six(0, count), d)
    for axis in range(0, m, width):
        s0 = s1 = s2 = s3 = s4 = s5 = simd.full(basis, 0.0)
        for f in range(0, d, BLOCK):
            starts = (r0 + f, r1 + f, r2 + f, r3 + f, r4 + f, r5 + f)
            t = dot_tile(moved, starts, min(BLOCK, d - f), basis, axis * d + f * width)
            s0, s1, s2, s3, s4, s5 = (
                s0 + t[0],
                s1 + t[1],
                s2 + t[2],
                s3 + t[3],
                s4 + t[4],
                s5 + t[5],
            )
        simd.store(sums, axis, s0)
        simd.store(sums, axis + m, s1)
        simd.store(sums, axis + 2 * m, s2)
        simd.store(sums, axis + 3 * m, s3)
        simd.store(sums, axis + 4 * m, s4)
        simd.store(sums, axis + 5 * m, s5)


@subroutine
def project_range(
    X: Array, centring: Centring, basis: Array, out: Array, norms: Array, start: int, stop: int
) -> None:
    """Embed rows by their coordinates in a packed basis, and last the length of what is left."""
    d, m = X.shape[1], out.shape[1]
    moved, sums = simd.scratch(HEIGHT * d, out), simd.scratch(HEIGHT * m, out)
    for first in range(start, stop, HEIGHT):
        count = min(HEIGHT, stop - first)
        for r in range(count):
            norms[first + r] = move_row(X, first + r, centring, moved, r * d)
        _project_six(moved, count, d, basis, m, sums)
        for r in range(count):
            squares = simd.widen(simd.full(out, 0.0))
            for axis in range(0, m, simd.width(out)):
                coordinates = simd.load(sums, r * m + axis)
                simd.store(out, (first + r) * m + axis, coordinates)
                squares = simd.fma(simd.widen(coordinates), simd.widen(coordinates), squares)
            out[first + r, m - 1] = math.sqrt(max(norms[first + r] - simd.total(squares), 0.0))


@parallel
def project_rows(
    task: int, X: Array, centring: Centring, basis: Array, out: Array, norms: Array
) -> None:
    """Do as `project_range`, for all the rows."""
    project_range(X, centring, basis, out, norms, task * CHUNK, min(len(X), (task + 1) * CHUNK))


@inline
def _widest(embedded: Array, rows: Array) -> tuple[int, float]:
    """Return the feature that varies most over a sample of the rows, and its mean."""
    depth, count = embedded.shape[1], min(len(rows), _SAMPLE + len(rows) // 64)
    step, feature, cut, most = len(rows) // count, 0, 0.0, -1.0
    for f in range(0, depth, simd.width(embedded)):
        origin = simd.load(embedded, rows[0] * depth + f, depth - f)
        sums = squares = simd.full(embedded, 0.0)
        for i in range(count):
            offset = simd.load(embedded, simd.item(rows, i * step) * depth + f, depth - f) - origin
            sums, squares = sums + offset, simd.fma(offset, offset, squares)
        spread = squares - sums * sums / count
        if simd.largest(spread) > most:
            most = simd.largest(spread)
            lane = simd.lowest_bit(simd.bits(spread == most))
            feature, cut = min(f + lane, depth - 1), simd.lane(origin + sums / count, lane)
    return feature, cut


@parallel
def split_nodes(
    task: int, embedded: Array, order: Array, spare: Array, nodes: Array, cuts: Array
) -> None:
    """Partition one node's rows, keeping their order on each side.

    A line of `nodes` gives the start and the stop, and receives the middle and the feature. Cutting
    at the mean, not the median, separates the two values of a flag, however rare one of them is.
    """
    start, stop, depth = nodes[task, 0], nodes[task, 1], embedded.shape[1]
    feature, cut = _widest(embedded, order[start:stop])
    for at in range(start, stop):  # In a loop of their own, the cache misses overlap.
        spare[np.uint64(at)] = simd.item(embedded, simd.item(order, at) * depth + feature) > cut
    middle = moved = start
    for at in range(start, stop):
        row, above = simd.item(order, at), simd.item(spare, at)
        order[np.uint64(middle)] = spare[np.uint64(moved)] = row
        middle, moved = middle + 1 - above, moved + above
    for at in range(start, moved):
        order[np.uint64(middle + at - start)] = simd.item(spare, at)
    nodes[task, 2] = middle if start < middle < stop else (start + stop) // 2
    nodes[task, 3], cuts[task] = feature, cut


@inline
def _equal(X: Array, a: int, b: int) -> bool:
    f = 0
    while f < X.shape[1] and X[a, f] == X[b, f]:
        f += 1
    return f == X.shape[1]


@inline
def _mark_twins(X: Array, rows: Array, norms: Array, twins: Array, slot: int, count: int) -> None:
    lengths = simd.load(norms, slot)
    for lane in range(simd.width(norms)):
        first = simd.lowest_bit(simd.bits(lengths == norms[slot + lane]))
        if first < lane < count and _equal(X, rows[slot + first], rows[slot + lane]):
            twins[slot + lane] = first
        else:
            twins[slot + lane] = lane if lane < count else -1


@parallel
def pack_panels(
    task: int, points: tuple, centring: Centring, order: Array, spans: Array, panels: tuple
) -> None:
    """Fill 8 panels. A line of `spans` is a panel's range of `order`; padding repeats its end.

    Points that have no embedded rows are moved here, so that no second copy of them all is held.
    """
    (X, embedded, squares), (_, values, norms, rows, twins) = points, panels
    depth, width = embedded.shape[1], simd.width(embedded)
    square, starts = simd.scratch(simd.padded(depth) * width, values), np.empty(width, np.int64)
    source = embedded if len(embedded) else np.empty((width, depth), embedded.dtype)
    for panel in range(8 * task, min(len(spans), 8 * task + 8)):
        slot, start, stop = panel * width, spans[panel, 0], spans[panel, 1]
        for lane in range(width):
            row = rows[slot + lane] = order[min(start + lane, stop - 1)]
            if len(embedded):
                norms[slot + lane], starts[lane] = squares[row], row * depth
            else:
                norms[slot + lane] = move_row(X, row, centring, source, lane * depth)
                starts[lane] = lane * depth
        pack(source, starts, depth, square, 0)
        for at in range(0, depth * width, width):
            simd.store(values, slot * depth + at, simd.load(square, at))
        _mark_twins(X, rows, norms, twins, slot, stop - start)


@parallel
def box_leaves(task: int, values: Array, tree: tuple) -> None:
    """Find the bounding box of one node, if it is a leaf."""
    left, _, _, _, starts, stops, boxes = tree
    depth, width = boxes.shape[2], simd.width(values)
    for f in range(0 if left[task] else depth):
        low = high = simd.load(values, starts[task] * depth + f * width)
        for slot in range(starts[task] + width, stops[task], width):
            column = simd.load(values, slot * depth + f * width)
            low, high = simd.minimum(low, column), simd.maximum(high, column)
        boxes[task, 0, f], boxes[task, 1, f] = simd.smallest(low), simd.largest(high)


@jit
def box_parents(left: Array, boxes: Array) -> None:
    """Give every other node the box round its children, which come after it."""
    for node in range(len(left) - 1, -1, -1):
        child = left[node]
        for f in range(boxes.shape[2] if child else 0):
            boxes[node, 0, f] = min(boxes[child, 0, f], boxes[child + 1, 0, f])
            boxes[node, 1, f] = max(boxes[child, 1, f], boxes[child + 1, 1, f])
