"""Estimates of one class's covariance, and of the one that all the classes share."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._linalg.scatter import (
    Scatter,
    add_spreads,
    as_matrix,
    check_squares,
    diagonal,
    is_rows,
    summarise_ungrouped,
)

_EPS = np.finfo(np.float64).eps


class Covariance(NamedTuple):
    """`weight` times the matrix that `spread` stands for, plus `ridge` on its diagonal."""

    spread: Array
    weight: float
    ridge: Array

    def matrix(self) -> Array:
        """Return the covariance in full."""
        matrix = as_matrix(self.spread) if is_rows(self.spread) else self.spread.copy()
        matrix *= self.weight
        matrix[np.diag_indices_from(matrix)] += self.ridge
        return matrix


def _times(spread: Array, factor: float) -> Array:
    return spread * (np.sqrt(factor) if is_rows(spread) else factor)


def pooled(statistics: Scatter, shrinkage: float) -> Covariance:
    """Return the within-class covariance, moved towards a multiple of the identity."""
    n, squares = statistics.counts.sum(), diagonal(statistics.spread)
    check_squares(squares)
    ridge = np.full(len(squares), shrinkage * squares.mean() / n)
    return Covariance(statistics.spread, (1 - shrinkage) / n, ridge)


def ledoit_wolf(rows: Array, mean: Array, spread: Array) -> Covariance:
    """Shrink one class's covariance by Ledoit and Wolf's rule, on standardised columns."""
    n, d = rows.shape
    check_squares(variances := diagonal(spread) / n)
    varies = variances > (n * _EPS * mean) ** 2
    variances = np.where(varies, variances, 1.0)
    scale, level = np.sqrt(variances), varies.mean()
    standard = rows - mean
    standard /= scale
    products = standard @ standard.T if is_rows(spread) else spread / scale / scale[:, None]
    size = np.vdot(products, products) / n**2
    lengths = np.einsum("ij,ij->i", standard, standard)
    noise, distance = (lengths @ lengths / n - size) / n, size - d * level**2
    amount = min(noise / distance, 1.0) if d > 1 and noise > 0 and distance > 0 else 0.0
    return Covariance(spread, (1 - amount) / n, amount * level * variances)


def estimated(rows: Array, estimator: Any) -> Covariance:
    """Fit a copy of a covariance estimator to one class's rows."""
    estimator = clone(estimator, safe=False)
    estimator.fit(rows.astype(np.float64, copy=False))
    if not hasattr(estimator, "covariance_"):
        raise ValueError(f"{type(estimator).__name__} does not have a covariance_ attribute.")
    return Covariance(
        np.array(estimator.covariance_, np.float64, ndmin=2), 1.0, np.zeros(rows.shape[1])
    )


def class_by_class(X: Array, codes: Array, estimator: Any) -> Covariance:
    """Average an estimate for each class, by size. With no `estimator`, it is Ledoit-Wolf's."""
    spread, ridge = np.empty((0, X.shape[1])), np.zeros(X.shape[1])
    for code in np.unique(codes):
        rows = X[codes == code]
        if estimator is None:
            _, (mean,), scatter = summarise_ungrouped(rows)
            own = ledoit_wolf(rows, mean, scatter)
        else:
            own = estimated(rows, estimator)
        spread = add_spreads(spread, _times(own.spread, own.weight * len(rows) / len(X)))
        ridge += own.ridge * (len(rows) / len(X))
    return Covariance(spread, 1.0, ridge)
