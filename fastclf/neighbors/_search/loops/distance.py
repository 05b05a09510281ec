"""The float64 distances that define every answer.

Terms are added one by one, in the order of the features. So a distance has the same bits on every
search path and processor, and for dense and sparse rows alike: ties fall the same way everywhere.
"""

import math
from typing import NamedTuple

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline

#: Those up to `COSINE` rank rows as the Euclidean distance of their embeddings does.
EUCLIDEAN, SQEUCLIDEAN, COSINE, MANHATTAN, CHEBYSHEV, HAMMING, MINKOWSKI = range(7)
#: The `p` of a cosine that first takes each row's own mean from it: the correlation distance.
CENTRED = -1.0

TINY, HUGE = 1e-140, 1e140  # Between these, a sum has lost nothing to underflow or overflow.
CLOSE = 1e-6  # Under this, one minus a cosine has lost too many digits.
_PARALLEL = 1e-31  # A squared sine that the rounding of a row's entries can explain.
_LONG = 32  # From this many features on, a vector sum that may reject a row pays for itself.


class Metric(NamedTuple):
    """A distance function."""

    kind: int
    p: float
    #: Acts on the difference of two rows: a square matrix, one row of column scales, or no rows.
    factor: Array


class RowPair(NamedTuple):
    """Two rows, by their flat offsets in two arrays. The first is float64."""

    a: Array
    i: int
    b: Array
    j: int
    length: int


@inline
def _difference(factor: Array, pair: RowPair, feature: int) -> float:
    a, i, b, j, length = pair
    if len(factor) > 1:
        total = 0.0
        for f in range(length):
            weight = simd.item(factor, feature * length + f)
            total += weight * (simd.item(a, i + f) - simd.item(b, j + f))
        return abs(total)
    difference = abs(simd.item(a, i + feature) - simd.item(b, j + feature))
    return difference * simd.item(factor, feature) if len(factor) else difference


@inline
def _norm(metric: Metric, pair: RowPair) -> float:
    """Return a norm of the difference. If its powers leave the range, rescale and try again."""
    kind, p, factor = metric
    unit = 1.0
    while True:
        total = largest = 0.0
        for feature in range(pair.length):
            term = _difference(factor, pair, feature)
            largest = max(largest, term)
            if kind == EUCLIDEAN:
                total += (term / unit) * (term / unit)
            elif kind == MINKOWSKI:
                total += (term / unit) ** p
            else:
                total += term
        if kind == CHEBYSHEV:
            return largest
        if kind == MANHATTAN:
            return total
        if TINY < total < HUGE or not 0 < largest < math.inf or unit == largest:
            return unit * (math.sqrt(total) if kind == EUCLIDEAN else total ** (1 / p))
        unit = largest


@inline
def row_mean(X: Array, at: int, length: int) -> float:
    """Return the mean of the row at a flat offset, with the same bits on every processor."""
    s0 = s1 = s2 = s3 = 0.0
    for f in range(at, at + length - 3, 4):
        s0, s1 = s0 + simd.item(X, f), s1 + simd.item(X, f + 1)
        s2, s3 = s2 + simd.item(X, f + 2), s3 + simd.item(X, f + 3)
    for f in range(at + length - length % 4, at + length):
        s0 += simd.item(X, f)
    return ((s0 + s1) + (s2 + s3)) / length


@inline
def origin_of(metric: Metric, X: Array, at: int, length: int) -> float:
    """Return what a cosine takes from each value of the row at a flat offset."""
    return row_mean(X, at, length) if metric.p == CENTRED else 0.0


@inline
def _squared_rejection(
    pair: RowPair, origins: tuple, scale_a: float, scale_b: float, ratio: float, bb: float
) -> float:
    """Return the squared length of the part of `a` across `b`. `ratio` times `b` is the rest."""
    a, i, b, j, length = pair
    rr = rb = 0.0
    for f in range(length):
        z = (simd.item(b, j + f) - origins[1]) * scale_b
        rest = (simd.item(a, i + f) - origins[0]) * scale_a - ratio * z
        rr, rb = rr + rest * rest, rb + rest * z
    return rr - rb * rb / bb  # The last term takes out the error in `ratio`.


