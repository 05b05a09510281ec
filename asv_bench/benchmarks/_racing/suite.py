"""Turn races into asv benchmarks of fastclf alone."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from benchmarks._racing.contestants import FASTCLF
from benchmarks._racing.measure import peak_bytes
from benchmarks._racing.workload import Workload


def asv_suite(workloads: Sequence[Workload]) -> type:
    """Make the benchmark class for a races file, which must bind it to the name `Races`."""
    owners = {race: workload for workload in workloads for race in workload.races}

    # asv repeats the set-up before each sample, and a race of `predict` must not refit each time.
    @cache
    def prepare(race: str) -> Callable[[], Any]:
        workload = owners[race]
        data = workload.data()
        value = workload.entries[FASTCLF](FASTCLF)
        timed = workload.races[race]
        for step in workload.steps[: workload.steps.index(timed)]:
            value = step.call(value, data)
        return partial(timed.call, value, data)

    class Races:
        params = (list(owners),)
        param_names = ("race",)
        number = 1
        rounds = 1
        repeat = (2, 10, 5.0)

        def setup(self, race: str) -> None:
            self.call = prepare(race)

        def time_race(self, race: str) -> None:
            self.call()

        # The process's peak would show the loading of the data, which often exceeds the race's.
        def track_peak_memory(self, race: str) -> int:
            return peak_bytes(self.call)

        track_peak_memory.unit = "bytes"

    return Races
