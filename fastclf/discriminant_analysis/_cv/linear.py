"""Cross-validation of LDA: by downdates, by compiled fits, or from each split's statistics."""

import copy
import functools
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Protocol, Self

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Method
from fastclf._linalg.blas import blas_for
from fastclf._linalg.scatter import Scatter
from fastclf.discriminant_analysis._cv import small_fits
from fastclf.discriminant_analysis._cv.hat_matrix import regress
from fastclf.discriminant_analysis._cv.held_out_scores import HeldOutScores, batches, fixed_priors
from fastclf.discriminant_analysis._cv.leave_one_out import LinearDowndates, repays
from fastclf.discriminant_analysis._cv.loops.downdate import downdate
from fastclf.discriminant_analysis._cv.loops.linear_fits import fit_linear
from fastclf.discriminant_analysis._cv.loops.linear_scores import LinearSettings
from fastclf.discriminant_analysis._cv.loops.reduced_rank import LEAST_GAP
from fastclf.discriminant_analysis._cv.loops.split_scatter import AUTO, Table
from fastclf.discriminant_analysis._cv.loops.wide_fits import fit_wide
from fastclf.discriminant_analysis._cv.split_statistics import AllRows, shares_classes
from fastclf.discriminant_analysis._lda.directions import eigenvalue_floor


class LinearCandidate(Protocol):
    """A linear discriminant: its parameters, a fit from statistics, and what that fit sets."""

    shrinkage: Any
    priors: Any
    tol: float
    covariance_estimator: Any
    rank: Any
    rule: str
    eigenvalues_: Array
    rank_: int
    coef_: Array
    intercept_: Array

    def _setting_that_needs_rows(self) -> str | None: ...
    def _check_settings(self, n_classes: int, n_features: int) -> None: ...
    def _fit_statistics(self, classes: Array, statistics: Scatter) -> Self: ...


_Fits = FitGroup[LinearCandidate]


def _reduction(rank: Any, n_directions: int) -> tuple[int, float]:
    """Return `rank` as a count and a share, each zero unless it leaves directions out."""
    if isinstance(rank, Integral):
        return int(rank) % n_directions, 0.0
    return 0, float(rank or 0) % 1


def _settings(fits: _Fits) -> LinearSettings:
    K, d, rows = len(fits.data.classes), fits.data.X.shape[1], []
    for each in fits.candidates:
        origin, floor = fixed_priors(each.priors, K), eigenvalue_floor(each.tol, d)
        priors = origin if each.rule == "posterior" else np.ones(K)
        rank = _reduction(each.rank, min(K - 1, d))
        rows.append((small_fits.shrinkage_code(each.shrinkage), floor, *rank, origin, priors))
    settings: LinearSettings = small_fits.by_candidate(LinearSettings, rows)
    return settings


def _is_reduced(settings: LinearSettings) -> Array:
    return np.asarray(settings.ranks + settings.shares > 0)


def _rank_is_clear(model: LinearCandidate) -> bool:
    """Say whether rounding has no say in which directions a fitted model uses."""
    values, count = np.append(model.eigenvalues_, 0), model.rank_
    if (share := _reduction(model.rank, len(values) - 1)[1]) > 0:
        return bool(
            (abs(np.cumsum(values) - share * values.sum()) > LEAST_GAP * values.sum()).all()
        )
    return count == len(values) - 1 or values[count] < (1 - LEAST_GAP) * values[count - 1]


def _fit_from_statistics(whole: AllRows, fits: _Fits, result: HeldOutScores) -> None:
    """Fit each split that is still open from its statistics, which the candidates share."""
    K, able = len(whole.classes), np.array([each.shrinkage != "auto" for each in fits.candidates])
    is_open = ~result.done[able].all(axis=0) & (fits.splits.train_sizes > K)
    for split in np.flatnonzero(is_open).tolist():
        statistics = whole.pooled_in(fits, split)
        rows = fits.features(split, fits.splits.held_out(split))
        for c in np.flatnonzero(able & ~result.done[:, split]).tolist():
            model = copy.copy(fits.candidates[c])._fit_statistics(whole.classes, statistics)
            if _rank_is_clear(model):
                scores = rows @ model.coef_.T
                scores += model.intercept_
                # Two classes have one score, whose rival is a column of zeros.
                result.write(c, split, np.pad(scores, ((0, 0), (1, 0))) if K == 2 else scores)


def _cost(fits: _Fits, settings: LinearSettings) -> small_fits.Cost:
    """Guess the nanoseconds of a compiled fit in the space of the features."""
    K, d, p = len(fits.data.classes), fits.data.X.shape[1], fits.splits.sizes.max()
    by_class = AUTO in settings.shrinkages
    each = small_fits.whitening_cost(d) + K * (2 * d + p) * (5 + d / 6)
    each += _is_reduced(settings).any() * K**2 * (d + 20) * 5  # Jacobi sweeps over the class means.
    return small_fits.Cost(small_fits.statistics_cost(fits, by_class, by_class), each)


def _wide_cost(fits: _Fits) -> small_fits.Cost:
    """Guess the same in the space of the rows."""
    K, d, n = len(fits.data.classes), fits.data.X.shape[1], int(fits.splits.train_sizes.max())
    passes = (2 * n + fits.splits.sizes.max()) * (K + 1) * d / 4
    return small_fits.Cost(
        n * d, small_fits.scatter_cost(d, n) + small_fits.whitening_cost(n) + passes
    )


