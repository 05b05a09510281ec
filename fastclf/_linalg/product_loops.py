"""Products of a whole table with a few vectors, in one pass over its rows.

Most take the vectors as *panels*: ``panels[p, j]`` has item j of a SIMD vector's worth of them.
"""

from typing import Any

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline, jit, subroutine
from fastclf._core.simd.pair import zero_pair
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import clear, padded_matrix
from fastclf._linalg.prefetch import touch
from fastclf._linalg.tile import HEIGHT, add_tile, load_centred, products, spaced, spaced_until

_ROWS = 4 * HEIGHT  # They stay in the cache between two uses.
_DEPTH = 256  # So many columns of those rows, and of a panel, stay in its first level.
#: The rows of a table in Fortran's order that are read together: 2 kB of each column.
COLUMN_ROWS = 256
_AHEAD, _VALUES_AHEAD = 2, 16  # Columns of dense rows, and values of sparse ones, to fetch early.


@inline
def _add_projections(
    rows: Array, n: int, panels: Array, first: int, depth: int, sums: Array
) -> None:
    """Add the products of n rows with the panels' items from `first` on."""
    width, stride = simd.width(panels), rows.shape[1]
    for p in range(len(panels)):
        at = (p * panels.shape[1] + first) * width
        for i in range(0, n, HEIGHT):
            tile = products(rows, spaced_until(i, n, stride), 1, panels, at, width, depth)
            add_tile(sums, i, p * width, 1.0, tile)


@inline
def _write(out: Array, at: int, vector: Any, count: int, room: int) -> None:
    """Store `count` lanes. A partial store is slow, so more may follow, up to the offset `room`."""
    if at + simd.width(out) <= room:
        simd.store(out, at, vector)
    else:
        simd.store(out, at, vector, count)


@inline
def _times_columns(X: Csr, i: int, columns: Array, first: int, stride: int, sums: Any) -> Any:
    """Add a row's products with as many columns as `sums` has lanes, from the offset `first` on."""
    for at in range(X.indptr[i], X.indptr[i + 1]):
        items = simd.load_like(sums, columns, first + simd.item(X.indices, at) * stride)
        sums = simd.fma(simd.item(X.data, at), items, sums)
    return sums


@parallel
def project_dense(task: int, X: Array, size: int, origin: Array, panels: Array, out: Array) -> None:
    """Write a block of ``(X - origin) @ vectors``. X may be float32, but the sums are float64."""
    d, k, width = X.shape[1], out.shape[1], simd.width(panels)
    centred, sums = padded_matrix(_ROWS, min(d, _DEPTH)), padded_matrix(_ROWS, k)
    stop = min(len(X), (task + 1) * size)
    for top in range(task * size, stop, _ROWS):
        n = min(_ROWS, stop - top)
        clear(sums)
        for first in range(0, d, _DEPTH):
            depth = min(_DEPTH, d - first)
            for i in range(n):
                for j in range(0, depth, width):
                    at = (top + i) * d + first + j
                    offsets = load_centred(X, at, origin, first + j, depth - j)
                    simd.store(centred, i * centred.shape[1] + j, offsets)
            _add_projections(centred, n, panels, first, depth, sums)
        for i in range(n):
            for j in range(0, k, width):
                scores = simd.load(sums, i * sums.shape[1] + j)
                _write(out, (top + i) * k + j, scores, k - j, stop * k)


@parallel
def project_on_pair(task: int, X: Array, size: int, origin: Array, pair: Array, out: Array) -> None:
    """Do the same for one or two vectors, as two padded rows. They would leave a tile empty."""
    d, k, stride = X.shape[1], out.shape[1], pair.shape[1]
    for i in range(task * size, min(len(X), (task + 1) * size)):
        first = second = simd.full(pair, 0.0)
        for j in range(0, d, simd.width(pair)):
            offsets = load_centred(X, i * d + j, origin, j, d - j)
            first = simd.fma(offsets, simd.load(pair, j), first)
            second = simd.fma(offsets, simd.load(pair, stride + j), second)
        out[i, 0] = simd.total(first)
        if k == 2:
            out[i, 1] = simd.total(second)


@subroutine
def _aligned_matrix(n_rows: int, n_columns: int) -> Array:
    """Allocate rows of whole vectors, with one more so that they fall in different cache sets."""
    like = np.empty(0)
    stride = n_columns + simd.width(like)
    return simd.scratch(n_rows * stride, like)[: n_rows * stride].reshape(n_rows, stride)


