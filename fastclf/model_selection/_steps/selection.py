"""`SelectKBest` and `SelectPercentile` with `f_classif`, from each split's class statistics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.splits import SplitTable
from fastclf.model_selection._steps.fitting import STACKED_CELLS, as_dense, fit_step, stack_by_width
from fastclf.model_selection._steps.moments import training_moments


def _score_bounds(table: SplitTable) -> tuple[Array, Array]:
    """Bracket the F statistic that `f_classif` computes, up to a factor for each split.

    It takes differences of raw sums of squares, so each of its two terms is off by their rounding.
    """
    counts, means, squares = training_moments(table, by_class=True)
    n_rows = counts.sum(axis=1)
    centre = (counts * means).sum(axis=1) / n_rows
    between, within = (counts * (means - centre[:, None]) ** 2).sum(axis=1), squares.sum(axis=1)
    error = 1e-15 * np.sqrt(n_rows + 100) * (between + within + n_rows * centre**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = (
            (between - error) / (within + error),
            (between + error) / (within - error).clip(0),
        )
    # A constant column scores NaN, which comes last, if its sums are exact. Else rounding decides.
    constant = (within == 0) & (means == means[:, :1].round().clip(-100, 100)).all(axis=1)
    return np.where(constant, -np.inf, low), np.where(constant, -np.inf, high)


def _count_kept(step: Any, d: int) -> int | None:
    """Say how many columns are kept if no scores tie. None leaves it to the step, which warns."""
    if hasattr(step, "k"):
        return d if step.k == "all" else int(step.k) if 0 < step.k <= d else None
    if step.percentile in (0, 100):
        return d if step.percentile else None
    place = (d - 1) * (100 - step.percentile) / 100  # Of the threshold, among the sorted scores.
    return None if abs(place - round(place)) < 1e-6 else d - 1 - int(place)


def _select_in_batch(step: Any, table: SplitTable) -> Iterator[SplitTable]:
    d, dense = table.data.X.shape[1], as_dense(table)
    count = _count_kept(step, d) if dense and len(table.data.classes) > 1 else None
    if dense and count:
        low, high = _score_bounds(dense)

    def block_of(split: int) -> Matrix:
        kept = None
        if count:
            order = low[split].argpartition(d - count)
            if low[split, order[d - count]] > high[split, order[: d - count]].max(initial=-np.inf):
                kept = np.sort(order[d - count :])
        if kept is None:  # Rounding or the order of ties decides, so only the step can say.
            kept = fit_step(step, table, split).get_support(indices=True)
        return table.features(split, table.used(split), kept)

    return stack_by_width(table, map(block_of, range(len(table.splits))))


def select(step: Any, table: SplitTable, epsilon: float) -> Iterator[SplitTable]:
    size = max(1, STACKED_CELLS // (table.data.X.shape[1] * (1 + len(table.data.classes))))
    for first in range(0, len(table.splits), size):
        positions = np.arange(first, min(first + size, len(table.splits)))
        yield from _select_in_batch(step, table.take(positions))
