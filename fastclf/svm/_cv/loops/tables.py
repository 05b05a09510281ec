"""Fills tables of squared distances or dot products, and finds what ``gamma="scale"`` is."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import LINEAR, Kernel, kernel_block
from fastclf._pairwise.panels import Dense, Sparse
from fastclf._pairwise.tile import mirror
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
    #: Empty, and of the type in which products are summed. Only float64 can sum differences.
    like: Array


class TableLayout(NamedTuple):
    """Each table has a column for each of its rows, and a line for the first `heights` of them."""

    rows: IndexLists
    heights: Array
    offsets: Array
    strides: Array
    factors: Array  #: What its values are multiplied by, to bring them into float32's range.
    norms: Array  #: Output: the squared norm of each item of `rows`.


class _Square(NamedTuple):
    rows: Array
    columns: Array
    diagonal: bool


@subroutine
def _products(distances: bool, source: Dense | Sparse, square: _Square, out: Array) -> None:
    (rows, columns, diagonal), kernel = square, Kernel(LINEAR, 1.0, 0.0, 1, distances)
    starts, step = np.empty(len(rows), np.int64), _STRIP if diagonal else SIDE
    for j in range(0, len(columns), step):
        stop = min(j + step, len(rows))
        for i in range(stop):
            starts[i] = i * SIDE + j
        kernel_block(kernel, source, rows[:stop], source, columns[j : j + step], out, starts[:stop])


@inline
def _first_column(square: _Square, row: int) -> int:
    return square.diagonal * (row - row % _STRIP)


@inline
def _expand(products: Array, square: _Square, norms: Array) -> None:
    """Turn dot products into squared distances. `norms` has the columns' and then the rows'."""
    for i in range(len(square.rows)):
        for j in range(_first_column(square, i), len(square.columns), simd.width(products)):
            both = simd.load(norms, j) + norms[SIDE + i]
            value = simd.fma(simd.load(products, i * SIDE + j, len(square.columns) - j), -2.0, both)
            simd.store(products, i * SIDE + j, simd.maximum(0.0, value))


@inline
def _scale(source: ScaledRows, table: int, row: int, first: int, out: Array, line: int) -> float:
    """Write some features of a row, as a table sees it. Return the sum of their squares."""
    (X, shift, scale, _), depth, squares = source, out.shape[1], simd.full(source.X, 0.0)
    at, start = table % len(shift) * X.shape[1] + first, row * X.shape[1] + first
    for j in range(0, depth, simd.width(X)):
        left = depth - j
        value = simd.load(X, start + j, left) - simd.load(shift, at + j, left)
        value *= simd.load(scale, at + j, left)
        simd.store(out, line * depth + j, value, left)
        squares = simd.fma(value, value, squares)
    return float(simd.total(squares))


@subroutine
def _of_dense(
    source: ScaledRows, table: int, square: _Square, distances: bool, norms: Array
) -> Array:
    (rows, columns, diagonal), d, like = square, source.X.shape[1], source.like
    expands, top = distances and like.itemsize == 4, 0 if diagonal else len(columns)
    numbers, unused = np.empty(2 * SIDE, np.int64), np.empty(2 * SIDE, like.dtype)
    for i in range(len(numbers)):
        numbers[i], unused[i] = i, 0.0
    places = _Square(numbers[top : top + len(rows)], numbers[: len(columns)], diagonal)
    total, part = simd.scratch(len(rows) * SIDE, norms), simd.scratch(len(rows) * SIDE, like)
    for first in range(0, d, _FEATURES):
        shape = max(len(columns), top + len(rows)), min(_FEATURES, d - first)
        scaled = np.empty(shape, like.dtype)
        for i in range(shape[0]):
            is_row = i >= len(columns)
            row, place = (rows[i - top], SIDE + i - top) if is_row else (columns[i], i)
            norms[place] += _scale(source, table, row, first, scaled, i)
        _products(distances and not expands, Dense(unused, scaled), places, part)
        for i in range(len(rows)):
            for j in range(_first_column(square, i), len(columns), simd.width(total)):
                sums = simd.load(total, i * SIDE + j) if first else simd.full(total, 0.0)
                more = simd.load_like(sums, part, i * SIDE + j, len(columns) - j)
                simd.store(total, i * SIDE + j, sums + more)
    for i in range(len(rows) * diagonal):
        norms[SIDE + i] = norms[i]
    if expands:
        _expand(total, square, norms)
    return total


@subroutine
def _of_sparse(source: Sparse, table: int, square: _Square, distances: bool, norms: Array) -> Array:
    out = simd.scratch(len(square.rows) * SIDE, norms)
    for first, members in ((0, square.columns), (SIDE, square.rows)):
        for i in range(len(members)):
            norms[first + i] = source.norms[members[i]]
    _products(table < 0, source, square, out)
    if distances:
        _expand(out, square, norms)
    return out


_values = by_class({ScaledRows: _of_dense, Sparse: _of_sparse})


@inline
def _store(tables: FromTables, at: int, values: Any) -> None:
    values = simd.minimum(values, _FAR) if tables.kernel.distances else values
    simd.store(tables.high, at, values)
    if len(tables.low):
        simd.store(tables.low, at, values - simd.load_like(values, tables.high, at))


@parallel
def fill(
    task: int, squares: Array, source: ScaledRows | Sparse, layout: TableLayout, tables: FromTables
) -> None:
    """Fill the square ``(table, top, left)``, where ``top <= left``, and its mirror image.

    Whole vectors are written, so a table's lines and columns must both be padded.
    """
    table, top, left = squares[task, 0], squares[task, 1], squares[task, 2]
    begin, height = layout.rows.begin[table], layout.heights[table]
    members, stride = layout.rows.items[begin : layout.rows.end[table]], layout.strides[table]
    square = _Square(
        members[top : min(top + SIDE, height)], members[left : left + SIDE], top == left
    )
    n_rows, n_columns, norms = len(square.rows), len(square.columns), np.empty(2 * SIDE)
    for i in range(len(norms)):
        norms[i] = 0.0
    values = _values(source, table, square, tables.kernel.distances, norms)
    corner, image = (
        layout.offsets[table] + top * stride + left,
        layout.offsets[table] + left * stride + top,
    )
    for i in range(n_rows):
        for j in range(_first_column(square, i), n_columns, simd.width(values)):
            found = simd.load(values, i * SIDE + j, n_columns - j)
            _store(tables, corner + i * stride + j, found * layout.factors[table])
    for j in range(n_columns if top == 0 else 0):
        layout.norms[begin + left + j] = norms[j]
    side = simd.width(tables.high) // 2
    for part in (tables.high, tables.low):
        for j in range(0, min(n_columns, height - left) if len(part) else 0, side):
            for i in range(0, _first_column(square, j) if square.diagonal else SIDE, side):
                mirror(part, stride, corner + i * stride + j, image + j * stride + i)


@parallel
def variances(split: int, source: ScaledRows, rows: IndexLists, weights: Array, out: Array) -> None:
    """Find the variance of all the values of a split's training rows, as the split sees them."""
    (X, shift, scale, _), d = source, source.X.shape[1]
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
