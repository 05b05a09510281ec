"""Calls a function on each of some modules, as soon as it has been imported."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


class _Loader:
    def __init__(self, loader: Any, then: Callable[[ModuleType], None]) -> None:
        self._loader, self._then = loader, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._then(module)


class ImportHook:
    """A finder for `sys.meta_path`, which leaves the finding and the loading to the others."""

    def __init__(self, wants: Callable[[str], bool], then: Callable[[ModuleType], None]) -> None:
        self._wants, self._then = wants, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if not self._wants(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec")
        )
        if (spec := next(filter(None, specs), None)) and spec.loader:
            spec.loader = _Loader(spec.loader, self._then)  # type: ignore[assignment]
        return spec

    def install(self) -> None:
        """Watch later imports, and treat the modules that are imported already."""
        sys.meta_path.insert(0, self)
        for name, module in list(sys.modules.items()):
            if module is not None and self._wants(name):
                self._then(module)

    def remove(self) -> None:
        sys.meta_path.remove(self)
