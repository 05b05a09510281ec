"""What LDA's compiled fits start from and end with, however they invert the covariance."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.small import add, dot
from fastclf.discriminant_analysis._cv.loops.held_out import or_share
from fastclf.discriminant_analysis._cv.loops.split_scatter import Split, Table


class LinearSettings(NamedTuple):
    """The candidates' parameters. In the last two, NaN stands for a class's share of a split."""

    shrinkages: Array
    floors: Array
    ranks: Array  #: The directions to use, or 0 for all, or for those that reach `shares`.
    shares: Array  #: The share of the eigenvalues' sum to reach, or 0.
    origins: Array  #: The weights of the class means in the point that scores are measured from.
    priors: Array  #: What the rule multiplies each class's likelihood by.


class Planes(NamedTuple):
    """Class k scores ``(x - origin - offsets[k] / 2) @ coef[k]``, before its prior."""

    origin: Array
    offsets: Array
    coef: Array
    row: Array  #: Scratch for ``x - origin``.


@subroutine
def new_planes(K: int, d: int) -> Planes:
    """Allocate planes for K classes."""
    return Planes(np.empty((1, d)), np.empty((K, d)), np.empty((K, d)), np.empty((1, d)))


@inline
def place_origin(split: Split, n: int, weights: Array, planes: Planes) -> None:
    """Set the origin and the offsets. A constant column's offsets are exactly 0."""
    (K, d), (origin, offsets, coef, mean) = split.means.shape, planes
    for j in range(d):
        mean[0, j] = 0.0
    for k in range(K):
        for j in range(d):
            offsets[k, j] = split.means[k, j] - split.means[0, j]
        add(mean, 0, or_share(weights[k], split.counts[k] / n), offsets, k * d, d)
    for j in range(d):
        origin[0, j] = split.means[0, j] + mean[0, j]
    for k in range(K):
        for j in range(d):
            offsets[k, j], coef[k, j] = split.means[k, j] - origin[0, j], 0.0


@inline
def centre(X: Array, row: int, points: Array, k: int, out: Array) -> None:
    """Write ``X[row] - points[k]`` at the start of `out`."""
    d = X.shape[1]
    for j in range(0, d, simd.width(X)):
        offset = simd.load(X, row * d + j, d - j) - simd.load(points, k * d + j, d - j)
        simd.store(out, j, offset, d - j)


@inline
def write_scores(
    table: Table, s: int, c: int, split: Split, n: int, priors: Array, planes: Planes
) -> None:
    """Score a split's held-out rows for candidate c."""
    (K, d), (origin, offsets, coef, row) = split.means.shape, planes
    constants = split.sums
    for k in range(K):
        prior = or_share(priors[k], split.counts[k] / n)
        constants[k, 0] = math.log(prior) - dot(offsets, k, coef, k, d) / 2
    for at in range(table.starts[s], table.starts[s + 1]):
        centre(table.X, table.test[at], origin, 0, row)
        for k in range(K):
            table.scores[c, at, k] = dot(row, 0, coef, k, d) + constants[k, 0]
    table.done[c, s] = True
