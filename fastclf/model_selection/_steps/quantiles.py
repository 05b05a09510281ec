"""Quantiles, and so the extremes, of each column over each split's training rows."""

from collections.abc import Sequence

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import SplitTable, bounded_ranges

_SPLITS_TO_REPAY_SORTING = 20  # Sorting costs about log2(n) passes, and each split one of its own.
_RANKS_AT_ONCE = 1 << 21


def _from_sorted_columns(X: Array, held_out: Array, shares: Sequence[float]) -> Array:
    """Read the quantiles off the sorted columns, stepping over each split's held-out rows."""
    (n, d), p = X.shape, held_out.shape[1]
    order = X.argsort(axis=0)
    ordered, ranks = np.take_along_axis(X, order, axis=0), np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(n)[:, None], axis=0)
    out = np.empty((len(shares), len(held_out), d))
    for part in bounded_ranges(np.full(len(held_out), p * d), _RANKS_AT_ONCE):
        # How many training rows lie below each held-out row.
        below = np.sort(ranks[held_out[part]], axis=1) - np.arange(p)[:, None]
        for values, share in zip(out, shares, strict=True):
            rank, fraction = divmod(share * (n - p - 1), 1)
            low, high = (
                np.take_along_axis(ordered, k + (below <= k).sum(axis=1), axis=0)
                for k in (int(rank), min(int(rank) + 1, n - p - 1))
            )
            values[part] = low + (high - low) * fraction
    return out


def _of_rows(X: Array, shares: Sequence[float]) -> Array:
    if list(shares) == [0, 1]:
        return np.array([X.min(axis=0), X.max(axis=0)])
    return np.asarray(np.quantile(X, shares, axis=0))


def training_quantiles(table: SplitTable, shares: Sequence[float]) -> Array:
    """Return a value for each share, split and column of dense rows, as that split sees them."""
    X, splits = table.data.X, table.splits
    if (p := splits.p) and len(splits) > _SPLITS_TO_REPAY_SORTING:
        values = _from_sorted_columns(X, splits.test.reshape(-1, p), shares)
    else:
        values = np.stack([_of_rows(X[splits.train(s)], shares) for s in range(len(splits))], 1)
    return values if table.scaling is None else (values - table.scaling.shift) * table.scaling.scale
