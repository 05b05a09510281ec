"""Kernel values, finished inside the tile and handed to a block of memory or a weighted sum.

Rows and columns are both given as lists of indices, so a subset of the data is never copied. A
value depends only on its row and its column, not on where in a list they stand.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd import vmath
from fastclf._pairwise.panels import Panel, Rows, fill_panel, new_panel, products
from fastclf._pairwise.tile import HEIGHT, six, take

LINEAR, POLY, RBF, SIGMOID = range(4)
KINDS = {"linear": LINEAR, "poly": POLY, "rbf": RBF, "sigmoid": SIGMOID}

_ROWS_PER_PASS = 170 * HEIGHT  # They stay in the last-level cache while the panels go by.


class Kernel(NamedTuple):
    """A kernel function, and how to evaluate it."""

    kind: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    #: Sum squared differences, because ``|x|^2 + |z|^2 - 2 x.z`` would cancel. For RBF only.
    distances: bool = False


@inline
def finish(kernel: Kernel, product: Any, norm: float, norms: Any) -> Any:
    if kernel.kind == LINEAR:
        return product
    if kernel.kind == RBF:
        if not kernel.distances:
            product = simd.fma(product, -2.0, norms + norm)
        return vmath.exp(product * -kernel.gamma)
    base = simd.fma(product, kernel.gamma, kernel.coef0)
    if kernel.kind == SIGMOID:
        return 1.0 - 2.0 / (vmath.exp(base + base) + 1.0)
    power, exponent = simd.full(base, 1.0), kernel.degree
    while exponent > 0:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power


@inline
def _load_columns(b: Rows, columns: Array, first: int, chosen: Array, panel: Panel) -> Any:
    """Fill the panel from `columns[first:]`, and return the vector of their squared norms."""
    for i in range(simd.width(b.norms)):
        chosen[i] = simd.item(columns, min(first + i, len(columns) - 1))
        panel.spill[i] = simd.item(b.norms, chosen[i])
    fill_panel(b, chosen, panel)
    return simd.load(panel.spill, 0)


@inline
def _tile(kernel: Kernel, a: Rows, listed: Array, i: int, b: Rows, panel: Panel, norms: Any) -> Any:
    rows = take(listed, six(i, len(listed)))
    p0, p1, p2, p3, p4, p5 = products(a, rows, b, panel, kernel.distances)
    return (
        finish(kernel, p0, simd.item(a.norms, rows[0]), norms),
        finish(kernel, p1, simd.item(a.norms, rows[1]), norms),
        finish(kernel, p2, simd.item(a.norms, rows[2]), norms),
        finish(kernel, p3, simd.item(a.norms, rows[3]), norms),
        finish(kernel, p4, simd.item(a.norms, rows[4]), norms),
        finish(kernel, p5, simd.item(a.norms, rows[5]), norms),
    )


@subroutine
def kernel_block(
    kernel: Kernel, a: Rows, rows: Array, b: Rows, columns: Array, out: Array, starts: Array
) -> None:
    """Write the kernel of ``a[rows[i]]`` and ``b[columns[j]]`` to ``out.flat[starts[i] + j]``."""
    width = simd.width(b.norms)
    panel, chosen = new_panel(b), np.empty(width, np.int64)
    for top in range(0, len(rows), _ROWS_PER_PASS):
        for j in range(0, len(columns), width):
            norms = _load_columns(b, columns, j, chosen, panel)
            for i in range(top, min(top + _ROWS_PER_PASS, len(rows)), HEIGHT):
                k0, k1, k2, k3, k4, k5 = _tile(kernel, a, rows, i, b, panel, norms)
                at, count = take(starts, six(i, len(starts))), len(columns) - j
                simd.store(out, at[0] + j, k0, count)
                simd.store(out, at[1] + j, k1, count)
                simd.store(out, at[2] + j, k2, count)
                simd.store(out, at[3] + j, k3, count)
                simd.store(out, at[4] + j, k4, count)
                simd.store(out, at[5] + j, k5, count)


@subroutine
def kernel_sums(
    kernel: Kernel, a: Rows, rows: Array, weights: Array, b: Rows, columns: Array, n_sums: int
) -> Array:
    """Return, for each s and j, the sum over i of ``weights[i, s] * k(a[rows[i]], b[columns[j]])``.

    `weights` is read flat, in the rows' type, and must go on with zeros to a multiple of 6 rows.
    The result is flat and float64: sum s of column j is at ``s * simd.padded(len(columns)) + j``.
    """
    width, stride = simd.width(b.norms), simd.padded(len(columns))
    panel, chosen = new_panel(b), np.empty(width, np.int64)
    out = np.empty(n_sums * stride)
    for at in range(len(out)):
        out[at] = 0.0
    for top in range(0, len(rows), _ROWS_PER_PASS):
        for j in range(0, len(columns), width):
            norms = _load_columns(b, columns, j, chosen, panel)
            for i in range(top, min(top + _ROWS_PER_PASS, len(rows)), HEIGHT):
                k0, k1, k2, k3, k4, k5 = _tile(kernel, a, rows, i, b, panel, norms)
                for s in range(n_sums):
                    w = i * n_sums + s
                    part = k0 * simd.item(weights, w)
                    part = simd.fma(k1, simd.item(weights, w + n_sums), part)
                    part = simd.fma(k2, simd.item(weights, w + 2 * n_sums), part)
                    part = simd.fma(k3, simd.item(weights, w + 3 * n_sums), part)
                    part = simd.fma(k4, simd.item(weights, w + 4 * n_sums), part)
                    wide = simd.widen(simd.fma(k5, simd.item(weights, w + 5 * n_sums), part))
                    at = s * stride + j
                    simd.store(out, at, simd.load_like(wide, out, at) + wide)
    return out
