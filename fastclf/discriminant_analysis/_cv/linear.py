"""Cross-validation of LDA from the statistics of all the rows.

A split takes the first route that is cheap and exact for it: a downdate of the hat matrix, a
compiled factorisation of its own statistics, or the estimator's own fit from those statistics.
"""

import copy
import functools
from numbers import Integral
from typing import Any, Protocol, Self

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._linalg.scatter import Scatter, check_squares, diagonal, subtract, summarise
from fastclf.discriminant_analysis._base import resolve_priors
from fastclf.discriminant_analysis._cv.held_out_scores import (
    CLASS_SHARES,
    HeldOutScores,
)
from fastclf.discriminant_analysis._cv.loops.downdate import LEAST_PIVOT, HatMatrix, downdate
from fastclf.discriminant_analysis._cv.loops.refactorise import LEAST_GAP, ScatterModel, refactorise
from fastclf.discriminant_analysis._lda.directions import column_factors, eigenvalue_floor

_FLAT = 1e-10  # No row lies further than this along a direction that collinear columns leave out.


class LinearCandidate(Protocol):
    """A linear discriminant: its parameters, a fit from statistics, and what that fit sets."""

    shrinkage: Any
    priors: Any
    tol: float
    rank: Any
    rule: str
    eigenvalues_: Array
    rank_: int
    coef_: Array
    intercept_: Array

    def _setting_that_needs_rows(self) -> str | None: ...
    def _check_settings(self, n_classes: int, n_features: int) -> None: ...
    def _log_priors(self, priors: Array, counts: Array) -> Array: ...
    def _fit_statistics(self, classes: Array, statistics: Scatter) -> Self: ...


class _AllRows:
    """All the rows, and what the splits share of them."""

    def __init__(self, fits: FitGroup[LinearCandidate]) -> None:
        self.fits, (self.X, self.classes, self.codes) = fits, fits.data[:3]
        self.subtracted = False

    @functools.cached_property
    def statistics(self) -> Scatter:
        statistics = summarise(self.X, self.codes, len(self.classes))
        check_squares(diagonal(statistics.spread))
        return statistics

    @functools.cached_property
    def mean(self) -> Array:
        counts, means, _ = self.statistics
        return means[0] + counts @ (means - means[0]) / len(self.X)  # Exact for a constant column.

    def scaled(self) -> tuple[Array, Array] | None:
        """Return the columns that vary and their factors, unless one does only between classes."""
        _, means, within = self.statistics
        factors, varies = column_factors(within.diagonal() / len(self.X), means)
        if not varies.any() or factors[~varies].any():
            return None
        return np.flatnonzero(varies), factors[varies]

    def of_split(self, split: int) -> Scatter:
        """Return the statistics of a split's training rows."""
        splits, (n, d) = self.fits.splits, self.X.shape
        removed = splits.held_out(split)
        if splits.trains is not None:
            copies = np.bincount(splits.train(split), minlength=n)
            removed = np.flatnonzero(copies == 0) if copies.max() == 1 else np.arange(n)
        # With too few rows left the scatter is singular, and its floor magnifies rounding.
        worthwhile = len(splits) > 1 and len(removed) <= min(n / 2, n - d - len(self.classes))
        if worthwhile and (rest := subtract(self.statistics, self._summarise(removed))):
            self.subtracted = True
            return rest
        return self._summarise(splits.train(split))

    def _summarise(self, rows: Array) -> Scatter:
        return summarise(self.X[rows], self.codes[rows], len(self.classes))


def _whitening(whole: _AllRows, floor: float) -> tuple[Array, Array, float] | None:
    """Return a whitener of the within-class scatter, its null space and its least eigenvalue."""
    if (scaled := whole.scaled()) is None:
        return None
    (columns, factors), (n, d) = scaled, whole.X.shape
    within = whole.statistics.spread[np.ix_(columns, columns)]
    values, vectors = np.linalg.eigh(within * factors * factors[:, None] / n)
    if not (full := values > floor).any():
        return None
    directions = np.zeros((d, len(columns)))
    directions[columns] = vectors * factors[:, None]
    return directions[:, full] / np.sqrt(n * values[full]), directions[:, ~full], values[full][0]


def _hat(whole: _AllRows, floor: float) -> HatMatrix | None:
    """Regress the class indicators on the rows, unless a floored direction plays a part."""
    if (whitening := _whitening(whole, floor)) is None:
        return None
    (directions, flat, least), (counts, means, _) = whitening, whole.statistics
    centred = whole.X - whole.mean
    between = (means - whole.mean) @ directions * np.sqrt(counts)[:, None]
    _, singular, axes = np.linalg.svd(between, full_matrices=False)
    kept = 1 / (1 + singular**2)  # Within-class over total scatter, along each axis.
    if kept[0] < LEAST_PIVOT or abs(centred @ flat).max(initial=0) > _FLAT:
        return None
    whitened = centred @ (directions + directions @ axes.T * (np.sqrt(kept) - 1) @ axes)
    residuals = np.eye(len(counts))[whole.codes] - counts / len(centred)
    residuals -= whitened @ (whitened.T @ residuals)
    # Removing rows shrinks no eigenvalue by more than it shrinks the determinant.
    least_volume = kept.prod() * max(2 * floor / least, LEAST_PIVOT)
    regression = frozen(residuals), frozen(residuals.T @ residuals), frozen(whitened)
    no_places = frozen([], np.int64)
    return HatMatrix(*regression, frozen([]), no_places, no_places, float(least_volume))


