"""Decision values of many queries, from only the support vectors that are within their reach."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.box_sums import box_sums
from fastclf._pairwise.boxes import BoxTree, build_tree
from fastclf._pairwise.kernels import Kernel
from fastclf._pairwise.nearby import (
    Sources,
    share_of_work,
    sources_near,
    squared_reach,
    target_boxes,
)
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
    low, high = tree.low[boxes[task, 1]], tree.high[boxes[task, 1]]
    places = order[boxes[task, 2] : boxes[task, 3]]
    columns = np.empty(len(places), np.int64)
    for j, place in enumerate(places):
        columns[j] = chosen[place]
    rows, weights = sources.rows, sources.weights
    for group in range(len(pairs)):
        near = sources_near(sources, group, low, high)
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
        tree, order = build_tree(space.exact.values, members, np.unique(bounds))
        weights = np.ascontiguousarray(coefficients.T[order])
        self._sources = Sources(tree, np.arange(len(order)), members[order], weights, np.inf)
        self._mass = float(abs(weights).max(axis=1).sum())

    def values(
        self, queries: Array, chosen: Array, intercepts: Array, allowance: float, most_work: float
    ) -> Array | None:
        """Return values that lack at most `allowance`; or None, if that leaves over `most_work`."""
        space, pairs = self._space, self._pairs
        reach = squared_reach(space.kernel.gamma, self._mass, allowance)
        sources = self._sources._replace(squared_reach=reach)
        tree, order = build_tree(queries, chosen, np.array([0, len(chosen)]))
        boxes = target_boxes(tree, 1, np.arange(len(chosen)))
        boxes[:, 0] = np.random.default_rng(0).integers(len(pairs), size=len(boxes))  # To sample.
        if (share := share_of_work(sources, tree, boxes)) > most_work:
            return None
        out = np.tile(intercepts, (len(chosen), 1))
        cost = share * len(chosen) * len(sources.rows) * space.cost(8)
        targets = queries, chosen, tree, order, boxes
        _add_sums(
            len(boxes),
            space.exact.kernel,
            space.exact.values,
            sources,
            pairs,
            *targets,
            out,
            cost=cost,
        )
        return out
