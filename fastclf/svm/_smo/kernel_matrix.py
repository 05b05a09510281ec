"""The whole kernel matrix, for few rows of many features.

A problem that fits one working set computes all its kernel values anyway, and then again for its
residuals and its certificate. Half of the matrix, once, serves those of every pair of classes.
"""

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import LINEAR, Kernel, kernel_block
from fastclf._pairwise.panels import Gram, Rows
from fastclf._pairwise.space import KernelSpace, Operand

_COLUMNS = 16  # In one task: whole panels of float64 on every processor.


@parallel
def _fill(task: int, kernel: Kernel, rows: Rows, numbers: Array, starts: Array, out: Array) -> None:
    """Compute some columns from the diagonal down, and copy them across it."""
    n, first = len(numbers), task * _COLUMNS
    columns, flat = numbers[first : first + _COLUMNS], out.reshape(out.size)
    kernel_block(kernel, rows, numbers[first:], rows, columns, flat[first:], starts[first:])
    for i in range(first + _COLUMNS, n):
        for j in columns:
            out[j, i] = out[i, j]


def kernel_matrix(space: KernelSpace) -> Operand:
    """Return the values of `space.exact`, in the form of a precomputed kernel."""
    n = space.n_rows
    numbers, out = np.arange(n), np.empty((n, n))
    _fill(
        -(-n // _COLUMNS), *space.exact, numbers, numbers * n, out, cost=space.cost(8) * n * n / 2
    )
    return Operand(Kernel(LINEAR), Gram(frozen(out.diagonal()), frozen(out)))
