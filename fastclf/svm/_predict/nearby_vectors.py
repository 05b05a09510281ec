"""Decision values of many queries, from only the support vectors that are within their reach."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.box_sums import box_sums
from fastclf._pairwise.boxes import BoxTree
from fastclf._pairwise.kernels import Kernel
from fastclf._pairwise.nearby import (
    Sources,
    share_of_work,
    sources_near,
    squared_reach,
    target_boxes,
)
from fastclf._pairwise.partition import best_partition, partition
from fastclf._pairwise.space import KernelSpace


@parallel
def _add_sums(
    task: int,
    kernel: Kernel,
    vectors: Array,
    sources: Sources,
    pairs: Array,
    queries: Array,
    chosen: Array,
    tree: BoxTree,
    order: Array,
    boxes: Array,
    out: Array,
) -> None:
    low, high = tree.low[boxes[task, 2]], tree.high[boxes[task, 2]]
    places = order[boxes[task, 3] : boxes[task, 4]]
    columns = np.empty(len(places), np.int64)
    for j, place in enumerate(places):
        columns[j] = chosen[place]
    rows, weights = sources.rows, sources.weights
    for group in range(len(pairs)):
        near = sources_near(sources, group, boxes[task, 1], low, high)
        if len(near):
            sums = box_sums(kernel, vectors, rows, weights, near, queries, columns)
            for j, place in enumerate(places):
                for s in range(pairs.shape[1]):
                    out[place, pairs[group, s]] += sums[s * simd.padded(len(columns)) + j]


class NearbyVectors:
    """A tree for each group of support vectors. The arguments are those of `KernelDecision`."""

    def __init__(
        self, space: KernelSpace, members: Array, bounds: Array, pairs: Array, coefficients: Array
    ) -> None:
        self._space, self._pairs = space, pairs[bounds[:-1] < bounds[1:]]
        parts = best_partition(space, members, np.unique(bounds))[0]
        tree, roots, order, self._clusters = parts
        weights, every = np.ascontiguousarray(coefficients.T[order]), np.arange(len(order))
        self._sources = Sources(
            tree, roots, every, members[order], weights, parts.squared_gaps, 0.0
        )
        self._mass = float(abs(weights).max(axis=1).sum())

    def values(
        self, queries: Array, chosen: Array, intercepts: Array, allowance: float, most_work: float
    ) -> Array | None:
        """Return values that lack at most `allowance`; or None, if that leaves over `most_work`."""
        space, pairs = self._space, self._pairs
        reach = squared_reach(space.kernel.gamma, self._mass, allowance)
        labels, gaps = None, self._sources.squared_gaps
        if self._clusters:
            labels, gaps = self._clusters.place(queries, chosen)
        sources = self._sources._replace(squared_gaps=gaps, squared_reach=reach)
        tree, roots, order, _ = partition(queries, chosen, np.array([0, len(chosen)]), labels)
        boxes = target_boxes(tree, roots, np.arange(len(chosen)))
        boxes[:, 0] = np.random.default_rng(0).integers(len(pairs), size=len(boxes))  # To sample.
        if (share := share_of_work(sources, tree, boxes)) > most_work:
            return None
        out = np.tile(intercepts, (len(chosen), 1))
        cost = share * len(chosen) * len(sources.rows) * space.cost(8)
        targets = queries, chosen, tree, order, boxes
        vectors = space.exact.kernel, space.exact.values, sources, pairs
        _add_sums(len(boxes), *vectors, *targets, out, cost=cost)
        return out
