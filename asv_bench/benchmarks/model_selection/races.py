"""Races of grid search and leave-one-out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from benchmarks._racing.contestants import DROP_INS, FASTCLF, SKLEARN, Contestant
from benchmarks._racing.data import Data, Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Step, Target, Workload, accuracy, fit

SVM_GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.01, 0.03, 0.1]}


def _tool(contestant: Contestant, name: str) -> Callable[..., Any]:
    """Load a validation tool, on all cores. oneDAL's estimators run in scikit-learn's."""
    owner = FASTCLF if contestant == FASTCLF else SKLEARN
    return partial(owner.load(f"model_selection.{name}"), n_jobs=-1)


def _grid(
    name: str, data: Dataset, path: str, grid: dict, target: Target, within: float
) -> Workload:
    def entry(contestant: Contestant) -> Any:
        return _tool(contestant, "GridSearchCV")(contestant.load(path)(), grid, cv=5)

    quality = accuracy(within)._replace(measure=lambda search, _: search.best_score_)
    entries = dict.fromkeys(DROP_INS, entry)
    return Workload(f"grid-{name}-{data.name}", data, entries, [Step(fit, target)], quality)


def predict(validate: Callable[..., Any], data: Data) -> Any:
    """Label each training row from all the others."""
    return validate(data.X_train, data.y_train, cv=LeaveOneOut())


def _leave_one_out(name: str, data: Dataset, path: str, ratio: float, **params: Any) -> Workload:
    def entry(contestant: Contestant) -> Any:
        return partial(_tool(contestant, "cross_val_predict"), contestant.load(path)(**params))

    quality = accuracy()._replace(measure=lambda labels, data: np.mean(labels == data.y_train))
    entries, steps = dict.fromkeys(DROP_INS, entry), [Step(predict, Target(ratio, ratio))]
    if name == "lda":  # oneDAL has none.
        entries = dict.fromkeys((FASTCLF, SKLEARN), entry)
    return Workload(f"loo-{name}-{data.name}", data, entries, steps, quality)


KNN, LDA = "neighbors.KNeighborsClassifier", "discriminant_analysis.LinearDiscriminantAnalysis"
LOGISTIC = "linear_model.LogisticRegression"

WORKLOADS = [
    _grid("svc", Dataset("spambase"), "svm.SVC", SVM_GRID, Target(20, 10), 0.002),
    _grid("knn", Dataset("letter"), KNN, {"n_neighbors": range(1, 31)}, Target(50, 30), 0.005),
    _leave_one_out("svc", Dataset("spambase", 2000), "svm.SVC", 200, C=10, gamma=0.02),
    _leave_one_out("lda", Dataset("satimage"), LDA, 1000),
    _leave_one_out("logistic", Dataset("spambase"), LOGISTIC, 50, max_iter=5000),
]

Races = asv_suite(WORKLOADS)
