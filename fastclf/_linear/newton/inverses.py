"""Inverses of a Hessian, of its blocks or of its diagonal, each as a function of a vector."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from fastclf._core.arrays import Array, frozen
from fastclf._linalg.whitening import MOST_COMPILED
from fastclf._linear.newton.block_loops import apply_blocks, whiten_blocks

_TINY = 1e-280  # A diagonal entry under this counts as 0: its JITTER would be near underflow.
#: The share of its diagonal that is added to a Hessian, which may be singular, to factorise it.
JITTER = 1e-13
_LEAST_UNIQUE = 1e-3  # The share of a column's variance that no factor is trusted to explain.

Map = Callable[[Array], Array]


def check_curvature(diagonal: Array) -> None:
    """Refuse a Hessian whose diagonal is past the range of float64."""
    if not math.isfinite(diagonal.sum()):
        raise ValueError("The squares of X, or of the weights, overflow float64. Scale them down.")


def factorise(hessian: Array) -> Map:
    """Return the function that solves a positive semidefinite system, which may be singular.

    The damping is relative to the diagonal, so the units of the features do not matter.
    """
    check_curvature(diagonal := hessian.diagonal())
    damping = np.where(diagonal > _TINY, JITTER * diagonal, 1.0)
    while True:
        damped = hessian.copy()
        damped.ravel()[:: len(damped) + 1] += damping
        factor, failed = lapack.dpotrf(damped.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return lambda b: blas.dtrsv(factor, blas.dtrsv(factor, b, lower=1), lower=1, trans=1)
        damping *= 100


def add_ridge(hessian: Array, l2: float, n_outputs: int) -> Array:
    """Add the L2 penalty to a Hessian's diagonal, in place."""
    side = len(hessian)
    hessian.flat[: (side - n_outputs) * side : side + 1] += l2
    return hessian


def _by_whiteners(blocks: Array, l2: float) -> Map:
    count, side, _ = blocks.shape
    check_curvature(blocks.diagonal(axis1=1, axis2=2))
    blocks = np.require(blocks, requirements=("C", "W"))
    whiten_blocks(
        count, blocks, np.append(np.full(side - 1, l2), 0.0), cost=blocks.size * side / 40
    )

    def solve(vector: Array) -> Array:
        out = np.empty((count, side))
        apply_blocks(count, blocks, frozen(vector.T), out, cost=blocks.size / 5)
        return np.ascontiguousarray(out.T)

    return solve


def by_blocks(blocks: Array, l2: float) -> Map:
    """Invert each output's own Hessian. `blocks` is overwritten."""
    if len(blocks) > 1 and blocks.shape[1] <= MOST_COMPILED:
        return _by_whiteners(blocks, l2)
    solvers = [factorise(add_ridge(block, l2, 1)) for block in blocks]
    return lambda vector: np.column_stack([solve(vector[:, k]) for k, solve in enumerate(solvers)])


def _levelled(diagonal: Array, units: Array) -> Array:
    """Move the diagonal towards its mean, but for the units: half of the way up, a quarter down.

    Rare features share their few rows, so some of their combinations bend only by the penalty.
    The true diagonal would spread those equal eigenvalues far apart, and double the passes.
    """
    used = units[:, None] > 0
    ratios = diagonal / np.where(used, units[:, None], np.inf)
    level = ratios.sum(axis=0) / max(1, np.count_nonzero(used))
    halfway = np.sqrt(ratios * level)
    moved = np.maximum(halfway, np.sqrt(halfway * ratios))
    return np.where(used, moved * units[:, None], diagonal)


def _invert(diagonal: Array) -> Array:
    return 1 / np.where(diagonal > _TINY, diagonal, 1.0)


def _with_factors(diagonal: Array, l2: float, loadings: Array) -> Map:
    """Invert each output's ``S (L L' + unique) S + l2`` by Woodbury's identity.

    S has the roots of its `diagonal`, and `unique` gives the correlations their diagonal of 1.
    """
    L = np.vstack([loadings, np.zeros(loadings.shape[1])])
    own = diagonal * np.maximum(1 - np.einsum("jr,jr->j", L, L), _LEAST_UNIQUE)[:, None]
    own[:-1] += l2
    inverse = _invert(own)
    cores = np.linalg.inv([np.eye(L.shape[1]) + L.T * each @ L for each in (diagonal * inverse).T])
    scales = np.sqrt(diagonal) * inverse

    def solve(vector: Array) -> Array:
        along = cores @ ((scales * vector).T @ L)[..., None]
        return np.asarray(vector * inverse - scales * (L @ along[..., 0].T))

    return solve


def by_diagonal(
    first: Array, second: Array, l2: float, units: Array, loadings: Array | None = None
) -> Map:
    """Invert the Hessian's diagonal, in coordinates where the columns are centred.

    `units` are those of `Design`, or empty. Any `loadings` add the columns' common `factors`.
    """
    check_curvature(second)
    mean = first / np.where(first[-1] > 0, first[-1], 1.0)
    mean[-1] = 0
    diagonal = np.maximum(second - mean * first, 1e-10 * second)
    if len(units):
        diagonal[:-1] = _levelled(diagonal[:-1], units)
    if loadings is not None and loadings.size:
        divide = _with_factors(diagonal, l2, loadings)
    else:
        diagonal[:-1] += l2
        divide = functools.partial(np.multiply, _invert(diagonal))

    def solve(vector: Array) -> Array:
        solution = divide(vector - mean * vector[-1])
        solution[-1] -= np.einsum("jk,jk->k", mean, solution)
        return solution

    return solve
