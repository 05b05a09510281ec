"""Solves each of many problems for a rising list of C, each from the solution before."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.svm._cv.loops.solver import (
    COLD,
    FAILED,
    SOLVED,
    Progress,
    apply_steps,
    decision_values,
    has_room,
    length,
    solve,
)
from fastclf.svm._cv.loops.sources import FromTables, View, view_at
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.nu_start import fill_problem

_SAMPLE = 256  # Variables from which a problem with `nu` guesses which ones are at a bound.


class Paths(NamedTuple):
    """For each problem, the candidates that it has still to solve, and where their values go."""

    candidates: IndexLists  #: By ascending C. `begin` moves on as they are solved.
    C: Array  #: By candidate.
    nu: Array
    held_out: IndexLists  #: The columns to predict. Their positions are those in the output.
    pairs: Array


@inline
def _raise_bounds(problem: DualBatch, growth: float) -> float:
    """Multiply C. If most alphas were held by it, they grow with it. Return their factor."""
    _, _, target, lower, upper, beta, residual = problem[:7]
    norm = gain = 0.0
    for v in range(len(beta)):
        norm += beta[v] * (target[v] - residual[v])
        gain += beta[v] * target[v]
    factor = growth if problem.nu > 0 or gain > growth ** (1 / 3) * norm else 1.0
    for v in range(len(beta)):
        lower[v], upper[v], beta[v] = lower[v] * growth, upper[v] * growth, beta[v] * factor
        residual[v] = target[v] - (target[v] - residual[v]) * factor
    return factor


@subroutine
def _start(tables: FromTables, view: View, problem: DualBatch, progress: Progress) -> None:
    """Give a problem with `nu` a feasible beta: rank the variables by a sample's residuals."""
    n = len(problem.rows)
    steps, every = np.empty(n), 1 + n // _SAMPLE
    for v in range(n):
        box = problem.lower[v] + problem.upper[v]
        steps[v] = 0.0 if v % every else problem.nu * every * box
    apply_steps(tables, view, problem, steps, n < 0, progress)
    fill_problem(0, problem)
    for v in range(n):
        problem.residual[v] = problem.target[v]
    apply_steps(tables, view, problem, problem.beta, n < 0, progress)


@subroutine
def _problem(batch: DualBatch, p: int, nu: float) -> DualBatch:
    starts, own = np.empty(2, np.int64), slice(batch.starts[p], batch.starts[p + 1])
    starts[0], starts[1] = 0, own.stop - own.start
    rows, target, beta = batch.rows[own], batch.target[own], batch.beta[own]
    lower, upper, residual = batch.lower[own], batch.upper[own], batch.residual[own]
    two_sided, unit = batch.two_sided, batch.unit_margin
    return DualBatch(starts, rows, target, lower, upper, beta, residual, 0.0, nu, two_sided, unit)


@parallel
def follow(
    task: int,
    tasks: Array,
    tables: FromTables,
    views: View,
    batch: DualBatch,
    paths: Paths,
    progress: Progress,
    tol: float,
    values: Array,
) -> None:
    """Work on one problem until its budget is spent. ``values[candidate, row, pair]`` is output."""
    p, (candidates, C, nu, held_out, pairs) = tasks[task], paths
    view, problem, one = view_at(views, p), _problem(batch, p, nu[p]), slice(p, p + 1)
    state = Progress(progress.drift[one], progress.rounds[one], progress.values[one])
    first, stop = held_out.begin[p], held_out.end[p]
    if not has_room(problem):
        candidates.begin[p] = candidates.end[p]
        return
    if nu[p] > 0 and length(problem.beta) == 0:
        _start(tables, view, problem, state)
    while True:
        status = solve(tables, view, problem, tol, COLD, state)
        if status != SOLVED:
            break
        candidate = candidates.items[candidates.begin[p]]
        found = decision_values(tables, view, problem, held_out.items[first:stop], tol)
        for j in range(first, stop):
            values[candidate, j, pairs[p]] = found[j - first]
        candidates.begin[p] += 1
        if candidates.begin[p] == candidates.end[p]:
            return
        growth = C[candidates.items[candidates.begin[p]]] / C[candidate]
        state.drift[0] *= _raise_bounds(problem, growth)
        state.rounds[0] = 0
    if status == FAILED:  # A larger C would fail as well.
        candidates.begin[p] = candidates.end[p]
