"""Time and peak memory of the linear models on generated data, so they run anywhere."""

from functools import partial

from scipy import sparse
from sklearn.datasets import make_classification

from benchmarks._racing.measure import peak_bytes
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.svm import LinearSVC

MODELS = {
    "logistic": LogisticRegression,
    "logistic-l1": partial(LogisticRegression, l1_ratio=1, C=0.1),
    "squared-hinge": LinearSVC,
    "hinge": partial(LinearSVC, loss="hinge"),
    "perceptron": Perceptron,
}
#: Rows, features and classes.
SHAPES = {
    "tiny": (150, 12, 3),
    "tall": (100_000, 20, 2),
    "multiclass": (20_000, 20, 10),
    "sparse": (3000, 3000, 2),
}


class Linear:
    """Each model on each shape of data that takes a different path."""

    params = (list(MODELS), list(SHAPES))
    param_names = ("model", "shape")

    def setup(self, model: str, shape: str) -> None:
        n, d, k = SHAPES[shape]
        X, self.y = make_classification(n, d, n_informative=8, n_classes=k, random_state=0)
        self.X = sparse.csr_array(X * (X > 2)) if shape == "sparse" else X
        self.model = MODELS[model]().fit(self.X, self.y)

    def time_fit(self, model: str, shape: str) -> None:
        self.model.fit(self.X, self.y)

    def time_predict_one_row(self, model: str, shape: str) -> None:
        self.model.predict(self.X[:1])

    def track_peak_memory(self, model: str, shape: str) -> int:
        return peak_bytes(partial(self.time_fit, model, shape))

    track_peak_memory.unit = "bytes"
