"""Leave-one-out by rank-one downdates, in the eigenvectors of a scatter matrix of all the rows.

Let a row lie at u from the mean of its class of m rows. Without it the scatter loses
``m / (m - 1) uu'``, and the row lies at ``m / (m - 1) u`` from the new mean. What remains of a
regularised covariance is diagonal in those eigenvectors, whatever the candidate and the trace, less
that one term. Sherman and Morrison's identity then gives its inverse and its determinant.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import SplitTable
from fastclf.discriminant_analysis._cv.held_out_scores import HeldOutScores
from fastclf.discriminant_analysis._cv.loops.linear_scores import LinearSettings
from fastclf.discriminant_analysis._cv.loops.quadratic_fits import MARGIN, QuadraticSettings
from fastclf.discriminant_analysis._cv.split_statistics import AllRows, shares_classes

_MOST_CONDITION = 1e7  # An eigenvalue is off by epsilon times the largest.


def repays(table: SplitTable, n_matrices: int, refitting: float) -> bool:
    """Say whether downdates apply, and beat a fit of so many nanoseconds for each split."""
    d = table.data.X.shape[1]
    decomposing = n_matrices * (2e5 + 50 * d**2 + d**3 / 5)
    applies = shares_classes(table) and table.splits.p == 1
    return applies and decomposing < refitting * len(table.splits)


class _Downdated(NamedTuple):
    """For each row, the covariance ``diag(1 / precisions) - gain uu'``."""

    precisions: Array
    lengths: Array  #: u's squared length under the diagonal alone.
    left: Array  #: The share of the determinant that the downdate leaves.
    gain: Array  #: Sherman and Morrison's, so already over `left`.
    is_accurate: Array

    @classmethod
    def of(
        cls, values: Array, squares: Array, stretch: Any, n: float, shrinkage: float, r: float
    ) -> "_Downdated":
        """Take each row out of a scatter with these eigenvalues, given u's squared coordinates."""
        weight = (1 - r) * (1 - shrinkage) / n
        traces = values.sum() - stretch * squares.sum(axis=1) if shrinkage else np.zeros(1)
        ridges = (1 - r) * shrinkage * traces / (n * len(values)) + r
        precisions = 1 / (weight * values + ridges[:, None])
        lengths = np.einsum("ij,ij->i", squares, np.broadcast_to(precisions, squares.shape))
        left = 1 - weight * stretch * lengths
        least = (weight * values[0] + ridges) * left
        is_accurate = (left > 0) & (least * _MOST_CONDITION > values[-1] / n)
        return cls(precisions, lengths, left, weight * stretch / left, is_accurate)


def _log_priors(priors: Array, counts: Array, codes: Array) -> Array:
    shares = (counts - np.equal.outer(codes, np.arange(len(counts)))) / (counts.sum() - 1)
    return np.log(np.where(np.isnan(priors), shares, priors))


class LinearDowndates:
    """Scores LDA with a fixed shrinkage, on unscaled columns."""

    def __init__(self, whole: AllRows) -> None:
        self._whole = whole

    @functools.cached_property
    def _basis(self) -> tuple[Array, Array]:
        return np.linalg.eigh(self._whole.pooled.spread)

    def score(
        self, table: SplitTable, settings: LinearSettings, chosen: Sequence[int], out: HeldOutScores
    ) -> None:
        """Enter the scores of the chosen candidates."""
        (counts, means, _), (values, vectors) = self._whole.pooled, self._basis
        codes = self._whole.codes[table.splits.test]
        centroids = (means - means[0]) @ vectors
        for k in np.unique(codes):
            places = np.flatnonzero(codes == k)
            u = (self._whole.X[table.splits.test[places]] - means[k]) @ vectors
            for c in chosen:
                stretch, n = counts[k] / (counts[k] - 1), counts.sum() - 1
                with np.errstate(divide="ignore", invalid="ignore"):
                    downdated = _Downdated.of(values, u**2, stretch, n, settings.shrinkages[c], 0)
                    scores = self._scores(downdated, u, k, centroids, settings.origins[c])
                    scores += _log_priors(settings.priors[c], counts, codes[places[:1]])
                out.scores[c, places], out.done[c, places] = scores, downdated.is_accurate

    def _scores(
        self, downdated: _Downdated, u: Array, k: int, centroids: Array, weights: Array
    ) -> Array:
        """Compare the rows' distances from the class means and from the origin."""
        counts = self._whole.pooled.counts
        is_own = np.arange(len(counts)) == k
        weights = np.where(np.isnan(weights), (counts - is_own) / (counts.sum() - 1), weights)
        # A row lies at `multiples * u + gaps` from each of those points.
        gaps = centroids[k] - np.vstack([centroids, weights @ centroids])
        multiples = 1 + np.append(is_own, weights[k]) / (counts[k] - 1)
        across = (u * downdated.precisions) @ gaps.T
        along = downdated.lengths[:, None] * multiples + across
        distances = multiples * (along + across) + downdated.precisions @ (gaps**2).T
        distances += downdated.gain[:, None] * along**2
        return np.asarray(distances[:, -1:] - distances[:, :-1]) / 2


