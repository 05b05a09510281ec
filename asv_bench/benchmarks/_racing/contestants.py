"""The libraries that race. A races file adds any peer that only it needs."""

import importlib
import importlib.util
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Contestant:
    """A library, by the name to print, the package to import and the input type that it gets."""

    name: str
    package: str
    dtype: str = "float64"

    @property
    def installed(self) -> bool:
        """Whether the package can be imported."""
        return importlib.util.find_spec(self.package) is not None

    def load(self, path: str) -> Any:
        """Import a class or function by its path in the package, such as "svm.SVC"."""
        module, _, name = f"{self.package}.{path}".rpartition(".")
        return getattr(importlib.import_module(module), name)

    def build(self, path: str, **params: Any) -> Any:
        """Make an estimator, on all cores if it has a parameter for that."""
        estimator = self.load(path)
        if "n_jobs" in inspect.signature(estimator).parameters:
            params = {"n_jobs": -1} | params
        return estimator(**params)


FASTCLF = Contestant("fastclf", "fastclf")
SKLEARN = Contestant("scikit-learn", "sklearn")
ONEDAL = Contestant("oneDAL-float64", "sklearnex")
ONEDAL32 = Contestant("oneDAL-float32", "sklearnex", "float32")
DROP_INS = (FASTCLF, SKLEARN, ONEDAL, ONEDAL32)

Entries = dict[Contestant, Callable[[Contestant], Any]]


def drop_in(path: str, among: tuple[Contestant, ...] = DROP_INS, **params: Any) -> Entries:
    """Enter the same estimator from each library that has scikit-learn's interface."""
    return dict.fromkeys(among, lambda contestant: contestant.build(path, **params))
