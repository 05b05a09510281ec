"""Products of a whole table with a few vectors, in one pass over its rows.

Most take the vectors as *panels*: ``panels[p, j]`` has item j of a SIMD vector's worth of them.
"""

from typing import Any

from fastclf._core import simd
from fastclf._core.arrays import Array, Csr
from fastclf._core.compile.jit import inline, jit
from fastclf._core.simd.pair import zero_pair
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import clear, padded_matrix
from fastclf._linalg.tile import HEIGHT, add_tile, load_centred, products, spaced, spaced_until

_ROWS = 4 * HEIGHT  # They stay in the cache between two uses.
_DEPTH = 256  # So many columns of those rows, and of a panel, stay in its first level.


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


@parallel
def project_sparse(task: int, X: Csr, size: int, panels: Array, out: Array) -> None:
    """Write a block of ``X @ vectors``."""
    k, width = out.shape[1], simd.width(panels)
    room = min(len(out), (task + 1) * size) * k
    for i in range(task * size, min(len(out), (task + 1) * size)):
        for p in range(len(panels)):
            sums = _times_columns(
                X, i, panels, p * X.n_features * width, width, simd.full(out, 0.0)
            )
            _write(out, i * k + p * width, sums, k - p * width, room)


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
