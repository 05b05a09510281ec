"""Gathers the rows of many splits, each with its split's shift and scale, in one pass."""

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel

_CHUNK = 1 << 15  # Items in one task.


@parallel
def _gather(
    task: int,
    size: int,
    X: Array,
    rows: Array,
    owners: Array,
    shift: Array,
    scale: Array,
    out: Array,
) -> None:
    for i in range(task * size, min(len(rows), (task + 1) * size)):
        row, split = rows[i], owners[i]
        for j in range(X.shape[1]):
            out[i, j] = (X[row, j] - shift[split, j]) * scale[split, j]


def gather_scaled(X: Array, rows: Array, sizes: Array, shift: Array, scale: Array) -> Array:
    """Return ``(X[rows] - shift[s]) * scale[s]``, where split s has the next ``sizes[s]`` rows."""
    out, size = np.empty((len(rows), X.shape[1])), 1 + _CHUNK // X.shape[1]
    lists = frozen(rows, np.intp), frozen(np.repeat(np.arange(len(sizes)), sizes), np.intp)
    scaling = frozen(shift), frozen(scale)
    _gather(-(-len(rows) // size), size, frozen(X), *lists, *scaling, out, cost=out.size)
    return frozen(out)
