"""The products of new rows with a linear model's coefficients, in one pass over the rows."""

from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.columns import all_finite
from fastclf._core.float_rows import check_sums
from fastclf._linalg.blas import project
from fastclf._linalg.products import project_centred, project_csr

# With more outputs, BLAS repays its copy of the rows. A smaller table is not worth compiling for.
_MOST_OUTPUTS, _LEAST_ROWS, _LEAST_ITEMS = 16, 32, 1 << 16


def linear_scores(estimator: Any, X: Matrix, coef: Any) -> Array:
    """Return ``X @ coef.T`` for rows from `check_float_rows`, or refuse them if not finite.

    The shape alone picks the method, so float32 rows give the bits of their float64 copy.
    """
    if not sparse.issparse(X):
        large = len(X) >= _LEAST_ROWS and X.size > _LEAST_ITEMS
        if large and not sparse.issparse(coef) and len(coef) <= _MOST_OUTPUTS:
            scores = project_centred(X, np.zeros(X.shape[1]), coef)
            check_sums(estimator, X, scores[:, :1])
            return scores
        if not all_finite(X):  # The scores may not show it: BLAS is free to skip a zero.
            check_sums(estimator, X, X)
        X = frozen(X)
    elif not sparse.issparse(coef) and len(coef) > 2 and X.nnz > max(X.shape[1], _LEAST_ITEMS // 4):
        return project_csr(X, coef)  # With fewer values, packing the coefficients would cost more.
    scores = project(X, coef)
    return np.asarray(scores.toarray() if sparse.issparse(scores) else scores)
