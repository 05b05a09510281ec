"""Probabilities for many splits: each fits its sigmoids to values from five folds of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.validation import FitGroup
from fastclf.svm._cv.sides import pairs_of
from fastclf.svm._predict.probability import class_probabilities, fit_pairs
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.one_vs_one import PLATT_FOLDS


def draw_folds(fits: FitGroup[Any], counts: Array, places: Array) -> Array:
    """Give each variable of each split's pairs the fold that `fit` would.

    `counts` is by split and class. `places` has the variables' positions among the training rows.
    """
    pairs, drawn = pairs_of(fits), fits.candidates[0]._platt_folds(counts)
    sizes, folds = counts[:, pairs].ravel(), np.empty(len(places), np.intp)
    order = np.lexsort((places, np.arange(len(sizes)).repeat(sizes)))
    folds[order] = np.concatenate([folds_of(*pair) for folds_of in drawn for pair in pairs])
    return folds


def fold_problems(batch: DualBatch, folds: Array, fold: int) -> tuple[DualBatch, IndexLists]:
    """Take a fold out of unsolved problems, and list its rows. Every path repeats `folds`."""
    n_paths = len(batch.rows) // len(folds)
    kept, starts = np.tile(folds != fold, n_paths), batch.starts[batch.starts <= len(folds)]
    rest = DualBatch.at_zero(
        np.append(0, kept.cumsum())[batch.starts],
        *(part[kept] for part in (batch.rows, batch.target, batch.lower, batch.upper)),
    )
    ends = np.append(0, np.cumsum(scored := folds.clip(0) == fold))[starts]
    rows = batch.rows[: len(folds)][scored]
    held_out = IndexLists(rows, np.tile(ends[:-1], n_paths), np.tile(ends[1:], n_paths))
    return batch.like(rest), held_out


def fit_sigmoids(
    batch: DualBatch, folds: Array, weights: Array, solve: Callable[[DualBatch, IndexLists], Array]
) -> Array:
    """Return A and B by candidate and problem, or NaN. `solve` gives each candidate's values."""
    parts = [solve(*fold_problems(batch, folds, fold)) for fold in range(PLATT_FOLDS)]
    values = np.empty((len(parts[0]), len(folds)))
    values[:, folds.clip(0).argsort(kind="stable")] = np.hstack(parts)
    starts, positive = batch.starts[batch.starts <= len(folds)], batch.upper[: len(folds)] > 0
    found = np.array([fit_pairs(starts, own, positive, weights) for own in np.nan_to_num(values)])
    return np.where(
        np.isfinite(np.add.reduceat(values, starts[:-1], axis=1))[:, None], found, np.nan
    )


def probabilities(fits: FitGroup[Any], c: int, values: Array, sigmoids: Array) -> Array:
    """Apply a candidate's sigmoids to its values for each held-out row and pair. NaN declines."""
    A, B = sigmoids.reshape(2, len(fits.splits), -1).repeat(fits.splits.sizes, axis=1)
    exponents, ones = values * A + B, np.ones(values.shape[1])
    error = fits.candidates[c].tol * min(fits.candidates[c]._dual_form.C, 1)
    # A steeper sigmoid has been fitted to little but the solver's errors.
    sound = (np.isfinite(exponents) & (abs(A) * error < 1)).all(axis=1)
    found = np.full((len(values), len(fits.data.classes)), np.nan)
    found[sound] = class_probabilities(exponents[sound], ones, 0 * ones, found.shape[1])
    return found
