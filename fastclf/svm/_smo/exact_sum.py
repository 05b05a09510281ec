"""A weighted sum of rows that keeps its digits, however much the terms cancel.

NumPy's long double is no longer than float64 on some platforms, so this splits numbers instead.
"""

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix


def _split(values: Array, size: Array, bits: int) -> tuple[Array, Array]:
    """Return the part that lies within so many bits below `size`, and the rest."""
    exponent = np.frexp(size)[1] - bits
    high = np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
    return high, values - high


def exact_combination(weights: Array, X: Matrix) -> Array:
    """Return ``weights @ X`` as if it were computed with twice the digits, and then rounded."""
    rows, d = sparse.csr_array(X[weights != 0]), X.shape[1]
    factors, columns = weights[weights != 0].repeat(np.diff(rows.indptr)), rows.indices
    products = factors * rows.data
    # Products of halves are exact, and so give what each whole product lost.
    (a, b), (x, y) = _split(factors, factors, 26), _split(rows.data, rows.data, 26)
    lost = a * x - products + a * y + b * x + b * y
    # Multiples of one power of two add up with no rounding, while their sum fits in 53 bits.
    high, low = _split(products, np.bincount(columns, abs(products), d)[columns], 52)
    return np.bincount(columns, high, d) + np.bincount(columns, low + lost, d)
