"""Fits from tables of distances: a thread takes a split, a gamma and a pair through every C."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.protocols.splits import bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._pairwise.kernels import RBF
from fastclf._pairwise.space import KernelSpace
from fastclf.svm._cv.loops.paths import Paths, follow
from fastclf.svm._cv.loops.solver import Progress
from fastclf.svm._cv.settings import AT_ONCE, by_gamma, class_weights, read_values, split_gammas
from fastclf.svm._cv.tables import TablePlan, Tables, needs_two_parts, plan_table
from fastclf.svm._smo.dual_problem import DualBatch, IndexLists

_CACHED_VALUES = 1 << 21  # Of tables that are filled together: 8 or 16 MB.
_ENOUGH_TASKS = 16
_BUDGET = 1e8  # Kernel values for one task between returns to Python: about 50 ms.
# The largest product of C and a kernel value that a search in float32 can resolve.
_RESOLVED = 0.04
# Nanoseconds: to store a value twice; and the Python of a refit, which no other thread can share.
_STORING, _REFIT = 1.5, 5e6


def plan_tables(fits: FitGroup[Any], space: KernelSpace) -> list[TablePlan] | None:
    """Give splits that see the same rows one table, if that saves work. None if no tables pay."""
    alike: dict[bytes, list[int]] = {}
    for split in range(len(fits.splits)):
        key = b"".join(part[split].tobytes() for part in fits.scaling or ())
        alike.setdefault(key, []).append(split)
    sizes, room = fits.splits.train_sizes, fits.candidates[0].cache_size * 2**20 / 4
    apart, plans = sizes * (sizes / 2 + fits.splits.sizes), []
    for positions in map(np.array, alike.values()):
        shared = plan_table(fits, positions)
        if len(positions) == 1 or (
            shared.size <= room and shared.n_values < apart[positions].sum()
        ):
            plans.append(shared)
        else:
            plans += [plan_table(fits, one) for one in positions[:, None]]
    # With a fifth of the rows as support vectors, a refit computes each one's row about four times,
    # and a fit from a table reads it as often. A path's later values of C take half of that.
    n_fits = (len(fits.candidates) + len(by_gamma(fits.candidates))) / 2
    saved = n_fits * (0.8 * (sizes @ sizes) * (space.cost(4) - 0.2) + len(sizes) * _REFIT)
    spent = sum(plan.n_values for plan in plans) * (space.cost(8) + _STORING)
    n_pairs = len(fits.data.classes) * (len(fits.data.classes) - 1) // 2
    outputs = n_pairs * int(fits.splits.sizes.max()) * len(fits.candidates)
    fits_in = max(plan.size for plan in plans) <= room and outputs <= 8 * AT_ONCE
    return plans if fits_in and spent < saved else None


def _stretches(begin: Array, counts: Array) -> Array:
    """List the positions in some ranges, end to end."""
    ends = counts.cumsum()
    return np.asarray((begin - ends + counts).repeat(counts) + np.arange(ends[-1]))


class _Chunk:
    """Some splits, whose tables are at hand. `numbers` has each one's among `plans`."""

    def __init__(self, fits: FitGroup[Any], plans: list[TablePlan], numbers: Array) -> None:
        self._fits, self._numbers, splits = fits, numbers, fits.splits
        self._sets, self._paths = fits.training_sets(), by_gamma(fits.candidates)
        self._columns, self._held_out = np.empty_like(self._sets.rows), np.empty_like(splits.test)
        column_of, (firsts,) = (
            np.empty(splits.n_rows, np.intp),
            np.diff(numbers, prepend=-1).nonzero(),
        )
        for first, stop in zip(firsts, [*firsts[1:], len(numbers)], strict=True):
            rows = plans[numbers[first]].rows
            column_of[rows] = np.arange(len(rows))
            own, held = (slice(s[first], s[stop]) for s in (self._sets.starts, splits.starts))
            self._columns[own], self._held_out[held] = (
                column_of[self._sets.rows[own]],
                column_of[splits.test[held]],
            )
        self._pairs = np.transpose(np.triu_indices(len(fits.data.classes), 1))
        #: Each problem's kernel, split and pair.
        self._kernel, self._split, self._pair = np.indices(
            (len(self._paths), len(splits), len(self._pairs))
        ).reshape(3, -1)

    def _batch(self, C: Array) -> DualBatch:
        """Set up every problem, with its first C."""
        starts, _, targets, weights = self._sets
        n_classes, factors = (
            len(self._fits.data.classes),
            class_weights(self._fits.candidates[0], self._fits),
        )
        groups = np.repeat(np.arange(len(starts) - 1) * n_classes, np.diff(starts)) + targets
        order = (groups * (self._columns.max() + 1) + self._columns).argsort(kind="stable")
        order = order[weights[order] > 0]
        sizes = np.bincount(groups[order], minlength=factors.size)
        sides = (self._split[:, None] * n_classes + self._pairs[self._pair]).ravel()
        members = order[_stretches((sizes.cumsum() - sizes)[sides], sizes[sides])]
        signs = np.tile([1.0, -1.0], len(C))
        bounds = (signs * C.repeat(2) * factors.ravel()[sides]).repeat(sizes[sides]) * weights[
            members
        ]
        return DualBatch.at_zero(
            np.append(0, sizes[sides].cumsum()[1::2]),
            self._columns[members],
            signs.repeat(sizes[sides]),
            np.minimum(bounds, 0),
            np.maximum(bounds, 0),
        )

    def solve(self, tables: Tables, gammas: Array) -> Array:
        """Return values by candidate, row and pair, or NaN. `gammas` is by kernel and split."""
        fits, starts = self._fits, self._fits.splits.starts
        C, ends = (
            np.array([float(model.C) for model in fits.candidates]),
            np.cumsum([0, *map(len, self._paths)]),
        )
        candidates = IndexLists(
            np.concatenate(self._paths), ends[self._kernel], ends[self._kernel + 1]
        )
        held_out = IndexLists(self._held_out, starts[self._split], starts[self._split + 1])
        views = tables.views(self._numbers[self._split], gammas[self._kernel, self._split])
        batch, paths = (
            self._batch(C[candidates.items[candidates.begin]]),
            Paths(candidates, C, held_out, self._pair),
        )
        for candidate in sorted(range(len(C)), key=lambda c: -C[c]):
            last = candidates.items[candidates.end - 1] == candidate
            candidates.end[last & ~(views.error * C[candidate] < _RESOLVED)] -= 1
        values = np.full((len(C), len(self._held_out), len(self._pairs)), np.nan)
        progress, sizes = Progress(*np.zeros((3, len(self._pair)))), np.diff(batch.starts)
        # The largest gamma, which takes longest, goes first.
        tasks, tol = (
            np.argsort(-gammas[self._kernel, self._split], kind="stable"),
            float(fits.candidates[0].tol),
        )
        while len(tasks := tasks[(candidates.begin < candidates.end)[tasks]]):
            progress.values[:] = _BUDGET
            cost = (
                np.minimum(sizes * (200 + sizes) * (candidates.end - candidates.begin), _BUDGET)[
                    tasks
                ].sum()
                / 2
            )
            follow(
                len(tasks),
                tasks,
                tables.source,
                views,
                batch,
                paths,
                progress,
                tol,
                values,
                cost=cost,
            )
        return values


