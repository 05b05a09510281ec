"""The AUC as a count of the pairs that are ranked right (the Mann-Whitney statistic).

Each class's scores are sorted on their own, as plain values, and then merged. No index is sorted
and no curve is built, and the count is an exact integer.
"""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.metrics._pair_loops import CHUNK, count_half_wins, partition

_WORTH_COMPILING = 200_000  # Rows. Below this, NumPy is done before compiled code has loaded.


def half_wins(scores: Array, sorted_rivals: Array) -> Array:
    """For each score, count 2 for each rival below it and 1 for each tie."""
    return sorted_rivals.searchsorted(scores, "left") + sorted_rivals.searchsorted(scores, "right")


def _sorted_classes(positive: Array, scores: Array) -> tuple[Array, Array]:
    both = np.empty(len(scores))
    n_negative = partition(frozen(positive, bool), frozen(scores), both)
    classes = both[n_negative:], both[:n_negative]
    with ThreadPoolExecutor(min(2, numba.get_num_threads())) as pool:  # NumPy frees the GIL.
        list(pool.map(np.ndarray.sort, classes))
    return frozen(classes[0]), frozen(classes[1])


def share_ranked_right(positive: Array, scores: Array) -> float:
    """Return the share of (positive, negative) pairs in the right order. A tie counts half."""
    # Integers past 2^53 would tie in float64.
    if len(scores) < _WORTH_COMPILING or scores.dtype not in (np.float32, np.float64):
        positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
        counts = half_wins(positives, negatives)
    else:
        positives, negatives = _sorted_classes(positive, scores)
        starts = frozen(negatives.searchsorted(positives[::CHUNK]), np.int64)
        counts = np.empty(len(starts), np.int64)
        count_half_wins(len(starts), positives, negatives, starts, counts, cost=3 * len(scores))
    return int(counts.sum()) / (2 * len(positives) * len(negatives))
