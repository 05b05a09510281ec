"""The classifiers' way from neighbours to predictions."""

from typing import Any, Protocol

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._vote.loops import CHUNK, GIVEN, INVERSE, UNIFORM, VoteRule, vote


class VoteSettings(Protocol):
    """The parameters of a classifier that act after the search."""

    n_neighbors: int
    weights: Any
    tie_break: str


def make_rule(model: VoteSettings, n_classes: int) -> VoteRule:
    """Translate a classifier's parameters."""
    weights = model.weights
    weighting = GIVEN if callable(weights) else INVERSE if weights == "distance" else UNIFORM
    return VoteRule(n_classes, weighting, model.tie_break == "nearest")


def call_weights(function: Any, distances: Array) -> Array:
    """Apply the user's weight function, and check what it returns."""
    weights = np.array(function(distances), dtype=np.float64, order="C")
    if weights.shape != distances.shape:
        raise ValueError(
            f"The weights function returned shape {weights.shape} for distances of shape "
            f"{distances.shape}."
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"The weights function returned {weights[~valid][0]} for a distance of "
            f"{distances[~valid][0]}. Weights must be finite and not negative."
        )
    return weights


def count_votes(
    rule: VoteRule, table: NeighborTable, codes: Array, ks: Any, with_shares: bool
) -> tuple[Array, Array]:
    """Return the winning classes and, if asked, all the shares, for each of the ascending `ks`."""
    n = len(table.rows)
    winners = np.empty((len(ks), n), np.int64)
    shares = np.zeros((len(ks), n, rule.n_classes * with_shares))
    counts, codes = np.array(ks, np.int64), frozen(codes, np.int64)
    vote(-(-n // CHUNK), rule, table, codes, counts, winners, shares, cost=4.0 * n * ks[-1])
    if winners[0, query := winners[0].argmin()] < 0:
        raise ValueError(f"All neighbors of query {query} have zero weights. Change `weights`.")
    return winners, shares
