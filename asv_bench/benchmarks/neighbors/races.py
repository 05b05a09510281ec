"""Races of the neighbour searches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks._racing.contestants import DROP_INS, FASTCLF, SKLEARN, Contestant, Entries, drop_in
from benchmarks._racing.data import Data, Dataset
from benchmarks._racing.suite import asv_suite
from benchmarks._racing.workload import Quality, Step, Target, Workload, accuracy

FAISS = Contestant("FAISS", "faiss", "float32")
PYKDTREE = Contestant("pykdtree", "pykdtree")
HNSWLIB = Contestant("hnswlib", "hnswlib", "float32")
IMBLEARN = Contestant("imbalanced-learn", "imblearn")

RECALL = 0.95
Lookup = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
Server = Callable[[np.ndarray], np.ndarray]


class Voter:
    """Makes a 5-NN classifier of a library that only searches."""

    def __init__(self, lookup: Lookup) -> None:
        self.lookup = lookup

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Voter":
        self.X, self.y = X, y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        n_classes = int(self.y.max()) + 1
        votes = self.y[self.lookup(self.X, X, 5)] + n_classes * np.arange(len(X))[:, None]
        return (
            np.bincount(votes.ravel(), minlength=n_classes * len(X)).reshape(len(X), -1).argmax(1)
        )


def _pykdtree(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
    return PYKDTREE.load("kdtree.KDTree")(X).query(Q, k)[1]


def _faiss_flat(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
    return FAISS.load("knn")(Q, X, k)[1]


# The peers' settings are about the cheapest that reach the recall, and tuning them is not timed.
def _faiss_ivf(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
    index = FAISS.load("index_factory")(X.shape[1], "IVF256,Flat")
    index.cp.max_points_per_centroid, index.nprobe = 40, 5
    index.train(X)
    index.add(X)
    return index.search(Q, k)[1]


def _hnswlib(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
    index = HNSWLIB.load("Index")("l2", X.shape[1])
    index.init_index(len(X), M=12, ef_construction=40)
    index.add_items(X)
    index.set_ef(24)
    return index.knn_query(Q, k)[0]


def _served_by_faiss(X: np.ndarray) -> Server:
    index = FAISS.load("index_factory")(X.shape[1], "IVF256,Flat")
    index.cp.max_points_per_centroid, index.nprobe = 40, 4
    index.train(unit := X / np.linalg.norm(X, axis=1, keepdims=True))
    index.add(unit)
    return lambda query: index.search(query / np.linalg.norm(query), 10)[1]


def _served_by_fastclf(X: np.ndarray) -> Server:
    settings = {"n_neighbors": 10, "metric": "cosine", "recall": RECALL, "random_state": 0}
    model = FASTCLF.build("neighbors.NearestNeighbors", **settings).fit(X)
    return lambda query: model.kneighbors(query, return_distance=False)


def _estimator(contestant: Contestant, **params: Any) -> Lookup:
    def lookup(X: np.ndarray, Q: np.ndarray, k: int) -> np.ndarray:
        model = contestant.build("neighbors.NearestNeighbors", n_neighbors=k, **params)
        return model.fit(X).kneighbors(Q, return_distance=False)

    return lookup


def _bagged(contestant: Contestant) -> Any:
    member = contestant.load("neighbors.KNeighborsClassifier")(5)
    owner = FASTCLF if contestant == FASTCLF else SKLEARN  # oneDAL has no bagging of its own.
    return owner.build(
        "ensemble.BaggingClassifier", estimator=member, n_estimators=50, random_state=0
    )


def classify(model: Any, data: Data) -> np.ndarray:
    """Fit, and label the test rows."""
    return model.fit(data.X_train, data.y_train).predict(data.X_test)


def regress(model: Any, data: Data) -> np.ndarray:
    """Fit, and predict the test rows' classes as if they were numbers."""
    return model.fit(data.X_train, data.y_train.astype(float)).predict(data.X_test)


def transform(model: Any, data: Data) -> Any:
    """Fit, and return the test rows' graph."""
    return model.fit(data.X_train).transform(data.X_test)


def graph(function: Any, data: Data) -> Any:
    """Join the training rows to each other."""
    return function(data.X_train)


def score(model: Any, data: Data) -> np.ndarray:
    """Fit, and score the test rows as novelties."""
    return model.fit(data.X_train).score_samples(data.X_test)


def search(lookup: Lookup, data: Data) -> np.ndarray:
    """Build an index, and find 10 neighbours of each test row."""
    return lookup(data.X_train, data.X_test, 10)


def build(builder: Callable[[np.ndarray], Server], data: Data) -> Server:
    """Index the training rows."""
    return builder(data.X_train)


def serve(server: Server, data: Data) -> np.ndarray:
    """Find 10 neighbours of each test row, one row to a call."""
    return np.vstack([server(query) for query in data.X_test[:, None]])


def condense(sampler: Any, data: Data) -> tuple:
    """Return the kept rows and their labels."""
    return sampler.fit_resample(data.X_train, data.y_train)


