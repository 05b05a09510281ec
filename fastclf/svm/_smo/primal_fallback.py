"""The linear kernel where the dual cannot resolve it: solved for w and b instead.

Beside a column of size 1e6, one of size 1 leaves four digits in a dot product, and
``w = sum(beta x)`` cancels to 1e-12 of its terms. Newton's method on the primal does not mind the
scale of a column. Its w is kept, and its multipliers are adjusted until they add up to that w.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._linalg.blas import serial_blas
from fastclf._linear.newton.design import Design
from fastclf._pairwise.linear_kernel import LinearSpace, select_columns
from fastclf.svm._linear.solver import LinearSettings, solve_hinge
from fastclf.svm._smo.certificate import summarise
from fastclf.svm._smo.decomposition import SmoSettings
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.exact_sum import exact_combination
from fastclf.svm._smo.rounding_error import EPSILON, dot_rounding

_MAX_STEPS = 2000
# The multipliers are adjusted by a dense system, on so many of the largest columns.
_MATCHED_COLUMNS, _MATCHED_VALUES = 1000, 1 << 22
_INFEASIBLE = 1e-9  # A sum of beta past this share of its size is not rounding.
_SHARES = (1, 1, 1 / 2, 1 / 4, 1 / 8)  # Of the free variables, in each pass of that adjustment.


class PrimalSolution(NamedTuple):
    """A solved problem."""

    weights: Matrix  #: w, as a CSR row.
    beta: Array
    residual: Array
    totals: Array  #: Those of `survey`. The gap holds for w and for beta, rounding included.
    gap: float  #: For w alone.
    steps: int


def _column_maxima(X: Matrix) -> Array:
    return np.asarray(X.max(axis=0).toarray().ravel() if sparse.issparse(X) else X.max(axis=0))


def _minimise(
    X: Matrix, problem: DualBatch, settings: SmoSettings, steps: int
) -> tuple[Array, Array, int]:
    """Return w, beta and the steps taken. Each side of a variable's box is one hinge."""
    rising, falling = problem.upper.nonzero()[0], problem.lower.nonzero()[0]
    variables, unit = np.r_[rising, falling], float(abs(problem.target).max()) or 1.0
    bounds = np.r_[problem.upper[rising], problem.lower[falling]]
    margins = (np.sign(bounds) * problem.target[variables] - problem.epsilon) / unit
    C = float(abs(bounds).mean())
    signed = frozen(bounds / C)
    design = Design.centred(X[variables], abs(signed), True)
    tol = max(min(0.1 * settings.tol / unit, 1e-9), EPSILON)
    hinge = LinearSettings(C / unit, True, tol, steps)

    def watch_the_clock(_: float) -> None:
        if settings.out_of_time:
            raise TimeoutError

    start = np.zeros((design.side, 1)), np.zeros(len(signed))
    solution, slopes = solve_hinge(design, signed, hinge, *start, margins, watch_the_clock)
    beta = np.bincount(variables, slopes * bounds, len(problem.rows))
    return unit * solution.theta[:-1, 0], beta, solution.n_iter


