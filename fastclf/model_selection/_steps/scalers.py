"""scikit-learn's four scalers, as a shift and a scale for each split and column."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.base import clone

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import column_moments
from fastclf._core.protocols.splits import Scaling, Splits, SplitTable
from fastclf.model_selection._steps.fitting import STACKED_CELLS, stack_by_width
from fastclf.model_selection._steps.moments import training_moments
from fastclf.model_selection._steps.quantiles import training_quantiles

_EPSILON = float(np.finfo(np.float64).eps)


def _rescaled_sparse(table: SplitTable, spread_of: Callable[[Matrix], Any]) -> Iterator[SplitTable]:
    """Give each split its own scaled rows. A scale for every column could dwarf sparse rows."""
    X = table.data.X
    stored, columns = np.unique(X.indices, return_inverse=True)
    narrow = sparse.csr_array((X.data, columns, X.indptr), shape=(X.shape[0], len(stored)))

    def scaled_rows(split: int) -> Matrix:
        rows = narrow[table.used(split)]
        n = rows.shape[0] - len(table.splits.held_out(split))
        parts = rows.data[: rows.indptr[n]], rows.indices[: rows.indptr[n]], rows.indptr[: n + 1]
        spread = spread_of(sparse.csr_array(parts, shape=(n, len(stored)))) if len(stored) else 1
        with np.errstate(all="ignore"):
            scale = 1 / np.broadcast_to(spread, len(stored))
            data = rows.data * scale[rows.indices]
        if not (np.isfinite(data).all() and (scale > 0).all()):
            return rows[:, :0]  # The split is left to a real fit.
        shape = rows.shape[0], X.shape[1]
        return sparse.csr_array((data, stored[rows.indices], rows.indptr), shape=shape)

    blocks = map(scaled_rows, range(len(table.splits)))
    return stack_by_width(dataclasses.replace(table, rounded=True), blocks)


def _rescaled(
    table: SplitTable,
    statistics: Callable[[SplitTable], Any],
    sparse_spread: Callable[[Matrix], Any] | None,
) -> Iterator[SplitTable]:
    """Follow the table's own scaling by ``(x - centre) / spread``, as `statistics` gives them.

    `sparse_spread` takes one split's CSR rows. It is None for a step that centres, and so refuses
    them in its own words.
    """
    if sparse.issparse(table.data.X):
        yield from _rescaled_sparse(table, sparse_spread) if sparse_spread else ()
        return
    centre, spread = statistics(table)
    shape = len(table.splits), table.data.X.shape[1]
    before: Any = table.scaling
    with np.errstate(all="ignore"):
        shift = before.shift + centre / before.scale if before else centre
        scale = np.divide(before.scale if before else 1.0, spread)
    shift, scale = (frozen(np.broadcast_to(part, shape)) for part in (shift, scale))
    usable = np.isfinite(shift).all(axis=1) & (scale.min(axis=1) > 0) & (scale.max(axis=1) < np.inf)
    if usable.any():
        scaled = dataclasses.replace(table, scaling=Scaling(shift, scale), rounded=True)
        yield scaled.take(np.flatnonzero(usable))


def _unless_tiny(spread: Array, epsilon: float) -> Array:
    return np.where(spread < 10 * epsilon, 1.0, spread)


def _deviations(count: Any, means: Array, variances: Array) -> Array:
    """Take the roots of the variances, in place."""
    spread, error = np.sqrt(variances, out=variances), count * _EPSILON
    # scikit-learn's rule: a variance within the rounding of the two-pass formula is none.
    spread[spread <= abs(means) * (error / np.sqrt(1 - error))] = 1.0
    return spread


def standard(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        counts, means, squares = (part[:, 0] for part in training_moments(dense))
        spread = _deviations(counts, means, np.divide(squares, counts, out=squares))
        return means if step.with_mean else 0.0, spread if step.with_std else 1.0

    @np.errstate(over="ignore", invalid="ignore")
    def sparse_spread(rows: Matrix) -> Any:
        n = rows.shape[0]
        return _deviations(n, *column_moments(rows, np.ones(n))) if step.with_std else 1.0

    return _rescaled(table, statistics, None if step.with_mean else sparse_spread)


def min_max(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        (least, most), (low, high) = training_quantiles(dense, [0, 1]), step.feature_range
        if not low < high:
            raise ValueError("feature_range is empty.")
        spread = _unless_tiny(most - least, epsilon) / (high - low)
        return least - low * spread, spread

    return _rescaled(table, statistics, None)


def max_abs(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        return 0.0, _unless_tiny(abs(training_quantiles(dense, [0, 1])).max(axis=0), epsilon)

    def sparse_spread(rows: Matrix) -> Any:
        np.maximum.at(largest := np.zeros(rows.shape[1]), rows.indices, abs(rows.data))
        return _unless_tiny(largest, epsilon)

    return _rescaled(table, statistics, sparse_spread)


def robust(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        low, high = np.divide(step.quantile_range, 100)
        if not 0 <= low <= high <= 1:
            raise ValueError("quantile_range is out of order.")
        lower, median, upper = training_quantiles(dense, [low, 0.5, high])
        spread = _unless_tiny(upper - lower, epsilon)
        if step.unit_variance:
            spread /= special.ndtri(high) - special.ndtri(low)
        return median if step.with_centering else 0.0, spread if step.with_scaling else 1.0

    def sparse_spread(rows: Matrix) -> Any:
        if rows.shape[0] * rows.shape[1] > STACKED_CELLS:
            return clone(step).fit(rows).scale_ if step.with_scaling else 1.0
        dense = table.data._replace(X=frozen(rows.toarray()))
        alone = Splits.of(rows.shape[0], [np.zeros(0, np.intp)])
        return np.ravel(statistics(SplitTable(dense, alone, None, np.zeros(1, np.intp)))[1])

    return _rescaled(table, statistics, None if step.with_centering else sparse_spread)
