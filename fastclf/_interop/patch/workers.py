"""Turns the patch on in worker processes that start afresh. A forked one has it already."""

import sys
from types import ModuleType
from typing import Any

from fastclf._core.internals.python import send_to_new_workers
from fastclf._interop.patch import report, switch

# A worker is told its parent's `sys.path` only later, and may need it to find fastclf.
_START = """
import sys
sys.path[:] = path
import fastclf._interop.patch.report
fastclf._interop.patch.report.join(log)
fastclf.patch()
"""


class _Start:
    def __reduce__(self) -> tuple[Any, ...]:
        home = sys.modules["fastclf"].__path__[0].removesuffix("fastclf")
        return exec, (_START, {"path": [*sys.path, home], "log": report.log_path()})


def patch_workers_of(spawn: ModuleType) -> None:
    """Make the workers of multiprocessing or of joblib patch themselves, while the patch is on."""
    send_to_new_workers(spawn, lambda: _Start() if switch.is_on() else None)
