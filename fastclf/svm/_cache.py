"""The kernel cache: pages of kernel rows, with the least recently used evicted first.

The columns are cut into *strips* that never cross a class boundary, and a *page* is one row's
values on one strip. So a row's values on its own class serve all the pairs that hold the class,
and every fold and every C.
"""

from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.space import Operand, Space
from fastclf.svm._dual import Batch, Lists

_PAGE = 1280  # Values in a page, unless that would give a class more than _MAX_STRIPS strips.
_MAX_STRIPS = 16
_FILL_COLUMNS = 128
_PAGES_AT_ONCE = 8


class Runs(NamedTuple):
    """Stretches of a batch's variables that share a problem and a strip."""

    starts: Array
    problems: Array
    strips: Array


@parallel
def _fill(
    task: int, kernel: Kernel, rows: Rows, strips: Lists, missing: Lists, slots: Array, pages: Array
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
    r: int, pages: Array, places: Array, batch: Batch, runs: Runs, slots: Array, steps: Array
) -> None:
    p, size = runs.problems[r], pages.shape[1]
    sums = simd.scratch(size, batch.beta)
    for t in range(size):
        sums[t] = 0.0
    for i in range(0, slots.shape[1], _PAGES_AT_ONCE):
        if steps[p, i] == 0:
            break
        for t in range(0, size, simd.width(pages)):
            part = simd.full(pages, 0.0)
            for k in range(_PAGES_AT_ONCE):
                values = simd.load(pages, simd.item(slots, r * slots.shape[1] + i + k) * size + t)
                part = simd.fma(values, simd.item(steps, p * slots.shape[1] + i + k), part)
            wide = simd.widen(part)
            simd.store(sums, t, simd.load_like(wide, sums, t) + wide)
    for v in range(runs.starts[r], runs.starts[r + 1]):
        batch.residual[v] -= sums[places[batch.rows[v]]]


class KernelCache:
    """Holds at most `n_bytes` of kernel values. `groups` lists the rows of each class."""

    def __init__(self, space: Space, operand: Operand, groups: list[Array], n_bytes: float) -> None:
        self._operand, self._cost = operand, space.cost(operand.rows.norms.itemsize)
        largest = max(map(len, groups))
        page = simd.padded.py_func(-(-largest // min(-(-largest // _PAGE), _MAX_STRIPS)))  # type: ignore[attr-defined]
        strips = [group[i : i + page] for group in groups for i in range(0, len(group), page)]
        bounds = np.cumsum([0, *map(len, strips)])
        self._strips = Lists(np.concatenate(strips), bounds[:-1], bounds[1:])
        self._strip_of, self._places = np.zeros((2, space.n_rows), np.int64)
        for number, strip in enumerate(strips):
            self._strip_of[strip], self._places[strip] = number, np.arange(len(strip))
        dtype, n_keys = operand.rows.norms.dtype, len(strips) * space.n_rows
        self._pages = np.zeros((int(min(n_bytes / (page * dtype.itemsize), n_keys)), page), dtype)
        # A page's key is strip * n_rows + row. One more key stands for no page at all.
        self._slot_of = np.full(n_keys + 1, -1, np.int32)
        self._key_of = np.full(len(self._pages), n_keys)
        self._last_used = np.zeros(len(self._pages) + 1, np.int64)
        self._clock = self._filled = 0

    def runs(self, batch: Batch) -> Runs:
        """Cut a batch into the stretches that one page can update."""
        strips = self._strip_of[batch.rows]
        starts = np.union1d(np.flatnonzero(np.diff(strips)) + 1, batch.starts)
        return Runs(
            starts, batch.starts.searchsorted(starts[:-1], "right") - 1, strips[starts[:-1]]
        )

    def subtract(self, batch: Batch, runs: Runs, moved: Lists, steps: Array) -> bool:
        """Update all residuals for a round's steps. Return False if their pages do not fit."""
        counts = moved.end - moved.begin
        places = np.arange(-(-counts.max() // _PAGES_AT_ONCE) * _PAGES_AT_ONCE)
        real = places < counts[:, None]
        variables = moved.items.take(moved.begin[:, None] + places, mode="clip")
        keys = runs.strips[:, None] * len(self._places) + batch.rows[variables][runs.problems]
        needed = keys[real[runs.problems]]
        if not self._load(needed):
            return False
        # The padding of a list reads any page, and gives it no weight.
        slots, weights = np.maximum(self._slot_of[keys], 0), np.where(real, steps[variables], 0.0)
        arguments = self._pages, self._places, batch, runs, slots, weights
        _subtract(len(slots), *arguments, cost=0.2 * len(needed) * self._pages.shape[1])
        return True

    def _load(self, keys: Array) -> bool:
        if len(keys) > len(self._pages) and len(np.unique(keys)) > len(self._pages):
            return False
        self._clock += 1
        slots = self._slot_of[keys]
        self._last_used[slots] = self._clock
        if len(missing := np.sort(keys[slots < 0])):
            missing = missing[np.diff(missing, prepend=-1) > 0]
            self._compute(missing, self._evict(len(missing)))
        return True

    def _evict(self, count: int) -> Array:
        self._filled += count
        if self._filled <= len(self._pages):
            return np.arange(self._filled - count, self._filled)
        slots = self._last_used[:-1].argpartition(count - 1)[:count]
        self._slot_of[self._key_of[slots]] = -1
        return slots

    def _compute(self, keys: Array, slots: Array) -> None:
        self._slot_of[keys], self._key_of[slots], self._last_used[slots] = slots, keys, self._clock
        n_rows, n_strips, page = len(self._places), len(self._strips.begin), self._pages.shape[1]
        bounds = keys.searchsorted(np.arange(n_strips + 1) * n_rows)
        missing = Lists(keys % n_rows, bounds[:-1], bounds[1:])
        tasks, cost = n_strips * -(-page // _FILL_COLUMNS), self._cost * len(keys) * page
        _fill(tasks, *self._operand, self._strips, missing, slots, self._pages, cost=cost)
