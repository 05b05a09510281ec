"""Updates of the residuals that skip the rows which the Gaussian kernel puts out of reach."""

import copy

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.box_sums import box_sums
from fastclf._pairwise.kernels import Kernel
from fastclf._pairwise.locality import WORTH_BOXES
from fastclf._pairwise.nearby import Sources, sources_near, squared_reach, target_boxes
from fastclf._pairwise.partition import Partition, best_partition
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.residuals import KernelPasses

_NEIGHBOURS = 10  # The least sum of a row's kernel values at which that alone repays a tree.
# What one pass may skip, as a share of `tol`, by the bytes in a float. A fit has some thousands.
_SKIPPED = {4: 1e-6, 8: 1e-10}
_THIN_MARGIN = 1e-4  # `NuSVC`'s tolerance is a share of a margin that is not yet known.


@parallel
def _subtract(
    task: int,
    kernel: Kernel,
    X: Array,
    batch: DualBatch,
    sources: Sources,
    targets: Array,
    boxes: Array,
) -> None:
    node, variables = boxes[task, 2], targets[boxes[task, 3] : boxes[task, 4]]
    low, high = sources.tree.low[node], sources.tree.high[node]
    near = sources_near(sources, boxes[task, 0], boxes[task, 1], low, high)
    if len(near) == 0:
        return
    columns, places, n = np.empty(len(variables), np.int64), np.empty(len(variables), np.int64), 0
    for j, v in enumerate(variables):  # A row's two variables, side by side, share a column.
        if batch.rows[v] >= 0 and (n == 0 or batch.rows[v] != columns[n - 1]):
            columns[n], n = batch.rows[v], n + 1
        places[j] = n - 1
    if n == 0:
        return
    sums = box_sums(kernel, X, sources.rows, sources.weights, near, X, columns[:n])
    for j, v in enumerate(variables):
        if batch.rows[v] >= 0:
            batch.residual[v] -= sums[places[j]]


@jit
def _join(lists: IndexLists, out: Array) -> None:
    count = 0
    for p in range(len(lists.begin)):
        for v in lists.items[lists.begin[p] : lists.end[p]]:
            out[np.uint64(count)], count = v, count + 1


def _flat(lists: IndexLists) -> Array:
    out = np.empty(lists.sizes.sum(), np.int64)
    _join(lists, out)
    return out


class LocalPasses(KernelPasses):
    """Passes over a batch whose variables are in a partition's order, each problem a group.

    One takes about `share` of the time of a plain pass.
    """

    def __init__(self, space: KernelSpace, partition: Partition, share: float, tol: float) -> None:
        super().__init__(space)
        self.tree, self.roots, self._gaps = partition.tree, partition.roots, partition.squared_gaps
        self.share, self._tol = share, tol

    def renumber(self, old: Array) -> "LocalPasses":
        """Serve a batch whose variables stand at the ascending places `old` in this one."""
        other = copy.copy(self)  # They add to the same account of what was skipped.
        other.tree = self.tree.renumber(old)
        return other

    def subtract(
        self,
        operand: Operand,
        batch: DualBatch,
        sources: IndexLists,
        steps: Array,
        targets: IndexLists,
    ) -> float:
        """In each problem, take ``K[targets, sources] @ steps[sources]`` off the residuals."""
        moved, listed = np.sort(_flat(sources)), _flat(targets)
        moved = moved[batch.rows[moved] >= 0]
        itemsize, weights = operand.rows.norms.itemsize, steps[moved]
        allowance = self._tol * _SKIPPED[itemsize]
        self.skipped[itemsize] += allowance
        reach = squared_reach(self.space.kernel.gamma, float(abs(weights).sum()), allowance)
        rows, weights = batch.rows[moved], weights.reshape(-1, 1)
        near = Sources(self.tree, self.roots, moved, rows, weights, self._gaps, reach)
        boxes = target_boxes(self.tree, self.roots, listed)
        cost = self.cost(operand, sources.sizes, targets.sizes)
        arguments = operand.kernel, operand.values, batch, near, listed, boxes
        _subtract(len(boxes), *arguments, cost=cost + 500 * len(boxes))
        return cost


def find_locality(
    space: KernelSpace, batch: DualBatch, tol: float
) -> tuple[LocalPasses, Array] | None:
    """Return passes that save time, and the order of the variables that they need; or None."""
    size = int(batch.sizes.max())
    locality = space.locality(size)
    # Neighbourhoods need the tree too. They pay where each row has many neighbours, but not most.
    narrow = (
        locality.is_narrow and locality.mean_kernel > _NEIGHBOURS / size and not batch.two_sided
    )
    if not (narrow or locality.may_repay_boxes):
        return None
    partition, share = best_partition(space, batch.rows, batch.starts)
    if not (narrow or share < WORTH_BOXES):
        return None
    tol *= _THIN_MARGIN if batch.unit_margin else 1.0
    return LocalPasses(space, partition, share, tol), partition.order
