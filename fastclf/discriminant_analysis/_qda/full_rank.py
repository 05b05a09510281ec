"""Class covariances held as their whiteners."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array, frozen
from fastclf._linalg.blas import blas_for
from fastclf._linalg.tile import WIDTH
from fastclf._linalg.whitening import MOST_COMPILED, MOST_INFLATION
from fastclf.discriminant_analysis._covariance import Covariance
from fastclf.discriminant_analysis._qda.loops import (
    STAGE,
    PackedClasses,
    pack_whiteners,
    score_rows,
    whiten_classes,
)
from fastclf.discriminant_analysis._qda.statistics import ClassCovariances, SingularClassError

#: Takes a class and axes as rows, and passes over the class's rows for their scatter along those.
Measure = Callable[[int, Array], Array]

_SHIFT = 1e-10  # Of the variances: far above the rounding in a scatter matrix.
_MOST_MEASURED_INFLATION = 1e14  # With the shift, that is a deviation of 1e-12 of the columns'.


def _whitener(covariance: Array, most_inflation: float, variances: Any) -> Array | None:
    lower, failed = dpotrf(covariance, lower=True)
    if failed:
        return None
    whitener = dtrtri(lower, lower=True, overwrite_c=True)[0]
    inflation = (np.einsum("ij,ij->j", whitener, whitener) * variances).sum()
    return np.asarray(whitener) if inflation < most_inflation else None


def _careful_whitener(own: Covariance, k: int, measure: Measure | None) -> Array | None:
    """Whiten a covariance. If rounding hides some directions, measure the rows along them again.

    This is the shifted Cholesky QR: a rough whitener brings all the variances near enough to each
    other for a second scatter matrix to resolve them.
    """
    matrix = own.matrix()
    if measure is None:
        return _whitener(matrix, 1 / np.finfo(np.float64).eps, matrix.diagonal())
    if (whitener := _whitener(matrix, MOST_INFLATION, matrix.diagonal())) is not None:
        return whitener
    matrix[np.diag_indices_from(matrix)] *= 1 + _SHIFT
    if (rough := _whitener(matrix, np.inf, 1.0)) is None:
        return None
    along = own.weight * measure(k, rough) + rough * own.ridge @ rough.T
    fine = _whitener(along, _MOST_MEASURED_INFLATION, 1.0)
    return None if fine is None else fine @ rough


def _check_least_variances(whiteners: Array, unsure: Array, variances: Array, tol: float) -> None:
    """Refuse a least eigenvalue of `tol` or under. The trace of the inverse clears most classes."""
    unsure = unsure & (tol * np.einsum("kij,kij->k", whiteners, whiteners) >= 1)
    for k in np.flatnonzero(unsure):
        if dpotrf(np.eye(len(whiteners[k])) - tol * whiteners[k] @ whiteners[k].T)[1]:
            raise SingularClassError(int(k), variances[k])


def find_whiteners(covariances: ClassCovariances, tol: float, measure: Measure | None) -> Array:
    """Turn the scatter matrices into whiteners, in place. Without `measure` they are exact."""
    matrices, weights, ridges = covariances
    (K, d), done = ridges.shape, np.zeros(len(ridges), bool)
    variances = weights[:, None] * np.diagonal(matrices, axis1=1, axis2=2) + ridges
    if d <= MOST_COMPILED:
        cost = K * (d + 20) ** 3 / 30
        whiten_classes(K, matrices, frozen(weights), frozen(ridges), done, cost=cost)
    with blas_for(d):
        for k in np.flatnonzero(~done).tolist():
            if (whitener := _careful_whitener(covariances.of_class(k), k, measure)) is None:
                raise SingularClassError(k, variances[k])
            matrices[k] = whitener
        if (unsure := ridges.min(axis=1) <= tol).any():
            _check_least_variances(matrices, unsure, variances, tol)
    return np.asarray(matrices)


class FullRankClasses:
    """Gaussians, given by their means and whiteners."""

    def __init__(self, means: Array, whiteners: Array) -> None:
        K, d = means.shape
        self._means, self._whiteners = frozen(means), frozen(whiteners).reshape(K, d, d)
        diagonals = np.diagonal(self._whiteners, axis1=1, axis2=2)
        self._log_determinants = -2 * np.log(diagonals).sum(axis=1)
        side = -(-d // WIDTH) * WIDTH
        panels = aligned(K * side * (side + WIDTH) // 2).reshape(K, -1)
        pack_whiteners(K, self._whiteners, panels, cost=panels.size)
        self._panels = frozen(panels)

    def scores(self, X: Array, log_priors: Array, only_best: bool) -> Array:
        """Return each class's log-probability, up to a constant for each row.

        With `only_best`, a row's other scores are upper bounds, which stay clear of its best.
        """
        (K, d), offsets = self._means.shape, frozen(self._log_determinants - 2 * log_priors)
        head = min(d, max(1, d // (4 * STAGE)) * STAGE) if only_best else d
        per_row, out = K * (d + 12) ** 2 / 40, np.empty((len(X), K))
        # A block reads every whitener once, so it should be tall, but leave work for all threads.
        tiles = min(max(64, d / 6), 2.5e7 / per_row, max(len(X) / 48, 2e3 / per_row))
        size = 6 * int(max(1, tiles))
        classes = PackedClasses(self._means, self._panels, offsets)
        score_rows(-(-len(X) // size), X, size, classes, head, out, cost=per_row * len(X))
        return out

    def principal_axes(self, k: int) -> tuple[Array, Array]:
        """Return a class's variances along its principal axes, largest first, and the axes."""
        _, singular, axes = np.linalg.svd(self._whiteners[k])
        return singular[::-1] ** -2, axes[::-1].T
