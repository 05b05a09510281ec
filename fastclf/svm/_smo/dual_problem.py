"""The one problem behind every kernel SVM, and the state of a batch of them.

With ``beta = y * alpha``, classification and regression both become::

    minimise    beta' K beta / 2 - target' beta + epsilon * sum(|beta|)
    subject to  sum(beta) = 0,  lower <= beta <= upper

The *residual* is ``target - K beta``. Raising a variable gains its residual, less or more epsilon,
per unit; lowering it loses that much. The *gap*, the best gain less the least loss, is the KKT
violation. A variable with ``lower == upper == 0`` is a held-out row: the solver only keeps its
residual, which gives the row's decision value.

With `nu`, each box lies on one *side* of zero, and ``sum(|beta|)`` is held at that share of the
boxes' total length. The one-class problem has only the upper side. The others hold half of it on
each, so a pair of variables can move only within a side, and each side has its own gap.

Problems over the same rows are solved in batches, laid end to end in flat arrays, so that Python
pays once a round for hundreds of class pairs or folds.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array, Matrix
from fastclf._core.simd import MAX_WIDTH

#: The mark of a variable that shrinking has set aside.
SHRUNK = -1
#: The variables in a usual working set, and in the largest.
BLOCK, LARGEST_BLOCK = 512, 2048
#: A working set grows past `BLOCK` to at most one in so many active variables.
ACTIVE_PER_PLACE = 12
#: The working set of a small problem doubles after so many rounds, twice.
GROWTH_ROUNDS = 10
#: A variable this close to a bound, relative to its size, is put on it. Left a rounding error away,
#: it would count as free, and set the intercept.
ROUNDING = 1e-12


class IndexLists(NamedTuple):
    """Some variables of each problem p: ``items[begin[p]:end[p]]``."""

    items: Array
    begin: Array
    end: Array

    @property
    def sizes(self) -> Array:
        """How many each problem has."""
        return np.asarray(self.end - self.begin)


class DualBatch(NamedTuple):
    """Problems end to end: p owns the variables from ``starts[p]`` up to ``starts[p + 1]``."""

    starts: Array
    rows: Array
    target: Array
    lower: Array
    upper: Array
    beta: Array
    residual: Array
    epsilon: float
    nu: float = 0.0
    two_sided: bool = False
    #: Whether the solution is to be scaled so that its margin is 1. `tol` holds on that scale.
    unit_margin: bool = False

    @classmethod
    def at_zero(
        cls,
        starts: Array,
        rows: Array,
        target: Array,
        lower: Array,
        upper: Array,
        epsilon: float = 0.0,
    ) -> "DualBatch":
        """Start each problem at ``beta = 0``."""
        return cls(starts, rows, target, lower, upper, np.zeros(len(rows)), target.copy(), epsilon)

    def like(self, other: "DualBatch") -> "DualBatch":
        """Return another batch's variables, in this one's form of problem."""
        return other._replace(
            epsilon=self.epsilon, nu=self.nu, two_sided=self.two_sided, unit_margin=self.unit_margin
        )

    @property
    def target_size(self) -> float:
        """The largest target, or 1, the margin, in a problem with `nu` that has none."""
        return float(max(self.target.max(), -self.target.min())) or float(self.nu > 0)

    def values(self, intercepts: Array) -> Array:
        """Return the decision value of each variable's row."""
        return np.asarray(self.target - self.residual + self.spread(intercepts))

    def rescale(self, factors: Array) -> None:
        """Multiply each problem's beta by a factor."""
        factors = self.spread(factors)
        self.beta[:] *= factors
        self.residual[:] = self.target - (self.target - self.residual) * factors

    @property
    def sizes(self) -> Array:
        """How many variables each problem has."""
        return np.asarray(self.starts[1:] - self.starts[:-1])

    def every(self) -> IndexLists:
        """List all the variables."""
        return IndexLists(np.arange(len(self.rows)), self.starts[:-1], self.starts[1:].copy())

    def lists(self, chosen: Array) -> IndexLists:
        """List, for each problem, the variables where `chosen` is true."""
        items = chosen.nonzero()[0]
        bounds = items.searchsorted(self.starts)
        return IndexLists(items, bounds[:-1], bounds[1:].copy())

    def problem(self, p: int) -> "DualBatch":
        """Return one problem as a batch of its own, which shares this one's memory."""
        first, stop = self.starts[p : p + 2]
        arrays = (array[first:stop] for array in self[1:7])
        return DualBatch._make((np.array([0, stop - first]), *arrays, *self[7:]))

    def take(self, order: Array) -> "DualBatch":
        """Return a copy with each problem's variables in another order."""
        return DualBatch._make((self.starts, *(array[order] for array in self[1:7]), *self[7:]))

    def sums(self, values: Array) -> Array:
        """Add up a value of each variable, problem by problem."""
        return np.add.reduceat(values, self.starts[:-1])

    def spread(self, values: Array) -> Array:
        """Give each variable the value of its problem."""
        return values.repeat(self.sizes)


