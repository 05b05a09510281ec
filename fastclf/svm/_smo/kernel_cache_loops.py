"""The compiled loops that look up, fill and read the pages of the kernel cache."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block
from fastclf._pairwise.panels import Rows
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists

FILL_COLUMNS = 128  # In one task: whole panels on every processor.
_PAGES_AT_ONCE = 8  # Summed in the pages' precision, so that one widening serves them all.


class PageRuns(NamedTuple):
    """Stretches of a batch's variables that share a problem and a strip."""

    begin: Array
    end: Array
    problems: Array
    keys: Array  #: The key of row 0's page on each one's strip.


class PageTable(NamedTuple):
    """Where the pages are. A page's key is ``strip * n_rows + row``."""

    slot_of: Array  #: By key; -1 for a page that is not held.
    last_wanted: Array  #: By key.
    places: Array  #: Each row's column in its strip.


@jit
def request_pages(
    table: PageTable, rows: Array, runs: PageRuns, moved: IndexLists, clock: int, missing: Array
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
def fill(
    task: int,
    kernel: Kernel,
    rows: Rows,
    strips: IndexLists,
    missing: IndexLists,
    slots: Array,
    pages: Array,
) -> None:
    part, strip = divmod(task, len(strips.begin))
    first = strips.begin[strip] + part * FILL_COLUMNS
    columns = strips.items[first : min(first + FILL_COLUMNS, strips.end[strip])]
    members = missing.items[missing.begin[strip] : missing.end[strip]]
    starts = np.empty(len(members), np.int64)
    for i in range(len(members)):
        starts[i] = slots[missing.begin[strip] + i] * pages.shape[1] + part * FILL_COLUMNS
    flat = pages.reshape(pages.size)
    kernel_block(kernel, rows, members, rows, columns, flat, starts)


@parallel
def subtract(
    r: int,
    pages: Array,
    table: PageTable,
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
