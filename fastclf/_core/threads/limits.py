"""How many threads fastclf may use: the least that any limit allows. None of them is changed.

The limits are the caller's `n_jobs`, Numba's, OpenMP's (which ``threadpoolctl`` sets too), and the
cores and the CPU quota of the process.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

from fastclf._core.internals.numba_settings import (
    DEFAULT_THREADS,
    MOST_THREADS,
    allowed_cores,
    numba_thread_limit,
)


class _ThreadState(threading.local):
    n_jobs: tuple[int, ...] = ()  #: Of the open `limit_threads` blocks, outermost first.
    granted: int | None = None


class _BlasLimit:
    """BLAS's limit is the whole process's, so only one caller at a time lowers it."""

    owner = threading.Lock()
    lowered: dict[Any, int] = {}  # noqa: RUF012  The counts that the owner found.


_state = _ThreadState()


@functools.cache
def _libraries(api: str) -> list[Any]:
    """Find the BLAS or the OpenMP libraries. That takes milliseconds."""
    return [library for library in _all_libraries() if library.user_api == api]


@functools.cache
def _all_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be seen.

    return list(ThreadpoolController().lib_controllers)


@functools.cache
def _process_limit(_cores: int) -> int:
    """Read the limits once for each affinity. ``joblib.cpu_count`` knows containers' quotas."""
    import joblib  # Here, since a process that only compiles has no use for it.

    limits = [joblib.cpu_count()]
    limits *= limits[0] < DEFAULT_THREADS
    for name in ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        limits += [int(outermost)] if outermost.isdecimal() and int(outermost) else []
    return min(limits, default=MOST_THREADS)


def _threadpool_limits() -> Iterator[int]:
    """Yield the limits that ``threadpoolctl`` may have set. All the cores is no limit."""
    counts = [library.num_threads for library in _libraries("openmp")]
    if threading.current_thread() is not threading.main_thread():
        # OpenMP's limit holds only in the thread that set it. BLAS's shows it to the others.
        counts += [_BlasLimit.lowered.get(blas) or blas.num_threads for blas in _libraries("blas")]
    return (count for count in counts if count and count < DEFAULT_THREADS)


def thread_count() -> int:
    """Return how many threads a parallel loop may use, if this thread starts it now."""
    given = _state.granted or min([_process_limit(allowed_cores()), *_threadpool_limits()])
    count = min(MOST_THREADS, numba_thread_limit(), given)
    for n_jobs in _state.n_jobs:
        count = max(1, min(count, n_jobs if n_jobs > 0 else count + 1 + n_jobs))
    return count


@contextlib.contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Run this thread's loops on at most `n_jobs` threads. -1 is all, -2 all but one."""
    before = _state.n_jobs
    _state.n_jobs = before if n_jobs is None else (*before, n_jobs)
    try:
        yield
    finally:
        _state.n_jobs = before


@contextlib.contextmanager
def grant_threads(count: int) -> Iterator[None]:
    """Give a worker its share of the cores, in place of the limits that its launcher set."""
    before, _state.granted = _state.granted, count
    try:
        yield
    finally:
        _state.granted = before


@contextlib.contextmanager
def limit_blas(count: int) -> Iterator[None]:
    """Run BLAS on at most `count` threads, unless another caller has a limit in force."""
    owner = _BlasLimit.owner
    if not owner.acquire(blocking=False):
        yield
        return
    try:
        found = {blas: blas.num_threads for blas in _libraries("blas")}
        _BlasLimit.lowered = {blas: n for blas, n in found.items() if n and n > count}
        for blas in _BlasLimit.lowered:
            blas.set_num_threads(count)
        yield
    finally:
        _restore_blas()
        owner.release()


def _restore_blas() -> None:
    for blas, before in _BlasLimit.lowered.items():
        blas.set_num_threads(before)
    _BlasLimit.lowered = {}


def _reset_in_child() -> None:
    """Start a forked child afresh: it lacks the thread that would have lifted BLAS's limit."""
    _process_limit.cache_clear()
    _restore_blas()
    _BlasLimit.owner = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)
