"""Time and peak memory of the kernel SVM on generated data, so they run anywhere."""

from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1

from fastclf import svm


def _classes(shape: str) -> tuple:
    n_features, n_classes = {"narrow": (20, 2), "multiclass": (20, 10)}.get(shape, (400, 2))
    X, y = make_classification(
        5000, n_features, n_informative=10, n_classes=n_classes, random_state=0
    )
    return (sparse.csr_array(X * (X > 1.5)) if shape == "sparse" else X), y


class Classification:
    """`SVC` on each shape of data that takes a different path."""

    params = (["narrow", "wide", "multiclass", "sparse"],)
    param_names = ("shape",)

    def setup_cache(self) -> None:
        # asv runs this in another process, which keeps the compiler out of the peak memory.
        for shape in self.params[0]:
            self.setup(shape)
            self.time_predict(shape)

    def setup(self, shape: str) -> None:
        self.X, self.y = _classes(shape)
        self.model = svm.SVC().fit(self.X, self.y)

    def time_fit(self, shape: str) -> None:
        self.model.fit(self.X, self.y)

    def time_predict(self, shape: str) -> None:
        self.model.predict(self.X)

    def time_predict_one_row(self, shape: str) -> None:
        self.model.predict(self.X[:1])

    def peakmem_fit_and_predict(self, shape: str) -> None:
        self.model.predict(self.X)  # The set-up's fit counts towards the peak.


class Regression:
    """`SVR` on a smooth function with noise."""

    def setup_cache(self) -> None:
        self.setup()
        self.time_fit()

    def setup(self) -> None:
        self.X, self.y = make_friedman1(5000, noise=1.0, random_state=0)

    def time_fit(self) -> None:
        svm.SVR(C=10).fit(self.X, self.y)

    def peakmem_fit(self) -> None:
        self.time_fit()
