"""Solve many fits along a path of penalties: in compiled code where that pays, else in Python."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.protocols.splits import TrainingSets
from fastclf._linear.intercept import Intercept
from fastclf._linear.newton.design import Design, shift_intercepts
from fastclf._linear.newton.driver import Solution, minimise
from fastclf._linear.newton.lbfgs import minimise_lbfgs, steps_allowed
from fastclf._linear.newton.losses import logistic_term, row_loss, squared_hinge_term
from fastclf._linear.newton.pointwise import AnyLoss
from fastclf._linear.newton.problem import Penalty, Size
from fastclf._linear.newton.smooth_steps import hessian_is_small
from fastclf._linear.path import proximal_newton, quasi_newton
from fastclf._linear.path.preconditioner import CHEAP_BLOCKS, BlockPlan
from fastclf._linear.path.state import PathProblem, Paths

# The longest passes, in nanoseconds, that compiled code takes. Past the first, one fit is faster
# with its rows spread over the threads. Past the second, so are several, on a machine with many
# cores. Coordinate descent is serial anyway, so only Ctrl-C limits it.
_ONE_FIT, _MANY_FITS, _COLUMNS = 2e5, 5e6, 5e7
_BUDGET = 3e8  # Nanoseconds of one fit between returns to Python.
# Where a pass takes under so many nanoseconds, a few more buy the digits that Newton's last step
# would give.
_CHEAP_PASS, _FINER = 3e4, 1e-6
_MAX_BLOCK_VALUES = 1 << 20
#: With a lower `max_iter` a fit may well be cut short, so its steps had better be the long ones
#: of `newton.driver`.
FEW_STEPS = 20
_TYPICAL_PASSES = 20  # Of one fit at one penalty.
CALL_OF_FIT = 3e6  # Nanoseconds of Python round a refit.


class Objective(NamedTuple):
    """All but the rows and the penalty."""

    #: The squared hinge, of each class against the rest. Otherwise the log loss.
    hinge: bool
    n_classes: int
    intercept: Intercept
    tol: float
    max_iter: int
    #: Stay in compiled code, and end as "stalled" once a penalty has cost as much as a refit.
    gives_up: bool = False

    @property
    def n_models(self) -> int:
        """How many fits make a model."""
        return self.n_classes if self.hinge and self.n_classes > 2 else 1

    @property
    def n_outputs(self) -> int:
        """The decision values of one fit."""
        return self.n_classes if not self.hinge and self.n_classes > 2 else 1

    def term(self, codes: Array, weights: Array) -> Any:
        """Return the pointwise loss of one fit's rows."""
        if self.hinge:
            return squared_hinge_term(codes, weights)
        return logistic_term(codes, weights, self.n_classes)


class PathSolutions(NamedTuple):
    """The first two axes are the fit and the penalty."""

    thetas: Array
    n_iter: Array
    status: Array

    def at(self, fit: int, penalty: int) -> Solution:
        """Return one solution."""
        theta, n_iter, status = (part[fit, penalty] for part in self)
        return Solution(theta, int(n_iter), status)


def _block_plan(design: Design, size: Size, n_outputs: int, pass_cost: float) -> BlockPlan:
    side, sample, share = design.side, math.inf, 1.0
    if n_outputs * side**2 > max(_MAX_BLOCK_VALUES, size.stored):
        return BlockPlan(math.inf, sample, design.weights, design.units)
    # Nanoseconds: see `Design.grams`. Our own Cholesky does about 4 products in one.
    grams, factors = n_outputs * size.products / 25, n_outputs * (side**3 / 24 + 2 * side**2)
    if grams > max(pass_cost, 1e5):
        sample = float(max(2000, 48 * side) if n_outputs == 1 else max(500, 8 * side))
        share = min(1.0, sample / size.rows)
    price = (grams * share + factors + 3 * n_outputs * size.rows) / pass_cost
    leverage = design.leverage if sample < math.inf else design.weights
    return BlockPlan(price, sample, leverage, design.units if price > CHEAP_BLOCKS else frozen(()))