def _scatter_model(
    whole: _AllRows, candidate: LinearCandidate, floor: float, rank: int, share: float
) -> ScatterModel | None:
    _, means, within = whole.statistics
    columns = np.arange(len(within))
    if not candidate.shrinkage:  # Shrinkage gives a constant column a variance, and counts it.
        if (scaled := whole.scaled()) is None:
            return None
        columns = scaled[0]
    rows, means = (frozen(each[:, columns] - whole.mean[columns]) for each in (whole.X, means))
    within = frozen(within[np.ix_(columns, columns)])
    return ScatterModel(rows, means, within, float(candidate.shrinkage or 0), floor, rank, share)


def _class_priors(candidate: LinearCandidate, counts: Array) -> tuple[Array, Array]:
    """Return the `origin` and the `log_priors` of a `SplitBatch`."""
    priors = frozen(resolve_priors(candidate.priors, counts))
    given = candidate.priors is not None
    fixed = given or candidate.rule != "posterior"
    log_priors = frozen(candidate._log_priors(priors, counts)) if fixed else CLASS_SHARES
    return priors if given else CLASS_SHARES, log_priors


def _reduction(rank: Any, n_directions: int) -> tuple[int, float]:
    """Return `rank` as a count and a share, each zero unless it leaves directions out."""
    if isinstance(rank, Integral):
        return int(rank) % n_directions, 0.0
    return 0, float(rank or 0) % 1


def _run_compiled(whole: _AllRows, candidate: LinearCandidate, result: HeldOutScores) -> None:
    """Score the splits in a compiled loop, where that is cheaper than a fit from statistics."""
    (n, d), K, p = whole.X.shape, len(whole.classes), result.widest
    if n - p < d + K:  # A split's scatter would be singular.
        return
    rank, share = _reduction(candidate.rank, min(K - 1, d))
    floor = eigenvalue_floor(candidate.tol, d)
    priors = _class_priors(candidate, whole.statistics.counts)
    # Nanoseconds for a split. The terms count operations, and their factors are estimates: the
    # benchmark `discriminant_analysis.validation.Shortcuts` times each route.
    # Python's overhead, passes over the d x d scatter, LAPACK's Cholesky, and p rows to subtract.
    fitting = 2e5 + d**2 * (10 + d / 100 + p / 50)
    # A plain Cholesky, and half a matrix for each of p + K vectors. A short loop costs 20 entries.
    factorising = 200 + d * (d + 20) * (d / 16 + p + K) / 2
    factorising += bool(rank or share) * K**2 * (d + 20) * 5  # Jacobi sweeps over the class means.
    downdating, count = result.downdate_cost(d), len(result.done)
    regressing = d**2 * (n / 20 + d / 4)  # Once for all splits: whiten n rows by the eigenvectors.
    plain = not (candidate.shrinkage or rank or share)
    cheapest = downdating + regressing / count < min(fitting, factorising + 2e3)
    if plain and cheapest and (hat := _hat(whole, floor)):
        result.run(downdate, priors, hat, downdating)
    elif factorising < fitting and (model := _scatter_model(whole, candidate, floor, rank, share)):
        result.run(refactorise, priors, model, factorising)


def _rank_is_clear(model: LinearCandidate) -> bool:
    """Say whether rounding has no say in which directions a fitted model uses."""
    values, count = np.append(model.eigenvalues_, 0), model.rank_
    if (share := _reduction(model.rank, len(values) - 1)[1]) > 0:
        return bool(
            (abs(np.cumsum(values) - share * values.sum()) > LEAST_GAP * values.sum()).all()
        )
    return count == len(values) - 1 or values[count] < (1 - LEAST_GAP) * values[count - 1]


def _fit_the_rest(whole: _AllRows, pairs: list[tuple[LinearCandidate, HeldOutScores]]) -> None:
    """Fit each split that is still open from its statistics, which the candidates share."""
    left = np.flatnonzero(~np.logical_and.reduce([result.done for _, result in pairs]))
    for split in left.tolist():
        statistics, rows = whole.of_split(split), whole.X[whole.fits.splits.held_out(split)]
        for model, result in pairs:
            if result.done[split] or statistics.counts.sum() == len(whole.classes):
                continue
            if _rank_is_clear(model._fit_statistics(whole.classes, statistics)):
                scores = rows @ model.coef_.T + model.intercept_
                binary = len(whole.classes) == 2  # One score, whose rival is a column of zeros.
                result.write(split, np.pad(scores, ((0, 0), (1, 0))) if binary else scores)


def predict_splits(fits: FitGroup[LinearCandidate]) -> list[HeldOutPredictions]:
    """Predict for every candidate that can be fitted from statistics."""
    whole, results = _AllRows(fits), [HeldOutScores(fits) for _ in fits.candidates]
    pairs = [
        (copy.copy(candidate), result)
        for candidate, result in zip(fits.candidates, results, strict=True)
        if not candidate._setting_that_needs_rows()
    ]
    n, d = whole.X.shape
    if not pairs or (len(pairs) == 1 and n <= d):  # Wide rows have no scatter matrix to share.
        return []
    for candidate, result in pairs:
        candidate._check_settings(len(whole.classes), d)
        if fits.splits.trains is None and len(fits.splits) > 1:
            _run_compiled(whole, candidate, result)
    compiled = any(result.done.any() for result in results)
    _fit_the_rest(whole, pairs)
    shared = compiled or whole.subtracted or len(pairs) > 1
    return [r.predictions(c, "update" if shared else "refit") for c, r in enumerate(results)]
