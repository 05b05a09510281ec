"""The shrinkage rules of `_covariance`, for a split that sees scaled columns."""

import math

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf.discriminant_analysis._cv.loops.split_scatter import EPS, Split, Table


@inline
def shrink_by(
    table: Table, amount: float, scatter: Array, n: float, scale: Array, ridge: Array
) -> float:
    """Write the ridge for a fixed `shrinkage`, and return the weight of the scatter."""
    d, trace = len(scale), 0.0
    for j in range(d):
        trace += scatter[j, j] * scale[j] ** 2
    for j in range(d):
        ridge[j] = amount * trace / (n * table.n_features * scale[j] ** 2)
    return (1 - amount) / n


@inline
def standardise(split: Split, k: int, squares: Array, precisions: Array) -> float:
    """Write the reciprocals of a class's variances, taking those of constant columns as 1.

    Return the share of the columns that vary, or NaN if rounding decides that for one.
    """
    n, n_varying = split.counts[k], 0.0
    for j in range(len(split.scale)):
        if squares[j] == 0:
            precisions[j] = split.scale[j] ** 2
        else:
            precisions[j] = n / squares[j]
            n_varying += 1 if squares[j] / n > (2 * n * EPS * split.means[k, j]) ** 2 else math.nan
    return n_varying / len(split.scale)


@inline
def ledoit_wolf_amount(n: float, d: int, level: float, products: float, lengths: float) -> float:
    """Apply the rule, given sums of squares of standardised rows' products and squared lengths."""
    size = products / n**2
    noise, distance = (lengths / n - size) / n, size - d * level**2
    return min(noise / distance, 1.0) if d > 1 and noise > 0 and distance > 0 else 0.0


@subroutine
def shrink_by_rule(table: Table, split: Split, k: int, scatter: Array, ridge: Array) -> float:
    """Write a class's ridge under Ledoit and Wolf's rule, and return the weight of its scatter."""
    X, d, products, lengths = table.X, len(ridge), 0.0, 0.0
    precisions = ridge  # It serves as scratch until the end.
    for j in range(d):
        precisions[j] = scatter[j, j]
    level = standardise(split, k, precisions, precisions)
    for i in range(d):
        row = 0.0
        for j in range(i + 1, d):
            row += scatter[i, j] ** 2 * precisions[j]
        products += (2 * row + scatter[i, i] ** 2 * precisions[i]) * precisions[i]
    for at in range(split.train.starts[k], split.train.starts[k + 1]):
        squares, start = simd.full(X, 0.0), split.train.rows[at] * d
        for j in range(0, d, simd.width(X)):
            offset = simd.load(X, start + j, d - j) - simd.load(split.means, k * d + j, d - j)
            squares = simd.fma(offset * simd.load(precisions, j, d - j), offset, squares)
        lengths += simd.total(squares) ** 2
    amount = ledoit_wolf_amount(split.counts[k], d, level, products, lengths)
    for j in range(d):
        ridge[j] = amount * level / precisions[j]
    return (1 - amount) / split.counts[k]
