"""Compiled coordinate descent on the dual of a linear SVM (Hsieh et al., 2008).

With weights c, it minimises ``|w|^2 / 2 + ridge / 2 * sum(alpha^2 / c) - sum(alpha margin)``,
where ``w = sum(alpha y x)`` and ``0 <= alpha <= cap * c``. A free intercept adds the constraint
``sum(alpha y) = 0``, which no single coordinate could keep. So the intercept acts as a feature of
square `rho` within a sweep, and takes a step of the method of multipliers after it.
"""

from typing import Any, NamedTuple

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline
from fastclf._core.threads.parallel import parallel
from fastclf._linear.rows import RowMatrix, add, dot, prefetch
from fastclf._linear.shuffle import shuffle

_AHEAD = 4  # Shuffled rows are fetched this many visits early.
_OVERSHOOT = 1.1  # Stepping a little past each coordinate's minimum saves a tenth of the visits.
_RETIRE = 0.1  # Retiring rows eagerly costs less than the sweeps that bring some back.

#: How far the descent of one model has come.
PROGRESS = np.dtype(
    [
        ("visits", np.int64),
        ("active", np.int64),  # How many rows, at the front of `order`, are still visited.
        ("imbalance", np.float64),  # sum(alpha y)
        ("violation", np.float64),  # The worst in the last sweep.
        ("checked", np.float64),  # The worst in the last sweep over all the rows.
        ("tol", np.float64),
        ("done", np.int64),
    ]
)


class DualProblem(NamedTuple):
    """What the models of all classes share."""

    rows: Array
    margins: Array
    norms: Array  #: Squared, plus `rho`.
    rho: float
    ridge: float
    cap: float


@inline
def _sweep(
    X: RowMatrix,
    dual: DualProblem,
    signed: Array,
    alpha: Array,
    order: Array,
    theta: Array,
    state: Any,
) -> None:
    """Visit the active rows. Retire those that press against a bound, relative to the violation."""
    active, intercept, imbalance, worst, at = state.active, theta[-1], state.imbalance, 0.0, 0
    while at < active:
        prefetch(X, dual.rows[order[min(at + _AHEAD, active - 1)]])
        i = order[at]
        label, upper = np.sign(signed[i]), dual.cap * abs(signed[i])
        ridge = dual.ridge / abs(signed[i])
        score = dot(X, dual.rows[i], theta, np.int64(0)) + intercept
        slope = label * score - dual.margins[i] + ridge * alpha[i]
        if (alpha[i] == 0 and slope > 0) or (alpha[i] == upper and slope < 0):
            if abs(slope) > _RETIRE * state.violation:
                active -= 1
                order[at], order[active] = order[active], i
                continue
        else:
            worst = max(worst, abs(slope))
            moved = min(max(alpha[i] - _OVERSHOOT * slope / (dual.norms[i] + ridge), 0.0), upper)
            change, alpha[i] = label * (moved - alpha[i]), moved
            add(X, dual.rows[i], change, theta, np.int64(0))
            intercept, imbalance = intercept + dual.rho * change, imbalance + change
        at += 1
    theta[-1] = intercept + dual.rho * imbalance
    state.active, state.imbalance = active, imbalance
    state.violation = max(worst, dual.rho * abs(imbalance))


@parallel
def descend(
    k: int,
    X: RowMatrix,
    dual: DualProblem,
    signed: Array,
    alpha: Array,
    order: Array,
    theta: Array,
    progress: Array,
    max_visits: int,
) -> None:
    """Sweep until model `k` meets the tolerance on all its rows, or has made enough visits."""
    state, n = progress[k], len(dual.rows)
    while not state.done and state.visits < max_visits:
        whole = state.active == n
        shuffle(order[k], state.active, state.visits)
        state.visits += state.active + 1
        _sweep(X, dual, signed[k], alpha[k], order[k], theta[k], state)
        if whole:
            state.checked, state.done = state.violation, state.violation <= state.tol
        elif state.violation <= max(state.tol, 0.005 * state.checked) or not state.active:
            state.active = n  # Some rows may have been retired too soon.
