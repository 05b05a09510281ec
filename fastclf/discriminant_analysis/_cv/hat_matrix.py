"""LDA as a regression of the class indicators on all the rows, for `loops.downdate`."""

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.discriminant_analysis._cv.loops.downdate import LEAST_PIVOT, HatMatrix
from fastclf.discriminant_analysis._cv.split_statistics import AllRows
from fastclf.discriminant_analysis._lda.directions import column_factors

_FLAT = 1e-10  # No row lies further than this along a direction that collinear columns leave out.


def _whitening(whole: AllRows, floor: float) -> tuple[Array, Array, float] | None:
    """Return a whitener of the within-class scatter, its null space and its least eigenvalue."""
    (_, means, within), (n, d) = whole.pooled, whole.X.shape
    factors, varies = column_factors(within.diagonal() / n, means)
    if not varies.any() or factors[~varies].any():  # A column varies only between the classes.
        return None
    factors = factors[varies]
    scaled = within[np.ix_(varies, varies)] * factors * factors[:, None] / n
    values, vectors = np.linalg.eigh(scaled)
    if not (full := values > floor).any():
        return None
    directions = np.zeros((d, len(factors)))
    directions[varies] = vectors * factors[:, None]
    return directions[:, full] / np.sqrt(n * values[full]), directions[:, ~full], values[full][0]


def regress(whole: AllRows, floor: float) -> HatMatrix | None:
    """Regress the class indicators on the rows, unless a floored direction plays a part."""
    if (whitening := _whitening(whole, floor)) is None:
        return None
    (directions, flat, least), (counts, means, _) = whitening, whole.pooled
    mean = means[0] + counts @ (means - means[0]) / counts.sum()  # Exact for a constant column.
    centred = whole.X - mean
    between = (means - mean) @ directions * np.sqrt(counts)[:, None]
    _, singular, axes = np.linalg.svd(between, full_matrices=False)
    kept = 1 / (1 + singular**2)  # Within-class over total scatter, along each axis.
    if kept[0] < LEAST_PIVOT or abs(centred @ flat).max(initial=0) > _FLAT:
        return None
    whitened = centred @ (directions + directions @ axes.T * (np.sqrt(kept) - 1) @ axes)
    residuals = np.equal.outer(whole.codes, np.arange(len(counts))) - counts / len(centred)
    residuals -= whitened @ (whitened.T @ residuals)
    # Removing rows shrinks no eigenvalue by more than it shrinks the determinant.
    least_volume = kept.prod() * max(2 * floor / least, LEAST_PIVOT)
    regression = frozen(residuals), frozen(residuals.T @ residuals), frozen(whitened)
    no_places = frozen([], np.int64)
    return HatMatrix(*regression, frozen([]), no_places, no_places, float(least_volume))
