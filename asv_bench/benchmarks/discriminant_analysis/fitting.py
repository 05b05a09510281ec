"""Time and peak memory of the discriminants. All but `Nystroem` use generated data."""

from sklearn.datasets import make_classification

from benchmarks._racing.data import Dataset
from benchmarks._racing.measure import peak_bytes
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)

SHAPES = {"tiny": (150, 12), "tall": (200_000, 50), "square": (3000, 1000), "wide": (200, 20_000)}


class _Fitted:
    def time_fit(self, *_: object) -> None:
        self.model.fit(self.X, self.y)

    def time_predict(self, *_: object) -> None:
        self.model.predict(self.X)

    def time_predict_one_row(self, *_: object) -> None:
        self.model.predict(self.X[:1])

    def track_peak_memory(self, *_: object) -> int:
        return peak_bytes(self.time_fit)

    track_peak_memory.unit = "bytes"


def _classes(n_rows: int, n_features: int) -> tuple:
    return make_classification(
        n_rows, n_features, n_informative=10, n_redundant=0, n_classes=5, random_state=0
    )


class Linear(_Fitted):
    """LDA on each shape of data that takes a different path."""

    params = (list(SHAPES), [None, "auto"])
    param_names = ("shape", "shrinkage")

    def setup(self, shape: str, shrinkage: str | None) -> None:
        self.X, self.y = _classes(*SHAPES[shape])
        self.model = LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(self.X, self.y)


class Quadratic(_Fitted):
    """QDA on the same shapes."""

    params = (list(SHAPES),)
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        self.X, self.y = _classes(*SHAPES[shape])
        self.model = QuadraticDiscriminantAnalysis(reg_param=0.1).fit(self.X, self.y)
        self.model.predict(self.X[:1])


class Kernel(_Fitted):
    """Kernel discriminants, exact and approximate."""

    params = ([None, 500],)
    param_names = ("n_landmarks",)

    def setup(self, n_landmarks: int | None) -> None:
        self.X, self.y = _classes(4000, 50)
        self.model = KernelDiscriminantAnalysis(n_landmarks=n_landmarks, random_state=0)
        self.model.fit(self.X, self.y).predict(self.X[:1])


class Nystroem:
    """All 60,000 rows of Fashion-MNIST, on 2,000 landmarks."""

    number = repeat = rounds = 1
    timeout = 300

    def setup(self) -> None:
        self.data = Dataset("fashion_mnist")()
        self.model = KernelDiscriminantAnalysis(n_landmarks=2000, random_state=0)
        self.model.fit(self.data.X_train[:2500], self.data.y_train[:2500])

    def time_fit(self) -> None:
        self.model.fit(self.data.X_train, self.data.y_train)

    def track_peak_memory(self) -> int:
        return peak_bytes(self.time_fit)

    track_peak_memory.unit = "bytes"