def _max_steps(objective: Objective, pass_cost: float) -> int:
    if objective.gives_up:
        return int(min(objective.max_iter, _TYPICAL_PASSES + CALL_OF_FIT / pass_cost))
    return int(objective.max_iter)


def _cost_in_python(size: Size, shape: tuple[int, ...]) -> float:
    """Return the nanoseconds of an L1 softmax by its Hessian, which no compiled method has.

    Coordinate descent gets that long. It is mostly far quicker, but crawls on correlated columns.
    """
    if shape[1] == 1 or not hessian_is_small(size, shape):
        return math.inf
    step = math.comb(shape[1], 2) * (10 * size.rows + size.products / 25) + math.prod(shape) ** 3
    return 3 * CALL_OF_FIT + _TYPICAL_PASSES * step


def _run_compiled(
    design: Design,
    sets: TrainingSets,
    objective: Objective,
    penalties: Sequence[Penalty],
    starts: Array,
) -> Paths | None:
    """Solve what the compiled methods can, for rows less the origin. None if they do not suit."""
    count, n_outputs, l1 = len(starts), objective.n_outputs, bool(penalties[0].l1)
    share = len(sets.rows) / count / design.size.rows
    size = Size._make(part * share for part in design.size)
    pass_cost = design.pass_cost(size.rows, n_outputs) + 10 * starts[0].size
    limit = _MANY_FITS if count > 2 else _ONE_FIT
    if l1 and not (size.rows > 2000 and hessian_is_small(size, starts[0].shape)):
        limit = _COLUMNS
    if pass_cost > limit or objective.max_iter < FEW_STEPS:
        return None
    allowance = len(penalties) * _cost_in_python(size, starts[0].shape) if l1 else math.inf
    free, constant = objective.intercept
    goal = float(objective.tol) / 100 * (_FINER if pass_cost < _CHEAP_PASS else 1)
    problem = PathProblem(
        frozen(sets.starts, np.int64),
        frozen(sets.rows, np.int64),
        frozen(penalties),
        n_outputs,
        bool(free or constant),
        constant and 1 / constant,
        min(max(goal, 1e-20), 1e-3),
        max(float(objective.tol), 1e-8),
        _max_steps(objective, pass_cost),
        pass_cost,
        min(_BUDGET, allowance),
    )
    current, shape = starts.reshape(count, -1).copy(), (count, len(penalties))
    by_penalty = np.empty((*shape, starts[0].size)), np.zeros(shape, np.int64)
    paths = Paths(current, *by_penalty, np.zeros(count, np.int64), np.zeros(count, bool))
    loop = proximal_newton.follow_path if l1 else quasi_newton.follow_path
    plan = () if l1 else (_block_plan(design, size, n_outputs, pass_cost),)
    term = AnyLoss.of(objective.term(sets.targets, sets.weights))
    arguments = design.compiled, term, problem, paths
    cost = min(_BUDGET, _TYPICAL_PASSES * len(penalties) * pass_cost)
    while len(fits := np.flatnonzero(~paths.failed & (paths.reached < len(penalties)))):
        loop(len(fits), *arguments, fits, *plan, cost=len(fits) * cost)
        if (allowance := allowance - _BUDGET) <= 0:
            break
    return paths


