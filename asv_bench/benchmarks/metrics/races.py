"""The race of the AUC."""

from collections.abc import Callable

import numpy as np

from benchmarks._racing.contestants import DROP_INS, Contestant
from benchmarks._racing.data import Data
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Quality, Step, Target, Workload

SCORS = Contestant("scors", "scors")


def _normal_scores() -> Data:
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 10_000_000)
    scores = rng.normal(y)
    return Data(scores[:0], y[:0], scores, y)


def score(metric: Callable, data: Data) -> float:
    """Measure the test scores."""
    return metric(data.y_test, data.X_test)


WORKLOADS = [
    Workload(
        name="auc-normal",
        data=_normal_scores,
        entries=dict.fromkeys(DROP_INS, lambda library: library.load("metrics.roc_auc_score"))
        | {SCORS: lambda library: library.load("roc_auc")},
        steps=[Step(score, Target(15, 3))],
        quality=Quality("AUC", lambda auc, _: auc, lambda auc, other: abs(auc - other) < 1e-6),
    )
]

Races = asv_suite(WORKLOADS)
