"""What the steps fall back on: dense statistics of a small sparse table, or a real fit."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fastclf._core.arrays import Matrix, frozen
from fastclf._core.protocols.splits import SplitTable

#: The cells of a stacked table: 32 MB, about what a processor's last cache holds.
STACKED_CELLS = 1 << 22


def n_cells(X: Matrix) -> int:
    return int(X.nnz if sparse.issparse(X) else X.size)


def as_dense(table: SplitTable) -> SplitTable | None:
    """Return the table with dense rows, or None if those would be large."""
    X = table.data.X
    if not sparse.issparse(X):
        return table
    if X.shape[0] * X.shape[1] > STACKED_CELLS:
        return None
    return dataclasses.replace(table, data=table.data._replace(X=frozen(X.toarray())))


def fit_step(step: Any, table: SplitTable, split: int) -> Any:
    """Fit a copy of the step itself on one split's training rows."""
    rows = table.splits.train(split)
    targets = table.data.targets[table.splits.target_rows(split, rows)]
    return clone(step).fit(table.features(split, rows), targets)


def stack_by_width(table: SplitTable, blocks: Iterable[Matrix]) -> Iterator[SplitTable]:
    """Stack each split's new rows, in tables of one width each, and of bounded size in all."""
    waiting: dict[int, dict[int, Matrix]] = {}
    cells = 0
    for split, block in enumerate(blocks):
        waiting.setdefault(block.shape[1], {})[split] = block
        cells += n_cells(block) + 4 * block.shape[0]  # A row also has a target, and so on.
        if cells > STACKED_CELLS or split == len(table.splits) - 1:
            for width in [*filter(None, waiting)]:  # Blocks are freed before their stack is used.
                splits = table.take(np.array([*waiting[width]]))
                yield splits.stacked([*waiting.pop(width).values()])
            waiting, cells = {}, 0
