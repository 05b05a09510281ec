"""Lists the rows on each side of many splits' problems, as `dual_form` lays them out."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import SplitTable, TrainingSets
from fastclf.svm._cv.dual_form import Sides
from fastclf.svm._smo.dual_problem import IndexLists


def count_sides(table: SplitTable) -> int:
    return max(2, len(table.data.classes))


def pairs_of(table: SplitTable) -> Array:
    """Return the two sides of each of a split's problems."""
    return np.transpose(np.triu_indices(count_sides(table), 1)).copy()


def sides_of(model: Any, sets: TrainingSets, n_sides: int, keys: Array) -> Sides:
    """Share out the training rows that have weight. Each side is ordered by their `keys`."""
    starts, rows, targets, weights = sets
    items = np.flatnonzero(weights > 0)
    lists = np.repeat(np.arange(len(starts) - 1) * n_sides, np.diff(starts))[items]
    if is_regressor(model):
        items, lists = np.tile(items, 2), np.append(lists, lists + 1)
    elif targets.dtype.kind == "i":
        lists, targets = lists + targets[items], np.zeros(len(rows))
    order = (lists * (keys.max() + 1) + keys[items]).argsort(kind="stable")
    items, bounds = (
        items[order],
        lists[order].searchsorted(np.arange((len(starts) - 1) * n_sides + 1)),
    )
    # Only their ratios matter then, and the solver takes a margin far under 1 for a thin one.
    scale = 1 / weights[items].mean() if model._dual_form.unit_margin else 1.0
    return Sides(
        IndexLists(rows[items], bounds[:-1], bounds[1:]), scale * weights[items], targets[items]
    )
