"""Compiled loops that turn neighbours into classes and probabilities."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.jit import inline, subroutine
from fastclf._core.parallel import parallel

#: A vote counts 1, or the inverse of its distance, or whatever stands in place of the distance.
UNIFORM, INVERSE, GIVEN = range(3)
CHUNK = 256


class Rule(NamedTuple):
    """How votes are counted."""

    n_classes: int
    weighting: int
    nearest_wins: bool  #: A tie goes to the class met first, and not to the lowest.


class Tally(NamedTuple):
    """A vote in progress. Voters come nearest first."""

    sums: Array  #: For each class.
    voters: Array  #: Their classes.


@subroutine
def new_tally(rule: Rule, k: int) -> Tally:
    """Make room for k voters."""
    sums = np.empty(rule.n_classes)
    for label in range(rule.n_classes):
        sums[label] = 0.0
    return Tally(sums, np.empty(k, np.int64))


@inline
def weight(rule: Rule, distance: float, nearest: float) -> float:
    """Return what a voter counts for. Voters at distance 0 silence all the others."""
    if rule.weighting != INVERSE:
        return 1.0 if rule.weighting == UNIFORM else distance
    return 1.0 * (1 / distance == math.inf) if 1 / nearest == math.inf else 1 / distance


@inline
def cast(tally: Tally, voter: int, label: int, amount: float) -> None:
    """Add one vote."""
    tally.voters[np.uint64(voter)] = label
    tally.sums[np.uint64(label)] += amount


@inline
def winner(rule: Rule, tally: Tally, count: int) -> int:
    """Return the class that the first `count` voters elect."""
    best = simd.item(tally.voters, 0)
    most = simd.item(tally.sums, best)
    for voter in range(1, count):
        label = simd.item(tally.voters, voter)
        votes = simd.item(tally.sums, label)
        better = (votes > most) | ((votes == most) & (label < best) & (not rule.nearest_wins))
        best, most = label if better else best, max(votes, most)
    return int(best)


@inline
def write_shares(tally: Tally, total: float, count: int, out: Array, at: int) -> None:
    """Write the probabilities to ``out[at]``, which holds zeros."""
    for voter in range(count):
        label = simd.item(tally.voters, voter)
        out[at, label] = simd.item(tally.sums, label) / total


@inline
def clear(tally: Tally, count: int) -> None:
    """Get ready for the next vote, without a pass over all the classes."""
    for voter in range(count):
        tally.sums[np.uint64(simd.item(tally.voters, voter))] = 0.0


@parallel
def vote(task: int, rule: Rule, labels: Array, distances: Array, out: Array, shares: Array) -> None:
    """Elect each query's class, or -1 if no voter has weight. Fill `shares` unless it is empty."""
    n, k = labels.shape
    tally = new_tally(rule, k)
    for query in range(task * CHUNK, min(n, (task + 1) * CHUNK)):
        total = 0.0
        for voter in range(k):
            amount = weight(rule, distances[query, voter], distances[query, 0])
            cast(tally, voter, labels[query, voter], amount)
            total += amount
        out[query] = winner(rule, tally, k) if total != 0 else -1
        if len(shares):
            write_shares(tally, total, k, shares, query)
        clear(tally, k)
