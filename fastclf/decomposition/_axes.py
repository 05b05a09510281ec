"""Finds principal axes. Every route is exact to rounding; the data's shape picks the cheapest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dsymv
from scipy.sparse.linalg import LinearOperator, eigsh

from fastclf._core.arrays import Array
from fastclf._linalg.blas import blas_for
from fastclf._linalg.centred import CentredCsr
from fastclf._linalg.scatter import check_squares, diagonal, is_rows

_GRADED = 1e10  # Past this ratio of column variances, rounding in the large ones hides the small.
_WEAK = 1e-6  # Below this share of the top eigenvalue, a Gram matrix's axes are not orthogonal.


class Axes(NamedTuple):
    """Leading principal axes, and the sum of squares along each."""

    squares: Array
    #: Takes a count and returns that many axes as rows. On wide data each one has a cost.
    leading: Callable[[int], Array]
    total: float  #: The sum of squares along all axes, found or not.


def suits_lanczos(count: int, size: int) -> bool:
    """Say whether iterating for `count` eigenvectors beats reducing the whole matrix."""
    return size >= 400 and count <= size // 30


def _lanczos(matrix: Any, count: int, total: float) -> tuple[Array, Array]:
    def multiply(vector: Array) -> Array:
        # Memory sets the pace, and dsymv reads only half of the matrix.
        product = dsymv(1, matrix.T, vector) if isinstance(matrix, np.ndarray) else matrix @ vector
        return product / total  # ARPACK's test of convergence is partly absolute.

    operator = LinearOperator(matrix.shape, multiply, dtype=np.float64)
    with blas_for(matrix.shape[0] // 4):  # A product with one vector is little work for its size.
        values, vectors = eigsh(operator, count, which="LA", rng=0)
    return values * total, vectors


def _eigenpairs(matrix: Any, count: int, total: float) -> tuple[Array, Array]:
    """Return the largest eigenvalues of a matrix with trace `total`, and their vectors as rows."""
    size = matrix.shape[0]
    if total == 0:
        return np.zeros(count), np.eye(count, size)
    if suits_lanczos(count, size):
        values, vectors = _lanczos(matrix, count, total)
    elif count <= size // 8:
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def _from_columns(scatter: Any, count: int, total: float) -> Axes:
    squares, axes = _eigenpairs(scatter, count, total)
    return Axes(squares, lambda kept: axes[:kept], total)


def _from_rows(rows: Any, gram: Any, count: int, total: float) -> Axes:
    squares, mixtures = _eigenpairs(gram, min(count, rows.shape[0]), total)

    def leading(kept: int) -> Array:
        strong = int(np.count_nonzero(squares[:kept] > _WEAK * squares[0]))
        axes = (rows.T @ mixtures[:kept].T).T
        axes[:strong] /= np.sqrt(squares[:strong, None])
        return _orthonormalise(axes, strong) if strong < kept else axes

    return Axes(squares, leading, total)


def _orthonormalise(axes: Array, n_done: int) -> Array:
    """Make the rows after the first `n_done` orthonormal to all others, even if they are zero."""
    done, rest = axes[:n_done], axes[n_done:]
    # A trace of noise gives a direction to an axis that has none.
    size = np.linalg.norm(rest, axis=1, keepdims=True)
    rest = rest / np.where(size > 0, size, 1)
    rest += 1e-12 * np.random.default_rng(0).standard_normal(rest.shape)
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        rest = np.linalg.qr((rest - rest @ done.T @ done).T)[0].T
    axes[n_done:] = rest
    return axes


def _graded(spread: Array, squares: Array, count: int) -> Axes:
    """Take the SVD of a square root of the scatter, which spans half as many powers of ten."""
    root = spread
    if not is_rows(spread):
        scale = np.sqrt(squares)
        divisor = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(spread / divisor / divisor[:, None])
        root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scale
    order = np.argsort(-squares)  # Householder steps keep small columns if the large come first.
    _, singular, axes = np.linalg.svd(root[:, order], full_matrices=False)
    return Axes(singular[:count] ** 2, lambda kept: axes[:kept, np.argsort(order)], squares.sum())


def axes_of_spread(spread: Array, count: int) -> Axes:
    """Find the first `count` axes from scatter statistics."""
    squares = diagonal(spread)
    check_squares(total := squares.sum())
    if total > 0 and squares.max() > _GRADED * np.sort(squares[squares > 0])[::-1][:count][-1]:
        return _graded(spread, squares, count)
    if is_rows(spread):
        return _from_rows(spread, spread @ spread.T, count, total)
    with blas_for(len(spread)):
        return _from_columns(spread, count, total)


def axes_of_sparse(rows: CentredCsr, count: int) -> Axes:
    """Find the first `count` axes of sparse rows, without a scatter matrix if they are few."""
    n, d = rows.shape
    check_squares(total := n * rows.variances.sum())
    implicit = suits_lanczos(count, min(n, d))
    if n < d:
        return _from_rows(rows, rows @ rows.T if implicit else rows.gram(), count, total)
    return _from_columns(rows.T @ rows if implicit else rows.scatter(), count, total)
