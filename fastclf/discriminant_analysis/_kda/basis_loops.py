"""The pairwise engine's kernel values and weighted sums, spread over threads."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.threads.parallel import parallel
from fastclf._pairwise.kernels import Kernel, kernel_block, kernel_sums
from fastclf._pairwise.panels import Rows

#: The columns, or queries, in one task.
STRIP = 64


@parallel
def fill_values(task: int, kernel: Kernel, a: Rows, rows: Array, b: Rows, out: Array) -> None:
    """Write the kernel of ``a[rows[i]]`` and ``b[j]`` to ``out[i, j]``, for a strip of j."""
    first, n_columns = task * STRIP, out.shape[1]
    columns, starts = np.empty(min(STRIP, n_columns - first), np.int64), np.empty_like(rows)
    for j in range(len(columns)):
        columns[j] = first + j
    for i in range(len(rows)):
        starts[i] = i * n_columns + first
    kernel_block(kernel, a, rows, b, columns, out, starts)


@parallel
def fill_sums(
    task: int, kernel: Kernel, a: Rows, rows: Array, weights: Array, b: Rows, out: Array
) -> None:
    """Write the kernel values of ``b[j]`` times `weights` to ``out[j]``, for a strip of j."""
    first, (n_queries, n_sums) = task * STRIP, out.shape
    columns = np.empty(min(STRIP, n_queries - first), np.int64)
    for j in range(len(columns)):
        columns[j] = first + j
    sums = kernel_sums(kernel, a, rows, weights, b, columns, n_sums)
    for j in range(len(columns)):
        for s in range(n_sums):
            out[first + j, s] = sums[s * simd.padded(len(columns)) + j]
