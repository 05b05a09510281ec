"""Run the perceptron's passes in slices, and keep their state."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from fastclf._core import simd
from fastclf._core.aligned import aligned
from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.threads.limits import thread_count
from fastclf._linear.rows import as_rows
from fastclf.linear_model._sgd.loops import MODEL, PerceptronRule, PerceptronWeights, train

_SLICE = 1e8  # Nanoseconds between returns to Python.
_CACHED = 1 << 15  # Weights of one group of models.
# Each group has an order of the rows. Together they may be as large as X, or as this.
_LEAST_ORDERS = 1 << 19
_WORTH_THREADS = 3e5  # Nanoseconds in a pass. Each thread shuffles and reads all the rows itself.
_NONE = np.empty((0, 0))


def _padded(values: Array) -> Array:
    """Copy rows so that each starts a cache line, and shares none."""
    width = (values.shape[1] // simd.MAX_WIDTH + 2) * simd.MAX_WIDTH
    rows = aligned(len(values) * width).reshape(-1, width)
    rows[:, : values.shape[1]] = values
    return rows


class PerceptronTrainer:
    """The models of one call of `fit` or `partial_fit`.

    `steps` has the size of an update for each class. Among more than two classes it applies only
    in that class's own model, and the rest take `eta`. Parameters have one row for each model.
    """

    def __init__(
        self,
        X: Matrix,
        codes: Array,
        weights: Array,
        rule: PerceptronRule,
        steps: Array,
        eta: float,
    ) -> None:
        self._rows, self._rule, self._d = np.flatnonzero(weights > 0), rule, X.shape[1]
        self._data = as_rows(X), frozen(codes, np.int64), frozen(weights)
        binary = len(steps) == 2
        self._models = models = np.zeros(1 if binary else len(steps), MODEL)
        models["code"] = 1 if binary else np.arange(len(steps))
        models["positive"], models["negative"] = steps[models["code"]], steps[0] if binary else eta
        models["running"], models["scale"], models["best"] = 1, 1, np.inf
        # Nanoseconds: 10 for a visit, 2 for an indexed value, 0.2 for one that is read in vectors,
        # and 1 more for the L1 penalty's scalar pass.
        per_value = 2 if sparse.issparse(X) else 0.2 + bool(rule.l1)
        self._visit_cost = len(models) * (10 + per_value * X.size / X.shape[0])
        groups = thread_count() if len(self._rows) * self._visit_cost > _WORTH_THREADS else 1
        if sparse.issparse(X):  # A row is sooner read again than weights that have left the cache.
            weights_per_model = min(self._d + 1, 8 * X.size) * (1 + bool(rule.l1))
            most = max(X.size, _LEAST_ORDERS) // X.shape[0]
            groups *= max(1, min(len(models) * weights_per_model // _CACHED, most) // groups)
        self._orders = np.tile(self._rows, (min(groups, len(models)), 1))
        self._mistakes: list[Array] = []
        self.passes = 0

    def shuffle_apart(self, seeds: list[int]) -> None:
        """Give each model an order of its own, from scikit-learn's generator."""
        self._models["seed"], self._orders = seeds, np.tile(self._rows, (len(seeds), 1))

    def start(self, current: Array, mean: Array, visits: int) -> None:
        """Begin at some parameters, whose mean over some earlier visits is `mean`."""
        self._check_shape(current[:, :-1])
        delayed = _padded((current - mean) * visits) if self._rule.average else _NONE
        self._begin(_padded(current[:, :-1]), current[:, -1], delayed, visits)

    def pass_in_place(self, coef: Array, intercept: Array, visits: int) -> Array:
        """Update C-ordered coefficients by one pass over sparse rows. Return the intercepts."""
        self._check_shape(coef)
        self._begin(coef, intercept, _NONE, visits)
        self.run(1)
        if self._rule.l2:
            coef *= self._models["scale"][:, None]
        return self._models["intercept"].copy()

    def _check_shape(self, coef: Array) -> None:
        if coef.shape != (shape := (len(self._models), self._d)):  # The loop checks no bounds.
            raise ValueError(
                f"coef_ has shape {coef.shape}, but these rows and classes need {shape}. "
                "Call fit to start afresh."
            )

    def _begin(self, coef: Array, intercept: Array, delayed: Array, visits: int) -> None:
        paid = aligned(coef.size).reshape(coef.shape) if self._rule.l1 else _NONE
        self._weights = PerceptronWeights(coef, delayed, paid, self._d)
        self._models["intercept"], self._models["visits"] = intercept, visits

    def run(self, passes: int, progress: Callable[[float], None] = lambda _: None) -> None:
        """Make up to that many more passes."""
        n, per_slice = len(self._rows), max(1, int(_SLICE / self._visit_cost))
        begin, end = self.passes * n, (self.passes + passes) * n
        for first in range(begin, end, per_slice):
            stop, groups = min(first + per_slice, end), len(self._orders)
            mistakes = np.zeros((groups, stop // n - first // n), np.int64)
            state = self._weights, self._models, self._orders
            train(groups, *self._data, self._rule, *state, first, stop, mistakes, cost=_SLICE)
            self._mistakes.append(mistakes.sum(axis=0))
            progress(stop / n)
            if not self.running.any():
                break
        self.passes = int(self._models["passes"].max())

    @property
    def running(self) -> Array:
        """A flag for each model that has not stopped. Clear one to stop that model."""
        return self._models["running"]

    @property
    def mistakes(self) -> Array:
        """The mistakes of all the models in each pass."""
        return np.concatenate(self._mistakes)[: self.passes]

    def parameters(self) -> tuple[Array, Array]:
        """Return the current parameters, and those that predict: their mean, if it is kept."""
        current = self._weights.current[:, : self._d + 1] * self._models["scale"][:, None]
        current[:, -1] = self._models["intercept"]
        if not np.isfinite(current).all():
            raise ValueError("The weights overflowed float64. Scale X down, or lower eta0.")
        if not self._rule.average:
            return current, current
        delayed = self._weights.delayed[:, : self._d + 1]
        return current, current - delayed / self._models["visits"][:, None]
