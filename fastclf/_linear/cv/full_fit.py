"""The fit to all the rows, from which `leave_out` reaches the splits that hold out a few."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights, normalise
from fastclf._core.protocols.splits import Scaling, SplitTable
from fastclf._linalg.blas import serial_blas
from fastclf._linear.cv.leave_out import HessianDowndate, SplitViews
from fastclf._linear.newton.design import Design, find_origin, shift_intercepts
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path.driver import Objective
from fastclf._linear.path.models import against_rest, class_factors, fit_models, one_set

_MAX_RANK = 48  # Of a downdate: the held-out rows times the outputs.
_MAX_PARAMETERS = 2048
_BATCH = 1 << 19  # Numbers in the downdates of the splits that are solved together.
_RESTART_PASSES = 25  # What a split costs `path`, from a good start.


def downdates_pay(table: SplitTable, objective: Objective) -> bool:
    """Say whether the splits are of the right kind, and many enough to repay the full fit."""
    splits, X, n_outputs = table.splits, table.data.X, objective.n_outputs
    p, side = splits.p, X.shape[1] + 1
    if p is None or splits.permutations is not None or 5 * p > splits.n_rows or len(splits) < 10:
        return False
    if p * n_outputs > _MAX_RANK or (size := side * n_outputs) > _MAX_PARAMETERS:
        return False
    # Nanoseconds, at 15 products in one. A split takes about 5 steps.
    one_pass = (X.size + 20 * X.shape[0]) * (1 + n_outputs / 5) / 3
    hessian = (X.size**2 / X.shape[0] * n_outputs**2 / 4 + size**3) / 15
    each = (p * n_outputs + 5) * size**2 / 15 + 3 * one_pass
    return bool(hessian + len(splits) * each < (len(splits) - 2) * _RESTART_PASSES * one_pass + 1e6)


class FullFit:
    """All the rows, as a typical split scales them, and their solution for each penalty."""

    def __init__(
        self,
        table: SplitTable,
        objective: Objective,
        penalties: Sequence[Penalty],
        class_weight: Any,
    ) -> None:
        X, classes, codes, weights, _ = table.data
        self._table, self._objective, self._class_weight = table, objective, class_weight
        self._penalties, self._weights = penalties, check_weights(weights, len(codes))
        if table.scaling:
            sample = slice(None, None, 1 + len(table.splits) // 50)
            self._typical = Scaling(*(np.median(part[sample], 0)[None] for part in table.scaling))
            typical = dataclasses.replace(table, scaling=self._typical)
            X = normalise(typical.features(0, np.arange(len(codes))))
        self._masses = np.bincount(codes, self._weights, len(classes))
        self._factors = class_factors(class_weight, classes, self._masses[None])
        rows = one_set(codes, self._weights)
        self.solutions = fit_models(X, rows, objective, penalties, self._factors)
        origin = find_origin(X, self._weights) * objective.intercept.free
        self._design = Design(X, self._weights, origin, any(objective.intercept))

    def _views(self, chosen: slice) -> SplitViews:
        table, (_, classes, codes, _, _) = self._table, self._table.data
        test = table.splits.test.reshape(len(table.splits), -1)[chosen]
        masses = np.tile(self._masses, (len(test), 1))
        np.subtract.at(masses, (np.arange(len(test))[:, None], codes[test]), self._weights[test])
        shift = np.zeros((len(test), self._design.side - 1))
        scale = table.scaling.scale[chosen] / self._typical.scale if table.scaling else shift + 1
        if table.scaling and not self._objective.intercept.free:
            shift = (table.scaling.shift[chosen] - self._typical.shift) * self._typical.scale
        return SplitViews(test, shift, scale, class_factors(self._class_weight, classes, masses))

    def _model_factors(self, factors: Array, k: int) -> Array:
        if self._objective.n_models == 1:
            return factors
        return against_rest(factors, k)[..., [k - 1, k]]

    def _score_model(self, c: int, k: int, theta: Array) -> Array:
        objective, codes, splits = self._objective, self._table.data.targets, self._table.splits
        codes = codes if objective.n_models == 1 else (codes == k).astype(np.int64)
        factors, l2 = self._model_factors(self._factors[0], k), self._penalties[c].l2
        downdate = HessianDowndate(
            self._design, objective, codes, self._weights, factors, l2, theta
        )
        goal = max((objective.tol / 100) ** 2, 1e-20)  # The last step of a refit squares its own.
        batch, scores = max(64, _BATCH // (theta.size * splits.sizes[0] * theta.shape[1])), []
        for first in range(0, len(splits), batch):
            views = self._views(slice(first, first + batch))
            views = views._replace(factors=self._model_factors(views.factors, k))
            scores.append(downdate.solve(views, goal).reshape(-1, theta.shape[1]))
        return np.concatenate(scores)

    def held_out_scores(self, c: int) -> Array:
        """Return the decision values under penalty `c`, with NaN in the splits that are left."""
        theta = shift_intercepts(self.solutions.thetas[0, c], self._design.origin)
        models = enumerate(np.split(theta, self._objective.n_models, axis=1))
        with serial_blas(), np.errstate(all="ignore"):
            return np.hstack([self._score_model(c, k, part) for k, part in models])
