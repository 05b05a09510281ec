"""Cross-validation of `SVC` on one kernel, shared by all the splits and every C."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights, weigh_labels
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf.svm._cv.leave_out import LeaveOut
from fastclf.svm._smo.dual_problem import DualSolutions
from fastclf.svm._smo.hard_margin import is_semidefinite
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows
from fastclf.svm._smo.solver import SmoSolver
from fastclf.svm._smo.warm_start import raise_bounds

_MANY_SPLITS = 20  # From here on, solving all the rows first is a small part of the work.
_SPLITS_AT_ONCE = 16
_VALUES_AT_ONCE = 1 << 21


def _is_open_to_shortcuts(model: Any) -> bool:
    # A fit that stops early, or that may fail, depends on where it starts.
    unlimited = model.max_iter == -1 and model.max_time is None
    return unlimited and math.inf > model.C and not callable(model.kernel)


class _SplitSolver:
    """One group of fits: its rows, and the predictions so far."""

    def __init__(self, fits: FitGroup) -> None:
        self.fits, self.model = fits, clone(fits.candidates[0])
        self.settings = self.model._begin_fit()
        data = fits.data
        self.weights = check_weights(data.weights, len(data.targets))
        self.labels = weigh_labels(
            data.classes[data.targets], self.weights, self.model.class_weight
        )
        self.pairs = OneVsOne(class_rows(data.targets, self.labels.weights, len(data.classes)))
        self.order = sorted(range(len(fits.candidates)), key=lambda c: fits.candidates[c].C)
        self.outputs: dict[str, list[list[Array]]] = {
            name: [[] for _ in fits.candidates] for name in fits.outputs
        }
        self.declined = np.zeros((len(fits.candidates), len(fits.splits)), bool)
        self.same_kernel = self.model.gamma != "scale" or self.model.kernel in (
            "linear",
            "precomputed",
        )
        self.balanced = self.model.class_weight == "balanced"
        self.path = [float(fits.candidates[c].C) for c in self.order]
        self.solver = self.solver_for(self.weights)

    def solver_for(self, weights: Array) -> SmoSolver:
        present = (self.labels.weights > 0).astype(np.float64)
        space = self.model._make_space(self.fits.data.X, weights, present)
        # Held-out values come from the dual, so a problem that it cannot resolve is declined.
        reused = self.same_kernel or len(self.path) > 1
        return SmoSolver(space, self.pairs.groups, self.settings, reused, primal=False)

    def record(self, candidate: int, values: Array) -> None:
        for name, parts in self.outputs.items():
            parts[candidate].append(self.model._read(values, name))

    def leave_out(self, p: int) -> None:
        """Answer many small splits from the solution on all the rows."""
        fits = self.fits
        held_out = fits.splits.test.reshape(-1, p)
        votes_only = fits.outputs == {"predict"} and not self.model.break_ties
        step = max(1, _VALUES_AT_ONCE // (p * len(self.pairs)))
        for c, candidate in enumerate(fits.candidates):
            full = LeaveOut(self.solver, self.pairs, candidate.C * self.labels.weights)
            for i in range(0, len(held_out), step):
                values, self.declined[c, i : i + step] = full.values(
                    held_out[i : i + step], votes_only
                )
                self.record(c, values)

    def folds(self) -> None:
        """Solve some splits side by side, each C starting from the answer for the one below."""
        fits, pairs = self.fits, self.pairs
        start = self._solve_all_rows() if len(fits.splits) > _MANY_SPLITS else None
        step = _SPLITS_AT_ONCE if self.same_kernel else 1
        for first in range(0, len(fits.splits), step):
            splits = range(first, min(first + step, len(fits.splits)))
            counts = [
                np.bincount(fits.splits.train(s), minlength=len(self.weights)) for s in splits
            ]
            solver = self.solver if self.same_kernel else self.solver_for(counts[0] * self.weights)
            weights = np.array([self._with_class_weights(count) for count in counts])
            for c, solutions in zip(
                self.order, self._along_path(solver, weights, start), strict=True
            ):
                for s, own in zip(splits, solutions.split(len(pairs)), strict=True):
                    self.declined[c, s] = own.gaps.max() > self.settings.tol
                    self.record(c, pairs.values(solver.space, own, fits.splits.held_out(s)))

    def _with_class_weights(self, counts: Array) -> Array:
        if self.balanced:
            return weigh_labels(self.fits.data.targets, counts * self.weights, "balanced").weights
        return np.asarray(counts * self.labels.weights)

    def _solve_all_rows(self) -> Array:
        """Return every pair's beta, end to end, at the lowest C."""
        betas = []
        for batch in self.pairs.batches(self.path[0] * self.labels.weights[None], self.solver.room):
            self.solver.optimise(batch)
            betas.append(batch.beta)
        return np.concatenate(betas)

    def _along_path(
        self, solver: SmoSolver, weights: Array, start: Array | None
    ) -> list[DualSolutions]:
        """Solve every pair for each line of `weights`, and return the solutions for each C."""
        paths, offset = [], 0
        for batch in self.pairs.batches(self.path[0] * weights, solver.room):
            known = None if start is None else batch.beta.copy()
            if start is not None:
                batch.beta[:] = start[(offset + np.arange(len(batch.beta))) % len(start)]
            offset += len(batch.beta)
            solved = [solver.optimise(batch, known)]
            for below, C in itertools.pairwise(self.path):
                raise_bounds(batch, solved[-1], C / below)
                solved.append(solver.optimise(batch))
            paths.append(solved)
        return [DualSolutions.join(parts) for parts in zip(*paths, strict=True)]


def predict_splits(fits: FitGroup) -> Iterator[HeldOutPredictions]:
    """Predict every split's held-out rows, or decline where a restart might end elsewhere."""
    if "predict_proba" in fits.outputs or not all(map(_is_open_to_shortcuts, fits.candidates)):
        return
    work = _SplitSolver(fits)
    if len(work.labels.classes) < len(fits.data.classes) or not is_semidefinite(work.solver.space):
        return
    p = fits.splits.p
    if p and len(fits.splits) > _MANY_SPLITS and work.same_kernel and not work.balanced:
        work.leave_out(p)
    else:
        work.folds()
    shared = work.same_kernel or len(fits.candidates) > 1
    for c, declined in enumerate(work.declined):
        outputs = {name: np.concatenate(parts[c]) for name, parts in work.outputs.items()}
        yield fits.predictions(c, outputs, declined, "update" if shared else "refit")
