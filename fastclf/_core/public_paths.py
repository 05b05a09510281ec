"""Keeps pickles readable when modules move.

A pickle names each class and function by its module. Public names are therefore given their
package's path, which never moves. The private paths that earlier pickles hold are listed here.
"""

import functools
import importlib
import sys
import types
from typing import Any

from fastclf._core.forwarding import from_sklearn_package

#: Modules of a release that are gone. The public names that they held are found in their package.
_GONE = [
    "io._libsvm_model",
    "plot._results",
    "workflow._dataset",
    "workflow._reading",
]

#: Private classes that pickles hold, where their module is gone: the old path, and today's.
_MOVED: dict[str, str] = {
    "ensemble._members.Committee": "ensemble._bags.members.Committee",
    "ensemble._members.OneClass": "ensemble._bags.members.OneClass",
    "ensemble._members.Training": "ensemble._bags.members.MemberTrainer",
    "ensemble._sampling.Sampler": "ensemble._bags.sampling.Sampler",
    "ensemble._sampling.Stratum": "ensemble._bags.sampling.Stratum",
    "ensemble._shared.SharedModel": "ensemble._bags.single_model.SingleModelEnsemble",
    "io._table_encoders.SparseEncoder": "_tables.encoders.SparseEncoder",
    "io._table_encoders.TableEncoder": "_tables.encoders.TableEncoder",
    "io._table_model.TableClassifier": "_tables.classifier.TableClassifier",
    "io._tree.StoredTree": "io._format.stored_tree.StoredTree",
    "workflow._ranking.Standing": "workflow._compare.ranking.ModelScores",
}


def publish(package: str) -> None:
    """Make a package's names pickle under its own path, and forward those that it lacks."""
    module = sys.modules[package]
    vars(module)["__getattr__"] = functools.partial(from_sklearn_package, package)
    for exported in (getattr(module, name) for name in module.__all__):
        if exported.__module__.startswith(f"{package}."):
            exported.__module__ = package


def _find(old_module: str, name: str) -> Any:
    if name.startswith("__"):  # `inspect` probes every module, and must not set off imports.
        raise AttributeError(name)
    path = _MOVED.get(f"{old_module}.{name}", f"{old_module.partition('.')[0]}.{name}")
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"fastclf.{module}"), name)


def old_names(old_module: str) -> Any:
    """Return the `__getattr__` of a stand-in, or of a folder that has an old module's path."""
    return functools.partial(_find, old_module)


def keep_old_paths() -> None:
    """Stand in for each module that is gone. Nothing is imported until a pickle asks."""
    for old_module in {*_GONE, *(path.rpartition(".")[0] for path in _MOVED)}:
        stand_in = types.ModuleType(f"fastclf.{old_module}")
        vars(stand_in)["__getattr__"] = old_names(old_module)
        sys.modules[stand_in.__name__] = stand_in
