"""The signatures that the package calls its entry points with.

`declarations/` has a file for each package, and a line of JSON for each signature: the entry
point, the signature, and the public classes and functions that use it, each with the tenths of its
recorded uses that did. ``nox -s signatures`` writes the files, from the log that `log_call` keeps.
"""

import functools
import importlib
import importlib.resources
import inspect
import json
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from fastclf._core.compile.jit import EntryPoint, entry_points
from fastclf._core.compile.signatures import Signature, accepts, from_json, parts
from fastclf._core.compile.source_stamp import PACKAGE, read

FOLDER = PACKAGE / "_core/compile/declarations"
#: If this variable names a file, the first call of each signature is added to it.
LOG_VARIABLE = "FASTCLF_CALL_LOG"
# Public names are defined at the top of a public package.
_PUBLIC_MODULE = re.compile(r"fastclf\.[a-z]\w*\.\w+")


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


def _parse(line: str) -> tuple[Variant, dict[str, int]]:
    name, signature, users = json.loads(line)
    return Variant(name, from_json(signature)), users


@functools.cache
def declarations() -> dict[Variant, dict[str, int]]:
    """Return every declared variant, with its users."""
    files = importlib.resources.files(__package__).joinpath(FOLDER.name).iterdir()
    packages = sorted(file.name.removesuffix(".jsonl") for file in files)
    return dict(_parse(line) for package in packages for line in _lines(package))


def declared_for(call: Variant) -> Variant | None:
    """Return the declared variant that serves a call, if there is one."""
    opening = f'["{call.name}"'
    own = (_parse(line)[0] for line in _lines(package_of(call.name)) if line.startswith(opening))
    return next((each for each in own if accepts(each.signature, call.signature)), None)


def _callers() -> list[tuple[str, str]]:
    """List the module and the qualified name of each function on the stack, innermost first."""
    callers, frame = [], inspect.currentframe()
    while frame:
        callers.append((frame.f_globals.get("__name__", ""), frame.f_code.co_qualname))
        frame = frame.f_back
    return callers


def users_on_the_stack() -> set[str]:
    """Name the classes and functions of the public packages whose calls are under way."""
    names = (
        name.partition(".")[0] for module, name in _callers() if _PUBLIC_MODULE.fullmatch(module)
    )
    return {name for name in names if name[0].isalpha()}


def log_call(call: Variant) -> None:
    """Add a call to the log, if one is kept, and if the package itself made the call."""
    if not (path := os.environ.get(LOG_VARIABLE)) or not package_of(call.name):
        return
    machinery = ("fastclf._core.compile.", "fastclf._core.threads.parallel")
    if package_of(next(module for module, _ in _callers() if not module.startswith(machinery))):
        with open(path, "a") as log:  # noqa: PTH123
            log.write(json.dumps([*call, sorted(users_on_the_stack())]) + "\n")


def _named_tuples(variants: Iterable[Variant]) -> set[tuple[str, ...]]:
    kinds = (part for each in variants for kind in each.signature for part in parts(kind))
    return {kind for kind in kinds if isinstance(kind, tuple)}


def chances(users: set[str], called: set[Variant]) -> dict[Variant, float]:
    """Estimate the chance that some users, who have called these variants, will call each other.

    A tuple's kind tells of the data, such as dense rows in float32. So a variant is unlikely if
    another of the same entry point has more in common with the calls so far.
    """
    known = _named_tuples(called)
    tenths = {
        variant: max(its_users.get(user, 0) for user in users)
        for variant, its_users in declarations().items()
        if not users.isdisjoint(its_users)
    }
    shared = {variant: _named_tuples([variant]) & known for variant in tenths}
    found = {}
    for variant, own in tenths.items():
        siblings = [other for other in tenths if other.name == variant.name and other != variant]
        if any(shared[other] > shared[variant] for other in siblings):
            found[variant] = own / 20
        else:  # It stands in for the siblings that it outdoes.
            outdone = (tenths[other] for other in siblings if shared[other] < shared[variant])
            found[variant] = max([own, *outdone]) / 10
    return {variant: chance for variant, chance in found.items() if variant not in called}
