"""Fisher's directions: whiten the shared covariance, then take the axes of the class means.

Columns are scaled to unit variance first, so their units play no part in what counts as singular.
Eigenvalues near zero are raised to a floor. Dropping them, as a pseudo-inverse does, would discard
a direction in which the classes differ and nothing else varies: the best one there is.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from fastclf._core.arrays import Array
from fastclf._linalg.scatter import Scatter, diagonal, is_rows
from fastclf.discriminant_analysis._base import Projection
from fastclf.discriminant_analysis._covariance import Covariance

_EPS = np.finfo(np.float64).eps
_MANY_AXES = 64
_WEAK = 1e-5  # Of the largest eigenvalue. One that is larger keeps ten digits.


class _Triangular(NamedTuple):
    """Whitening by a Cholesky factor, for a matrix with no eigenvalue under the floor."""

    lower: Array

    def whiten(self, columns: Array) -> Array:
        # OpenBLAS's dtrtrs would wake its threads for a matrix of any size.
        return dtrsm(1.0, self.lower, columns, lower=True)

    def pull_back(self, directions: Array) -> Array:
        return dtrsm(1.0, self.lower, directions, lower=True, trans_a=1)


class _Spectral(NamedTuple):
    """Whitening by eigenvectors, each scaled by the inverse root of its floored eigenvalue."""

    vectors: Array
    gains: Array

    def whiten(self, columns: Array) -> Array:
        return self.gains[:, None] * (self.vectors.T @ columns)

    def pull_back(self, directions: Array) -> Array:
        return self.vectors @ (self.gains[:, None] * directions)


class _LowRank(NamedTuple):
    """Whitening by the inverse square root, ``rest * I + R' V diag(gains) V' R``."""

    rows: Array
    scale: Array  #: R is ``rows * scale``, which would be one more copy of the data.
    vectors: Array
    gains: Array
    rest: float

    def whiten(self, columns: Array) -> Array:
        # Each class takes one from the rank, so with many the vectors are best applied first.
        scale, chain = self.scale[:, None], np.linalg.multi_dot
        along = self.gains[:, None] * chain([self.vectors.T, self.rows, scale * columns])
        return self.rest * columns + scale * chain([self.rows.T, self.vectors, along])

    def pull_back(self, directions: Array) -> Array:
        return self.whiten(directions)  # The matrix is symmetric.


def eigenvalue_floor(tol: float, n_features: int) -> float:
    """Return the least eigenvalue that the scaled covariance is allowed: never mere rounding."""
    return max(tol**2, 100 * _EPS * n_features)


def column_factors(variances: Array, means: Array) -> tuple[Array, Array]:
    """Return what scales each column to unit variance, and which columns vary within a class.

    One that does not is scaled by the range of the class means, or by zero if it has none.
    """
    rounding, deviations = 2 * _EPS * abs(means).max(axis=0), np.sqrt(variances)
    varies = deviations > rounding
    units = np.where(varies, deviations, np.ptp(means, axis=0))
    return np.divide(1, units, out=np.zeros(len(units)), where=units > rounding), varies


def _whitener_of_matrix(scaled: Array, unused: Array, floor: float) -> _Triangular | _Spectral:
    ones = scaled.diagonal() + unused  # A constant column must not pass for a singular direction.
    np.fill_diagonal(scaled, ones - floor)
    above_floor = dpotrf(scaled.T, lower=True, clean=False)[1] == 0
    np.fill_diagonal(scaled, ones)
    if above_floor:
        return _Triangular(dpotrf(scaled.T, lower=True, clean=False, overwrite_a=True)[0])
    values, vectors = np.linalg.eigh(scaled)
    return _Spectral(vectors, np.maximum(values, floor) ** -0.5)


def _scaled_gram(rows: Array, scale: Array) -> Array:
    gram, step = np.zeros((len(rows), len(rows))), max(256, len(scale) // 8)
    for first in range(0, len(scale), step):
        block = rows[:, first : first + step] * scale[first : first + step]
        gram += block @ block.T
    return gram


def _whitener_of_rows(rows: Array, scale: Array, ridge: float, floor: float) -> _LowRank:
    """Whiten ``R'R + ridge * I``, for ``R = rows * scale``, through the smaller Gram matrix."""
    # In place: NumPy's `eigh` would hold two more matrices of this size.
    values, vectors = eigh(_scaled_gram(rows, scale).T, overwrite_a=True, driver="evd")
    rounding = _EPS * len(values) * values.max(initial=0)
    kept, rest = values > rounding, max(ridge, floor, rounding)
    gains = np.maximum(values[kept] + ridge, rest) ** -0.5 - rest**-0.5
    return _LowRank(rows, scale, vectors[:, kept], gains / values[kept], rest**-0.5)


def _whitener(
    covariance: Covariance, means: Array, tol: float
) -> tuple[Array, _Triangular | _Spectral | _LowRank]:
    """Return the factors that scale the columns, and the whitener of the scaled covariance."""
    spread, weight, ridge = covariance
    floor, variances = eigenvalue_floor(tol, len(ridge)), weight * diagonal(spread) + ridge
    if is_rows(spread) and ridge.all():
        level = (ridge / variances).mean()
        factors = np.sqrt(level / ridge)
        return factors, _whitener_of_rows(spread, factors * np.sqrt(weight), level, floor)
    factors, varies = column_factors(variances, means)
    live = factors * varies * np.sqrt(weight)
    if is_rows(spread):
        return factors, _whitener_of_rows(spread, live, 0.0, floor)
    scaled = spread * live
    scaled *= live[:, None]
    np.fill_diagonal(scaled, varies)
    return factors, _whitener_of_matrix(scaled, factors == 0, floor)


def _leading_axes(columns: Array, count: int) -> tuple[Array, Array]:
    """Return the largest squared singular values, and their left singular vectors."""
    if count >= _MANY_AXES:  # The products halve the time, but would blur a weak axis.
        is_tall = len(columns) > columns.shape[1]
        values, vectors = np.linalg.eigh(columns.T @ columns if is_tall else columns @ columns.T)
        values, vectors = values[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])
        if values[-1] > _WEAK * values[0]:
            return values, columns @ (vectors / np.sqrt(values)) if is_tall else vectors
    axes, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return singular[:count] ** 2, axes[:, :count]


def discriminate(
    statistics: Scatter, covariance: Covariance, origin: Array, tol: float
) -> Projection:
    """Find the ``min(K - 1, d)`` directions, with the centroids measured from `origin`."""
    counts, means, _ = statistics
    factors, whitener = _whitener(covariance, means[counts > 0], tol)
    shares = counts / counts.sum()
    whitened = whitener.whiten(((means - origin) * factors * (counts > 0)[:, None]).T)
    between = (whitened - (whitened @ shares)[:, None]) * np.sqrt(shares)
    eigenvalues, axes = _leading_axes(between, min(len(between), len(counts) - 1))
    directions = whitener.pull_back(axes) * factors[:, None]
    return Projection(eigenvalues, directions, whitened.T @ axes).oriented()
