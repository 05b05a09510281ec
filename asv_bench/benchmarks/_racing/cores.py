"""Predict how a race would scale to many cores, from a run on one thread.

The tasks of each parallel loop are timed, and dealt in order to whichever core would be free first.
Everything else counts as serial, BLAS included. Memory bandwidth is taken to be no limit.
"""

import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks._racing.contestants import FASTCLF
from benchmarks._racing.measure import on_threads, run_apart, serve
from benchmarks._racing.workload import Workload, discover
from fastclf._core.threads import parallel

CORES = 16
_LAUNCH = 5e-6  # Seconds to start the threads of a loop, and to wait for them.
_MOST_STRETCHES = 256  # More tasks are timed some at a time.


class Scaling(NamedTuple):
    """What a run on one thread shows."""

    seconds: float
    serial_share: float  #: Of the time: outside the loops, or in one that would not be shared.
    tasks: int  #: Half of the shared loops' time is in loops with at least so many.
    speed_up: float  #: Predicted, for `CORES` cores.


def _timed(call: Callable[..., Any], *args: Any) -> float:
    start = time.thread_time()
    call(*args)
    return time.thread_time() - start


def _span(times: Sequence[float]) -> float:
    """Return when the last of some tasks would end."""
    cores = [0.0] * CORES
    for seconds in times:
        heapq.heapreplace(cores, cores[0] + seconds)
    return max(cores) + _LAUNCH


def profile(call: Callable[[], Any]) -> Scaling:
    """Run a call with each loop's tasks taken one by one."""
    loops, spent, original = [], [], parallel.parallel.__call__

    def run(loop: parallel.parallel, n_tasks: int, *args: Any, cost: float) -> None:
        if n_tasks < 2 or cost <= parallel._WORTH_THREADS:
            return original(loop, n_tasks, *args, cost=cost)
        start, n_tasks, n = time.thread_time(), int(n_tasks), min(int(n_tasks), _MOST_STRETCHES)
        ends = [0, 0, 0, *(n_tasks * i // n for i in range(1, n + 1))]
        # The first two launches are empty. They show what a launch costs, when cold and after that.
        cold, warm, *times = (
            _timed(loop._launch, *stretch, 0, 0, 0, 0, *args)
            for stretch in itertools.pairwise(ends)
        )
        times = [max(seconds - warm, 0.0) for seconds in times]
        loops.append((n_tasks, sum(times), _span(times)))
        spent.append(time.thread_time() - start - cold)
        return None

    with mock.patch.object(parallel.parallel, "__call__", run):
        serial = _timed(call) - sum(spent)
    counts, shared, spans = np.array([(1, 0.0, 0.0), *sorted(loops)]).T
    total, tasks = serial + shared.sum(), counts[shared.cumsum().searchsorted(shared.sum() / 2)]
    return Scaling(total, serial / total, int(tasks), total / (serial + spans.sum()))


def all_workloads() -> dict[str, Workload]:
    """Return the races against peers, and the large ones."""
    return discover() | discover("large")


def _profile_races(workload_name: str, *races: str) -> dict[str, Scaling]:
    workload, found = all_workloads()[workload_name], {}
    data, value = workload.data(), workload.entries[FASTCLF](FASTCLF)
    for step in workload.steps:
        if len(found) < len(races):
            call = partial(step.call, value, data)
            value = call()  # Leaves compile time out.
            if (race := workload.race_name(step)) in races:
                found[race] = profile(call)
    return found


def profile_apart(workload: Workload, races: Sequence[str]) -> dict[str, Scaling]:
    """Profile some races in a new process, with every library on one thread."""
    reply = run_apart(__name__, workload.name, *races, **on_threads(1))
    return {race: Scaling(*values) for race, values in reply.items()}


if __name__ == "__main__":
    serve(_profile_races)
