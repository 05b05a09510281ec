"""Keep BLAS off the cores that compiled loops are about to use."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_owner = threading.Lock()


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be seen.

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread: its others would spin after each call.

    The limit is the whole process's. Only one caller at a time sets it, since limits that overlap
    would restore each other's.
    """
    with contextlib.ExitStack() as stack:
        if _owner.acquire(blocking=False):
            stack.callback(_owner.release)
            stack.enter_context(_libraries().limit(limits=1))
        yield


def blas_for(size: int) -> contextlib.AbstractContextManager[None]:
    """Limit BLAS for work on a square matrix that would wake its threads, but not repay them."""
    return serial_blas() if 20 <= size <= 400 else contextlib.nullcontext()


def project(X: Any, axes: Any) -> Any:
    """Return ``X @ axes.T``, on one thread unless that takes over a few milliseconds."""
    modest = 1e5 < X.size * max(8, axes.shape[0]) < 1e8
    with serial_blas() if modest else contextlib.nullcontext():
        return X @ axes.T
