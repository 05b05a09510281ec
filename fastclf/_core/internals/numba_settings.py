"""Numba's settings and state, read without importing it, which takes a third of a second."""

import importlib
import os
import sys
from typing import Any

# Settings in a file are left to Numba to read. `Path.exists` fails in a forbidden folder.
if os.path.exists(".numba_config.yaml"):  # noqa: PTH110
    importlib.import_module("numba")


def setting(name: str) -> str:
    """Return the text of a setting of ``numba.config``, which is empty if it is not set."""
    value = getattr(sys.modules.get("numba.core.config"), name, os.environ.get(f"NUMBA_{name}"))
    return "" if value is None else str(value)


def is_on(name: str) -> bool:
    """Say whether a switch of ``numba.config`` is on."""
    return setting(name) not in ("", "0", "False")


def allowed_cores() -> int:
    """Count the cores of this thread's affinity."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _threads_asked_for() -> int:
    variable = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    asked = int(variable) if variable.isdecimal() else DEFAULT_THREADS
    return max(1, getattr(sys.modules.get("numba.core.config"), "NUMBA_NUM_THREADS", asked))


#: The cores that the process had at the start, and the size of Numba's pool of threads.
DEFAULT_THREADS = allowed_cores()
MOST_THREADS = _threads_asked_for()


def numba_thread_limit() -> int:
    """Return ``numba.get_num_threads()``, without starting Numba's threads or taking its lock.

    Forked children share that lock, and making it fixes multiprocessing's start method.
    """
    layer = sys.modules.get("numba.np.ufunc.parallel")
    if layer and getattr(layer, "_is_initialized", False):
        return int(layer._get_num_threads())
    return _threads_asked_for()


def compiler_lock() -> Any:
    """Return the lock that Numba holds while it compiles, or None if it is not imported."""
    return getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)
