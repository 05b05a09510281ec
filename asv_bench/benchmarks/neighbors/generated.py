"""Time and peak memory of the neighbour searches on generated data, so they run anywhere."""

import pickle

import numpy as np
from scipy import sparse

from benchmarks._racing.measure import peak_bytes
from fastclf.neighbors import CondensedNearestNeighbor, KNeighborsClassifier, NearestNeighbors


def _rows(n_rows: int, n_features: int, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return training rows and 2,000 queries, in clusters near a subspace."""
    rng, n = np.random.default_rng(0), n_rows + 2000
    latent = rng.normal(size=(n, rank)) + rng.normal(size=(100, rank))[rng.integers(0, 100, n)]
    rows = latent @ rng.normal(size=(rank, n_features)) + 0.1 * rng.normal(size=(n, n_features))
    return rows[:n_rows], rows[n_rows:]


class Paths:
    """Exact kNN on each shape of data that takes a different path."""

    params = (["direct", "boxes", "projection", "scan", "one pass", "sparse", "float64"],)
    param_names = ("path",)

    def setup(self, path: str) -> None:
        shape = {"boxes": (8, 4), "projection": (400, 20), "float64": (8, 4)}.get(path, (400, 400))
        self.X, self.Q = _rows(20_000, *shape)
        if path == "direct":
            self.X, self.Q = _rows(200, 2000, 400)
        if path == "one pass":
            self.Q = self.Q[:50]
        if path == "sparse":
            self.X, self.Q = (sparse.csr_array(rows * (rows > 50)) for rows in (self.X, self.Q))
        if path == "float64":
            self.X[::3] += 1e9
            self.Q[::3] += 1e9
        self.y, self.model = np.arange(self.X.shape[0]) % 3, KNeighborsClassifier()
        self.time_fit_and_predict(path)

    def time_fit_and_predict(self, path: str) -> None:
        self.model.fit(self.X, self.y).predict(self.Q)

    def time_predict_one_row(self, path: str) -> None:
        self.model.predict(self.Q[:1])

    def track_peak_memory(self, path: str) -> int:
        return peak_bytes(lambda: self.time_fit_and_predict(path))

    track_peak_memory.unit = "bytes"


class Counts:
    """Few neighbours and many, on each side of the range that takes a shortlist."""

    params = ([1, 2, 3, 20, 300, 301, 1000],)
    param_names = ("k",)

    def setup(self, k: int) -> None:
        X, self.Q = _rows(20_000, 32, 8)
        self.model = NearestNeighbors(n_neighbors=k).fit(X)
        self.time_query(k)

    def time_query(self, k: int) -> None:
        self.model.kneighbors(self.Q)


class Radius:
    """Neighbourhoods of a few rows, and of thousands."""

    params = ([0.02, 1.5],)
    param_names = ("radius",)

    def setup(self, radius: float) -> None:
        self.X = np.random.default_rng(0).normal(size=(50_000, 2))
        self.time_fit_and_query(radius)

    def time_fit_and_query(self, radius: float) -> None:
        NearestNeighbors(radius=radius).fit(self.X).radius_neighbors(self.X[:1000])

    def track_peak_memory(self, radius: float) -> int:
        return peak_bytes(lambda: self.time_fit_and_query(radius))

    track_peak_memory.unit = "bytes"


class Metrics:
    """Each compiled metric."""

    norms = ("euclidean", "manhattan", "chebyshev", "minkowski", "hamming")
    params = ([*norms, "cosine", "correlation", "canberra", "braycurtis", "jaccard"],)
    param_names = ("metric",)

    def setup(self, metric: str) -> None:
        self.X, self.Q = (rows.round() for rows in _rows(20_000, 32, 8))
        self.time_fit_and_query(metric)

    def time_fit_and_query(self, metric: str) -> None:
        NearestNeighbors(metric=metric, p=2.5).fit(self.X).kneighbors(self.Q)


class Approximate:
    """Ten times the rows should cost far less than ten times as much for each query."""

    params = ([100_000, 1_000_000],)
    param_names = ("n_rows",)

    def setup(self, n_rows: int) -> None:
        self.X, self.Q = _rows(n_rows, 64, 16)
        self.model = NearestNeighbors(n_neighbors=10, recall=0.95, random_state=0).fit(self.X)
        self.time_query(n_rows)

    def time_build(self, n_rows: int) -> None:
        self.model.fit(self.X)

    def time_query(self, n_rows: int) -> None:
        self.model.kneighbors(self.Q)

    def track_recall(self, n_rows: int) -> float:
        true = NearestNeighbors().fit(self.X).kneighbors(self.Q, 10)[1]
        return float((self.model.kneighbors(self.Q)[1][:, :, None] == true[:, None]).any(1).mean())

    track_recall.unit = "share"


class Serving:
    """A store of float32 embeddings that is loaded, asked one query at a time, and added to."""

    params = ([1.0, 0.95],)
    param_names = ("recall",)

    def setup(self, recall: float) -> None:
        self.X, self.Q = (rows.astype(np.float32) for rows in _rows(100_000, 384, 32))
        self.model = NearestNeighbors(metric="cosine", recall=recall, random_state=0).fit(self.X)
        self.saved = pickle.dumps(self.model)
        self.model.kneighbors(self.Q[:200])
        self.time_one_query(recall)

    def time_one_query(self, recall: float) -> None:
        self.model.kneighbors(self.Q[:1])

    def time_load_and_first_query(self, recall: float) -> None:
        pickle.loads(self.saved).kneighbors(self.Q[:1], 37)

    def time_add_100_rows_and_query(self, recall: float) -> None:
        self.model.partial_fit(self.Q[:100]).kneighbors(self.Q[:1])

    def track_memory_over_input(self, recall: float) -> float:
        return peak_bytes(lambda: self.model.fit(self.X).kneighbors(self.Q[:200])) / self.X.nbytes

    track_memory_over_input.unit = "ratio"


class Condensing:
    """Hart's rule on two classes that meet in a plane."""

    def setup(self) -> None:
        self.X, _ = _rows(50_000, 16, 8)
        self.time_fit()

    def time_fit(self) -> None:
        CondensedNearestNeighbor(random_state=0).fit(self.X, self.X[:, 0] > 0)
