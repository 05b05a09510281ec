"""Watch the memory of a library whose C code `tracemalloc` does not see."""

import contextlib
import os
import signal
import threading
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_INTERVAL = 0.002


def _resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@contextlib.contextmanager
def watched(peak: Any, enough: int) -> Iterator[None]:
    """Keep a lower bound on the peak in a shared value. End the process once that is `enough`."""
    before, over = _resident(), threading.Event()

    def watch() -> None:
        last = False
        while not last:
            last = over.wait(_INTERVAL)
            peak.value = max(peak.value, tracemalloc.get_traced_memory()[1], _resident() - before)
            if peak.value >= enough:
                os.kill(os.getpid(), signal.SIGALRM)

    tracemalloc.start()
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        tracemalloc.stop()
