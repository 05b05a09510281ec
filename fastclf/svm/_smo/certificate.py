"""Makes the gap of a float32 search exact, without a float64 pass over every row."""

import numpy as np

from fastclf._core.arrays import Array
from fastclf.svm._smo.dual_problem import DualBatch
from fastclf.svm._smo.residuals import KernelPasses
from fastclf.svm._smo.time_budget import TimeBudget
from fastclf.svm._smo.working_set import survey

_SAMPLE = 32  # Rows whose drift is measured in float64.
_SAFETY = 8.0  # How far a row's drift may exceed the worst that the sample showed.
_OBJECTIVE = 1e-4  # An error under this share of the objective's mean term does not matter to it.


def summarise(batch: DualBatch) -> tuple[Array, Array]:
    """Return each variable's distance from defining the gap, and the totals of `survey`."""
    slack, totals = np.empty(len(batch.rows)), np.empty((5, len(batch.starts) - 1))
    survey(totals.shape[1], batch, slack, totals, cost=5 * len(slack))
    return slack, totals


class Certifier:
    """Tracks how far float32 has let the residuals of a batch drift."""

    def __init__(
        self, passes: KernelPasses, batch: DualBatch, magnitudes: Array, tol: float, turn: int
    ) -> None:
        self._passes, self._batch, self._tol = passes, batch, tol
        self._magnitudes = magnitudes[batch.rows] + np.finfo(np.float32).tiny
        # A warm start samples other rows than the last solve did, which have no drift left to show.
        self._turn = turn
        self._drift = np.zeros(len(batch.rows))  #: Since each residual was last exact.

    def certify(self, units: Array, budget: TimeBudget) -> tuple[Array, Array]:
        """Recompute in float64 every residual that could set a gap, and `summarise`.

        If there is no time for that, each gap grows by what those residuals could hide.
        """
        batch, passes = self._batch, self._passes
        exact = self._measure_drift()
        error = _SAFETY * self._drift * self._magnitudes + passes.skipped[4]
        slack, totals = summarise(batch)
        # Large errors matter too in support vectors, which set the intercept and the objective,
        # and in held-out rows, whose decision values are read from their residuals.
        limits = self._tol * units
        if batch.nu:  # Its decision values can be thousands of times `tol`.
            limits = np.maximum(limits, _OBJECTIVE * abs(totals[2]) / batch.sums(abs(batch.beta)))
        doubtful = (batch.beta != 0) & (error > batch.spread(limits))
        doubtful |= (batch.lower == batch.upper) & (error > batch.spread(self._tol * units))
        while (doubtful := (doubtful | (slack <= error)) & ~exact).any():
            if budget.is_limited and not budget.allows(passes.recompute_cost(batch, doubtful)):
                hidden = np.where(exact, 0.0, error - slack).clip(0)
                totals[1] += 2 * np.maximum.reduceat(hidden, batch.starts[:-1])
                break
            passes.recompute(passes.space.exact, batch, doubtful)
            exact |= doubtful
            slack, totals = summarise(batch)
        self._drift[exact] = 0.0
        return slack, totals

    def _measure_drift(self) -> Array:
        batch = self._batch
        sizes = np.diff(batch.starts)[:, None]
        sample = (
            batch.starts[:-1, None] + (np.arange(_SAMPLE) * sizes // _SAMPLE + self._turn) % sizes
        )
        before, chosen = batch.residual[sample], np.zeros(len(batch.rows), bool)
        chosen[sample] = True
        self._passes.recompute(self._passes.space.exact, batch, chosen)
        drifts = abs(batch.residual[sample] - before) / self._magnitudes[sample]
        self._drift += batch.spread(drifts.max(axis=1))
        return chosen
