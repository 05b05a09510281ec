"""Time and peak memory of bagging on generated, imbalanced data."""

from sklearn.datasets import make_classification

from fastclf.ensemble import BaggingClassifier
from fastclf.svm import SVC


class Bagging:
    """Members that bring no threads of their own, and members that do."""

    params = (["tree", "svc"], [False, True])
    param_names = ("member", "balanced")

    def setup_cache(self) -> None:
        # asv runs this in another process, which keeps the compiler out of the peak memory.
        self.setup("svc", False)
        self.time_predict("svc", False)

    def setup(self, member: str, balanced: bool) -> None:
        self.X, self.y = make_classification(5000, weights=[0.9], random_state=0)
        estimator = SVC() if member == "svc" else None
        self.model = BaggingClassifier(estimator, balanced=balanced, random_state=0)
        self.model.fit(self.X, self.y)

    def time_fit(self, member: str, balanced: bool) -> None:
        self.model.fit(self.X, self.y)

    def time_predict(self, member: str, balanced: bool) -> None:
        self.model.predict(self.X)

    def time_predict_one_row(self, member: str, balanced: bool) -> None:
        self.model.predict(self.X[:1])

    def peakmem_fit_and_predict(self, member: str, balanced: bool) -> None:
        self.model.predict(self.X)  # The set-up's fit counts towards the peak.
