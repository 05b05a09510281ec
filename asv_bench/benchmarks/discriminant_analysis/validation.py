"""Cross-validation of the discriminants, on bundled and generated data."""

import math
import time

from sklearn import discriminant_analysis, model_selection
from sklearn.datasets import load_iris, make_classification

from benchmarks._racing.measure import best_time
from fastclf.discriminant_analysis import KernelDiscriminantAnalysis, LinearDiscriminantAnalysis
from fastclf.model_selection import KFold, LeaveOneOut, LeavePOut, cross_val_score

MODELS = {
    "linear": LinearDiscriminantAnalysis(),
    "shrinkage": LinearDiscriminantAnalysis(shrinkage=0.1),
    "rank": LinearDiscriminantAnalysis(rank=2),
    "kernel": KernelDiscriminantAnalysis(gamma=0.02),
}
SPLITTERS = {"5-fold": KFold(5), "10-fold": KFold(10), "leave-one-out": LeaveOneOut()}


class IrisLeave3Out:
    """All 551,300 splits with LDA. The goal is 1,000 times scikit-learn's speed."""

    def setup(self) -> None:
        self.X, self.y = load_iris(return_X_y=True)
        self.time_all_splits()

    def time_all_splits(self) -> None:
        cross_val_score(LinearDiscriminantAnalysis(), self.X, self.y, cv=LeavePOut(3))

    def track_ratio_to_scikit_learn(self) -> float:
        peer = discriminant_analysis.LinearDiscriminantAnalysis()
        sample = model_selection.ShuffleSplit(1000, test_size=3, random_state=0)
        splits = list(sample.split(self.X))
        start = time.perf_counter()
        model_selection.cross_val_score(peer, self.X, self.y, cv=splits)
        per_split = (time.perf_counter() - start) / len(splits)
        return per_split * math.comb(len(self.y), 3) / best_time(self.time_all_splits)[0]

    track_ratio_to_scikit_learn.unit = "times faster"


class Shortcuts:
    """Each route that a split can take."""

    params = (list(MODELS), list(SPLITTERS))
    param_names = ("model", "splitter")

    def setup(self, model: str, splitter: str) -> None:
        self.X, self.y = make_classification(3000, 30, n_informative=9, n_classes=5, random_state=0)
        self.time_scores(model, splitter)

    def time_scores(self, model: str, splitter: str) -> None:
        cross_val_score(MODELS[model], self.X, self.y, cv=SPLITTERS[splitter])
