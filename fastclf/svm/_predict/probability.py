"""Class probabilities from decision values: a sigmoid per pair, then coupling.

The sigmoid is Platt's. The coupling is the second method of Wu, Lin and Weng (2004). With r_ij for
the probability of class i given i or j, it minimises the sum of ``(r_ji p_i - r_ij p_j)^2``, or
p'Qp, subject to ``sum(p) = 1``. The minimiser has Qp constant, and is positive unaided.
"""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.compile.jit import inline
from fastclf._core.simd import vmath
from fastclf._core.threads.parallel import parallel
from fastclf._linalg.small import dot
from fastclf._linear.platt import fit_sigmoids

# As in LIBSVM. No pair is ever certain, so every class keeps a positive probability.
_MIN_PAIR_PROBABILITY = 1e-7
_TASK = 1 << 14  # Pairs.
_SOLVED = 1e-32  # Of the first squared residual.
_X, _RESIDUAL, _DIRECTION, _IMAGE = range(4)


def fit_pairs(starts: Array, values: Array, positive: Array, weights: Array) -> Array:
    """Fit each pair's sigmoid. Weights under 1 on average are shares, and no counts of rows."""
    means = np.add.reduceat(weights, starts[:-1]) / np.add.reduceat(weights > 0, starts[:-1])
    counts = weights / np.minimum(means, 1).repeat(np.diff(starts))
    return fit_sigmoids(starts, values, positive, counts)


@inline
def _write_wins(values: Array, A: Array, B: Array, wins: Array) -> None:
    for at in range(0, len(A), simd.width(A)):
        left = len(A) - at
        z = simd.load(values, at, left) * simd.load(A, at, left) + simd.load(B, at, left)
        low = simd.full(A, _MIN_PAIR_PROBABILITY)
        r = simd.minimum(1.0 - low, simd.maximum(low, 1.0 / (vmath.exp(z) + 1.0)))
        simd.store(wins, at, r)


@inline
def _write_system(wins: Array, system: Array) -> None:
    """Write Q + 1. Q is singular when the pairs agree; the 1 only changes the constant."""
    k, at = len(system), 0
    for i in range(k):
        system[i, i] = 1.0
    for i in range(k):
        for j in range(i + 1, k):
            r, at = wins[at], at + 1
            system[i, j] = system[j, i] = 1 - r * (1 - r)
            system[i, i] += (1 - r) * (1 - r)
            system[j, j] += r * r


@inline
def _solve_for_ones(system: Array, work: Array) -> None:
    """Run conjugate gradients, scaled by the diagonal. A dozen products beat a factorisation."""
    k, size, goal = len(system), 0.0, 0.0
    for i in range(k):
        work[_X, i], work[_RESIDUAL, i], work[_DIRECTION, i] = 0.0, 1.0, 0.0
    for step in range(2 * k + 50):
        last, size = size, 0.0
        for i in range(k):
            size += work[_RESIDUAL, i] ** 2 / system[i, i]
        goal = goal if step else _SOLVED * size
        if size <= goal:
            return
        kept = size / last if step else 0.0
        for i in range(k):
            work[_DIRECTION, i] = work[_RESIDUAL, i] / system[i, i] + kept * work[_DIRECTION, i]
        for i in range(k):
            work[_IMAGE, i] = dot(system, i, work, _DIRECTION, k)
        length = size / dot(work, _DIRECTION, work, _IMAGE, k)
        for i in range(k):
            work[_X, i] += length * work[_DIRECTION, i]
            work[_RESIDUAL, i] -= length * work[_IMAGE, i]


@parallel
def _couple(task: int, values: Array, size: int, A: Array, B: Array, out: Array) -> None:
    k = out.shape[1]
    wins, system, work = simd.scratch(len(A), A), np.empty((k, k)), np.empty((4, k))
    for row in range(task * size, min(len(out), (task + 1) * size)):
        _write_wins(values[row], A, B, wins)
        if k == 2:
            out[row, 0], out[row, 1] = wins[0], 1 - wins[0]
            continue
        _write_system(wins, system)
        _solve_for_ones(system, work)
        total = 0.0
        for i in range(k):
            total += work[_X, i]
        for i in range(k):
            out[row, i] = work[_X, i] / total


def class_probabilities(values: Array, A: Array, B: Array, n_classes: int) -> Array:
    """Turn one-against-one decision values into one probability per class.

    `values` has a column per pair, in the order (0, 1), (0, 2), ..., (1, 2), ...; a
    positive value favours the pair's first class. `A` and `B` hold each pair's sigmoid.
    """
    n_pairs = n_classes * (n_classes - 1) // 2
    if not values.shape[1:] == A.shape == B.shape == (n_pairs,):
        raise ValueError(f"probA_ and probB_ must have an entry for each of {n_pairs} pairs.")
    out, size = np.empty((len(values), n_classes)), 1 + _TASK // (n_pairs + 8)
    arguments = frozen(values), size, frozen(A), frozen(B), out
    _couple(-(-len(out) // size), *arguments, cost=20.0 * values.size)
    return out
