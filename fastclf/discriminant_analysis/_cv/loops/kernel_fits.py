"""Kernel ridge regressions on subsets of one kernel matrix, one to a thread.

Each gathers ``K / ridge + I``, with its right sides as further columns, into panels: strips of
columns that are one vector wide. Cholesky's elimination then leaves the upper factor U, and solves
``U'z = b`` on the way.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.tile import HEIGHT, WIDTH, add_tile, products, spaced_until

_BLOCK = 64  # Columns that stay in the cache while all the earlier ones go by.


class KernelFits(NamedTuple):
    """Every ridge on every split. Split s uses ``rows[starts[s]:starts[s + 1]]``."""

    values: Array  #: A row for each anchor, and a column for each row of the data.
    ridges: Array
    rows: Array  #: Those to train on, and then those to predict.
    starts: Array
    train_sizes: Array
    #: For each ridge and entry of `rows`: a training row's right sides, which become its solution;
    #: a held-out row's place for its kernel values times that solution.
    sides: Array
    pivots: Array  #: The largest of each ridge and split. Infinity if one was not positive.


@inline
def _column(panels: Array, j: int) -> int:
    """Return the flat offset of a column's first entry. The others follow, `WIDTH` apart."""
    return (j & -WIDTH) * panels.shape[1] + (j & (WIDTH - 1))


@inline
def _gather(panels: Array, values: Array, train: Array, factor: float) -> None:
    """Write the upper triangle, and zeros where a tile reaches below it."""
    for first in range(0, len(train), WIDTH):
        for i in range(first + WIDTH + HEIGHT):
            simd.store(panels, _column(panels, first) + i * WIDTH, simd.full(panels, 0.0))
        for j in range(first, min(first + WIDTH, len(train))):
            row, column = simd.item(train, j) * values.shape[1], panels[j // WIDTH, :, j - first]
            for i in range(j + 1):
                column[i] = simd.item(values, row + simd.item(train, i)) * factor
            column[j] += 1.0


@inline
def _add_multiple(array: Array, at: int, factor: float, vector: Any) -> None:
    simd.store(array, at, simd.fma(factor, vector, simd.load(array, at)))


@inline
def _subtract_earlier_rows(panels: Array, top: int, stop: int, j: int) -> None:
    """Take the rows above `top` out of the next 6, in the panel that starts at column j."""
    i0, i1, i2, i3, i4, i5 = spaced_until(top, stop, 1)
    starts = (
        _column(panels, i0),
        _column(panels, i1),
        _column(panels, i2),
        _column(panels, i3),
        _column(panels, i4),
        _column(panels, i5),
    )
    tile = products(panels, starts, WIDTH, panels, _column(panels, j), WIDTH, top)
    add_tile(panels[j // WIDTH], top, 0, -1.0, tile)


@inline
def _pivot(panels: Array, top: int, i: int) -> float:
    own = _column(panels, i)
    pivot = simd.item(panels, own + i * WIDTH)
    for k in range(top, i):
        entry = simd.item(panels, own + k * WIDTH)
        pivot -= entry * entry
    return pivot


@inline
def _finish_row(panels: Array, top: int, i: int, gain: float, j: int) -> None:
    """Take the rows from `top` on out of row i, in the panel at column j, and scale it."""
    own, at = _column(panels, i), _column(panels, j)
    vector = simd.load(panels, at + i * WIDTH)
    for k in range(top, i):
        earlier = simd.load(panels, at + k * WIDTH)
        vector = simd.fma(-simd.item(panels, own + k * WIDTH), earlier, vector)
    simd.store(panels, at + i * WIDTH, vector * gain)


@inline
def _eliminate(panels: Array, gains: Array) -> float:
    """Factorise, and write the reciprocals of U's diagonal to `gains`. Return the largest pivot."""
    largest, n_columns = 0.0, len(panels) * WIDTH
    for first in range(0, n_columns, _BLOCK):
        stop = min(first + _BLOCK, n_columns)
        n_rows = min(stop, len(gains))
        for top in range(0, n_rows, HEIGHT):
            for j in range(max(first, top & -WIDTH), stop, WIDTH):
                _subtract_earlier_rows(panels, top, n_rows, j)
            for i in range(top, min(top + HEIGHT, n_rows)):
                if i >= first:
                    pivot = _pivot(panels, top, i)
                    if not pivot > 0:
                        return math.inf
                    largest, gains[i] = max(largest, pivot), 1 / math.sqrt(pivot)
                for j in range(max(first, i & -WIDTH), stop, WIDTH):
                    _finish_row(panels, top, i, simd.item(gains, i), j)
    return largest


@inline
def _substitute(
    panels: Array, gains: Array, j: int, values: Array, rows: Array, out: Array
) -> None:
    """Solve for the right sides in the panel at column j, and predict. Write a vector a row."""
    n, at = len(gains), _column(panels, j)
    for i in range(n, len(rows)):
        simd.store(out, i * WIDTH, simd.full(out, 0.0))
    for k in range(n - 1, -1, -1):
        solved = simd.load(panels, at + k * WIDTH) * simd.item(gains, k)
        simd.store(out, k * WIDTH, solved)
        own, row = _column(panels, k), simd.item(rows, k) * values.shape[1]
        for i in range(k):
            _add_multiple(panels, at + i * WIDTH, -simd.item(panels, own + i * WIDTH), solved)
        for i in range(n, len(rows)):
            _add_multiple(out, i * WIDTH, simd.item(values, row + simd.item(rows, i)), solved)


@parallel
def fit_kernel(task: int, fits: KernelFits) -> None:
    """Solve for one ridge on one split."""
    c, split = task % len(fits.ridges), task // len(fits.ridges)
    start, stop, n = fits.starts[split], fits.starts[split + 1], fits.train_sizes[split]
    rows, sides, n_sides = fits.rows[start:stop], fits.sides[c, start:stop], fits.sides.shape[2]
    right, gains = (n + WIDTH - 1) & -WIDTH, np.empty(n)  # The right sides start a panel.
    n_panels, depth = (right + n_sides + WIDTH - 1) // WIDTH, right + HEIGHT
    size, found = n_panels * depth * WIDTH, simd.scratch(len(rows) * WIDTH, gains)
    panels = simd.scratch(size, gains)[:size].reshape(n_panels, depth, WIDTH)
    _gather(panels, fits.values, rows[:n], 1 / fits.ridges[c])
    for j in range(0, n_sides, WIDTH):
        for i in range(depth):
            vector = simd.load(sides, min(i, n - 1) * n_sides + j, n_sides - j)
            simd.store(panels, _column(panels, right + j) + i * WIDTH, vector)
    fits.pivots[c, split] = pivot = _eliminate(panels, gains)
    for j in range(0, n_sides * (pivot < math.inf), WIDTH):
        _substitute(panels, gains, right + j, fits.values, rows, found)
        for i in range(len(rows)):
            simd.store(sides, i * n_sides + j, simd.load(found, i * WIDTH), n_sides - j)
