"""The forms in which PCA holds its centred rows, and how each finds axes beyond given ones."""

import abc
from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator

from fastclf._core.arrays import Array, Matrix
from fastclf._linalg.centred import CentredCsr
from fastclf._linalg.products import centred_copy
from fastclf._linalg.scatter import Scatter, check_squares, diagonal, is_rows
from fastclf.decomposition._axes.eigensolvers import (
    Axes,
    axes_of_operator,
    axes_of_rows,
    axes_of_spread,
    graded_axes,
)

#: Takes axes as rows, and passes over the data for the statistics of its coordinates along them.
Measure = Callable[[Array], Scatter]

_BLOCK_ITEMS = 1 << 22
_LEAST_KEPT = 1e-6  # A sum of squares that is cut below this share has lost too many digits.


class CentredRows(abc.ABC):
    """`n` rows less their `mean`, whose columns have the sums of `squares`."""

    def __init__(self, n: int, mean: Array, squares: Array) -> None:
        check_squares(squares.sum())
        self.n, self.mean, self.squares = n, mean, squares
        self.rank = min(n - 1, int(np.count_nonzero(squares)))  #: The most that it can be.

    @abc.abstractmethod
    def axes(self, count: int) -> Axes:
        """Find the first `count` axes or more."""

    @abc.abstractmethod
    def axes_beyond(self, done: Array, count: int) -> Axes:
        """Do the same, once the orthonormal rows `done` are projected out of the data."""


def _without(rows: Array, done: Array) -> Array:
    for _ in range(2):  # The second pass removes what the first one's rounding left.
        rows = rows - rows @ done.T @ done
    return rows


class SummarisedRows(CentredRows):
    """Rows known by their statistics. Without `measure`, a scatter matrix is all that is left."""

    def __init__(self, statistics: Scatter, measure: Measure | None) -> None:
        (n,), (mean,), self._spread = statistics
        super().__init__(int(n), mean, diagonal(self._spread))
        self._measure, self.can_be_measured = measure, bool(measure) or is_rows(self._spread)

    def axes(self, count: int) -> Axes:
        return axes_of_spread(self._spread, count)

    def graded_axes(self) -> Axes:
        """Find all the axes, as finely as the statistics allow."""
        return graded_axes(self._spread)

    def axes_beyond(self, done: Array, count: int) -> Axes:
        if self._measure is None or is_rows(self._spread):
            return axes_of_spread(_without(self._spread, done), count)
        order = np.argsort(-self.squares)  # Householder steps keep small columns if they come last.
        others = np.linalg.qr(done.T[order], "complete")[0][np.argsort(order), len(done) :].T
        found = axes_of_spread(self._measure(others).spread, count)
        return found._replace(leading=lambda kept: found.leading(kept) @ others)


class CentredDenseRows(CentredRows):
    """A centred copy of dense rows, for so few axes that no square matrix is needed."""

    def __init__(self, X: Array, mean: Array) -> None:
        self.rows, squares = centred_copy(X, mean)
        super().__init__(len(X), mean, squares)

    def axes(self, count: int) -> Axes:
        return axes_of_rows(self.rows, count, self.squares.sum())

    def axes_beyond(self, done: Array, count: int) -> Axes:
        remainder = self.rows.copy()
        for block in np.array_split(remainder, 1 + remainder.size // _BLOCK_ITEMS):
            block[:] = _without(block, done)
        return axes_of_rows(remainder, count, float(np.vdot(remainder, remainder)))


class _Remainder(LinearOperator):
    """Centred sparse rows, with some axes projected out."""

    def __init__(self, rows: CentredCsr, done: Array) -> None:
        super().__init__(np.float64, rows.shape)
        self._rows, self._done = rows, done

    def _matmat(self, right: Array) -> Array:
        return self._rows @ _without(right.T, self._done).T

    def _rmatmat(self, right: Array) -> Array:
        return _without((self._rows.T @ right).T, self._done).T

    _matvec, _rmatvec = _matmat, _rmatmat

    def times_gram(self, vectors: Array) -> Array:
        """Multiply vectors, as rows, by `gram`."""
        return np.asarray(self @ (self.T @ vectors.T)).T

    def times_scatter(self, vectors: Array) -> Array:
        """Multiply them by `scatter`."""
        return np.asarray(self.T @ (self @ vectors.T)).T

    def gram(self) -> Array:
        """Return the dot products of the rows."""
        return _by_columns(self @ self.T, np.arange(self.shape[0]), max(self.shape), np.asarray)

    def scatter(self) -> Array:
        """Return the dot products of the columns."""
        return _by_columns(self.T @ self, np.arange(self.shape[1]), max(self.shape), np.asarray)

    def total(self, squares: Array) -> float:
        """Return the sum of squares, given those of the columns before the projection."""
        scores = self._rows @ self._done.T
        taken = 2 * (self._rows.T @ scores).T - scores.T @ scores @ self._done
        left = squares - np.einsum("kj,kj->j", taken, self._done)
        if len(lost := np.flatnonzero(left < _LEAST_KEPT * squares)):
            left[lost] = _by_columns(self, lost, max(self.shape), lambda b: (b**2).sum(axis=0))
        return float(left.sum())


def _by_columns(
    matrix: LinearOperator, columns: Array, height: int, reduce: Callable[[Array], Array]
) -> Array:
    """Reduce some columns of an operator, so few at a time that `height` rows of them fit."""
    step, places = 1 + _BLOCK_ITEMS // height, np.arange(matrix.shape[1])[:, None]
    blocks = (columns[first : first + step] for first in range(0, len(columns), step))
    return np.hstack([reduce(matrix @ (places == block).astype(float)) for block in blocks])


class CentredSparseRows(CentredRows):
    """CSR rows, which are never made dense."""

    def __init__(self, X: Matrix) -> None:
        self._rows = CentredCsr(X)
        super().__init__(X.shape[0], self._rows.mean, X.shape[0] * self._rows.variances)

    def axes(self, count: int) -> Axes:
        return axes_of_operator(self._rows, count, self.squares.sum())

    def axes_beyond(self, done: Array, count: int) -> Axes:
        remainder = _Remainder(self._rows, done)
        return axes_of_operator(remainder, count, remainder.total(self.squares))
