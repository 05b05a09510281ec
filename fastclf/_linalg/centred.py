"""A CSR matrix minus its column means, without the dense matrix that this would be."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from fastclf._core.arrays import Array, Matrix
from fastclf._core.columns import column_moments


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
        self.rows = sparse.csr_array(X)
        if far.any():
            shift = sparse.csr_array((self.mean * far)[None])
            self.rows = self.rows - sparse.csr_array(np.ones((n, 1))) @ shift
        self.offset = self.rows.sum(axis=0) / n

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