class DualSolutions(NamedTuple):
    """What is kept of solved problems: their support vectors end to end, and figures for each."""

    rows: Array
    beta: Array
    counts: Array  #: How many support vectors each problem has.
    intercepts: Array
    gaps: Array  #: With all that rounding could hide.
    objectives: Array
    squared_norms: Array  #: ``|w|^2``.
    iterations: Array
    hyperplanes: Array  #: w as a CSR row for a problem that was solved in the primal, or None.

    @classmethod
    def of(
        cls, batch: DualBatch, totals: Array, iterations: Array, hyperplanes: dict[int, Matrix]
    ) -> "DualSolutions":
        """Drop the variables that are zero."""
        items, begin, end = batch.lists(batch.beta != 0)
        planes = np.full(len(end), None)
        for p, weights in hyperplanes.items():
            planes[p] = weights
        figures = end - begin, *totals[:4], iterations, planes
        return cls._make((batch.rows[items], batch.beta[items], *figures))

    @classmethod
    def join(cls, parts: Iterable["DualSolutions"]) -> "DualSolutions":
        """Lay the solutions of several batches end to end."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def by_row(self) -> tuple[Array, Array]:
        """Return one problem's support vectors and their coefficients, each row's added up."""
        firsts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        beta = np.add.reduceat(self.beta, firsts)
        kept = abs(beta) > ROUNDING * abs(self.beta[firsts])
        return self.rows[firsts[kept]], beta[kept]

    def split(self, count: int) -> Iterator["DualSolutions"]:
        """Cut into parts of `count` problems each."""
        starts = np.concatenate(([0], self.counts.cumsum()))
        for p in range(0, len(self.counts), count):
            vectors, figures = (
                slice(starts[p], starts[p + count]),
                (x[p : p + count] for x in self[2:]),
            )
            yield DualSolutions._make((self.rows[vectors], self.beta[vectors], *figures))


class WorkingSets(NamedTuple):
    """The variables that a round works on, with a line for each problem."""

    variables: Array  #: Each side fills whole vectors, with -1 between.
    splits: Array  #: Where the last side begins.
    sizes: Array  #: Where it ends; 0 for a problem that is solved.
    middles: Array  #: Of each side's gap.


class SmoState(NamedTuple):
    """What block SMO remembers from round to round."""

    active: IndexLists  #: The variables that are not shrunk.
    moved: IndexLists  #: The variables that the last round changed.
    steps: Array  #: By how much, for each variable in `moved`.
    marks: Array  #: For each variable, the last round that chose it, or SHRUNK.
    blocks: Array  #: Each problem's working set, newest first, ended by -1.
    chosen: WorkingSets
    rounds: Array
    iterations: Array
    gaps: Array
    units: Array  #: What `tol` is a share of: 1, or with `unit_margin` the margin so far.
    least_units: Array

    @classmethod
    def of(cls, batch: DualBatch) -> "SmoState":
        """Start with every variable active."""
        n, count = len(batch.rows), len(batch.starts) - 1
        size = int(batch.sizes.max())
        block_size = min(size, max(BLOCK, min(LARGEST_BLOCK, size // ACTIVE_PER_PLACE)))
        begin = np.arange(count) * block_size
        return cls(
            active=batch.every(),
            moved=IndexLists(np.zeros(count * block_size, np.int64), begin, begin.copy()),
            steps=np.empty(n),
            marks=np.zeros(n, np.int64),
            blocks=np.full((count, block_size), -1),
            chosen=WorkingSets(
                variables=np.empty((count, block_size + MAX_WIDTH), np.int64),
                splits=np.zeros(count, np.int64),
                sizes=np.zeros(count, np.int64),
                middles=np.empty((count, 2)),
            ),
            rounds=np.zeros(count, np.int64),
            iterations=np.zeros(count, np.int64),
            gaps=np.full(count, np.inf),
            units=np.ones(count),
            least_units=np.zeros(count),
        )

    def resume(self, batch: DualBatch) -> bool:
        """Build a warm start's first working set round its free variables. Say if they all fit."""
        items, begin, end = batch.lists((batch.lower < batch.beta) & (batch.beta < batch.upper))
        places = begin[:, None] + np.arange(self.blocks.shape[1])
        self.blocks[:] = np.append(items, -1)[np.where(places < end[:, None], places, -1)]
        doublings = np.digitize(end - begin, [BLOCK // 6, BLOCK // 3])
        self.rounds[:] = 1 + GROWTH_ROUNDS * doublings
        return bool((end - begin).max() < 0.85 * BLOCK)
