"""Drives the compiled loops that fit one split to a thread.

Costs are in nanoseconds. Their terms count operations, and their factors are estimates: the
benchmark `discriminant_analysis.validation.Shortcuts` times each route.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import SplitTable
from fastclf._linalg.scatter import as_matrix
from fastclf._linalg.whitening import MOST_COMPILED
from fastclf.discriminant_analysis._cv.held_out_scores import TASK_COST, HeldOutScores
from fastclf.discriminant_analysis._cv.loops.split_scatter import AUTO, Table, Totals
from fastclf.discriminant_analysis._cv.split_statistics import AllRows, shares_rows

_LONGEST_TASK = 2e8  # Ctrl-C waits for it.
# A few long fits would leave threads idle, and are better spread over all of them in turn.
_SHORT_FIT, _MANY_SPLITS = 3e6, 8
NO_TOTALS = Totals(frozen([]), frozen(np.empty((0, 0))), frozen(np.empty((0, 0, 0))))


def shrinkage_code(shrinkage: Any) -> float:
    """Return `shrinkage` as compiled code takes it."""
    return AUTO if shrinkage == "auto" else float(shrinkage or 0)


def scatter_cost(n: float, d: int) -> float:
    """Guess the cost of adding n rows to a scatter matrix."""
    return n * (10 + d + d**2 / 35)


def whitening_cost(d: float) -> float:
    """Guess the cost of a factorisation and its inverse."""
    return 50 * d + d**2 + d**3 / 40


class Cost(NamedTuple):
    """What a split costs, and what each candidate adds."""

    shared: float
    each: float

    def suits_threads(self, side: int, n_splits: int = _MANY_SPLITS) -> bool:
        """Say whether one thread should take a whole fit, whose matrices have this side."""
        most = _LONGEST_TASK if n_splits >= _MANY_SPLITS else _SHORT_FIT
        return side <= MOST_COMPILED and self.shared + self.each < most


def subtracts(table: SplitTable, by_class: bool) -> bool:
    """Say whether the splits' scatters are best found from those of all the rows."""
    (n, d), splits = table.data.X.shape, table.splits
    if not shares_rows(table) or (by_class and splits.permutations is not None):
        return False
    n_matrices = len(table.data.classes) if by_class else 1
    return len(splits) > 2 and 2 * splits.sizes.max() < n and n_matrices * d <= 4 * n


def statistics_cost(table: SplitTable, by_class: bool, needs_rows: bool) -> float:
    """Guess the cost of a split's means and scatter."""
    n, d = int(table.splits.train_sizes.max()), table.data.X.shape[1]
    K = len(table.data.classes)
    cost = (K if by_class else 1) * (100 + d**2) + K * d
    if not subtracts(table, by_class):
        return cost + scatter_cost(n, d)
    listed = needs_rows or table.splits.permutations is not None
    return cost + scatter_cost(table.splits.sizes.max(), d) + listed * n * (10 + d)


def find_totals(whole: AllRows, table: SplitTable, by_class: bool) -> Totals:
    """Return the statistics that the held-out rows are to be subtracted from, if any."""
    if not subtracts(table, by_class):
        return NO_TOTALS
    if by_class:
        return Totals(*map(frozen, whole.by_class))
    if table.splits.permutations is None:
        counts, means, spread = whole.pooled
    else:
        _, mean, spread = whole.ungrouped
        counts, means = np.empty(0), mean.repeat(len(whole.classes), axis=0)
    return Totals(frozen(counts), frozen(means), frozen(as_matrix(spread)[None]))


def _labels(table: SplitTable) -> tuple[Array, Array]:
    """Return each distinct labelling, and which one each split has."""
    targets, orders = table.data.targets, table.splits.permutations
    if orders is None:
        return frozen(targets[None], np.intp), frozen(np.zeros(len(table.splits)), np.intp)
    is_new = np.array([s == 0 or orders[s] is not orders[s - 1] for s in range(len(orders))])
    labels = [targets[orders[s]] for s in np.flatnonzero(is_new).tolist()]
    return frozen(labels, np.intp), frozen(is_new.cumsum() - 1, np.intp)


def compiled_table(table: SplitTable, result: HeldOutScores) -> Table:
    """Expose the splits to compiled code."""
    X, splits, sizes = table.data.X, table.splits, table.splits.train_sizes
    train = frozen(np.concatenate(splits.trains or [np.empty(0)]), np.intp)
    train_starts = frozen(np.append(0, sizes.cumsum()), np.intp)
    scales = frozen(table.scaling.scale if table.scaling else np.ones((1, X.shape[1])))
    rows = splits.test, splits.starts, train, train_starts
    counts = int(sizes.max()), result.widest, 1
    return Table(X, X.shape[1], *_labels(table), *rows, scales, *counts, result.scores, result.done)


def run_fits(loop: Any, table: Table, totals: Totals, settings: Any, cost: Cost) -> None:
    """Fit all the open splits. `settings` is a named tuple of arrays, by candidate."""
    C, n_splits = table.done.shape
    step = max(1, int(_LONGEST_TASK / cost.each))
    each_split = cost.shared + min(step, C) * cost.each
    per_task = 1 + int(TASK_COST / each_split)
    for some in (slice(first, first + step) for first in range(0, C, step)):
        part = table._replace(per_task=per_task, scores=table.scores[some], done=table.done[some])
        chosen = settings._make(values[some] for values in settings)
        loop(-(-n_splits // per_task), part, totals, chosen, cost=each_split * n_splits)


def by_candidate(kind: Any, rows: Sequence[Sequence[Any]]) -> Any:
    """Turn each candidate's values into a named tuple of arrays."""
    return kind._make(map(frozen, zip(*rows, strict=True)))
