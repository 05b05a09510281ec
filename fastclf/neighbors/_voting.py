"""The classifiers' way from neighbours to predictions."""

from typing import Any

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf.neighbors._votes import CHUNK, GIVEN, INVERSE, UNIFORM, Rule, vote


def make_rule(n_classes: int, weights: Any, tie_break: str) -> Rule:
    """Translate a classifier's parameters."""
    weighting = GIVEN if callable(weights) else INVERSE if weights == "distance" else UNIFORM
    return Rule(n_classes, weighting, tie_break == "nearest")


def call_weights(function: Any, distances: Array) -> Array:
    """Apply the user's weight function, and check what it returns."""
    weights = np.asarray(function(distances), dtype=np.float64)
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


def elect(rule: Rule, labels: Array, distances: Array, with_shares: bool) -> Array:
    """Return each query's winning class, or else the share of every class."""
    n = len(labels)
    winners, shares = np.empty(n, np.int64), np.zeros((n * with_shares, rule.n_classes))
    tables = frozen(labels, np.int64), frozen(distances)
    vote(-(-n // CHUNK), rule, *tables, winners, shares, cost=4.0 * labels.size)
    if winners[query := winners.argmin()] < 0:
        raise ValueError(f"All neighbors of query {query} have zero weights. Change `weights`.")
    return shares if with_shares else winners
