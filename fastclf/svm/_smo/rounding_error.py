"""How much of a KKT violation the rounding of float64 could hide.

A residual is a sum of terms that may be far larger than it is. Its error has two parts: that of
each kernel value, and that of each addition. Both are taken to add up like a random walk, with room
for several standard deviations: the worst case would cry wolf on ordinary data. The allowance
covers the solver's sum, and the one that `decision_function` takes in another order.
"""

import math

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array
from fastclf._linalg.blas import serial_blas
from fastclf._pairwise.linear_kernel import LinearSpace, select_columns
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._smo.dual_problem import DualBatch

EPSILON = float(np.finfo(np.float64).eps)
#: A quick bound under this share of the tolerance is not worth refining.
NEGLIGIBLE = 0.01
_VALUES_AT_ONCE = 1 << 16
_SAMPLE = 32


def dot_rounding(depth: float) -> float:
    """Return the error of a dot product of so many terms, relative to the sum of their sizes."""
    return EPSILON * (1 + math.sqrt(depth) / 2)


def _lengths(rows: Array) -> Array:
    """Return each row's length, even if its squares would leave the range of float64."""
    units = abs(rows).max(axis=1, initial=np.finfo(np.float64).tiny)
    rows = rows / units[:, None]
    return np.asarray(units * np.sqrt(np.einsum("ij,ij->i", rows, rows)))


class RoundingError:
    """The allowance for problems on one space, whose targets have had `level` taken off."""

    def __init__(self, space: KernelSpace, level: float) -> None:
        self._space, self._level, self._unit = space, abs(level), dot_rounding(space.depth)
        # A row of weight 0 may overflow, and must count for nothing.
        self._magnitudes = np.fmin(space.magnitudes(space.exact, space.exact.rows), 1e300)

    def of_sums(self, batch: DualBatch, rounds: int = 0) -> Array:
        """Bound each problem's allowance for its sums in one pass, with the drift of some rounds.

        Every kernel value is taken at its largest, so the bound can be far too high.
        """
        terms = self._magnitudes.take(batch.rows)
        terms *= batch.beta
        sizes, fixed = batch.sizes, self._unit / EPSILON + math.sqrt(rounds)
        return np.asarray(
            2 * EPSILON * (4 * fixed + np.sqrt(sizes)) * batch.sums(np.abs(terms, out=terms))
        )

    def quick(self, batch: DualBatch, totals: Array, rounds: int) -> Array:
        """Bound each problem's whole allowance. `totals` are those of `survey`."""
        space, errors = self._space, self._of_intercepts(batch, totals)
        if space.asymmetry:
            errors += space.asymmetry * batch.sums(abs(batch.beta))
        if isinstance(space, LinearSpace):
            largest = np.maximum.reduceat(self._magnitudes[batch.rows], batch.starts[:-1])
            errors += 2 * largest * abs(batch.sums(batch.beta))
            errors += self._unit * space.distance * np.sqrt(abs(totals[3]))
        return np.asarray(self.of_sums(batch, rounds) + 2 * errors)

    def careful(self, batch: DualBatch, totals: Array, slack: Array, p: int, quick: float) -> float:
        """Work out problem p's allowance from the kernel values of the rows that could set its gap.

        Their residuals must be fresh. `slack` is that of `survey`.
        """
        own, slack = batch.problem(p), slack[batch.starts[p] : batch.starts[p + 1]]
        rows, beta = own.rows, own.beta
        near = slack <= quick
        errors = self._of_rows(rows[near], rows[beta != 0], beta[beta != 0])
        worst = np.max(errors - slack[near], initial=0.0)
        return float(2 * (worst + self._of_intercepts(own, totals[:, p])))

    def of_free_rows(self, batch: DualBatch, typical: bool = False) -> float:
        """Return the allowance that a batch of one problem needs for its free variables alone.

        If `typical`, return that of the median one in a sample, which no outlier sets.
        """
        rows, beta = batch.rows, batch.beta
        free = rows[(batch.lower < beta) & (beta < batch.upper) & (beta != 0)]
        free = free[:: 1 + typical * len(free) // _SAMPLE]
        errors = self._of_rows(free, rows[beta != 0], beta[beta != 0])
        return 2 * float(np.median(errors) if typical and len(free) else errors.max(initial=0))

    def _of_rows(self, rows: Array, vectors: Array, beta: Array) -> Array:
        """Return the error of ``K[rows, vectors] @ beta``."""
        space, errors = self._space, np.zeros(len(rows))
        step = max(32, _VALUES_AT_ONCE // max(1, len(vectors)))
        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            for at, (values, sizes) in enumerate(space.blocks(rows, vectors, step)):
                part, running = slice(at * step, (at + 1) * step), (values * beta).cumsum(axis=1)
                errors[part] = 1.5 * EPSILON * _lengths(running)
                errors[part] += self._unit * (sizes @ abs(beta))
                if space.asymmetry:  # The solver reads a column where a prediction reads a row.
                    mirrored = space.exact.rows.values[np.ix_(vectors, rows[part])]  # type: ignore[union-attr]
                    errors[part] += abs((values - mirrored.T) @ beta)
            if isinstance(space, LinearSpace):
                errors += self._of_origin(space, rows, vectors, beta)
        return np.nan_to_num(errors, nan=np.inf)

    def _of_origin(self, space: LinearSpace, rows: Array, vectors: Array, beta: Array) -> Array:
        """Return what a prediction loses by measuring the rows from other origins than ours."""
        X, origin = space.X[vectors], space.origin
        if sparse.issparse(X):
            X, origin = select_columns(X, origin.indices), origin.data
        size = abs(origin.ravel()) @ abs(beta @ X)
        lengths = np.sqrt(space.exact.rows.norms)  # A prediction's origin is among the vectors.
        moved = 2 * abs(math.fsum(beta)) * lengths[vectors].max(initial=0) * lengths[rows]
        return np.asarray(moved + self._unit * size)

    def _of_intercepts(self, batch: DualBatch, totals: Array) -> Array:
        """Return the error from adding the target and the intercept to a sum."""
        largest = self._level + max(batch.target.max(), -batch.target.min())
        return np.asarray(EPSILON * (largest + abs(totals[0]) + abs(totals[4])))
