"""The statistics of all the rows, and those of a large split: by subtraction, where that pays."""

import functools
from collections.abc import Iterator

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import SplitTable
from fastclf._linalg.scatter import Scatter, check_squares, diagonal, is_rows, subtract, summarise
from fastclf.discriminant_analysis._qda.statistics import ClassScatters, rows_by_class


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
        self._may_subtract = len(table.splits) > 1 and table.splits.permutations is None
        self._may_subtract &= table.data.origins is None or table.splits.trains is None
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

    def by_class_in(self, table: SplitTable, split: int) -> Iterator[Scatter]:
        """Yield the same for each class by itself."""
        removed = self._removed(table, split, len(self.classes) * self.X.shape[1])
        rows = table.splits.train(split)
        codes = self.codes[table.splits.target_rows(split, rows)]
        for k in range(len(self.classes)):
            rest = None
            if removed is not None:
                counts, means, spreads = self.by_class
                whole = Scatter(counts[k : k + 1], means[k : k + 1], spreads[k])
                rest = subtract(whole, self._one_group(removed[self.codes[removed] == k]))
                self.subtracted |= rest is not None
            yield _as_seen(rest or self._one_group(rows[codes == k]), table, split)

    def _one_group(self, rows: Array) -> Scatter:
        return summarise(self.X, np.zeros(len(rows), np.intp), 1, rows)
