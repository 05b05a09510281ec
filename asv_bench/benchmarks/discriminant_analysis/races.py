"""Races of linear discriminant analysis. oneDAL has none."""

from benchmarks._racing.contestants import FASTCLF, SKLEARN, Contestant, drop_in
from benchmarks._racing.data import Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Step, Target, Workload, accuracy, fit, predict

LDA = "discriminant_analysis.LinearDiscriminantAnalysis"
LSQR = Contestant("scikit-learn-lsqr", "sklearn")


def _lda(data: Dataset, target: Target) -> Workload:
    return Workload(
        name=f"lda-{data.name}",
        data=data,
        entries=drop_in(LDA, (FASTCLF, SKLEARN)) | drop_in(LDA, (LSQR,), solver="lsqr"),
        steps=[Step(fit, target), Step(predict)],
        quality=accuracy(),
    )


WORKLOADS = [
    _lda(Dataset("fashion_mnist"), Target(10, 2)),
    _lda(Dataset("covtype"), Target(20, 3)),
]

Races = asv_suite(WORKLOADS)
