"""The compiled sums over the support vectors, for all pairs of classes at once."""

from typing import NamedTuple

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_sums
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.tile import HEIGHT

QUERIES = 128  # In one task.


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
    out: Array,
) -> None:
    members, bounds, pairs, weights, intercepts = groups
    first, n_sums = task * QUERIES, pairs.shape[1]
    columns = chosen[first : first + QUERIES]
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