class _PythonFit:
    """One fit by `newton.driver`. Its methods take and return the model's own parameters."""

    def __init__(self, X: Matrix, sets: TrainingSets, fit: int, objective: Objective) -> None:
        rows, codes, weights = (part[sets.starts[fit] : sets.starts[fit + 1]] for part in sets[1:])
        if 2 * len(rows) > X.shape[0] and (np.diff(rows) > 0).all():  # A copy would not repay.
            everywhere = np.zeros(X.shape[0])
            everywhere[rows] = weights
        else:
            X, everywhere = X[rows], weights
        intercept, self._objective = objective.intercept, objective
        self._design = Design.centred(intercept.extend(X), everywhere, intercept.free)
        self._loss = row_loss(self._design, objective.term(codes, weights))

    def _minimise(
        self, penalty: Penalty, start: Array, progress: Callable[[float], None]
    ) -> Solution:
        hinge, _, _, tol, max_iter, _ = self._objective
        # The hinge's Hessian has only the rows inside the margin, so Newton's products are cheap.
        smooth = penalty.l2 and not (penalty.l1 or hinge) and max_iter >= FEW_STEPS
        if smooth and (steps := min(max_iter, steps_allowed(self._loss, start.shape))):
            solution = minimise_lbfgs(self._loss, penalty.l2, start, tol, steps, progress)
            if solution.status == "converged":
                return solution
            start = solution.theta
        floor = -math.inf if any(penalty) else separation_floor(self._design.weights.min())
        return minimise(self._loss, penalty, start, tol, max_iter, floor, progress)

    def solve(self, penalty: Penalty, start: Array, progress: Callable[[float], None]) -> Solution:
        intercept = self._objective.intercept
        start = shift_intercepts(intercept.from_model(start), self._design.origin)
        if start.shape[1] > 1 and not penalty.l1:
            start -= start.mean(axis=1, keepdims=True)
        solution = self._minimise(penalty, start, progress)
        theta = intercept.to_model(shift_intercepts(solution.theta, -self._design.origin))
        return solution._replace(theta=theta)


def separation_floor(least_weight: float) -> float:
    """Return a log loss far under that of one row on the wrong side, its weight times log 2."""
    return 1e-3 * least_weight


def solve_paths(
    X: Matrix,
    used: Array,
    sets: TrainingSets,
    objective: Objective,
    penalties: Sequence[Penalty],
    starts: Array,
    progress: Callable[[float], None] = lambda _: None,
) -> PathSolutions:
    """Solve each training set, whose weights are positive, for each penalty in turn.

    The penalties have one ratio of L1 to L2, and get weaker. `starts` has a `theta` for each set.
    `used` is 1 for the rows of `X` that are in any set, and otherwise 0.
    """
    count, shape = len(starts), (len(starts), len(penalties))
    thetas, n_iter = np.empty((*shape, *starts.shape[1:])), np.zeros(shape, np.int64)
    status, reached = np.full(shape, "converged", object), np.zeros(count, np.int64)
    if positive := [penalty for penalty in penalties if any(penalty)]:
        design = Design.centred(X, used, objective.intercept.free)
        centred = shift_intercepts(starts, design.origin)
        if paths := _run_compiled(design, sets, objective, positive, centred):
            sound = np.asarray(np.isfinite(paths.current).all(axis=1))
            found = paths.thetas.reshape(count, len(positive), *starts.shape[1:])
            with np.errstate(all="ignore"):  # Those that were not reached hold anything.
                thetas[:, : len(positive)] = shift_intercepts(found, -design.origin)
                ends = shift_intercepts(paths.current.reshape(starts.shape), -design.origin)
            n_iter[:, : len(positive)], reached = paths.steps, paths.reached * sound
            starts = np.where(sound[:, None, None], ends, starts)
        del design
    if objective.gives_up:
        left = np.arange(len(penalties)) >= reached[:, None]
        thetas[left], status[left] = 0, "stalled"
        return PathSolutions(thetas, n_iter, status)
    for fit in np.flatnonzero(reached < len(penalties)).tolist():
        method, theta = _PythonFit(X, sets, fit, objective), starts[fit]
        for c in range(reached[fit], len(penalties)):
            theta, n_iter[fit, c], status[fit, c] = method.solve(penalties[c], theta, progress)
            thetas[fit, c] = theta
    return PathSolutions(thetas, n_iter, status)
