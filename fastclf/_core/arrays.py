"""The few array types that compiled code accepts. Each further type would compile it again."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
#: A dense array or a SciPy CSR matrix, as the input checks return it.
Matrix: TypeAlias = Any


def frozen(array: Any, dtype: DTypeLike = np.float64) -> Array:
    """Return a read-only, C-ordered view, or a copy if the type or the layout differs."""
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


class Csr(NamedTuple):
    """A CSR matrix as compiled code reads it."""

    data: Array
    indices: Array
    indptr: Array
    n_features: int


def as_csr(X: Matrix, dtype: DTypeLike = np.float64) -> Csr:
    """Expose a checked CSR matrix to compiled code."""
    indices, indptr = frozen(X.indices, np.int32), frozen(X.indptr, np.int64)
    return Csr(frozen(X.data, dtype), indices, indptr, int(X.shape[1]))
