"""Input checks for loops that read float32 or float64 rows as they are: no copy, and no pass."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import assert_all_finite

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_rows, normalise
from fastclf._core.columns import all_finite
from fastclf._core.plain_inputs import plain_table


def _is_sound_csc(X: Matrix) -> bool:
    """Say whether a matrix is CSC with finite values, and 32-bit indices that are in bounds."""
    if not (sparse.issparse(X) and X.format == "csc"):
        return False
    (n, d), indices, indptr = X.shape, X.indices, X.indptr
    return bool(
        indices.dtype == indptr.dtype == np.int32
        and indptr.shape == (d + 1,)
        and (indptr[-1],) == indices.shape == X.data.shape
        and indptr[0] == 0 < len(indices)
        and (indptr[:-1] <= indptr[1:]).all()
        and indices.view(np.uint32).max() < min(n, 2**31)
        and all_finite(frozen(X.data[None]))
    )


def check_float_rows(estimator: Any, X: Any, *, reset: bool = False) -> Matrix:
    """Do as `check_rows`, but take dense floats as they are, in C's order or Fortran's.

    A value that is not finite then shows in the sums over it, which `check_sums` must be given.
    Rows to be scored may also stay CSC, since converting them takes longer than their product.
    """
    table = plain_table(X, accept_sparse=not reset and _is_sound_csc(X))
    if table is None or not (reset or table.matches(estimator)):
        return check_rows(estimator, X, reset=reset)
    if sparse.issparse(X):
        return X
    if reset:
        table.record(estimator)
    if table.values.flags.f_contiguous:  # As a data frame's values are.
        return normalise(table.values.T, keep_float32=True).T
    return normalise(table.values, keep_float32=True)


def check_sums(estimator: Any, X: Matrix, sums: Array) -> None:
    """Refuse rows with NaN or infinity, given sums in which all their values have a part."""
    if not (sums.size and np.isfinite(sums).all()):
        assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")
