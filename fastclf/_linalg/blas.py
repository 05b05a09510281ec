"""Keep BLAS off the cores that compiled loops are about to use."""

import contextlib
from typing import Any

from fastclf._core.threads.limits import limit_blas


def serial_blas() -> Any:
    """Run BLAS on one thread: its others would spin after each call."""
    return limit_blas(1)


def blas_for(size: int) -> contextlib.AbstractContextManager[None]:
    """Limit BLAS for work on a square matrix that would wake its threads, but not repay them."""
    return serial_blas() if 20 <= size <= 400 else contextlib.nullcontext()


def project(X: Any, axes: Any) -> Any:
    """Return ``X @ axes.T``, on one thread unless that takes over a few milliseconds."""
    modest = 1e5 < X.size * max(8, axes.shape[0]) < 1e8
    with serial_blas() if modest else contextlib.nullcontext():
        return X @ axes.T
