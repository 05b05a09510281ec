"""Cross-validation of QDA: by downdates, by compiled fits, or from each split's statistics."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Method
from fastclf._linalg.blas import blas_for
from fastclf.discriminant_analysis._cv import small_fits
from fastclf.discriminant_analysis._cv.held_out_scores import HeldOutScores, batches, fixed_priors
from fastclf.discriminant_analysis._cv.leave_one_out import QuadraticDowndates, repays
from fastclf.discriminant_analysis._cv.loops.quadratic_fits import QuadraticSettings, fit_quadratic
from fastclf.discriminant_analysis._cv.loops.split_scatter import AUTO
from fastclf.discriminant_analysis._cv.split_statistics import AllRows
from fastclf.discriminant_analysis._qda.full_rank import Measure
from fastclf.discriminant_analysis._qda.loops import STAGE
from fastclf.discriminant_analysis._qda.statistics import ClassScatters, suits_low_rank


class QuadraticCandidate(Protocol):
    """A quadratic discriminant: its parameters, and a fit from statistics."""

    shrinkage: Any
    priors: Any
    tol: float
    covariance_estimator: Any

    @property
    def _regularisation(self) -> float: ...
    def _setting_that_needs_rows(self) -> str | None: ...
    def _warn_of_unused_setting(self) -> None: ...
    def _fit_scatters(
        self, classes: Array, statistics: ClassScatters, measure: Measure
    ) -> Self: ...
    def _score_rows(self, X: Array, only_best: bool) -> Array: ...


_Fits = FitGroup[QuadraticCandidate]


def _settings(fits: _Fits) -> QuadraticSettings:
    K = len(fits.data.classes)
    rows = [
        (
            small_fits.shrinkage_code(c.shrinkage),
            c._regularisation,
            c.tol,
            fixed_priors(c.priors, K),
        )
        for c in fits.candidates
    ]
    settings: QuadraticSettings = small_fits.by_candidate(QuadraticSettings, rows)
    return settings


def _cost(fits: _Fits, settings: QuadraticSettings) -> small_fits.Cost:
    K, d, p = len(fits.data.classes), fits.data.X.shape[1], fits.splits.sizes.max()
    shared = small_fits.statistics_cost(fits, True, AUTO in settings.shrinkages)
    return small_fits.Cost(
        shared, K * (small_fits.whitening_cost(d) + (p + 5) * (d + 12) ** 2 / 40)
    )


def _has_ridge(settings: QuadraticSettings) -> Array:
    return np.asarray((settings.shrinkages != 0) | (settings.regularisations > 0))


def _decline(k: int, axes: Array) -> Array:
    raise np.linalg.LinAlgError("Only the refit measures a nearly singular class again.")


def _fit_from_statistics(whole: AllRows, fits: _Fits, result: HeldOutScores) -> None:
    """Fit each split that is still open from its statistics, which the candidates share."""
    able = np.array([not each._setting_that_needs_rows() for each in fits.candidates])
    for split in np.flatnonzero(~result.done[able].all(axis=0)).tolist():
        statistics = whole.by_class_in(fits, split)
        rows = fits.features(split, fits.splits.held_out(split))
        for c in (waiting := np.flatnonzero(able & ~result.done[:, split]).tolist()):
            own = statistics
            if c != waiting[-1]:
                own = statistics._replace(spreads=statistics.spreads.copy())
            with contextlib.suppress(ValueError):  # The refit raises it again.
                model = copy.copy(fits.candidates[c])._fit_scatters(whole.classes, own, _decline)
                result.write(c, split, model._score_rows(rows, fits.outputs == {"predict"}))


class _Routes:
    """Picks the methods for a group, and keeps what its batches share."""

    def __init__(self, fits: _Fits) -> None:
        (n, d), K, settings = fits.data.X.shape, len(fits.data.classes), _settings(fits)
        self._whole, self._cost, self._downdates = AllRows(fits), _cost(fits, settings), None
        low_rank = suits_low_rank(np.array([fits.splits.train_sizes.max() / K]), d)
        # A low-rank fit costs two SVDs' worth of Python for each class, and then little.
        cheap = not low_rank or self._cost.each < K * 1e6
        # Only the estimator's own fit gives up the classes that cannot win.
        cheap &= d <= STAGE or fits.splits.sizes.max() < d or self._cost.each < 5e5
        self._compiled = cheap and self._cost.suits_threads(d, len(fits.splits))
        refitting = self._cost.each * len(fits.candidates)
        if (not low_rank or d <= n) and repays(fits, K, refitting):
            standardise = fits.scaling is not None or not _has_ridge(settings).any()
            self._downdates = QuadraticDowndates(self._whole, standardise)
        self._shares_statistics = len(fits.candidates) > 1

    def score(self, fits: _Fits, result: HeldOutScores) -> Method:
        """Score what can be scored, and name the method."""
        settings = _settings(fits)
        if self._downdates:
            served = ~_has_ridge(settings) if fits.scaling else settings.shrinkages != AUTO
            if served.any():
                self._downdates.score(fits, settings, np.flatnonzero(served).tolist(), result)
        if self._compiled:
            if not result.done.all():
                totals = small_fits.find_totals(self._whole, fits, by_class=True)
                table = small_fits.compiled_table(fits, result)
                small_fits.run_fits(fit_quadratic, table, totals, settings, self._cost)
            return "update"
        downdated = result.done.any()
        _fit_from_statistics(self._whole, fits, result)
        shared = downdated or self._whole.subtracted or self._shares_statistics
        return "update" if shared else "refit"


def predict_splits(fits: _Fits) -> Iterator[HeldOutPredictions]:
    """Predict for every candidate that has no covariance estimator."""
    able = [c for c, each in enumerate(fits.candidates) if each.covariance_estimator is None]
    if not able:
        return
    routes = _Routes(fits := fits.for_candidates(able))
    for candidate in fits.candidates:
        candidate._warn_of_unused_setting()
    for batch in batches(fits):
        with blas_for(fits.data.X.shape[1]):
            method = routes.score(batch, result := HeldOutScores(batch))
        yield from (result.predictions(c, method) for c in range(len(batch.candidates)))
