"""Models whose decision values are linear in their input: the linear and precomputed kernels."""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import typical_row
from fastclf._pairwise.kernels import LINEAR, Kernel
from fastclf._pairwise.space import Space
from fastclf.svm._expansion import Expansion


def _within(X: Matrix, columns: Array) -> tuple[Array, Array]:
    """Say which stored values lie in some sorted columns, and in which of them."""
    places = columns.searchsorted(X.indices)
    return np.append(columns, -1)[places] == X.indices, places


def centre(X: Matrix, rows: Array) -> tuple[Matrix, Matrix]:
    """Subtract a row typical of `rows`, where that makes no sparse column denser. Return both.

    The linear kernel's solution ignores a shift, but its dot products would cancel.
    """
    if not sparse.issparse(X):
        shift = typical_row(X, rows)
        return frozen(X - shift), shift[None]
    columns = X.indices[X.indptr[rows[0]] : X.indptr[rows[0] + 1]]
    chosen = X if len(rows) == X.shape[0] else X[rows]
    inside, places = _within(chosen, columns)
    columns = columns[np.bincount(places[inside], minlength=len(columns)) == len(rows)]
    full = chosen.data[_within(chosen, columns)[0]].reshape(len(rows), len(columns))
    shift, (inside, places) = typical_row(full, np.arange(len(rows))), _within(X, columns)
    data = X.data - np.append(shift, 0.0)[places] * inside
    row = sparse.csr_array((shift, columns, [0, len(columns)]), shape=(1, X.shape[1]))
    return type(X)((data, X.indices, X.indptr), shape=X.shape), row


class LinearSpace(Space):
    """The linear kernel on the rows of `X` less `origin`, a row that is typical of `rows`."""

    def __init__(self, X: Matrix, rows: Array) -> None:
        centred, self.origin = centre(X, rows)
        super().__init__(Kernel(LINEAR), centred)
        stored = self.origin.data if sparse.issparse(X) else self.origin[0]
        #: The rows as given, and how far the origin is from theirs.
        self.X, self.distance = X, float(np.hypot.reduce(stored, initial=0.0))


def select_columns(X: Matrix, columns: Array) -> Matrix:
    """Keep some columns. Unlike indexing, it takes no memory for each column of a sparse X."""
    if not sparse.issparse(X):
        return X[:, columns]
    inside, places = _within(X, columns)
    indptr = np.append(0, inside.cumsum())[X.indptr]
    return sparse.csr_array((X.data[inside], places[inside], indptr), (X.shape[0], len(columns)))


class LinearExpansion(Expansion):
    """Takes some columns of the input, multiplies them by each factor in turn, and adds b."""

    def __init__(self, columns: Array | None, factors: list[Matrix], intercepts: Array) -> None:
        self._columns, self.intercepts = columns, intercepts
        # A dense product is much the faster, where the factor is small enough to be dense.
        self._factors = [
            f.toarray() if sparse.issparse(f) and f.shape[0] * f.shape[1] < 32 * f.nnz else f
            for f in factors
        ]
        self.width = factors[0].shape[1]

    @classmethod
    def of_vectors(cls, vectors: Matrix, pairs: Matrix, intercepts: Array) -> "LinearExpansion":
        """Build the linear kernel's model, from the coefficients of the vectors in each pair."""
        columns = None
        if vectors.shape[0]:
            vectors = centre(vectors, np.arange(vectors.shape[0]))[0]
        if sparse.issparse(vectors) and vectors.shape[1] > vectors.nnz:
            columns = np.unique(vectors.indices)
            vectors = select_columns(vectors, columns)
        if pairs.shape[0] > 4 * vectors.shape[0]:  # The hyperplanes would outweigh the vectors.
            return cls(columns, [vectors.T, pairs.T], intercepts)
        return cls(columns, [(pairs @ vectors).T], intercepts)

    @classmethod
    def of_hyperplanes(cls, weights: Matrix, intercepts: Array) -> "LinearExpansion":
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
        return np.asarray((X.toarray() if sparse.issparse(X) else X) + self.intercepts)
