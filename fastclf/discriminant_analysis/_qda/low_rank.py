"""Class covariances held as a diagonal plus a few axes, so that no d x d matrix is needed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._linalg.scatter import diagonal
from fastclf.discriminant_analysis._qda.statistics import ClassCovariances, SingularClassError

_BLOCK_ITEMS = 1 << 19


def find_axes(covariances: ClassCovariances, tol: float) -> Iterator[tuple[Array, Array]]:
    """Yield each class's `axes` and `excesses`, from its centred rows."""
    for k, (rows, weight, ridge) in enumerate(zip(*covariances, strict=True)):
        # The rows can lift as many eigenvalues above the ridge as they have dimensions.
        if not ridge.all() or np.count_nonzero(ridge <= tol) >= len(rows):
            raise SingularClassError(k, weight * diagonal(rows) + ridge)
        axes, singular, _ = np.linalg.svd((rows / np.sqrt(ridge)).T, full_matrices=False)
        yield np.ascontiguousarray(axes.T), weight * singular**2


class LowRankClasses(NamedTuple):
    """Gaussians whose columns, once divided by the roots of `ridges`, are nearly white.

    Only along a class's orthonormal `axes` is the variance more than 1, by its `excesses`.
    """

    means: Array
    ridges: Array
    axes: list[Array]
    excesses: list[Array]

    def _distances(self, X: Array, k: int, scale: Array) -> Array:
        centred = X - self.means[k]
        centred *= scale
        along = centred @ self.axes[k].T
        centred -= along @ self.axes[k]  # Subtracting the squares would cancel.
        return np.einsum("ij,ij->i", centred, centred) + along**2 @ (1 / (1 + self.excesses[k]))

    def scores(self, X: Array, log_priors: Array, only_best: bool) -> Array:
        """Return each class's log-probability, up to a constant for each row. All are exact."""
        scores, step = np.empty((len(X), len(self.means))), 8 + _BLOCK_ITEMS // X.shape[1]
        for k, (ridge, excess) in enumerate(zip(self.ridges, self.excesses, strict=True)):
            scale, volume = 1 / np.sqrt(ridge), np.log(ridge).sum() + np.log1p(excess).sum()
            for first in range(0, len(X), step):
                with np.errstate(over="ignore", invalid="ignore"):
                    distances = self._distances(X[first : first + step], k, scale)
                scores[first : first + step, k] = log_priors[k] - (volume + distances) / 2
        return np.fmax(scores, -np.inf, out=scores)  # Overflow can give NaN.

    def principal_axes(self, k: int) -> tuple[Array, Array]:
        """Return a class's variances along its principal axes, largest first, and the axes."""
        rows = self.axes[k] * np.sqrt(self.excesses[k][:, None] * self.ridges[k])
        values, vectors = np.linalg.eigh(rows.T @ rows + np.diag(self.ridges[k]))
        return np.maximum(values[::-1], self.ridges[k].min()), vectors[:, ::-1]
