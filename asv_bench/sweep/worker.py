"""Run one library in a process of its own, which ends if a step runs over its limit."""

import contextlib
import multiprocessing
import resource
import signal
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from benchmarks._racing.contestants import Contestant
from fastclf._core.compile import clock
from sweep.job import Job
from sweep.memory import watched
from sweep.settings import Setting, draw_setting

MAX_CALLS = 20
ENOUGH_SECONDS = 0.05
LIMIT_TIMERS = (signal.ITIMER_PROF, signal.ITIMER_REAL)
MAX_BYTES = 6 * 2**30
#: Imported once, so that a process that was stopped is replaced in milliseconds.
PRELOADED = [
    __name__,
    *(f"sklearn.{name}" for name in ("calibration", "discriminant_analysis", "ensemble", "svm")),
    *(f"fastclf.{name}" for name in ("linear_model", "model_selection", "neighbors", "svm")),
]


class OverrunError(Exception):
    """A step ran over its limit."""


class FailedError(Exception):
    """The library raised an error, or its process died."""


class Worker:
    """A process that holds one library's `Job`, and answers calls of the methods of `_Server`."""

    def __init__(self, library: Contestant, cpu_time: bool) -> None:
        self.library, self.cpu_time = library, cpu_time
        self._process: Any = None
        self._context = multiprocessing.get_context("forkserver")
        #: What `watch_memory` has seen, which outlives a process that is stopped.
        self.peak = self._context.RawValue("q")

    def ask(self, setting: Setting, limit: float, request: str, *args: Any) -> Any:
        """Return the reply to a request. Each call that it makes may take `limit` seconds."""
        if self._process is None:
            self._start()
        self._pipe.send((setting.seed, setting.number, limit, request, args))
        try:
            reply = self._pipe.recv()
        except EOFError:
            self._process.join()
            code, self._process = self._process.exitcode, None
            if -code in (signal.SIGALRM, signal.SIGPROF):
                raise OverrunError from None
            raise FailedError(f"the process ended with code {code}") from None
        if isinstance(reply, FailedError):
            raise reply
        return reply

    def close(self) -> None:
        """End the process."""
        if self._process is not None:
            self._process.kill()

    def _start(self) -> None:
        context, arguments = self._context, (self.library, self.cpu_time, self.peak)
        context.set_forkserver_preload(PRELOADED)
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *arguments))
        self._process.start()
        theirs.close()


class _Server:
    """The measurements of one job."""

    def __init__(self, job: Job, cpu_time: bool, peak: Any) -> None:
        self.job, self.limit, self._peak = job, 0.0, peak
        # While a timer runs, Linux moves the process's clock only at each tick.
        self.now = time.thread_time if cpu_time else time.perf_counter
        self.timer = signal.ITIMER_PROF if cpu_time else signal.ITIMER_REAL

    def seconds(self, step: str) -> float:
        """Return the best time of a step. A slow one is run only once."""
        if not step.startswith("fit"):
            self._ensure_fitted()
        times: list[float] = []
        while len(times) < MAX_CALLS and sum(times) < ENOUGH_SECONDS:
            times.append(self._run(getattr(self.job, step))[0])
        return min(times)

    def memory(self) -> tuple[int, int]:
        """Return the most bytes that the whole job holds at once, and its budget."""

        def traced() -> tuple[int, Any]:
            self.job.model = None
            tracemalloc.start()
            try:
                output = self.job.fit_and_many_rows()
                return tracemalloc.get_traced_memory()[1], output
            finally:
                tracemalloc.stop()

        peak, output = self._run(traced)[1]
        return peak, self.job.memory_budget(output)

    def watch_memory(self, enough: int) -> None:
        """Do the whole job, or as much of it as takes so many bytes."""
        self.job.model = None
        with watched(self._peak, enough):
            self._run(self.job.fit_and_many_rows)

    def use_float64(self) -> None:
        """Make the next fits and answers on a float64 copy of the data."""
        self.job = self.job.in_float64()

    def answer(self) -> Any:
        """Return what is compared with the other side."""
        self._ensure_fitted()
        return self.job.answer()

    def change(self, params: dict[str, Any]) -> None:
        """Make the next fits with other parameters."""
        self.job.changes, self.job.model = params, None

    def _ensure_fitted(self) -> None:
        if self.job.model is None:
            self._run(self.job.fit)

    def _run(self, call: Callable[[], Any]) -> tuple[float, Any]:
        """Time a call, again if it compiled. The timer's signal ends even a loop in C."""
        while True:
            compiling = _seconds_compiling()
            signal.setitimer(self.timer, self.limit)
            try:
                start = self.now()
                result = call()
                seconds = self.now() - start
            finally:
                signal.setitimer(self.timer, 0)
            if _seconds_compiling() - compiling < 0.1:
                return seconds, result


@contextlib.contextmanager
def _timers_paused(stopped: Callable[[], Any]) -> Iterator[None]:
    """Extend fastclf's pause for compiling to the limits, or a long compile would never end."""
    left = {timer: signal.setitimer(timer, 0)[0] for timer in LIMIT_TIMERS}
    try:
        with stopped():
            yield
    finally:
        for timer, seconds in left.items():
            signal.setitimer(timer, seconds)


def _seconds_compiling() -> float:
    return time.monotonic() - clock.now()


def _serve(pipe: Connection, library: Contestant, cpu_time: bool, peak: Any) -> None:
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    clock.stopped = partial(_timers_paused, clock.stopped)
    held = server = None
    while True:
        seed, number, limit, request, args = pipe.recv()
        try:
            if held != (seed, number):
                held = server = None
                server = _Server(Job(draw_setting(seed, number), library), cpu_time, peak)
                held = seed, number
            server.limit = limit
            pipe.send(getattr(server, request)(*args))
        except Exception as error:  # noqa: BLE001  Whatever a library raises is its result.
            pipe.send(FailedError(f"{type(error).__name__}: {str(error).strip()[:160]}"))
