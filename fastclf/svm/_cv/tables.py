"""Tables of the squared distances, or the dot products, among the rows that splits use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core import simd
from fastclf._core.arrays import Array, frozen
from fastclf._core.columns import typical_row
from fastclf._core.protocols.splits import SplitTable
from fastclf._pairwise.kernels import POLY, RBF
from fastclf._pairwise.linear_kernel import LinearSpace
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._cv.loops.solver import ALLOWANCE
from fastclf.svm._cv.loops.sources import FromTables, View
from fastclf.svm._cv.loops.tables import SIDE, ScaledRows, TableLayout, fill
from fastclf.svm._cv.settings import scaled_rows
from fastclf.svm._smo.dual_problem import IndexLists

#: Typical errors of a kernel value, relative to its largest: when it is computed in float32, and
#: when it is computed in float64 from one float32, or from the sum of two.
FLOAT32_ERROR, _ONE_PART_ERROR, _TWO_PARTS_ERROR = 1e-7, 2.5e-8, 1e-14
_FLOAT32_DECADES = 20  # Squared norms this far from 1 could underflow or overflow.
_RBF_SLOPE = 0.37  # The most that a relative change of x moves exp(-x): 1 / e.


def _padded(count: int) -> int:
    return -(-count // simd.MAX_WIDTH) * simd.MAX_WIDTH


class TablePlan(NamedTuple):
    """The rows of one table. Its splits train on the first `height` of them."""

    splits: Array  #: Their positions.
    rows: Array
    height: int

    @property
    def stride(self) -> int:
        return _padded(len(self.rows))

    @property
    def size(self) -> int:
        return _padded(self.height) * self.stride

    @property
    def n_values(self) -> float:
        """How many of its values are not mirror images."""
        return self.height * (len(self.rows) - self.height / 2)


def plan_table(table: SplitTable, positions: Array) -> TablePlan:
    """Order the rows of some splits so that each class, and each fold of it, is one stretch."""
    splits, targets = table.splits, table.data.targets
    if len(positions) == 1:
        train, test = splits.train(positions[0]), splits.held_out(positions[0])
        if table.data.origins is None:  # Otherwise no row is used twice.
            roles = np.zeros(splits.n_rows, np.int8)
            roles[test], roles[train] = 1, 2
            train, test = np.flatnonzero(roles == 2), np.flatnonzero(roles == 1)
        order = targets[splits.target_rows(positions[0], train)].argsort(kind="stable")
        return TablePlan(positions, np.concatenate([train[order], test]), len(train))
    splits, trained = splits.take(positions), np.full(splits.n_rows, splits.trains is None)
    for train in splits.trains or ():
        trained[train] = True
    folds = np.zeros(splits.n_rows, np.intp)
    folds[splits.test] = np.repeat(np.arange(1, len(splits) + 1), splits.sizes)
    rows = np.flatnonzero(trained | (folds > 0))
    order = np.lexsort((folds[rows], targets[rows], ~trained[rows]))
    return TablePlan(positions, rows[order], int(trained.sum()))


def needs_two_parts(space: KernelSpace, plan: TablePlan, C: float, tol: float) -> bool:
    """Say whether one float32 for each value may not resolve `tol`, with half the alphas at C."""
    error = ALLOWANCE * _ONE_PART_ERROR * _RBF_SLOPE * C * (plan.height / 2) ** 0.5
    return space.kernel.kind != RBF or error > tol / 2


class Tables:
    """Room for `size` values, which is filled again and again: fresh memory is slow to touch.

    `rough` tables of dense rows are computed in float32, from dot products alone.
    """

    def __init__(self, space: KernelSpace, size: int, two_parts: bool, rough: bool = False) -> None:
        self._space, self._rough = space, rough
        kernel = space.kernel._replace(gamma=1.0, distances=space.kernel.kind == RBF)
        parts = np.zeros(size, np.float32), np.zeros(size * two_parts, np.float32)
        self.source = FromTables(kernel, *parts)

    def fill(self, table: SplitTable, plans: Sequence[TablePlan], gammas: Array) -> None:
        """Compute some tables. `gammas` has the least that each will be read with."""
        bounds = np.cumsum([0, *(len(plan.rows) for plan in plans)])
        rows = IndexLists(np.concatenate([plan.rows for plan in plans]), bounds[:-1], bounds[1:])
        heights, strides, sizes = np.array([(p.height, p.stride, p.size) for p in plans]).T.copy()
        offsets, norms = np.cumsum(sizes) - sizes, np.zeros(bounds[-1])
        self._layout = TableLayout(rows, heights, offsets, strides, frozen(gammas), norms)
        if self._space.is_precomputed:
            for plan, offset, first in zip(plans, offsets, bounds, strict=False):
                self._copy(table.data.X, plan, offset)
                norms[first:][: plan.height] = table.data.X.diagonal()[plan.rows[: plan.height]]
        else:
            self._compute(table, plans)
        if not self._rough:  # Then a far row that is held out spoils no values but its own.
            norms[np.arange(len(norms)) >= (rows.begin + heights).repeat(rows.sizes)] = 0.0
        self._largest = np.maximum.reduceat(abs(norms), bounds[:-1])

    def _copy(self, gram: Array, plan: TablePlan, offset: int) -> None:
        _, high, low = self.source
        for i, row in enumerate(plan.rows[: plan.height]):
            line = slice(offset + i * plan.stride, offset + i * plan.stride + len(plan.rows))
            with np.errstate(over="ignore", invalid="ignore"):
                high[line] = values = gram[plan.rows, row]
                low[line] = values - high[line]

    def _compute(self, table: SplitTable, plans: Sequence[TablePlan]) -> None:
        squares = [
            (number, top, left)
            for number, plan in enumerate(plans)
            for top in range(0, plan.height, SIDE)
            for left in range(top, len(plan.rows), SIDE)
        ]
        if sparse.issparse(table.data.X):
            source: Any = self._space.exact.rows
        else:
            source = self._dense_rows(table, plans)
        cost = sum(plan.n_values for plan in plans) * (2 + self._space.cost(8))
        fill(len(squares), np.array(squares), source, self._layout, self.source, cost=cost)

    def _dense_rows(self, table: SplitTable, plans: Sequence[TablePlan]) -> ScaledRows:
        source = scaled_rows(table, np.array([plan.splits[0] for plan in plans]))
        if self._rough:
            source = source._replace(like=np.empty(0, np.float32))
        # These ignore a shift, but their products could cancel.
        if isinstance(self._space, LinearSpace) or (self._rough and self._space.kernel.kind == RBF):
            origin = typical_row(source.X, self._layout.rows.items)
            source = source._replace(shift=frozen(np.broadcast_to(origin, source.shift.shape)))
        return source

    def views(self, numbers: Array, gammas: Array) -> View:
        """Describe fits, given each one's table and gamma."""
        layout, kernel = self._layout, self.source.kernel
        stored = _TWO_PARTS_ERROR if len(self.source.low) else _ONE_PART_ERROR * _RBF_SLOPE
        summed = FLOAT32_ERROR if self._rough else _TWO_PARTS_ERROR
        with np.errstate(over="ignore"):
            reach = sizes = gammas * self._largest[numbers]
            if kernel.kind == POLY:
                reach = sizes = max(kernel.degree, 1) * (sizes + abs(kernel.coef0)) ** kernel.degree
            elif kernel.kind == RBF:  # Only expanded distances can cancel.
                reach, sizes = reach * (self._rough or self._space.sparse), np.ones(len(numbers))
            errors = stored * sizes + summed * reach + self._space.asymmetry
        if self._rough:
            errors[abs(np.log10(self._largest[numbers] + 1e-300)) > _FLOAT32_DECADES] = np.inf
        ratios = gammas / layout.factors[numbers]
        places = layout.offsets[numbers], layout.strides[numbers]
        return View._make((*places, ratios, FLOAT32_ERROR * sizes, errors))
