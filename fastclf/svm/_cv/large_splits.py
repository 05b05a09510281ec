"""Splits too large for tables, by the estimator's own solver.

Each C starts from the solution for the one below. Splits that have the same kernel are solved side
by side, on one kernel cache, and many of them start from the solution on all the rows.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights
from fastclf._core.protocols.splits import bounded_ranges
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf.svm._cv.settings import AT_ONCE, class_weights, paths_of, split_gammas, uses_gamma
from fastclf.svm._smo.dual_problem import DualSolutions
from fastclf.svm._smo.one_vs_one import OneVsOne, class_rows
from fastclf.svm._smo.solver import SmoSolver
from fastclf.svm._smo.warm_start import raise_bounds

#: From here on, solving all the rows first is a small part of the work.
MANY_SPLITS = 20
_SPLITS_AT_ONCE = 16


class _SplitSolver:
    """Splits that have one kernel, and candidates by ascending C."""

    def __init__(self, fits: FitGroup[Any]) -> None:
        self._fits, model, data = fits, clone(fits.candidates[0]), fits.data
        self._path = [float(candidate.C) for candidate in fits.candidates]
        self._weights = weights = check_weights(data.weights, len(data.targets))
        if len(fits.splits) == 1:
            weights = weights * self._copies(0)
        self._pairs = OneVsOne(class_rows(data.targets, weights, len(data.classes)))
        settings, self._shares = model._begin_fit(), len(fits.splits) * len(self._path) > 1
        model.gamma = split_gammas(model, fits)[0]  # `data.X` has the held-out rows too.
        space = model._make_space(data.X, weights, (weights > 0).astype(np.float64))
        # Held-out values come from the dual, so a problem that it cannot resolve is declined.
        self._solver = SmoSolver(space, self._pairs.groups, settings, self._shares, primal=False)

    def _copies(self, split: int) -> Array:
        return np.bincount(self._fits.splits.train(split), minlength=len(self._weights))

    def predictions(self) -> Iterator[HeldOutPredictions]:
        fits, splits = self._fits, self._fits.splits
        factors = class_weights(fits.candidates[0], fits)
        start = None
        if len(splits) > MANY_SPLITS:
            start = self._solve_all_rows(self._weights * factors[0, fits.data.targets])
        for chosen in bounded_ranges(np.ones(len(splits)), _SPLITS_AT_ONCE):
            weights = [
                self._copies(s) * self._weights * factors[s, fits.data.targets] for s in chosen
            ]
            for c, solutions in enumerate(self._along_path(np.array(weights), start)):
                for split, own in zip(chosen, solutions.split(len(self._pairs)), strict=True):
                    if own.gaps.max() <= self._solver.settings.tol:
                        yield self._predict(fits.take(np.array([split])), c, own)

    def _predict(self, one: FitGroup[Any], c: int, solutions: DualSolutions) -> HeldOutPredictions:
        model, rows = one.candidates[c], one.splits.test
        decision = self._pairs.decision(self._solver.space, solutions)
        parts: dict[str, list[Array]] = {name: [] for name in one.outputs}
        for part in np.array_split(rows, 1 + len(rows) * len(self._pairs) // AT_ONCE):
            if one.outputs == {"predict"} and not model.break_ties:
                parts["predict"].append(decision.winners_at(part))
                continue
            values = decision.values_at(part)
            for name, found in parts.items():
                found.append(model._read(values, name))
        outputs = {name: np.concatenate(found) for name, found in parts.items()}
        return one.predictions(c, outputs, method="update" if self._shares else "refit")

    def _solve_all_rows(self, weights: Array) -> Array:
        """Return every pair's beta, end to end, at the lowest C."""
        betas = []
        for batch in self._pairs.batches(self._path[0] * weights[None], self._solver.room):
            self._solver.optimise(batch)
            betas.append(batch.beta)
        return np.concatenate(betas)

    def _along_path(self, weights: Array, start: Array | None) -> list[DualSolutions]:
        """Solve every pair for each line of `weights`, and return the solutions for each C."""
        paths, offset, solver = [], 0, self._solver
        for batch in self._pairs.batches(self._path[0] * weights, solver.room):
            known = None if start is None else batch.beta.copy()
            if start is not None:
                batch.beta[:] = start[(offset + np.arange(len(batch.beta))) % len(start)]
            offset += len(batch.beta)
            solved = [solver.optimise(batch, known)]
            for below, C in itertools.pairwise(self._path):
                raise_bounds(batch, solved[-1], C / below)
                solved.append(solver.optimise(batch))
            paths.append(solved)
        return [DualSolutions.join(parts) for parts in zip(*paths, strict=True)]


def predict_large_splits(fits: FitGroup[Any]) -> Iterator[HeldOutPredictions]:
    """Predict for candidates that differ in C and gamma."""
    splits = fits.splits
    # Each problem has a variable for every row, so splits that use few of them are kept apart.
    together = fits.is_plain and 2 * splits.train_sizes.min() >= splits.n_rows
    for path in paths_of(fits.candidates):
        own, model = fits.for_candidates(path), fits.candidates[path[0]]
        same_kernel = together and not (uses_gamma(model) and model.gamma == "scale")
        if same_kernel or model.kernel != "precomputed":
            for group in [own] if same_kernel else own.one_by_one():
                yield from _SplitSolver(group).predictions()
