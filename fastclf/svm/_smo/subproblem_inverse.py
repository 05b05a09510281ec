"""The inverse of a small kernel matrix on planes such as ``sum(x) = 0``, as variables drop out.

A matrix is flat and float64, with rows of `size` items, a whole number of vectors.
"""

import math

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline


@inline
def add_multiple(
    target: Array, at: int, factor: float, source: Array, start: int, size: int
) -> None:
    """Add `factor` times ``source[start:start + size]`` to ``target[at:at + size]``."""
    for t in range(0, size, simd.width(target)):
        old = simd.load(target, at + t)
        simd.store(target, at + t, simd.fma(simd.load_like(old, source, start + t), factor, old))


@inline
def dot(matrix: Array, at: int, vector: Array) -> float:
    """Multiply the row that starts at `at` with a vector."""
    sums = simd.full(vector, 0.0)
    for t in range(0, len(vector), simd.width(vector)):
        sums = simd.fma(simd.load(matrix, at + t), simd.load(vector, t), sums)
    return simd.total(sums)


@inline
def invert(matrix: Array, n: int, size: int) -> bool:
    """Invert in place. Return False if the matrix is not positive definite."""
    for k in range(n):
        pivot = matrix[k * size + k]
        if not 0 < pivot < math.inf:
            return False
        matrix[k * size + k] = 1.0
        for t in range(k * size, (k + 1) * size, simd.width(matrix)):
            simd.store(matrix, t, simd.load(matrix, t) / pivot)
        for i in range(n):
            if i != k:
                factor, matrix[i * size + k] = matrix[i * size + k], 0.0
                add_multiple(matrix, i * size, -factor, matrix, k * size, size)
    return True


@inline
def hold_sum(matrix: Array, n: int, begin: int, end: int, work: Array) -> None:
    """Hold the sum of the variables from `begin` up to `end` fixed from now on."""
    size = len(work)
    for t in range(size):
        work[t] = 0.0
    for i in range(begin, end):
        add_multiple(work, 0, 1.0, matrix, i * size, size)
    total = 0.0
    for i in range(begin, end):
        total += work[i]
    for i in range(n):
        add_multiple(matrix, i * size, -work[i] / total, work, 0, size)


@inline
def drop(matrix: Array, n: int, size: int, k: int) -> None:
    """Hold variable k fixed from now on. Its own row is left meaningless."""
    for i in range(n):
        if i != k:
            factor = -matrix[i * size + k] / matrix[k * size + k]
            add_multiple(matrix, i * size, factor, matrix, k * size, size)
