"""The one way to run a loop on several threads.

A loop's body is a serial function of a task number. Tasks write to separate outputs, so a result
never depends on how many threads ran them. One thread or many, they run the same machine code.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fastclf._core.compile.jit import EntryPoint
from fastclf._core.threads.limits import thread_count
from fastclf._core.threads.team import team

_WORTH_THREADS = 2e4  # Nanoseconds of work that repay waking the threads.
_SLICE = 1e8  # Nanoseconds between returns to Python, where Ctrl-C is seen.


class parallel:  # noqa: N801
    """Turn ``body(task, *args)`` into ``loop(n_tasks, *args, cost=...)``, which runs every task.

    `cost` is a rough guess of the nanoseconds that all the tasks take on one core. It keeps small
    jobs on one thread, and cuts long ones into slices; it never changes a result. Keep a single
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
            self._in_slices(n_tasks, 0, args, cost)
            return
        try:
            self._in_slices(n_tasks, team.recruit(wanted - 1), args, cost)
        finally:
            in_use.release()

    def _in_slices(self, n_tasks: int, n_helpers: int, args: Any, cost: float) -> None:
        # The guess may be several times too low, so start short and then go by the clock.
        most = n_tasks * _SLICE / max(cost, 1.0)
        first, per_thread = 0, most / 4
        while first < n_tasks:
            count, began = max(1, int(per_thread)), time.perf_counter_ns()
            stop = min(first + (1 + n_helpers) * count, n_tasks)
            self._launch(first, stop, team.run_together, team.mailboxes, n_helpers, *args)
            first, per_thread = (
                stop,
                min(most, count * _SLICE / (1 + time.perf_counter_ns() - began)),
            )
