"""Compiled algebra on matrices too small to repay a call to LAPACK.

Each works in place on the leading part of a C-ordered scratch matrix. Vectors are rows.
"""

import math
from typing import Any

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine

_SHORT = 12  # Below this length, adding up a vector's lanes costs more than it saves.
_MAX_SWEEPS = 30  # Of Jacobi's rotations, which converge quadratically and seldom need 10.


@inline
def dot(a: Array, i: Any, b: Array, j: Any, n: int) -> float:
    """Return the dot product of ``a[i, :n]`` and ``b[j, :n]``."""
    i, j, total = i * a.shape[1], j * b.shape[1], 0.0
    if n < _SHORT:
        for at in range(n):
            total += simd.item(a, i + at) * simd.item(b, j + at)
        return total
    sums = simd.full(a, 0.0)
    for at in range(0, n, simd.width(a)):
        sums = simd.fma(simd.load(a, i + at, n - at), simd.load(b, j + at, n - at), sums)
    return simd.total(sums)


@inline
def add(a: Array, i: Any, factor: float, b: Array, j: int, n: int) -> None:
    """Add a multiple of `n` items of `b` to `a`, from the flat positions `j` and `i`."""
    whole = n - n % simd.width(a)  # On AMD's processors a masked store is five times as slow.
    for at in range(0, whole, simd.width(a)):
        simd.store(a, i + at, simd.fma(simd.load(b, j + at), factor, simd.load(a, i + at)))
    rest = n - whole
    if rest:
        total = simd.fma(simd.load(b, j + whole, rest), factor, simd.load(a, i + whole, rest))
        simd.store(a, i + whole, total, rest)


@subroutine
def cholesky(matrix: Array, n: Any, least: float) -> bool:
    """Factorise the lower triangle, unless a pivot falls to `least` times its diagonal entry."""
    for j in range(n):
        pivot = matrix[j, j] - dot(matrix, j, matrix, j, j)
        if not pivot > least * matrix[j, j]:
            return False
        matrix[j, j] = root = math.sqrt(pivot)
        for i in range(j + 1, n):
            matrix[i, j] = (matrix[i, j] - dot(matrix, i, matrix, j, j)) / root
    return True


@subroutine
def forward(lower: Array, n: Any, vectors: Array, count: Any) -> None:
    """Multiply `count` vectors by the inverse of a Cholesky factor."""
    for i in range(n):
        for v in range(count):
            vectors[v, i] = (vectors[v, i] - dot(lower, i, vectors, v, i)) / lower[i, i]


@inline
def backward(lower: Array, n: Any, vectors: Array, count: Any) -> None:
    """Multiply `count` vectors by the transposed inverse of a Cholesky factor."""
    for i in range(n - 1, -1, -1):
        for v in range(count):
            vectors[v, i] = value = vectors[v, i] / lower[i, i]
            if i >= _SHORT:
                add(vectors, v * vectors.shape[1], -value, lower, i * lower.shape[1], i)
            else:
                for j in range(i):
                    vectors[v, j] -= value * lower[i, j]


@subroutine
def orthogonalise(vectors: Array) -> bool:
    """Rotate pairs of vectors until all are orthogonal: Jacobi's way to the singular vectors."""
    count, n = vectors.shape
    total = 0.0
    for i in range(count):
        total += dot(vectors, i, vectors, i, n)
    for _ in range(_MAX_SWEEPS):
        settled = True
        for i in range(count):
            for j in range(i):
                a, b = dot(vectors, i, vectors, i, n), dot(vectors, j, vectors, j, n)
                both = dot(vectors, i, vectors, j, n)
                if both * both > 1e-28 * a * b and min(a, b) > 1e-26 * total:
                    settled = False
                    _rotate(vectors, i, j, (b - a) / (2 * both))
        if settled:
            return True
    return False


@inline
def _rotate(vectors: Array, i: int, j: int, cotangent: float) -> None:
    """Rotate two vectors by the angle whose double has this cotangent."""
    tangent = math.copysign(1.0, cotangent) / (abs(cotangent) + math.sqrt(1 + cotangent**2))
    cosine = 1 / math.sqrt(1 + tangent**2)
    for at in range(vectors.shape[1]):
        a, b = vectors[i, at], vectors[j, at]
        vectors[i, at], vectors[j, at] = cosine * (a - tangent * b), cosine * (b + tangent * a)
