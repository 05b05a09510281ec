"""Compiled passes over the rows. Each part of the rows sums into an output of its own."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import by_class, inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf._linear.newton import pointwise
from fastclf._linear.rows import (
    BLOCK,
    RowMatrix,
    add_powers,
    dot,
    gather,
    gather_many,
    outer,
    prefetch,
    quadratic,
    score_many,
    whole_vectors,
)

_AHEAD = 3  # The processor cannot foresee rows that lie apart, so they are fetched so much earlier.


class RowSampling(NamedTuple):
    """How to sample the rows."""

    leverage: Array
    hurdles: Array  #: A uniform random number for each row, divided by its leverage.


@inline
def _span(part: int, n_parts: int, count: int) -> tuple[int, int]:
    return part * count // n_parts, (part + 1) * count // n_parts


@subroutine
def _sum_one(term: Any, first: int, X: RowMatrix, rows: Array, theta: Array, out: Array) -> float:
    z, d = simd.scratch(simd.padded(BLOCK), theta), len(theta) - 1
    loss, slopes = 0.0, simd.full(z, 0.0)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        scattered = block[-1] - block[0] > 2 * len(block)
        for i in range(len(block)):
            if scattered:
                prefetch(X, simd.item(rows, min(start + i + _AHEAD, len(rows) - 1)))
            z[i] = dot(X, block[i], theta, np.int64(0)) + theta[d]
        loss += pointwise.apply(term, first + start, len(block), z)
        gather(X, block, z, out)
        for i in range(0, len(block), simd.width(z)):
            slopes = slopes + simd.load(z, i, len(block) - i)
    out[d] += simd.total(slopes)
    return loss


@subroutine
def _sum_many(term: Any, first: int, X: RowMatrix, rows: Array, theta: Array, out: Array) -> float:
    """Do the same for several outputs, which lie in the lanes of a vector."""
    n_outputs, loss = term.shares.shape[1], 0.0
    z = simd.scratch(BLOCK * whole_vectors(n_outputs, theta), theta)
    columns, sums = theta.reshape(-1, n_outputs), out.reshape(-1, n_outputs)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        score_many(X, block, columns, z)
        loss += pointwise.apply(term, first + start, len(block), z)
        gather_many(X, block, z, sums)
    return loss


@subroutine
def _sum_any(term: Any, first: int, X: RowMatrix, rows: Array, theta: Array, out: Array) -> float:
    if len(term.many.shares):
        return _sum_many(term.many, first, X, rows, theta, out)
    return _sum_one(term, first, X, rows, theta, out)


#: ``sum_loss(term, first, X, rows, theta, out)``: return the loss of some rows at a flat `theta`,
#: and add its gradient to `out`, while each block is in the cache. `term` is read from `first` on.
sum_loss = by_class(
    {pointwise.AnyLoss: _sum_any}
    | dict.fromkeys(pointwise.ONE_OUTPUT, _sum_one)
    | dict.fromkeys(pointwise.MANY_OUTPUTS, _sum_many)
)


@parallel
def sweep(
    part: int, X: RowMatrix, rows: Array, term: Any, theta: Array, gradients: Array, losses: Array
) -> None:
    """Sum the loss and its gradient."""
    first, stop = _span(part, len(losses), len(rows))
    losses[part] = sum_loss(term, first, X, rows[first:stop], theta, gradients[part])


@parallel
def sum_powers(task: int, X: RowMatrix, rows: Array, weights: Array, d: int, out: Array) -> None:
    """Sum the rows and their squares, for each row of `weights`. A row ends with a 1."""
    part, k = divmod(task, len(weights))
    first, second, mass = out[part, 0, k], out[part, 1, k], 0.0
    start, stop = _span(part, len(out), len(rows))
    for i in range(start, stop):
        if weights[k, i] > 0:
            add_powers(X, rows[i], weights[k, i], first, second)
            mass += weights[k, i]
    first[d] = second[d] = mass


@parallel
def quadratics(
    part: int, n_parts: int, X: RowMatrix, rows: Array, a: Array, b: Array, out: Array
) -> None:
    """Add the sum of ``a * x**2 + b * x`` over each row to `out`."""
    first, stop = _span(part, n_parts, len(rows))
    for i in range(first, stop):
        out[i] += quadratic(X, rows[i], a, b)


@inline
def _weights(a: Array, b: Array, i: int, stop: int) -> Any:
    return simd.load(a, i, stop - i) * simd.load(b, i, stop - i)


@parallel
def sum_grams(
    task: int,
    X: RowMatrix,
    rows: Array,
    left: Array,
    right: Array,
    pairs: Array,
    draw: RowSampling,
    share: float,
    out: Array,
) -> None:
    """Sum the rows' outer products, weighted by ``left[k] * right[l]`` for each pair (k, l).

    With `share` under 1, a row is drawn with a probability proportional to its weight times its
    leverage, and divided by that probability. So the sum is unbiased and has its largest terms.
    """
    part, pair = divmod(task, len(pairs))
    a, b, gram = left[pairs[pair, 0]], right[pairs[pair, 1]], out[part, pair]
    first, stop = _span(part, len(out), len(rows))
    masses, width = simd.full(a, 0.0), simd.width(a)
    for i in range(first, stop, width):
        masses = simd.fma(_weights(a, b, i, stop), simd.load(draw.leverage, i, stop - i), masses)
    unit = simd.total(masses) / (share * (stop - first)) if share < 1 else 0.0
    z = simd.scratch(BLOCK * whole_vectors(len(gram), gram), gram)
    block, weights, count = np.empty(BLOCK, np.int64), np.empty(BLOCK), 0
    for start in range(first, stop, width):
        hurdles = simd.load(draw.hurdles, start, stop - start) * unit
        drawn = simd.bits(_weights(a, b, start, stop) > hurdles)
        while drawn:
            i = start + simd.lowest_bit(drawn)
            block[count], weights[count] = rows[i], max(a[i] * b[i], unit / draw.leverage[i])
            prefetch(X, rows[i])
            count, drawn = count + 1, drawn & (drawn - 1)
        if count > BLOCK - width or start + width >= stop:
            outer(X, block[:count], weights, z, gram)
            count = 0
    for i in range(len(gram)):
        for j in range(i):
            gram[j, i] = gram[i, j]
