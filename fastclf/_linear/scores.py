"""The products of new rows with a linear model's coefficients, in one pass over the rows."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import all_finite
from fastclf._core.float_rows import check_sums
from fastclf._linalg.blas import project
from fastclf._linalg.products import project_centred, project_compressed

# Fewer rows do not repay packing the coefficients, and a smaller table is not worth compiling for.
_LEAST_ROWS, _ROWS_PER_OUTPUT, _LEAST_ITEMS = 32, 4, 1 << 16


def linear_scores(estimator: Any, X: Matrix, coef: Any) -> Array:
    """Return ``X @ coef.T`` for rows from `check_float_rows`, or refuse them if not finite.

    The shape alone picks the method, so float32 rows give the bits of their float64 copy.
    """
    compiled = not sparse.issparse(coef) and coef.shape[1:] == X.shape[1:]
    if not sparse.issparse(X):
        large = len(X) >= max(_LEAST_ROWS, _ROWS_PER_OUTPUT * coef.shape[0])
        if compiled and large and X.size > _LEAST_ITEMS:
            scores = project_centred(X, np.zeros(X.shape[1]), coef)
            check_sums(estimator, X, scores[:, :1])
            return scores
        X = frozen(X)
        if not all_finite(X):  # The scores may not show it: BLAS is free to skip a zero.
            check_sums(estimator, X, X)
    elif compiled:
        return project_compressed(X, coef)
    else:
        X = X.tocsr()
    scores = project(X, coef)
    return np.asarray(scores.toarray() if sparse.issparse(scores) else scores)
