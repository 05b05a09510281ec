"""Finds the nearest training rows for the splits of one table, in the cheapest of three ways.

One table of neighbours among all the rows serves splits that share rows. A compiled scan serves
small splits, and a search of its own each large one. Those two also take over the rows for which
the table runs out.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.splits import SplitTable
from fastclf.neighbors._cv.splits_loops import (
    SharedTable,
    SplitRows,
    SplitSpace,
    filter_table,
    scan_splits,
)
from fastclf.neighbors._search.exact import (
    DenseSearcher,
    PrecomputedSearcher,
    Searcher,
)
from fastclf.neighbors._search.loops.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN, MINKOWSKI
from fastclf.neighbors._search.loops.heap import NeighborTable, starts_of
from fastclf.neighbors._search.loops.neighborhoods import range_edges
from fastclf.neighbors._search.metrics import compile_metric
from fastclf.neighbors._search.sparse import SparseSearcher

MakeSearcher = Callable[[Matrix], Searcher]

_MAX_TABLE = 1 << 25
_PROBES = 32  # Rows whose neighbours show how much wider a scaler makes the table.
# Estimated nanoseconds. The benchmark `neighbors.validation` times each way against the others.
_SETUP, _PER_NEIGHBOR = 5e5, 300.0
_SCAN_TASK = 200_000


def table_width(k: int, survival: float, risk: float, most: int) -> int:
    """Return how many neighbours it takes for k to survive, in all but a share `risk` of cases."""
    width = min(most, int(k / survival))
    while width < most and special.bdtr(k - 1, width, survival) > risk:
        width += 1 + width // 32
    return min(width, most)


@dataclasses.dataclass(frozen=True)
class _Costs:
    """Estimated nanoseconds for one row, or one pair of rows."""

    indexed: float
    searched: float
    scanned: float  #: By `scan_splits`.

    @classmethod
    def of(cls, searcher: Searcher, X: Matrix) -> "_Costs":
        if not isinstance(searcher, DenseSearcher):
            length = X.size / X.shape[0]
            if isinstance(searcher, PrecomputedSearcher):
                return cls(0.0, 2.0, math.inf)
            searched = 1 + 0.3 * length if isinstance(searcher, SparseSearcher) else 2 * length
            return cls(100 + 20 * length, searched, math.inf)
        (kind, _, factor), d = searcher.metric, X.shape[1]
        vector = kind in (EUCLIDEAN, MANHATTAN, CHEBYSHEV) and not len(factor)
        term = 0.2 if vector else 25 if kind == MINKOWSKI else 1.5 * max(len(factor), 1)
        return cls(60 + 4 * d, (d + 4) * (0.4 if kind == MINKOWSKI else 0.015), 4 + term * d)

    def search(self, n_rows: Any, n_queries: Any, k: int) -> Any:
        each = n_rows * self.searched + k * _PER_NEIGHBOR
        return _SETUP + n_rows * self.indexed + n_queries * each

    def scan(self, n_rows: Any, k: int) -> Any:
        """Return the cost of one query. In random order, k ln(n / k) rows get among its nearest."""
        return n_rows * self.scanned + k * (1 + np.log(n_rows / k)) * (30 + k)


class SplitNeighbors:
    """The k nearest training rows of the rows that each split predicts."""

    def __init__(self, table: SplitTable, make_searcher: MakeSearcher, k: int) -> None:
        self._X, self._make_searcher, self._k = table.data.X, make_searcher, k
        self._whole = make_searcher(self._X)
        self._costs = _Costs.of(self._whole, self._X)
        self._source: SharedTable | None = None
        self._scale: Any = None  # Of the columns, in the shared table.
        self._lost = 0.0  # Nanoseconds that have gone to rows for which this table ran out.

    def tabulate(self, table: SplitTable) -> None:
        """Search all the rows once, if that is cheaper than each split's own scan or search."""
        splits = table.splits
        if table.data.origins is not None or len(splits) == 1:
            return
        self._asked, self._tabled = np.bincount(splits.test, minlength=splits.n_rows) > 0, self._X
        width, apart = self._width(table), np.minimum(*self._own_costs(table, splits.sizes)).sum()
        each = len(splits.test) * (self._costs.scanned + 20 if table.scaling else 3)

        def pays(width: int) -> bool:
            # The estimates are rough, and a table suffers least where they are wrong.
            return bool(self._table_cost(width) + width * each < 1.25 * apart + _SETUP)

        if table.scaling and pays(width):
            shift, scale = (np.median(part[:: 1 + len(part) // 64], 0) for part in table.scaling)
            self._tabled, self._scale = frozen((self._X - shift) * scale), scale
            if not np.isfinite(self._tabled).all():
                return
            self._whole = self._make_searcher(self._tabled)
            width = self._widen(table, width)
        if pays(width):
            self._build(width)

    def _own_costs(self, table: SplitTable, counts: Array) -> tuple[Array, Array]:
        """Return what a scan and a search would cost each split, for so many of its rows."""
        trains, costs = table.splits.train_sizes, self._costs
        return counts * costs.scan(trains, self._k), costs.search(trains, counts, self._k)

    def _table_cost(self, width: int) -> float:
        asked = np.count_nonzero(self._asked)
        cost = self._costs.search(len(self._asked), asked, width)
        return float(cost) if asked * width <= _MAX_TABLE else math.inf

    def _build(self, width: int) -> None:
        Q = self._tabled if self._asked.all() else self._tabled[np.flatnonzero(self._asked)]
        lines, self._source, self._lost = self._asked.cumsum() - 1, None, 0.0
        self._source = SharedTable(self._whole.nearest(Q, width), lines, np.empty(0))

    def _width(self, table: SplitTable) -> int:
        splits, n = table.splits, table.splits.n_rows
        # A row with too few survivors is searched again, so about one in 1,000 rows may be.
        smallest, risk = min(int(splits.train_sizes.min()), n), 1e-3 * min(1, n / len(splits.test))
        if splits.trains is None:
            return table_width(self._k, smallest / n, risk, self._k + n - smallest)
        # Such lists may repeat rows, and a tie must be seen to its end.
        return table_width(self._k + 3, 0.8 * smallest / n, risk, n)

    def _widen(self, table: SplitTable, width: int) -> int:
        """Count the rows that most splits' scales could bring as near as the last in the table."""
        assert table.scaling is not None
        ratios = table.scaling.scale[:: 1 + len(table.splits) // 256] / self._scale
        stretch = np.quantile(np.median(ratios, axis=1) / ratios.min(axis=1), 0.9)
        n = len(self._tabled)
        probes = self._tabled[:: 1 + n // _PROBES]
        distances = self._whole.nearest(probes, min(n, 8 * width)).distances
        counts = (distances <= distances[:, width - 1, None] * stretch).sum(axis=1)
        return min(n, int(np.quantile(counts, 0.9)) + 2)

    def of_splits(self, table: SplitTable, rough: bool) -> tuple[NeighborTable, bool]:
        """Return the neighbours for some of the splits, and whether each had a search of its own.

        With `rough`, their order and their distances may mean nothing.
        """
        splits, space = _split_rows(table), self._space(table)
        shape = len(splits.test), self._k
        out = NeighborTable(np.empty(shape), np.full(shape, -1))
        short = self._read_table(table, space, splits, out)
        counts = np.bincount(splits.owners[short], minlength=len(table.splits))
        scan, search = self._own_costs(table, np.maximum(counts, 1))
        if len(entries := short[(scan < search)[splits.owners[short]]]):
            costs = (scan / np.maximum(counts, 1))[splits.owners[entries]].astype(np.int64)
            edges = range_edges(costs, _SCAN_TASK)
            scan_splits(len(edges) - 1, space, splits, entries, edges, out, cost=costs.sum())
        short = np.flatnonzero(out.rows[:, -1] < 0)
        owners, firsts = np.unique(splits.owners[short], return_index=True)
        for split, own in zip(owners, np.split(short, firsts)[1:], strict=True):
            out.distances[own], out.rows[own] = self._search(table, split, splits.test[own], rough)
        return out, len(short) == len(splits.test)

    def _read_table(
        self, table: SplitTable, space: SplitSpace, splits: SplitRows, out: NeighborTable
    ) -> Array:
        """Fill in what the table has, and return the other entries.

        Neighbours are often held out together, as in folds of sorted rows. Once the rows that
        this leaves over would have cost as much as a wider table, one is made.
        """
        short = np.arange(len(splits.test))
        while self._source is not None:
            self._filter(self._source, table, space, splits, out)
            short = np.flatnonzero(out.rows[:, -1] < 0)
            counts = np.bincount(splits.owners[short], minlength=len(table.splits))
            self._lost += np.minimum(*self._own_costs(table, np.maximum(counts, 1))) @ (counts > 0)
            width = min(2 * self._source.table.rows.shape[1], splits.n_rows)
            if self._lost < self._table_cost(width) or self._source.table.rows.shape[1] == width:
                break
            self._build(width)
        return short

    def _space(self, table: SplitTable) -> SplitSpace:
        if not isinstance(self._whole, DenseSearcher):  # No loop will measure these rows.
            nothing = frozen(np.empty((0, 0)))
            return SplitSpace(compile_metric("euclidean", {}, 0), nothing, nothing, False)
        scales = table.scaling.scale if table.scaling else np.ones((1, self._X.shape[1]))
        return SplitSpace(self._whole.metric, self._X, frozen(scales), table.scaling is not None)

    def _filter(
        self,
        source: SharedTable,
        table: SplitTable,
        space: SplitSpace,
        splits: SplitRows,
        out: NeighborTable,
    ) -> None:
        shrinks, each = np.ones(len(table.splits)), 3.0
        if table.scaling:
            shrinks = (table.scaling.scale / self._scale).min(axis=1) * (1 - 1e-12)
            each = self._costs.scanned + 20
        size = 256 + splits.n_rows // (2 * self._k)  # Each task marks all the rows first.
        tasks, cost = -(-len(out.rows) // size), each * out.rows.size
        filter_table(tasks, source._replace(shrinks=shrinks), space, splits, size, out, cost=cost)

    def _search(
        self, table: SplitTable, split: int, queries: Array, rough: bool
    ) -> tuple[Array, Array]:
        train = table.splits.train(split)
        if isinstance(self._whole, PrecomputedSearcher):
            distances, places = self._whole.nearest(self._X[np.ix_(queries, train)], self._k)
        else:
            X, Q = table.features(split, train), table.features(split, queries)
            if table.scaling and not (np.isfinite(X).all() and np.isfinite(Q).all()):
                raise ValueError("A scaled row overflows.")
            distances, places = self._make_searcher(X).nearest(Q, self._k, rough)
        return distances, train[places]


def _split_rows(table: SplitTable) -> SplitRows:
    splits = table.splits
    trains = [np.empty(0, np.intp)] if splits.trains is None else splits.trains
    owners = np.repeat(np.arange(len(splits)), splits.sizes)
    listed = np.concatenate(trains, dtype=np.intp), starts_of(np.array([*map(len, trains)]))
    return SplitRows(int(splits.n_rows), splits.test, splits.starts, owners, *listed)
