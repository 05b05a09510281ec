"""Keep BLAS off the cores that compiled loops are about to use."""

import contextlib
from typing import Any

from fastclf._core.threads.limits import limit_blas

#: A product of such square matrices takes 400**3 multiply-adds at 25 a nanosecond, or 2.6 ms.
MAX_SERIAL_SIDE = 400


def serial_blas() -> Any:
    """Run BLAS on one thread: its others would spin after each call."""
    return limit_blas(1)


def blas_for(size: int) -> contextlib.AbstractContextManager[None]:
    """Limit BLAS for work on a square matrix that would wake its threads, but not repay them."""
    return serial_blas() if 20 <= size <= MAX_SERIAL_SIDE else contextlib.nullcontext()


def project(X: Any, axes: Any) -> Any:
    """Return ``X @ axes.T``, on one thread unless that takes over a few milliseconds."""
    modest = 1e5 < X.size * max(8, axes.shape[0]) < 1e8
    with serial_blas() if modest else contextlib.nullcontext():
        return X @ axes.T
