"""Turns the patch on and off. This imports nothing slow, since `import fastclf` does."""

import sys
from types import ModuleType
from typing import Any

from fastclf._core.internals.python import SPAWN_MODULES
from fastclf._interop.patch.import_hook import ImportHook

_hook: ImportHook | None = None
#: By package and name. They outlive `unpatch`, since a script may still hold them.
_stand_ins: dict[tuple[str, str], Any] = {}
_spawn_modules: set[str] = set()


def is_on() -> bool:
    return _hook is not None


def patch() -> None:
    """Make scikit-learn's public names run on fastclf, here and in workers that start later.

    Call it before ``from sklearn... import ...``: a name that is already bound stays as it is.
    Whatever fastclf does not provide runs on scikit-learn's own code. A second call does nothing.
    """
    global _hook
    if _hook is None:
        _hook = ImportHook(_is_watched, _on_import)
        _hook.install()


def unpatch() -> None:
    """Undo `patch`. Classes and models from under the patch go on working, on scikit-learn."""
    global _hook
    if _hook is None:
        return
    _hook.remove()
    _hook = None
    for (package, name), stand_in in _stand_ins.items():
        pair = stand_in._replaced
        for module in (f"sklearn.{package}", pair.home):
            if vars(sys.modules[module]).get(name) is stand_in:
                setattr(sys.modules[module], name, pair.original)
        if not isinstance(stand_in, type):
            stand_in.__module__ = __name__  # Its pickle must name a module that still has it.


def __getattr__(name: str) -> Any:
    """Give a pickle the function that stood in for one of scikit-learn's."""
    from fastclf._interop import names

    held = (stand_in for (_, own), stand_in in _stand_ins.items() if own == name)
    if not name.startswith("_"):
        found = (names.theirs(p, name) for p in names.packages() if name in names.own_names(p))
        if function := next(held, None) or next(found, None):
            return function
    raise AttributeError(name)


def _is_watched(module: str) -> bool:
    library, _, rest = module.partition(".")
    if library != "sklearn":
        return module in SPAWN_MODULES
    return rest.startswith("experimental.") or (rest.isidentifier() and rest[0] != "_")


def _on_import(module: ModuleType) -> None:
    name = module.__name__
    if name.startswith("sklearn.experimental."):  # It has added names to other packages.
        for package in {package for package, _ in _stand_ins}:
            _replace_names(package)
    elif name.startswith("sklearn."):
        _replace_names(name.removeprefix("sklearn."))
    elif name not in _spawn_modules:
        from fastclf._interop.patch.workers import patch_workers_of

        _spawn_modules.add(name)
        patch_workers_of(module)


def _replace_names(package: str) -> None:
    from fastclf._interop.names import own_names

    namespace = vars(sys.modules[f"sklearn.{package}"])
    for name in own_names(package):
        if name in namespace and (stand_in := _stand_in(package, name, namespace[name])):
            namespace[name], stand_in.__module__ = stand_in, stand_in._replaced.home
            setattr(sys.modules[stand_in.__module__], name, stand_in)


def _stand_in(package: str, name: str, value: Any) -> Any:
    from fastclf._interop.names import original
    from fastclf._interop.pair import Pair
    from fastclf._interop.patch import estimators, functions

    value, known = original(value), _stand_ins.get((package, name))
    if known is not None and known._replaced.original is value:
        return known
    pair = Pair.of(package, name, value)
    # Another library's patch keeps its place.
    if pair.counterpart is None or not str(getattr(value, "__module__", "")).startswith("sklearn."):
        return None
    maker = estimators if isinstance(value, type) else functions
    _stand_ins[package, name] = maker.make_stand_in(pair)
    return _stand_ins[package, name]
