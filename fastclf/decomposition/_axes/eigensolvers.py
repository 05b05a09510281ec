"""Finds principal axes. The data's shape picks the cheapest route, and each bounds its rounding."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dsymv

from fastclf._core.arrays import Array
from fastclf._linalg.blas import blas_for, serial_blas
from fastclf._linalg.products import times_scatter
from fastclf._linalg.scatter import diagonal, is_rows
from fastclf.decomposition._axes.block_lanczos import Multiply, leading_eigenpairs

EPS = np.finfo(np.float64).eps
#: Under this share of its scale, rounding leaves a sum of squares fewer than six digits.
RESOLVED = 1e-9
_WEAK = 1e-6  # Below this share of the top eigenvalue, a Gram matrix's axes are not orthogonal.


class Axes(NamedTuple):
    """Leading principal axes, and the sum of squares along each."""

    squares: Array
    #: Takes a count and returns that many axes as rows. On wide data each one has a cost.
    leading: Callable[[int], Array]
    total: float  #: The sum of squares along all axes, found or not.
    scales: Array  #: The rounding error of each of `squares` is about eps times this.
    column_scales: Array  #: The scale of any axis is their sum, weighted by its squared entries.


class _Implicit(NamedTuple):
    """A matrix that is known by its products, and the number of vectors that suits one."""

    times: Multiply
    width: int


def suits_lanczos(count: int, size: int) -> bool:
    """Say whether iterating for `count` eigenvectors beats reducing the whole matrix."""
    # Reducing takes about size^3 operations. Lanczos takes some tens of products for each vector,
    # at size^2 each, and a Python call that a small matrix does not repay. The factors here and
    # below are estimates: the benchmark `decomposition.generated.Components` times each route.
    return count <= min((size - 240) // 10, 8 + size // 30)


def _times_symmetric(matrix: Array, vectors: Array) -> Array:
    # Memory sets the pace, and dsymv reads only half of the matrix.
    return np.array([dsymv(1.0, matrix, vector) for vector in vectors])


def _eigenpairs(
    matrix: Array | _Implicit, size: int, count: int, total: float
) -> tuple[Array, Array]:
    """Return the largest eigenvalues of a matrix with trace `total`, and their vectors as rows."""
    if total == 0:
        return np.zeros(count), np.eye(count, size)
    if not isinstance(matrix, _Implicit) and suits_lanczos(count, size):
        # In any other order, dsymv would copy it for each vector.
        by_column = matrix if matrix.flags.f_contiguous else np.asfortranarray(matrix.T)
        matrix = _Implicit(functools.partial(_times_symmetric, by_column), 2)
    if isinstance(matrix, _Implicit):
        times, width = matrix
        with serial_blas():  # With a trace of 1, the squares of its products stay in range.
            values, vectors = leading_eigenpairs(lambda v: times(v) / total, size, count, width)
        return values * total, vectors
    if count <= size // 8:  # Vectors cost more one by one than all at once.
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def _on_one_scale(squares: Array, leading: Callable[[int], Array], total: float, d: int) -> Axes:
    return Axes(squares, leading, total, np.full(len(squares), squares[0]), np.full(d, squares[0]))


def _from_columns(scatter: Any, d: int, count: int, total: float) -> Axes:
    squares, axes = _eigenpairs(scatter, d, count, total)
    return _on_one_scale(squares, lambda kept: axes[:kept], total, d)


def _from_rows(rows: Any, gram: Any, count: int, total: float) -> Axes:
    squares, mixtures = _eigenpairs(gram, rows.shape[0], min(count, rows.shape[0]), total)

    def leading(kept: int) -> Array:
        strong = int(np.count_nonzero(squares[:kept] > _WEAK * squares[0]))
        axes = np.ascontiguousarray(mixtures[:kept]) @ rows
        axes[:strong] /= np.sqrt(squares[:strong, None])
        return orthonormalise(axes, strong) if strong < kept else axes

    return _on_one_scale(squares, leading, total, rows.shape[1])


def orthonormalise(axes: Array, n_done: int) -> Array:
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


def graded_axes(spread: Array) -> Axes:
    """Take the SVD of a square root of the scatter, which spans half as many powers of ten."""
    root, squares = spread, diagonal(spread)
    column_scales = np.maximum(squares, squares[squares > 0].min())
    if not is_rows(spread):
        scale = np.sqrt(squares)
        divisor = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(spread / divisor / divisor[:, None])
        # A direction that rounding hides must not pass for smaller than a column that it dwarfs.
        root = np.sqrt(np.maximum(values, EPS * values[-1]))[:, None] * vectors.T * scale
        column_scales *= values[-1]
    order = np.argsort(-squares)  # Householder steps keep small columns if the large come first.
    _, singular, axes = np.linalg.svd(root[:, order], full_matrices=False)
    axes = axes[:, np.argsort(order)]
    scales = axes**2 @ column_scales
    return Axes(singular**2, lambda kept: axes[:kept], squares.sum(), scales, column_scales)


def axes_of_spread(spread: Array, count: int) -> Axes:
    """Find the first `count` axes or more from scatter statistics."""
    squares = diagonal(spread)
    total = squares.sum()
    if total > 0 and RESOLVED * squares.max() > np.sort(squares[squares > 0])[::-1][:count][-1]:
        return graded_axes(spread)
    if is_rows(spread):
        return _from_rows(spread, spread @ spread.T, count, total)
    with blas_for(len(spread)):
        return _from_columns(spread, len(spread), count, total)


def suits_blocks(count: int, n: int, d: int) -> bool:
    """Say whether passes over dense rows find `count` axes sooner than a square matrix does."""
    # In multiply-adds at the tile's pace. About so many vectors are needed if the variances fall
    # as they do in real data, and three times as many on pure noise.
    size, basis = min(n, d), 130 + 5 * count
    iterating = basis * (2.5 * n * d + (6 * count + 800) * d + 1e6)  # The last is Python's.
    reducing = size**2 * (4 * basis if suits_lanczos(count, size) else 2 * size)
    return 3 * basis < size and 2 * iterating < n * d * size / 2 + reducing


def axes_of_rows(rows: Array, count: int, total: float) -> Axes:
    """Find the first `count` axes of dense centred rows, by passes over them."""
    scatter = _Implicit(functools.partial(times_scatter, rows), 8)
    return _from_columns(scatter, rows.shape[1], count, total)


def axes_of_operator(rows: Any, count: int, total: float) -> Axes:
    """Find the first `count` axes of implicit rows, without a square matrix if they are few."""
    n, d = rows.shape
    implicit = min(n, d) >= 400 and count <= min(n, d) // 10
    # Pairs need the fewest vectors, and sparse rows cost little beside keeping those orthogonal.
    width = 2 if count <= 24 else 8
    # Products with the Gram matrix need a transposed copy, which only much shorter vectors repay.
    if n * (1.5 if implicit else 1) < d:
        gram = _Implicit(rows.times_gram, width) if implicit else rows.gram()
        return _from_rows(rows, gram, count, total)
    scatter = _Implicit(rows.times_scatter, width) if implicit else rows.scatter()
    return _from_columns(scatter, d, count, total)
