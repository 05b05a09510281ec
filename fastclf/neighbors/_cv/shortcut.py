"""Predicts the held-out rows of any splits, for any number of k, from one list of neighbours."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.splits import Splits, bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions, Shortcuts
from fastclf._core.threads.limits import limit_threads
from fastclf.neighbors._cv.near_ties import CHUNK, SPARE, RoundedRows, weigh_rounding
from fastclf.neighbors._cv.splits import SplitNeighbors
from fastclf.neighbors._mixins import KNeighborsMixin
from fastclf.neighbors._search.exact import DenseSearcher
from fastclf.neighbors._search.loops.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN, MINKOWSKI
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._search.metrics import effective_metric
from fastclf.neighbors._vote.loops import GIVEN, INVERSE, VoteRule
from fastclf.neighbors._vote.predict import (
    call_weights,
    count_votes,
    counts_alone,
    make_rule,
    mean_targets,
    refuse_weightless,
    weighting_of,
)

_Fits = FitGroup[Any]

_BATCH = 1 << 21  # Neighbours, training rows or outputs that are held at a time.
_TRIAL, _LARGE = 256, 1024  # Rows to try first, and those of a split that dwarf a step's own fit.
_NOISY = 1e-3  # A relative error in a distance that makes its inverse worthless.


class KNeighborsShortcuts(Shortcuts, KNeighborsMixin):
    """Validates a k-nearest-neighbours classifier or regressor."""

    _shared_parameters = frozenset(
        {"n_neighbors", "weights", "tie_break", "algorithm", "leaf_size"}
    )

    def _has_tables(self, X: Matrix) -> bool:
        """Say whether the neighbours in a subset of the rows follow from those in all of them."""
        return self.recall == 1 and not (self.metric == "precomputed" and sparse.issparse(X))

    def _bounds_rounding(self, X: Matrix) -> bool:
        """Say whether the metric is a norm, which moves no more than the rows do."""
        if not isinstance(searcher := self._searcher_for(X), DenseSearcher):
            return False
        kind, p, factor = searcher.metric
        return kind in (EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI) and p >= 1 and not len(factor)

    def _predict_splits(self, fits: FitGroup[Self]) -> Iterator[HeldOutPredictions]:
        X, members = fits.data.X, _answerable(fits)
        if not members or not self._has_tables(X):
            return
        if fits.rounded and not self._bounds_rounding(X):
            return
        fits = fits.for_candidates(members)
        most = fits.candidates[-1].n_neighbors + SPARE * fits.rounded
        k, large = int(min(most, fits.splits.train_sizes.min())), fits.splits.sizes[0] >= _LARGE
        with limit_threads(self.n_jobs):
            neighbors = SplitNeighbors(fits, self._searcher_for, k)
            # Where ties abound, every large split would be searched only to be declined.
            if fits.rounded and large and _Batch(_trial(fits), neighbors).declined.any():
                return
            neighbors.tabulate(fits)
        for part in _batches(fits, k):
            with limit_threads(self.n_jobs):
                batch = _Batch(part, neighbors)
            for group in () if batch.declined.all() else batch.groups():
                with limit_threads(self.n_jobs):
                    predictions = batch.predict(group)
                yield from predictions
            if large and batch.declined.mean() >= 0.5:
                return


def _answerable(fits: _Fits) -> list[int]:
    """List the candidates that need no refit, by ascending k."""
    splits = fits.splits
    # Such a split may join rows that a refit would show a weight function in separate calls.
    plain = splits.trains is None and len(splits) > 1 and not fits.rounded
    ks, smallest = (
        [candidate.n_neighbors for candidate in fits.candidates],
        splits.train_sizes.min(),
    )
    members = [c for c, k in enumerate(ks) if k is not None and k <= smallest]
    members = [c for c in members if plain or not callable(fits.candidates[c].weights)]
    return sorted(members, key=ks.__getitem__)


def _trial(fits: _Fits) -> _Fits:
    """Keep only some of the rows that the first split predicts."""
    first = fits.take(np.array([0]))
    test, splits = first.splits.test, first.splits
    some = Splits.of(splits.n_rows, [test[:: len(test) // _TRIAL]], [splits.train(0)])
    return dataclasses.replace(
        first, splits=dataclasses.replace(some, permutations=splits.permutations)
    )


def _output_width(fits: _Fits) -> int:
    """Count the numbers that a vote gives for a row. A near tie is seen only in the shares."""
    inverse = any(weighting_of(c.weights) == INVERSE for c in fits.candidates)
    with_shares = "predict_proba" in fits.outputs or (fits.rounded and inverse)
    return 1 + len(fits.data.classes) * with_shares


def _batches(fits: _Fits, k: int) -> Iterator[_Fits]:
    splits = fits.splits
    sizes = splits.sizes * max(k, _output_width(fits))
    sizes += 0 if splits.trains is None else splits.train_sizes
    if fits.rounded and splits.sizes[0] >= _LARGE:
        # Batches start small and grow, as one that is mostly declined ends the attempt.
        sizes = np.maximum(sizes, _BATCH // np.arange(1, len(sizes) + 1))
    return map(fits.take, bounded_ranges(sizes, _BATCH))


class _Batch:
    """The neighbours for some splits, and each candidate's outputs from them."""

    def __init__(self, fits: _Fits, neighbors: SplitNeighbors) -> None:
        self._fits, splits, candidates = fits, fits.splits, fits.candidates
        self._classifies = len(fits.data.classes) > 0
        self._ks = np.array([candidate.n_neighbors for candidate in candidates])
        alone = len(candidates) == 1 and not fits.rounded
        rough = alone and self._classifies and counts_alone(candidates[0])
        table, apart = neighbors.of_splits(fits, rough)
        self._method: Any = "refit" if alone and apart else "update"
        self._voters = table
        if splits.permutations is not None:
            parts = enumerate(np.split(table.rows, splits.starts[1:-1]))
            rows = np.concatenate([splits.target_rows(s, part) for s, part in parts])
            self._voters = table._replace(rows=rows)
        self._noise = self._weigh_rounding(table) if fits.rounded else np.zeros(len(splits.test))
        inverse = any(weighting_of(candidate.weights) == INVERSE for candidate in candidates)
        # A split comes back for all the candidates or none, so that they still share its search.
        self.declined = self._in_any_row(self._noise > (_NOISY if inverse else 1))

    def _in_any_row(self, flags: Array) -> Array:
        return np.asarray(np.logical_or.reduceat(flags, self._fits.splits.starts[:-1]))

    def _weigh_rounding(self, table: NeighborTable) -> Array:
        fits, (n, width) = self._fits, table.rows.shape
        X, splits, counted = fits.data.X, fits.splits, np.zeros(width + 1, bool)
        for candidate in fits.candidates:
            by_order = self._classifies and candidate.tie_break == "nearest"
            counted[1 if by_order else candidate.n_neighbors : candidate.n_neighbors + 1] = True
        owners = np.repeat(np.arange(len(splits)) * (fits.scaling is not None), splits.sizes)
        scaling = fits.scaling or (np.zeros((1, X.shape[1])), np.ones((1, X.shape[1])))
        shifts, scales = map(frozen, scaling)
        only_scaled = fits.scaling is not None and fits.data.origins is None
        model = fits.candidates[0]
        metric, _ = effective_metric(model.metric, model.p, model.metric_params)
        euclidean = only_scaled and metric == "euclidean"
        rounded = RoundedRows(X, splits.test, owners, shifts, scales, fits.epsilon, euclidean)
        targets, noise = fits.data.targets.astype(np.float64)[self._voters.rows], np.empty(n)
        cost = n * 3.0 * (width + X.shape[1])
        weigh_rounding(-(-n // CHUNK), rounded, table, targets, counted.cumsum(), noise, cost=cost)
        return noise

    def _rule(self, candidate: Any) -> VoteRule:
        if self._classifies:
            return make_rule(candidate, len(self._fits.data.classes))
        return VoteRule(0, weighting_of(candidate.weights), False)

    def groups(self) -> Iterator[list[int]]:
        """Yield candidates that one pass over the voters serves, as many as fit in memory."""
        groups: dict[tuple[VoteRule, int], list[int]] = {}
        for c, candidate in enumerate(self._fits.candidates):
            rule = self._rule(candidate)
            groups.setdefault((rule, c if rule.weighting == GIVEN else -1), []).append(c)
        step = 1 + _BATCH // (len(self._noise) * _output_width(self._fits))
        for members in groups.values():
            yield from (members[first : first + step] for first in range(0, len(members), step))

    def _weighted(self, candidate: Any) -> NeighborTable:
        """Apply a weight function to each split apart: it may look at all that it is given."""
        k, (distances, rows) = candidate.n_neighbors, self._voters
        parts = np.split(distances[:, :k].copy(), self._fits.splits.starts[1:-1])
        weights = np.concatenate([call_weights(candidate.weights, part) for part in parts])
        return NeighborTable(weights, rows[:, :k].copy())

    def _close_votes(self, shares: Array) -> Array:
        """Mark the splits in which an error in the weights could change a winner."""
        second, first = np.partition(shares, -2, axis=1)[:, -2:].T
        weighed = self._voters.distances[:, 0] > 0
        return self._in_any_row(weighed & (first - second <= 4 * self._noise))

    def predict(self, members: list[int]) -> list[HeldOutPredictions]:
        """Return the outputs of one of the `groups`."""
        fits, first, ks = self._fits, self._fits.candidates[members[0]], self._ks[members]
        rule, targets, declined = self._rule(first), fits.data.targets, [self.declined] * len(ks)
        voters = self._weighted(first) if rule.weighting == GIVEN else self._voters
        if self._classifies:
            winners, shares = count_votes(rule, voters, targets, ks, _output_width(fits) > 1)
            outputs = {"predict": winners, "predict_proba": shares}
            if fits.rounded and rule.weighting == INVERSE and "predict" in fits.outputs:
                declined = [self.declined | self._close_votes(own) for own in shares]
        else:
            outputs = {"predict": mean_targets(rule.weighting, voters.flat(), targets, ks)}
            refuse_weightless(np.isnan(outputs["predict"][0]))
        return [
            fits.predictions(
                c, {name: outputs[name][i] for name in fits.outputs}, declined[i], self._method
            )
            for i, c in enumerate(members)
        ]