@inline
def _add_chains(
    X: Array, top: int, n: int, origin: Array, axis: Array, chains: Array, sums: Array, a: int
) -> None:
    """Write ``sums[a]`` in the order of `project_on_pair`, with a chain of sums for each lane."""
    (d, stride), width = X.shape, simd.width(sums)
    for j in range(d):
        chain, weight = j % width * chains.shape[1], simd.item(axis, j)
        for i in range(0, n, width):
            touch(X, (j + 1) * stride + top + i)
            touch(X, (j + 1) * stride + top + i + 8)
            offsets = simd.load_like(sums, X, j * stride + top + i, n - i) - simd.item(origin, j)
            before = simd.load(chains, chain + i) if j >= width else simd.full(sums, 0.0)
            simd.store(chains, chain + i, simd.fma(offsets, weight, before))
    half = width // 2
    while half:
        for lane in range(min(half, d - half)):
            for i in range(n):
                chains[lane, i] += chains[lane + half, i]
        half //= 2
    for i in range(n):
        sums[a, i] = chains[0, i]


@inline
def _add_tiles(
    X: Array, top: int, n: int, origin: Array, axes: Array, panels: Array, sums: Array
) -> None:
    """Write `sums` in the order of `project_dense`. The rows fill the lanes, and not the axes."""
    (d, stride), k, width = X.shape, len(axes), simd.width(sums)
    depth = min(d, _DEPTH)
    clear(sums)
    for first in range(0, d, depth):
        count = min(depth, d - first)
        for j in range(first, first + count):
            for i in range(0, n, width):
                touch(X, (j + _AHEAD) * stride + top + i)
                touch(X, (j + _AHEAD) * stride + top + i + 8)
                values = simd.load_like(sums, X, j * stride + top + i, n - i)
                at = i // width * panels.shape[1] + (j - first) * width
                simd.store(panels, at, values - simd.item(origin, j))
        for i in range(0, n, width):
            for a in range(0, k, HEIGHT):
                starts, at = spaced_until(a, k, d), i // width * panels.shape[1]
                tile = products(axes.reshape(-1)[first:], starts, 1, panels, at, width, count)
                add_tile(sums, a, i, 1.0, tile)


