"""Where one thread's solver gets kernel values: from a table of distances, or from the rows.

Both give float32 values for the search, and *precise* ones, in float64, to check it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._core.simd import vmath
from fastclf._pairwise.kernels import Kernel, finish, kernel_block, kernel_sums
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.tile import HEIGHT, mirror

_ROWS_AT_ONCE = 4  # Of a table, summed in float32 so that one widening serves them all.


class FromTables(NamedTuple):
    """Tables of squared distances or of dot products, end to end. The kernel acts on reading."""

    kernel: Kernel
    high: Array  #: Rounded to float32.
    low: Array  #: What that rounding took off, or nothing.


class FromRows(NamedTuple):
    """A `KernelSpace`'s two operands."""

    kernel: Kernel
    rows: Rows
    fast_kernel: Kernel
    fast_rows: Rows


Source = FromTables | FromRows


class View(NamedTuple):
    """One fit's kernel within a source. In Python, each field is an array over many fits."""

    offset: int  #: Of its table.
    stride: int
    gamma: float  #: As a multiple of the source's.
    error: float  #: The typical error of a float32 value.
    precise_error: float


@inline
def view_at(views: View, i: int) -> View:
    """Pick one from arrays of views."""
    offset, stride, gamma, error, precise_error = views
    return View(offset[i], stride[i], gamma[i], error[i], precise_error[i])  # type: ignore[index]


@inline
def _seen(kernel: Kernel, view: View) -> Kernel:
    gamma = kernel.gamma * view.gamma
    return Kernel(kernel.kind, gamma, kernel.coef0, kernel.degree, kernel.distances)


@inline
def _rough(kernel: Kernel, values: Any) -> Any:
    if kernel.distances:
        return vmath.rough_exp2(values * (-kernel.gamma / math.log(2)))
    return finish(kernel, values, 0.0, values)


@inline
def _table_block(source: FromTables, view: View, members: Array, count: int, out: Array) -> None:
    kernel, high, size = _seen(source.kernel, view), source.high, len(members)
    width = simd.width(out)
    for i in range(0, count, _ROWS_AT_ONCE):  # Streams from memory hide each other's waits.
        a, b = members[i] * view.stride, members[i + 1] * view.stride
        c, d = members[i + 2] * view.stride, members[i + 3] * view.stride
        first = i - i % width
        for t in range(first, size):
            column, at = view.offset + simd.item(members, t), i * size + t
            out[np.uint64(at)] = simd.item(high, a + column)
            out[np.uint64(at + size)] = simd.item(high, b + column)
            out[np.uint64(at + 2 * size)] = simd.item(high, c + column)
            out[np.uint64(at + 3 * size)] = simd.item(high, d + column)
        for row in range(i, i + _ROWS_AT_ONCE):
            for at in range(row * size + first, (row + 1) * size, width):
                simd.store(out, at, _rough(kernel, simd.load(out, at)))
    for i in range(width, count, width // 2):
        for j in range(0, i - i % width, width // 2):
            mirror(out, size, j * size + i, i * size + j)


@inline
def _add_rows(
    source: FromTables, view: View, members: Array, weights: Array, firsts: Array, sums: Array
) -> None:
    kernel, high, last = _seen(source.kernel, view), source.high, len(members) - 1
    for i in range(0, len(members), _ROWS_AT_ONCE):
        # Past the end, the last row is read with no weight.
        r0, r1 = members[i] * view.stride, members[min(i + 1, last)] * view.stride
        r2, r3 = members[min(i + 2, last)] * view.stride, members[min(i + 3, last)] * view.stride
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for c in range(len(firsts)):
            first = view.offset + simd.item(firsts, c)
            k0 = _rough(kernel, simd.load(high, first + r0))
            k1 = _rough(kernel, simd.load(high, first + r1))
            k2 = _rough(kernel, simd.load(high, first + r2))
            k3 = _rough(kernel, simd.load(high, first + r3))
            part = simd.fma(k3, w3, simd.fma(k2, w2, simd.fma(k1, w1, k0 * w0)))
            wide, at = simd.widen(part), c * simd.width(high)
            simd.store(sums, at, simd.load_like(wide, sums, at) + wide)


@inline
def _add_precise_rows(
    source: FromTables, view: View, members: Array, weights: Array, firsts: Array, sums: Array
) -> None:
    kernel, high, low = _seen(source.kernel, view), source.high, source.low
    for i in range(len(members)):
        start = view.offset + members[i] * view.stride
        for c in range(len(firsts)):
            values, at = simd.widen(simd.load(high, start + firsts[c])), c * simd.width(high)
            if len(low):
                values += simd.widen(simd.load(low, start + firsts[c]))
            values = finish(kernel, values, 0.0, values)
            simd.store(sums, at, simd.fma(values, weights[i], simd.load_like(values, sums, at)))


@subroutine
def _table_sums(
    source: FromTables, view: View, members: Array, weights: Array, columns: Array, precise: bool
) -> Array:
    # Whole vectors are summed, but only those that hold a wanted column.
    width = simd.width(source.high)
    places, firsts = np.empty(view.stride // width, np.int64), np.empty(len(columns), np.int64)
    count = 0
    for c in range(len(places)):
        places[c] = -1
    for column in columns:
        places[np.uint64(column) // np.uint64(width)] = 0
    for c in range(len(places)):
        if places[c] == 0:
            firsts[count], places[c] = c * width, (count - c) * width
            count += 1
    sums, out = simd.scratch(count * width, weights), np.empty(len(columns))
    for t in range(len(sums)):
        sums[t] = 0.0
    if precise:
        _add_precise_rows(source, view, members, weights, firsts[:count], sums)
    else:
        _add_rows(source, view, members, weights, firsts[:count], sums)
    for j in range(len(columns)):
        out[j] = simd.item(sums, columns[j] + places[np.uint64(columns[j]) // np.uint64(width)])
    return out


@subroutine
def _row_block(source: FromRows, view: View, members: Array, count: int, out: Array) -> None:
    starts, rows = np.empty(count, np.int64), source.fast_rows
    for i in range(count):
        starts[i] = i * len(members)
    kernel_block(_seen(source.fast_kernel, view), rows, members[:count], rows, members, out, starts)


@subroutine
def _row_sums(
    source: FromRows, view: View, members: Array, weights: Array, columns: Array, precise: bool
) -> Array:
    kernel, rows, fast_kernel, fast_rows = source
    if precise:
        return kernel_sums(_seen(kernel, view), rows, members, weights, rows, columns, 1)
    narrow = np.empty(len(members) + HEIGHT, np.float32)
    for i in range(len(narrow)):
        narrow[i] = weights[i]
    return kernel_sums(_seen(fast_kernel, view), fast_rows, members, narrow, fast_rows, columns, 1)


#: ``block(source, view, members, count, out)``: the first `count` members' kernel with them all.
#: The members are padded to whole vectors, and `out` has a line for each.
block = by_class({FromTables: _table_block, FromRows: _row_block})
#: ``sums(source, view, members, weights, columns, precise)``: ``weights @ K[members, columns]``.
#: The weights go on with `HEIGHT` zeros.
sums = by_class({FromTables: _table_sums, FromRows: _row_sums})
