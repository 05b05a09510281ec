"""A primal-dual interior-point method for a linear SVM on dense rows (Mehrotra, 1992).

Where the margin is nearly hard, Newton's method on the loss takes a step for every few support
vectors. This takes some 20 steps whatever C and the columns' units, each with a Cholesky factor as
wide as the rows or the features, whichever are fewer. It ends on the duality gap.

The dual is that of `coordinate_descent`. Each bound on alpha has a *room*, which is alpha's
distance from it, and a *force*, which is its multiplier.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from fastclf._core.arrays import Array
from fastclf._linalg.blas import blas_for
from fastclf._linear.newton.design import Design

_MAX_STEPS, _MAX_IDLE = 80, 4
_USUAL_STEPS, _STEP_NANOSECONDS = 18, 4e5  # The second is spent in Python.
_MAX_SIDE = 5000  # Its factor takes about a second, in which Ctrl-C is not seen.
_FRACTION = 0.995  # Of the way to the nearest bound.
_BLOCK_ROWS = 512  # Are weighted at a time.
_JITTER = 1e-14  # Of the diagonal. The next step's residuals correct for it.


class _Point(NamedTuple):
    """The variables, or a step in them. The first of `rooms` is alpha."""

    w: Array
    intercept: float
    rooms: Array
    forces: Array

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point._make(own + length * change for own, change in zip(self, step, strict=True))  # type: ignore[operator]

    def reach(self, step: "_Point") -> float:
        """Return the length at which a step first meets a bound."""
        fastest = -min((step.rooms / self.rooms).min(), (step.forces / self.forces).min())
        return 1 / float(fastest) if fastest > 0 else math.inf

    @property
    def gap(self) -> float:
        return float(np.vdot(self.rooms, self.forces))


class _NormalEquations:
    """Solves ``X w + beta / precisions = h`` with ``w = X' beta + e``, for a design's rows."""

    def __init__(self, design: Design) -> None:
        places, self.rows = np.unique(design.rows, return_inverse=True)
        self.X = design.X if len(places) == len(design.X) else design.X[places]
        self.intercept = design.intercept

    @functools.cached_property
    def _gram(self) -> Array:
        return np.asarray(self.X @ self.X.T)

    def scores(self, w: Array) -> Array:
        """Return ``X w``."""
        return np.asarray((self.X @ w)[self.rows])

    def combine(self, beta: Array) -> Array:
        """Return ``X' beta``."""
        return np.asarray(np.bincount(self.rows, beta) @ self.X)

    def _matrix(self, totals: Array) -> tuple[Array, Array | float]:
        """Return the upper triangle in Fortran's order, and what to add to its diagonal."""
        n, d = self.X.shape
        if n <= d:
            return self._gram.copy().T, 1 / totals
        matrix = np.zeros((d, d), order="F")
        for first in range(0, n, _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            weighted = self.X[block] * np.sqrt(totals[block, None])
            matrix = linalg.blas.dsyrk(1.0, weighted.T, 1.0, matrix, overwrite_c=True)
        return matrix, 1.0

    def factorise(self, precisions: Array) -> Callable[[Array, Array], tuple[Array, Array]]:
        """Return a function from h and e to w and beta. It gives NaN if there is no factor."""
        X, rows, totals = self.X, self.rows, np.bincount(self.rows, precisions)
        matrix, ridge = self._matrix(totals)
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + _JITTER) + ridge)
        factor, failed = linalg.lapack.dpotrf(matrix, clean=False, overwrite_a=True)

        def divide(vector: Array) -> Array:
            half = linalg.blas.dtrsv(factor, vector * (math.nan if failed else 1), trans=1)
            return np.asarray(linalg.blas.dtrsv(factor, half))

        def solve(h: Array, e: Array) -> tuple[Array, Array]:
            mean = np.bincount(rows, precisions * h) / totals  # Over the copies of a row.
            if len(X) <= X.shape[1]:
                sums = divide(mean - X @ e)
                w, left = sums @ X + e, sums / totals
            else:
                w = divide(totals * mean @ X + e)
                left = mean - X @ w
            return w, precisions * (left[rows] + (h - mean[rows]))

        return solve


