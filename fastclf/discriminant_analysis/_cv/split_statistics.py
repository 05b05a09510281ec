"""The statistics of all the rows, and those of a large split: by subtraction, where that pays."""

import functools

import numpy as np
from scipy import linalg

from fastclf._core.arrays import Array, frozen
from fastclf._core.protocols.splits import SplitTable
from fastclf._linalg.scatter import Scatter, check_squares, diagonal, is_rows, subtract, summarise
from fastclf.discriminant_analysis._qda.statistics import (
    ClassScatters,
    rows_by_class,
    suits_low_rank,
)

# The passes over a class's matrix cost as much as adding so many rows to it.
_ROWS_TO_REPAY_SUBTRACTION = 300


def shares_rows(table: SplitTable) -> bool:
    """Say whether there are several splits, and each trains on all the rows but its own."""
    return table.splits.trains is None and len(table.splits) > 1


def shares_classes(table: SplitTable) -> bool:
    """Say whether, moreover, a row has the same label in all of them."""
    return shares_rows(table) and table.splits.permutations is None


def _as_seen(statistics: Scatter, table: SplitTable, split: int) -> Scatter:
    if table.scaling is None:
        return statistics
    (counts, means, spread), (shift, scale) = statistics, (each[split] for each in table.scaling)
    spread = spread * scale if is_rows(spread) else spread * scale * scale[:, None]
    return Scatter(counts, (means - shift) * scale, spread)


class AllRows:
    """A table's rows, and what its splits share of them. Each part is found on first use."""

    def __init__(self, table: SplitTable) -> None:
        self.X, self.classes, self.codes = table.data[:3]
        self.is_stacked = table.data.origins is not None and table.splits.trains is not None
        is_shared = len(table.splits) > 1 and not self.is_stacked
        self._may_subtract = is_shared and table.splits.permutations is None
        self.subtracted = False

    @functools.cached_property
    def pooled(self) -> Scatter:
        """The classes' counts and means, and the sum of their scatters."""
        statistics = summarise(self.X, self.codes, len(self.classes))
        check_squares(diagonal(statistics.spread))
        return statistics

    @functools.cached_property
    def by_class(self) -> ClassScatters:
        """Each class's scatter matrix by itself."""
        listed = rows_by_class(self.codes, np.bincount(self.codes))
        statistics = ClassScatters.of(self.X, *listed, low_rank=False)
        check_squares(statistics.squares)
        return statistics

    @functools.cached_property
    def in_row_space(self) -> Array:
        """The centred rows' coordinates in a basis of their own span, which keeps all distances."""
        centred = self.X - self.X.mean(axis=0)
        return frozen(linalg.qr(centred.T, overwrite_a=True, mode="raw", check_finite=False)[1].T)

    @functools.cached_property
    def ungrouped(self) -> Scatter:
        """The statistics that no labelling changes."""
        return summarise(self.X, np.zeros(len(self.X), np.intp), 1)

    def _removed(self, table: SplitTable, split: int, least_left: int) -> Array | None:
        """Return the rows that a split does not train on, if subtracting them is worthwhile."""
        if not self._may_subtract:
            return None
        n, removed = len(self.X), table.splits.held_out(split)
        if table.splits.trains is not None:
            copies = np.bincount(table.splits.train(split), minlength=n)
            removed = np.flatnonzero(copies == 0) if copies.max() == 1 else np.arange(n)
        return removed if len(removed) <= min(n / 2, n - least_left) else None

    def pooled_in(self, table: SplitTable, split: int) -> Scatter:
        """Return the statistics of a split's training rows, in the units that it sees."""
        K = len(self.classes)
        # With too few rows left the scatter is singular, and its floor magnifies rounding.
        removed = self._removed(table, split, self.X.shape[1] + K)
        if removed is not None:
            part = summarise(self.X, self.codes[removed], K, removed)
            if rest := subtract(self.pooled, part):
                self.subtracted = True
                return _as_seen(rest, table, split)
        rows = table.splits.train(split)
        codes = self.codes[table.splits.target_rows(split, rows)]
        return _as_seen(summarise(self.X, codes, K, rows), table, split)

    def by_class_in(self, table: SplitTable, split: int) -> ClassScatters:
        """Return the same for each class by itself."""
        K, d, statistics = len(self.classes), self.X.shape[1], None
        removed = self._removed(table, split, K * max(d, _ROWS_TO_REPAY_SUBTRACTION))
        if removed is not None:
            statistics = self.by_class.without(
                self._of_classes(removed, self.codes[removed], False)
            )
            self.subtracted |= statistics is not None
        if statistics is None:
            rows = table.splits.train(split)
            codes = self.codes[table.splits.target_rows(split, rows)]
            statistics = self._of_classes(rows, codes, suits_low_rank(np.bincount(codes), d))
        if table.scaling is None:
            return statistics
        shift, scale = (each[split] for each in table.scaling)
        for spread in statistics.spreads:
            spread *= scale if is_rows(spread) else scale * scale[:, None]
        return statistics._replace(means=(statistics.means - shift) * scale)

    def _of_classes(self, rows: Array, codes: Array, low_rank: bool) -> ClassScatters:
        order, starts = rows_by_class(codes, np.bincount(codes, minlength=len(self.classes)))
        return ClassScatters.of(self.X, rows[order], starts, low_rank)
