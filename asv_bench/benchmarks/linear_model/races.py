"""Races of logistic regression and the perceptron."""

from typing import Any

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant, drop_in
from benchmarks._racing.data import Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Quality, Step, Target, Workload, accuracy, fit, predict

NEWTON_CHOLESKY = Contestant("scikit-learn-newton-cholesky", "sklearn")
GLUM = Contestant("glum", "glum")
LOGISTIC = "linear_model.LogisticRegression"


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
]

Races = asv_suite(WORKLOADS)
