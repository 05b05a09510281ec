"""Compiled loops that fit one class to a thread, and that measure rows against every class.

A whitener is *packed* as one panel for each vector's width of its rows, transposed, and only as
deep as the triangle is there.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import padded_matrix
from fastclf._linalg.scatter_loops import SLAB, GroupedRows, add_scatter, find_means
from fastclf._linalg.tile import HEIGHT, load_centred, products, spaced
from fastclf._linalg.whitening import MOST_INFLATION, new_whitening, precision, whiten

#: A literal would compile the function that it is passed to once more.
ZERO: Any = np.intp(0)
#: The whitened coordinates that are added to a distance between two tests of it.
STAGE = 64
_LEAD = 0.01  # A deviance is given up only this far past the least, so it never looks like a tie.


@parallel
def summarise_classes(
    task: int, classes: Array, ordered: GroupedRows, starts: Array, means: Array, scatters: Array
) -> None:
    """Find one class's mean and scatter. `ordered` has the rows by class, and codes of zero."""
    k, d = classes[task], means.shape[1]
    rows = ordered.rows[starts[k] : starts[k + 1]]
    chosen, sums = GroupedRows(ordered.X, rows, ordered.codes[: len(rows)]), padded_matrix(d, d)
    find_means(chosen, np.empty(1), means[k : k + 1], np.empty((1, simd.padded(d))))
    add_scatter(chosen, means[k : k + 1], 1.0, simd.scratch(SLAB * simd.padded(d), means), sums)
    for i in range(d):
        for j in range(i, d):
            scatters[k, i, j] = scatters[k, j, i] = sums[i, j]


@parallel
def whiten_classes(k: int, matrices: Array, weights: Array, ridges: Array, done: Array) -> None:
    """Replace one class's scatter with the whitener of its covariance, if that is accurate."""
    d = ridges.shape[1]
    whitening = new_whitening(d)
    if whiten(whitening, weights[k], matrices[k], ridges[k]):
        return
    if precision(whitening, whitening.variances) < MOST_INFLATION:
        whitener = whitening.whitener
        done[k] = True
        for i in range(d):
            for j in range(0, d, simd.width(whitener)):
                entries = simd.load(whitener, i * whitener.shape[1] + j)
                simd.store(matrices, (k * d + i) * d + j, entries, d - j)


@inline
def panel_start(panels: Array, row: int) -> int:
    """Return where the panel for the rows from `row` on starts in a packed whitener."""
    return row * (row + simd.width(panels)) // 2


@inline
def pack_whitener(whitener: Array, d: int, panels: Array) -> None:
    """Pack a whitener over zeros, or over another one of its size."""
    width = simd.width(panels)
    for top in range(0, d, width):
        for j in range(min(top + width, d)):
            at = panel_start(panels, top) + j * width - top
            for i in range(max(top, j), min(top + width, d)):
                panels[at + i] = simd.item(whitener, i * whitener.shape[1] + j)


@parallel
def pack_whiteners(k: int, whiteners: Array, panels: Array) -> None:
    """Pack one class's whitener."""
    pack_whitener(whiteners[k], whiteners.shape[1], panels[k])


class Queries(NamedTuple):
    """Rows whose squared distances from a class are being added up."""

    X: Array
    rows: Array  #: The rows of `X`, of which only the first so many may be in play.
    totals: Array  #: One for each of `rows`.
    centred: Array  #: Padded scratch for a tile's rows.


@subroutine
def add_distances(
    queries: Queries, count: int, mean: Array, panels: Array, first: int, stop: int
) -> None:
    """Add the squares of the whitened coordinates `first` to `stop`, for `count` rows."""
    X, rows, totals, centred = queries
    d, width, stride = X.shape[1], simd.width(panels), centred.shape[1]
    for top in range(0, count, HEIGHT):
        height = min(HEIGHT, count - top)
        for i in range(height):
            row = simd.item(rows, top + i) * d
            for j in range(0, stop, width):
                simd.store(centred, i * stride + j, load_centred(X, row + j, mean, j, d - j))
        s0 = s1 = s2 = s3 = s4 = s5 = simd.full(panels, 0.0)
        for j in range(first, stop, width):
            at, depth = panel_start(panels, j), min(j + width, d)
            z0, z1, z2, z3, z4, z5 = products(
                centred, spaced(0, stride), 1, panels, at, width, depth
            )
            s0, s1, s2 = simd.fma(z0, z0, s0), simd.fma(z1, z1, s1), simd.fma(z2, z2, s2)
            s3, s4, s5 = simd.fma(z3, z3, s3), simd.fma(z4, z4, s4), simd.fma(z5, z5, s5)
        upper = simd.total(s0), simd.total(s1), simd.total(s2)
        sums = (*upper, simd.total(s3), simd.total(s4), simd.total(s5))
        for i in range(height):
            totals[top + i] += sums[i]


