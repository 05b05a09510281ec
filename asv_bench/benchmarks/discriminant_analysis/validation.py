"""Cross-validation of the discriminants, on bundled and generated data."""

import math
import time

from sklearn import discriminant_analysis, model_selection
from sklearn.datasets import load_iris, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._racing.measure import best_time
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from fastclf.model_selection import (
    KFold,
    LeaveOneOut,
    LeavePOut,
    cross_val_score,
    permutation_test_score,
)

MODELS = {
    "linear": LinearDiscriminantAnalysis(),
    "shrinkage": LinearDiscriminantAnalysis(shrinkage=0.1),
    "rank": LinearDiscriminantAnalysis(rank=2),
    "auto": LinearDiscriminantAnalysis(shrinkage="auto"),
    "components": make_pipeline(StandardScaler(), PCA(10), LinearDiscriminantAnalysis()),
    "quadratic": QuadraticDiscriminantAnalysis(reg_param=0.1),
    "scaled quadratic": make_pipeline(
        StandardScaler(), QuadraticDiscriminantAnalysis(reg_param=0.1)
    ),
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


class Permutations:
    """A permutation test of LDA, in the space of the features and in that of the rows."""

    params = ([64, 4000], [None, 0.5, "auto"])
    param_names = ("n_features", "shrinkage")

    def setup(self, n_features: int, shrinkage: float | str | None) -> None:
        self.X, self.y = make_classification(160, n_features, n_redundant=0, random_state=0)
        self.time_test(n_features, shrinkage)

    def time_test(self, n_features: int, shrinkage: float | str | None) -> None:
        model = LinearDiscriminantAnalysis(shrinkage=shrinkage)
        permutation_test_score(model, self.X, self.y, n_permutations=50)