class QuadraticDowndates:
    """Scores QDA. Where a split scales the columns, that must be all the regularisation it has."""

    def __init__(self, whole: AllRows, standardise: bool) -> None:
        self._whole, self._standardise = whole, standardise

    @functools.cached_property
    def _bases(self) -> tuple[Array, Array, Array]:
        """Return each class's eigenvalues, its axes, and half its units' log-determinant."""
        statistics = self._whole.by_class
        units = (
            np.sqrt(statistics.squares) if self._standardise else np.ones(statistics.means.shape)
        )
        units[units == 0] = 1
        values, vectors = np.linalg.eigh(statistics.spreads / units[:, None] / units[:, :, None])
        vectors /= units[:, :, None]
        return values, vectors, np.log(units).sum(axis=1)

    def score(
        self,
        table: SplitTable,
        settings: QuadraticSettings,
        chosen: Sequence[int],
        out: HeldOutScores,
    ) -> None:
        """Enter the scores of the chosen candidates."""
        (counts, means, _), test = self._whole.by_class, table.splits.test
        X, codes = self._whole.X[test], self._whole.codes[test]
        scale = table.scaling.scale if table.scaling else np.ones((1, X.shape[1]))
        with np.errstate(all="ignore"):  # A singular class is declined.
            for c in chosen:
                out.scores[c] = _log_priors(settings.priors[c], counts, codes)
                out.scores[c] -= np.log(scale).sum(axis=1, keepdims=True)
                out.done[c] = True
            for k, axes in enumerate(self._bases[1]):
                squares, is_own = ((X - means[k]) @ axes) ** 2, codes == k
                # With the precisions, these bound the trace of the inverse as any split sees it.
                traces = scale.min(axis=0) ** -2 @ axes**2
                for places, held in ((~is_own, False), (is_own, True)):
                    some = squares[places]
                    for c in chosen:
                        own = (part[c] for part in settings[:3])
                        scores, done = self._class_scores(k, some, held, traces, *own)
                        out.scores[c, places, k] += scores
                        out.done[c, places] &= done

    def _class_scores(
        self, k: int, squares: Array, held: bool, traces: Array, *settings: float
    ) -> tuple[Array, Array]:
        """Score rows in class k, which they are `held` out of or else never were in."""
        (values, _, volume), (shrinkage, r, tol) = (part[k] for part in self._bases), settings
        n = self._whole.by_class.counts[k] - held
        stretch = (n + 1) / n if held else 0.0
        if held:
            own = _Downdated.of(values, squares, stretch, n, shrinkage, r)
            distances = stretch**2 * own.lengths / own.left
        else:
            own = _Downdated.of(values, np.zeros((1, len(values))), stretch, n, shrinkage, r)
            distances = squares @ own.precisions[0]
        scores = (np.log(own.precisions).sum(axis=1) - np.log(own.left) - distances) / 2 - volume
        is_clear = (r > MARGIN * tol) | (MARGIN * tol * (own.precisions @ traces) < own.left)
        return scores, own.is_accurate & is_clear
