"""The kernel cache: pages of kernel rows, with the least recently used evicted first.

The columns are cut into *strips* that never cross a class boundary, and a *page* is one row's
values on one strip. So a row's values on its own class serve all the pairs that hold the class,
and every fold and every C.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.kernel_cache_loops import (
    FILL_COLUMNS,
    PageRuns,
    PageTable,
    fill,
    request_pages,
    subtract,
)

_PAGE = 1280  # Values in a page, unless that would give a class more than _MAX_STRIPS strips.
_MAX_STRIPS = 16


class KernelCache:
    """Holds at most `n_bytes` of kernel values. `groups` lists the rows of each class."""

    def __init__(
        self, space: KernelSpace, operand: Operand, groups: list[Array], n_bytes: float
    ) -> None:
        self._operand, self._cost = operand, space.cost(operand.rows.norms.itemsize)
        largest = max(map(len, groups))
        page = simd.padded.py_func(-(-largest // min(-(-largest // _PAGE), _MAX_STRIPS)))  # type: ignore[attr-defined]
        strips = [group[i : i + page] for group in groups for i in range(0, len(group), page)]
        bounds = np.cumsum([0, *map(len, strips)])
        self._strips = IndexLists(np.concatenate(strips), bounds[:-1], bounds[1:])
        self._strip_of, places = np.zeros((2, space.n_rows), np.int64)
        for number, strip in enumerate(strips):
            self._strip_of[strip], places[strip] = number, np.arange(len(strip))
        dtype, n_keys = operand.rows.norms.dtype, len(strips) * space.n_rows
        self._pages = np.zeros((int(min(n_bytes / (page * dtype.itemsize), n_keys)), page), dtype)
        self._table = PageTable(np.full(n_keys, -1, np.int32), np.zeros(n_keys, np.int32), places)
        self._key_of = np.empty(len(self._pages), np.int64)
        self._clock = self._filled = 0

    def runs(self, batch: DualBatch) -> PageRuns:
        """Cut a batch into the stretches that one page can update, strip by strip."""
        strips = self._strip_of[batch.rows]
        edges = np.union1d(np.flatnonzero(np.diff(strips)) + 1, batch.starts)
        order = strips[edges[:-1]].argsort(kind="stable")
        begin, end = edges[order], edges[order + 1]
        problems = batch.starts.searchsorted(begin, "right") - 1
        return PageRuns(begin, end, problems, strips[begin] * len(self._strip_of))

    def subtract(self, batch: DualBatch, runs: PageRuns, moved: IndexLists, steps: Array) -> bool:
        """Update all residuals for a round's steps. Return False if their pages do not fit."""
        reads, self._clock = (moved.end - moved.begin)[runs.problems].sum(), self._clock + 1
        missing = np.empty(reads, np.int64)
        n_wanted, n_missing = request_pages(
            self._table, batch.rows, runs, moved, self._clock, missing
        )
        if n_wanted > len(self._pages):
            return False
        if n_missing:
            self._compute(np.sort(missing[:n_missing]), self._evict(n_missing))
        arguments = self._pages, self._table, batch, runs, moved, steps
        # Pages stream from memory: 4 bytes at 20 GB/s.
        subtract(len(runs.keys), *arguments, cost=0.2 * reads * self._pages.shape[1])
        return True

    def _evict(self, count: int) -> Array:
        """Return some slots: those never used, and then those that were wanted longest ago."""
        held = self._key_of[: self._filled]
        self._filled = min(len(held) + count, len(self._pages))
        slots = np.arange(len(held), self._filled)
        if short := count - len(slots):
            oldest = self._table.last_wanted[held].argpartition(short - 1)[:short]
            self._table.slot_of[held[oldest]] = -1
            slots = np.append(slots, oldest)
        return slots

    def _compute(self, keys: Array, slots: Array) -> None:
        self._table.slot_of[keys], self._key_of[slots] = slots, keys
        n_rows, n_strips, page = len(self._strip_of), len(self._strips.begin), self._pages.shape[1]
        bounds = keys.searchsorted(np.arange(n_strips + 1) * n_rows)
        missing = IndexLists(keys % n_rows, bounds[:-1], bounds[1:])
        tasks, cost = n_strips * -(-page // FILL_COLUMNS), self._cost * len(keys) * page
        fill(tasks, *self._operand, self._strips, missing, slots, self._pages, cost=cost)