def predict_from_tables(
    fits: FitGroup[Any], space: KernelSpace, plans: list[TablePlan]
) -> Iterator[HeldOutPredictions]:
    """Predict for candidates that differ in C and gamma."""
    model, paths, n_classes = fits.candidates[0], by_gamma(fits.candidates), len(fits.data.classes)
    gammas = np.array([split_gammas(fits.candidates[path[0]], fits) for path in paths])
    n_pairs, largest = n_classes * (n_classes - 1) // 2, max(plans, key=lambda plan: plan.size)
    C = max(candidate.C for candidate in fits.candidates) * class_weights(model, fits).max()
    C *= 1.0 if fits.data.weights is None else fits.data.weights.max()
    room = int(model.cache_size * 2**20 / 4)
    two_parts = needs_two_parts(space, largest, C, model.tol) and (
        2 * largest.size <= room or space.kernel.kind != RBF
    )
    wanted = max(_CACHED_VALUES, largest.size * -(-_ENOUGH_TASKS // (n_pairs * len(paths))))
    sizes = np.array([plan.size for plan in plans])
    size = max(largest.size, min(wanted, room // (1 + two_parts), int(sizes.sum())))
    tables = Tables(space, size, two_parts)
    memory = (
        len(paths) * (n_classes - 1) * fits.splits.train_sizes
        + len(fits.candidates) * n_pairs * fits.splits.sizes
    )
    for chosen in bounded_ranges(sizes, size):
        own = [plans[number] for number in chosen]
        tables.fill(fits, own, np.array([gammas[:, plan.splits].min() for plan in own]))
        positions = np.concatenate([plan.splits for plan in own])
        numbers = np.repeat(np.arange(len(own)), [len(plan.splits) for plan in own])
        for part in bounded_ranges(memory[positions], AT_ONCE / 4):
            chunk = fits.take(positions[part])
            values = _Chunk(chunk, own, numbers[part]).solve(tables, gammas[:, positions[part]])
            yield from (read_values(chunk, c, values[c]) for c in range(len(values)))