@parallel
def project_columns(task: int, X: Array, size: int, origin: Array, axes: Array, out: Array) -> None:
    """Do as `project_dense` or `project_on_pair`, to the bit, given the transpose of the rows."""
    (d, n_rows), k, width = X.shape, len(axes), simd.width(out)
    height = COLUMN_ROWS if k <= 2 else COLUMN_ROWS // 2
    shape = (width, height) if k <= 2 else (height // width, min(d, _DEPTH) * width)
    work, sums = _aligned_matrix(*shape), _aligned_matrix(k + HEIGHT, height)
    for top in range(task * size, min(n_rows, (task + 1) * size), height):
        n = min(height, n_rows - top)
        if k <= 2:
            for a in range(k):
                _add_chains(X, top, n, origin, axes[a], work, sums, a)
        else:
            _add_tiles(X, top, n, origin, axes, work, sums)
        for i in range(n):
            for a in range(k):
                out[top + i, a] = sums[a, i]


@parallel
def project_sparse(task: int, X: Csr, size: int, columns: Array, out: Array) -> None:
    """Write a block of ``X @ columns``."""
    k, width = out.shape[1], simd.width(columns)
    room = min(len(out), (task + 1) * size) * k
    for i in range(task * size, min(len(out), (task + 1) * size)):
        for j in range(0, k, width):
            sums = simd.full(out, 0.0)
            for at in range(simd.item(X.indptr, i), simd.item(X.indptr, i + 1)):
                soon = simd.item(X.indices, min(at + _VALUES_AHEAD, len(X.indices) - 1)) * k + j
                touch(columns, soon)
                touch(columns, soon + min(k - j, width) - 1)
                items = simd.load(columns, simd.item(X.indices, at) * k + j, k - j)
                sums = simd.fma(simd.item(X.data, at), items, sums)
            _write(out, i * k + j, sums, k - j, room)


@parallel
def project_by_axis(task: int, X: Csr, size: int, axes: Array, out: Array) -> None:
    """Do the same, to the bit, with vectors that are rows. It reads only the items that X needs."""
    for a in range(len(axes)):
        for i in range(task * size, min(len(out), (task + 1) * size)):
            total = zero_pair(out)
            for at in range(simd.item(X.indptr, i), simd.item(X.indptr, i + 1)):
                item = simd.item(axes, a * X.n_features + simd.item(X.indices, at))
                total = simd.fma(simd.item(X.data, at), item, total)
            out[i, a] = simd.lane(total, 0)


@inline
def _add_column(
    data: Array, indices: Array, first: Any, stop: Any, limit: int, items: Array, out: Array
) -> int:
    """Add a column's values times `items`, up to the row `limit`. Return how many that took."""
    stride, at = out.shape[1], first
    for a in range(0, stride, simd.width(out)):
        vector, at = simd.load(items, a), first
        while at < stop and simd.item(indices, at) < limit:
            place = simd.item(indices, at) * stride + a
            simd.store(out, place, simd.fma(simd.item(data, at), vector, simd.load(out, place)))
            at += 1
    return int(at - first)


@jit
def project_stored_columns(
    data: Array, indices: Array, indptr: Array, axes: Array, n_blocks: int, out: Array
) -> None:
    """Add the same, to the bit, for a CSC matrix. `out` has one column, or else whole vectors.

    Those are filled a block of rows at a time, which stays in the cache.
    """
    (k, d), items = axes.shape, np.zeros(out.shape[1])
    taken = np.zeros(d * (n_blocks > 1), np.int64)
    for block in range(n_blocks):
        limit = (block + 1) * len(out) // n_blocks
        for j in range(d):
            first, stop = np.int64(simd.item(indptr, j)), np.int64(simd.item(indptr, j + 1))
            if first == stop:
                continue
            if k == 1:
                item = zero_pair(out) + simd.item(axes, j)
                for at in range(first, stop):
                    i = np.uint64(simd.item(indices, at))
                    out[i, 0] = simd.lane(simd.fma(simd.item(data, at), item, out[i, 0]), 0)
                continue
            for a in range(k):
                items[a] = axes[a, j]
            first += taken[j] if block else 0
            count = _add_column(data, indices, first, stop, limit, items, out)
            if n_blocks > 1:
                taken[j] += count


@parallel
def centre_rows(part: int, X: Array, origin: Array, out: Array, squares: Array) -> None:
    """Write a part of ``X - origin``, and add up its squares in the padded ``squares[part]``."""
    (n, d), sums = X.shape, squares[part]
    for i in range(part * n // len(squares), (part + 1) * n // len(squares)):
        for j in range(0, d, simd.width(out)):
            offsets = load_centred(X, i * d + j, origin, j, d - j)
            _write(out, i * d + j, offsets, d - j, (i + 1) * d)
            simd.store(sums, j, simd.fma(offsets, offsets, simd.load(sums, j)))


@parallel
def multiply_dense(part: int, X: Array, panels: Array, sums: Array) -> None:
    """Write one part of the rows' share of ``X.T @ X @ vectors`` to the padded ``sums[part]``."""
    (n, d), width, out = X.shape, simd.width(panels), sums[part]
    along, stop = padded_matrix(_ROWS, len(panels) * width), (part + 1) * n // len(sums)
    for top in range(part * n // len(sums), stop, _ROWS):
        rows, count = X[top:stop], min(_ROWS, stop - top)
        clear(along)
        _add_projections(rows, count, panels, 0, d, along)
        for j in range(0, d, HEIGHT):
            columns = spaced(j, 1) if j + HEIGHT <= d else spaced_until(j, d, 1)
            for at in range(0, len(panels) * width, width):
                add_tile(
                    out, j, at, 1.0, products(rows, columns, d, along, at, along.shape[1], count)
                )


@inline
def _add_row(X: Csr, i: int, vectors: Array, first: int, k: int, zeros: Any, out: Array) -> None:
    along = _times_columns(X, i, vectors, first, k, zeros)
    for at in range(X.indptr[i], X.indptr[i + 1]):
        j = simd.item(X.indices, at) * k + first
        simd.store(out, j, simd.fma(simd.item(X.data, at), along, simd.load_like(zeros, out, j)))


@parallel
def multiply_sparse(part: int, X: Csr, bounds: Array, vectors: Array, sums: Array) -> None:
    """Add the share of the CSR rows from ``bounds[part]`` on.

    The vectors are columns: a multiple of the lanes, or a pair, which takes less of the cache.
    """
    k, out = vectors.shape[1], sums[part]
    for i in range(bounds[part], bounds[part + 1]):
        if k == 2:
            _add_row(X, i, vectors, 0, 2, zero_pair(out), out)
        else:
            for p in range(0, k, simd.width(vectors)):
                _add_row(X, i, vectors, p, k, simd.full(out, 0.0), out)


@jit
def add_column_powers(X: Csr, sums: Array) -> None:
    """Add each column's values to ``sums[0]``, and their squares to ``sums[1]``."""
    for at in range(X.indptr[-1]):
        sums[0, X.indices[at]] += X.data[at]
        sums[1, X.indices[at]] += X.data[at] ** 2
