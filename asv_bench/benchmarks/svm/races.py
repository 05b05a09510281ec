"""Races of the kernel SVMs and the linear SVMs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks._racing.contestants import FASTCLF, SKLEARN, drop_in
from benchmarks._racing.data import Data, Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Quality, Step, Target, Workload, accuracy, fit, predict


def _svc(data: Dataset, C: float, fitting: Target, predicting: Target | None = None) -> Workload:
    return Workload(
        name=f"svc-{data.name}",
        data=data,
        entries=drop_in("svm.SVC", C=C, cache_size=1000),
        steps=[Step(fit, fitting), Step(predict, predicting)],
        quality=accuracy(),
    )


def score(model: Any, data: Data) -> np.ndarray:
    """Score the test rows as novelties."""
    return model.score_samples(data.X_test)


def _commonest_class(dataset: Dataset) -> Data:
    data = dataset()
    normal = data.y_train == np.bincount(data.y_train).argmax()
    return data._replace(X_train=data.X_train[normal], y_train=data.y_train[normal])


def _predicting(column: int, dataset: Dataset) -> Data:
    X, _, X_test, _ = dataset()
    train, test = (
        (np.delete(rows, column, axis=1), rows[:, column].copy()) for rows in (X, X_test)
    )
    return Data(*train, *test)


def _close(value: float, reference: float) -> bool:
    return abs(value - reference) <= 1e-3 * abs(reference)


def _one_class(name: str) -> Workload:
    return Workload(
        name=f"one-class-{name}",
        data=partial(_commonest_class, Dataset(name)),
        entries=drop_in("svm.OneClassSVM", (FASTCLF, SKLEARN), nu=0.2, cache_size=1000),
        steps=[Step(fit, Target(10, 2)), Step(score, Target(10, 2))],
        quality=Quality("mean score", lambda scores, _: scores.mean(), _close),
    )


def _nu(path: str, name: str, data: Callable[[], Data], quality: Quality, nu: float) -> Workload:
    entries = drop_in(f"svm.{path}", nu=nu, cache_size=1000)
    steps = [Step(fit, Target(10, 2)), Step(predict)]
    return Workload(f"{path.lower()}-{name}", data, entries, steps, quality)


_ERROR = Quality("mean error", lambda values, data: abs(values - data.y_test).mean(), _close)


def _linear_svc(data: Dataset, target: Target) -> Workload:
    entries = drop_in("svm.LinearSVC", (FASTCLF, SKLEARN))
    return Workload(
        f"linearsvc-{data.name}", data, entries, [Step(fit, target), Step(predict)], accuracy()
    )


def _linear_svr(data: Dataset) -> Workload:
    entries = drop_in("svm.LinearSVR", (FASTCLF, SKLEARN))
    # LIBLINEAR stops at max_iter here, so ours may be better.
    error = _ERROR._replace(accepts=lambda ours, theirs: ours <= 1.001 * theirs)
    steps = [Step(fit, Target(10, 2)), Step(predict)]
    return Workload(f"linearsvr-{data.name}", partial(_predicting, 0, data), entries, steps, error)


WORKLOADS = [
    _svc(Dataset("letter"), 10, Target(10, 10)),
    _svc(Dataset("shuttle"), 10, Target(10, 10)),
    _svc(Dataset("ijcnn1"), 10, Target(10, 4), Target(30, 1.5)),
    _svc(Dataset("fashion_mnist", 10_000, 5_000), 10, Target(10, 2.5), Target(30, 1.5)),
    _svc(Dataset("a9a"), 1, Target(10, 3)),
    _svc(Dataset("reuters"), 1, Target(10, 2)),
    *map(_one_class, ("nsl_kdd", "shuttle")),
    *(_nu("NuSVC", name, Dataset(name), accuracy(), 0.1) for name in ("ijcnn1", "letter")),
    *(
        _nu("NuSVR", data.name, partial(_predicting, -1, data), _ERROR, 0.5)
        for data in (Dataset("ijcnn1", 20_000), Dataset("letter"))
    ),
    _linear_svc(Dataset("reuters"), Target(1.5, 1.5)),
    _linear_svc(Dataset("covtype", 200_000), Target(30, 30)),
    _linear_svr(Dataset("covtype", 200_000)),
]

Races = asv_suite(WORKLOADS)
