"""Tell whoever has waited for the compiler why, once."""

import contextlib
import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator

from fastclf._core.compile.jit import compile_listeners

_PATIENCE = 2.0  # Seconds, in all.
COMPILING = "compiling for this kind of processor; later runs skip this"

_waited = 0.0
_told = threading.Event()


def _is_watched() -> bool:
    # The workers of a pool share their parent's terminal, so only the first of them speaks.
    number = multiprocessing.current_process().name.rpartition("-")[2]
    if number.isdecimal() and number != "1":
        return False
    with contextlib.suppress(AttributeError, ValueError):  # It may be None, or closed.
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    return False


def _tell() -> None:
    _told.set()
    sys.stderr.write(f"fastclf: {COMPILING}\n")
    sys.stderr.flush()


@contextlib.contextmanager
def explaining_the_wait() -> Iterator[None]:
    """Run a block that compiles. Whoever listens for that gives the notice in its own way."""
    global _waited
    timer, began = threading.Timer(_PATIENCE - _waited, _tell), time.monotonic()
    timer.daemon = True
    if not (_told.is_set() or compile_listeners) and _is_watched():
        timer.start()
    for listener in list(compile_listeners):
        listener()
    try:
        yield
    finally:
        timer.cancel()
        _waited += time.monotonic() - began
