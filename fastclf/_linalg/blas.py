"""Keep BLAS off the cores that compiled loops are about to use."""

import contextlib
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._core.threads.limits import limit_blas

#: A product of such square matrices takes 400**3 multiply-adds at 25 a nanosecond, or 2.6 ms.
MAX_SERIAL_SIDE = 400


def serial_blas() -> Any:
    """Run BLAS on one thread: its others would spin after each call."""
    return limit_blas(1)


def blas_for(size: int, most: int = MAX_SERIAL_SIDE) -> contextlib.AbstractContextManager[None]:
    """Limit BLAS for work on a square matrix that would wake its threads, but not repay them."""
    return serial_blas() if 20 <= size <= most else contextlib.nullcontext()


def project(X: Any, axes: Any) -> Any:
    """Return ``X @ axes.T``, on one thread unless that takes over a few milliseconds."""
    if sparse.issparse(X) and not sparse.issparse(axes) and 4 * X.nnz < X.shape[1]:
        # SciPy would copy all of `axes` into the other order, however few columns the rows store.
        axes = axes[:, X.indices]
        X = sparse.csr_array((X.data, np.arange(X.nnz), X.indptr), shape=(X.shape[0], X.nnz))
    modest = 1e5 < X.size * max(8, axes.shape[0]) < 1e8
    with serial_blas() if modest else contextlib.nullcontext():
        return X @ axes.T
