"""The shared list is complete, and its data reaches the code that the other tests are about."""

import importlib
import pkgutil

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import fastclf
from fastclf._core.threads import parallel
from tests.reliability.estimators import CASES

SCREENED = ["SVC", "SVR", "KNeighborsClassifier", "NearestNeighbors", "CondensedNearestNeighbor"]


def test_every_estimator_is_listed():
    tools = {"cli", "distributed", "io", "model_selection", "workflow"}
    names = {package.name for package in pkgutil.iter_modules(fastclf.__path__)} - tools
    packages = [importlib.import_module(f"fastclf.{name}") for name in names if name[0] != "_"]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    estimators = {x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert estimators == {type(case.estimator) for case in CASES.values()}


def holds_float32(value):
    if isinstance(value, tuple):
        return any(map(holds_float32, value))
    return isinstance(value, np.ndarray) and value.dtype == np.float32


@pytest.mark.parametrize("name", CASES)
def test_the_data_is_large_enough_for_threads_and_float32(name, monkeypatch):
    threaded, loop = [], parallel.parallel.__call__

    def spy(self, n_tasks, *args, cost):
        if n_tasks > 1 and cost > parallel._WORTH_THREADS:
            threaded.append(holds_float32(args))
        loop(self, n_tasks, *args, cost=cost)

    monkeypatch.setattr(parallel.parallel, "__call__", spy)
    CASES[name].run()
    assert threaded
    assert any(threaded) or name.partition("-")[0] not in SCREENED
