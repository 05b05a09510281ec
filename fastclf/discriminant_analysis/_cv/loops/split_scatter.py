"""One split's class counts, means and scatter, on one thread.

They are in the table's own units. A split's scaling acts only on what is added to the diagonal.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.padded import add_upper, clear, padded_matrix
from fastclf._linalg.scatter import LEAST_KEPT
from fastclf._linalg.scatter_loops import SLAB, GroupedRows, add_offsets, add_scatter, find_means
from fastclf._linalg.small import add

#: The `shrinkage` that stands for "auto".
AUTO = -1.0
EPS = np.finfo(np.float64).eps


class Table(NamedTuple):
    """A `FitGroup` as compiled code reads it, and where its scores go."""

    X: Array
    n_features: int  #: More than `X` has, if that holds coordinates in the span of the rows.
    labels: Array  #: A row of class codes for each permutation.
    labelling: Array  #: Each split's row of `labels`.
    test: Array
    starts: Array
    train: Array  #: Empty if each split trains on the rows that it does not hold out.
    train_starts: Array
    scales: Array  #: A row for each split, or one for all.
    most_trained: int  #: The most rows that a split trains on.
    most_held: int
    per_task: int
    scores: Array  #: By candidate, entry of `test` and class.
    done: Array  #: By candidate and split.


class Totals(NamedTuple):
    """The statistics of all rows. If there are no `scatters`, nothing is found by subtraction."""

    counts: Array  #: Empty if the labels are permuted.
    means: Array  #: The points that each class's scatter is about.
    scatters: Array  #: One for each class, or their sum.


class ByClass(NamedTuple):
    """Rows in the order of their classes."""

    rows: Array
    codes: Array
    starts: Array


class Split(NamedTuple):
    """Scratch for the split in hand."""

    train: ByClass  #: Listed only when it is needed: until then, its `starts` end in 0.
    held: ByClass
    unsorted: Array
    counts: Array
    means: Array
    sums: Array
    scale: Array


@subroutine
def _by_class(n_rows: int, n_classes: int) -> ByClass:
    starts = np.empty(n_classes + 1, np.intp)
    return ByClass(np.empty(n_rows, np.intp), np.empty(n_rows, np.intp), starts)


@subroutine
def new_split(table: Table) -> Split:
    """Allocate scratch for any of the table's splits."""
    n, K, d = max(table.most_trained, table.most_held), table.scores.shape[2], table.X.shape[1]
    unsorted = np.empty(n if len(table.train) else len(table.X), np.intp)
    means, sums = np.empty((K, d)), np.empty((K, simd.padded(d)))
    return Split(_by_class(n, K), _by_class(n, K), unsorted, np.empty(K), means, sums, np.empty(d))


@subroutine
def new_scatter(d: int) -> tuple[Array, Array]:
    """Allocate a padded scatter matrix, and the slab through which rows are added to it."""
    scatter = padded_matrix(d, d)
    return scatter, simd.scratch(SLAB * simd.padded(d), scatter)


@inline
def is_open(table: Table, s: int) -> bool:
    """Say whether some candidate still lacks a split's scores."""
    n_done = 0
    for c in range(len(table.done)):
        n_done += table.done[c, s]
    return n_done < len(table.done)


@subroutine
def _sort(rows: Array, n: int, labels: Array, out: ByClass) -> None:
    starts = out.starts
    for k in range(len(starts)):
        starts[k] = 0
    for i in range(n):
        starts[simd.item(labels, simd.item(rows, i)) + 1] += 1
    total = 0
    for k in range(1, len(starts)):  # Each class's cursor ends where the next class starts.
        starts[k], total = total, total + starts[k]
    for i in range(n):
        k = simd.item(labels, simd.item(rows, i))
        at = starts[k + 1]
        out.rows[at], out.codes[at], starts[k + 1] = rows[i], k, at + 1


@inline
def _add_classes(
    X: Array, listed: ByClass, classes: Any, means: Array, factor: Any, out: tuple[Array, Array]
) -> None:
    first, stop = listed.starts[classes[0]], listed.starts[classes[1]]
    chosen = GroupedRows(X, listed.rows[first:stop], listed.codes[first:stop])
    add_scatter(chosen, means, factor, out[1], out[0])


@subroutine
def list_training_rows(table: Table, s: int, split: Split) -> None:
    """List the training rows, and take the counts and means from them, unless that is done."""
    if split.train.starts[-1]:
        return
    rows, n = split.unsorted, 0
    if len(table.train):
        for at in range(table.train_starts[s], table.train_starts[s + 1]):
            rows[n], n = table.train[at], n + 1
    else:
        for i in range(len(rows)):
            rows[i] = 1
        for at in range(table.starts[s], table.starts[s + 1]):
            rows[table.test[at]] = 0
        for i in range(len(rows)):
            rows[n], n = i, n + rows[i]
    _sort(rows, n, table.labels[table.labelling[s]], split.train)
    chosen = GroupedRows(table.X, split.train.rows[:n], split.train.codes[:n])
    find_means(chosen, split.counts, split.means, split.sums)


@inline
def start_split(table: Table, s: int, totals: Totals, split: Split) -> int:
    """Find a split's scale, counts and means. Return how many rows it trains on."""
    (K, d), p = split.means.shape, table.starts[s + 1] - table.starts[s]
    split.train.starts[-1] = 0
    for j in range(d):
        split.scale[j] = table.scales[min(s, len(table.scales) - 1), j]
    if len(totals.scatters):
        for i in range(p):
            split.unsorted[i] = table.test[table.starts[s] + i]
        _sort(split.unsorted, p, table.labels[table.labelling[s]], split.held)
    if not len(totals.counts):
        list_training_rows(table, s, split)
        return int(split.train.starts[-1])
    clear(split.sums)
    held = GroupedRows(table.X, split.held.rows, split.held.codes)
    add_offsets(held, 0, p, totals.means, split.sums)
    for k in range(K):
        split.counts[k] = count = totals.counts[k] - split.held.starts[k + 1] + split.held.starts[k]
        for j in range(d):
            split.means[k, j] = totals.means[k, j] - split.sums[k, j] / count
    return len(table.X) - p


@inline
def _recentre(totals: Totals, split: Split, k: int, scatter: Array) -> None:
    """Move class k's part of a scatter from the totals' mean to the split's."""
    gap, d, moved = split.sums, len(split.scale), False
    for j in range(d):
        gap[0, j] = split.means[k, j] - totals.means[k, j]
        moved |= gap[0, j] != 0
    for i in range(d if moved else 0):
        j = i // simd.width(gap) * simd.width(gap)
        add(scatter, i * scatter.shape[1] + j, -split.counts[k] * gap[0, i], gap, j, d - j)


@subroutine
def find_scatter(
    table: Table, s: int, totals: Totals, split: Split, k: int, out: tuple[Array, Array]
) -> None:
    """Write the upper triangle of class k's scatter or, if k is past the last class, of all."""
    scatter, (K, d) = out[0], split.means.shape
    first, stop = (k, k + 1) if k < K else (0, K)
    if len(totals.scatters):
        whole, kept = totals.scatters[first], True
        add_upper(scatter, 0.0, 1.0, whole, d)
        _add_classes(table.X, split.held, (first, stop), totals.means, -1.0, out)
        for each in range(first, stop):
            _recentre(totals, split, each, scatter)
        for j in range(d):
            kept &= scatter[j, j] >= LEAST_KEPT * whole[j, j]
        if kept:
            return
    list_training_rows(table, s, split)
    clear(scatter)
    _add_classes(table.X, split.train, (first, stop), split.means, 1.0, out)
