"""Rows minus their column means, without the copy or the dense matrix that this would be."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from fastclf._core.arrays import Array, Matrix
from fastclf._core.columns import column_moments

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


class CentredCsr(LinearOperator):
    """The centred rows, held as sparse `rows` minus a dense `offset`."""

    def __init__(self, X: Matrix) -> None:
        super().__init__(np.float64, X.shape)
        n = X.shape[0]
        with np.errstate(over="ignore", invalid="ignore"):
            self.mean, self.variances = column_moments(X, np.ones(n))
            # Subtracting such a mean after a product would cancel. Its column is over half full,
            # so subtracting it beforehand at most doubles the stored values.
            far = self.mean**2 > self.variances
        self.rows = subtract_origin(X, self.mean * far) if far.any() else sparse.csr_array(X)
        self.offset = self.rows.sum(axis=0) / n
        if far.any():  # The first sums were rounded on the scale of those means.
            self.mean = self.mean * far + self.offset
            self.variances = column_moments(self.rows, np.ones(n))[1]

    def _matmat(self, right: Array) -> Array:
        return self.rows @ right - self.offset @ right

    def _rmatmat(self, right: Array) -> Array:
        return self.rows.T @ right - np.multiply.outer(self.offset, right.sum(axis=0))

    _matvec, _rmatvec = _matmat, _rmatmat

    def scatter(self) -> Array:
        """Return the dot products of the centred columns."""
        products = (self.rows.T @ self.rows).toarray()
        products -= np.outer(self.offset, self.shape[0] * self.offset)
        return products

    def gram(self) -> Array:
        """Return the dot products of the centred rows."""
        products = (self.rows @ self.rows.T).toarray()
        along = self.rows @ self.offset - self.offset @ self.offset / 2
        products -= along
        products -= along[:, None]
        return products
