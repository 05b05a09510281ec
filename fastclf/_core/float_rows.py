"""Input checks for loops that read float32 or float64 rows as they are: no copy, and no pass."""

from typing import Any

import numpy as np
from sklearn.utils.validation import assert_all_finite

from fastclf._core.arrays import Array, Matrix, frozen
from fastclf._core.checks import check_rows
from fastclf._core.fitted_state import forget


def check_float_rows(estimator: Any, X: Any, *, reset: bool = False) -> Matrix:
    """Do as `check_rows`, but take a plain array of floats as it is.

    A value that is not finite then shows in the sums over it, which `check_sums` must be given.
    """
    if type(X) is np.ndarray and X.dtype in (np.float32, np.float64) and X.ndim == 2 and X.size:
        if reset:
            forget(estimator, "feature_names_in_")
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_ and "feature_names_in_" not in vars(estimator):
            return frozen(X, X.dtype)
    return check_rows(estimator, X, reset=reset)


def check_sums(estimator: Any, X: Matrix, sums: Array) -> None:
    """Refuse rows with NaN or infinity, given sums in which all their values have a part."""
    if not (sums.size and np.isfinite(sums).all()):
        assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")
