"""The compiled passes behind scatter statistics.

The products are not left to BLAS's `syrk`, which is slower on the same centred blocks once several
threads work: see `benchmarks.linalg.Scatter`.
"""

from typing import Any

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit
from fastclf._core.threads.parallel import parallel

#: The rows in one slab. A panel of it, one vector wide, stays in the first-level cache.
SLAB = 192
#: The columns that one task of `add_products` fills.
STRIP = simd.MAX_WIDTH
#: The rows of the scatter matrix in one register tile.
HEIGHT = 6


@parallel
def sum_offsets(part: int, X: Array, codes: Array, origins: Array, sums: Array) -> None:
    """Add each row's offset from its group's origin to ``sums[part, group]``, which is padded."""
    n, d = X.shape
    n_parts, n_groups, stride = sums.shape
    for i in range(part * n // n_parts, (part + 1) * n // n_parts):
        group = simd.item(codes, i)
        at = (part * n_groups + group) * stride
        for j in range(0, d, simd.width(X)):
            offset = simd.load(X, i * d + j, d - j) - simd.load(origins, group * d + j, d - j)
            simd.store(sums, at + j, simd.load(sums, at + j) + offset)


@parallel
def pack(slab: int, X: Array, codes: Array, means: Array, slabs: Array) -> None:
    """Write a slab of rows minus their groups' means, as one panel for each vector of columns."""
    (n, d), width = X.shape, simd.width(X)
    for i in range(slab * SLAB, min(n, (slab + 1) * SLAB)):
        mean, at = simd.item(codes, i) * d, slab * slabs.shape[1] + (i - slab * SLAB) * width
        for j in range(0, d, width):
            offset = simd.load(X, i * d + j, d - j) - simd.load(means, mean + j, d - j)
            simd.store(slabs, at + j * SLAB, offset)


@inline
def _top(slab: Array, column: int, d: int) -> int:
    """Return where a column starts. Past the last column, repeat it."""
    column = min(column, d - 1)
    lane = column & (simd.width(slab) - 1)
    return (column - lane) * SLAB + lane


@inline
def _add(sums: Array, i: int, j: int, products: Any) -> None:
    at = i * sums.shape[1] + j
    simd.store(sums, at, simd.load(sums, at) + products)


@inline
def _add_tile(slab: Array, n: int, d: int, i: int, j: int, sums: Array) -> None:
    a0, a1, a2 = _top(slab, i, d), _top(slab, i + 1, d), _top(slab, i + 2, d)
    a3, a4, a5 = _top(slab, i + 3, d), _top(slab, i + 4, d), _top(slab, i + 5, d)
    s0 = s1 = s2 = s3 = s4 = s5 = simd.full(slab, 0.0)
    for row in range(n):
        at = row * simd.width(slab)
        columns = simd.load(slab, j * SLAB + at)
        s0 = simd.fma(simd.item(slab, a0 + at), columns, s0)
        s1 = simd.fma(simd.item(slab, a1 + at), columns, s1)
        s2 = simd.fma(simd.item(slab, a2 + at), columns, s2)
        s3 = simd.fma(simd.item(slab, a3 + at), columns, s3)
        s4 = simd.fma(simd.item(slab, a4 + at), columns, s4)
        s5 = simd.fma(simd.item(slab, a5 + at), columns, s5)
    _add(sums, i, j, s0)
    _add(sums, i + 1, j, s1)
    _add(sums, i + 2, j, s2)
    _add(sums, i + 3, j, s3)
    _add(sums, i + 4, j, s4)
    _add(sums, i + 5, j, s5)


@parallel
def add_products(task: int, slabs: Array, n: int, d: int, sums: Array) -> None:
    """Add some slabs' products to one strip of the upper triangle of one part of `sums`."""
    part, width = task % len(sums), simd.width(slabs)
    first = sums.shape[2] - (task // len(sums) + 1) * STRIP  # The tallest strips go first.
    for slab in range(part, (n + SLAB - 1) // SLAB, len(sums)):
        for j in range(first, min(first + STRIP, d), width):
            for i in range(0, min(j + width, d), HEIGHT):
                _add_tile(slabs[slab], min(SLAB, n - slab * SLAB), d, i, j, sums[part])


@jit
def gather_triangles(sums: Array, out: Array) -> None:
    """Add up the parts' upper triangles, in order, into a symmetric matrix."""
    for i in range(len(out)):
        for j in range(i, len(out)):
            total = 0.0
            for part in range(len(sums)):
                total += sums[part, i, j]
            out[i, j] = out[j, i] = total