class PackedClasses(NamedTuple):
    """A row's *deviance* in a class, -2 times its score, is `offsets` plus its squared distance."""

    means: Array
    panels: Array
    offsets: Array


class _Block(NamedTuple):
    first: int  #: Its first row.
    deviances: Array  #: By class and row. They only grow, as coordinates are added.
    limits: Array  #: A row's deviance is given up once it is past this.
    queries: Queries


@subroutine
def _advance(
    classes: PackedClasses, block: _Block, k: int, count: int, first: int, stop: int
) -> None:
    """Add coordinates for the `count` rows in `block.queries`, while they are within the limits."""
    _, rows, totals, _ = block.queries
    deviances = block.deviances[k]
    for i in range(count):
        totals[i] = deviances[rows[i] - block.first]
    for stage in range(first, stop, STAGE):
        end, kept = min(stage + STAGE, stop), 0
        for i in range(count):
            rows[kept], totals[kept] = rows[i], totals[i]
            kept += not totals[i] > block.limits[rows[i] - block.first]
        count = kept
        add_distances(block.queries, count, classes.means[k], classes.panels[k], stage, end)
        for i in range(count):  # Overflow can give NaN.
            deviances[rows[i] - block.first] = math.inf if math.isnan(totals[i]) else totals[i]


@inline
def _guess(block: _Block, offsets: Array, stretch: float, guesses: Array) -> None:
    """Find each row's class of least deviance, were the distances so many times as long."""
    for i in range(len(guesses)):
        least, guesses[i] = math.inf, 0
        for k in range(len(offsets)):
            deviance = offsets[k] + stretch * (block.deviances[k, i] - offsets[k])
            if deviance < least:
                least, guesses[i] = deviance, k


@inline
def _finish(
    classes: PackedClasses, block: _Block, head: int, guesses: Array, guessed: bool
) -> None:
    """Go on from the coordinate `head`, in each row's guessed class or else in all the others."""
    for k in range(len(classes.offsets)):
        count = 0
        for i in range(len(guesses)):
            block.queries.rows[count] = block.first + i
            count += (guesses[i] == k) == guessed
        _advance(classes, block, k, count, head, classes.means.shape[1])
        for i in range(len(guesses)):
            if (guesses[i] == k) == guessed:
                block.limits[i] = min(block.limits[i], block.deviances[k, i] + _LEAD)


@parallel
def score_rows(
    task: int, X: Array, size: int, classes: PackedClasses, head: int, out: Array
) -> None:
    """Write a block of rows' scores. Past the coordinate `head`, give up those that cannot win.

    The first j coordinates cost j^2 / 2 multiply-adds, and hold about j / d of a distance. So a few
    of them suggest the winner, and a class twice as far as that is out at a quarter of its cost.
    Its score is then too high, but clearly under the best, which is the same to the bit.
    """
    first, (K, d) = task * size, classes.means.shape
    n = min(size, len(X) - first)
    queries = Queries(X, np.empty(n, np.intp), np.empty(n), padded_matrix(ZERO, d))
    block, guesses = _Block(first, np.empty((K, n)), np.empty(n), queries), np.empty(n, np.intp)
    for k in range(K):
        for i in range(n):
            queries.rows[i], block.limits[i] = first + i, math.inf
            block.deviances[k, i] = classes.offsets[k]
        _advance(classes, block, k, n, ZERO, head)
    if head < d:
        _guess(block, classes.offsets, d / head, guesses)
        for guessed in (True, False):
            _finish(classes, block, head, guesses, guessed)
    for i in range(n):
        for k in range(K):
            out[first + i, k] = -0.5 * block.deviances[k, i]
