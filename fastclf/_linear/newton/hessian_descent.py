"""Compiled coordinate descent on a quadratic model with an L1 penalty, given its Hessian."""

from typing import Any

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import inline, jit


@inline
def soft_threshold(value: float, slope: float, bend: float, l1: float) -> tuple[float, float]:
    """Return the best value of one coordinate, and by how much it lowers the model."""
    if not bend > 0:
        return (0.0, (l1 - abs(slope)) * abs(value)) if abs(slope) < l1 else (value, 0.0)
    free = value - slope / bend
    best = max(free - l1 / bend, 0.0) + min(free + l1 / bend, 0.0)
    return best, 0.5 * bend * (best - value) ** 2


@jit
def descend_hessian(hessian: Array, l1: Array, theta: Array, slopes: Array, sweeps: Any) -> None:
    """Sweep over the coordinates of a flat `theta`, keeping the model's gradient in `slopes`."""
    for _ in range(sweeps):
        for j in range(len(theta)):
            best, _gain = soft_threshold(theta[j], slopes[j], hessian[j, j], l1[j])
            if best != theta[j]:
                change, theta[j] = best - theta[j], best
                for i in range(len(theta)):
                    slopes[i] += change * hessian[j, i]
