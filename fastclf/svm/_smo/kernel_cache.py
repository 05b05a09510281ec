"""The kernel cache: pages of kernel rows, with the least recently used evicted first.

The columns are cut into *strips* that never cross a class boundary, and a *page* is one row's
values on one strip. So a row's values on its own class serve all the pairs that hold the class,
and every fold and every C.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.space import Operand, Space
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists

_PAGE = 1280  # Values in a page, unless that would give a class more than _MAX_STRIPS strips.
_MAX_STRIPS = 16
_FILL_COLUMNS = 128
_PAGES_AT_ONCE = 8


class PageRuns(NamedTuple):
    """Stretches of a batch's variables that share a problem and a strip."""

    begin: Array
    end: Array
    problems: Array
    keys: Array  #: The key of row 0's page on each one's strip.


class _PageTable(NamedTuple):
    """Where the pages are. A page's key is ``strip * n_rows + row``."""

    slot_of: Array  #: By key; -1 for a page that is not held.
    last_wanted: Array  #: By key.
    places: Array  #: Each row's column in its strip.


@jit
def _want(
    table: _PageTable, rows: Array, runs: PageRuns, moved: IndexLists, clock: int, missing: Array
) -> Any:
    """Stamp the pages of a round. Count them, and those among them that it lists as missing."""
    n_wanted = n_missing = 0
    for r, p in enumerate(runs.problems):
        for i in range(moved.begin[p], moved.end[p]):
            key = runs.keys[r] + rows[moved.items[i]]
            if table.last_wanted[key] != clock:
                table.last_wanted[key], missing[n_missing] = clock, key
                n_wanted, n_missing = n_wanted + 1, n_missing + (table.slot_of[key] < 0)
    return n_wanted, n_missing


@parallel
def _fill(
    task: int,
    kernel: Kernel,
    rows: Rows,
    strips: IndexLists,
    missing: IndexLists,
    slots: Array,
    pages: Array,
) -> None:
    part, strip = divmod(task, len(strips.begin))
    first = strips.begin[strip] + part * _FILL_COLUMNS
    columns = strips.items[first : min(first + _FILL_COLUMNS, strips.end[strip])]
    members = missing.items[missing.begin[strip] : missing.end[strip]]
    starts = np.empty(len(members), np.int64)
    for i in range(len(members)):
        starts[i] = slots[missing.begin[strip] + i] * pages.shape[1] + part * _FILL_COLUMNS
    flat = pages.reshape(pages.size)
    kernel_block(kernel, rows, members, rows, columns, flat, starts)


@parallel
def _subtract(
    r: int,
    pages: Array,
    table: _PageTable,
    batch: DualBatch,
    runs: PageRuns,
    moved: IndexLists,
    steps: Array,
) -> None:
    p, size = runs.problems[r], pages.shape[1]
    variables = moved.items[moved.begin[p] : moved.end[p]]
    if len(variables) == 0:
        return
    sums = simd.scratch(size, batch.beta)
    starts, weights = np.empty(_PAGES_AT_ONCE, np.int64), np.empty(_PAGES_AT_ONCE, pages.dtype)
    for t in range(size):
        sums[t] = 0.0
    for i in range(0, len(variables), _PAGES_AT_ONCE):
        for k in range(_PAGES_AT_ONCE):  # Past the end, the last page is read with no weight.
            v = variables[min(i + k, len(variables) - 1)]
            starts[k] = table.slot_of[runs.keys[r] + batch.rows[v]] * size
            weights[k] = steps[v] if i + k < len(variables) else 0.0
        for t in range(0, size, simd.width(pages)):
            part = simd.full(pages, 0.0)
            for k in range(_PAGES_AT_ONCE):
                values = simd.load(pages, simd.item(starts, k) + t)
                part = simd.fma(values, simd.item(weights, k), part)
            wide = simd.widen(part)
            simd.store(sums, t, simd.load_like(wide, sums, t) + wide)
    for v in range(runs.begin[r], runs.end[r]):
        batch.residual[v] -= sums[table.places[batch.rows[v]]]


class KernelCache:
    """Holds at most `n_bytes` of kernel values. `groups` lists the rows of each class."""

    def __init__(self, space: Space, operand: Operand, groups: list[Array], n_bytes: float) -> None:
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
        self._table = _PageTable(np.full(n_keys, -1, np.int32), np.zeros(n_keys, np.int32), places)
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
        n_wanted, n_missing = _want(self._table, batch.rows, runs, moved, self._clock, missing)
        if n_wanted > len(self._pages):
            return False
        if n_missing:
            self._compute(np.sort(missing[:n_missing]), self._evict(n_missing))
        arguments = self._pages, self._table, batch, runs, moved, steps
        _subtract(len(runs.keys), *arguments, cost=0.2 * reads * self._pages.shape[1])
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
        tasks, cost = n_strips * -(-page // _FILL_COLUMNS), self._cost * len(keys) * page
        _fill(tasks, *self._operand, self._strips, missing, slots, self._pages, cost=cost)
