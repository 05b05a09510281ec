"""LDA's `rank`: project the whitened class means on their leading axes."""

import math

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.small import add, dot, orthogonalise

#: Eigenvalues, or shares of them, that are closer than this are ordered by rounding.
LEAST_GAP = 1e-6


@inline
def _find_axes(centroids: Array, counts: Array, n: int, axes: Array, eigenvalues: Array) -> bool:
    """Find the axes of the class means. Each one's squared length is its eigenvalue."""
    K, d = axes.shape
    for a in range(d):
        mean = 0.0
        for k in range(K):
            mean += counts[k] / n * centroids[k, a]
        for k in range(K):
            axes[k, a] = (centroids[k, a] - mean) * math.sqrt(counts[k] / n)
    settled = orthogonalise(axes)
    for k in range(K):
        eigenvalues[k] = dot(axes, k, axes, k, d)
    return settled


@inline
def _cutoff(eigenvalues: Array, rank: int, share: float) -> float:
    """Return the least eigenvalue in use, or zero if rounding could change which those are."""
    total = 0.0
    for value in eigenvalues:
        total += value
    for value in eigenvalues:
        count, above, next_down = 0, 0.0, 0.0
        for other in eigenvalues:
            count += other >= value
            above += other if other > value else 0.0
            next_down = max(next_down, other if other < value else 0.0)
        margin = min(share - above / total, (above + value) / total - share)
        if count == rank or margin > LEAST_GAP:
            return value if value - next_down > LEAST_GAP * value + 1e-12 * total else 0.0
    return 0.0


@subroutine
def reduce_rank(centroids: Array, counts: Array, n: int, rank: int, share: float) -> bool:
    """Keep `rank` directions, or those that reach `share`. Say whether they are beyond doubt."""
    K, d = centroids.shape
    axes, eigenvalues, along = np.empty((K, d)), np.empty(K), np.empty(K)
    settled = _find_axes(centroids, counts, n, axes, eigenvalues)
    cutoff = _cutoff(eigenvalues, rank, share)
    if not settled or cutoff == 0:
        return False
    for k in range(K):
        for j in range(K):
            along[j] = dot(centroids, k, axes, j, d)
        for a in range(d):
            centroids[k, a] = 0.0
        for j in range(K):
            if eigenvalues[j] >= cutoff:
                add(centroids, k * d, along[j] / eigenvalues[j], axes, j * d, d)
    return True
