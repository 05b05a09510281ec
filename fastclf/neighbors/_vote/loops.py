"""Compiled loops that turn neighbours into classes, probabilities and means."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.neighbors._search.loops.heap import Neighborhoods, NeighborTable

#: A vote counts 1, or the inverse of its distance, or whatever stands in place of the distance.
UNIFORM, INVERSE, GIVEN = range(3)
CHUNK = 128


class VoteRule(NamedTuple):
    """How votes are counted."""

    n_classes: int
    weighting: int
    nearest_wins: bool  #: A tie goes to the class met first, and not to the lowest.


@subroutine
def _zeros(count: int) -> Array:
    sums = np.empty(count)
    for i in range(count):
        sums[i] = 0.0
    return sums


@inline
def _weight(rule: VoteRule, distance: float, nearest: float) -> float:
    """Return what a voter counts for. Voters at distance 0 silence all the others."""
    if rule.weighting != INVERSE:
        return 1.0 if rule.weighting == UNIFORM else distance
    return 1.0 * (1 / distance == math.inf) if 1 / nearest == math.inf else 1 / distance


@parallel
def vote(
    task: int,
    rule: VoteRule,
    voters: Neighborhoods,
    codes: Array,
    ks: Array,
    winners: Array,
    shares: Array,
) -> None:
    """Count each query's votes, and note the standing after each of the ascending counts `ks`.

    The winner is -1 if no voter has weight. `shares` starts at zero, and is filled unless empty.
    """
    (distances, rows, starts), n_queries = voters, winners.shape[1]
    sums, seniority = _zeros(rule.n_classes), _zeros(rule.n_classes)
    labels = np.empty(ks[-1], np.int64)
    for query in range(task * CHUNK, min(n_queries, (task + 1) * CHUNK)):
        at, voter, total, best, most, senior = starts[query], 0, 0.0, -1, 0.0, math.inf
        width = starts[query + 1] - at
        for step in range(len(ks)):
            while voter < min(simd.item(ks, step), width):
                label = labels[voter] = simd.item(codes, simd.item(rows, at + voter))
                amount = _weight(rule, simd.item(distances, at + voter), simd.item(distances, at))
                votes = sums[label] = simd.item(sums, label) + amount
                rank = max(seniority[label], 1.0 * (width - voter)) if rule.nearest_wins else -label
                better = (votes > most) | ((votes == most) & (rank > senior))
                best, senior = label if better else best, rank if better else senior
                seniority[label], most, total = rank, max(votes, most), total + amount
                voter += 1
            winners[step, query] = best
            for i in range(voter if shares.size else 0):
                shares[step, query, labels[i]] = sums[labels[i]] / total
        for label in labels[:voter]:
            sums[label] = seniority[label] = 0.0


@parallel
def average(
    task: int, weighting: int, voters: Neighborhoods, targets: Array, ks: Array, means: Array
) -> None:
    """Note the weighted mean of each query's targets after each of the ascending counts `ks`.

    It is NaN if no voter has weight.
    """
    (distances, rows, starts), (_, n_queries, n_outputs) = voters, means.shape
    rule, sums = VoteRule(n_outputs, weighting, False), np.empty(n_outputs)
    for query in range(task * CHUNK, min(n_queries, (task + 1) * CHUNK)):
        first = at = starts[query]
        total = 0.0
        for output in range(n_outputs):
            sums[output] = 0.0
        for step in range(len(ks)):
            while at < min(first + ks[step], starts[query + 1]):
                amount = _weight(rule, distances[at], distances[first])
                if weighting == INVERSE and 1 / distances[first] < math.inf:
                    amount = distances[first] / distances[at]  # So no product overflows.
                for output in range(n_outputs):
                    sums[output] += amount * simd.item(targets, rows[at] * n_outputs + output)
                total, at = total + amount, at + 1
            for output in range(n_outputs):
                means[step, query, output] = sums[output] / total


@parallel
def average_reach(task: int, table: NeighborTable, floors: Array, means: Array) -> None:
    """Average each query's distances, where none counts as less than its row's floor."""
    n, k = table.rows.shape
    for query in range(task * CHUNK, min(n, (task + 1) * CHUNK)):
        total = 0.0
        for at in range(query * k, (query + 1) * k):
            floor = simd.item(floors, simd.item(table.rows, at))
            total += max(simd.item(table.distances, at), floor)
        means[query] = total / k


class Bags(NamedTuple):
    """Samples of the training rows, each of which votes as a classifier of its own."""

    counts: Array  #: How often each sample (a column) holds each row.
    k: int
    voting: Array  #: Which samples vote on each query.


@parallel
def vote_bags(
    task: int,
    rule: VoteRule,
    table: NeighborTable,
    codes: Array,
    bags: Bags,
    out: Array,
    short: Array,
) -> None:
    """Add up the samples' probabilities. Mark a query `short` if its neighbours run out."""
    sums, (n, width) = _zeros(rule.n_classes), table.rows.shape
    labels = np.empty(bags.k, np.int64)
    for query in range(task * CHUNK, min(n, (task + 1) * CHUNK)):
        for bag in range(bags.counts.shape[1]):
            if not bags.voting[query, bag]:
                continue
            voters, total, nearest, column = 0, 0.0, 0.0, 0
            while voters < bags.k and column < width:
                row, distance = table.rows[query, column], table.distances[query, column]
                for _ in range(min(bags.counts[row, bag], bags.k - voters)):
                    nearest = nearest if voters else distance
                    amount = _weight(rule, distance, nearest)
                    sums[codes[row]] += amount
                    labels[voters], voters, total = codes[row], voters + 1, total + amount
                column += 1
            short[query] |= voters < bags.k or total == 0
            for voter in range(voters):
                out[query, labels[voter]] += sums[labels[voter]] / total
                sums[labels[voter]] = 0.0
