"""Numba's names and definitions, put off until something is compiled.

A module that emits LLVM code imports `types` and `cgutils` from here, and uses them only within
its functions. It can then be imported without Numba.
"""

import importlib
from collections.abc import Callable
from typing import Any


class _Deferred:
    """A module that is imported when a name is wanted of it."""

    def __init__(self, module: str) -> None:
        self.__module = module

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Tools such as doctest probe every global name.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self.__module), attribute)


types: Any = _Deferred("numba.types")
cgutils: Any = _Deferred("numba.core.cgutils")
internals: Any = _Deferred("fastclf._core.internals.numba")

_definitions: list[Callable[[], None]] = []


def before_compiling(definition: Callable[[], None]) -> None:
    """Put off a definition that needs Numba."""
    _definitions.append(definition)


def make_definitions() -> None:
    """Make the definitions that were put off. Each is dropped only once it is complete."""
    while _definitions:
        _definitions[0]()
        del _definitions[0]
