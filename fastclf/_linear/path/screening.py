"""Choose the features that an L1 fit works on, and check the others afterwards."""

import numpy as np

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, subroutine
from fastclf._linear.rows import RowMatrix, add
from fastclf._linear.shuffle import mix

_NEAR = 0.85  # Of the penalty: a feature whose slope is so steep may well enter.
NEWCOMERS = 100  # A round takes on so many features, and as many more as are in use.
_RISE = 1.2  # Of the bar for newcomers, while too many clear it.


@subroutine
def find_twins(X: RowMatrix, rows: Array, n_features: int) -> Array:
    """Return, for each column, the first that seems to equal it or its negative on these rows.

    An L1 penalty does not mind how such columns share a coefficient. The first gets all of it, so
    that the solution does not depend on where the solver started.
    """
    prints, twins = np.zeros(n_features), np.empty(n_features, np.int64)
    for row in rows:
        add(X, row, 1 + mix(np.uint64(row + 1)) * 2.0**-64, prints, np.int64(0))
    slots, bits = np.zeros(2 * n_features + 1, np.int32), prints.view(np.uint64)
    for j in range(n_features):
        prints[j] = abs(prints[j])
        slot = np.int64(mix(bits[j]) % np.uint64(len(slots)))
        while slots[slot] and bits[slots[slot] - 1] != bits[j]:
            slot = (slot + 1) % len(slots)
        slots[slot] = slots[slot] or j + 1
        twins[j] = slots[slot] - 1
    return twins


@inline
def measure_slopes(theta: Array, gradient: Array, twins: Array, slopes: Array) -> None:
    """Write each feature's steepest slope: infinite if it is in use, and 0 if it has a twin."""
    n_outputs = len(theta) // (len(slopes) + 1)
    for j in range(len(slopes)):
        steepest, used = 0.0, False
        for at in range(j * n_outputs, (j + 1) * n_outputs):
            steepest, used = max(steepest, abs(gradient[at])), used or theta[at] != 0
        if len(twins) and twins[j] != j:
            steepest *= abs(gradient[j * n_outputs]) != abs(gradient[twins[j] * n_outputs])
        slopes[j] = np.inf if used else steepest


@subroutine
def choose_features(slopes: Array, l1: float) -> tuple[Array, float]:
    """Return the features to work on, and the slope that a newcomer needed."""
    bar, used = _NEAR * l1, 0
    for slope in slopes:
        used += slope == np.inf
    while True:
        count = 0
        for slope in slopes:
            count += slope >= bar
        if count <= 2 * used + NEWCOMERS:
            break
        bar *= _RISE
    if count == used and bar > _NEAR * l1:  # Many tie for the steepest slope.
        bar /= _RISE
    features, count = np.empty(len(slopes) + 1, np.int64), 0
    for j in range(len(slopes)):
        features[count] = j
        count += slopes[j] >= bar
    return features[:count], bar
