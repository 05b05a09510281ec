"""Restarts one solution for each of many splits, whose training rows are nearly its own."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.svm._cv.dual_form import DualForm, Sides
from fastclf.svm._cv.loops.solver import (
    NEARLY_SOLVED,
    SOLVED,
    Progress,
    apply_steps,
    decision_values,
    has_room,
    solve,
)
from fastclf.svm._cv.loops.sources import Source, View, view_at
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.warm_start import restore_sums

#: In place of a row's class: it may have a variable on either side.
BOTH_SIDES = -1


class Start(NamedTuple):
    """A solution of every pair. Entry ``[other, origin]`` is a row's, against another side."""

    shares: Array  #: Of its bound, that each variable has.
    fitted: Array  #: ``K beta``, if the splits have the start's kernel and bounds. Otherwise empty.
    #: Whether a pair keeps its intercept, and so its values, while it loses no support vector.
    pinned: Array
    pairs: Array  #: The two sides of each.


class SplitRows(NamedTuple):
    """The splits. Each trains on its own `sides`, less the rows that it holds out."""

    sides: Sides  #: Their lists are taken cyclically.
    form: DualForm
    bounds: Array  #: C for each split and side.
    held_out: IndexLists
    complement: bool  #: Whether the held-out rows are among `sides`.
    origins: Array  #: By row.
    columns: Array  #: Each row's place in the source.


@inline
def _is_held_out(splits: SplitRows, split: int, row: int) -> bool:
    found = False
    for j in range(splits.held_out.begin[split], splits.held_out.end[split] * splits.complement):
        found |= splits.held_out.items[j] == row
    return found


@subroutine
def _restart(splits: SplitRows, split: int, start: Start, pair: int) -> tuple[DualBatch, Array]:
    """Set up a pair's problem. Return it, and the beta that its residuals stand for."""
    (lists, weights, targets), form = splits.sides, splits.form
    a, b = start.pairs[pair, 0], start.pairs[pair, 1]
    base = split * len(start.shares) % len(lists.begin)
    n = lists.end[base + a] - lists.begin[base + a] + lists.end[base + b] - lists.begin[base + b]
    rows, target, lower, upper = np.empty(n, np.int64), np.empty(n), np.empty(n), np.empty(n)
    beta, residual, known, v = np.empty(n), np.empty(n), np.empty(n), 0
    for own, other, sign in ((a, b, 1.0), (b, a, -1.0)):
        for i in range(lists.begin[base + own], lists.end[base + own]):
            row, bound = lists.items[i], sign * weights[i] * splits.bounds[split, own]
            rows[v], target[v] = splits.columns[row], targets[i] + sign * form.margin
            beta[v] = bound * start.shares[other, splits.origins[row]]
            bound *= not _is_held_out(splits, split, row)
            lower[v], upper[v], known[v], residual[v] = min(bound, 0), max(bound, 0), 0.0, target[v]
            if start.fitted.size:
                known[v] = beta[v]
                residual[v] -= start.fitted[other, splits.origins[row]]
            beta[v] *= bound != 0
            v += 1
    starts = np.empty(2, np.int64)
    starts[0], starts[1] = 0, n
    _, _, nu, two_sided, unit = form
    dual = DualBatch(starts, rows, target, lower, upper, beta, residual, 0.0, nu, two_sided, unit)
    restore_sums(0, dual)
    return dual, known


@inline
def _is_unchanged(splits: SplitRows, split: int, start: Start, codes: Array, pair: int) -> bool:
    unchanged, a, b = start.pinned[pair], start.pairs[pair, 0], start.pairs[pair, 1]
    for j in range(splits.held_out.begin[split], splits.held_out.end[split] * unchanged):
        row = splits.held_out.items[j]
        unchanged &= codes[row] not in (a, BOTH_SIDES) or start.shares[b, row] == 0
        unchanged &= codes[row] not in (b, BOTH_SIDES) or start.shares[a, row] == 0
    return unchanged


@inline
def _next_pair(values: Array, pairs: Array, done: Array, wins: Array) -> int:
    """Return a pair that could change a row's winner, or -1. Values not yet `done` are guesses."""
    for k in range(len(wins)):
        wins[k] = 0
    for pair in range(len(pairs)):
        wins[pairs[pair, 0 if values[pair] > 0 else 1]] += 1
    leader = 0
    for k in range(len(wins)):
        leader = k if wins[k] > wins[leader] else leader
    for everything in range(1 + (wins[leader] < len(wins) - 1)):
        for pair in range(len(pairs)):
            if not done[pair] and (everything or leader in (pairs[pair, 0], pairs[pair, 1])):
                return pair
    return -1


@parallel
def restart(
    split: int,
    source: Source,
    views: View,
    splits: SplitRows,
    codes: Array,
    start: Start,
    limits: tuple[float, float, bool],
    values: Array,
    solved: Array,
) -> None:
    """Replace the start's `values` by a split's own, or else clear its mark in `solved`.

    `limits` holds the tolerance, the budget of kernel values, and whether only the winners matter.
    """
    (tol, budget, votes_only), pairs, view = limits, start.pairs, view_at(views, split)
    first, stop = splits.held_out.begin[split], splits.held_out.end[split]
    done, wins = np.empty(len(pairs), np.bool_), np.empty(len(start.shares), np.int64)
    columns, progress = (
        np.empty(stop - first, np.int64),
        Progress(np.empty(1), np.empty(1), np.empty(1)),
    )
    for j in range(first, stop):
        columns[j - first] = splits.columns[splits.held_out.items[j]]
    for pair in range(len(pairs)):
        done[pair] = _is_unchanged(splits, split, start, codes, pair)
    row, pair, progress.values[0] = first, -1, budget
    while row < stop:
        pair = _next_pair(values[row], pairs, done, wins) if votes_only else pair + 1
        if not 0 <= pair < len(pairs):
            row = row + 1 if votes_only else stop
        elif not done[pair]:
            problem, steps = _restart(splits, split, start, pair)
            for v in range(len(steps)):
                steps[v] = problem.beta[v] - steps[v]
            progress.drift[0] = progress.rounds[0] = 0.0
            apply_steps(source, view, problem, steps, split < 0, progress)
            if (
                not has_room(problem)
                or solve(source, view, problem, tol, NEARLY_SOLVED, progress) != SOLVED
            ):
                solved[split] = False
                return
            found, done[pair] = decision_values(source, view, problem, columns, tol), True
            for j in range(first, stop):
                values[j, pair] = found[j - first]
