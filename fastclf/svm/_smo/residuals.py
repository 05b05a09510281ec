"""Brings residuals up to date, with kernel values computed on the fly and never stored."""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_sums
from fastclf._pairwise.panels import Rows
from fastclf._pairwise.space import KernelSpace, Operand
from fastclf._pairwise.tile import HEIGHT
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists

_TASK_NANOSECONDS = 2e5  # Long beside a task's allocations, and short enough to share out evenly.
_MIN_COLUMNS = 128  # Whole panels on every processor.


@parallel
def _subtract(
    task: int,
    kernel: Kernel,
    rows: Rows,
    batch: DualBatch,
    sources: IndexLists,
    steps: Array,
    targets: IndexLists,
    share: int,
) -> None:
    part, p = divmod(task, len(sources.begin))
    first = targets.begin[p] + part * share
    variables = targets.items[first : min(first + share, targets.end[p])]
    moved = sources.items[sources.begin[p] : sources.end[p]]
    if len(variables) == 0 or len(moved) == 0:
        return
    members, columns = np.empty(len(moved), np.int64), np.empty(len(variables), np.int64)
    places = np.empty(len(variables), np.int64)
    weights = np.empty(len(moved) + HEIGHT, rows.norms.dtype)
    for i in range(len(weights)):
        weights[i] = steps[moved[i]] if i < len(moved) else 0.0
    for i, v in enumerate(moved):
        members[i] = batch.rows[v]
    last = -1
    for j, v in enumerate(variables):  # A row's two variables, side by side, share a column.
        row = batch.rows[np.uint64(v)]
        last += j == 0 or row != columns[last]
        columns[last], places[j] = row, last
    sums = kernel_sums(kernel, rows, members, weights, rows, columns[: last + 1], 1)
    for j, v in enumerate(variables):
        batch.residual[np.uint64(v)] -= sums[places[j]]


class KernelPasses:
    """The passes over the kernel that one batch needs."""

    #: The time of a pass, against one that computes every value in full.
    share = 1.0

    def __init__(self, space: KernelSpace) -> None:
        self.space = space
        #: The most that passes have left out of a residual, by the bytes in their floats.
        self.skipped = {4: 0.0, 8: 0.0}

    def renumber(self, old: Array) -> "KernelPasses":
        """Serve a batch whose variables stand at the ascending places `old` in this one."""
        return self

    def cost(self, operand: Operand, heights: Array, widths: Array) -> float:
        """Guess the nanoseconds of kernel blocks of these sizes, one in each problem."""
        return float(self.share * self.space.cost(operand.rows.norms.itemsize) * (heights @ widths))

    def subtract(
        self,
        operand: Operand,
        batch: DualBatch,
        sources: IndexLists,
        steps: Array,
        targets: IndexLists,
    ) -> float:
        """In each problem, take ``K[targets, sources] @ steps[sources]`` off the residuals.

        Return the cost that was guessed for it.
        """
        heights, widths = sources.sizes, targets.sizes
        # Packing a column into its panel counts as 10 more rows.
        column = self.space.cost(operand.rows.norms.itemsize) * (10 + heights.max())
        share = _MIN_COLUMNS * int(1 + _TASK_NANOSECONDS / (_MIN_COLUMNS * column))
        tasks, cost = len(widths) * -(-widths.max() // share), self.cost(operand, heights, widths)
        _subtract(tasks, *operand, batch, sources, steps, targets, share, cost=cost)
        return cost

    def recompute_cost(self, batch: DualBatch, chosen: Array) -> float:
        """Guess the nanoseconds that `recompute` takes in float64."""
        return self.cost(self.space.exact, batch.sums(batch.beta != 0), batch.sums(chosen))

    def recompute(self, operand: Operand, batch: DualBatch, chosen: Array) -> None:
        """Compute the residuals of the chosen variables afresh."""
        targets = batch.lists(chosen)
        batch.residual[targets.items] = batch.target[targets.items]
        self.subtract(operand, batch, batch.lists(batch.beta != 0), batch.beta, targets)


def recompute(space: KernelSpace, operand: Operand, batch: DualBatch, chosen: Array) -> None:
    """Compute the residuals of the chosen variables afresh, whatever their order."""
    KernelPasses(space).recompute(operand, batch, chosen)
