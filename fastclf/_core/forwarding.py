"""Gives scikit-learn's own object for a name that one of our packages lacks."""

import importlib
import importlib.util
from typing import Any


def from_sklearn_package(package: str, name: str) -> Any:
    """Serve as a package's `__getattr__`, so that nothing is imported until it is asked for."""
    theirs = f"sklearn.{package.removeprefix('fastclf.')}"
    if not name.startswith("_") and importlib.util.find_spec(theirs):
        module = importlib.import_module(theirs)
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
