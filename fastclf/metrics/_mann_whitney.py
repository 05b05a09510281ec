"""The AUC as a count of the pairs that are ranked right (the Mann-Whitney statistic).

No index is sorted and no curve is built, and the count is an exact integer.
"""

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.metrics._mann_whitney_loops import (
    MOST_BUCKETS,
    count_within_groups,
    distribute,
    make_keys,
)

_WORTH_COMPILING = 200_000  # Rows. Below this, NumPy is done before compiled code has loaded.


def half_wins(scores: Array, sorted_rivals: Array) -> Array:
    """For each score, count 2 for each rival below it and 1 for each tie."""
    return sorted_rivals.searchsorted(scores, "left") + sorted_rivals.searchsorted(scores, "right")


def _count_by_buckets(positive: Array, scores: Array) -> int:
    n_rows = len(scores)
    keys, spare = np.empty((2, n_rows), np.int64)
    n_negative = make_keys(frozen(positive, bool), frozen(scores).view(np.int64), keys)
    whole, groups = np.array([0, n_negative, n_negative, n_rows]), np.empty((MOST_BUCKETS, 4), int)
    halves, n_groups = distribute(keys, spare, whole, groups)
    within = np.empty(n_groups, np.int64)
    count_within_groups(n_groups, keys, spare, groups, within, cost=10.0 * n_rows)
    return halves + int(within.sum())


def share_ranked_right(positive: Array, scores: Array) -> float:
    """Return the share of (positive, negative) pairs in the right order. A tie counts half."""
    # Integers past 2^53 would tie in float64.
    if len(scores) < _WORTH_COMPILING or scores.dtype not in (np.float32, np.float64):
        halves = int(half_wins(np.sort(scores[positive]), np.sort(scores[~positive])).sum())
    else:
        halves = _count_by_buckets(positive, scores)
    n_positive = int(np.count_nonzero(positive))
    return halves / (2 * n_positive * (len(scores) - n_positive))
