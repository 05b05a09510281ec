"""The compiled pass of isotonic regression."""

from fastclf._core.arrays import Array
from fastclf._core.compile.jit import jit


@jit
def pool_adjacent_violators(
    x: Array, y: Array, weights: Array, resolution: float, blocks: Array
) -> int:
    """Fit a rising step function to rows that are sorted by `x`, and count its steps.

    Rows within `resolution` of the first of their run count as tied with it. Each row of `blocks`
    receives a step's first x, last x, value and weight.
    """
    count, i = 0, 0
    while i < len(x):
        first, last, total, mass = x[i], x[i], 0.0, 0.0
        while i < len(x) and x[i] - last < resolution:
            total, mass, i = total + weights[i] * y[i], mass + weights[i], i + 1
        while count and blocks[count - 1, 2] >= total / mass:
            count -= 1
            first = blocks[count, 0]
            total, mass = total + blocks[count, 2] * blocks[count, 3], mass + blocks[count, 3]
        blocks[count, 0], blocks[count, 1] = first, last
        blocks[count, 2], blocks[count, 3] = total / mass, mass
        count += 1
    return count
