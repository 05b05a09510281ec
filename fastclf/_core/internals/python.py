"""What fastclf uses of the standard library beyond its documented interface."""

import functools
import runpy
from collections.abc import Callable
from types import ModuleType
from typing import Any

#: Each has a `get_preparation_data`, whose result a new worker unpickles before anything else.
SPAWN_MODULES = (
    "multiprocessing.spawn",
    "joblib.externals.loky.backend.spawn",
    "loky.backend.spawn",
)


def run_module_as_main(name: str, set_argv: bool) -> None:
    """Do what ``python -m`` does. Unlike `runpy.run_module`, it leaves `__main__` in place."""
    runpy._run_module_as_main(name, set_argv)  # type: ignore[attr-defined]


def send_to_new_workers(spawn: ModuleType, message: Callable[[], Any]) -> None:
    """Make each worker that a spawn module starts unpickle `message()`, unless that is None."""
    prepare = spawn.get_preparation_data

    @functools.wraps(prepare)
    def prepare_with_message(name: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        data: dict[str, Any] = prepare(name, *args, **kwargs)
        if (item := message()) is not None:
            data["fastclf"] = item
            if name == "ignore":  # A fork server, which would import the script before the message.
                data.pop("init_main_from_path", None)
        return data

    vars(spawn)["get_preparation_data"] = prepare_with_message
