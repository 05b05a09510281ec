"""Rows for the linear kernel, moved near the origin so that their dot products do not cancel."""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import typical_row
from fastclf._pairwise.kernels import LINEAR, Kernel
from fastclf._pairwise.space import KernelSpace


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


class LinearSpace(KernelSpace):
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
