"""Weighted sums of the Gaussian kernel, for targets that lie close together.

The targets are measured from a point c of their bounding box, so a column that is constant there
drops out of the tile, as one-hot columns mostly do::

    |x - t|^2 = |x - c|^2 + (t + c).(t - c) - 2 x.(t - c)

c is the box's point nearest the origin. No term is then much larger than ``|x|^2 + |t|^2``, whose
rounding `KernelSpace.magnitudes` allows for.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.simd import vmath
from fastclf._pairwise.kernels import Kernel
from fastclf._pairwise.space import EXPANSION_LIMIT_32
from fastclf._pairwise.tile import HEIGHT

_SLAB = 16 * HEIGHT  # Sources that are read together, so that their cache misses overlap.


class _Box(NamedTuple):
    varying: Array  #: The columns that go through the tile.
    centre: Array
    shared: Array  #: 1 for a column that counts in a source's own term, and 0 for any other.
    scale: float  #: From a squared distance to the argument of `_exp`.
    distances: bool  #: Whether the tile sums squared differences, as the expansion would cancel.


@inline
def _exp(exponent: Any, like: Array) -> Any:
    return vmath.rough_exp2(exponent) if like.itemsize == 4 else vmath.exp(exponent)


@subroutine
def _describe(kernel: Kernel, X: Array, rows: Array) -> _Box:
    d, depth, furthest = X.shape[1], 0, 0.0
    varying, low, high = np.empty(d, np.int64), simd.scratch(d, X), simd.scratch(d, X)
    for j in range(0, d, simd.width(X)):
        least = most = simd.load(X, rows[0] * d + j, d - j)
        for row in rows:
            x = simd.load(X, row * d + j, d - j)
            least, most = simd.minimum(x, least), simd.maximum(x, most)
        simd.store(low, j, least)
        simd.store(high, j, most)
    for j in range(d):
        if low[j] < high[j]:
            varying[depth], depth = j, depth + 1
            furthest += max(-np.float64(low[j]), np.float64(high[j])) ** 2
    distances = kernel.distances and not (X.itemsize == 4 and furthest < EXPANSION_LIMIT_32)
    centre, shared = simd.scratch(d, X), simd.scratch(d, X)
    for j in range(len(centre)):
        centre[j] = min(max(0.0, low[j]), high[j]) if j < d else 0.0
        shared[j] = j < d and not (distances and low[j] < high[j])
    scale = -kernel.gamma / (math.log(2) if X.itemsize == 4 else 1.0)
    return _Box(varying[:depth], centre, shared, scale, distances)


@subroutine
def _pack(box: _Box, X: Array, rows: Array) -> Array:
    """Transpose the targets into panels, each of which ends with a vector of their own terms."""
    width, depth = simd.width(X), len(box.varying)
    panels = simd.scratch(simd.padded(len(rows)) * (depth + 1), X)
    for i in range(simd.padded(len(rows))):
        start, own = rows[min(i, len(rows) - 1)] * X.shape[1], 0.0
        at = (i - i % width) * (depth + 1) + i % width
        for k, j in enumerate(box.varying):
            t, c = np.float64(simd.item(X, start + j)), simd.item(box.centre, j)
            panels[np.uint64(at + k * width)] = t if box.distances else -2 * box.scale * (t - c)
            own += (t + c) * (t - c)
        panels[at + depth * width] = 0.0 if box.distances else box.scale * own
    return panels


@inline
def _own_term(box: _Box, X: Array, start: int) -> float:
    d, sums = X.shape[1], simd.full(X, 0.0)
    for j in range(0, d, simd.width(X)):
        offset = simd.load(X, start + j, d - j) - simd.load(box.centre, j)
        offset *= simd.load(box.shared, j)
        sums = simd.fma(offset, offset, sums)
    return simd.total(sums) * (1.0 if box.distances else box.scale)


@inline
def _fold(x: float, column: Any, sums: Any, distances: bool) -> Any:
    return simd.fma(column - x, column - x, sums) if distances else simd.fma(x, column, sums)


@inline
def _tile(
    box: _Box, X: Array, starts: Array, terms: Array, i: int, panels: Array, at: int, far: bool
) -> Any:
    """Return the kernel of 6 sources with a panel. `far` is `box.distances`, as a constant."""
    r0, r1, r2 = simd.item(starts, i), simd.item(starts, i + 1), simd.item(starts, i + 2)
    r3, r4, r5 = simd.item(starts, i + 3), simd.item(starts, i + 4), simd.item(starts, i + 5)
    own = simd.load(panels, at + len(box.varying) * simd.width(X))
    s0, s1 = own + simd.item(terms, i), own + simd.item(terms, i + 1)
    s2, s3 = own + simd.item(terms, i + 2), own + simd.item(terms, i + 3)
    s4, s5 = own + simd.item(terms, i + 4), own + simd.item(terms, i + 5)
    for k in range(len(box.varying)):
        j, column = simd.item(box.varying, k), simd.load(panels, at + k * simd.width(X))
        s0 = _fold(simd.item(X, r0 + j), column, s0, far)
        s1 = _fold(simd.item(X, r1 + j), column, s1, far)
        s2 = _fold(simd.item(X, r2 + j), column, s2, far)
        s3 = _fold(simd.item(X, r3 + j), column, s3, far)
        s4 = _fold(simd.item(X, r4 + j), column, s4, far)
        s5 = _fold(simd.item(X, r5 + j), column, s5, far)
    if far:
        scale = box.scale
        s0, s1, s2, s3, s4, s5 = (
            s0 * scale,
            s1 * scale,
            s2 * scale,
            s3 * scale,
            s4 * scale,
            s5 * scale,
        )
    return _exp(s0, X), _exp(s1, X), _exp(s2, X), _exp(s3, X), _exp(s4, X), _exp(s5, X)


@subroutine
def box_sums(
    kernel: Kernel,
    X: Array,
    rows: Array,
    weights: Array,
    near: Array,
    targets: Array,
    columns: Array,
) -> Array:
    """Return what `kernel_sums` does, for ``X[rows[near]]`` and ``targets[columns]``.

    `weights` has a line for each of `rows`.
    """
    box, n_sums = _describe(kernel, targets, columns), weights.shape[1]
    panels, stride = _pack(box, targets, columns), simd.padded(len(columns))
    starts, terms = np.empty(_SLAB, np.int64), np.empty(_SLAB, X.dtype)
    factors, out = np.empty(_SLAB * n_sums, X.dtype), simd.scratch(n_sums * stride, weights)
    for t in range(len(out)):
        out[t] = 0.0
    for top in range(0, len(near), _SLAB):
        n = min(_SLAB, len(near) - top)
        for i in range(n + -n % HEIGHT):  # Past the end, the last source is taken with no weight.
            source = np.int64(simd.item(near, top + min(i, n - 1)))
            starts[i] = simd.item(rows, source) * X.shape[1]
            for s in range(n_sums):
                factors[i * n_sums + s] = simd.item(weights, source * n_sums + s) if i < n else 0.0
        for i in range(n + -n % HEIGHT):
            terms[i] = _own_term(box, X, starts[i])
        for j in range(0, len(columns), simd.width(X)):
            at = j * (len(box.varying) + 1)
            for i in range(0, n, HEIGHT):
                if box.distances:
                    values = _tile(box, X, starts, terms, i, panels, at, True)
                else:
                    values = _tile(box, X, starts, terms, i, panels, at, False)
                for s in range(n_sums):
                    _add(values, factors, i * n_sums + s, n_sums, out, s * stride + j)
    return out


@inline
def _add(values: Any, weights: Array, first: int, step: int, out: Array, at: int) -> None:
    k0, k1, k2, k3, k4, k5 = values
    part = simd.fma(k1, simd.item(weights, first + step), k0 * simd.item(weights, first))
    part = simd.fma(k2, simd.item(weights, first + 2 * step), part)
    part = simd.fma(k3, simd.item(weights, first + 3 * step), part)
    part = simd.fma(k4, simd.item(weights, first + 4 * step), part)
    wide = simd.widen(simd.fma(k5, simd.item(weights, first + 5 * step), part))
    simd.store(out, at, simd.load_like(wide, out, at) + wide)
