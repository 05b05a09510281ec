"""A compiled estimate of the inverse Hessian: each output's own Hessian, or a diagonal.

The diagonal costs one pass, and is taken in coordinates where the columns are centred. The blocks
replace it once the passes have cost as much as they do.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linalg.small import backward, cholesky, forward
from fastclf._linear.newton.pointwise import AnyLoss, hessian_factors
from fastclf._linear.rows import BLOCK, RowMatrix, add_powers, outer, whole_vectors

_LEAST_PIVOT = 1e-11  # Of its diagonal entry. Rounding would hide a flatter direction.
_TINY = 1e-280
#: Passes. Blocks at this price are formed at once, and beat the steps that L-BFGS remembers.
CHEAP_BLOCKS = 6.0


class BlockPlan(NamedTuple):
    """When to form the blocks, and from which rows."""

    price: float  #: In passes. It is infinite if they are too large to keep.
    sample: float  #: About so many rows make a block. Infinite for all of them.
    leverage: Array  #: Of each row of the table, if there is a sample.
    units: Array  #: Those of `Design`, or empty.


class Preconditioner(NamedTuple):
    """The loss's curvature at some earlier point, and its inverse with the penalty added."""

    grams: Array
    factors: Array
    moments: Array  #: The weighted sums of the rows and of their squares, over all the outputs.
    shares: Array  #: Of each output in those sums.
    inverse: Array  #: Of the diagonal.
    work: Array
    units: Array


@subroutine
def allocate(side: int, n_outputs: int, plan: BlockPlan) -> Preconditioner:
    """Return a preconditioner that is still to be measured."""
    kept = side if plan.price < np.inf else 0
    squares = np.empty((n_outputs, kept, kept)), np.empty((n_outputs, kept, kept))
    diagonal = np.empty((2, side)), np.empty(n_outputs), np.empty(side * n_outputs)
    return Preconditioner(*squares, *diagonal, np.empty((1, side)), plan.units)


@inline
def _curvature(term: AnyLoss, row: int, k: int) -> float:
    a, p = hessian_factors(term, row, k)
    return a * (1 - p)


@subroutine
def sum_gram(
    X: RowMatrix, rows: Array, term: AnyLoss, first: int, k: Any, plan: BlockPlan, gram: Array
) -> None:
    """Write the lower triangle of output k's Hessian.

    A row that matters less than one unit, by its curvature times its leverage, waits until such
    rows add up to a unit, and the last of them stands for them all.
    """
    unit = waiting = 0.0
    for i in range(len(rows) * (plan.sample < np.inf)):
        unit += _curvature(term, first + i, k) * plan.leverage[rows[i]] / plan.sample
    for i in range(len(gram)):
        for j in range(len(gram)):
            gram[i, j] = 0
    z = simd.scratch(BLOCK * whole_vectors(len(gram), gram), gram)
    block, weights, count = np.empty(BLOCK, np.int64), np.empty(BLOCK), 0
    for i in range(len(rows)):
        weight = _curvature(term, first + i, k)
        if unit and weight * plan.leverage[rows[i]] < unit:
            waiting += weight * plan.leverage[rows[i]]
            weight = unit / plan.leverage[rows[i]] if waiting >= unit else 0.0
            waiting -= unit * (weight > 0)
        block[count], weights[count] = rows[i], weight
        count += weight > 0
        if count == BLOCK or (count and i == len(rows) - 1):
            outer(X, block[:count], weights, z, gram)
            count = 0


@inline
def sum_moments(X: RowMatrix, rows: Array, term: AnyLoss, first: int, into: Preconditioner) -> None:
    """Measure the diagonal. The outputs share one, but for a factor."""
    moments, shares, d = into.moments, into.shares, into.moments.shape[1] - 1
    for j in range(d + 1):
        moments[0, j] = moments[1, j] = 0
    for k in range(len(shares)):
        shares[k] = 0
    for i in range(len(rows)):
        weight = 0.0
        for k in range(len(shares)):
            weight += _curvature(term, first + i, k)
            shares[k] += _curvature(term, first + i, k)
        if weight > 0:
            add_powers(X, rows[i], weight, moments[0], moments[1])
            moments[0, d] += weight
    for k in range(len(shares)):
        shares[k] /= max(moments[0, d], _TINY)


@inline
def invert_diagonal(of: Preconditioner, l2: float, intercept: bool, intercept_l2: float) -> None:
    """Invert the diagonal as `inverses.by_diagonal` does. The means go to `work`."""
    first, second, n_outputs = of.moments[0], of.moments[1], len(of.shares)
    d, level, used = len(first) - 1, 0.0, 0
    for j in range(d):
        of.work[0, j] = mean = intercept * first[j] / max(first[d] + intercept_l2, _TINY)
        of.inverse[j * n_outputs] = spread = max(second[j] - mean * first[j], 1e-10 * second[j])
        if len(of.units) and of.units[j] > 0:
            level, used = level + spread / of.units[j], used + 1
    for j in range(d):
        spread = of.inverse[j * n_outputs]
        if len(of.units) and of.units[j] > 0:
            ratio = spread / of.units[j]
            halfway = math.sqrt(ratio * (level / used))
            spread = max(halfway, math.sqrt(halfway * ratio)) * of.units[j]
        for k in range(n_outputs):
            of.inverse[j * n_outputs + k] = 1 / (spread * of.shares[k] + l2)
    for k in range(n_outputs):
        bend = first[d] * of.shares[k] + intercept_l2
        of.inverse[d * n_outputs + k] = intercept / (bend if bend > _TINY else l2)


@inline
def invert_blocks(of: Preconditioner, l2: float, intercept: bool, intercept_l2: float) -> bool:
    """Add the penalty to the blocks, and factorise them. Say whether float64 could."""
    d = of.grams.shape[1] - 1
    for k in range(len(of.grams)):
        factor = of.factors[k]
        for i in range(d + 1):
            for j in range(i + 1):
                factor[i, j] = of.grams[k, i, j]
            factor[i, i] += l2 if i < d or not factor[i, i] else intercept_l2
        if not cholesky(factor, d + intercept, _LEAST_PIVOT):
            return False
    return True


@subroutine
def apply(of: Preconditioner, blocks: bool, intercept: bool, vector: Array) -> None:
    """Multiply a vector by the inverse, in place."""
    n_outputs, d = len(of.shares), of.moments.shape[1] - 1
    for k in range(n_outputs):
        if blocks:
            for j in range(d + 1):
                of.work[0, j] = vector[j * n_outputs + k] * (j < d or intercept)
            forward(of.factors[k], d + intercept, of.work, np.int64(1))
            backward(of.factors[k], d + intercept, of.work, np.int64(1))
            for j in range(d + 1):
                vector[j * n_outputs + k] = of.work[0, j]
            continue
        slope, carried = vector[d * n_outputs + k], 0.0
        for j in range(d):
            at, mean = np.uint64(j * n_outputs + k), simd.item(of.work, j)
            vector[at] = (vector[at] - mean * slope) * of.inverse[at]
            carried += mean * vector[at]
        vector[d * n_outputs + k] = slope * of.inverse[d * n_outputs + k] - carried
