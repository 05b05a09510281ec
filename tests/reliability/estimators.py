"""Every estimator, with data that is large enough for threads and for float32."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_regressor

from fastclf.calibration import CalibratedClassifierCV
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from fastclf.ensemble import BaggingClassifier
from fastclf.linear_model import LogisticRegression, LogisticRegressionCV, Perceptron
from fastclf.neighbors import (
    CondensedNearestNeighbor,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    RadiusNeighborsTransformer,
)
from fastclf.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

N_QUERIES = 601
METHODS = ["predict", "decision_function", "predict_proba", "transform"]
ROUNDING = 1e-9


@functools.cache
def _rows(n_rows, n_features):
    """Draw three overlapping classes of small whole numbers, which every dtype holds exactly."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows + N_QUERIES)
    causes = rng.normal(size=(len(y), 8)) + 3 * np.eye(8)[y]
    X = causes @ rng.normal(size=(8, n_features)) + rng.normal(size=(len(y), n_features))
    return np.clip(np.rint(16 + X), 0, 32), y


class Case(NamedTuple):
    estimator: Any
    #: How far two correct fits may differ, as a share of the largest output.
    slack: float = ROUNDING
    shape: tuple[int, int] = (5003, 21)

    def data(self):
        """Return new copies of the training rows, their targets, and the queries."""
        X, y = _rows(*self.shape)
        y = y[N_QUERIES:].astype(float if is_regressor(self.estimator) else int)
        return X[N_QUERIES:].copy(), y, X[:N_QUERIES].copy()

    def fit(self, X, y, **parameters):
        return clone(self.estimator).set_params(**parameters).fit(X, y)

    def run(self):
        X, y, queries = self.data()
        return answers(self.fit(X, y), queries)


# A suffix marks a second case of an estimator, which takes another path.
CASES = {
    "SVC": Case(SVC(), 5e-3, (3001, 21)),
    "SVC-wide": Case(SVC(), 5e-3, (1501, 203)),
    "SVR": Case(SVR(), 5e-3, (1501, 21)),
    "NuSVC": Case(NuSVC(), 5e-3, (1501, 21)),
    "NuSVR": Case(NuSVR(), 5e-3, (1501, 21)),
    "OneClassSVM": Case(OneClassSVM(), 5e-3, (1501, 21)),
    "LinearSVC": Case(LinearSVC(tol=1e-8), 1e-5),
    "LinearSVR": Case(LinearSVR(loss="squared_epsilon_insensitive", tol=1e-8), 1e-5, (1501, 131)),
    "KNeighborsClassifier": Case(KNeighborsClassifier(weights="distance")),
    "NearestNeighbors": Case(NearestNeighbors(), shape=(4201, 203)),
    "KNeighborsRegressor": Case(KNeighborsRegressor(), shape=(1501, 21)),
    "KNeighborsTransformer": Case(KNeighborsTransformer(mode="connectivity"), shape=(1501, 21)),
    "RadiusNeighborsClassifier": Case(
        RadiusNeighborsClassifier(16, weights="distance", outlier_label=0), shape=(1501, 21)
    ),
    "RadiusNeighborsRegressor": Case(RadiusNeighborsRegressor(30), shape=(1501, 21)),
    "RadiusNeighborsTransformer": Case(
        RadiusNeighborsTransformer(mode="connectivity", radius=16), shape=(1501, 21)
    ),
    "LocalOutlierFactor": Case(LocalOutlierFactor(novelty=True), shape=(1501, 21)),
    "CondensedNearestNeighbor": Case(CondensedNearestNeighbor(random_state=0)),
    "Perceptron": Case(Perceptron(max_iter=5, tol=None)),
    "LogisticRegression": Case(LogisticRegression(tol=1e-8), 1e-5),
    "LogisticRegressionCV": Case(
        LogisticRegressionCV(Cs=[1e-4, 1], cv=3, tol=1e-8), 1e-5, (1501, 21)
    ),
    "PCA": Case(PCA(5)),
    "LinearDiscriminantAnalysis": Case(LinearDiscriminantAnalysis()),
    "QuadraticDiscriminantAnalysis": Case(QuadraticDiscriminantAnalysis(tol=0), shape=(5003, 67)),
    "KernelDiscriminantAnalysis": Case(KernelDiscriminantAnalysis(), shape=(701, 21)),
    "BaggingClassifier": Case(
        BaggingClassifier(LinearDiscriminantAnalysis(), 20, max_features=0.8, random_state=0)
    ),
    "CalibratedClassifierCV": Case(
        CalibratedClassifierCV(LinearDiscriminantAnalysis(), cv=2), 1e-7
    ),
    "BaggingClassifier-table": Case(BaggingClassifier(KNeighborsClassifier(), 5, random_state=0)),
}


def answers(model, queries):
    """Return all that a model has to say about some rows, by method."""
    found = {name: getattr(model, name)(queries) for name in METHODS if hasattr(model, name)}
    if sparse.issparse(found.get("transform")):
        found["transform"] = found["transform"].toarray()
    if hasattr(model, "kneighbors"):
        found["distances"], found["neighbours"] = model.kneighbors(queries)
    return found


def run_all(names=CASES):
    return {name: CASES[name].run() for name in names}


def assert_identical(found, expected):
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        assert_array_equal(found[method], values, err_msg=method)


def assert_agree(found, expected, slack=ROUNDING):
    """Compare numbers to within the slack, which may also move that share of the labels."""
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        if values.dtype.kind == "f":
            limit = slack * abs(values).max()
            assert_allclose(found[method], values, rtol=0, atol=limit, err_msg=method)
        else:
            assert np.mean(found[method] != values) <= slack, method
