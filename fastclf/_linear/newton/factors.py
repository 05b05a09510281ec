"""The few factors that dense columns have in common, for a preconditioner.

Their correlation matrix is about ``L L'`` plus a diagonal, where L has the *loadings*. Each class's
Hessian has much the same large directions, which its own diagonal cannot see.
"""

import math

import numpy as np

from fastclf._core.arrays import Array

_MOST_FACTORS, _SAMPLE = 32, 2000
_LEAST_ROWS = 256  # A pass over fewer costs little more than applying the factors.
_STANDS_OUT = 2  # Times the largest eigenvalue that noise alone would give the sample.


def loadings_cost(n_rows: int, n_features: int) -> float:
    """Return the nanoseconds that `find_loadings` takes, or infinity if they would not help."""
    if n_rows < _LEAST_ROWS or n_features < 2 * _MOST_FACTORS:
        return math.inf
    return 14.0 * min(n_rows, _SAMPLE) * n_features + 2e6


def _orthonormal(columns: Array) -> Array:
    return np.linalg.qr(columns)[0]


def find_loadings(X: Array, rows: Array, centred: bool) -> Array:
    """Return a column for each strong factor in a sample of some rows. There may be none."""
    Z = X[rows[:: -(-len(rows) // _SAMPLE)]]
    (n, d), first = Z.shape, Z[0].copy()
    if centred:
        Z -= first  # A constant column is then exactly 0.
        Z -= Z.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    Z /= np.where(lengths > 0, lengths, np.inf)
    # Two steps of subspace iteration, from some of the rows.
    axes = _orthonormal(Z.T @ (Z @ Z[:: n // _MOST_FACTORS][:_MOST_FACTORS].T))
    loadings = Z.T @ _orthonormal(Z @ axes)
    squares, rotation = np.linalg.eigh(loadings.T @ loadings)
    noise = max(np.count_nonzero(lengths) - squares.sum(), 1e-6 * d) / (d - _MOST_FACTORS)
    return loadings @ rotation[:, squares > _STANDS_OUT * noise * (1 + math.sqrt(d / n)) ** 2]
