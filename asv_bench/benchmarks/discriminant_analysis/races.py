"""Races of discriminant analysis. oneDAL has none."""

from typing import Any

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant, drop_in
from benchmarks._racing.data import Data, Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Step, Target, Workload, accuracy, fit, predict

LDA = "discriminant_analysis.LinearDiscriminantAnalysis"
QDA = "discriminant_analysis.QuadraticDiscriminantAnalysis"
LSQR = Contestant("scikit-learn-lsqr", "sklearn")


def _lda(data: Dataset, target: Target) -> Workload:
    return Workload(
        name=f"lda-{data.name}",
        data=data,
        entries=drop_in(LDA, (FASTCLF, SKLEARN)) | drop_in(LDA, (LSQR,), solver="lsqr"),
        steps=[Step(fit, target), Step(predict)],
        quality=accuracy(),
    )


def fit_predict(model: Any, data: Data) -> Any:
    """Fit, and label the test rows."""
    return predict(fit(model, data), data)


WORKLOADS = [
    _lda(Dataset("fashion_mnist"), Target(10, 2)),
    _lda(Dataset("covtype"), Target(20, 3)),
    Workload(
        name="qda-fashion_mnist",
        data=Dataset("fashion_mnist"),
        entries=drop_in(QDA, (FASTCLF, SKLEARN), reg_param=0.1),
        steps=[Step(fit_predict, Target(10, 2))],
        quality=accuracy(),
    ),
]

Races = asv_suite(WORKLOADS)
