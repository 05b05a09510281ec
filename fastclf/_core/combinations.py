"""Lists the held-out rows of leave-p-out, in the order of `itertools.combinations`."""

import math

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel

_CHUNK = 4096


@inline
def _unrank(rank: int, n: int, total: int, out: Array, at: int) -> None:
    """Write the combination of this rank, among `total`, to ``out[at]``."""
    p, filled, row = out.shape[1], 0, 0
    while filled < p:
        taking = total * (p - filled) // (n - row)  # Those of the remainder that hold this row.
        if rank < taking:
            out[at, filled] = row
            filled, total = filled + 1, taking
        else:
            rank, total = rank - taking, total - taking
        row += 1


@inline
def _step(n: int, out: Array, at: int) -> None:
    """Write the successor of ``out[at - 1]`` to ``out[at]``."""
    p = out.shape[1]
    moved = p - 1
    while out[at - 1, moved] == n - p + moved:
        moved -= 1
    for j in range(p):
        out[at, j] = out[at - 1, j] if j < moved else out[at - 1, moved] + 1 + j - moved


@parallel
def _list(task: int, n: int, total: int, first: int, out: Array) -> None:
    start = task * _CHUNK
    _unrank(first + start, n, total, out, start)
    for at in range(start + 1, min(len(out), start + _CHUNK)):
        _step(n, out, at)


def combinations(n: int, p: int, first: int, stop: int) -> Array:
    """Return the combinations of p among n whose ranks are in ``range(first, stop)``, one a row."""
    total = math.comb(n, p)
    if not 0 <= first <= stop <= total < 2**63 // n:
        raise ValueError(f"Cannot list combinations {first} to {stop} of {p} among {n} rows.")
    if p == 1:  # Leave-one-out should not wait for the compiler.
        return np.arange(first, stop)[:, None]
    out = np.empty((stop - first, p), np.intp)
    _list(-(-len(out) // _CHUNK), n, total, first, out, cost=2.0 * out.size)
    return out
