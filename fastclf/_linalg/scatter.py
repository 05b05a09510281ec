"""Counts, means and scatter of groups of rows: all that LDA and PCA need to know about the data.

The statistics of two chunks merge exactly, so a model can be fitted in pieces.

A *spread* stands for a d x d scatter matrix. It is either that matrix or, while they take less
room, fewer than d rows R for which R'R is the matrix. Its shape tells which.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.simd import MAX_WIDTH
from fastclf._linalg.blas import serial_blas
from fastclf._linalg.centred import CentredCsr, centred_products
from fastclf._linalg.products import frozen_floats
from fastclf._linalg.scatter_loops import (
    BAND,
    SLAB,
    GroupedRows,
    add_products,
    gather_triangles,
    pack,
    sum_offsets,
    summarise_part,
)
from fastclf._linalg.tile import HEIGHT

_MAX_PARTS, _PART_ITEMS = 64, 1 << 16  # Of the sums for the means: 30 microseconds or more each.
_BLOCK_ITEMS = 1 << 19  # Centred values that wait in the last-level cache.
_MIN_TASKS = 16
_NARROW = 200  # A slab and a scatter matrix of so many columns fit in a core's own cache.
_TRANSPOSED = 1024  # Up to so many columns in Fortran's order are transposed a slab at a time.
_MANY_ROWS, _SAMPLING_STEP = 4000, 31
# A sparse product does density**2 of the tile's multiply-adds, each about 25 times as slowly.
_TILED_DENSITY = 0.2
#: A sum of squares that subtraction cuts below this share has lost too many digits.
LEAST_KEPT = 1e-2


class Scatter(NamedTuple):
    """The statistics of some rows. A group with no rows has a mean of zero."""

    counts: Array
    means: Array
    spread: Array  #: The scatter of all rows about their own group's mean.


def is_rows(spread: Array) -> bool:
    """Say whether a spread is held as rows."""
    return bool(spread.shape[0] < spread.shape[1])


def as_matrix(spread: Array) -> Array:
    """Return the scatter matrix that a spread stands for."""
    return spread.T @ spread if is_rows(spread) else spread


def diagonal(spread: Array) -> Array:
    """Return each column's sum of squares."""
    return np.einsum("ij,ij->j", spread, spread) if is_rows(spread) else spread.diagonal()


def check_squares(squares: Array) -> None:
    """Refuse data whose sums of squares are past the range of float64."""
    if not np.isfinite(squares).all():
        raise ValueError("The variance of X overflows float64. Scale the features.")


def grouped_rows(X: Array, codes: Array, rows: Array | None = None) -> GroupedRows:
    """Expose some dense rows, or all, to compiled code. float32 is read as it is."""
    by_column = rows is None and X.flags.f_contiguous and X.shape[1] <= min(len(X), _TRANSPOSED)
    X = frozen_floats(X.T).T if by_column else frozen_floats(X)
    return GroupedRows(X, frozen([] if rows is None else rows, np.intp), frozen(codes, np.intp))


def _as_stored(chosen: GroupedRows) -> tuple[GroupedRows, bool]:
    """Give the loops a table in Fortran's order as its transpose, and say so."""
    by_column = not chosen.X.flags.c_contiguous
    return chosen._replace(X=chosen.X.T) if by_column else chosen, by_column


def summarise(X: Array, codes: Array, n_groups: int, rows: Array | None = None) -> Scatter:
    """Return the statistics of dense rows, or of the chosen `rows`, of which there may be none.

    `codes` gives each of those rows' group, from 0 to `n_groups` - 1.
    """
    chosen, n, d = grouped_rows(X, codes, rows), len(codes), X.shape[1]
    sizes = [n] if n_groups == 1 else np.bincount(chosen.codes, minlength=n_groups)
    counts = np.array(sizes, np.float64)
    if n == 0:
        return Scatter(counts, np.zeros((n_groups, d)), np.empty((0, d)))
    long = n > max(_MANY_ROWS, 256 * n_groups, 50 * d)
    if d <= _NARROW and long and (found := _in_one_pass(chosen, counts)):
        return found
    means = group_means(chosen, counts)
    if n < d:
        centres = means[chosen.codes]
        return Scatter(counts, means, np.subtract(X if rows is None else X[rows], centres, centres))
    return Scatter(counts, means, scatter_about(chosen, means, np.empty((d, d))))


