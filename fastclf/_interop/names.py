"""The names that fastclf shares with scikit-learn, found without importing fastclf's packages."""

import ast
import functools
import importlib
import importlib.util
from typing import Any


@functools.cache
def own_names(package: str) -> tuple[str, ...]:
    """List what a package of ours exports, less what it takes from scikit-learn.

    The source is read and not run, since a script may never use what it would import.
    """
    spec: Any = None if package.startswith("_") else importlib.util.find_spec(f"fastclf.{package}")
    if spec is None:
        return ()
    exported, borrowed = [], set()
    for statement in ast.parse(spec.loader.get_source(spec.name)).body:
        match statement:
            case ast.Assign([ast.Name("__all__")], value):
                exported = ast.literal_eval(value)
            case ast.ImportFrom(str(module), names) if module.startswith("sklearn"):
                borrowed |= {alias.name for alias in names}
    return tuple(name for name in exported if name not in borrowed)


@functools.cache
def ours(package: str, name: str) -> Any:
    """Import one of our classes or functions."""
    return getattr(importlib.import_module(f"fastclf.{package}"), name)


def packages() -> list[str]:
    """List the packages that we mirror."""
    import pkgutil

    found = pkgutil.iter_modules(importlib.import_module("fastclf").__path__)
    names = [module.name for module in found if not module.name.startswith("_")]
    return [name for name in names if importlib.util.find_spec(f"sklearn.{name}")]


def original(value: Any) -> Any:
    """Return scikit-learn's own class or function, if this stands in for it under the patch."""
    replaced = getattr(value, "__dict__", {}).get("_replaced")
    return value if replaced is None else replaced.original


def theirs(package: str, name: str) -> Any:
    """Import scikit-learn's class or function of one of our names. Return None if it has none."""
    if package.startswith("_") or importlib.util.find_spec(f"sklearn.{package}") is None:
        return None
    # An experimental class is not in its package until the user enables it, but ours inherits it.
    bases = getattr(ours(package, name), "__mro__", ())[1:]
    inherited = next((base for base in bases if base.__name__ == name), None)
    return inherited or original(vars(importlib.import_module(f"sklearn.{package}")).get(name))
