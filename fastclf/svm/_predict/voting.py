"""The one-against-one vote. A positive value votes for its pair's first class."""

import math
from collections.abc import Callable

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.threads.parallel import parallel


def queries_per_task(n_pairs: int) -> int:
    """Return whole panels of queries, and just one where each query has many values."""
    return 128 if n_pairs < 2048 else 16


@parallel
def _count_votes(
    task: int, values: Array, errors: Array, masses: Array, share: int, out: Array
) -> None:
    """Count each class's sure wins, its pairs that are too close to call, and its summed values."""
    for row in range(task * share, min(len(values), (task + 1) * share)):
        wins, doubts, sums, pair = out[0, row], out[1, row], out[2, row], 0
        for i in range(len(wins)):
            for j in range(i + 1, len(wins)):
                value, error = values[row, pair], errors[row] * masses[pair]
                first, second = value > error, value <= -error
                wins[i], wins[j] = wins[i] + first, wins[j] + second
                doubts[i], doubts[j] = doubts[i] + (first == second), doubts[j] + (first == second)
                sums[i], sums[j] = sums[i] + value, sums[j] - value
                pair += 1


def count_classes(n_pairs: int) -> int:
    """Return the number of classes that has so many pairs."""
    return (1 + math.isqrt(1 + 8 * n_pairs)) // 2


def count_votes(values: Array, errors: Array | None = None, masses: Array | None = None) -> Array:
    """Return wins, doubts and summed values by class. A value is off by ``errors * masses``."""
    n, n_pairs = values.shape
    errors = np.zeros(n) if errors is None else errors
    masses = np.zeros(n_pairs) if masses is None else masses
    out, share = np.zeros((3, n, count_classes(n_pairs))), queries_per_task(n_pairs)
    _count_votes(-(-n // share), frozen(values), errors, masses, share, out, cost=3 * values.size)
    return out


def _undecided(wins: Array, doubts: Array) -> Array:
    """Say for each row whether the pairs in doubt could change the winner."""
    rivals = wins + doubts >= wins.max(axis=1, keepdims=True)
    return np.asarray((rivals.sum(axis=1) > 1) & (rivals & (doubts > 0)).any(axis=1))


def most_voted(values: Array) -> Array:
    """Return the class with the most votes; the first of them, if several tie."""
    return np.asarray(count_votes(values)[0].argmax(axis=1))


def settle(votes: Array, values_of: Callable[[Array], Array]) -> Array:
    """Return the winners of rough votes. Those in doubt are taken again from exact values."""
    wins, doubts, _ = votes
    winners = np.asarray(wins.argmax(axis=1))
    if len(close := _undecided(wins, doubts).nonzero()[0]):
        winners[close] = most_voted(values_of(close))
    return winners


def one_against_rest(wins: Array, sums: Array) -> Array:
    """Score each class by its votes, plus under a third of a vote for its summed values."""
    return np.asarray(wins + sums / (3 * (abs(sums) + 1)))
