"""Restarts one solution for each of many splits, whose training rows are nearly its own."""

from typing import NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._core.threads.parallel import parallel
from fastclf.svm._cv.loops.solver import (
    NEARLY_SOLVED,
    SOLVED,
    Progress,
    apply_steps,
    decision_values,
    solve,
)
from fastclf.svm._cv.loops.sources import Source, View, view_at
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists
from fastclf.svm._smo.warm_start import restore_sum


class Start(NamedTuple):
    """A solution of every pair. ``beta[other, origin]`` is a row's, against another class."""

    beta: Array
    residual: Array  #: Likewise, if the splits have the start's kernel. Otherwise empty.
    #: Whether a pair keeps its intercept, and so its values, while it loses no support vector.
    pinned: Array
    pairs: Array  #: The two classes of each.


class SplitRows(NamedTuple):
    """The splits. Each trains on its own `training` rows, less those that it holds out."""

    training: IndexLists  #: Split s's rows of class k are list ``(s * K + k)``, taken cyclically.
    weights: Array  #: Of each item of `training`.
    class_bounds: Array  #: C for each split and class.
    held_out: IndexLists
    complement: bool  #: Whether the held-out rows are among `training`.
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
    lists, n_classes = splits.training, len(start.beta)
    a, b = start.pairs[pair, 0], start.pairs[pair, 1]
    base = split * n_classes % len(lists.begin)
    n = lists.end[base + a] - lists.begin[base + a] + lists.end[base + b] - lists.begin[base + b]
    rows, target, lower, upper = np.empty(n, np.int64), np.empty(n), np.empty(n), np.empty(n)
    beta, residual, known, v = np.empty(n), np.empty(n), np.empty(n), 0
    for own, other, sign in ((a, b, 1.0), (b, a, -1.0)):
        for i in range(lists.begin[base + own], lists.end[base + own]):
            row, bound = lists.items[i], sign * splits.weights[i] * splits.class_bounds[split, own]
            bound *= not _is_held_out(splits, split, row)
            rows[v], target[v], lower[v], upper[v] = (
                splits.columns[row],
                sign,
                min(bound, 0),
                max(bound, 0),
            )
            beta[v], known[v], residual[v] = start.beta[other, splits.origins[row]], 0.0, sign
            if start.residual.size:
                known[v], residual[v] = beta[v], start.residual[other, splits.origins[row]]
            v += 1
    starts = np.empty(2, np.int64)
    starts[0], starts[1] = 0, n
    problem = DualBatch(starts, rows, target, lower, upper, beta, residual, 0.0, 0.0, False, False)
    restore_sum(0, problem, 0, 0.0)
    return problem, known


@inline
def _is_unchanged(splits: SplitRows, split: int, start: Start, codes: Array, pair: int) -> bool:
    unchanged, a, b = start.pinned[pair], start.pairs[pair, 0], start.pairs[pair, 1]
    for j in range(splits.held_out.begin[split], splits.held_out.end[split] * unchanged):
        row = splits.held_out.items[j]
        unchanged &= codes[row] not in (a, b) or start.beta[a + b - codes[row], row] == 0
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
    done, wins = np.empty(len(pairs), np.bool_), np.empty(len(start.beta), np.int64)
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
            if solve(source, view, problem, tol, NEARLY_SOLVED, progress) != SOLVED:
                solved[split] = False
                return
            found, done[pair] = decision_values(source, view, problem, columns), True
            for j in range(first, stop):
                values[j, pair] = found[j - first]
