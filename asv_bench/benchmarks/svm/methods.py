"""Each optional method of the SVMs, on and off, on data of the shape that it is for."""

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs, make_classification

from benchmarks._switch import Switch, switch_suite
from fastclf.svm import SVC, LinearSVC


def _fit(model: Any, n: int, d: int) -> Any:
    return lambda: partial(model.fit, *make_classification(n, d, random_state=0))


def _predict() -> Any:
    X, y = make_classification(3000, 50, random_state=0)
    return partial(SVC().fit(X, y).predict, X)


def _chessboard(C: float, n: int = 30_000) -> Any:
    rng = np.random.default_rng(0)
    X, flipped = rng.random((n, 3)), rng.random(n) < 0.03
    return partial(SVC(C=C, gamma=150).fit, X, ((6 * X).astype(int).sum(axis=1) + flipped) % 2)


def _clusters() -> tuple[np.ndarray, np.ndarray]:
    X = make_blobs(20_000, 12, centers=40, center_box=(-8, 8), random_state=0)[0]
    return X, np.sin(2 * X[:, 0]) > np.cos(X[:, 1] * X[:, 2] / 4)


def _fit_clusters() -> Any:
    return partial(SVC(C=10, gamma=0.3).fit, *_clusters())


def _predict_clusters() -> Any:
    return partial(_fit_clusters()().predict, _clusters()[0])


def _nothing(*_: Any) -> None:
    pass


_small = partial(Switch, "svm._linear.solver._SMALL_VALUES", 0)
_descent = partial(Switch, "svm._linear.solver._dual_passes", lambda *_: (0, 0))
_cache = partial(Switch, "svm._smo.solver._READING", math.inf)
_float32 = partial(Switch, "svm._smo.solver._WORTH_FLOAT32", math.inf)
_hinge = LinearSVC(loss="hinge")

SWITCHES = {
    "small-newton-tiny": _small(_fit(LinearSVC(), 150, 4)),
    "small-newton-tiny-hinge": _small(_fit(_hinge, 150, 4)),
    "small-newton-at-limit": _small(_fit(LinearSVC(), 4000, 120)),
    "small-newton-at-limit-hinge": _small(_fit(_hinge, 4000, 120)),
    "coordinate-descent": _descent(_fit(LinearSVC(), 500, 3000)),
    "coordinate-descent-hinge": _descent(_fit(_hinge, 500, 3000)),
    "coordinate-descent-narrow-hinge": _descent(_fit(_hinge, 100, 300)),
    "kernel-cache-at-limit": _cache(_fit(SVC(C=10), 4000, 190)),
    "kernel-cache-wide": _cache(_fit(SVC(C=10), 3000, 800)),
    "float32-at-limit": _float32(_fit(SVC(), 750, 20)),
    "float32": _float32(_fit(SVC(), 5000, 50)),
    "float32-votes": Switch("svm._predict.decision_function._WORTH_FLOAT32", math.inf, _predict),
    "large-working-sets": Switch(
        "svm._smo.dual_problem.LARGEST_BLOCK", 512, partial(_chessboard, 10, 100_000)
    ),
    "boxes": Switch("svm._smo.solver.find_locality", _nothing, partial(_chessboard, 1)),
    "neighbourhoods": Switch("svm._smo.solver.solve_regions", _nothing, partial(_chessboard, 100)),
    "clusters": Switch("_pairwise.space.find_clusters", _nothing, _fit_clusters),
    "regions": Switch("svm._smo.solver.solve_regions", _nothing, _fit_clusters),
    "nearby-vectors": Switch(
        "svm._predict.decision_function._LOCAL_QUERIES", math.inf, _predict_clusters
    ),
}

Methods = switch_suite(SWITCHES)
