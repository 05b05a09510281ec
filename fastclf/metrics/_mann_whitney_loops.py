"""Counts the pairs that are ranked right by distributing the scores into buckets, with no sort.

A pair in two different buckets is decided by their order. Only a bucket that holds both classes
needs more: its pairs are compared one by one if they are few, and otherwise it is distributed
again, over its narrower range. Each pass settles at least three more bits, whatever the scores.

A group is four places in `keys`: where its negatives start and stop, and where its positives do.
All counts are of half pairs: 2 for the right order, and 1 for a tie.
"""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit, subroutine
from fastclf._core.threads.parallel import parallel

MOST_BUCKETS = 1 << 14  # More would not stay in the cache.
_CROWD = 64  # The rows in a bucket that is worth another pass.
_MAGNITUDE = 2**63 - 1


@jit
def make_keys(positive: Array, bits: Array, keys: Array) -> int:
    """Turn float64 bits into integers of the same order, negative rows first; count those rows."""
    front, back = 0, len(keys) - 1
    for i in range(len(bits)):
        # Write to both ends, and keep one: a branch on the label would be mispredicted.
        keys[front] = keys[back] = bits[i] if bits[i] >= 0 else -(bits[i] & _MAGNITUDE)
        front += 1 - positive[i]
        back -= positive[i]
    return front


@subroutine
def _bounds(keys: Array, low: int, high: int) -> tuple[int, int]:
    for i in range(len(keys)):
        low, high = min(low, keys[i]), max(high, keys[i])
    return low, high


@subroutine
def _order_by_bucket(keys: Array, spare: Array, shift: int, first: int, ends: Array) -> None:
    """Order the keys by bucket, which is ``(key >> shift) - first``, and record where each ends."""
    ends[:] = 0
    for i in range(len(keys)):
        spare[i] = keys[i]
        ends[np.uint64((keys[i] >> shift) - first)] += 1
    start = 0
    for bucket in range(len(ends)):
        ends[bucket], start = start, start + ends[bucket]
    for i in range(len(keys)):
        place = np.uint64((spare[i] >> shift) - first)
        keys[np.uint64(ends[place])] = spare[i]
        ends[place] += 1


@subroutine
def _compare(keys: Array, a: int, a_stop: int, b: int, b_stop: int) -> int:
    halves = 0
    for i in range(b, b_stop):
        for j in range(a, a_stop):
            positive, negative = keys[np.uint64(i)], keys[np.uint64(j)]
            halves += (positive > negative) + (positive >= negative)
    return halves


@jit
def distribute(keys: Array, spare: Array, group: Array, crowded: Array) -> tuple[int, int]:
    """Do one group, and list its `crowded` buckets. Return the count so far, and how many."""
    a, a_stop, b, b_stop = group[0], group[1], group[2], group[3]
    low, high = _bounds(keys[a:a_stop], keys[a], keys[a])
    low, high = _bounds(keys[b:b_stop], low, high)
    if low == high:
        return (a_stop - a) * (b_stop - b), 0
    most, shift = min(MOST_BUCKETS, (a_stop - a + b_stop - b) // 4), 63
    while shift and (high >> (shift - 1)) - (low >> (shift - 1)) < most:
        shift -= 1
    ends = np.empty((2, (high >> shift) - (low >> shift) + 1), np.int64)
    _order_by_bucket(keys[a:a_stop], spare[a:a_stop], shift, low >> shift, ends[0])
    _order_by_bucket(keys[b:b_stop], spare[b:b_stop], shift, low >> shift, ends[1])
    halves, listed, i, j = 0, 0, a, b
    for bucket in range(ends.shape[1]):
        i_stop, j_stop = a + ends[0, bucket], b + ends[1, bucket]
        halves += 2 * (i - a) * (j_stop - j)
        if i_stop - i + j_stop - j < _CROWD:
            halves += _compare(keys, i, i_stop, j, j_stop)
        elif i < i_stop and j < j_stop:
            crowded[listed, 0], crowded[listed, 1] = i, i_stop
            crowded[listed, 2], crowded[listed, 3] = j, j_stop
            listed += 1
        i, j = i_stop, j_stop
    return halves, listed


@parallel
def count_within_groups(task: int, keys: Array, spare: Array, groups: Array, out: Array) -> None:
    """Count all the pairs within one of the groups."""
    group = groups[task]
    # The waiting groups are crowded and share no row, which bounds their number.
    waiting = np.empty(((group[1] - group[0] + group[3] - group[2]) // _CROWD, 4), np.int64)
    total, n_waiting = distribute(keys, spare, group, waiting)
    while n_waiting:
        halves, listed = distribute(keys, spare, waiting[n_waiting - 1], waiting[n_waiting - 1 :])
        total, n_waiting = total + halves, n_waiting - 1 + listed
    out[task] = total