class _Routes:
    """Picks the methods for a group, and keeps what its batches share."""

    def __init__(self, fits: _Fits) -> None:
        self._group, self._whole = fits, AllRows(fits)
        self._regress = functools.cache(functools.partial(regress, self._whole))
        self._downdates = LinearDowndates(self._whole)

    def score(self, fits: _Fits, result: HeldOutScores) -> Method:
        """Score what can be scored, and name the method."""
        settings, K, d = _settings(fits), len(fits.data.classes), fits.data.X.shape[1]
        cost, sizes = _cost(self._group, settings), fits.splits.train_sizes
        if sizes.min() >= d + K:  # Or a split's scatter would be singular.
            self._by_hat_matrix(settings, cost, result)
            self._by_downdates(fits, settings, cost, result)
        if not result.done.all():
            self._by_small_fits(fits, settings, cost, result)
        compiled = result.done.any()
        _fit_from_statistics(self._whole, fits, result)
        return "update" if compiled or self._whole.subtracted or len(result.done) > 1 else "refit"

    def _by_hat_matrix(
        self, settings: LinearSettings, cost: small_fits.Cost, result: HeldOutScores
    ) -> None:
        """Serve the candidates without shrinkage, whose predictions no scaling changes."""
        n, d = self._whole.X.shape
        regressing = 3e5 + d**2 * (n / 20 + d / 4)  # Once: whiten n rows by the eigenvectors.
        downdating = result.downdate_cost(d)
        cheaper = downdating + regressing / len(self._group.splits) < sum(cost)
        if not (shares_classes(self._group) and cheaper):
            return
        for c in np.flatnonzero((settings.shrinkages == 0) & ~_is_reduced(settings)).tolist():
            if hat := self._regress(settings.floors[c]):
                result.run(downdate, c, (settings.origins[c], settings.priors[c]), hat, downdating)

    def _by_downdates(
        self, fits: _Fits, settings: LinearSettings, cost: small_fits.Cost, result: HeldOutScores
    ) -> None:
        # Shrinkage leaves each eigenvalue of the correlations at least its amount over d.
        unfloored = settings.shrinkages > 2 * settings.floors * fits.data.X.shape[1]
        chosen = np.flatnonzero(unfloored & ~_is_reduced(settings)).tolist()
        if fits.scaling is None and repays(
            self._group, len(fits.data.classes), len(chosen) * cost.each
        ):
            self._downdates.score(fits, settings, chosen, result)

    def _by_small_fits(
        self, fits: _Fits, settings: LinearSettings, cost: small_fits.Cost, result: HeldOutScores
    ) -> None:
        table, K = small_fits.compiled_table(fits, result), len(fits.data.classes)
        if fits.splits.train_sizes.min() < table.n_features + K:
            self._in_row_space(fits, table, settings)
            wide_cost = _wide_cost(self._group)
            is_cheaper = (settings.shrinkages == 0).any() or sum(wide_cost) < sum(cost)
            # The estimator's own fit of wide rows has little use for more threads.
            if is_cheaper and not result.done.all() and wide_cost.suits_threads(table.most_trained):
                small_fits.run_fits(fit_wide, table, small_fits.NO_TOTALS, settings, wide_cost)
            if sum(cost) > 5e5 + 3 * sum(wide_cost):  # That fit is then the cheaper one.
                return
        # The compiled loop scores row by row, and BLAS makes up for a fit's Python past this.
        few_scores = result.widest * K * (2 + table.n_features / 9) < 5e5
        if (
            not result.done.all()
            and (few_scores or AUTO in settings.shrinkages)
            and cost.suits_threads(table.n_features, len(self._group.splits))
        ):
            totals = small_fits.find_totals(self._whole, fits, AUTO in settings.shrinkages)
            small_fits.run_fits(fit_linear, table, totals, settings, cost)

    def _in_row_space(self, fits: _Fits, table: Table, settings: LinearSettings) -> None:
        """Serve fixed amounts of shrinkage, which no rotation changes, in the span of the rows."""
        (n, d), chosen = table.X.shape, settings.shrinkages > 2 * settings.floors
        # The rotation costs about as much as four fits.
        n_fits = np.count_nonzero(chosen) * len(self._group.splits)
        if fits.scaling or self._whole.is_stacked or n_fits < 8 or d < 2 * n:
            return
        each = small_fits.whitening_cost(n) + table.scores.shape[2] * n**2 / 2
        cost = small_fits.Cost(small_fits.scatter_cost(table.most_trained, n), each)
        if cost.suits_threads(n) and n < 4 * table.most_trained:
            done = table.done | ~chosen[:, None]
            rotated = table._replace(X=self._whole.in_row_space, done=done)
            plain = settings._replace(shrinkages=frozen(settings.shrinkages * chosen))
            small_fits.run_fits(fit_linear, rotated, small_fits.NO_TOTALS, plain, cost)
            table.done[chosen] = done[chosen]


def predict_splits(fits: _Fits) -> Iterator[HeldOutPredictions]:
    """Predict for every candidate that needs no estimator or validation of its own."""
    candidates = enumerate(fits.candidates)
    able = [c for c, each in candidates if each.covariance_estimator is None and each.rank != "cv"]
    if not able:
        return
    routes = _Routes(fits := fits.for_candidates(able))
    for candidate in fits.candidates:
        candidate._check_settings(len(fits.data.classes), fits.data.X.shape[1])
    for batch in batches(fits):
        with blas_for(min(fits.data.X.shape)):
            method = routes.score(batch, result := HeldOutScores(batch))
        yield from (result.predictions(c, method) for c in range(len(batch.candidates)))
