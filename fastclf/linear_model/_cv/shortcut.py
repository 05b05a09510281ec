"""Cross-validation of logistic regression, with every split started from the fit to all rows.

The objective is convex, so a start changes only the time that it takes to reach the minimum.
"""

from typing import Any

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.checks import check_weights, weigh_labels
from fastclf._core.protocols.splits import CheckedData, Splits
from fastclf._core.protocols.validation import FitGroup, HeldOutPredictions
from fastclf._linalg.blas import serial_blas
from fastclf._linear.classifier import choose_classes, probabilities
from fastclf._linear.newton.design import Design
from fastclf._linear.newton.losses import logistic_loss
from fastclf._linear.newton.smooth_steps import hessian_is_small
from fastclf.linear_model._cv.leave_out import HessianDowndate, invert_hessian

_MIN_SPLITS = 10  # Fewer do not repay the full fit.
_MAX_RANK = 48  # Of a downdate: the held-out rows times the outputs.
_BATCH = 1 << 17  # Numbers in the downdates of the splits that are solved together.
_SPARE_STEPS = 3  # A refit may take this many more than the full fit, and must not run out.
_TIE = 1e-4


class _FullFit:
    """The fit to all the rows, and the means to take it to a split's own minimum."""

    def __init__(self, model: Any, data: CheckedData) -> None:
        self._model, self._data = model, data
        self._labels = data.classes[data.targets]
        self._own_weights = check_weights(data.weights, len(data.targets))
        self._weights = self._weigh(1)
        self._design = Design.centred(data.X, self._weights, model.fit_intercept)
        self._loss = logistic_loss(self._design, data.targets, len(data.classes))
        self.theta = model._cold_start(data.X.shape[1], np.bincount(data.targets, self._weights))
        # Leaving out a row changes the objective by about 1 / n of it. That must not pass for
        # converged, or the start would leak the row into its own prediction.
        self._tol = model.tol / len(data.targets)

    def _weigh(self, copies: Array | int) -> Array:
        labels = weigh_labels(self._labels, self._own_weights * copies, self._model.class_weight)
        if len(labels.classes) < len(self._data.classes):
            raise ValueError("A class has no weight, so the refits have fewer classes.")
        return labels.weights

    def fit(self) -> bool:
        """Fit all the rows, and say whether that is a sound start."""
        model, least = self._model, self._design.weights.min()
        if not hessian_is_small(self._design.size, self.theta.shape):
            return False
        cold = model._minimise(self._loss, self.theta, least, model.tol)
        if cold.status != "converged" or cold.n_iter + _SPARE_STEPS > model.max_iter:
            return False
        self.theta, _, status = model._minimise(self._loss, cold.theta, least, self._tol)
        return status == "converged"

    def downdate(self, splits: Splits) -> HessianDowndate | None:
        """Return the solver of many splits at once, where that is exact and pays."""
        penalty, p = self._model._penalty(), splits.p
        if p is None or p * self.theta.shape[1] > _MAX_RANK or 5 * p > splits.n_rows:
            return None
        if penalty.l1 or self._model.class_weight == "balanced":
            return None
        if (inverse := invert_hessian(self._loss, self.theta, penalty.l2)) is None:
            return None
        codes = self._data.targets
        return HessianDowndate(self._loss, penalty.l2, self.theta, inverse, codes, self._weights)

    def refit(self, splits: Splits, split: int) -> Array | float:
        """Return the decision values of one split by Newton's method, or NaN if that fails."""
        X, intercept = self._design.X, self._design.intercept
        weights = self._weigh(np.bincount(splits.train(split), minlength=splits.n_rows))
        design = Design(X, weights, np.zeros(X.shape[1]), intercept)
        loss = logistic_loss(design, self._data.targets, len(self._data.classes))
        theta, _, status = self._model._minimise(loss, self.theta, design.weights.min(), self._tol)
        return (
            X[splits.held_out(split)] @ theta[:-1] + theta[-1] if status == "converged" else np.nan
        )


def _update_all(
    downdate: HessianDowndate, fits: FitGroup, goal: float, size: int, scores: Array
) -> None:
    """Write the decision values of the splits that converge."""
    test = fits.splits.test.reshape(len(fits.splits), -1)
    by_split = scores.reshape(*test.shape, -1)
    batch = max(64, _BATCH // (size * by_split[0].size))
    for first in range(0, len(test), batch):
        values, converged = downdate.solve(test[first : first + batch], goal)
        by_split[first : first + batch][converged] = values[converged]


def _answer(fits: FitGroup, scores: Array, updated: bool) -> HeldOutPredictions:
    if scores.shape[1] == 1:
        scores = scores[:, 0]
        lead = abs(scores)
    else:
        lead = np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]
    # Rounding decides a tie, so only the refit knows its winner. A failure is NaN.
    declined = np.logical_or.reduceat(~(lead > _TIE), fits.splits.starts[:-1])
    readers = {
        "predict": choose_classes,
        "predict_proba": probabilities,
        "decision_function": lambda values: values,
    }
    outputs = {name: readers[name](scores) for name in fits.outputs}
    return fits.predictions(0, outputs, declined, "update" if updated else "refit")


def predict_splits(model: Any, fits: FitGroup) -> HeldOutPredictions | None:
    """Predict the held-out rows of every split for a `LogisticRegression`, or decline."""
    splits = fits.splits
    l2, l1 = model._penalty()
    if len(splits) < _MIN_SPLITS or (l1 and not l2):
        return None
    if not (full := _FullFit(model, fits.data)).fit():
        return None
    scores = np.full((len(splits.test), full.theta.shape[1]), np.nan)
    with serial_blas(), np.errstate(all="ignore"):
        if downdate := full.downdate(splits):
            # The last step of a refit squares its tolerance.
            goal = max((model.tol / 100) ** 2, 1e-20)
            _update_all(downdate, fits, goal, full.theta.size, scores)
        left = np.flatnonzero(np.isnan(scores[splits.starts[:-1], 0]))
        # Without an L2 penalty a minimum need not be unique, and the start could choose it.
        for split in left.tolist() if l2 else []:
            scores[splits.starts[split] : splits.starts[split + 1]] = full.refit(splits, split)
        return _answer(fits, scores, downdate is not None)
