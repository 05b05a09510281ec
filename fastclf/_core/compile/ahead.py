"""While one variant compiles, compile those that are likely to be next on the other cores."""

import atexit
import contextlib
import os
import threading

from fastclf._core.compile import cache, forecast, levels
from fastclf._core.compile.declared import Variant
from fastclf._core.compile.workers import Worker, WorkerError, can_start_workers

_IDLE_SECONDS = 5.0  # A worker takes a second to start, so it waits a little for more work.


class Ahead:
    """The variants that are expected, and a thread for each worker, which passes them to it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._expected: dict[Variant, float] = {}  #: Each with its chance of being called.
        self._taken: set[Variant] = set()
        self._running: set[Variant] = set()
        self._workers: list[Worker] = []
        #: What was compiled ahead, since the cache may not be writable.
        self.entries: dict[Variant, cache.Entry] = {}

    def expect(self, chances: dict[Variant, float], n_workers: int) -> None:
        """Replace what is expected, and start as many workers as there is work for."""
        with self._changed, contextlib.suppress(OSError, RuntimeError):  # The system may refuse.
            self._expected = {v: chance for v, chance in chances.items() if v not in self._taken}
            self._changed.notify_all()
            wanted = min(n_workers, len(self._expected)) if can_start_workers() else 0
            while len(self._workers) < wanted:
                self._workers.append(worker := Worker(levels.LEVEL))
                threading.Thread(target=self._serve, args=[worker], daemon=True).start()

    def claim(self, variant: Variant) -> bool:
        """Take a variant for the caller to compile, unless a worker is at it."""
        with self._changed:
            self._expected.pop(variant, None)
            self._taken.add(variant)
            return variant not in self._running

    def claim_next(self, least_chance: float = 0.0) -> Variant | None:
        """Take the variant with the longest expected wait, so that the cores finish together."""
        with self._changed:
            waits = {
                variant: chance * forecast.effort(variant)
                for variant, chance in self._expected.items()
                if chance >= least_chance
            }
            if best := max(waits, key=waits.__getitem__, default=None):
                self.claim(best)
            return best

    def wait_for(self, variant: Variant) -> None:
        """Wait until no worker is at a variant."""
        with self._changed:
            self._changed.wait_for(lambda: variant not in self._running)

    def _serve(self, worker: Worker) -> None:
        try:
            while worker.is_alive and (variant := self._next_for_a_worker()):
                self._compile(worker, variant)
        finally:
            with self._changed:
                self._workers.remove(worker)
            worker.close()

    def _next_for_a_worker(self) -> Variant | None:
        with self._changed:
            variant = self._changed.wait_for(self.claim_next, _IDLE_SECONDS)
            self._running.update([variant] if variant else [])
            return variant

    def _compile(self, worker: Worker, variant: Variant) -> None:
        try:
            # Whoever calls the variant then compiles it, and sees any error for itself.
            with contextlib.suppress(WorkerError):
                self.entries[variant] = entry = worker.compile(variant)
                cache.save(entry)
        finally:
            with self._changed:
                self._running.remove(variant)
                self._changed.notify_all()

    def stop(self) -> None:
        """End the workers, and let any entry that is being written be finished."""
        with self._changed:
            self._expected = {}
            for worker in self._workers:
                worker.stop()
            self._changed.wait_for(lambda: not self._running, timeout=1)


ahead = Ahead()
atexit.register(ahead.stop)
if hasattr(os, "register_at_fork"):  # The workers and their threads are the parent's.
    os.register_at_fork(after_in_child=ahead.__init__)  # type: ignore[misc]
