"""The mean and variance of each column over each split's training rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.columns import typical_row
from fastclf._core.protocols.splits import SplitTable
from fastclf.model_selection._steps.moment_loops import PowerSums, power_sums, to_moments

_ROWS_AT_ONCE = 1 << 20


class Moments(NamedTuple):
    """With one entry for each split, each group of rows within it, and each column."""

    counts: Array  #: Its last axis has length 1.
    means: Array
    squares: Array  #: The sum of squared deviations from the mean.


def _sums_by_key(
    X: Array, rows: Array, keys: Array, n_keys: int, origins: Array | None
) -> PowerSums:
    counts = np.bincount(keys, minlength=n_keys)
    rows = rows if (keys[1:] >= keys[:-1]).all() else rows[keys.argsort(kind="stable")]
    if origins is None:  # From one of their own rows, the sums cannot cancel by more than n times.
        origins = X[rows[(counts.cumsum() - counts).clip(max=len(rows) - 1)]]
    return power_sums(X, rows, counts, origins)


def _by_split(parts: Iterable[Array], table: SplitTable, n_groups: int) -> Moments:
    return Moments(*(part.reshape(len(table.splits), n_groups, -1) for part in parts))


def _afresh(table: SplitTable, n_groups: int) -> Moments:
    parts = []
    for batch in table.batches(_ROWS_AT_ONCE):
        starts, rows, targets, _ = batch.training_sets()
        keys = np.repeat(np.arange(len(starts) - 1) * n_groups, np.diff(starts))
        keys += targets if n_groups > 1 else 0
        sums = _sums_by_key(table.data.X, rows, keys, (len(starts) - 1) * n_groups, None)
        to_moments(sums)
        parts.append(sums[:3])
    joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return _by_split(joined, table, n_groups)


def _by_subtraction(table: SplitTable, n_groups: int) -> Moments:
    X, splits, rows = table.data.X, table.splits, np.arange(table.splits.n_rows)
    groups = table.data.targets if n_groups > 1 else np.zeros_like(rows)
    origins = np.array([typical_row(X, rows[groups == k]) for k in range(n_groups)])
    totals = _sums_by_key(X, rows, groups, n_groups, origins)
    keys = np.repeat(np.arange(len(splits)) * n_groups, splits.sizes) + groups[splits.test]
    held = _sums_by_key(X, splits.test, keys, len(splits) * n_groups, origins)
    cancelled = ~to_moments(held, totals).reshape(len(splits), -1).all(axis=1)
    moments = _by_split(held[:3], table, n_groups)
    if len(again := np.flatnonzero(cancelled)):
        for whole, part in zip(moments, _afresh(table.take(again), n_groups), strict=True):
            whole[again] = part
    return moments


def training_moments(table: SplitTable, by_class: bool = False) -> Moments:
    """Return the moments of dense rows, as each split sees them. Weights do not count."""
    splits, n_groups = table.splits, len(table.data.classes) if by_class else 1
    same_groups = splits.permutations is None or not by_class
    subtracts = splits.trains is None and same_groups and len(splits) > 2
    with np.errstate(over="ignore", invalid="ignore"):
        counts, means, squares = (_by_subtraction if subtracts else _afresh)(table, n_groups)
        if table.scaling:
            shift, scale = (part[:, None] for part in table.scaling)
            means -= shift
            for part in (means, squares, squares):
                part *= scale
    return Moments(counts, means, squares)
