"""What the compiled solvers are given, and where they keep their progress."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linear.newton.passes import sum_loss
from fastclf._linear.newton.pointwise import AnyLoss
from fastclf._linear.rows import RowMatrix


class PathProblem(NamedTuple):
    """The fits, and what they share. Costs are in nanoseconds, and follow from shapes alone."""

    starts: Array  #: Fit f has ``rows[starts[f]:starts[f + 1]]``, and those entries of the term.
    rows: Array
    penalties: Array  #: A row of l2 and l1 for each point of the path.
    n_outputs: int
    intercept: bool
    intercept_unit: float  #: The intercept is penalised as a coefficient of so many times its size.
    goal: float  #: The share of the objective under which a step's promise may be the last.
    tol: float  #: The share of the objective that the slopes may hide.
    max_steps: int
    pass_cost: float
    budget: float  #: For one fit in one call. It then pauses, so that Python sees Ctrl-C.


class Paths(NamedTuple):
    """The solutions so far. The first axis is the fit."""

    current: Array
    thetas: Array  #: For each penalty.
    steps: Array  #: For each penalty.
    reached: Array  #: How many penalties are solved.
    failed: Array


#: How a solver ends its work on one penalty.
SOLVED, PAUSED, FAILED = 0, 1, 2
ROUNDING = 1e-14  #: The relative error of the objective.


@inline
def copy(source: Array, target: Array) -> None:
    """Copy a vector. Slice assignment takes seconds to compile."""
    for j in range(len(source)):
        target[j] = source[j]


@subroutine
def evaluate(
    X: RowMatrix, rows: Array, term: AnyLoss, first: int, theta: Array, gradient: Array
) -> float:
    """Return the loss, and write its gradient."""
    for j in range(len(gradient)):
        gradient[j] = 0
    return sum_loss(term, first, X, rows, theta, gradient)


@inline
def record(paths: Paths, fit: int, outcome: int) -> bool:
    """Note how a penalty ended, and say whether to go on to another."""
    paths.reached[fit] += outcome == SOLVED
    paths.failed[fit] = outcome == FAILED
    return outcome == SOLVED and paths.reached[fit] < np.int64(paths.steps.shape[1])
