"""The register tile behind every product in this package."""

from typing import Any

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.simd.instruction import VECTOR_BYTES

#: The vectors in a tile. Their 12 accumulators and 3 operands fit the 16 registers of AVX2.
HEIGHT = 6
#: The lanes of a vector of float64.
WIDTH = VECTOR_BYTES // 8


@inline
def spaced(first: int, gap: int) -> Any:
    """Return 6 evenly spaced offsets."""
    return first, first + gap, first + 2 * gap, first + 3 * gap, first + 4 * gap, first + 5 * gap


@inline
def spaced_until(first: int, stop: int, gap: int) -> Any:
    """Return the offsets of 6 items that lie `gap` apart. Those from `stop` on repeat the last."""
    a0, a1, a2, a3, a4, a5 = spaced(first * gap, gap)
    last = (stop - 1) * gap
    return a0, min(a1, last), min(a2, last), min(a3, last), min(a4, last), min(a5, last)


@inline
def products(a: Array, starts: Any, a_step: int, b: Array, at: int, b_step: int, depth: int) -> Any:
    """Return 6 vectors: sums of `depth` items of `a` times as many vectors of `b`.

    The items begin at the 6 flat offsets `starts`, and the vectors at `at`.
    """
    a0, a1, a2, a3, a4, a5 = starts
    s0 = s1 = s2 = s3 = s4 = s5 = simd.full(b, 0.0)
    for k in range(depth):
        vector, i = simd.load(b, at + k * b_step), k * a_step
        s0 = simd.fma(simd.item(a, a0 + i), vector, s0)
        s1 = simd.fma(simd.item(a, a1 + i), vector, s1)
        s2 = simd.fma(simd.item(a, a2 + i), vector, s2)
        s3 = simd.fma(simd.item(a, a3 + i), vector, s3)
        s4 = simd.fma(simd.item(a, a4 + i), vector, s4)
        s5 = simd.fma(simd.item(a, a5 + i), vector, s5)
    return s0, s1, s2, s3, s4, s5


@inline
def _add_vector(sums: Array, at: int, factor: float, vector: Any) -> None:
    simd.store(sums, at, simd.fma(factor, vector, simd.load(sums, at)))


@inline
def add_tile(sums: Array, i: int, j: int, factor: float, tile: Any) -> None:
    """Add a multiple of a tile to ``sums[i:i + 6, j:]``, which must have room for all of it."""
    at = spaced(i * sums.shape[1] + j, sums.shape[1])
    _add_vector(sums, at[0], factor, tile[0])
    _add_vector(sums, at[1], factor, tile[1])
    _add_vector(sums, at[2], factor, tile[2])
    _add_vector(sums, at[3], factor, tile[3])
    _add_vector(sums, at[4], factor, tile[4])
    _add_vector(sums, at[5], factor, tile[5])


@inline
def load_centred(X: Array, at: int, origins: Array, origin: int, left: int) -> Any:
    """Return a vector of X less one of `origins`, in its type. Lanes from `left` on are zero."""
    if left >= simd.width(origins):  # Only a row's last vector need pay for a mask.
        return simd.load_like(origins, X, at) - simd.load(origins, origin)
    return simd.load_like(origins, X, at, left) - simd.load(origins, origin, left)
