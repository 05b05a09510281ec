"""The signatures that the package calls its entry points with.

`declarations/` has a file for each package, and a line of JSON for each signature, after its entry
point's name. ``nox -s signatures`` writes the files, from the log that `log_call` keeps.
"""

import functools
import importlib
import importlib.resources
import inspect
import json
import os
from typing import NamedTuple

from fastclf._core.compile.jit import EntryPoint, entry_points
from fastclf._core.compile.signatures import Signature, accepts, from_json
from fastclf._core.compile.source_stamp import PACKAGE, read

FOLDER = PACKAGE / "_core/compile/declarations"
#: If this variable names a file, the first call of each signature is added to it.
LOG_VARIABLE = "FASTCLF_CALL_LOG"
# These come between the user's call and every loop alike.
_MACHINERY = {"", "_core", "_interop", "cli"}


class Variant(NamedTuple):
    """An entry point, by name, with one of its signatures."""

    name: str
    signature: Signature

    def entry_point(self) -> EntryPoint:
        """Import the entry point."""
        if self.name not in entry_points:
            importlib.import_module(self.name.rpartition(".")[0])
        return entry_points[self.name]


def package_of(name: str) -> str:
    """Return the package whose file declares an entry point. It is empty outside fastclf."""
    return name.split(".")[1] if name.startswith("fastclf.") else ""


@functools.cache
def _lines(package: str) -> list[str]:
    return (read(FOLDER / f"{package}.jsonl") or b"").decode().splitlines()


def _parse(line: str) -> Variant:
    return Variant(*from_json(json.loads(line)))


@functools.cache
def declarations() -> list[Variant]:
    """Return every declared variant."""
    files = importlib.resources.files(__package__).joinpath(FOLDER.name).iterdir()
    packages = sorted(file.name.removesuffix(".jsonl") for file in files)
    return [_parse(line) for package in packages for line in _lines(package)]


def declared_for(call: Variant) -> Variant | None:
    """Return the declared variant that serves a call, if there is one."""
    opening = f'["{call.name}"'
    own = (_parse(line) for line in _lines(package_of(call.name)) if line.startswith(opening))
    return next((each for each in own if accepts(each.signature, call.signature)), None)


def _modules_on_the_stack() -> list[str]:
    """List the module of each call that is under way, innermost first."""
    modules, frame = [], inspect.currentframe()
    while frame:
        modules.append(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    return modules


def callers() -> set[str]:
    """Name the parts of the package that are on the stack, and the one that the user called."""
    modules = [module for module in _modules_on_the_stack() if package_of(module) not in _MACHINERY]
    found = {".".join(module.split(".")[1:3]) for module in modules}
    return found | {f"from {package_of(outermost)}" for outermost in modules[-1:]}


def log_call(call: Variant) -> None:
    """Add a call to the log, if one is kept, and if the package itself made the call."""
    if not (path := os.environ.get(LOG_VARIABLE)) or not package_of(call.name):
        return
    between = ("fastclf._core.compile.", "fastclf._core.threads.parallel")
    if package_of(next(each for each in _modules_on_the_stack() if not each.startswith(between))):
        with open(path, "a") as log:  # noqa: PTH123
            log.write(json.dumps([*call, sorted(callers())]) + "\n")
