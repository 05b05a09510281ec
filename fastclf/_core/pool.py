"""Decides where tasks run, and runs them through joblib without oversubscribing the cores.

The choice looks at the job's shape and never at a clock, so the same call always goes the same way.
"""

import contextlib
import dataclasses
import functools
import os
import platform
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import joblib
import numba
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController, threadpool_limits

from fastclf._core.parallel import limit_threads

_WORTH_PROCESSES = 4.0  # Seconds of work that repay starting processes and importing in them.
_RELEASES_GIL = 20_000  # From this many cells on, a fit of ours is mostly in compiled code.


@dataclasses.dataclass(frozen=True)
class Pool:
    """Some workers of a joblib backend. One worker means the calling thread."""

    backend: Any
    workers: int
    threads: int  #: For each worker's own loops.

    def run(
        self, function: Callable[..., Any], study: Any, tasks: Iterable[Any], pre_dispatch: Any
    ) -> Iterator[Any]:
        """Yield ``function(study, *task)`` for each task, in order."""
        if self.backend is None:
            with limit_threads(self.threads):
                yield from (function(study, *task) for task in tasks)
            return
        setting = _process(), get_config(), self.threads
        calls = (joblib.delayed(_call)(setting, function, study, task) for task in tasks)
        parallel = joblib.Parallel(
            self.workers,
            self.backend,
            return_as="generator" if self.backend.supports_return_generator else "list",
            pre_dispatch=pre_dispatch or "all",
            batch_size=1,
        )
        with self._shared_limits():
            for result, caught in parallel(calls):
                for category, message in caught:
                    warnings.warn(message, category, stacklevel=2)
                yield result

    @contextlib.contextmanager
    def _shared_limits(self) -> Iterator[None]:
        if not getattr(self.backend, "uses_threads", False):
            yield
            return
        # Input checks swap the process's warning filters, and threads can restore the wrong ones.
        with threadpool_limits(self.threads, "blas"), warnings.catch_warnings():
            yield


@functools.lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Find the thread pools. That takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def _process() -> tuple[str, int]:
    """Identify this process. In containers, those of different hosts often have one number."""
    return platform.node(), os.getpid()


def _call(setting: Any, function: Callable[..., Any], study: Any, task: Any) -> tuple[Any, list]:
    """Run a task on its share of the cores. Another process hands its warnings back."""
    caller, config, threads = setting
    with contextlib.ExitStack() as stack:
        stack.enter_context(config_context(**config))
        stack.enter_context(limit_threads(threads))
        stack.enter_context(joblib.parallel_config("sequential"))
        caught = []
        if _process() != caller:
            stack.enter_context(_libraries(len(sys.modules)).limit(limits=threads))
            caught = stack.enter_context(warnings.catch_warnings(record=True, action="always"))
        result = function(study, *task)
    return result, list(dict.fromkeys((w.category, str(w.message)) for w in caught))


def _cores() -> int:
    return int(min(joblib.cpu_count(), numba.get_num_threads()))


def _wanted(n_jobs: int | None) -> int:
    if n_jobs == 0:
        raise ValueError("n_jobs=0 means nothing. Use None for all the cores, or 1 for one.")
    return max(1, _cores() + 1 + (n_jobs or -1)) if (n_jobs or -1) < 0 else int(n_jobs or 1)


def local_pool(n_jobs: int | None) -> Pool:
    """Run tasks one after another, each on all the threads that are allowed."""
    return Pool(None, 1, _wanted(n_jobs))


def _spread(backend: Any, workers: int) -> Pool:
    return Pool(backend, workers, max(1, _cores() // workers))


def _holding(backend: Any, study: Any) -> Any:
    """Return a Dask backend whose workers each hold the study already.

    Left to itself, joblib would scatter it again for each round of tasks, and scattered data dies
    with its worker. The result of a task can be made again.
    """
    client = backend.client
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = client.submit(lambda: study, key=f"rows-{uuid.uuid4().hex}")
    with backend.retrieval_context():  # If this is itself a task, it frees its thread to wait.
        client.replicate([future])
    holding = type(backend)(client=client, **backend.submit_kwargs)
    holding.data_futures, holding.nesting_level = {id(study): future}, 0
    return holding


def configured_pool(n_jobs: int | None, study: Any) -> Pool | None:
    """Return the pool that an active `joblib.parallel_config` asks for, if there is one."""
    backend, configured = get_active_backend()
    # Only a backend that was not chosen gives way to a preference.
    chosen = type(get_active_backend(prefer="threads")[0]) is type(backend)
    if not chosen and configured is None:
        return None
    n_jobs = configured if n_jobs is None else n_jobs
    if n_jobs is None and backend.nesting_level:  # This is already one worker among several.
        return local_pool(None)
    if hasattr(backend, "client") and n_jobs != 1:
        workers = max(2, backend.effective_n_jobs(n_jobs))  # This waits for the first worker.
        return Pool(_holding(backend, study), workers, 1)
    workers = backend.effective_n_jobs(_wanted(n_jobs))
    return _spread(backend, workers) if workers > 1 else local_pool(n_jobs)


def refit_pool(n_jobs: int | None, n_fits: int, n_tasks: int, n_cells: int, ours: bool) -> Pool:
    """Choose where to refit when the caller has configured nothing."""
    workers = min(_wanted(n_jobs), n_tasks)
    if ours and n_cells >= _RELEASES_GIL:
        # A fit uses all the cores by itself, so whole fits go to threads only if they share evenly.
        backend = "threading" if n_tasks >= 4 * _wanted(n_jobs) else None
    else:
        seconds = n_fits * (1e-3 + 1e-7 * n_cells) * (1 if ours else 10)
        insisted = n_jobs is not None and not ours
        backend = "loky" if insisted or seconds > _WORTH_PROCESSES else None
    if backend is None or workers < 2:
        return local_pool(n_jobs)
    return _spread(joblib.parallel.BACKENDS[backend](nesting_level=0), workers)


def thread_pool(n_jobs: int | None, n_tasks: int) -> Pool:
    """Spread tasks that release the GIL, but use only one core each."""
    workers = min(_wanted(n_jobs), n_tasks)
    if workers < 2:
        return local_pool(n_jobs)
    return _spread(joblib.parallel.BACKENDS["threading"](nesting_level=0), workers)
