"""Predicts the held-out rows of any splits, for any number of k, from one table of neighbours."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from fastclf._core.arrays import Array, Matrix
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf.neighbors._cv.splits_loops import CHUNK, SharedTable, drop_held_out, keep_listed
from fastclf.neighbors._search.exact import PrecomputedSearcher, Searcher
from fastclf.neighbors._search.loops.heap import NeighborTable
from fastclf.neighbors._vote.loops import GIVEN, VoteRule
from fastclf.neighbors._vote.predict import VoteSettings, call_weights, count_votes, make_rule

_Fits = FitGroup[VoteSettings]
MakeSearcher = Callable[[Matrix], Searcher]

_BATCH = 1 << 19  # Neighbours that are filtered and counted at a time.
_MAX_TABLE = 1 << 27
_SETUP = 2000  # A search costs as much to set up as this many neighbours cost to find.


def table_width(k: int, survival: float, risk: float, most: int) -> int:
    """Return how many neighbours it takes for k to survive, in all but a share `risk` of cases."""
    width = min(most, int(k / survival))
    while width < most and special.bdtr(k - 1, width, survival) > risk:
        width += 1 + width // 32
    return min(width, most)


class _SplitNeighbors:
    """The k nearest training rows of the rows that each split holds out."""

    def __init__(self, fits: _Fits, make_searcher: MakeSearcher, k: int) -> None:
        self._X, self._splits, self._make_searcher = fits.data.X, fits.splits, make_searcher
        self._k, self._whole = k, make_searcher(fits.data.X)
        self.source = self._tabulate(alone=len(fits.candidates) == 1)

    def _tabulate(self, alone: bool) -> SharedTable | None:
        """Search all the rows once, unless a search for each split would cost much less."""
        splits, k, n = self._splits, self._k, self._splits.n_rows
        smallest, n_entries = min(int(splits.train_sizes.min()), n), len(splits.test)
        # A row with too few survivors is searched again, so about one in 1,000 rows may be.
        risk, asked = 1e-3 * min(1, n / n_entries), np.bincount(splits.test, minlength=n) > 0
        if splits.trains is None:
            width = table_width(k, smallest / n, risk, k + n - smallest)
        else:  # Such lists may repeat rows, and a tie must be seen to its end.
            width = table_width(k + 3, 0.8 * smallest / n, risk, n)
        # Both costs are in neighbours found, and indexing a row counts a quarter. For a lone
        # candidate the table is all that is shared, so it is given up only at a clear loss.
        size, apart = asked.sum() * width, n_entries * k + len(splits) * (_SETUP + smallest / 4)
        if size > min(apart * (4 if alone else 1), _MAX_TABLE):
            return None
        Q = self._X if asked.all() else self._X[np.flatnonzero(asked)]
        return SharedTable(self._whole.nearest(Q, width), asked.cumsum() - 1)

    def _search(self, split: int, queries: Array) -> tuple[Array, Array]:
        train = self._splits.train(split)
        if isinstance(self._whole, PrecomputedSearcher):
            distances, places = self._whole.nearest(self._X[np.ix_(queries, train)], self._k)
        else:
            searcher = self._make_searcher(self._X[train])
            distances, places = searcher.nearest(self._X[queries], self._k)
        return distances, train[places]

    def _filter(self, source: SharedTable, first: int, stop: int, out: NeighborTable) -> None:
        splits, n = self._splits, self._splits.n_rows
        starts = splits.starts[first : stop + 1]
        if splits.trains is None:
            tasks = min(stop - first, 1 + out.rows.size // (4 * n + 4096))
            edges = np.arange(tasks + 1) * (stop - first) // tasks
            drop_held_out(tasks, source, splits.test, starts, edges, out, cost=3.0 * out.rows.size)
            return
        for split, (begin, end) in enumerate(itertools.pairwise(starts - starts[0]), first):
            train = splits.train(split)
            part = NeighborTable(out.distances[begin:end], out.rows[begin:end])
            listed = train.argsort(), np.append(0, np.bincount(train, minlength=n).cumsum())
            tasks, cost = -(-(end - begin) // CHUNK), 8.0 * part.rows.size
            keep_listed(tasks, source, splits.held_out(split), *listed, part, cost=cost)
            part.rows[:] = np.append(train, -1)[part.rows]

    def of_splits(self, first: int, stop: int) -> NeighborTable:
        """Return the neighbours for a range of splits, searching again where too few survive."""
        starts = self._splits.starts[first : stop + 1]
        shape = starts[-1] - starts[0], self._k
        out = NeighborTable(np.empty(shape), np.full(shape, -1))
        if self.source is not None:
            self._filter(self.source, first, stop, out)
        short = np.flatnonzero(out.rows[:, -1] < 0)
        owners = np.searchsorted(starts, short + starts[0], side="right") - 1
        for owner, at in zip(*np.unique(owners, return_index=True), strict=True):
            lines = short[at : np.searchsorted(owners, owner, side="right")]
            queries = self._splits.test[lines + starts[0]]
            out.distances[lines], out.rows[lines] = self._search(first + owner, queries)
        return out


def _batches(starts: Array, size: int) -> Iterator[tuple[int, int]]:
    """Cut the splits into ranges that hold out about `size` rows."""
    edges = np.searchsorted(starts, np.append(np.arange(0, starts[-1], size), starts[-1]))
    return itertools.pairwise(np.unique(edges).tolist())


def _group_by_rule(fits: _Fits, ks: Array, members: Array) -> list[tuple[VoteRule, list[int]]]:
    """List the candidates that one count of the votes serves, by ascending k."""
    groups: dict[tuple[VoteRule, int], list[int]] = {}
    for i in members[np.argsort(ks[members], kind="stable")].tolist():
        rule = make_rule(fits.candidates[i], len(fits.data.classes))
        groups.setdefault((rule, i if rule.weighting == GIVEN else -1), []).append(i)
    return [(rule, group) for (rule, _), group in groups.items()]


def _weighted(candidate: VoteSettings, table: NeighborTable, starts: Array) -> NeighborTable:
    """Apply a weight function to each split apart: it may look at all that it is given."""
    k = candidate.n_neighbors
    parts = np.split(table.distances[:, :k].copy(), starts[1:-1] - starts[0])
    weights = np.concatenate([call_weights(candidate.weights, part) for part in parts])
    return NeighborTable(weights, table.rows[:, :k].copy())


def predict_splits(fits: _Fits, make_searcher: MakeSearcher) -> Iterator[HeldOutPredictions]:
    """Predict for exact kNN classifiers that have the same metric."""
    splits, ks = fits.splits, np.array([candidate.n_neighbors for candidate in fits.candidates])
    declined = ks > splits.train_sizes.min()
    if splits.trains is not None or len(splits) == 1:
        # Such a split may join rows that a refit would show a weight function in separate calls.
        declined |= [callable(candidate.weights) for candidate in fits.candidates]
    if declined.all():
        return
    k, with_shares = int(ks[~declined].max()), "predict_proba" in fits.outputs
    neighbors = _SplitNeighbors(fits, make_searcher, k)
    groups = _group_by_rule(fits, ks, np.flatnonzero(~declined))
    winners = np.zeros((len(ks), len(splits.test)), np.int32)
    shares = np.zeros((*winners.shape, len(fits.data.classes) * with_shares))
    for first, stop in _batches(splits.starts, 1 + _BATCH // k):
        table, starts = neighbors.of_splits(first, stop), splits.starts[first : stop + 1]
        for rule, members in groups:
            given = rule.weighting == GIVEN
            voters = _weighted(fits.candidates[members[0]], table, starts) if given else table
            at = members, slice(starts[0], starts[-1])
            winners[at], shares[at] = count_votes(
                rule, voters, fits.data.targets, ks[members], with_shares
            )
    shared = neighbors.source is not None or len(ks) > 1
    for c in np.flatnonzero(~declined).tolist():
        outputs = {name: winners[c] if name == "predict" else shares[c] for name in fits.outputs}
        yield fits.predictions(c, outputs, method="update" if shared else "refit")
