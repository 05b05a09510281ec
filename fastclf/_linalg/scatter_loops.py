"""The compiled passes behind scatter statistics.

The products are not left to BLAS's `syrk`, which is slower on the same centred blocks once several
threads work: see `benchmarks.linalg.Scatter`.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.prefetch import touch
from fastclf._linalg.tile import HEIGHT, add_tile, load_centred

#: The rows in one slab. Three panels of it, each one vector wide, fit the first-level cache.
SLAB = 96
#: The rows of the triangle that are filled together: whole tiles and whole panels. Their columns
#: of a slab stay in the second-level cache, while the other panels pass by once.
BAND = 48
_STRIP = 32  # Columns whose mirror image stays in the cache.
_TOGETHER = 8  # Columns that are transposed at a time: a cache line of each row.


class GroupedRows(NamedTuple):
    """Some rows of a table of float32 or float64, and the group of each."""

    X: Array
    rows: Array  #: If it is empty, the rows are all of them.
    codes: Array  #: One for each of the chosen rows.


@inline
def _start(chosen: GroupedRows, i: int) -> int:
    return (simd.item(chosen.rows, i) if len(chosen.rows) else i) * chosen.X.shape[1]


@inline
def add_offsets(chosen: GroupedRows, first: int, stop: int, origins: Array, sums: Array) -> None:
    """Add some rows' offsets from their groups' origins to the groups' padded `sums`."""
    X, d = chosen.X, chosen.X.shape[1]
    for i in range(first, stop):
        group, row = simd.item(chosen.codes, i), _start(chosen, i)
        origin, at = group * origins.shape[1], group * sums.shape[1]
        for j in range(0, d, simd.width(sums)):
            offset = load_centred(X, row + j, origins, origin + j, d - j)
            simd.store(sums, at + j, simd.load(sums, at + j) + offset)


@subroutine
def _transposed(columns: Array, first: int, stop: int) -> Array:
    """Return a range of the rows of a table that is given by its columns."""
    (d, n), out = columns.shape, np.empty((stop - first, len(columns)), columns.dtype)
    flat, whole = out.reshape(-1), d - d % _TOGETHER
    for j in range(0, whole, _TOGETHER):
        for i in range(stop - first):
            touch(columns, (j + _TOGETHER + i % _TOGETHER) * n + first + i)
            for k in range(_TOGETHER):
                flat[np.uint64(i * d + j + k)] = simd.item(columns, (j + k) * n + first + i)
    for j in range(whole, d):
        for i in range(stop - first):
            flat[np.uint64(i * d + j)] = simd.item(columns, j * n + first + i)
    return out


@subroutine
def _some_rows(chosen: GroupedRows, by_column: bool, first: int, stop: int) -> GroupedRows:
    """Return a range of the chosen rows. If `by_column`, the table is their transpose."""
    X, rows, codes = chosen
    if by_column:
        X = _transposed(X, first, stop)
    elif not len(rows):
        X = X[first:stop]
    return GroupedRows(X, rows[first:stop], codes[first:stop])