class _RawProblem:
    """One problem, on the rows as the caller gave them."""

    def __init__(self, X: Matrix, origin: Array, batch: DualBatch) -> None:
        self.X, self.origin, self.batch = X, origin, batch
        self._distances = abs(X if sparse.issparse(X) else X - origin)
        if sparse.issparse(X):  # Only columns that every row stores have an origin.
            self._distances.data = abs(X.data - origin[X.indices])

    def combine(self, beta: Array) -> Array:
        """Return the w that beta adds up to."""
        return exact_combination(beta, self.X) - math.fsum(beta) * self.origin

    def survey(self, w: Array, beta: Array, doubt: Array | float) -> tuple[Array, Array]:
        """Return the residuals that w leaves, and the totals, with rounding allowed for.

        `doubt` is a further error in each row's value.
        """
        residual = self.batch.target - (self.X @ w - self.origin @ w)
        slack, totals = summarise(self.batch._replace(beta=beta, residual=residual))
        sizes = abs(self.X) @ abs(w) + abs(self.origin) @ abs(w)
        errors = dot_rounding(self.X.size / self.X.shape[0]) * sizes + doubt
        errors += EPSILON * (abs(self.batch.target) + abs(totals[0]))
        totals[1] += 2 * (errors - slack).max()
        return residual, totals[:, 0]

    def match(self, w: Array, beta: Array) -> tuple[Array, float]:
        """Move the free variables so that beta adds up to w. Return it, and the gap that it has.

        The later passes move only the smallest variables, whose last digits are the finest.
        """
        lower, upper = self.batch.lower, self.batch.upper
        free = np.flatnonzero((lower < beta) & (beta < upper) & (beta != 0))
        free, best = free[np.argsort(abs(beta[free]), kind="stable")], (beta, math.inf)
        for share in _SHARES:
            moved = free[: int(share * len(free))]
            fitted = self._adjust(w, best[0], moved)
            # The finest variable can bring the sum to exactly 0, but it may be an outlier's.
            balanced = fitted.copy()
            balanced[moved[:1]] -= math.fsum(fitted)
            for candidate in (balanced.clip(lower, upper), fitted.clip(lower, upper)):
                if (gap := self._gap_of(candidate)) < best[1]:
                    best = candidate, gap
        return best

    def _gap_of(self, beta: Array) -> float:
        """Return the gap that exact arithmetic would find for beta, if it is feasible."""
        if abs(excess := math.fsum(beta)) > _INFEASIBLE * abs(beta).sum():
            return math.inf
        lost = len(beta) * EPSILON**2 * (abs(beta) @ abs(self.X))
        # Unless beta sums to exactly 0, its w moves with the origin, which is some typical row.
        lengths = np.sqrt(self._distances**2 @ np.ones(len(self.origin)))
        typical = np.median(lengths[beta != 0]) if beta.any() else 0.0
        doubt = self._distances @ lost + 2 * abs(excess) * typical * lengths
        return float(self.survey(self.combine(beta), beta, doubt)[1][1])

    def _adjust(self, w: Array, beta: Array, moved: Array) -> Array:
        """Solve by least squares. A column counts by its size, as it does in a decision value."""
        if not len(moved):
            return beta
        rows, beta = self.X[moved], beta.copy()
        most = min(_MATCHED_COLUMNS, 1 + _MATCHED_VALUES // len(moved))
        kept = np.argsort(-_column_maxima(abs(rows)), kind="stable")[:most]
        rows = rows[:, kept].toarray() if sparse.issparse(rows) else rows[:, kept]
        rows = rows - self.origin[kept]
        sizes = abs(rows).max(axis=0)
        weight = sizes.max(initial=0) ** 2 or 1.0  # Of the equation that keeps the sum at zero.
        system = np.c_[rows * sizes, np.full(len(moved), weight)].T
        wanted = np.r_[(w - self.combine(beta))[kept] * sizes, -weight * math.fsum(beta)]
        beta[moved] += np.linalg.lstsq(system, wanted)[0]
        return beta


def solve_primal(
    space: LinearSpace, batch: DualBatch, settings: SmoSettings, level: float, steps: int
) -> PrimalSolution | None:
    """Solve a batch of one problem in at most so many steps. Return None if time runs out."""
    X, origin = space.X[batch.rows], space.origin
    if sparse.issparse(X):
        columns = np.union1d(X.indices, origin.indices)
        X, origin = select_columns(X, columns), select_columns(origin, columns).toarray()
    else:
        columns = np.arange(X.shape[1])
    try:
        w, beta, taken = _minimise(X, batch, settings, min(steps, _MAX_STEPS))
    except TimeoutError:
        return None
    with serial_blas():
        problem = _RawProblem(X, origin[0], batch)
        beta, dual_gap = problem.match(w, beta)
        residual, totals = problem.survey(w, beta, EPSILON * abs(level))
    gap = float(totals[1])
    totals[1] = max(gap, dual_gap + 2 * EPSILON * abs(level))
    weights = sparse.csr_array((w, columns, [0, len(w)]), shape=(1, space.n_features))
    return PrimalSolution(weights, beta, residual, totals, gap, taken)
