"""Scores of held-out rows from one regression of the class indicators Y on all the rows.

Let H be its hat matrix, E = Y - HY and R = Y'E. Without the rows S, by Woodbury's identity (for one
row, a rank-one downdate), their residuals are e = inv(I - H)[S, S] E[S], and R becomes R - E[S]'e.
With the remaining class counts c, their sum n, Q = inv(R + cc'/n) and the centred output
f = y - e - c/n, class k's discriminant score is

    n (Qf)[k] - n (Q[k, k] - 1 / c[k]) / 2 + log prior[k].

That holds for LDA, and for kernel discriminants with their ridge regression. No matrix with a
row for each feature is touched.
"""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import backward, cholesky, dot, forward
from fastclf.discriminant_analysis._cv.loops.held_out import SplitBatch, or_share

#: A pivot under this share of its diagonal entry has lost too many digits.
LEAST_PIVOT = 1e-6


class HatMatrix(NamedTuple):
    """The regression on all rows. One of the two forms of H is given, and the other is empty."""

    residuals: Array
    products: Array  #: R.
    whitened: Array  #: Z, where H = ZZ' + 1/n.
    #: With i >= j, entry (i, j) of I - H is ``entries[bases[j] + i * strides[j]]``.
    entries: Array
    bases: Array
    strides: Array
    #: The least determinant of a split's within-class scatter, over that of all rows' total one.
    least_volume: float


class _HatScratch(NamedTuple):
    block: Array  #: (I - H)[S, S], then its factor.
    errors: Array  #: E[S]', then e'.
    system: Array  #: R + cc'/n, then its factor.
    vectors: Array  #: The identity, the origin's weights, and the outputs; then those whitened.
    counts: Array


@inline
def _complement(hat: HatMatrix, i: int, j: int) -> float:
    """Return an entry of I - H."""
    if len(hat.entries):
        return hat.entries[hat.bases[min(i, j)] + max(i, j) * hat.strides[min(i, j)]]
    n, d = hat.whitened.shape
    return (i == j) - 1 / n - dot(hat.whitened, i, hat.whitened, j, d)


@subroutine
def _remove(hat: HatMatrix, batch: SplitBatch, first: int, p: int, scratch: _HatScratch) -> bool:
    """Find the held-out residuals and factorise the class system. Say if they can be trusted."""
    block, errors, system, _, counts = scratch
    n_classes, n = len(counts), len(batch.codes) - p
    for k in range(n_classes):
        counts[k] = batch.counts[k]
    for i in range(p):
        row = batch.test[first + i]
        counts[batch.codes[row]] -= 1
        for j in range(i + 1):
            block[i, j] = _complement(hat, row, batch.test[first + j])
        for k in range(n_classes):
            errors[k, i] = hat.residuals[row, k]
    if not cholesky(block, p, LEAST_PIVOT):
        return False
    forward(block, p, errors, n_classes)
    for k in range(n_classes):
        for j in range(k + 1):
            lost = dot(errors, k, errors, j, p)
            system[k, j] = hat.products[k, j] - lost + counts[k] * counts[j] / n
    backward(block, p, errors, n_classes)
    if not cholesky(system, n_classes, LEAST_PIVOT):
        return False
    volume = (n + p) / n
    for i in range(p):
        volume *= block[i, i] ** 2
    for k in range(n_classes):
        volume *= system[k, k] ** 2 / counts[k]
    return volume >= hat.least_volume


@inline
def _score(batch: SplitBatch, first: int, p: int, scratch: _HatScratch) -> None:
    _, errors, system, vectors, counts = scratch
    K, n = len(counts), len(batch.codes) - p
    spread = 0.0
    for k in range(K):
        for j in range(K):
            vectors[j, k] = j == k
        vectors[K, k] = or_share(batch.origin[k], counts[k] / n)
        spread += vectors[K, k] ** 2 / counts[k]
        for i in range(p):
            own = batch.codes[batch.test[first + i]] == k
            vectors[K + 1 + i, k] = own - errors[k, i] - counts[k] / n
    forward(system, K, vectors, K + 1 + p)
    # Moving the origin takes the score of a class that is centred there from every other.
    spread = dot(vectors, K, vectors, K, K) - spread
    for k in range(K):
        length = dot(vectors, k, vectors, k, K) - 1 / counts[k]
        constant = math.log(or_share(batch.priors[k], counts[k] / n)) - n * (length - spread) / 2
        for j in range(K):
            vectors[k, j] -= vectors[K, j]
        for i in range(p):
            batch.scores[first + i, k] = n * dot(vectors, k, vectors, K + 1 + i, K) + constant


@parallel
def downdate(task: int, batch: SplitBatch, hat: HatMatrix) -> None:
    """Score a range of splits."""
    K, p = len(batch.counts), batch.widest
    scratch = _HatScratch(
        np.empty((p, p)), np.empty((K, p)), np.empty((K, K)), np.empty((K + 1 + p, K)), np.empty(K)
    )
    for split in range(task * batch.per_task, min(len(batch.done), (task + 1) * batch.per_task)):
        first, size = batch.starts[split], batch.starts[split + 1] - batch.starts[split]
        if _remove(hat, batch, first, size, scratch):
            _score(batch, first, size, scratch)
            batch.done[split] = True
