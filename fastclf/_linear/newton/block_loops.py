"""Compiled loops for each output's own Hessian: its rows' weights, and its inverse."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import add, dot
from fastclf._linalg.whitening import new_whitening, whiten


@parallel
def list_by_class(part: int, size: int, shares: Array, weights: Array, out: Array) -> None:
    """Transpose `size` rows of probabilities: with their weights, and then without."""
    for k in range(shares.shape[1]):
        for i in range(part * size, min((part + 1) * size, len(shares))):
            share = simd.item(shares, i * shares.shape[1] + k)
            out[0, k, np.uint64(i)], out[1, k, np.uint64(i)] = share * simd.item(weights, i), share


@parallel
def whiten_blocks(k: int, blocks: Array, ridge: Array) -> None:
    """Replace the lower triangle of block k with W, where W'W inverts it and the ridge."""
    whitening = new_whitening(len(ridge))
    whiten(whitening, 1.0, blocks[k], ridge)
    for i in range(len(ridge)):
        for j in range(i + 1):
            blocks[k, i, j] = simd.item(whitening.whitener, i * whitening.whitener.shape[1] + j)


@parallel
def apply_blocks(k: int, whiteners: Array, vectors: Array, out: Array) -> None:
    """Write W'W times vector k, in one pass over W."""
    whitener, side = whiteners[k], vectors.shape[1]
    total = np.zeros(side)  # The rows of `out` share cache lines.
    for i in range(side):
        add(total, 0, dot(whitener, i, vectors, k, i + 1), whitener, i * side, i + 1)
    for i in range(side):
        out[k, i] = total[i]