class _Problem:
    def __init__(
        self, equations: _NormalEquations, costs: Array, margins: Array, hinge: bool
    ) -> None:
        self.equations, self.margins, self.hinge = equations, margins, hinge
        self.labels, self.costs = np.sign(costs), abs(costs)
        self.ridge = 0.0 if hinge else 0.5 / self.costs
        self.sides = np.array([[1.0], [-1.0]])[: 1 + hinge]  # How each room changes with alpha.

    def start(self) -> _Point:
        rooms = np.tile(self.costs / 2, (len(self.sides), 1))
        return _Point(np.zeros(self.equations.X.shape[1]), 0.0, rooms, np.ones(rooms.shape))

    def shortfall(self, point: _Point) -> Array:
        scores = self.equations.scores(point.w) + point.intercept
        return np.asarray(self.margins - self.labels * scores)

    def primal(self, point: _Point, shortfall: Array) -> float:
        losses = np.maximum(shortfall, 0) ** (1 if self.hinge else 2)
        return float(point.w @ point.w / 2 + self.costs @ losses)

    def dual(self, alpha: Array) -> float:
        """Return a lower bound, from alpha with the heavier class shrunk to match the other."""
        if self.equations.intercept:
            masses = np.bincount(positive := 1 * (self.labels > 0), alpha, 2)
            alpha = alpha * (masses.min() / masses)[positive]
        w = self.equations.combine(self.labels * alpha)
        return float((self.margins - self.ridge * alpha / 2) @ alpha - w @ w / 2)

    def directions(self, point: _Point, shortfall: Array) -> Callable[[Array | float], _Point]:
        """Return Newton's step as a function of the wanted products of rooms and forces."""
        (w, _, rooms, forces), equations, labels = point, self.equations, self.labels
        solve = equations.factorise(1 / (self.ridge + (forces / rooms).sum(axis=0)))
        excess, imbalance = equations.combine(labels * rooms[0]) - w, labels @ rooms[0]
        w_unit, beta_unit = solve(np.ones(len(labels)), np.zeros(len(w)))

        def step(products: Array | float) -> _Point:
            pull = shortfall - self.ridge * rooms[0] + (self.sides * products / rooms).sum(axis=0)
            w_step, beta = solve(labels * pull, excess)
            shift = (beta.sum() + imbalance) / beta_unit.sum() if equations.intercept else 0.0
            change = self.sides * labels * (beta - shift * beta_unit)
            relief = (products - forces * change) / rooms - forces
            return _Point(w_step - shift * w_unit, shift, change, relief)

        return step

    def advance(self, point: _Point, shortfall: Array) -> _Point:
        """Predict how far the gap could fall, and take the step that is corrected for that."""
        towards = self.directions(point, shortfall)
        guess = towards(0.0)
        share = point.moved(guess, min(1.0, point.reach(guess))).gap / point.gap
        step = towards(share**3 * point.gap / point.rooms.size - guess.rooms * guess.forces)
        return point.moved(step, min(1.0, _FRACTION * point.reach(step)))


def interior_cost(design: Design) -> float:
    """Return the nanoseconds that `solve_interior` takes, or infinity if it does not apply."""
    n, d = design.X.shape
    if sparse.issparse(design.X) or (side := min(n, d)) > _MAX_SIDE:
        return math.inf
    gram, step = n * d * side / 40, side**3 / 100 + 4 * n * d + _STEP_NANOSECONDS
    return float(_USUAL_STEPS * step + gram * (1 if n <= d else _USUAL_STEPS))


@np.errstate(all="ignore")  # What overflows is not the best point.
def solve_interior(
    design: Design, costs: Array, margins: Array, hinge: bool, goal: float, max_steps: int
) -> tuple[Array, Array, int]:
    """Return the best parameters, each row's slope in the hinge there, and the steps taken.

    `costs` are C times the signed weights. The steps are 0 unless the objective is proved to be
    within the share `goal` of its minimum.
    """
    problem = _Problem(_NormalEquations(design), costs, margins, hinge)
    least, bound, idle, n_iter = math.inf, 0.0, 0, 0
    point = best = problem.start()
    with blas_for(min(design.X.shape)):
        for taken in range(min(max_steps, _MAX_STEPS) + 1):
            shortfall = problem.shortfall(point)
            if (value := problem.primal(point, shortfall)) < least:
                best, least = point, value
            bound = max(bound, problem.dual(point.rooms[0]))
            if least - bound <= goal * least < math.inf:
                n_iter = max(taken, 1)
                break
            idle += not point.gap > goal * least  # Only rounding can be holding the proof back.
            if idle > _MAX_IDLE:
                break
            point = problem.advance(point, shortfall)
    return np.append(best.w, best.intercept), best.rooms[0] / problem.costs, n_iter
