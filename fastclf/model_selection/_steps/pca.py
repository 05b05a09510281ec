"""PCA, from each split's scatter matrix."""

import dataclasses
import itertools
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._core.columns import typical_row
from fastclf._core.protocols.splits import SplitTable
from fastclf._core.protocols.trust import is_ours
from fastclf._linalg.blas import blas_for
from fastclf._linalg.products import project_centred
from fastclf._linalg.threaded import map_factorisations
from fastclf.model_selection._steps.fitting import fit_step, stack_by_width
from fastclf.model_selection._steps.moment_loops import LEFT_AFTER_SUBTRACTION

# An eigenvalue is off by epsilon times the largest. Those that are kept, and the gap below them,
# must be this share of it, so that the axes keep 9 digits.
_RESOLVED = 1e-7
_WIDEST = 300  # Past this, a fit's Python is small beside its arithmetic, which `fit` does better.


def _has_exact_axes(step: Any, n_rows: int, d: int) -> bool:
    """Say whether the step would take these rows' true axes. scikit-learn's may draw at random."""
    if not (step.n_components is None or isinstance(step.n_components, numbers.Real)):
        return False
    if step.svd_solver in ("full", "covariance_eigh"):
        return True
    exact = is_ours(step) or n_rows >= 10 * d or max(n_rows, d) <= 500
    return step.svd_solver == "auto" and exact


def _scatter_about_origin(rows: Array) -> tuple[Array, Array]:
    return rows.sum(axis=0), rows.T @ rows


class _Scatters:
    """Each split's mean and scatter: all the rows' less the held-out ones', unless that cancels."""

    def __init__(self, table: SplitTable) -> None:
        X, self._splits = table.data.X, table.splits
        self._X, self._totals = X, None
        if self._splits.trains is None and len(self._splits) > 2:
            self._origin = typical_row(X, np.arange(len(X)))
            self._totals = _scatter_about_origin(X - self._origin)

    def of(self, split: int, count: int) -> tuple[Array, Array]:
        if self._totals is not None:
            held = _scatter_about_origin(self._X[self._splits.held_out(split)] - self._origin)
            sums = self._totals[0] - held[0]
            scatter = self._totals[1] - held[1] - np.outer(sums, sums / count)
            if (scatter.diagonal() >= LEFT_AFTER_SUBTRACTION * self._totals[1].diagonal()).all():
                return self._origin + sums / count, scatter
        rows = self._X[self._splits.train(split)]
        rows -= (origin := rows[0].copy())
        rows -= (offset := rows.mean(axis=0))
        return origin + offset, rows.T @ rows


def _axes(step: Any, scatter: Array, count: int) -> Array | None:
    """Return the matrix that maps centred rows to components, or None if it is in doubt."""
    values, vectors = np.linalg.eigh(scatter)
    values, wanted = values[::-1], len(scatter) if step.n_components is None else step.n_components
    if not values[0] > 0:
        return None
    if not isinstance(wanted, numbers.Integral):
        shares = values.cumsum() / values.sum()
        if abs(shares - wanted).min() < _RESOLVED:
            return None
        wanted = int(shares.searchsorted(wanted, "right")) + 1
    k = int(wanted)
    if (
        not 0 < k <= len(values)
        or values[k - 1] - values[k:].max(initial=0) < _RESOLVED * values[0]
    ):
        return None
    axes = vectors[:, : -k - 1 : -1]
    signs = np.sign(axes[abs(axes).argmax(axis=0), np.arange(k)])
    return np.asarray(axes * (signs * np.sqrt((count - 1) / values[:k]) if step.whiten else signs))


def project(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    X, counts = table.data.X, table.splits.train_sizes.tolist()
    d, scatters = X.shape[1], None
    if not sparse.issparse(X) and d <= _WIDEST:
        scatters = _Scatters(table)

    served = {n for n in set(counts) if n > d and _has_exact_axes(step, n, d)}

    def map_of(split: int) -> tuple[Array, Array] | None:
        count = counts[split]
        if not (scatters and count in served):
            return None
        mean, scatter = scatters.of(split, count)
        scale = table.scaling.scale[split] if table.scaling else np.ones(d)
        axes = _axes(step, scatter * scale * scale[:, None], count)
        return None if axes is None else (mean, axes.T * scale)

    def block_of(split: int, found: tuple[Array, Array] | None) -> Matrix:
        rows = table.used(split)
        if found is None:
            with blas_for(d):
                fitted = fit_step(step, table, split)
                return np.asarray(fitted.transform(table.features(split, rows)))
        if 2 * len(rows) > len(X):  # Their components are cheaper to copy than the rows.
            return project_centred(X, *found).take(rows, axis=0)
        return project_centred(X.take(rows, axis=0), *found)

    maps = map_factorisations(map_of, len(counts), d if scatters else 0)
    blocks = itertools.starmap(block_of, enumerate(maps))
    return stack_by_width(dataclasses.replace(table, rounded=True), blocks)
