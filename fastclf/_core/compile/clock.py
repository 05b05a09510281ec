"""A clock for time limits that stands still during compilation.

Otherwise a first fit would spend its whole `max_time` compiling, and return an untrained model.
"""

import contextlib
import threading
import time
from collections.abc import Iterator


class _Waited(threading.local):
    """The seconds that this thread has spent in the compiler, or waiting for it."""

    seconds = 0.0


_waited = _Waited()


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """Leave the block's time out of this thread's clock."""
    began = time.monotonic()
    try:
        yield
    finally:
        _waited.seconds += time.monotonic() - began


def now() -> float:
    """Return seconds from an arbitrary start. Compare only readings from one thread."""
    return time.monotonic() - _waited.seconds