@inline
def _cosine(metric: Metric, pair: RowPair) -> float:
    a, i, b, j, length = pair
    origins = origin_of(metric, a, i, length), origin_of(metric, b, j, length)
    scale_a = scale_b = 1.0
    for _ in range(4):
        ab = aa = bb = 0.0
        for f in range(length):
            x = (simd.item(a, i + f) - origins[0]) * scale_a
            z = (simd.item(b, j + f) - origins[1]) * scale_b
            ab, aa, bb = ab + x * z, aa + x * x, bb + z * z
        if TINY < aa < HUGE and TINY < bb < HUGE:
            cosine = ab / math.sqrt(aa * bb)
            if 1 - cosine > CLOSE:
                return min(1 - cosine, 2.0)
            sine_squared = _squared_rejection(pair, origins, scale_a, scale_b, ab / bb, bb) / aa
            return sine_squared / (1 + cosine) if sine_squared > _PARALLEL else 0.0
        scale_a *= 2.0**300 if aa <= TINY else 2.0**-300 if aa >= HUGE else 1.0
        scale_b *= 2.0**300 if bb <= TINY else 2.0**-300 if bb >= HUGE else 1.0
    return 1.0  # A row of zeros has no direction.


@inline
def _surely_beyond(pair: RowPair, square: float) -> bool:
    a, i, b, j, length = pair
    sums, width = simd.full(a, 0.0), simd.width(a)
    whole = length - length % width
    for f in range(0, whole, width):
        difference = simd.load(a, i + f) - simd.load_like(sums, b, j + f)
        sums = simd.fma(difference, difference, sums)
    left = length - whole
    rest = simd.load(a, i + whole, left) - simd.load_like(sums, b, j + whole, left)
    total = simd.total(simd.fma(rest, rest, sums))
    return bool(square * (1 + 1e-8) + TINY < total < HUGE)


@inline
def _cosine_surely_beyond(pair: RowPair, bound: float) -> bool:
    a, i, b, j, length = pair
    ab = aa = bb = simd.full(a, 0.0)
    for f in range(0, length, simd.width(a)):
        x, z = simd.load(a, i + f, length - f), simd.load_like(a, b, j + f, length - f)
        ab, aa, bb = simd.fma(x, z, ab), simd.fma(x, x, aa), simd.fma(z, z, bb)
    ours, theirs = simd.total(aa), simd.total(bb)
    in_range = min(ours, theirs) > TINY and max(ours, theirs) < HUGE
    return bool(in_range and 1 - simd.total(ab) / math.sqrt(ours * theirs) > bound + 1e-8)


@inline
def _plain_norm(kind: int, pair: RowPair) -> float:
    """Return a norm with no factor or power. A maximum or a count may be taken in any order."""
    a, i, b, j, length = pair
    if kind == MANHATTAN:
        total = 0.0
        for f in range(length):
            total += abs(simd.item(a, i + f) - simd.item(b, j + f))
        return total
    lanes = simd.full(a, 0.0)
    for f in range(0, length, simd.width(a)):
        gap = abs(simd.load(a, i + f, length - f) - simd.load_like(a, b, j + f, length - f))
        lanes = (
            simd.where(gap > 0.0, lanes + 1.0, lanes)
            if kind == HAMMING
            else simd.maximum(lanes, gap)
        )
    return float(simd.total(lanes) / length if kind == HAMMING else simd.largest(lanes))


@inline
def distance(metric: Metric, pair: RowPair, bound: float) -> float:
    """Return the distance of two rows. If it is clearly above `bound`, the result may be inf."""
    if metric.kind == COSINE:
        quick = pair.length >= _LONG and bound < 2 and metric.p != CENTRED
        return math.inf if quick and _cosine_surely_beyond(pair, bound) else _cosine(metric, pair)
    if metric.kind <= SQEUCLIDEAN and len(metric.factor) == 0:
        squared = metric.kind == SQEUCLIDEAN
        if pair.length >= _LONG and _surely_beyond(pair, bound if squared else bound * bound):
            return math.inf
        total = 0.0
        for f in range(pair.length):
            difference = simd.item(pair.a, pair.i + f) - simd.item(pair.b, pair.j + f)
            total += difference * difference
        if squared:
            return total
        if TINY < total < HUGE:
            return math.sqrt(total)
    elif metric.kind < MINKOWSKI and len(metric.factor) == 0:
        return _plain_norm(metric.kind, pair)
    return _norm(metric, pair)
