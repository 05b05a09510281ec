"""Rows minus their column means, without the copy or the dense matrix that this would be."""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from fastclf._core.arrays import Array, Matrix, as_csr, frozen
from fastclf._linalg.product_loops import add_column_powers
from fastclf._linalg.products import SparseScatter
from fastclf._linalg.scatter_loops import fill_sparse_scatter

_EPS = np.finfo(np.float64).eps
_BLOCK_ITEMS = 1 << 18  # 2 MB: a centred block is still in the cache when it is multiplied.


def subtract_origin(X: Matrix, origin: Array) -> Matrix:
    """Subtract a point from each row. CSR rows stay so, and fill where the point is not 0."""
    if not sparse.issparse(X):
        return X - origin
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    moved = sparse.csr_array(X) - ones @ sparse.csr_array(origin[None])
    moved.sort_indices()
    return moved


def centred_products(X: Matrix, origin: Array, axes: Array) -> Iterator[Array]:
    """Yield ``(X - origin) @ axes.T`` by blocks of rows. A far origin costs no digits."""
    (n, d), columns = X.shape, np.ascontiguousarray(axes.T)
    # Only a column that is mostly stored can be far from 0 for its spread.
    first = origin * (2 * np.bincount(X.indices, minlength=d) > n) if sparse.issparse(X) else origin
    step = max(len(axes), _BLOCK_ITEMS * n // (1 + X.size + n * len(axes)), 1)
    rest = (origin - first) @ columns
    for start in range(0, n, step):
        yield subtract_origin(X[start : start + step], first) @ columns - rest


def _moments(X: Matrix) -> tuple[Array, Array]:
    """Return the columns' means and variances. A variance under its mean's square loses digits."""
    add_column_powers(as_csr(X), sums := np.zeros((2, X.shape[1])))
    mean, square = sums / X.shape[0]
    with np.errstate(over="ignore", invalid="ignore"):
        return mean, np.maximum(square - mean**2, 0)


class CentredCsr(LinearOperator):
    """The centred rows, held as sparse `rows` minus a dense `offset`."""

    def __init__(self, X: Matrix) -> None:
        super().__init__(np.float64, X.shape)
        n = X.shape[0]
        self.rows = sparse.csr_array(X)
        self.mean, self.variances = _moments(self.rows)
        # Subtracting such a mean after a product would cancel. Its column is nearly full, so
        # subtracting it beforehand adds few stored values.
        far = ~(abs(self.mean) <= 4 * np.sqrt(self.variances))
        self.offset = self.mean
        if far.any():
            # A column's largest value is exact, so a constant column is left with nothing at all.
            tops = self.rows[:, far].max(axis=0).toarray()
            origin = self.mean * far
            origin[far] = np.where(np.isclose(tops, origin[far], n * _EPS, 0), tops, origin[far])
            self.rows = subtract_origin(X, origin)
            self.offset, self.variances = _moments(self.rows)
            self.mean = origin + self.offset

    def _matmat(self, right: Array) -> Array:
        return self.rows @ right - self.offset @ right

    def _rmatmat(self, right: Array) -> Array:
        return self.rows.T @ right - np.multiply.outer(self.offset, right.sum(axis=0))

    _matvec, _rmatvec = _matmat, _rmatmat

    @functools.cached_property
    def _times_rows(self) -> SparseScatter:
        return SparseScatter(self.rows)

    def times_scatter(self, vectors: Array) -> Array:
        """Multiply vectors, as rows, by `scatter`."""
        products = self._times_rows(vectors)
        products -= np.outer(self.shape[0] * (vectors @ self.offset), self.offset)
        return products

    @functools.cached_property
    def _times_columns(self) -> SparseScatter:
        columns = self.rows.T.tocsr()
        starts = np.append(0, columns.indptr[1:][np.diff(columns.indptr) > 0])  # No empty ones.
        shape = len(starts) - 1, self.shape[0]
        return SparseScatter(sparse.csr_array((columns.data, columns.indices, starts), shape))

    def times_gram(self, vectors: Array) -> Array:
        """Multiply them by `gram`. Centring the rows is the same as centring these vectors."""
        products = self._times_columns(vectors - vectors.mean(axis=1, keepdims=True))
        products -= products.mean(axis=1, keepdims=True)
        return products

    def scatter(self) -> Array:
        """Return the dot products of the centred columns."""
        products = np.zeros((self.shape[1],) * 2)
        fill_sparse_scatter(as_csr(self.rows), frozen(self.offset), products)
        return products

    def gram(self) -> Array:
        """Return the dot products of the centred rows."""
        products = (self.rows @ self.rows.T).toarray()
        along = self.rows @ self.offset - self.offset @ self.offset / 2
        products -= along
        products -= along[:, None]
        return products
