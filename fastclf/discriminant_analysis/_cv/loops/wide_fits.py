"""LDA for each split and candidate, on more features than rows.

Let R be the rows less their class means. The covariance is ``R' diag(weights) R``, with `level`
over `precisions` added to its diagonal, so Woodbury's identity inverts it through the n x n matrix
``R diag(precisions) R'``. Without shrinkage, `level` is the floor: adding it to the eigenvalues is
as good as raising them to it, if all but those of zero are far above it.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.padded import padded_matrix
from fastclf._linalg.scatter_loops import GroupedRows, add_gram
from fastclf._linalg.small import add, dot
from fastclf._linalg.whitening import Whitening, new_whitening, precision, whiten
from fastclf.discriminant_analysis._cv.loops.linear_scores import (
    LinearSettings,
    Planes,
    centre,
    new_planes,
    place_origin,
    write_scores,
)
from fastclf.discriminant_analysis._cv.loops.shrinkage import ledoit_wolf_amount, standardise
from fastclf.discriminant_analysis._cv.loops.split_scatter import (
    AUTO,
    EPS,
    Split,
    Table,
    Totals,
    is_open,
    new_scatter,
    new_split,
    start_split,
)
from fastclf.discriminant_analysis._qda.loops import ZERO

_MOST_INFLATION = 1e6  # The identity ends in a subtraction, which costs further digits.
_FAR_ABOVE_FLOOR = 1e4  # Such an eigenvalue's inverse is then off by 1e-8 of the floor's.


class _Scratch(NamedTuple):
    squares: Array  #: Each class's sum of squares in each column.
    precisions: Array
    weights: Array  #: One for each class.
    gram: Array
    slab: Array
    system: Array
    whitening: Whitening
    planes: Planes


@inline
def _sum_squares(table: Table, split: Split, work: _Scratch) -> None:
    (K, d), row = split.means.shape, work.planes.row
    for k in range(K):
        squares = work.squares[k]
        for j in range(d):
            squares[j] = 0.0
        for i in range(split.train.starts[k], split.train.starts[k + 1]):
            centre(table.X, split.train.rows[i], split.means, k, row)
            for j in range(d):
                squares[j] += simd.item(row, j) ** 2


@inline
def _find_gram(table: Table, split: Split, first: int, stop: int, work: _Scratch) -> None:
    """Find the products of the rows of some classes."""
    rows, codes, starts = split.train
    first, stop = starts[first], starts[stop]
    chosen = GroupedRows(table.X, rows[first:stop], codes[first:stop])
    for i in range(len(chosen.rows)):
        for j in range(work.gram.shape[1]):
            work.gram[i, j] = 0.0
    add_gram(chosen, split.means, work.precisions, work.slab, work.gram)


@inline
def _variance(work: _Scratch, j: int, n: int) -> float:
    total = 0.0
    for k in range(len(work.squares)):
        total += work.squares[k, j]
    return total / n


@inline
def _floored(split: Split, n: int, floor: float, work: _Scratch) -> float:
    """Scale the columns as `column_factors` does. Return the level, or NaN if rounding decides."""
    for j in range(len(split.scale)):
        low = high = split.means[0, j]
        for k in range(len(split.counts)):
            low, high = min(low, split.means[k, j]), max(high, split.means[k, j])
        unit = _variance(work, j, n) or (high - low) ** 2
        if 0 < unit <= (4 * EPS * max(high, -low)) ** 2:
            return math.nan
        work.precisions[j] = 1 / unit if unit else 0.0
    return floor


@inline
def _shrunk(split: Split, n: int, amount: float, floor: float, work: _Scratch) -> float:
    """Return the level under a fixed shrinkage, or NaN if a fit might floor it."""
    trace = 0.0
    for j in range(len(split.scale)):
        work.precisions[j] = split.scale[j] ** 2
        trace += work.precisions[j] * _variance(work, j, n)
    return amount * trace / len(split.scale) if amount > 2 * floor else math.nan


@inline
def _ruled(table: Table, split: Split, n: int, floor: float, work: _Scratch) -> float:
    """Shrink each class by Ledoit and Wolf's rule. Return the level, or NaN likewise."""
    (K, d), ridge, shares = split.means.shape, work.planes.origin[0], 0.0
    for k in range(K):
        level, count = standardise(split, k, work.squares[k], work.precisions), split.counts[k]
        _find_gram(table, split, k, k + 1, work)
        products = lengths = 0.0
        for i in range(int(count)):
            lengths += work.gram[i, i] ** 2
            for j in range(i + 1, int(count)):
                products += 2 * work.gram[i, j] ** 2
        amount = ledoit_wolf_amount(count, d, level, products + lengths, lengths)
        work.weights[k] = (1 - amount) / n
        for j in range(d):
            ridge[j] = (ridge[j] if k else 0.0) + count / n * amount * level / work.precisions[j]
    for j in range(d):
        work.precisions[j] = 1 / ridge[j]
        shares += ridge[j] / (ridge[j] + _variance(work, j, n))
    return 1.0 if shares / d > 2 * floor else math.nan


