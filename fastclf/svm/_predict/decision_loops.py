"""The compiled sums over the support vectors, for all pairs of classes at once."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import RBF, Kernel, finish, kernel_block, kernel_sums
from fastclf._pairwise.panels import Dense, Rows
from fastclf._pairwise.tile import HEIGHT

VECTORS = 64  # In one task, for a single query.
TALLIED = 16  # Queries in one task of `tally`: whole panels on every processor.


class VectorsByClass(NamedTuple):
    members: Array  #: The support vectors' rows in the space.
    bounds: Array  #: Where each group's support vectors begin and end.
    pairs: Array  #: The pair that each group's s-th coefficient belongs to.
    weights: Array  #: The coefficients by vector, with HEIGHT rows of zeros after each group.
    intercepts: Array


@parallel
def decide(
    task: int,
    kernel: Kernel,
    vectors: Rows,
    groups: VectorsByClass,
    queries: Rows,
    chosen: Array,
    share: int,
    out: Array,
) -> None:
    members, bounds, pairs, weights, intercepts = groups
    first, n_sums = task * share, pairs.shape[1]
    columns = chosen[first : first + share]
    for j in range(len(columns)):
        for pair in range(len(intercepts)):
            out[first + j, pair] = intercepts[pair]
    for g in range(len(pairs)):
        own = weights[(bounds[g] + g * HEIGHT) * n_sums :]
        rows = members[bounds[g] : bounds[g + 1]]
        sums = kernel_sums(kernel, vectors, rows, own, queries, columns, n_sums)
        for j in range(len(columns)):
            for s in range(n_sums):
                out[first + j, pairs[g, s]] += sums[s * simd.padded(len(columns)) + j]


@inline
def _add_class(sums: Any, weights: Array, values: Array, begin: int, end: int, at: int) -> Any:
    for v in range(begin, end):
        sums = simd.fma(simd.load(values, v * TALLIED + at), simd.item(weights, v), sums)
    return sums


@parallel
def tally(
    task: int,
    kernel: Kernel,
    vectors: Rows,
    members: Array,
    bounds: Array,
    coefficients: Array,
    intercepts: Array,
    queries: Rows,
    out: Array,
) -> None:
    """Count each class's wins and add up its values, without storing a value for each pair."""
    first, n_classes = task * TALLIED, len(bounds) - 1
    columns, starts = np.empty(TALLIED, np.int64), np.empty(len(members), np.int64)
    for j in range(TALLIED):
        columns[j] = min(first + j, len(queries.norms) - 1)
    for v in range(len(members)):
        starts[v] = v * TALLIED
    values = simd.scratch(len(members) * TALLIED, out)
    kernel_block(kernel, vectors, members, queries, columns, values, starts)
    wins, sums, pair = out[0, task], out[1, task], 0
    for i in range(n_classes):
        for j in range(i + 1, n_classes):
            for at in range(0, TALLIED, simd.width(out)):
                value = simd.full(out, intercepts[pair])
                value = _add_class(value, coefficients[j - 1], values, bounds[i], bounds[i + 1], at)
                value = _add_class(value, coefficients[i], values, bounds[j], bounds[j + 1], at)
                won = simd.where(value > 0.0, simd.full(out, 1.0), 0.0)
                low, high = i * TALLIED + at, j * TALLIED + at
                simd.store(wins, low, simd.load(wins, low) + won)
                simd.store(wins, high, simd.load(wins, high) + (1.0 - won))
                simd.store(sums, low, simd.load(sums, low) + value)
                simd.store(sums, high, simd.load(sums, high) - value)
            pair += 1


@inline
def _fold(x: Any, z: Any, sums: Any, distances: bool) -> Any:
    return simd.fma(x - z, x - z, sums) if distances else simd.fma(x, z, sums)


@parallel
def kernel_row(
    task: int, kernel: Kernel, vectors: Dense, members: Array, query: Array, out: Array
) -> None:
    """Compute one query's kernel values along the features: a panel would be nearly all padding."""
    X, d, width, first = vectors.values, query.size, simd.width(out), task * VECTORS
    stop, zeros, whole = min(first + VECTORS, len(members)), simd.full(out, 0.0), d - d % width
    rbf = kernel.kind == RBF
    for t in range(first, stop, 2):  # Two at a time, so that neither waits for its last sum.
        u = min(t + 1, stop - 1)
        a, b, z = members[t] * d, members[u] * d, simd.load(query, whole, d - whole)
        one = _fold(simd.load(X, a + whole, d - whole), z, zeros, rbf)
        two = _fold(simd.load(X, b + whole, d - whole), z, zeros, rbf)
        for j in range(0, whole, width):
            z = simd.load(query, j)
            one = _fold(simd.load(X, a + j), z, one, rbf)
            two = _fold(simd.load(X, b + j), z, two, rbf)
        out[t], out[u] = simd.total(one), simd.total(two)
    direct = Kernel(kernel.kind, kernel.gamma, kernel.coef0, kernel.degree, rbf)
    for t in range(first, stop, width):
        simd.store(out, t, finish(direct, simd.load(out, t, stop - t), 0.0, zeros), stop - t)
