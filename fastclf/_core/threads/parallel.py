"""The one way to run a loop on several threads.

A loop's body is a serial function of a task number. Tasks write to separate outputs, so a result
never depends on how many threads ran them. One thread or many, they run the same machine code.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastclf._core.compile.jit import EntryPoint
from fastclf._core.threads.limits import thread_count
from fastclf._core.threads.team import team

_WORTH_THREADS = 2e4  # Nanoseconds of work that repay waking the threads.
_BETWEEN_CHECKS = 5e6  # Nanoseconds between checks for Ctrl-C, by a guess that may be far too low.


class parallel:  # noqa: N801
    """Turn ``body(task, *args)`` into ``loop(n_tasks, *args, cost=...)``, which runs every task.

    `cost` is a rough guess of the nanoseconds that all the tasks take on one core. It keeps small
    jobs on one thread, and spaces the checks for Ctrl-C; it never changes a result. Keep a single
    task well under a second.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self._launch = EntryPoint(body, is_loop=True)
        self.__doc__ = body.__doc__

    def __call__(self, n_tasks: int | np.integer[Any], *args: Any, cost: float) -> None:
        """Run tasks 0 to `n_tasks` - 1. A caller that finds the helpers busy works alone."""
        n_tasks, in_use = int(n_tasks), team.in_use
        wanted = min(thread_count(), n_tasks) if n_tasks > 1 and cost > _WORTH_THREADS else 1
        if wanted == 1 or not in_use.acquire(blocking=False):
            self._run(n_tasks, 0, args, cost)
            return
        try:
            self._run(n_tasks, team.recruit(wanted - 1), args, cost)
        finally:
            in_use.release()

    def _run(self, n_tasks: int, n_helpers: int, args: Any, cost: float) -> None:
        # Only the main thread handles signals. It checks between its tasks, and no helper waits.
        checks = cost > _BETWEEN_CHECKS and threading.current_thread() is threading.main_thread()
        every = 1 + int(n_tasks * _BETWEEN_CHECKS / cost) if checks else 0
        if n_tasks > 0:
            self._launch(0, n_tasks, team.run_together, team.mailboxes, n_helpers, every, *args)