@subroutine
def _whiten_system(split: Split, n: int, level: float, floored: bool, work: _Scratch) -> bool:
    """Whiten the weighted products plus `level`, and say whether the result can be trusted."""
    codes, system, whitening, trace = split.train.codes, work.system, work.whitening, 0.0
    for i in range(n):
        trace += work.gram[i, i] * work.weights[codes[i]]
    for i in range(n):
        k = codes[i]
        for j in range(i, n):
            system[i, j] = work.gram[i, j] * math.sqrt(work.weights[k] * work.weights[codes[j]])
        # A class's rows add up to 0. No right-hand side has a part along that sum, so it may be
        # given any eigenvalue.
        for j in range(i, split.train.starts[k + 1]):
            system[i, j] += trace / (n * split.counts[k])
    levels = np.empty(n)
    for i in range(n):
        levels[i] = level
    if not level > EPS * n * trace or whiten(whitening, 1.0, system, levels):
        return False
    if floored and not precision(whitening, levels) * _FAR_ABOVE_FLOOR < 1:
        return False
    return precision(whitening, whitening.variances[:n]) < _MOST_INFLATION


@subroutine
def _solve(table: Table, split: Split, n: int, level: float, work: _Scratch) -> None:
    """Multiply the offsets of the class means by the inverse covariance."""
    (K, d), (_, offsets, coef, row) = split.means.shape, work.planes
    (rows, codes, _), whitener = split.train, work.whitening.whitener
    right, solution = np.empty((K, n)), np.empty((K, n))
    for k in range(K):
        for j in range(d):
            coef[k, j] = offsets[k, j] * work.precisions[j]
    for i in range(n):
        centre(table.X, rows[i], split.means, codes[i], row)
        for k in range(K):
            right[k, i] = math.sqrt(work.weights[codes[i]]) * dot(row, 0, coef, k, d)
            solution[k, i] = 0.0
            add(solution, k * n, dot(whitener, i, right, k, i + 1), whitener[i], 0, i + 1)
    for k in range(K):
        for j in range(d):
            coef[k, j] = offsets[k, j]
    for i in range(n):
        centre(table.X, rows[i], split.means, codes[i], row)
        for k in range(K):
            add(coef, k * d, -math.sqrt(work.weights[codes[i]]) * solution[k, i], row, 0, d)
    for k in range(K):
        for j in range(d):
            coef[k, j] *= work.precisions[j] / level


@inline
def _regularise(
    table: Table, split: Split, n: int, shrinkage: float, floor: float, work: _Scratch
) -> float:
    """Set the precisions and the weights, and return the level."""
    if shrinkage == AUTO:
        return _ruled(table, split, n, floor, work)
    for k in range(len(work.weights)):
        work.weights[k] = (1 - shrinkage) / n
    if shrinkage:
        return _shrunk(split, n, shrinkage, floor, work)
    return _floored(split, n, floor, work)


@parallel
def fit_wide(task: int, table: Table, totals: Totals, settings: LinearSettings) -> None:
    """Score a range of splits, which have no totals, for the candidates of full rank."""
    split, most = new_split(table), table.most_trained
    K, d = split.means.shape
    squares = new_scatter(most), padded_matrix(most, most), new_whitening(most)
    vectors = np.empty((K, d)), np.empty(d), np.empty(K)
    work = _Scratch(*vectors, *squares[0], squares[1], squares[2], new_planes(K, d))
    for s in range(task * table.per_task, min(len(table.labelling), (task + 1) * table.per_task)):
        n = start_split(table, s, totals, split) if is_open(table, s) else 0
        if n <= K:
            continue
        _sum_squares(table, split, work)
        has_gram = False  # All fixed amounts of shrinkage share one.
        for c in range(len(table.done)):
            if table.done[c, s] or settings.ranks[c] or settings.shares[c]:
                continue
            shrinkage = settings.shrinkages[c]
            level = _regularise(table, split, n, shrinkage, settings.floors[c], work)
            if not (has_gram and shrinkage > 0):
                _find_gram(table, split, ZERO, K, work)
            has_gram = shrinkage > 0
            if _whiten_system(split, n, level, shrinkage == 0, work):
                place_origin(split, n, settings.origins[c], work.planes)
                _solve(table, split, n, level, work)
                write_scores(table, s, c, split, n, settings.priors[c], work.planes)
