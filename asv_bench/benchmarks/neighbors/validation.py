"""Cross-validation of kNN, by the way that the cost estimates choose and by each of the others."""

import math

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.model_selection import cross_val_score
from fastclf.neighbors import KNeighborsClassifier
from fastclf.neighbors._cv import splits

JOBS = {
    "folds": (8000, KFold()),
    "repeated folds": (500, RepeatedKFold(n_repeats=100, random_state=0)),
    "one out": (2000, LeaveOneOut()),
}
WAYS = {
    "chosen": {},
    "scan": {"_MAX_TABLE": 0, "_SETUP": math.inf},
    "search": {"_MAX_TABLE": 0, "_SETUP": -math.inf},
    "table": {"_SETUP": 1e12},
}


class Ways:
    """The chosen way should be about as fast as the best."""

    params = (list(JOBS), [False, True], list(WAYS))
    param_names = ("job", "scaled", "way")

    def setup(self, job: str, scaled: bool, way: str) -> None:
        self.before = {name: getattr(splits, name) for name in WAYS[way]}
        vars(splits).update(WAYS[way])
        self.X = np.random.default_rng(0).normal(size=(JOBS[job][0], 20))
        self.model = make_pipeline(*[StandardScaler()] * scaled, KNeighborsClassifier())
        self.time_validate(job, scaled, way)

    def teardown(self, job: str, scaled: bool, way: str) -> None:
        vars(splits).update(self.before)

    def time_validate(self, job: str, scaled: bool, way: str) -> None:
        cross_val_score(self.model, self.X, self.X[:, 0] > 0, cv=JOBS[job][1])
