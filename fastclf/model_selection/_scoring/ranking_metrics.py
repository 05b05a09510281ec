"""The AUC and the average precision of many segments at once."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf.metrics._mann_whitney import share_ranked_right
from fastclf.model_selection._scoring.segments import Segments, SegmentScores
from fastclf.model_selection._scoring.small_aucs import small_aucs


class _Ranking(NamedTuple):
    """Segments of one size, one in each row, sorted from the highest score down."""

    positions: Array
    true: Array
    weights: Array
    ties_with_next: Array

    def down_to(self, weights: Array) -> Array:
        """For each row, sum over those that score at least as much."""
        sums = weights.cumsum(axis=1)
        if self.ties_with_next.any():
            sums[:, :-1][self.ties_with_next] = np.inf
            sums = np.minimum.accumulate(sums[:, ::-1], axis=1)[:, ::-1]
        return sums

    def above(self, weights: Array) -> Array:
        """For each row, sum over those that score more, and half of those that tie."""
        before = np.zeros_like(weights)
        before[:, 1:] = np.where(self.ties_with_next, 0.0, weights.cumsum(axis=1)[:, :-1])
        return np.asarray(np.maximum.accumulate(before, axis=1) + self.down_to(weights)) / 2


def _rankings(segments: Segments, scores: Array) -> Iterator[_Ranking]:
    """Sort each segment. Folds have few sizes, so a few tables hold any number of them."""
    sizes = segments.sizes
    for size in set(sizes.tolist()):
        positions = np.flatnonzero(sizes == size)
        firsts = segments.starts[positions, None]
        rows = firsts + (-scores[firsts + np.arange(size)]).argsort(axis=1)
        weights = np.ones(rows.shape) if segments.weights is None else segments.weights[rows]
        ordered = scores[rows]
        yield _Ranking(positions, segments.true[rows], weights, ordered[:, 1:] == ordered[:, :-1])


def aucs(scores: Array, positive: Array, starts: Array) -> Array:
    """Return each segment's unweighted AUC, or NaN where it lacks positive or negative rows."""
    if np.isnan(scores).any():
        raise ValueError("The model's scores contain NaN, so they have no AUC.")
    if len(starts) > 1000 and np.diff(starts).max() <= 256:
        return small_aucs(scores, positive, starts)
    out = np.full(len(starts) - 1, np.nan)
    for segment, (start, stop) in enumerate(itertools.pairwise(starts.tolist())):
        if 0 < np.count_nonzero(positive[start:stop]) < stop - start:
            out[segment] = share_ranked_right(positive[start:stop], scores[start:stop])
    return out


def _against_the_rest(segments: Segments, scores: Array, code: int) -> Array:
    if segments.weights is None:
        return aucs(scores, segments.true == code, segments.starts)
    out = np.empty(len(segments.sizes))
    for ranking in _rankings(segments, scores):
        own, rest = (
            ranking.weights * rows for rows in (ranking.true == code, ranking.true != code)
        )
        pairs = own.sum(axis=1) * rest.sum(axis=1)
        out[ranking.positions] = (rest * ranking.above(own)).sum(axis=1) / pairs
    return out


def _against_each(segments: Segments, scores: Array, code: int, counts: Array) -> Array:
    """Return one class's AUC against each of the others, and 0 against itself."""
    wins = np.empty(counts.shape)
    for ranking in _rankings(segments, scores):
        count, size = ranking.true.shape
        table = Segments(np.arange(count + 1) * size, ranking.true.ravel(), None, segments.classes)
        above = ranking.above(ranking.weights * (ranking.true == code))
        wins[ranking.positions] = table.by_class(table.true, above.ravel())
    wins[:, code] = 0.0
    return np.asarray(wins / (counts * counts[:, code, None]))


def _over_pairs(segments: Segments, scores: Array, counts: Array, weighted: bool) -> Array:
    sums = np.zeros(len(counts))
    for code, column in enumerate(scores.T):
        weights = counts + counts[:, code, None] if weighted else 1.0
        sums += (weights * _against_each(segments, column, code, counts)).sum(axis=1)
    n_classes = counts.shape[1]
    return np.asarray(sums / (n_classes - 1) / (2 * counts.sum(axis=1) if weighted else n_classes))


def roc_auc(
    segments: Segments, scores: Array, *, average: Any = "macro", multi_class: Any = "raise"
) -> SegmentScores | None:
    if average not in ("macro", "weighted") or multi_class not in ("raise", "ovr", "ovo"):
        return None
    masses, lacking = segments.by_class(segments.true, segments.weights), segments.lack_a_class
    if scores.ndim == 1:
        values = _against_the_rest(segments, scores, 1)
    elif multi_class == "raise" or not np.allclose(1, scores.sum(axis=1)):
        return None
    elif multi_class == "ovr":
        each = np.column_stack([_against_the_rest(segments, s, k) for k, s in enumerate(scores.T)])
        weights = masses if average == "weighted" else np.ones_like(masses)
        values = np.where(weights > 0, each * weights, 0.0).sum(axis=1) / weights.sum(axis=1)
    elif segments.weights is None:
        values = _over_pairs(segments, scores, masses, average == "weighted")
    else:
        return None
    weighed = masses > 0
    cases = 2 * ~weighed.all(axis=1) + 4 * (weighed.sum(axis=1) == 1) + 8 * ~weighed[:, 0]
    return SegmentScores(np.where(lacking, np.nan, values), np.where(lacking, 1, cases))


def _precision_over_recall(segments: Segments, scores: Array, code: int) -> Array:
    out = np.empty(len(segments.sizes))
    for ranking in _rankings(segments, scores):
        own = ranking.weights * (ranking.true == code)
        precisions = ranking.down_to(own) / ranking.down_to(ranking.weights)
        shares = own / own.sum(axis=1, keepdims=True)
        out[ranking.positions] = np.where(own > 0, shares * precisions, 0.0).sum(axis=1)
    return out


def average_precision(
    segments: Segments, scores: Array, *, pos_label: Any = 1
) -> SegmentScores | None:
    masses, labels = segments.by_class(segments.true, segments.weights), segments.classes.tolist()
    if scores.ndim == 1 and pos_label in labels:
        code = labels.index(pos_label)
        return SegmentScores(_precision_over_recall(segments, scores, code), masses[:, code] == 0)
    if scores.ndim == 1 or pos_label != 1:
        return None
    each = [_precision_over_recall(segments, column, k) for k, column in enumerate(scores.T)]
    lacking = segments.lack_a_class
    cases = np.where(lacking, 1, 2 * ~masses.all(axis=1))
    return SegmentScores(np.where(lacking, np.nan, np.mean(each, axis=0)), cases)
