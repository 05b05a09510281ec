"""Races of the kernel SVM and the linear SVM."""

from benchmarks._racing.contestants import FASTCLF, SKLEARN, drop_in
from benchmarks._racing.data import Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Step, Target, Workload, accuracy, fit, predict


def _svc(data: Dataset, C: float, fitting: Target, predicting: Target | None = None) -> Workload:
    return Workload(
        name=f"svc-{data.name}",
        data=data,
        entries=drop_in("svm.SVC", C=C, cache_size=1000),
        steps=[Step(fit, fitting), Step(predict, predicting)],
        quality=accuracy(),
    )


def _linear_svc(data: Dataset, target: Target) -> Workload:
    entries = drop_in("svm.LinearSVC", (FASTCLF, SKLEARN))
    return Workload(
        f"linearsvc-{data.name}", data, entries, [Step(fit, target), Step(predict)], accuracy()
    )


WORKLOADS = [
    _svc(Dataset("letter"), 10, Target(10, 10)),
    _svc(Dataset("shuttle"), 10, Target(10, 10)),
    _svc(Dataset("ijcnn1"), 10, Target(10, 4), Target(30, 1.5)),
    _svc(Dataset("fashion_mnist", 10_000, 5_000), 10, Target(10, 2.5), Target(30, 1.5)),
    _svc(Dataset("a9a"), 1, Target(10, 3)),
    _svc(Dataset("reuters"), 1, Target(10, 2)),
    _linear_svc(Dataset("reuters"), Target(1.5, 1.5)),
    _linear_svc(Dataset("covtype", 200_000), Target(30, 30)),
]

Races = asv_suite(WORKLOADS)
