"""Compile in other processes, since Numba compiles on one core."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from fastclf._core.compile.cache import Entry
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.levels import Level
from fastclf._core.internals.numba_settings import setting


class WorkerError(Exception):
    """A worker has ended, or could not compile a variant."""


def can_start_workers() -> bool:
    """Say whether `sys.executable` is Python, and not a program that Python is embedded in."""
    return Path(sys.executable or "").name.lower().startswith("python")


class Worker:
    """A process that compiles one variant at a time."""

    def __init__(self, level: Level) -> None:
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
            "NUMBA_BOUNDSCHECK": setting("BOUNDSCHECK") or "0",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "fastclf._core.compile.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,  # A forked child must inherit no buffer, nor the lock of one.
            env=os.environ | variables,
        )
        self._unsent = pickle.dumps(level)

    @property
    def is_alive(self) -> bool:
        """Whether it can take another variant."""
        return self._process.poll() is None

    def compile(self, variant: Variant) -> Entry:
        """Return a variant's entry for the cache."""
        process, request, self._unsent = self._process, self._unsent + pickle.dumps(variant), b""
        try:
            process.stdin.write(request)  # type: ignore[union-attr]
            with open(process.stdout.fileno(), "rb", closefd=False) as answers:  # type: ignore[union-attr]
                answer = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.stop()
            raise WorkerError(f"The process that compiled {variant.name} has ended.") from error
        if not isinstance(answer, Entry):
            raise WorkerError(f"Cannot compile {variant.name}. {answer or 'It cannot be kept.'}")
        return answer

    def stop(self) -> None:
        """End the process, from any thread. It writes no files, so it leaves nothing half done."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """End the process, and close its pipes."""
        with self._process:
            self.stop()


def compile_all(variants: list[Variant], level: Level, n_workers: int) -> Iterator[Entry]:
    """Yield the entry of each variant, as it is done."""
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    def compile_one(variant: Variant) -> Entry:
        worker = idle.get()
        try:
            return worker.compile(variant)
        finally:
            idle.put(worker)

    # Unwound from the end: drop what is waiting, stop what is running, and only then join.
    with contextlib.ExitStack() as closing, contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(n_workers))
        for _ in range(min(n_workers, len(variants))):
            idle.put(worker := Worker(level))
            closing.callback(worker.close)
            stack.callback(worker.stop)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for done in as_completed([pool.submit(compile_one, variant) for variant in variants]):
            yield done.result()
