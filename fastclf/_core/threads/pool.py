"""Decides where whole fits run, and runs them through joblib without oversubscribing the cores.

The user's code stays in the calling thread, in order, unless `n_jobs` or joblib says otherwise.
"""

import contextlib
import dataclasses
import os
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import joblib
from sklearn import config_context, get_config

from fastclf._core.internals import joblib as backends
from fastclf._core.threads.limits import grant_threads, limit_blas, limit_threads, thread_count

_WORTH_PROCESSES = 4.0  # Seconds of work that repay starting processes and importing in them.
_RELEASES_GIL = 20_000  # From this many cells on, a fit of ours is mostly in compiled code.


class _Caller(NamedTuple):
    """What a worker takes over from the thread that sent its task."""

    process: tuple[str, int]
    config: dict[str, Any]
    filters: list[Any]
    threads: int


@dataclasses.dataclass(frozen=True)
class Pool:
    """Some workers of a joblib backend. One worker means the calling thread."""

    backend: Any
    workers: int
    threads: int | None  #: For each worker's own loops, as `n_jobs`.

    @property
    def is_local(self) -> bool:
        """Whether tasks stay in this process, and so need no pickling."""
        return self.backend is None or backends.uses_threads(self.backend)

    def run(
        self, function: Callable[..., Any], data: Any, tasks: Iterable[Any], pre_dispatch: Any
    ) -> Iterator[Any]:
        """Yield ``function(data, *task)`` for each task, in order."""
        if self.backend is None:
            for task in tasks:
                with limit_threads(self.threads):
                    result = function(data, *task)
                yield result
            return
        caller = _Caller(_process(), get_config(), list(warnings.filters), self.threads or 1)
        calls = (joblib.delayed(_call)(caller, function, data, task) for task in tasks)
        parallel = joblib.Parallel(
            self.workers,
            self.backend,
            return_as="generator" if self.backend.supports_return_generator else "list",
            pre_dispatch=pre_dispatch or "all",
            batch_size=1,
        )
        with contextlib.ExitStack() as stack:
            if self.is_local:
                stack.enter_context(limit_blas(caller.threads))
                # Input checks swap the warning filters, and threads can restore the wrong ones.
                stack.enter_context(warnings.catch_warnings())
            for result, caught in parallel(calls):
                for warning in caught:
                    warnings.showwarning(*warning)
                yield result


def _process() -> tuple[str, int]:
    """Identify this process. In containers, those of different hosts often have one number."""
    return platform.node(), os.getpid()


def _call(caller: _Caller, function: Callable[..., Any], data: Any, task: Any) -> tuple[Any, list]:
    """Run a task on its share of the cores. Another process hands back the warnings to show."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(config_context(**caller.config))
        stack.enter_context(grant_threads(caller.threads))
        stack.enter_context(joblib.parallel_config("sequential"))
        caught = []
        if _process() != caller.process:
            stack.enter_context(limit_blas(caller.threads))
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.resetwarnings()
            warnings.filters.extend(caller.filters)  # type: ignore[attr-defined]
        result = function(data, *task)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]


def _check(n_jobs: int | None) -> None:
    if n_jobs == 0:
        raise ValueError("n_jobs=0 means nothing. Use None for all the cores, or 1 for one.")


def _wanted(n_jobs: int | None) -> int:
    _check(n_jobs)
    n_jobs = -1 if n_jobs is None else int(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)


def local_pool(n_jobs: int | None) -> Pool:
    """Run tasks one after another, each on all the threads that are allowed."""
    _check(n_jobs)
    return Pool(None, 1, n_jobs)


def _spread(backend: Any, workers: int, n_jobs: int | None) -> Pool:
    if workers < 2:
        return local_pool(n_jobs)
    return Pool(backend, workers, max(1, thread_count() // workers))


def configured_pool(n_jobs: int | None, data: Any) -> Pool | None:
    """Return the pool that an active `joblib.parallel_config` asks for, if there is one."""
    if (configured := backends.configured_backend()) is None:
        return None
    backend, n_jobs = configured[0], configured[1] if n_jobs is None else n_jobs
    if n_jobs is None and backends.is_nested(backend):
        return local_pool(None)
    if backends.is_dask(backend) and n_jobs != 1:
        workers = max(2, backend.effective_n_jobs(n_jobs))  # This waits for the first worker.
        return Pool(backends.holding(backend, data), workers, 1)
    return _spread(backend, backend.effective_n_jobs(_wanted(n_jobs)), n_jobs)


def own_fits_pool(n_jobs: int | None, n_tasks: int, n_cells: int) -> Pool:
    """Spread fits of fastclf's own estimators within this process."""
    # A fit uses all the cores by itself, so whole fits go to threads only if they share evenly.
    even = n_cells >= _RELEASES_GIL and n_tasks >= 4 * _wanted(n_jobs)
    return thread_pool(n_jobs, n_tasks if even else 1)


def refit_pool(n_jobs: int | None, n_fits: int, n_tasks: int, n_cells: int, ours: bool) -> Pool:
    """Choose where to refit when joblib has no configuration. `ours` is about the estimator."""
    if n_jobs is None:
        return local_pool(None)
    if ours and (n_cells >= _RELEASES_GIL or n_fits * (1e-3 + 1e-7 * n_cells) < _WORTH_PROCESSES):
        return own_fits_pool(n_jobs, n_tasks, n_cells)
    return _spread(backends.new_backend("loky"), min(_wanted(n_jobs), n_tasks), n_jobs)


def thread_pool(n_jobs: int | None, n_tasks: int) -> Pool:
    """Spread tasks that release the GIL, but use only one core each."""
    if n_tasks < 2:
        return local_pool(n_jobs)
    return _spread(backends.new_backend("threading"), min(_wanted(n_jobs), n_tasks), n_jobs)
