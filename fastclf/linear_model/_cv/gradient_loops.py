"""The compiled gradients of many binary logistic models, which lie in the lanes of a vector."""

from fastclf._core import simd
from fastclf._core.arrays import Array
from fastclf._core.simd import vmath
from fastclf._core.threads.parallel import parallel
from fastclf._linear.rows import BLOCK, RowMatrix, gather_many, score_many


@parallel
def sum_gradients(
    group: int, X: RowMatrix, rows: Array, signed: Array, thetas: Array, gradients: Array
) -> None:
    """Add the gradient of the loss of all the rows, for the `simd.MAX_WIDTH` models of a group."""
    z = simd.scratch(simd.padded(BLOCK * simd.MAX_WIDTH), thetas)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        score_many(X, block, thetas[group], z)
        for i in range(len(block)):
            weight = signed[start + i]
            label = 1.0 if weight > 0 else -1.0
            for at in range(i * simd.MAX_WIDTH, (i + 1) * simd.MAX_WIDTH, simd.width(z)):
                simd.store(z, at, -weight / (vmath.exp(simd.load(z, at) * label) + 1.0))
        gather_many(X, block, z, gradients[group])
