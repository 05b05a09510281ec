"""Fills tables of squared distances or dot products, and finds what ``gamma="scale"`` is."""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import LINEAR, Kernel, kernel_block
from fastclf._pairwise.panels import Dense, Sparse
from fastclf.svm._cv.loops.sources import FromTables
from fastclf.svm._smo.dual_problem import IndexLists

#: The side of the square that one task fills. Its sums and its rows stay in the second-level cache.
SIDE = 192
_FEATURES = 128  # Of dense rows, scaled at a time.
_STRIP = 32  # Columns at a time in a square on the diagonal, of which only a triangle is computed.
_FAR = 1e30  # The largest distance that is stored, which float32 holds. Its kernel value is 0.


class ScaledRows(NamedTuple):
    """Dense rows. Table t sees them as ``(X - shift[t]) * scale[t]``, with t taken cyclically."""

    X: Array
    shift: Array
    scale: Array


class TableLayout(NamedTuple):
    """Each table has a column for each of its rows, and a line for the first `heights` of them."""

    rows: IndexLists
    heights: Array
    offsets: Array
    strides: Array
    factors: Array  #: What its values are multiplied by, to bring them into float32's range.


@subroutine
def _square(
    kernel: Kernel, source: Dense | Sparse, rows: Array, columns: Array, diagonal: bool, out: Array
) -> None:
    starts, step = np.empty(len(rows), np.int64), _STRIP if diagonal else SIDE
    for j in range(0, len(columns), step):
        stop = min(j + step, len(rows))
        for i in range(stop):
            starts[i] = i * SIDE + j
        kernel_block(kernel, source, rows[:stop], source, columns[j : j + step], out, starts[:stop])


@inline
def _scale(source: ScaledRows, table: int, rows: Array, first: int, out: Array, top: int) -> None:
    (X, shift, scale), depth = source, out.shape[1]
    at = table % len(shift) * X.shape[1] + first
    for i in range(len(rows)):
        start = rows[i] * X.shape[1] + first
        for j in range(0, depth, simd.width(X)):
            left = depth - j
            moved = simd.load(X, start + j, left) - simd.load(shift, at + j, left)
            simd.store(out, (top + i) * depth + j, moved * simd.load(scale, at + j, left), left)


@subroutine
def _of_dense(
    source: ScaledRows, table: int, rows: Array, columns: Array, diagonal: bool, distances: bool
) -> Array:
    d, top = source.X.shape[1], 0 if diagonal else len(columns)
    numbers, norms = np.empty(2 * SIDE, np.int64), np.empty(2 * SIDE)
    for i in range(len(numbers)):
        numbers[i], norms[i] = i, 0.0
    total = part = simd.scratch(len(rows) * SIDE, norms)
    for first in range(0, d, _FEATURES):
        if first == _FEATURES:
            part = simd.scratch(len(total), norms)
        scaled = np.empty((max(len(columns), top + len(rows)), min(_FEATURES, d - first)))
        _scale(source, table, columns, first, scaled, 0)
        _scale(source, table, rows[: len(rows) * (not diagonal)], first, scaled, top)
        kernel, lines = Kernel(LINEAR, 1.0, 0.0, 1, distances), numbers[top : top + len(rows)]
        _square(kernel, Dense(norms, scaled), lines, numbers[: len(columns)], diagonal, part)
        for i in range(len(rows) if first else 0):
            for at in range(
                i * SIDE + diagonal * (i - i % _STRIP), (i + 1) * SIDE, simd.width(part)
            ):
                simd.store(total, at, simd.load(total, at) + simd.load(part, at))
    return total


@subroutine
def _of_sparse(
    source: Sparse, table: int, rows: Array, columns: Array, diagonal: bool, distances: bool
) -> Array:
    out = np.empty(len(rows) * SIDE)
    _square(Kernel(LINEAR, 1.0, 0.0, 1, table < 0), source, rows, columns, diagonal, out)
    for i in range(len(rows) if distances else 0):
        for j in range(i * diagonal, len(columns)):
            norms = simd.item(source.norms, rows[i]) + simd.item(source.norms, columns[j])
            out[np.uint64(i * SIDE + j)] = max(norms - 2 * simd.item(out, i * SIDE + j), 0.0)
    return out


_values = by_class({ScaledRows: _of_dense, Sparse: _of_sparse})


@inline
def _store(
    tables: FromTables, at: int, values: Array, first: int, count: int, factor: float
) -> None:
    for j in range(0, count, simd.width(values)):
        value, left = simd.load(values, first + j, count - j) * factor, count - j
        value = simd.minimum(value, _FAR) if tables.kernel.distances else value
        simd.store(tables.high, at + j, value, left)
        if len(tables.low):
            simd.store(
                tables.low, at + j, value - simd.load_like(value, tables.high, at + j, left), left
            )


@parallel
def fill(
    task: int, squares: Array, source: ScaledRows | Sparse, layout: TableLayout, tables: FromTables
) -> None:
    """Fill the square ``(table, top, left)``, where ``top <= left``, and its mirror image."""
    table, top, left = squares[task, 0], squares[task, 1], squares[task, 2]
    members = layout.rows.items[layout.rows.begin[table] : layout.rows.end[table]]
    height, offset, stride = layout.heights[table], layout.offsets[table], layout.strides[table]
    rows, columns = members[top : min(top + SIDE, height)], members[left : left + SIDE]
    values = _values(source, table, rows, columns, top == left, tables.kernel.distances)
    line, factor = np.empty(SIDE), layout.factors[table]
    for i in range(len(rows)):
        skip = i if top == left else 0
        at = offset + (top + i) * stride + left + skip
        _store(tables, at, values, i * SIDE + skip, len(columns) - skip, factor)
    for j in range(min(len(columns), height - left)):
        count = j if top == left else len(rows)
        for i in range(count):
            line[i] = simd.item(values, i * SIDE + j)
        _store(tables, offset + (left + j) * stride + top, line, 0, count, factor)


@parallel
def variances(split: int, source: ScaledRows, rows: IndexLists, weights: Array, out: Array) -> None:
    """Find the variance of all the values of a split's training rows, as the split sees them."""
    (X, shift, scale), d = source, source.X.shape[1]
    at, mean = split % len(shift) * d, 0.0
    for _ in range(2):  # The second pass is about the first one's mean.
        first = second = simd.full(X, 0.0)
        mass = 0.0
        for i in range(rows.begin[split], rows.end[split]):
            mass += weights[i]
            for j in range(0, d if weights[i] else 0, simd.width(X)):
                moved = simd.load(X, rows.items[i] * d + j, d - j) - simd.load(shift, at + j, d - j)
                value = moved * simd.load(scale, at + j, d - j) - mean
                value = simd.where(simd.lane_numbers(X) < d - j, value, 0.0)
                first, second = (
                    simd.fma(value, weights[i], first),
                    simd.fma(value * weights[i], value, second),
                )
        step = simd.total(first) / (mass * d)
        out[split], mean = simd.total(second) / (mass * d) - step * step, mean + step
        if step * step < out[split]:  # Nothing has cancelled.
            return
