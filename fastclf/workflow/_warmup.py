"""Compile every loop, by using every estimator in each way that needs other machine code."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from fastclf import metrics
from fastclf._core.arrays import Array
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from fastclf.ensemble import BaggingClassifier
from fastclf.io._format.stored_tree import StoredTree
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.model_selection import GridSearchCV, LeavePOut, ShuffleSplit, cross_validate, evaluate
from fastclf.neighbors import (
    CondensedNearestNeighbor,
    KNeighborsClassifier,
    LocalOutlierFactor,
    NearestNeighbors,
)
from fastclf.svm import SVC, SVR, LinearSVC, NuSVC
from fastclf.workflow._notices import log

_OUTPUTS = ("predict", "predict_proba", "decision_function", "transform")
_DISTANCES = ("euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "hamming")


def _rows(n_rows: int, n_columns: int, n_classes: int = 3) -> tuple[Array, Array]:
    """Make overlapping classes that lie near a plane, as real rows often do."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = (rng.normal(size=(n_rows, 2)) + y[:, None]) @ rng.normal(size=(2, n_columns))
    return X + 0.1 * rng.normal(size=X.shape), y


def _forms(X: Array) -> Iterator[Any]:
    """Yield rows dense and sparse, and with an outlier that float32 cannot resolve them beside."""
    hard, thin = X.copy(), sparse.random(len(X), 5000, 0.002, "csr", random_state=0)
    hard[0] *= 1e9
    yield from (X, sparse.csr_matrix(X), thin, hard, sparse.csr_matrix(hard), 1e30 * thin)


def _use(models: list[Any], sizes: list[tuple[int, int, int]]) -> None:
    for model, size in itertools.product(models, sizes):
        X, y = _rows(*size)
        for rows in _forms(X):
            # Not every setting takes every form, and what is refused needs no code.
            with contextlib.suppress(ValueError, TypeError):
                fitted = clone(model).fit(rows, y)
                for name, some in itertools.product(_OUTPUTS, (rows[:1], rows)):
                    getattr(fitted, name, lambda _: None)(some)


def _svms() -> None:
    models = [
        SVC(probability=True, max_iter=2000),
        SVC(tol=1e-9, max_iter=2000),
        SVR(max_iter=2000),
        NuSVC(max_iter=2000),
    ]
    _use([*models, SVC(kernel="poly", max_iter=2000)], [(60, 4, 3), (1200, 200, 2)])
    _use([SVC(max_iter=2000)], [(1200, 4, 2)])  # In float32, with no cache.
    X, y = _rows(60, 4)
    SVC(kernel="precomputed").fit(X @ X.T, y).predict(X @ X.T)
    SVC(C=np.inf).fit(X + 100 * y[:, None], y)


def _neighbours() -> None:
    models = [KNeighborsClassifier(metric=name, p=3) for name in _DISTANCES]
    models += [KNeighborsClassifier(weights="distance"), CondensedNearestNeighbor()]
    _use(models, [(900, 4, 3)])
    _use([KNeighborsClassifier(k) for k in (3, 100)], [(2000, 300, 2)])
    X, y = _rows(4200, 200)
    KNeighborsClassifier().fit(X, y).predict(X[:1000])
    X, y = _rows(30_000, 16)
    KNeighborsClassifier(recall=0.9).fit(X, y).predict(X[:1000])
    NearestNeighbors(radius=0.1).fit(X[:2000]).radius_neighbors()
    LocalOutlierFactor().fit(X[:2000])
    given = np.abs(X[:16])
    for rows in (given, sparse.csr_matrix(given)):
        KNeighborsClassifier(metric="precomputed").fit(rows, y[:16]).predict(rows)


def _linear_models() -> None:
    models = [Perceptron(), Perceptron(average=True, penalty="elasticnet"), LogisticRegression()]
    models += [LogisticRegression(l1_ratio=0.5), LinearSVC(), LinearSVC("l1")]
    # A few steps reach all the code. With the outlier, converging would take minutes.
    models = [model.set_params(max_iter=4) for model in [*models, LinearSVC(loss="hinge")]]
    _use(models, [(60, 4, 2), (60, 4, 3), (300, 1200, 3)])


def _discriminants() -> None:
    models = [PCA(2), LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis("eigen", "auto")]
    models += [KernelDiscriminantAnalysis(), KernelDiscriminantAnalysis(n_landmarks=20)]
    _use([*models, QuadraticDiscriminantAnalysis(reg_param=0.1)], [(300, 4, 3), (60, 200, 2)])


def _validation() -> None:
    grids: list[tuple[Any, dict[str, Any]]] = [
        (KNeighborsClassifier(), {"n_neighbors": [1, 3], "weights": ["uniform", "distance"]}),
        (SVC(gamma=0.5), {"C": [1, 10]}),
        (LinearDiscriminantAnalysis(), {"rank": [None, 1]}),
        (QuadraticDiscriminantAnalysis(), {"reg_param": [0.1, 0.5]}),
        (KernelDiscriminantAnalysis(gamma=0.5), {"ridge": [0.1, 1]}),
        (LogisticRegression(), {"C": [1, 10]}),
    ]
    for (model, grid), n_classes in itertools.product(grids, (2, 3)):
        X, y = _rows(30, 4, n_classes)
        for rows in (X, sparse.csr_matrix(X)):
            with contextlib.suppress(ValueError, TypeError):
                GridSearchCV(model, grid, n_jobs=1).fit(rows, y)
                cross_validate(model, rows, y, scoring=["f1_macro", "balanced_accuracy"], n_jobs=1)
                part = ShuffleSplit(3, test_size=10, train_size=15, random_state=0)
                cross_validate(model, rows, y, cv=part, n_jobs=1)
                for p in (1, 2):
                    evaluate(model, rows, y, cv=LeavePOut(p), n_jobs=1)
                BaggingClassifier(model, oob_score=True, n_jobs=1).fit(rows, y).predict(rows)
    cross_validate(LinearDiscriminantAnalysis(), *_rows(30, 200), n_jobs=1)
    X, y = _rows(50, 4, 2)
    cross_validate(LinearDiscriminantAnalysis(), X, y, cv=LeavePOut(2), scoring="roc_auc", n_jobs=1)
    tree = BaggingClassifier(n_estimators=1).fit(X, y).estimators_[0]
    StoredTree.of(tree).predict_proba(X)


def _metrics() -> None:
    for n_rows, dtype in itertools.product((50, 200_000), (np.float64, np.float32)):
        X, y = _rows(n_rows, 2, 2)
        first, second = np.ascontiguousarray(X.T, dtype)
        for weights in (None, np.ones(n_rows)):
            metrics.classification_report(y, first > 0, sample_weight=weights)
            for score in (
                metrics.roc_auc_score,
                metrics.average_precision_score,
                metrics.roc_curve,
            ):
                score(y, first, sample_weight=weights)
        metrics.auc_interval(y, first)
        metrics.compare_auc(y, first, second)


def warmup() -> None:
    """Compile everything into the cache on disk, so that no later process waits for it.

    The code suits this kind of processor, and another kind compiles its own.
    """
    steps = {
        "support vector machines": _svms,
        "nearest neighbours": _neighbours,
        "linear models": _linear_models,
        "discriminants and PCA": _discriminants,
        "cross-validation and bagging": _validation,
        "metrics": _metrics,
    }
    for number, (name, step) in enumerate(steps.items(), start=1):
        log.info("compiling %s (%d of %d)", name, number, len(steps))
        with warnings.catch_warnings(action="ignore"):
            step()
