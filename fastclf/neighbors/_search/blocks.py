"""Rows that arrived at different times, kept and searched as a few blocks.

New rows make a block of their own, so no earlier row is copied or indexed again. A block is joined
to the one before once it has a quarter of that one's rows (after Bentley and Saxe). So there are
O(log n) blocks, and each row that is added causes O(log n) others to be copied, on average.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix
from fastclf._core.checks import normalise
from fastclf.neighbors._search.exact import Searcher
from fastclf.neighbors._search.loops.heap import Neighborhoods, NeighborTable
from fastclf.neighbors._search.loops.neighborhoods import concatenate, merge

_RATIO = 4
_SMALL = 1 << 15  # Numbers that cost less to copy than one more block costs a query.


def count_kept(blocks: Sequence[Matrix], n_new: int) -> int:
    """Return how many blocks stay as they are. The others are to be joined with the new rows."""
    kept = len(blocks)
    while kept and (blocks[kept - 1].shape[0] <= _RATIO * n_new or blocks[kept - 1].size < _SMALL):
        kept -= 1
        n_new += blocks[kept].shape[0]
    return kept


def _narrowed(block: Array) -> Array:
    """Return rows in float32 if that loses nothing, as when they have been through a list."""
    with np.errstate(over="ignore"):
        narrow = block.astype(np.float32, copy=False)
    return narrow if narrow is block or np.array_equal(narrow, block) else block


def join_rows(blocks: Sequence[Matrix], like: Matrix) -> Matrix:
    """Copy checked rows into one table, which is sparse if `like` is, and no wider than need be."""
    if sparse.issparse(like):
        parts = [type(like)(block, dtype=np.float64) for block in blocks]
        return normalise(sparse.vstack(parts, format="csr") if parts[1:] else parts[0].copy())
    parts = [block.toarray() if sparse.issparse(block) else block for block in blocks]
    if like.dtype == np.float32:
        parts = [*map(_narrowed, parts)]
    return normalise(np.concatenate(parts), keep_float32=True)


class BlockSearcher:
    """Searches each block, and merges the results. The rows are numbered through."""

    def __init__(self, searchers: Sequence[Searcher]) -> None:
        firsts = itertools.accumulate((searcher.n_rows for searcher in searchers), initial=0)
        self._blocks = list(zip(searchers, firsts, strict=False))

    def nearest(self, Q: Matrix, k: int, rough: bool = False) -> NeighborTable:
        """Do as `Searcher.nearest`. Merging needs true distances, so nothing is `rough`."""
        tables = [(own.nearest(Q, min(k, own.n_rows)), first) for own, first in self._blocks]
        distances = np.concatenate([table.distances for table, _ in tables], axis=1)
        rows = np.concatenate([table.rows + first for table, first in tables], axis=1)
        order = distances.argsort(axis=1, kind="stable")[:, :k]
        order = order + np.arange(0, rows.size, rows.shape[1])[:, None]
        return NeighborTable(distances.take(order), rows.take(order))

    def within(
        self, Q: Matrix, radii: Array, rough: bool = False, kept: bool = False
    ) -> Iterator[Neighborhoods]:
        """Do as `Searcher.within`, in the ranges of queries that suit the largest block."""
        stop = 0
        for found in self._blocks[0][0].within(Q, radii, rough):
            start, stop, parts = stop, stop + len(found.starts) - 1, [found]
            for searcher, first in self._blocks[1:]:
                part = concatenate(searcher.within(Q[start:stop], radii[start:stop], rough))
                parts.append(part._replace(rows=part.rows + first))
            yield merge(parts, sort=not rough)
