"""scikit-learn's four scalers, as a shift and a scale for each split and column."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse, special

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import Scaling, SplitTable
from fastclf.model_selection._steps.fitting import as_dense, fit_step
from fastclf.model_selection._steps.moments import training_moments
from fastclf.model_selection._steps.quantiles import training_quantiles

_EPSILON = float(np.finfo(np.float64).eps)


def _rescaled(
    step: Any, table: SplitTable, centres: bool, statistics: Callable[[SplitTable], Any]
) -> Iterator[SplitTable]:
    """Follow the table's own scaling by ``(x - centre) / spread``, as `statistics` gives them."""
    if centres and sparse.issparse(table.data.X):  # The step refuses this, in its own words.
        return
    if (dense := as_dense(table)) is None:
        spreads = [fit_step(step, table, s).scale_ for s in range(len(table.splits))]
        centre, spread = 0.0, 1.0 if spreads[0] is None else np.array(spreads)
    else:
        centre, spread = statistics(dense)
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


def standard(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        counts, means, squares = (part[:, 0] for part in training_moments(dense))
        spread = np.sqrt(np.divide(squares, counts, out=squares), out=squares)
        # scikit-learn's rule: a variance within the rounding of the two-pass formula is none.
        error = counts * _EPSILON
        spread[spread <= abs(means) * (error / np.sqrt(1 - error))] = 1.0
        return means if step.with_mean else 0.0, spread if step.with_std else 1.0

    return _rescaled(step, table, step.with_mean, statistics)


def min_max(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        (least, most), (low, high) = training_quantiles(dense, [0, 1]), step.feature_range
        if not low < high:
            raise ValueError("feature_range is empty.")
        spread = _unless_tiny(most - least, epsilon) / (high - low)
        return least - low * spread, spread

    return _rescaled(step, table, True, statistics)


def max_abs(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    def statistics(dense: SplitTable) -> Any:
        return 0.0, _unless_tiny(abs(training_quantiles(dense, [0, 1])).max(axis=0), epsilon)

    return _rescaled(step, table, False, statistics)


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

    return _rescaled(step, table, step.with_centering, statistics)