def _recall(metric: str) -> Quality:
    def measure(found: np.ndarray, data: Data) -> float:
        true = _estimator(SKLEARN, metric=metric)(data.X_train, data.X_test[:2000], 10)
        return (found[:2000, :, None] == true[:, None, :]).any(axis=1).mean()

    return Quality("recall", measure, lambda value, _: value >= RECALL - 0.01)


def _kept_accuracy(kept: tuple, data: Data) -> float:
    return np.mean(kept[1][_estimator(SKLEARN)(kept[0], data.X_test, 1)[:, 0]] == data.y_test)


def _exact(name: str, target: Target, trees: bool = True) -> Workload:
    entries = drop_in("neighbors.KNeighborsClassifier") | {FAISS: lambda _: Voter(_faiss_flat)}
    if trees:
        entries[PYKDTREE] = lambda _: Voter(_pykdtree)
    return Workload(
        f"knn-{name}", Dataset(name), entries, [Step(classify, target)], accuracy(0.005)
    )


def _close(name: str, measure: Callable[[Any, Data], float], within: float) -> Quality:
    return Quality(name, measure, lambda value, peer: abs(value - peer) <= within * abs(peer))


# Libraries break ties in distance differently, and letter has many.
_ERROR = _close("mean error", lambda found, data: np.nanmean(abs(found - data.y_test)), 0.02)
_EDGES = _close("mean edge", lambda found, _: found.data.mean(), 1e-4)
# The median, since copies make some factors huge, and rounding decides how huge.
_FACTOR = _close("median factor", lambda found, _: -np.median(found), 1e-3)
_RADIUS = 1.5
_SAME = (FASTCLF, SKLEARN)  # oneDAL has only the k-NN models and the outlier factor.


def _family(
    name: str, entries: Entries, call: Any, quality: Quality, data: Dataset | None = None
) -> Workload:
    data = data or Dataset("letter")
    return Workload(f"{name}-{data.name}", data, entries, [Step(call, Target(10, 2))], quality)


def _graph_function(name: str, size: float) -> Entries:
    def entry(contestant: Contestant) -> Any:
        function = contestant.load(f"neighbors.{name}")
        return lambda X: function(X, size, mode="distance", n_jobs=-1)

    return dict.fromkeys(_SAME, entry)


_FAMILY = [
    _family("knn-regressor", drop_in("neighbors.KNeighborsRegressor"), regress, _ERROR),
    _family(
        "radius",
        drop_in(
            "neighbors.RadiusNeighborsClassifier",
            _SAME,
            radius=_RADIUS,
            outlier_label="most_frequent",
        ),
        classify,
        accuracy(),
    ),
    _family(
        "radius-regressor",
        drop_in("neighbors.RadiusNeighborsRegressor", _SAME, radius=_RADIUS),
        regress,
        _ERROR,
    ),
    _family(
        "knn-transformer", drop_in("neighbors.KNeighborsTransformer", _SAME), transform, _EDGES
    ),
    _family("knn-rows", _graph_function("kneighbors_graph", 10), graph, _EDGES),
    _family("radius-rows", _graph_function("radius_neighbors_graph", _RADIUS), graph, _EDGES),
    *(
        _family("lof", drop_in("neighbors.LocalOutlierFactor", novelty=True), score, _FACTOR, data)
        for data in (Dataset("nsl_kdd"), Dataset("covtype", 200_000))
    ),
]

WORKLOADS = [
    *_FAMILY,
    _exact("letter", Target(6, 1.5)),
    _exact("shuttle", Target(20, 1.5)),
    _exact("covtype", Target(20, 2)),
    _exact("fashion_mnist", Target(7, 3), trees=False),
    Workload(
        name="approximate-fashion_mnist",
        data=Dataset("fashion_mnist"),
        entries={
            FASTCLF: lambda contestant: _estimator(contestant, recall=RECALL, random_state=0),
            SKLEARN: _estimator,
            FAISS: lambda _: _faiss_ivf,
            HNSWLIB: lambda _: _hnswlib,
        },
        steps=[Step(search, Target(12, 3))],
        quality=_recall("euclidean"),
    ),
    Workload(
        name="one-query-fashion_mnist",
        data=Dataset("fashion_mnist", n_test=1000),
        entries={FASTCLF: lambda _: _served_by_fastclf, FAISS: lambda _: _served_by_faiss},
        steps=[Step(build), Step(serve, Target(None, 1))],
        quality=_recall("cosine"),
    ),
    Workload(
        name="cnn-spambase",
        data=Dataset("spambase"),
        entries=drop_in("neighbors.CondensedNearestNeighbor", (FASTCLF,), random_state=0)
        | drop_in("under_sampling.CondensedNearestNeighbour", (IMBLEARN,), random_state=0),
        steps=[Step(condense, Target(None, 200))],
        # The peer keeps all of the smaller class, so the subsets differ by design.
        quality=Quality("1-NN accuracy", _kept_accuracy, lambda value, peer: value >= peer - 0.005),
    ),
    Workload(
        name="bagged-knn-letter",
        data=Dataset("letter"),
        entries=dict.fromkeys(DROP_INS, _bagged),
        steps=[Step(classify, Target(30, 30))],
        quality=accuracy(0.005),
    ),
]

Races = asv_suite(WORKLOADS)
