"""Tiles of dot products or squared distances, for each way in which rows are stored.

Every format offers the same three steps: `new_panel` once, `fill_panel` for each group of
columns, and `products` for each 6 rows against it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._pairwise.tile import HEIGHT, distance_tile, dot_tile, pack, row_starts


class Dense(NamedTuple):
    """Dense rows and their squared norms."""

    norms: Array
    values: Array


class Sparse(NamedTuple):
    """CSR rows and their squared norms."""

    norms: Array
    csr: Csr
    longest: int  #: The most values that any row stores.


class Gram(NamedTuple):
    """Rows known only through their dot products with each other."""

    norms: Array
    values: Array


Rows = Dense | Sparse | Gram


class Panel(NamedTuple):
    """Working memory for one group of columns."""

    values: Array
    starts: Array  #: Where each column's data begins. Its meaning is the format's own.
    slots: Array  #: For sparse rows, each feature's offset in `values`; 0 holds zeros.
    spill: Array  #: Room for one tile that is computed lane by lane.


@subroutine
def _allocate(like: Array, depth: int, n_slots: int) -> Panel:
    width = simd.width(like)
    values, spill = simd.scratch(depth * width, like), simd.scratch(HEIGHT * width, like)
    return Panel(values, np.empty(width, np.int64), np.empty(n_slots, np.int32), spill)


@inline
def _spilled(spill: Array) -> Any:
    w = simd.width(spill)
    return (
        simd.load(spill, 0),
        simd.load(spill, w),
        simd.load(spill, 2 * w),
        simd.load(spill, 3 * w),
        simd.load(spill, 4 * w),
        simd.load(spill, 5 * w),
    )


@subroutine
def _new_dense(b: Dense) -> Panel:
    return _allocate(b.norms, simd.padded(b.values.shape[1]), 0)


@inline
def _fill_dense(b: Dense, columns: Array, panel: Panel) -> None:
    depth = b.values.shape[1]
    for i in range(len(columns)):
        panel.starts[i] = columns[i] * depth
    pack(b.values, panel.starts, depth, panel.values, 0)


@inline
def _dense_products(a: Dense, rows: Any, b: Dense, panel: Panel, distances: bool) -> Any:
    d = a.values.shape[1]
    starts = row_starts(rows, d)
    if distances:
        return distance_tile(a.values, starts, d, panel.values, 0)
    return dot_tile(a.values, starts, d, panel.values, 0)


@subroutine
def _new_sparse(b: Sparse) -> Panel:
    depth = 1 + min(b.csr.n_features, simd.width(b.norms) * b.longest)
    panel = _allocate(b.norms, depth, b.csr.n_features)
    simd.store(panel.values, 0, simd.full(b.norms, 0.0))
    for feature in range(len(panel.slots)):
        panel.slots[feature] = 0
    panel.starts[0] = -1
    return panel


@inline
def _fill_sparse(b: Sparse, columns: Array, panel: Panel) -> None:
    """Scatter the columns into a dense panel that has a vector only for features they use."""
    data, indices, indptr, _ = b.csr
    values, previous, slots, _ = panel
    if previous[0] >= 0:
        for column in previous:
            for at in range(indptr[column], indptr[column + 1]):
                slots[np.uint32(simd.item(indices, at))] = 0
    used = 0
    for i in range(len(columns)):
        previous[i] = columns[i]
        for at in range(indptr[columns[i]], indptr[columns[i] + 1]):
            feature = np.uint32(simd.item(indices, at))
            if slots[feature] == 0:
                used += simd.width(values)
                slots[feature] = used
                simd.store(values, used, simd.full(values, 0.0))
            values[np.uint64(slots[feature] + i)] = simd.item(data, at)


@inline
def _sparse_distance(a: Csr, row: int, b: Csr, other: int) -> float:
    """Return the squared distance of two CSR rows as a sum of squares, which cannot cancel."""
    i, j, total = a.indptr[row], b.indptr[other], 0.0
    while i < a.indptr[row + 1] or j < b.indptr[other + 1]:
        left = a.indices[i] if i < a.indptr[row + 1] else a.n_features
        right = b.indices[j] if j < b.indptr[other + 1] else a.n_features
        difference = (a.data[i] if left <= right else 0.0) - (b.data[j] if right <= left else 0.0)
        total += difference * difference
        i += left <= right
        j += right <= left
    return total


@inline
def _sparse_products(a: Sparse, rows: Any, b: Sparse, panel: Panel, distances: bool) -> Any:
    data, indices, indptr, _ = a.csr
    values, columns, slots, spill = panel
    for r in range(HEIGHT):
        if distances:
            for i in range(len(columns)):
                spill[r * len(columns) + i] = _sparse_distance(a.csr, rows[r], b.csr, columns[i])
            continue
        sums = simd.full(values, 0.0)
        for at in range(indptr[rows[r]], indptr[rows[r] + 1]):
            column = simd.load(values, simd.item(slots, simd.item(indices, at)))
            sums = simd.fma(simd.item(data, at), column, sums)
        simd.store(spill, r * simd.width(spill), sums)
    return _spilled(spill)


@subroutine
def _new_gram(b: Gram) -> Panel:
    return _allocate(b.norms, 0, 0)


@inline
def _fill_gram(b: Gram, columns: Array, panel: Panel) -> None:
    for i in range(len(columns)):
        panel.starts[i] = columns[i]


@inline
def _gram_products(a: Gram, rows: Any, b: Gram, panel: Panel, distances: bool) -> Any:
    width = simd.width(panel.spill)
    for r in range(HEIGHT):
        start = rows[r] * a.values.shape[1]
        for i in range(width):
            panel.spill[r * width + i] = simd.item(a.values, start + panel.starts[i])
    return _spilled(panel.spill)


#: ``new_panel(b)``: allocate a panel for columns taken from the rows `b`.
new_panel = by_class({Dense: _new_dense, Sparse: _new_sparse, Gram: _new_gram})
#: ``fill_panel(b, columns, panel)``: load exactly a vector's width of rows of `b`.
fill_panel = by_class({Dense: _fill_dense, Sparse: _fill_sparse, Gram: _fill_gram})
#: ``products(a, rows, b, panel, distances)``: 6 vectors, for a tuple of 6 rows of `a`.
products = by_class({Dense: _dense_products, Sparse: _sparse_products, Gram: _gram_products})