def summarise_ungrouped(X: Matrix) -> Scatter:
    """Return the statistics of dense or CSR rows, as one group."""
    n, d = X.shape
    if not sparse.issparse(X) or n < d:
        return summarise(X.toarray() if sparse.issparse(X) else X, np.zeros(n, np.int64), 1)
    if X.nnz > _TILED_DENSITY * n * d and (n >= 8 * d or n <= 1024):
        step = max(d, min(max(n // 8, 1024), 2 * _BLOCK_ITEMS // d))
        blocks = (X[first : first + step].toarray() for first in range(0, n, step))
        with serial_blas():
            return functools.reduce(merge, map(summarise_ungrouped, blocks))
    centred = CentredCsr(X)
    return Scatter(np.array([float(n)]), centred.mean[None], centred.scatter())


def column_means(X: Array) -> Array:
    """Return the mean of dense rows."""
    return group_means(grouped_rows(X, np.zeros(len(X), np.intp)), np.array([len(X)]))[0]


def summarise_along(X: Matrix, origin: Array, axes: Array) -> Scatter:
    """Return the statistics of the rows' coordinates along some axes, as one group."""
    with serial_blas():
        return functools.reduce(merge, map(summarise_ungrouped, centred_products(X, origin, axes)))


def group_means(chosen: GroupedRows, counts: Array) -> Array:
    """Return the mean of each group, given how many of the rows it has."""
    (X, rows, codes), n, d = chosen, len(chosen.codes), chosen.X.shape[1]
    # Measured from one of the group's own rows, a constant column has a scatter of exactly zero.
    members = np.zeros(len(counts), np.intp)
    listed = n if len(counts) > 1 else 1
    members[codes[:listed]] = rows[:listed] if len(rows) else np.arange(listed)
    origins = frozen(X[members] * (counts > 0)[:, None])
    n_parts = min(_MAX_PARTS, 1 + n * d // _PART_ITEMS, 1 + n // (64 * len(counts)))
    sums = np.zeros((n_parts, len(counts), _padded(d)))
    sum_offsets(n_parts, *_as_stored(chosen), origins, sums, cost=0.5 * n * d)
    return origins + sums.sum(axis=0)[:, :d] / np.maximum(counts, 1)[:, None]


def _in_one_pass(chosen: GroupedRows, counts: Array) -> Scatter | None:
    """Sum about the means of a sample, and then move to the true ones, unless that cancels."""
    (X, rows, codes), n, d = chosen, len(chosen.codes), chosen.X.shape[1]
    picked = rows[::_SAMPLING_STEP] if len(rows) else slice(None, None, _SAMPLING_STEP)
    sample = grouped_rows(X[picked], codes[::_SAMPLING_STEP])
    sizes = np.bincount(sample.codes, minlength=len(counts))
    if counts[sizes == 0].any():
        return None
    origins, stride = frozen(group_means(sample, sizes)), _padded(d)
    n_parts = min(_MAX_PARTS, n // (12 * max(2 * SLAB, len(counts))))
    offsets = np.zeros((n_parts, len(counts), stride))
    sums = aligned(n_parts * (d + HEIGHT) * stride).reshape(n_parts, -1, stride)
    cost = n * (d + 30) ** 2 / 40
    summarise_part(n_parts, *_as_stored(chosen), origins, offsets, sums, cost=cost)
    gather_triangles(sums, about_origins := np.empty((d, d)))
    shifts = offsets.sum(axis=0)[:, :d] / np.maximum(counts, 1)[:, None]
    links = shifts * np.sqrt(counts)[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        spread = about_origins - links.T @ links
        is_kept = spread.diagonal() >= about_origins.diagonal() / 2
    return Scatter(counts, origins + shifts, spread) if is_kept.all() else None


def _padded(d: int) -> int:
    return -(-d // MAX_WIDTH) * MAX_WIDTH


def scatter_about(chosen: GroupedRows, means: Array, out: Array) -> Array:
    """Write the scatter of the rows about their groups' means to `out`, and return it."""
    n, d, means = len(chosen.codes), chosen.X.shape[1], frozen(means)
    n_bands, stride = -(-d // BAND), _padded(d)
    n_slabs = min(-(-n // SLAB), max(2, _BLOCK_ITEMS // (SLAB * stride)))
    n_parts = min(n_slabs, -(-_MIN_TASKS // n_bands))
    slabs = aligned(n_slabs * SLAB * stride).reshape(n_slabs, -1)
    sums = aligned(n_parts * (d + HEIGHT) * stride).reshape(n_parts, -1, stride)
    for first in range(0, n, n_slabs * SLAB):
        count = min(n - first, n_slabs * SLAB)
        pack(-(-count // SLAB), *_as_stored(chosen), first, means, slabs, cost=count * d)
        add_products(n_parts * n_bands, slabs, count, d, sums, cost=count * d * stride / 60)
    gather_triangles(sums, out)
    return out


def add_spreads(*spreads: Array) -> Array:
    """Return the spread of the sum of the scatter matrices."""
    rows = np.vstack([spreads[0][:0], *filter(is_rows, spreads)])
    matrices = [spread for spread in spreads if not is_rows(spread)]
    if is_rows(rows) and not matrices:
        return rows
    total = rows.T @ rows
    for matrix in matrices:
        total += matrix
    return total


def merge(a: Scatter, b: Scatter) -> Scatter:
    """Return the statistics of the rows of both, by Chan's update."""
    counts = a.counts + b.counts
    share = b.counts / np.maximum(counts, 1)
    gaps, weights = b.means - a.means, a.counts * share
    links = (gaps * np.sqrt(weights)[:, None])[weights > 0]
    between = links if is_rows(links) else links.T @ links
    return Scatter(
        counts, a.means + gaps * share[:, None], add_spreads(a.spread, b.spread, between)
    )


def subtract(whole: Scatter, part: Scatter) -> Scatter | None:
    """Undo `merge`, or return None if too much would cancel. No group may be left empty.

    The spread of `whole` must be a matrix.
    """
    counts = whole.counts - part.counts
    gaps = (whole.means - part.means) * (part.counts > 0)[:, None]
    links = gaps * np.sqrt(whole.counts * part.counts / counts)[:, None]
    spread = whole.spread - as_matrix(part.spread) - links.T @ links
    if (spread.diagonal() < LEAST_KEPT * whole.spread.diagonal()).any():
        return None
    return Scatter(counts, whole.means + gaps * (part.counts / counts)[:, None], spread)
