"""Products of a whole table with a few vectors, on fastclf's own threads.

BLAS would copy the table as it goes, read it twice for ``X.T @ X @ vectors``, and need it centred
and in float64 beforehand.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array, Matrix, as_csr, frozen
from fastclf._core.threads.limits import thread_count
from fastclf._linalg.product_loops import (
    COLUMN_ROWS,
    centre_rows,
    multiply_dense,
    multiply_sparse,
    project_by_axis,
    project_columns,
    project_dense,
    project_on_pair,
    project_sparse,
    project_stored_columns,
)
from fastclf._linalg.tile import HEIGHT, WIDTH

_TASK_COST = 2e5  # Nanoseconds.
_MOST_PARTS, _PART_ITEMS = 32, 1 << 16
_AXIS_BLOCKS = 32  # So many blocks are joined, that one axis stays in the cache for many rows.
_FEW_AXES = 32  # A product with more takes longer than converting CSC to CSR.
_CACHED_SUMS, _LEAST_RUN = 1 << 15, 128  # In a block of CSC rows; and a column's values in it.
_FEW_ROWS = 16  # They do not repay packing the vectors.


def frozen_floats(X: Array) -> Array:
    """Freeze dense rows for the loops that read float32 as it is."""
    return frozen(X, np.float32 if X.dtype == np.float32 else np.float64)


def _panels(vectors: Array) -> Array:
    k, d = vectors.shape
    panels = aligned(-(-k // WIDTH) * d * WIDTH).reshape(-(-k // WIDTH), d, WIDTH)
    for panel, first in zip(panels, range(0, k, WIDTH), strict=True):
        panel[:, : k - first] = vectors[first : first + WIDTH].T
    return frozen(panels)


def _block_size(n_rows: int, cost: float) -> int:
    return 4 * HEIGHT * int(1 + _TASK_COST * n_rows / (4 * HEIGHT * (1 + cost)))


def project_centred(X: Array, origin: Array, axes: Array) -> Array:
    """Return ``(X - origin) @ axes.T`` in float64, for dense rows of any precision and order."""
    (n, d), out = X.shape, np.empty((len(X), len(axes)))
    if n < _FEW_ROWS + len(axes) // 2:
        with np.errstate(invalid="ignore"):
            return np.matmul(np.subtract(X, origin, order="C"), axes.T, out=out)
    cost = n * (d + 8) * (len(axes) + 16) / 20
    if not X.flags.c_contiguous and X.flags.f_contiguous and len(axes):
        size = COLUMN_ROWS * (1 + int(_TASK_COST * n / (COLUMN_ROWS * cost)))
        arrays = frozen(origin), frozen(axes), out
        project_columns(-(-n // size), frozen_floats(X.T), size, *arrays, cost=cost)
        return out
    if 1 <= len(axes) <= 2:
        loop, packed = project_on_pair, np.zeros((2, d + WIDTH))
        packed[: len(axes), :d] = axes
    else:
        loop, packed = project_dense, _panels(axes)
    size = _block_size(n, cost)
    loop(-(-n // size), frozen_floats(X), size, frozen(origin), frozen(packed), out, cost=cost)
    return out


def _project_csc(X: Matrix, axes: Array) -> Array:
    n, k = X.shape[0], len(axes)
    stride = 1 if k == 1 else -(-k // WIDTH) * WIDTH
    out = aligned(n * stride).reshape(n, stride)
    columns = frozen(X.data), frozen(X.indices, np.int32), frozen(X.indptr, np.int32)
    n_blocks = 1 + (k > 1) * min(out.size // _CACHED_SUMS, X.nnz // (_LEAST_RUN * X.shape[1]))
    project_stored_columns(*columns, frozen(axes), int(n_blocks), out)
    return np.ascontiguousarray(out[:, :k])


def project_compressed(X: Matrix, axes: Array) -> Array:
    """Return ``X @ axes.T``, for sparse rows from `check_float_rows`."""
    if X.format == "csc" and 0 < len(axes) <= _FEW_AXES:
        return _project_csc(X, axes)
    X = X.tocsr()
    (n, d), out = X.shape, np.empty((X.shape[0], len(axes)))
    k, visits = len(axes), X.nnz + 2 * n
    size = _block_size(n, cost := (X.nnz + 8 * n) * (1 + k / 4))
    # Transposing the axes takes a third as long for each item as fetching one from afar does.
    if 3 * k * visits < k * d + 5 * visits * -(-k // WIDTH):
        size = min(_AXIS_BLOCKS * size, max(size, -(-n // thread_count())))
        project_by_axis(-(-n // size), as_csr(X), size, frozen(axes), out, cost=cost)
    else:
        project_sparse(-(-n // size), as_csr(X), size, frozen(axes.T), out, cost=cost)
    return out


def centred_copy(X: Array, origin: Array) -> tuple[Array, Array]:
    """Return ``X - origin`` in float64, and the sum of the squares in each of its columns."""
    (n, d), out = X.shape, np.empty(X.shape)
    squares = np.zeros((min(_MOST_PARTS, 1 + n // 32), d + simd.MAX_WIDTH))
    centre_rows(len(squares), frozen_floats(X), frozen(origin), out, squares, cost=X.size)
    return out, squares.sum(axis=0)[:d]


def _add_parts(sums: Array, count: int) -> Array:
    for part in sums[1:]:
        sums[0] += part
    return np.ascontiguousarray(sums[0, :, :count].T)


def times_scatter(X: Array, vectors: Array) -> Array:
    """Return ``vectors @ X.T @ X``, for dense rows."""
    (n, d), panels = X.shape, _panels(vectors)
    # Each part has sums of its own, which must stay small beside its rows.
    n_parts = min(_MOST_PARTS, 1 + n // 128, 1 + X.size // _PART_ITEMS)
    sums = aligned(n_parts * (d + HEIGHT) * len(panels) * WIDTH).reshape(n_parts, d + HEIGHT, -1)
    multiply_dense(n_parts, frozen(X), panels, sums, cost=X.size * len(panels))
    return _add_parts(sums[:, :d], len(vectors))


class SparseScatter:
    """Does the same for checked CSR rows, which it prepares once."""

    def __init__(self, X: Matrix) -> None:
        (n, d), self._rows = X.shape, as_csr(X)
        most = min(_MOST_PARTS, 1 + X.nnz // max(_PART_ITEMS, 12 * d))
        n_parts = 1 << int(most).bit_length() - 1  # So few parts must divide among the threads.
        starts = np.searchsorted(X.indptr, np.arange(n_parts) * X.nnz // n_parts)
        self._bounds = frozen(np.append(starts, n), np.intp)

    def __call__(self, vectors: Array) -> Array:
        (k, d), n_parts = vectors.shape, len(self._bounds) - 1
        lanes = 2 if k <= 2 else -(-k // WIDTH) * WIDTH
        space = aligned((n_parts + 1) * d * lanes).reshape(n_parts + 1, d, lanes)
        columns, sums, cost = space[0], space[1:], len(self._rows.data) * (2 + k / 4)
        for i, vector in enumerate(vectors):  # NumPy is slow to transpose so few.
            columns[:, i] = vector
        multiply_sparse(n_parts, self._rows, self._bounds, frozen(columns), sums, cost=cost)
        return _add_parts(sums, k)
