"""Kernel discriminants by optimal scoring.

Maximising ``a'Ma / a'(N + ridge * K)a``, with M and N the between- and within-class scatter of the
kernel's columns, takes two steps: a ridge regression of the class indicators on those columns,
then an eigenproblem with one row for each class.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf.discriminant_analysis._base import Projection
from fastclf.discriminant_analysis._kda.basis import Basis, check_kernel_values, row_blocks
from fastclf.discriminant_analysis._kda.packed_cholesky import PackedCholesky

_EPS = np.finfo(np.float64).eps
_LEAST_CORRELATION = 1e-12


class Regression(NamedTuple):
    """Centred class indicators, fitted as ``kernel values @ weights + intercept``."""

    weights: Array
    intercept: Array
    #: ``diag(counts) - Y'F``, for indicators Y and their fitted values F.
    unexplained: Array


def _kernel_triangle(basis: Basis, anchors: Matrix, factor: float) -> PackedCholesky:
    def panel(first: int, stop: int) -> Array:
        values = check_kernel_values(basis.values(anchors[first:stop], first))
        values *= factor
        return values

    return PackedCholesky(basis.size, panel)


def factorise_kernel(basis: Basis, X: Matrix, ridge: float) -> PackedCholesky | None:
    """Factorise ``K / ridge + I`` for the anchor rows `X`, if it is positive definite."""
    system = _kernel_triangle(basis, X, 1 / ridge)
    system.add_diagonal(np.ones(basis.size))
    return system if system.factorise() else None


def regress_exactly(system: PackedCholesky, indicators: Array, ridge: float) -> Regression:
    """Regress on every row's kernel column, given the result of `factorise_kernel`."""
    sides = right_sides(indicators)
    return exact_regression(sides, system.solve(sides), indicators.sum(axis=0), ridge)


def right_sides(indicators: Array) -> Array:
    """Return the centred indicators, and a column of ones for the intercept."""
    return np.column_stack([indicators - indicators.mean(axis=0), np.ones(len(indicators))])


def exact_regression(sides: Array, solved: Array, counts: Array, ridge: float) -> Regression:
    """Finish a regression. `solved` is the inverse of ``K / ridge + I`` times `sides`.

    Any further rows of it are combinations of those, and give the same ones of the weights.
    """
    n = len(sides)
    intercept = solved[:n, :-1].sum(axis=0) / solved[:n, -1].sum()
    residuals = solved[:, :-1] - np.outer(solved[:, -1], intercept)
    unexplained = sides[:, :-1].T @ residuals[:n] + np.outer(counts, counts / n)
    return Regression(residuals / ridge, intercept, unexplained)


def penalty(basis: Basis, anchors: Matrix, ridge: float, semidefinite: bool) -> PackedCholesky:
    """Return ``ridge * K``. An indefinite K measures no length, so the identity stands in."""
    if semidefinite:
        return _kernel_triangle(basis, anchors, ridge)
    return PackedCholesky(
        basis.size, lambda first, stop: ridge * np.eye(basis.size - first, stop - first)
    )


def regress_on_landmarks(
    basis: Basis, system: PackedCholesky, X: Matrix, indicators: Array, max_items: int
) -> Regression | None:
    """Regress on the anchors' kernel columns, a block of rows at a time.

    `system` holds the penalty, and is overwritten. Return None if the penalty proves indefinite.
    """
    counts, n = indicators.sum(axis=0), len(indicators)
    sums, origin = np.zeros((basis.size, len(counts))), None
    for block in row_blocks(n, max(basis.size, X.shape[1]), max_items):
        values = basis.values(X[block])
        if origin is None:  # Near enough to the mean that little cancels when it is taken out.
            origin = check_kernel_values(values.mean(axis=1))
        values -= origin[:, None]
        sums += values @ indicators[block]
        system.add_products(1.0, values)
        del values  # Or two blocks would be alive at once.
    shift = check_kernel_values(sums).sum(axis=1) / n
    squares = check_kernel_values(system.diagonal())
    system.add_products(-n, shift[:, None])
    # Landmarks that repeat or nearly repeat make the system singular, up to rounding.
    system.add_diagonal(np.where(squares == 0, 1.0, squares * _EPS * (500 + 4 * basis.size)))
    if not system.factorise():
        return None
    sums -= np.outer(shift, counts)
    weights = system.solve(sums)
    return Regression(weights, -(origin + shift) @ weights, np.diag(counts) - sums.T @ weights)


def find_directions(regression: Regression, counts: Array) -> tuple[Projection, Array]:
    """Return the discriminant directions, and the constant that centres each."""
    roots = np.sqrt(counts)
    left, vectors = np.linalg.eigh(regression.unexplained / roots / roots[:, None])
    left = np.clip(left[:-1], _EPS, 1 - _LEAST_CORRELATION)
    explained = 1 - left  # The squared canonical correlations.
    mixtures = vectors[:, :-1] / roots[:, None] * np.sqrt(counts.sum() / (explained * left))
    eigenvalues, mixtures, centroids = Projection(
        explained / left, mixtures, mixtures * explained
    ).oriented()
    directions = regression.weights @ mixtures
    return Projection(eigenvalues, directions, centroids), regression.intercept @ mixtures
