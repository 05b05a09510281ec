"""Scratch matrices with room for whole tiles, so that their loops need no masks."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.tile import HEIGHT


@subroutine
def padded_matrix(n_rows: int, n_columns: int) -> Array:
    """Return zeros, with spare rows for a tile and each row on a whole vector."""
    like = np.empty(0)
    # An odd number of vectors keeps the rows of a column from falling in a few sets of the cache.
    stride = (-(-(n_columns + HEIGHT) // simd.width(like)) | 1) * simd.width(like)
    size = (n_rows + HEIGHT) * stride
    matrix = simd.scratch(size, like)[:size].reshape(n_rows + HEIGHT, stride)
    clear(matrix)
    return matrix


@inline
def clear(matrix: Array) -> None:
    """Fill a padded matrix with zeros."""
    for at in range(0, matrix.size, simd.width(matrix)):
        simd.store(matrix, at, simd.full(matrix, 0.0))


@inline
def add_upper(out: Array, kept: float, factor: float, matrix: Array, d: int) -> None:
    """Set the upper triangle of a padded matrix to ``kept * out + factor * matrix``.

    `matrix` need not be padded. If `kept` is 0, what `out` held does not matter.
    """
    width = simd.width(out)
    for i in range(d):
        for j in range(i // width * width, d, width):
            at = i * out.shape[1] + j
            value = factor * simd.load(matrix, i * matrix.shape[1] + j, d - j)
            simd.store(out, at, simd.fma(kept, simd.load(out, at), value) if kept else value)
