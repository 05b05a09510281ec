"""The mean and variance of each column over each split's training rows."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array, frozen
from fastclf._core.columns import typical_row
from fastclf._core.protocols.splits import SplitTable
from fastclf.model_selection._steps.moment_loops import power_sums

#: Subtraction is trusted while it leaves this share of a sum of squares: it loses 4 digits of 16.
LEFT_AFTER_SUBTRACTION = 1e-4
_ROWS_AT_ONCE = 1 << 20


class Moments(NamedTuple):
    """With one entry for each split, each group of rows within it, and each column."""

    counts: Array  #: Its last axis has length 1.
    means: Array
    squares: Array  #: The sum of squared deviations from the mean.


def _moments(X: Array, rows: Array, keys: Array, origins: Array, n_keys: int) -> tuple[Array, ...]:
    """Count, and sum the powers of, the rows with each key."""
    counts = np.bincount(keys, minlength=n_keys)
    rows = rows if (keys[1:] >= keys[:-1]).all() else rows[keys.argsort(kind="stable")]
    starts = np.append(0, counts.cumsum())
    # Measured from one of their own rows, the sums cannot cancel by more than a factor of n.
    origins = origins if len(origins) else X[rows[starts[:-1].clip(max=len(rows) - 1)]]
    return counts[:, None], *power_sums(X, rows, starts, frozen(origins)), origins


def _finish(counts: Array, first: Array, second: Array, origins: Array) -> Moments:
    offsets = first / np.maximum(counts, 1)
    return Moments(counts, origins + offsets, np.maximum(second - first * offsets, 0))


def _afresh(table: SplitTable, n_groups: int) -> Moments:
    parts = []
    for batch in table.batches(_ROWS_AT_ONCE):
        starts, rows, targets, _ = batch.training_sets()
        keys = np.repeat(np.arange(len(starts) - 1) * n_groups, np.diff(starts))
        keys += targets if n_groups > 1 else 0
        sums = _moments(table.data.X, rows, keys, np.empty(0), (len(starts) - 1) * n_groups)
        parts.append(_finish(*sums))
    shape = len(table.splits), n_groups, -1
    return Moments(*(np.concatenate(part).reshape(shape) for part in zip(*parts, strict=True)))


def _by_subtraction(table: SplitTable, n_groups: int) -> Moments:
    X, splits, rows = table.data.X, table.splits, np.arange(table.splits.n_rows)
    groups = table.data.targets if n_groups > 1 else np.zeros_like(rows)
    origins = np.array([typical_row(X, rows[groups == k]) for k in range(n_groups)])
    totals = _moments(X, rows, groups, origins, n_groups)[:3]
    keys = np.repeat(np.arange(len(splits)) * n_groups, splits.sizes) + groups[splits.test]
    held = _moments(X, splits.test, keys, origins, len(splits) * n_groups)[:3]
    left = (a - b.reshape(len(splits), n_groups, -1) for a, b in zip(totals, held, strict=True))
    moments = _finish(*left, origins)  # type: ignore[call-arg]
    cancelled = ~(moments.squares >= LEFT_AFTER_SUBTRACTION * totals[2]).all(axis=(1, 2))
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
        if table.scaling is None:
            return Moments(counts, means, squares)
        shift, scale = (part[:, None] for part in table.scaling)
        return Moments(counts, (means - shift) * scale, squares * scale * scale)
