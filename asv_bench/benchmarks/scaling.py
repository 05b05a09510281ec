"""Time and peak memory of every estimator at a usual number of rows, and at ten times as many."""

from sklearn.datasets import make_classification

from benchmarks._racing.contestants import FASTCLF
from benchmarks._racing.measure import peak_bytes

N_QUERIES = 2000

# The exact kernel methods start lower, as their work grows with a power of the rows.
USUAL_ROWS = {
    "svm.SVC": 5000,
    "svm.SVR": 5000,
    "svm.LinearSVC": 50_000,
    "neighbors.KNeighborsClassifier": 50_000,
    "neighbors.NearestNeighbors": 50_000,
    "neighbors.CondensedNearestNeighbor": 10_000,
    "linear_model.Perceptron": 50_000,
    "linear_model.LogisticRegression": 50_000,
    "decomposition.PCA": 50_000,
    "discriminant_analysis.LinearDiscriminantAnalysis": 50_000,
    "discriminant_analysis.KernelDiscriminantAnalysis": 800,
    "ensemble.BaggingClassifier": 50_000,
}
PATHS = {path.partition(".")[2]: path for path in USUAL_ROWS}


class Rows:
    """A fit, and answers for a fixed number of queries, on 30 features and three classes."""

    params = (list(PATHS), [1, 10])
    param_names = ("estimator", "size")
    number = 1
    rounds = 1
    repeat = (2, 10, 3.0)

    def setup(self, estimator: str, size: int) -> None:
        n_rows = size * USUAL_ROWS[PATHS[estimator]] + N_QUERIES
        X, y = make_classification(n_rows, 30, n_informative=10, n_classes=3, random_state=0)
        self.X, self.y, self.queries = X[N_QUERIES:], y[N_QUERIES:], X[:N_QUERIES]
        self.model = FASTCLF.build(PATHS[estimator])
        if estimator == "BaggingClassifier":  # The default tree would measure scikit-learn.
            self.model.estimator = FASTCLF.build(PATHS["LinearDiscriminantAnalysis"])
        if "random_state" in self.model.get_params():
            self.model.random_state = 0

    def time_fit_and_answer(self, estimator: str, size: int) -> None:
        method = {"PCA": "transform", "NearestNeighbors": "kneighbors"}.get(estimator, "predict")
        getattr(self.model.fit(self.X, self.y), method)(self.queries)

    def track_peak_memory(self, estimator: str, size: int) -> int:
        return peak_bytes(lambda: self.time_fit_and_answer(estimator, size))

    track_peak_memory.unit = "bytes"
