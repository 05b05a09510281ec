"""Recognise the common kinds of input, which need none of scikit-learn's slow checks.

Those take a tenth of a millisecond for an array, and milliseconds for a data frame. Whatever is not
recognised here, or is wrong, still goes to them, so errors and warnings are in their words.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._core.arrays import Array, Matrix

_SPARSE_TYPES = (sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix, sparse.csc_array)


class PlainTable(NamedTuple):
    """Real numbers in any type and layout, not yet known to be finite, and their columns' names."""

    values: Matrix
    names: list[str] | None = None

    def matches(self, estimator: Any) -> bool:
        """Say whether the features are those that the estimator has recorded."""
        fitted = vars(estimator).get("feature_names_in_")
        same_names = self.names == (None if fitted is None else list(fitted))
        return same_names and self.values.shape[1] == getattr(estimator, "n_features_in_", None)

    def record(self, estimator: Any) -> None:
        """Record the features on the estimator."""
        if self.names is None:
            vars(estimator).pop("feature_names_in_", None)
        else:
            estimator.feature_names_in_ = np.array(self.names, dtype=object)
        estimator.n_features_in_ = self.values.shape[1]


def plain_table(X: Any, accept_sparse: bool = True) -> PlainTable | None:
    """Return the values of an array, a pandas frame, or a CSR or CSC matrix, if they are real."""
    if _is_pandas(X, "DataFrame"):
        return _plain_frame(X)
    known = type(X) is np.ndarray or (accept_sparse and type(X) in _SPARSE_TYPES)
    return PlainTable(X) if known and _is_real(X.dtype) and X.ndim == 2 and all(X.shape) else None


def plain_column(y: Any, accept_text: bool) -> Array | None:
    """Return the values of an array or a pandas series, if all are finite numbers or all text."""
    if _is_pandas(y, "Series"):
        nullable, y = not isinstance(y.dtype, np.dtype), y.to_numpy()
        if nullable and y.dtype != object:
            return None
    if type(y) is not np.ndarray or y.ndim != 1:
        return None
    if _is_real(y.dtype):
        return y if y.dtype.kind != "f" or np.isfinite(y).all() else None
    is_text = y.dtype.kind == "U" or (y.dtype == object and _all_strings(y.tolist()))
    return y if accept_text and is_text else None


def _plain_frame(X: Any) -> PlainTable | None:
    dtypes, names = set(X.dtypes.tolist()), X.columns.tolist()
    if not (all(X.shape) and all(map(_is_real, dtypes)) and X.columns.is_unique):
        return None
    if not (named := _all_strings(names)) and X.columns.dtype != np.int64:
        return None
    return PlainTable(X.to_numpy(np.result_type(*dtypes)), names if named else None)


def _is_pandas(value: Any, name: str) -> bool:
    return type(value) is getattr(sys.modules.get("pandas"), name, None)


def _is_real(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8


def _all_strings(items: list[Any]) -> bool:
    return set(map(type, items)) == {str}
