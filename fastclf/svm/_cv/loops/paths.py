"""Solves each of many problems for a rising list of C, each from the solution before."""

import math
from typing import NamedTuple

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf.svm._cv.loops.solver import COLD, SOLVED, UNFINISHED, Progress, decision_values, solve
from fastclf.svm._cv.loops.sources import FromTables, View, view_at
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists


class Paths(NamedTuple):
    """For each problem, the candidates that it has still to solve, and where their values go."""

    candidates: IndexLists  #: By ascending C. `begin` moves on as they are solved.
    C: Array  #: By candidate.
    held_out: IndexLists  #: The columns to predict. Their positions are those in the output.
    pairs: Array


@inline
def _raise_bounds(problem: DualBatch, growth: float) -> float:
    """Multiply C. If most alphas were held by it, they grow with it. Return their factor."""
    _, _, target, lower, upper, beta, residual = problem[:7]
    norm = gain = 0.0
    for v in range(len(beta)):
        norm += beta[v] * (target[v] - residual[v])
        gain += beta[v] * target[v] - problem.epsilon * abs(beta[v])
    factor = growth if gain > math.sqrt(growth) * norm else 1.0
    for v in range(len(beta)):
        lower[v], upper[v], beta[v] = lower[v] * growth, upper[v] * growth, beta[v] * factor
        residual[v] = target[v] - (target[v] - residual[v]) * factor
    return factor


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
    p, (candidates, C, held_out, pairs) = tasks[task], paths
    view, own, one = view_at(views, p), slice(batch.starts[p], batch.starts[p + 1]), slice(p, p + 1)
    problem = DualBatch(
        batch.starts,
        batch.rows[own],
        batch.target[own],
        batch.lower[own],
        batch.upper[own],
        batch.beta[own],
        batch.residual[own],
        batch.epsilon,
        batch.nu,
        batch.two_sided,
        batch.unit_margin,
    )
    state = Progress(progress.drift[one], progress.rounds[one], progress.values[one])
    first, stop = held_out.begin[p], held_out.end[p]
    while True:
        status = solve(tables, view, problem, tol, COLD, state)
        if status != SOLVED:
            break
        candidate = candidates.items[candidates.begin[p]]
        found = decision_values(tables, view, problem, held_out.items[first:stop])
        for j in range(first, stop):
            values[candidate, j, pairs[p]] = found[j - first]
        candidates.begin[p] += 1
        if candidates.begin[p] == candidates.end[p]:
            return
        growth = C[candidates.items[candidates.begin[p]]] / C[candidate]
        state.drift[0] *= _raise_bounds(problem, growth)
        state.rounds[0] = 0
    if status != UNFINISHED:  # A larger C would fail as well.
        candidates.begin[p] = candidates.end[p]
