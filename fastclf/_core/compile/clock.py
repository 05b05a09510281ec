"""A clock for time limits that stands still during compilation.

Otherwise a first fit would spend its whole `max_time` compiling, and return an untrained model.
"""

import threading
import time

from fastclf._core.internals.numba import event


class _Compiling(event.Listener, threading.local):
    """The seconds that this thread has spent in the compiler, or waiting for it."""

    depth, seconds = 0, 0.0

    def on_start(self, _: event.Event) -> None:
        self.seconds -= time.monotonic() if self.depth == 0 else 0.0
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        self.seconds += time.monotonic() if self.depth == 0 else 0.0


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)


def now() -> float:
    """Return seconds from an arbitrary start. Compare only readings from one thread."""
    return time.monotonic() - _compiling.seconds
