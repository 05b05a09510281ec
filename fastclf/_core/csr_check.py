"""Check a CSR matrix in one pass. SciPy's checks take longer than its product with a vector."""

import numpy as np

from fastclf._core import simd
from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.compile.jit import jit


@jit
def _ascends_within_rows(indices: Array, indptr: Array, n_features: int) -> bool:
    # A loop over each short row would mispredict its end. So count every fall in the whole array,
    # and take off those that start a row.
    least = most = simd.item(indices, 0)
    falls = 0
    for at in range(1, len(indices)):
        index = simd.item(indices, at)
        least, most = min(least, index), max(most, index)
        falls += index <= simd.item(indices, at - 1)
    for row in range(1, len(indptr) - 1):
        before, start = simd.item(indptr, row - 1), simd.item(indptr, row)
        if not before <= start <= len(indices):
            return False
        if before < start < len(indices):
            falls -= simd.item(indices, start) <= simd.item(indices, start - 1)
    return bool(falls == 0 and least >= 0 and most < n_features)


def is_canonical(X: Matrix) -> bool:
    """Say whether a matrix is valid CSR, with sorted, distinct 32-bit indices and some value."""
    if X.format != "csr" or not X.indices.dtype == X.indptr.dtype == np.int32:
        return False
    (n, d), indices, indptr = X.shape, frozen(X.indices, np.int32), frozen(X.indptr, np.int32)
    whole = indptr.shape == (n + 1,) and (indptr[-1],) == indices.shape == X.data.shape
    return bool(
        whole and indptr[0] == 0 < len(indices) and _ascends_within_rows(indices, indptr, d)
    )
