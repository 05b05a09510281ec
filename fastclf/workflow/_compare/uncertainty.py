"""Intervals and tests for the metric that is ranked, from each prediction's influence on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.metrics._mann_whitney import half_wins
from fastclf.model_selection._scoring.jackknife import Estimate, Jackknife, overlap_factor, share
from fastclf.workflow._compare.splitting import RowStructure, time_blocks

# Rows that are near in time resemble each other, so spans of time are resampled as groups are.
_SPANS = 20


class WeightedEstimate(NamedTuple):
    """A score, and what each prediction counts for in it."""

    estimate: Estimate
    weights: Array


def label_estimate(
    metric: str, true: Array, predicted: Array, positive: int | None
) -> WeightedEstimate | None:
    """Treat a metric as a mean of shares of hits: among all rows, or those of each class.

    A class's F1 is that share among its true rows and its predicted rows together.
    """
    kinds = {"accuracy": [0 * true], "balanced_accuracy": [true], "f1": [true, predicted]}[metric]
    hits, size = true == predicted, max(true.max(), predicted.max()) + 1
    totals = np.sum([np.bincount(kind, minlength=size) for kind in kinds], axis=0)
    shares = np.sum([np.bincount(kind, hits, size) for kind in kinds], axis=0) / totals.clip(1)
    used = totals > 0
    if metric == "f1" and positive is not None:
        used &= np.arange(size) == positive
    if not used.any():
        return None
    weights = used / totals.clip(1) / used.sum()
    influence = np.sum([(hits - shares[kind]) * weights[kind] for kind in kinds], axis=0)
    estimate = Estimate(float(shares[used].mean()), influence)
    return WeightedEstimate(estimate, np.sum([weights[kind] for kind in kinds], axis=0))


def _one_auc(positive: Array, scores: Array) -> tuple[float, Array, Array]:
    """Return an AUC, with each row's influence and weight, from DeLong's placements."""
    placements = np.empty(len(scores))
    for side, sign in ((positive, 1), (~positive, -1)):
        rivals = np.sort(sign * scores[~side])
        placements[side] = half_wins(sign * scores[side], rivals) / (2 * len(rivals))
    weights = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
    auc = float(placements[positive].mean())
    return auc, (placements - auc) * weights, weights / 2


def auc_estimate(folds: Sequence[tuple[Array, Array]]) -> WeightedEstimate | None:
    """Average the AUC over the classes of each fold, and over the folds that have two or more."""
    values, parts = [], []
    for true, scores in folds:
        parts.append(np.zeros((2, len(true))))
        if len(present := np.unique(true)) > 1:
            values.append(0.0)
            for code in present:
                auc, *own = _one_auc(true == code, scores[:, code])
                values[-1] += auc / len(present)
                parts[-1] += np.array(own) / len(present)
    if not values:
        return None
    influence, weights = np.hstack(parts) / len(values)
    return WeightedEstimate(Estimate(float(np.mean(values)), influence), weights)


class Resampling(NamedTuple):
    """What is left out in turn from some held-out predictions: rows, groups or spans of time."""

    units: Array
    factor: float = 1.0
    noun: str = "rows"

    @classmethod
    def of(cls, structure: RowStructure, tests: Sequence[Array], n_train: float) -> "Resampling":
        """Suit the predictions of these splits, laid end to end."""
        rows = np.concatenate(tests)
        own, factor = (
            structure.take(rows),
            overlap_factor(len(tests), len(np.unique(rows)), n_train),
        )
        if own.groups is not None:
            return cls(own.groups, factor, "whole groups")
        if own.times is not None and own.times.any():
            return cls(time_blocks(own.times, _SPANS), factor, "spans of time")
        return cls(rows, factor)

    def interval(self, found: WeightedEstimate) -> tuple[float, float]:
        """Return the 95% interval."""
        return Jackknife(self.units, found.weights, self.factor).interval(found.estimate)

    def rate_interval(self, called: Array, among: Array) -> tuple[float, float] | None:
        """Return that of the share of some rows that are called positive."""
        if not among.any():
            return None
        return self.interval(WeightedEstimate(share(called & among, among), among))

    def p_value(self, a: WeightedEstimate, b: WeightedEstimate) -> float:
        """Test that two scores are equal."""
        jackknife = Jackknife(self.units, a.weights + b.weights, self.factor)
        return jackknife.p_value(a.estimate, b.estimate)
