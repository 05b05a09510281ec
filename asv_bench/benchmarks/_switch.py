"""Time a solver's method beside what would run without it."""

from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock


class Switch(NamedTuple):
    """A job, and the value to patch in at `target` to turn one of its methods off."""

    target: str
    off: Any
    make_job: Callable[[], Callable[[], Any]]


def switch_suite(switches: dict[str, Switch]) -> type:
    """Make the benchmark class for a file, which must bind it to the name `Methods`."""

    class Methods:
        params = (list(switches), [True, False])
        param_names = ("method", "enabled")

        def setup(self, method: str, enabled: bool) -> None:
            target, off, make_job = switches[method]
            self.job, self.patch = make_job(), mock.patch(f"fastclf.{target}", off)
            if not enabled:
                self.patch.start()
            self.job()

        def teardown(self, method: str, enabled: bool) -> None:
            self.patch.stop()

        def time_job(self, method: str, enabled: bool) -> None:
            self.job()

    return Methods
