"""Cut rows into folds that keep each group whole, and that train on the past."""

import dataclasses
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf.model_selection import StratifiedKFold

_FEWEST_SAMPLED = 3  # Rows of a class: one for each fold of the tuning.


class Split(NamedTuple):
    train: Array
    test: Array


def numbered(values: Array | None) -> Array | None:
    """Replace values by their positions among the different ones, in order."""
    return None if values is None else np.unique(values, return_inverse=True)[1]


def sample_rows(codes: Array, most: float, seed: int) -> Array:
    """Draw about `most` rows, in the classes' proportions but with a few of each."""
    if len(codes) <= most:
        return np.arange(len(codes))
    order = np.random.default_rng(seed).permutation(len(codes))
    classes = (order[codes[order] == code] for code in np.unique(codes))
    kept = [rows[: max(_FEWEST_SAMPLED, round(len(rows) * most / len(codes)))] for rows in classes]
    return np.sort(np.concatenate(kept))


def group_counts(groups: Array, codes: Array) -> sparse.csr_array:
    """Count each group's rows of each class."""
    return sparse.csr_array((np.ones(len(codes), int), (groups, codes)))


def _deal_groups(groups: Array, codes: Array, n_folds: int, seed: int) -> Array:
    """Give each group to the fold with the fewest rows of its rarest class, large groups first.

    `StratifiedGroupKFold` tries every fold for every group, and takes minutes on a large table.
    """
    counts = group_counts(groups, codes)
    by_rarity = np.argsort(np.bincount(counts.indices), kind="stable")
    counts = counts[:, by_rarity].sorted_indices()
    firsts, chance = counts.indptr[:-1], np.random.default_rng(seed).random(counts.shape[0])
    order = np.lexsort((chance, -counts.data[firsts], counts.indices[firsts]))
    starts, classes, sizes = (
        part.tolist() for part in (counts.indptr, counts.indices, counts.data)
    )
    loads, totals = [[0] * n_folds for _ in by_rarity], [0] * n_folds
    folds = np.empty(len(order), int)
    for group in order.tolist():
        *_, fold = min(zip(loads[classes[starts[group]]], totals, range(n_folds), strict=True))
        for place in range(starts[group], starts[group + 1]):
            loads[classes[place]][fold] += sizes[place]
            totals[fold] += sizes[place]
        folds[group] = fold
    return folds[groups]


def time_blocks(times: Array, count: int) -> Array:
    """Cut `count` spans of time with about equal rows, or fewer. Equal times stay together."""
    ends = np.cumsum(np.bincount(times))
    count, before = min(count, len(ends)), np.append(0, ends)
    steps = np.arange(1, count)
    nearest = np.rint(np.interp(len(times) * steps / count, before, np.arange(len(before))))
    # However the rows crowd, every span has a time of its own.
    cuts = np.maximum.accumulate((nearest - steps).clip(0, len(ends) - count)) + steps
    return np.searchsorted(cuts, times, "right")


@dataclasses.dataclass(frozen=True, eq=False)
class RowStructure:
    """Each row's class, and perhaps its group and its time. Those two are `numbered`."""

    codes: Array
    groups: Array | None = None
    times: Array | None = None

    def take(self, rows: Array) -> "RowStructure":
        """Return that of some rows."""
        kept = (None if own is None else numbered(own[rows]) for own in (self.groups, self.times))
        return RowStructure(self.codes[rows], *kept)

    @property
    def most_folds(self) -> int:
        """How many folds these rows allow."""
        limits = [] if self.groups is None else [self.groups.max() + 1]
        limits += [] if self.times is None else [self.times.max()]
        return int(min(limits or [np.bincount(self.codes).max()]))

    def partition(self, count: int, seed: int) -> Array:
        """Give every row a part: by group, or else by time, or else at random within its class."""
        if self.groups is not None:
            return _deal_groups(self.groups, self.codes, count, seed)
        if self.times is not None:
            return time_blocks(self.times, count)
        folds, splitter = (
            np.empty_like(self.codes),
            StratifiedKFold(count, shuffle=True, random_state=seed),
        )
        with warnings.catch_warnings(action="ignore"):  # The rare classes have been named already.
            for number, (_, test) in enumerate(splitter.split(self.codes, self.codes)):
                folds[test] = number
        return folds

    def _forward(self, times: Array, n_folds: int, seed: int) -> list[tuple[Array, Array]]:
        """Predict each span of time from those before it.

        A group with rows on both sides stays only on one: on the later, in one of the folds.
        """
        blocks = time_blocks(times, n_folds + 1)
        masks = [(blocks <= fold, blocks == fold + 1) for fold in range(n_folds)]
        if (groups := self.groups) is not None:
            turns = self.partition(n_folds, seed)
            for fold, (past, later) in enumerate(masks):
                on_both = np.isin(groups, np.intersect1d(groups[past], groups[later]))
                past &= ~on_both | (turns != fold)
                later &= ~on_both | (turns == fold)
        return masks

    def folds(self, n_folds: int, seed: int) -> list[Split]:
        """Make so many splits, or as many as the rows allow."""
        if (n_folds := min(n_folds, self.most_folds)) < (2 if self.times is None else 1):
            return []
        if self.times is not None:
            masks = self._forward(self.times, n_folds, seed)
        else:
            parts = self.partition(n_folds, seed)
            masks = [(parts != fold, parts == fold) for fold in range(n_folds)]
        return [Split(*map(np.flatnonzero, pair)) for pair in masks if all(map(np.any, pair))]
