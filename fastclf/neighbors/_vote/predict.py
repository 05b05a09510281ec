"""The estimators' way from neighbours to predictions."""

from typing import Any, Protocol

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._search.loops.heap import Neighborhoods, NeighborTable
from fastclf.neighbors._vote.loops import (
    CHUNK,
    GIVEN,
    INVERSE,
    UNIFORM,
    VoteRule,
    average,
    average_reach,
    vote,
)


class VoteSettings(Protocol):
    """The parameters of a classifier that act after the search."""

    n_neighbors: int
    weights: Any
    tie_break: str


def weighting_of(weights: Any) -> int:
    """Translate the parameter `weights`."""
    return GIVEN if callable(weights) else INVERSE if weights == "distance" else UNIFORM


def make_rule(model: VoteSettings, n_classes: int) -> VoteRule:
    """Translate a classifier's parameters."""
    return VoteRule(n_classes, weighting_of(model.weights), model.tie_break == "nearest")


def counts_alone(model: VoteSettings) -> bool:
    """Say whether a classifier's vote depends on nothing but the number of voters in each class."""
    return weighting_of(model.weights) == UNIFORM and model.tie_break == "lowest"


def _check_weights(weights: Array, distances: Array) -> Array:
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"The weights function returned {weights[~valid][0]} for a distance of "
            f"{distances[~valid][0]}. Weights must be finite and not negative."
        )
    return weights


def call_weights(function: Any, distances: Array) -> Array:
    """Apply the user's weight function, and check what it returns."""
    weights = np.array(function(distances), dtype=np.float64, order="C")
    if weights.shape != distances.shape:
        raise ValueError(
            f"The weights function returned shape {weights.shape} for distances of shape "
            f"{distances.shape}."
        )
    return _check_weights(weights, distances)


def check_ragged_weights(weights: Any, found: Neighborhoods) -> Array:
    """Check and join the arrays that a weight function returned, one for each query."""
    shapes = [np.shape(own) for own in weights] if np.iterable(weights) else None
    if shapes != [(size,) for size in np.diff(found.starts)]:
        raise ValueError(
            "The weights function must return one array for each query, as long as its distances."
        )
    return _check_weights(np.concatenate(list(weights), dtype=np.float64), found.distances)


def refuse_weightless(weightless: Array, first: int = 0) -> None:
    """Raise an error if any query, numbered from `first`, has neighbours that count for nothing."""
    if weightless.any():
        query = first + weightless.argmax()
        raise ValueError(f"All neighbors of query {query} have zero weights. Change `weights`.")


def tally(
    rule: VoteRule, voters: Neighborhoods, codes: Array, ks: Any, with_shares: bool
) -> tuple[Array, Array]:
    """Return the winning classes and, if asked, all the shares, for each of the ascending `ks`.

    The winner is -1 where no voter has weight.
    """
    n = len(voters.starts) - 1
    winners = np.empty((len(ks), n), np.int64)
    shares = np.zeros((len(ks), n, rule.n_classes * with_shares))
    counts, codes = np.array(ks, np.int64), frozen(codes, np.int64)
    vote(-(-n // CHUNK), rule, voters, codes, counts, winners, shares, cost=4.0 * len(voters.rows))
    return winners, shares


def count_votes(
    rule: VoteRule, table: NeighborTable, codes: Array, ks: Any, with_shares: bool
) -> tuple[Array, Array]:
    """Return what `tally` does for a table, in which every query must have a winner."""
    winners, shares = tally(rule, table.flat(), codes, ks, with_shares)
    refuse_weightless(winners[0] < 0)
    return winners, shares


def mean_targets(weighting: int, voters: Neighborhoods, targets: Array, ks: Any) -> Array:
    """Return the neighbours' mean targets for each of the ascending `ks`; NaN without weight."""
    n, columns = len(voters.starts) - 1, frozen(targets.reshape(len(targets), -1))
    means, counts = np.empty((len(ks), n, columns.shape[1])), np.array(ks, np.int64)
    cost = len(voters.rows) * (3.0 + columns.shape[1])
    average(-(-n // CHUNK), weighting, voters, columns, counts, means, cost=cost)
    return means.reshape(len(ks), n, *targets.shape[1:])


def mean_reach(table: NeighborTable, k_distances: Array) -> Array:
    """Return each query's mean reachability distance, given each training row's k-th distance."""
    n, means = len(table.rows), np.empty(len(table.rows))
    average_reach(-(-n // CHUNK), table, frozen(k_distances), means, cost=2.0 * table.rows.size)
    return means