@parallel
def sum_offsets(
    part: int, chosen: GroupedRows, by_column: bool, origins: Array, sums: Array
) -> None:
    """Add up one part of the rows' offsets in ``sums[part]``."""
    n, n_parts = len(chosen.codes), len(sums)
    stop = (part + 1) * n // n_parts
    for first in range(part * n // n_parts, stop, SLAB):
        some = _some_rows(chosen, by_column, first, min(first + SLAB, stop))
        add_offsets(some, 0, len(some.codes), origins, sums[part])


@inline
def _pack_slab(chosen: GroupedRows, first: int, stop: int, means: Array, slab: Array) -> None:
    """Write rows minus their groups' means, as one panel for each vector of columns."""
    X, d, width = chosen.X, chosen.X.shape[1], simd.width(slab)
    for i in range(first, stop):
        mean, row = simd.item(chosen.codes, i) * means.shape[1], _start(chosen, i)
        for j in range(0, d, width):
            offset = load_centred(X, row + j, means, mean + j, d - j)
            simd.store(slab, (i - first) * width + j * SLAB, offset)


@parallel
def pack(
    slab: int, chosen: GroupedRows, by_column: bool, skipped: int, means: Array, slabs: Array
) -> None:
    """Fill one of the slabs with the rows that follow those `skipped`."""
    first = skipped + slab * SLAB
    some = _some_rows(chosen, by_column, first, min(len(chosen.codes), first + SLAB))
    _pack_slab(some, 0, len(some.codes), means, slabs[slab])


@inline
def _top(slab: Array, column: int, d: int) -> int:
    """Return where a column starts. Past the last column, repeat it."""
    column = min(column, d - 1)
    lane = column & (simd.width(slab) - 1)
    return (column - lane) * SLAB + lane


@inline
def _add_panel(slab: Array, n: int, d: int, top: int, j: int, factor: float, sums: Array) -> None:
    """Add the products of one panel with a band's columns, up to its own."""
    width = simd.width(slab)
    for i in range(top, min(top + BAND, j + width, d), HEIGHT):
        ahead, pace = (j + width) * SLAB + (i - top) * SLAB * width // BAND, width * HEIGHT // BAND
        a0, a1, a2 = _top(slab, i, d), _top(slab, i + 1, d), _top(slab, i + 2, d)
        a3, a4, a5 = _top(slab, i + 3, d), _top(slab, i + 4, d), _top(slab, i + 5, d)
        s0 = s1 = s2 = s3 = s4 = s5 = simd.full(slab, 0.0)
        for k in range(n):
            # A wide slab lies in the last-level cache, so each tile fetches its share of a panel.
            touch(slab, ahead + pace * k)
            vector, at = simd.load(slab, j * SLAB + k * width), k * width
            s0 = simd.fma(simd.item(slab, a0 + at), vector, s0)
            s1 = simd.fma(simd.item(slab, a1 + at), vector, s1)
            s2 = simd.fma(simd.item(slab, a2 + at), vector, s2)
            s3 = simd.fma(simd.item(slab, a3 + at), vector, s3)
            s4 = simd.fma(simd.item(slab, a4 + at), vector, s4)
            s5 = simd.fma(simd.item(slab, a5 + at), vector, s5)
        add_tile(sums, i, j, factor, (s0, s1, s2, s3, s4, s5))


@subroutine
def _add_bands(
    slab: Array, n: int, d: int, first: int, stop: int, factor: float, sums: Array
) -> None:
    """Add a slab's products to the rows `first` to `stop` of the upper triangle."""
    for top in range(first, stop, BAND):
        for j in range(top, d, simd.width(slab)):
            _add_panel(slab, n, d, top, j, factor, sums)


@parallel
def add_products(task: int, slabs: Array, n: int, d: int, sums: Array) -> None:
    """Add some slabs' products to one band of the upper triangle of one part of `sums`."""
    part, top = task % len(sums), task // len(sums) * BAND
    for slab in range(part, (n + SLAB - 1) // SLAB, len(sums)):
        _add_bands(slabs[slab], min(SLAB, n - slab * SLAB), d, top, top + BAND, 1.0, sums[part])


@jit
def gather_triangles(sums: Array, out: Array) -> None:
    """Add up the parts' upper triangles, in order, into a symmetric matrix."""
    for left in range(0, len(out), _STRIP):
        right = min(left + _STRIP, len(out))
        for i in range(right):
            for j in range(max(i, left), right):
                total = 0.0
                for part in range(len(sums)):
                    total += sums[part, i, j]
                out[i, j] = out[j, i] = total


@subroutine
def find_means(chosen: GroupedRows, counts: Array, means: Array, sums: Array) -> None:
    """Count each group's rows and find their mean, on one thread. `sums` is padded scratch."""
    d = chosen.X.shape[1]
    for group in range(len(counts)):
        counts[group] = 0
    for i in range(len(chosen.codes)):
        group = chosen.codes[i]
        counts[group] += 1
        if counts[group] == 1:  # Measured from this row, a constant column's mean is exact.
            for j in range(d):
                means[group, j], sums[group, j] = simd.item(chosen.X, _start(chosen, i) + j), 0.0
    add_offsets(chosen, 0, len(chosen.codes), means, sums)
    for group in range(len(counts)):
        for j in range(d):
            means[group, j] += sums[group, j] / counts[group]


@subroutine
def add_scatter(chosen: GroupedRows, means: Array, factor: float, slab: Array, sums: Array) -> None:
    """Add a multiple of the rows' scatter about `means` to a padded upper triangle, on one thread.

    `slab` is scratch for `SLAB` padded rows.
    """
    n, d = len(chosen.codes), chosen.X.shape[1]
    for first in range(0, n, SLAB):
        _pack_slab(chosen, first, min(n, first + SLAB), means, slab)
        _add_bands(slab, min(SLAB, n - first), d, 0, d, factor, sums)


@subroutine
def add_gram(chosen: GroupedRows, means: Array, weights: Array, slab: Array, sums: Array) -> None:
    """Do the same for the products of the centred rows, with a weight for each column."""
    n, d, width = len(chosen.codes), chosen.X.shape[1], simd.width(slab)
    roots = np.empty(SLAB)
    for first in range(0, d, SLAB):
        depth = min(SLAB, d - first)
        for j in range(depth):
            roots[j] = math.sqrt(weights[first + j])
        for i in range(n):
            row, mean = _start(chosen, i) + first, chosen.codes[i] * means.shape[1] + first
            column = slab[_top(slab, i, n) :]
            for j in range(depth):
                offset = simd.item(chosen.X, row + j) - simd.item(means, mean + j)
                column[np.uintp(j * width)] = offset * simd.item(roots, j)
        _add_bands(slab, depth, n, 0, n, 1.0, sums)


@parallel
def summarise_part(
    part: int, chosen: GroupedRows, by_column: bool, origins: Array, offsets: Array, sums: Array
) -> None:
    """Add up one part of the rows' offsets from `origins`, and their products, in one pass."""
    n, d, n_parts = len(chosen.codes), origins.shape[1], len(sums)
    slab, stop = simd.scratch(SLAB * simd.padded(d), sums), (part + 1) * n // n_parts
    for first in range(part * n // n_parts, stop, SLAB):
        count = min(SLAB, stop - first)
        some = _some_rows(chosen, by_column, first, first + count)
        add_offsets(some, 0, count, origins, offsets[part])
        _pack_slab(some, 0, count, origins, slab)
        _add_bands(slab, count, d, 0, d, 1.0, sums[part])


@jit
def fill_sparse_scatter(X: Csr, mean: Array, out: Array) -> None:
    """Turn a matrix of zeros into the scatter of CSR rows about their mean."""
    n = len(X.indptr) - 1
    for row in range(n):
        first, stop = X.indptr[row], X.indptr[row + 1]
        columns, values = X.indices[first:stop], X.data[first:stop]
        for a in range(len(columns)):
            line, value = out[columns[a]], values[a]
            for b in range(a + 1):
                line[np.uint32(columns[b])] += value * values[b]
    for i in range(len(out)):
        for j in range(i):
            out[i, j] = out[j, i] = out[i, j] + out[j, i] - n * mean[i] * mean[j]
        out[i, i] -= n * mean[i] * mean[i]
