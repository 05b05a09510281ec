"""Kernel SVMs on too many rows for scikit-learn. A target is a speed-up on the first release."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks._racing.contestants import FASTCLF, ONEDAL32, drop_in
from benchmarks._racing.data import Data, Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Step, Target, Workload, accuracy, fit, predict

_TRAINING_ROWS = 464_810


def binary_covtype(n_train: int = _TRAINING_ROWS) -> Data:
    """Set the largest class against the rest, in [0, 1], as Hsieh, Si and Dhillon (2014) do."""
    parts = Dataset("covtype")()
    X, y = np.vstack(parts[::2]), np.concatenate(parts[1::2])
    X -= X.min(axis=0)
    X /= X.max(axis=0)
    y = y == np.bincount(y).argmax()
    return Data(X[:n_train], y[:n_train], X[_TRAINING_ROWS:], y[_TRAINING_ROWS:])


def _rotated(data: Callable[[], Data]) -> Data:
    """Turn the rows, so that the problem is the same but no column shows its clusters."""
    X, y, X_test, y_test = data()
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(X.shape[1], X.shape[1])))[0]
    return Data(X @ turn, y, X_test @ turn, y_test)


def _job(
    name: str, data: Callable[[], Data], fitting: float, predicting: float = 0, **params: float
) -> Workload:
    steps = [
        Step(fit, Target(None, fitting)),
        Step(predict, Target(None, predicting) if predicting else None),
    ]
    entries = drop_in("svm.SVC", (FASTCLF, ONEDAL32), **params)
    return Workload(f"large-{name}", data, entries, steps, accuracy())


_SOME_ROWS = partial(binary_covtype, 100_000)
SOME_ROWS = _job("narrow-100k", _SOME_ROWS, 6, C=32, gamma=32)
#: The first release does not converge on these, so the fit is held against `SOME_ROWS` instead.
ALL_ROWS = _job("narrow-465k", binary_covtype, 1, 15, C=32, gamma=32)
WORKLOADS = [
    SOME_ROWS,
    ALL_ROWS,
    _job("narrow-rotated", partial(_rotated, _SOME_ROWS), 6, C=32, gamma=32),
    _job("fashion_mnist", Dataset("fashion_mnist", standardised=True), 2, C=10),
    _job("covtype", Dataset("covtype", 200_000), 2, C=10),
]

Races = asv_suite(WORKLOADS)
Races.repeat, Races.timeout = 1, 900
