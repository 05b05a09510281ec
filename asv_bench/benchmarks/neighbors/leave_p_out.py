"""Leave-p-out of kNN over all the splits."""

from sklearn.datasets import load_iris
from sklearn.model_selection import LeavePOut

from benchmarks._racing.data import Dataset
from fastclf.model_selection import evaluate
from fastclf.neighbors import KNeighborsClassifier


class Iris:
    """The budget for leaving 30 of 100 rows out is 10 ms."""

    def setup(self) -> None:
        self.X, self.y = load_iris(return_X_y=True)
        self.time_closed_form_30_of_100()
        self.time_weighted_enumeration_3_of_150()

    def time_closed_form_30_of_100(self) -> None:
        evaluate(KNeighborsClassifier(), self.X[50:], self.y[50:], cv=LeavePOut(30))

    def time_weighted_enumeration_3_of_150(self) -> None:
        evaluate(KNeighborsClassifier(weights="distance"), self.X, self.y, cv=LeavePOut(3))


class Letter:
    """The budget for leaving 3,000 of 10,000 rows out, with 26 classes and k=5, is a minute."""

    params = ([5, 15],)
    param_names = ("k",)

    def setup(self, k: int) -> None:
        self.X, self.y, _, _ = Dataset("letter", 10_000)()
        evaluate(KNeighborsClassifier(k), self.X[:2000], self.y[:2000], cv=LeavePOut(2))

    def time_closed_form_3000_of_10000(self, k: int) -> None:
        evaluate(KNeighborsClassifier(k), self.X, self.y, cv=LeavePOut(3000))
