"""Models whose decision values are linear in their input: the linear and precomputed kernels."""

import math

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._pairwise.linear_kernel import centre, select_columns
from fastclf.svm._predict.decision_function import DecisionFunction

_DENSE_WEIGHTS = 1 << 24  # 128 MB: less than the default kernel cache, which the fit has freed.


def outweigh_vectors(n_pairs: int, vectors: Matrix) -> bool:
    """Say whether the pairs' hyperplanes would be far larger than the vectors and coefficients."""
    n, d = vectors.shape
    if n_pairs > 4 * n or not sparse.issparse(vectors):
        return bool(n_pairs > 4 * n)
    n_sums = math.isqrt(2 * n_pairs)  # The pairs that each vector is in.
    # A stored weight takes twice the room of a dense one.
    size = min(n_pairs * d, 2 * n_sums * vectors.nnz)
    return bool(size > max(_DENSE_WEIGHTS, 4 * (2 * vectors.nnz + n_sums * n)))


def _is_better_dense(factor: Matrix) -> bool:
    """Say whether a sparse factor is small enough for a dense product, which is much faster."""
    return bool(math.prod(factor.shape) < min(32 * factor.nnz, max(2 * factor.nnz, _DENSE_WEIGHTS)))


class LinearDecision(DecisionFunction):
    """Takes some columns of the input, multiplies them by each factor in turn, and adds b."""

    def __init__(self, columns: Array | None, factors: list[Matrix], intercepts: Array) -> None:
        self._columns, self.intercepts = columns, intercepts
        self._factors = [
            f.toarray() if sparse.issparse(f) and _is_better_dense(f) else f for f in factors
        ]
        self.width = factors[0].shape[1]

    @classmethod
    def of_vectors(
        cls, vectors: Matrix, pairs: Matrix, intercepts: Array, balanced: bool
    ) -> "LinearDecision":
        """Build the linear kernel's model, from the coefficients of the vectors in each pair.

        If those are `balanced`, summing to zero, the vectors are centred, so that less cancels.
        """
        columns = None
        if balanced and vectors.shape[0]:
            vectors = centre(vectors, np.arange(vectors.shape[0]))[0]
        if sparse.issparse(vectors) and vectors.shape[1] > vectors.nnz:
            columns = np.unique(vectors.indices)
            vectors = select_columns(vectors, columns)
        if outweigh_vectors(pairs.shape[0], vectors):
            return cls(columns, [vectors.T, pairs.T], intercepts)
        return cls(columns, [(pairs @ vectors).T], intercepts)

    @classmethod
    def of_hyperplanes(cls, weights: Matrix, intercepts: Array) -> "LinearDecision":
        """Build the linear kernel's model from each pair's weights."""
        if not sparse.issparse(weights):
            return cls(None, [weights.T], intercepts)
        columns = np.unique(weights.indices)
        return cls(columns, [select_columns(weights, columns).T], intercepts)

    def hyperplanes(self, n_features: int, as_sparse: bool) -> Matrix:
        """Return each pair's weights on all the features."""
        weights = (
            self._factors[0] if len(self._factors) == 1 else self._factors[0] @ self._factors[1]
        )
        if not as_sparse:
            return np.array(weights.T, order="C")
        weights = sparse.csr_array(weights.T, copy=True)
        indices = weights.indices if self._columns is None else self._columns[weights.indices]
        return sparse.csr_array(
            (weights.data, indices, weights.indptr), (weights.shape[0], n_features)
        )

    def _values(self, X: Matrix) -> Array:
        X = X if self._columns is None else select_columns(X, self._columns)
        for factor in self._factors:
            X = X @ factor
        return np.asarray(
            np.add(X.toarray() if sparse.issparse(X) else X, self.intercepts, order="C")
        )
