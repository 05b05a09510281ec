"""The one problem behind every kernel SVM, and the state of a batch of them.

With ``beta = y * alpha``, classification and regression both become::

    minimise    beta' K beta / 2 - target' beta + epsilon * sum(|beta|)
    subject to  sum(beta) = 0,  lower <= beta <= upper

The *residual* is ``target - K beta``. Raising a variable gains its residual, less or more epsilon,
per unit; lowering it loses that much. The *gap*, the best gain less the least loss, is the KKT
violation. A variable with ``lower == upper == 0`` is a held-out row: the solver only keeps its
residual, which gives the row's decision value.

Problems over the same rows are solved in batches, laid end to end in flat arrays, so that Python
pays once a round for hundreds of class pairs or folds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array

#: The mark of a variable that shrinking has set aside.
SHRUNK = -1
#: The most variables in a working set.
MAX_BLOCK = 512
#: A variable this close to a bound, relative to its size, is put on it. Left a rounding error away,
#: it would count as free, and set the intercept.
ROUNDING = 1e-12


class Dual(NamedTuple):
    """One problem. Each field has an item for each variable."""

    rows: Array
    target: Array
    lower: Array
    upper: Array


class Solution(NamedTuple):
    """The answer to one problem."""

    dual: Dual
    beta: Array
    residual: Array
    intercept: float
    gap: float
    objective: float
    norm_squared: float  #: ``|w|^2``.
    iterations: int

    @property
    def values(self) -> Array:
        """The decision value of each of the problem's rows."""
        return np.asarray(self.dual.target - self.residual + self.intercept)


class Lists(NamedTuple):
    """Some variables of each problem p: ``items[begin[p]:end[p]]``."""

    items: Array
    begin: Array
    end: Array


class Batch(NamedTuple):
    """Problems end to end: p owns the variables from ``starts[p]`` up to ``starts[p + 1]``."""

    starts: Array
    rows: Array
    target: Array
    lower: Array
    upper: Array
    beta: Array
    residual: Array
    epsilon: float

    @classmethod
    def of(cls, duals: Sequence[Dual], epsilon: float) -> "Batch":
        """Start each problem at ``beta = 0``."""
        starts = np.cumsum([0, *(len(dual.rows) for dual in duals)])
        rows, target, lower, upper = (np.concatenate(field) for field in zip(*duals, strict=True))
        return cls(starts, rows, target, lower, upper, np.zeros(len(rows)), target.copy(), epsilon)

    def lists(self, chosen: Array) -> Lists:
        """List, for each problem, the variables where `chosen` is true."""
        items = chosen.nonzero()[0]
        bounds = items.searchsorted(self.starts)
        return Lists(items, bounds[:-1], bounds[1:].copy())

    def spread(self, values: Array) -> Array:
        """Give each variable the value of its problem."""
        return values.repeat(self.starts[1:] - self.starts[:-1])


class Search(NamedTuple):
    """What block SMO remembers from round to round."""

    active: Lists  #: The variables that are not shrunk.
    moved: Lists  #: The variables that the last round changed.
    steps: Array  #: By how much, for each variable in `moved`.
    marks: Array  #: For each variable, the last round that chose it, or SHRUNK.
    blocks: Array  #: Each problem's working set, newest first, ended by -1.
    rounds: Array
    iterations: Array
    gaps: Array

    @classmethod
    def of(cls, batch: Batch) -> "Search":
        """Start with every variable active."""
        n, count = len(batch.rows), len(batch.starts) - 1
        block_size = min(MAX_BLOCK, int((batch.starts[1:] - batch.starts[:-1]).max()))
        begin = np.arange(count) * block_size
        return cls(
            active=Lists(np.arange(n), batch.starts[:-1], batch.starts[1:].copy()),
            moved=Lists(np.zeros(count * block_size, np.int64), begin, begin.copy()),
            steps=np.empty(n),
            marks=np.zeros(n, np.int64),
            blocks=np.full((count, block_size), -1),
            rounds=np.zeros(count, np.int64),
            iterations=np.zeros(count, np.int64),
            gaps=np.full(count, np.inf),
        )
