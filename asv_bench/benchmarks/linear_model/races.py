"""Races of logistic regression and the perceptron."""

from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant, drop_in
from benchmarks._racing.data import Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Quality, Step, Target, Workload, accuracy, fit, predict

NEWTON_CHOLESKY = Contestant("scikit-learn-newton-cholesky", "sklearn")
GLUM = Contestant("glum", "glum")
SKGLM = Contestant("skglm", "skglm")
LOGISTIC = "linear_model.LogisticRegression"
L1_PATH = np.logspace(-1, 2, 20)


class _Glum:
    """glum's binomial model as a classifier of the labels -1 and 1, with the penalty of C=1."""

    def __init__(self, contestant: Contestant) -> None:
        self._regressor = contestant.load("GeneralizedLinearRegressor")

    def fit(self, X: Any, y: Any) -> "_Glum":
        model = self._regressor(family="binomial", alpha=1 / len(y), l1_ratio=0)
        self._model = model.fit(X, (y > 0).astype(float))
        return self

    def predict(self, X: Any) -> Any:
        return 2 * (self._model.predict(X) > 0.5) - 1


class _SkglmPath:
    """What `LogisticRegressionCV` does with L1, from skglm's warm-started fits."""

    def __init__(self, contestant: Contestant) -> None:
        self._classifier = contestant.load("SparseLogisticRegression")

    def fit(self, X: Any, y: Any) -> "_SkglmPath":
        scores = np.zeros(len(L1_PATH))
        for train, test in StratifiedKFold().split(X, y):
            model, columns, held_out = self._classifier(warm_start=True), X[train].tocsc(), X[test]
            for c, C in enumerate(L1_PATH):
                model.set_params(alpha=1 / (C * len(train))).fit(columns, y[train])
                scores[c] += np.mean(model.predict(held_out) == y[test])
        alpha = 1 / (L1_PATH[scores.argmax()] * len(y))
        self._model = self._classifier(alpha=alpha).fit(X.tocsc(), y)
        return self

    def predict(self, X: Any) -> Any:
        return self._model.predict(X)


def _path(name: str, *, l1: bool) -> Workload:
    path, params = f"{LOGISTIC}CV", {"scoring": "accuracy", "use_legacy_attributes": False}
    if l1:
        params |= {"Cs": L1_PATH, "l1_ratios": [1], "solver": "liblinear"}
        entries = drop_in(path, (FASTCLF, SKLEARN), **params) | {SKGLM: _SkglmPath}
    else:
        params |= {"Cs": 20, "l1_ratios": [0]}
        entries = drop_in(path, (FASTCLF, SKLEARN), **params)
        entries |= drop_in(path, (NEWTON_CHOLESKY,), solver="newton-cholesky", **params)
    steps = [Step(fit, Target(10, 2)), Step(predict)]
    # Values of C that tie in validation differ a little on the test rows.
    return Workload(f"logisticcv-{name}", Dataset(name), entries, steps, accuracy(0.005))


def _logistic(data: Dataset, target: Target, *, binary: bool, narrow: bool = True) -> Workload:
    entries = drop_in(LOGISTIC, max_iter=5000)
    if narrow:  # With 7,850 parameters, each of its steps takes longer than a whole fit by L-BFGS.
        entries |= drop_in(LOGISTIC, (NEWTON_CHOLESKY,), max_iter=5000, solver="newton-cholesky")
    if binary:
        entries[GLUM] = _Glum
    steps = [Step(fit, target), Step(predict)]
    return Workload(f"logistic-{data.name}", data, entries, steps, accuracy())


def _perceptron(name: str) -> Workload:
    entries = drop_in("linear_model.Perceptron", (FASTCLF, SKLEARN), max_iter=5, tol=None)
    # The last few rows decide a perceptron's weights, so this is only a sanity check.
    sane = Quality("accuracy", accuracy().measure, lambda ours, theirs: ours > theirs - 0.1)
    steps = [Step(fit, Target(5, 5)), Step(predict)]
    return Workload(f"perceptron-{name}", Dataset(name), entries, steps, sane)


WORKLOADS = [
    _perceptron("fashion_mnist"),
    _perceptron("covtype"),
    _logistic(Dataset("ijcnn1"), Target(4, 2), binary=True),
    _logistic(Dataset("covtype", 200_000), Target(10, 3), binary=False),
    _logistic(Dataset("fashion_mnist", 10_000), Target(6, 2), binary=False, narrow=False),
    _logistic(Dataset("a9a"), Target(3, 2), binary=True),
    _path("reuters", l1=True),
    _path("ijcnn1", l1=False),
]

Races = asv_suite(WORKLOADS)
