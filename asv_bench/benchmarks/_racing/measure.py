"""Measure one contestant on one workload, in a process of its own."""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks._racing.contestants import FASTCLF, Contestant
from benchmarks._racing.data import MissingDataError
from benchmarks._racing.workload import Workload, discover

MAX_CALLS = 10
ENOUGH_SECONDS = 3.0
_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Result(NamedTuple):
    """A contestant's best time in a race, and the quality of its answer."""

    seconds: float
    quality: float


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the best time of several calls, and the result. A slow call is made only once."""
    times: list[float] = []
    while len(times) < MAX_CALLS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def peak_bytes(call: Callable[[], Any]) -> int:
    """Return the most memory that a call holds at once, in Python, NumPy and Numba."""
    call()  # The compiler's memory is not the algorithm's.
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(workload: Workload, contestant: Contestant, races: Sequence[str]) -> dict[str, Result]:
    """Run the workload's steps in this process, and time those that are among the races."""
    data = workload.data().astype(contestant.dtype)
    value = workload.entries[contestant](contestant)
    seconds = {}
    for step in workload.steps:
        call = partial(step.call, value, data)
        if (race := workload.race_name(step)) not in races:
            value = call()
            continue
        if contestant == FASTCLF:
            call()  # Leaves compile time out.
        seconds[race], value = best_time(call)
    quality = float(workload.quality.measure(value, data))
    return {race: Result(best, quality) for race, best in seconds.items()}


def on_threads(count: int) -> dict[str, str]:
    """Return the environment that limits every library to so many threads."""
    return dict.fromkeys(_THREAD_VARIABLES, str(count))


def run_apart(module: str, *args: str, **env: str) -> Any:
    """Run a module that calls `serve` in a new process, and return its reply."""
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")]
    output = subprocess.check_output(
        [sys.executable, "-m", module, *args],
        env=os.environ | env | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        text=True,
    )
    reply = json.loads(output.splitlines()[-1])
    if "missing" in reply:
        raise MissingDataError(reply["missing"])
    return reply


def serve(function: Callable[..., Any]) -> None:
    """Answer `run_apart` with a function of its arguments."""
    try:
        print(json.dumps(function(*sys.argv[1:])))
    except MissingDataError as error:
        print(json.dumps({"missing": str(error)}))


def measure_apart(
    workload: Workload, contestant: Contestant, races: Sequence[str], **env: str
) -> dict[str, Result]:
    """Run `measure` in a new process, so that no two libraries share thread pools or memory."""
    reply = run_apart(__name__, workload.name, contestant.name, *races, **env)
    return {race: Result(*values) for race, values in reply.items()}


def _measure_by_name(workload_name: str, contestant_name: str, *races: str) -> dict[str, Result]:
    workload = discover()[workload_name]
    contestant = next(entry for entry in workload.entries if entry.name == contestant_name)
    return measure(workload, contestant, races)


if __name__ == "__main__":
    serve(_measure_by_name)
