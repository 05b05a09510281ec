"""LDA with shrinkage or a reduced rank: take rows out of the statistics, and factorise again."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import cholesky, dot, forward, orthogonalise
from fastclf.discriminant_analysis._cv.loops.held_out import SplitBatch, log_prior, origin_weight

#: Eigenvalues, or shares of them, that are closer than this are ordered by rounding.
LEAST_GAP = 1e-6
_LEAST_KEPT = 1e-4  # A variance that subtraction cuts below this share has lost too many digits.


class ScatterModel(NamedTuple):
    """The statistics of all rows, and the settings."""

    X: Array
    means: Array
    within: Array
    shrinkage: float
    floor: float
    rank: int  #: The directions to use, or 0 for all, or for those that reach `share`.
    share: float  #: The share of the eigenvalues' sum to reach, or 0.


class _LdaScratch(NamedTuple):
    lower: Array  #: The scatter, then the covariance, then its factor.
    spare: Array
    vectors: Array  #: The class means and then the held-out rows, from the origin; then whitened.
    axes: Array
    counts: Array
    eigenvalues: Array


@inline
def _remove(
    model: ScatterModel, batch: SplitBatch, first: int, p: int, scratch: _LdaScratch
) -> None:
    """Undo Welford's update for each held-out row."""
    lower, vectors, counts = scratch.lower, scratch.vectors, scratch.counts
    K, d = model.means.shape
    for a in range(d):
        for b in range(a + 1):
            lower[a, b] = model.within[a, b]
    for k in range(K):
        counts[k] = batch.counts[k]
        for a in range(d):
            vectors[k, a] = model.means[k, a]
    for i in range(p):
        row = batch.test[first + i]
        k, offset = batch.codes[row], vectors[K + i]
        counts[k] -= 1
        for a in range(d):
            offset[a] = model.X[row, a] - vectors[k, a]
            vectors[k, a] -= offset[a] / counts[k]
            weighted = offset[a] * (counts[k] + 1) / counts[k]
            for b in range(a + 1):
                lower[a, b] -= weighted * offset[b]


@inline
def _factorise(model: ScatterModel, n: int, scratch: _LdaScratch) -> bool:
    """Factorise the shrunk covariance, unless a fit would floor one of its eigenvalues."""
    lower, spare, d = scratch.lower, scratch.spare, len(model.within)
    ridge = 0.0
    for a in range(d):
        ridge += model.shrinkage * lower[a, a] / (d * n)
    for a in range(d):
        for b in range(a + 1):
            spare[a, b] = lower[a, b] = lower[a, b] * ((1 - model.shrinkage) / n)
        lower[a, a] += ridge
        if lower[a, a] * n < _LEAST_KEPT * model.within[a, a] / d:  # Shrinkage leaves 1/d or more.
            return False
        spare[a, a] = lower[a, a] * (1 - 2 * model.floor)
    return cholesky(spare, d, 0.0) and cholesky(lower, d, 0.0)


@inline
def _whiten(
    model: ScatterModel, batch: SplitBatch, first: int, p: int, scratch: _LdaScratch
) -> None:
    vectors, (K, d) = scratch.vectors, model.means.shape
    for a in range(d):
        origin = 0.0
        for k in range(K):
            origin += (
                origin_weight(batch, k, scratch.counts[k] / (len(model.X) - p)) * vectors[k, a]
            )
        for k in range(K):
            vectors[k, a] -= origin
        for i in range(p):
            vectors[K + i, a] = model.X[batch.test[first + i], a] - origin
    forward(scratch.lower, d, vectors, K + p)


@inline
def _find_axes(n: int, scratch: _LdaScratch) -> bool:
    """Find the axes of the whitened class means. Each one's squared length is its eigenvalue."""
    _, _, vectors, axes, counts, eigenvalues = scratch
    K, d = axes.shape
    for a in range(d):
        mean = 0.0
        for k in range(K):
            mean += counts[k] / n * vectors[k, a]
        for k in range(K):
            axes[k, a] = (vectors[k, a] - mean) * math.sqrt(counts[k] / n)
    settled = orthogonalise(axes)
    for k in range(K):
        eigenvalues[k] = dot(axes, k, axes, k, d)
    return settled


@inline
def _cutoff(model: ScatterModel, eigenvalues: Array) -> float:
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
        margin = min(model.share - above / total, (above + value) / total - model.share)
        if count == model.rank or margin > LEAST_GAP:
            return value if value - next_down > LEAST_GAP * value + 1e-12 * total else 0.0
    return 0.0


@subroutine
def _reduce(model: ScatterModel, n: int, scratch: _LdaScratch) -> bool:
    """Project the whitened class means on the directions in use."""
    _, spare, vectors, axes, _, eigenvalues = scratch
    settled = _find_axes(n, scratch)
    cutoff = _cutoff(model, eigenvalues)
    if not settled or cutoff == 0:
        return False
    K, d = axes.shape
    for k in range(K):
        for a in range(d):
            spare[0, a], vectors[k, a] = vectors[k, a], 0.0
        for j in range(K):
            if eigenvalues[j] >= cutoff:
                along = dot(spare, 0, axes, j, d) / eigenvalues[j]
                for a in range(d):
                    vectors[k, a] += along * axes[j, a]
    return True


@inline
def _score(batch: SplitBatch, first: int, p: int, scratch: _LdaScratch) -> None:
    vectors, (K, d) = scratch.vectors, scratch.axes.shape
    for k in range(K):
        constant = log_prior(batch, k, scratch.counts[k] / (len(batch.codes) - p))
        constant -= dot(vectors, k, vectors, k, d) / 2
        for i in range(p):
            batch.scores[first + i, k] = dot(vectors, k, vectors, K + i, d) + constant


@parallel
def refactorise(task: int, batch: SplitBatch, model: ScatterModel) -> None:
    """Score a range of splits."""
    K, d = model.means.shape
    squares, vectors = np.empty((2, d, d)), np.empty((K + batch.widest, d))
    scratch = _LdaScratch(
        squares[0], squares[1], vectors, np.empty((K, d)), np.empty(K), np.empty(K)
    )
    for split in range(task * batch.per_task, min(len(batch.done), (task + 1) * batch.per_task)):
        first, p = batch.starts[split], batch.starts[split + 1] - batch.starts[split]
        _remove(model, batch, first, p, scratch)
        if not _factorise(model, len(model.X) - p, scratch):
            continue
        _whiten(model, batch, first, p, scratch)
        if (model.rank == 0 and model.share == 0) or _reduce(model, len(model.X) - p, scratch):
            _score(batch, first, p, scratch)
            batch.done[split] = True
