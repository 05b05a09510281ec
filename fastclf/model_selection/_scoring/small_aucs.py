"""The compiled count of well-ordered pairs, for splits too many and too small to sort."""

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel

_CHUNK = 512


@parallel
def _count(task: int, scores: Array, positive: Array, starts: Array, out: Array) -> None:
    for segment in range(task * _CHUNK, min(len(out), (task + 1) * _CHUNK)):
        halves, pairs = 0, 0
        for i in range(starts[segment], starts[segment + 1]):
            if positive[i]:
                for j in range(starts[segment], starts[segment + 1]):
                    negative = not positive[j]
                    halves += negative * ((scores[i] > scores[j]) + (scores[i] >= scores[j]))
                    pairs += negative
        out[segment] = halves / (2.0 * pairs)


def small_aucs(scores: Array, positive: Array, starts: Array) -> Array:
    """Return each segment's AUC, or NaN where it lacks positive or negative rows."""
    out = np.empty(len(starts) - 1)
    arrays = frozen(scores), frozen(positive, np.bool_), frozen(starts, np.intp)
    _count(-(-len(out) // _CHUNK), *arrays, out, cost=2.0 * len(scores) ** 2 / len(out))
    return out
