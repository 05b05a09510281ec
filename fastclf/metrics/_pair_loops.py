"""Compiled loops of the AUC."""

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.jit import inline, jit
from fastclf._core.parallel import parallel

CHUNK = 1 << 16


@jit
def partition(positive: Array, scores: Array, out: Array) -> int:
    """Copy the negatives' scores to the front of `out`, the rest to its back; count the former."""
    front, back = 0, len(out) - 1
    for i in range(len(scores)):
        # Write to both ends, and keep one: a branch on the label would be mispredicted.
        out[front] = out[back] = scores[i]
        front += 1 - positive[i]
        back -= positive[i]
    return front


@inline
def _skip(ordered: Array, at: int, score: float, ties: bool) -> int:
    """Move `at` past the values that are below the score, and past its ties if asked."""
    while True:
        left = len(ordered) - at
        values = simd.load(ordered, at, left)
        passed = simd.bits(values <= score) if ties else simd.bits(values < score)
        step = min(simd.lowest_bit(~passed), left)
        at += step
        if step < simd.width(ordered):
            return at


@parallel
def count_half_wins(task: int, scores: Array, rivals: Array, starts: Array, out: Array) -> None:
    """Count 2 for each rival below a score, and 1 for each tie. Both arrays are sorted.

    `starts[task]` is the number of rivals below the task's first score.
    """
    below = not_above = starts[task]
    total = 0
    for i in range(task * CHUNK, min(len(scores), (task + 1) * CHUNK)):
        below = _skip(rivals, below, scores[i], False)
        not_above = _skip(rivals, not_above, scores[i], True)
        total += below + not_above
    out[task] = total
