"""Measures an inverted file's recall, and finds the cheapest search that reaches a given one.

Training rows that k-means never saw stand in for queries. Their true neighbours' cells, and their
places on the shortlist, give the recall of any number of cells and any length of list. The nearest
k are the first of the nearest 100, so one search calibrates all the smaller counts too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._search.exact import DenseSearcher, search_again
from fastclf.neighbors._search.inverted_file import InvertedFile
from fastclf.neighbors._search.loops.dense_scan import EmbeddedRows
from fastclf.neighbors._search.loops.heap import NeighborTable, new_heaps, sorted_table
from fastclf.neighbors._search.loops.neighborhoods import without_self

#: The fewest rows that stand in for queries.
LEAST_SAMPLE = 500
# Many neighbours are dear to find, and their share varies less from query to query. So counts
# above `_FEW` that nobody has asked for get a smaller sample.
_FEW, _SMALL_SAMPLE = 11, 160
_WORK = 4 * 10**9  # Multiply-adds that may go to a sample larger than the least.
_LIST_FACTORS = (1, 1.25, 1.5, 2, 3, 4, 6)


class ProbePlan(NamedTuple):
    """How to search for some number of neighbours. Without cells, the search is exact."""

    n_cells: int = 0
    listed: int = 0
    recall: float = 1.0


class _Sample(NamedTuple):
    """For each query and each of its true neighbours, what it takes to find that neighbour."""

    ranks: Array  #: The rank of its cell. It is past the last if the cell was not scanned.
    places: Array  #: Its place on the shortlist, where the query itself has one too.


def _pool(samples: list[_Sample], k: int) -> _Sample:
    """Join the first k neighbours of the samples that have so many."""
    wide = zip(*(sample for sample in samples if sample.ranks.shape[1] >= k), strict=True)
    return _Sample(*(np.vstack([part[:, :k] for part in parts]) for parts in wide))


def _list_lengths(k: int) -> list[int]:
    return [math.ceil(k * factor) + extra for extra, factor in enumerate(_LIST_FACTORS)]


def _fewest_cells(ranks: Array, recall: float, most: int) -> ProbePlan:
    """Return the fewest cells that reach a recall, given the rank of each true neighbour's cell.

    The mean must reach it, and four standard errors below the mean must be within 0.01 of it.
    """
    n, k = ranks.shape
    means = np.bincount(ranks.ravel(), minlength=most)[:most].cumsum() / ranks.size
    for last in np.flatnonzero(means >= recall).tolist():
        found = (ranks <= last) @ np.ones(k)
        error = math.sqrt(max(found @ found / n / k**2 - means[last] ** 2, 0) / n)
        if means[last] - 4 * error >= recall - 0.01:
            return ProbePlan(last + 1, 0, float(means[last]))
    return ProbePlan()


class Calibration:
    """Plans the searches of one inverted file."""

    def __init__(self, file: InvertedFile, recall: float) -> None:
        self._file, self._recall, self._n_cells = file, recall, len(file.cells.centres)

    def plans(self, k: int, others: Sequence[int] = ()) -> dict[int, ProbePlan]:
        """Plan for k neighbours, and on smaller samples for some other counts."""
        unseen, counts = self._file.cells.unseen, sorted({k, *others})
        # Few neighbours give few observations, and a wide margin for error costs cells.
        affordable = _WORK // (len(self._file.X) * self._file.embedding.depth)
        size = max(LEAST_SAMPLE, 5000 // k, min(affordable, 25_000 // k))
        widths = counts[-1], min(max(k + 1, _FEW), counts[-1]), k
        parts = zip(np.split(unseen[:size], [_SMALL_SAMPLE, LEAST_SAMPLE]), widths, strict=True)
        samples = [self._observe(rows, width) for rows, width in parts if len(rows)]
        return {count: self._cheapest(_pool(samples, count)) for count in counts}

    def _true_neighbors(self, queries: EmbeddedRows, cells: Array, k: int) -> NeighborTable:
        file, sizes = self._file, np.full(len(cells), k)
        # A quick search bounds the k-th distance, so the full one measures far fewer rows.
        near, rough = cells[:, : 2 + self._n_cells // 32].copy(), new_heaps(sizes)
        file.scan_roughly(queries._replace(embedded=queries.embedded.copy()), near, rough, 2 * k)
        heaps = new_heaps(sizes, rough.distances[::k])
        search = file.scan(file.embedding.screen(len(file.X) // 8), queries, cells, heaps)
        exact = DenseSearcher(file.embedding.metric, file.X)
        search_again(exact.fill, queries.X, heaps, search.abandoned())
        return sorted_table(heaps, k)

    def _observe(self, rows: Array, k: int) -> _Sample:
        file, n_cells = self._file, self._n_cells
        queries = file.embedding(frozen(file.X[rows]))
        cells = file.nearest_cells(queries, n_cells)
        truth = without_self(self._true_neighbors(queries, cells, k + 1), rows).rows
        ranks = np.take_along_axis(cells.argsort(axis=1), file.cells.cell_of[truth], axis=1)
        most = _fewest_cells(ranks, (1 + self._recall) / 2, n_cells).n_cells or n_cells
        places = self._places(queries, cells[:, :most].copy(), truth, _list_lengths(k)[-1] + 1)
        return _Sample(np.where(ranks < most, ranks, n_cells), places)

    def _places(self, queries: EmbeddedRows, cells: Array, truth: Array, listed: int) -> Array:
        """Return where each true neighbour stands on its query's shortlist, or `listed`."""
        heaps = new_heaps(np.full(len(truth), listed))
        self._file.scan_roughly(queries, cells, heaps, listed, measured=False)
        lists = sorted_table(heaps, listed).rows
        places, place_of = np.empty_like(truth), np.full(len(self._file.X) + 1, listed)
        for query, own in enumerate(np.minimum(lists, len(self._file.X))):
            place_of[own] = np.arange(listed)
            places[query], place_of[own] = place_of[truth[query]], listed
        return places

    def _cheapest(self, sample: _Sample) -> ProbePlan:
        (ranks, places), (n, d) = sample, self._file.X.shape
        most = 1 + int(ranks.max(initial=0, where=ranks < self._n_cells))
        # Estimated nanoseconds: a cell's rows pass the tile, as in `scan_cost`, and a listed row is
        # a cache miss and d terms added one by one. `neighbors.generated.Approximate` times this.
        per_cell = 0.012 * n / self._n_cells * (self._file.embedding.depth + 4)
        best, least = ProbePlan(), math.inf
        for listed in _list_lengths(ranks.shape[1]):
            # The query has a place on its own list, which an unseen query does not need.
            plan = _fewest_cells(np.where(places <= listed, ranks, most), self._recall, most)
            if plan.n_cells and (cost := plan.n_cells * per_cell + listed * (0.7 * d + 60)) < least:
                best, least, most = plan._replace(listed=listed), cost, plan.n_cells
        return best
