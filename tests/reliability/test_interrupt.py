"""Ctrl-C stops a long job within a second, and leaves the estimator usable."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.model_selection import KFold
from fastclf.svm import SVC
from tests.model_selection.tools import TOOLS
from tests.reliability.alarm import needs_alarm, seconds_to_stop
from tests.reliability.estimators import CASES, answers, assert_identical

pytestmark = needs_alarm

# Shapes of noise, and parameters, on which a fit and its answers would take many seconds.
LONG_JOBS = {
    "SVC": ((200_000, 50), {}),
    "SVC-wide": ((40_000, 800), {}),
    "SVR": ((200_000, 50), {}),
    "NuSVC": ((200_000, 50), {}),
    "NuSVR": ((200_000, 50), {}),
    "OneClassSVM": ((200_000, 50), {}),
    "LinearSVR": ((16_000, 2000), {"loss": "epsilon_insensitive", "C": 1e4, "tol": 1e-12}),
    "LinearSVC": ((16_000, 2000), {"loss": "hinge", "C": 1e4, "tol": 1e-12}),
    "KNeighborsClassifier": ((400_000, 40), {}),
    "NearestNeighbors": ((100_000, 320), {}),
    "KNeighborsRegressor": ((400_000, 40), {}),
    "KNeighborsTransformer": ((400_000, 40), {}),
    "RadiusNeighborsClassifier": ((400_000, 40), {"radius": 1.5}),
    "RadiusNeighborsRegressor": ((400_000, 40), {"radius": 1.5}),
    "RadiusNeighborsTransformer": ((400_000, 40), {"radius": 1.5}),
    "LocalOutlierFactor": ((400_000, 40), {}),
    "CondensedNearestNeighbor": ((400_000, 40), {}),
    "Perceptron": ((200_000, 50), {"max_iter": 2000}),
    "LogisticRegression": ((8000, 4000), {"C": 1e4, "tol": 1e-14}),
    "LogisticRegressionCV": ((8000, 4000), {"Cs": [1e3, 1e4], "tol": 1e-14}),
    "PCA": ((6400, 5000), {}),
    "LinearDiscriminantAnalysis": ((6400, 5000), {}),
    "QuadraticDiscriminantAnalysis": ((10_000, 3200), {}),
    "KernelDiscriminantAnalysis": ((6400, 5000), {}),
    "BaggingClassifier": ((50_000, 100), {"n_estimators": 1000}),
    "CalibratedClassifierCV": ((50_000, 100), {"cv": 1000}),
    "BaggingClassifier-table": ((400_000, 40), {}),
}


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).random(32_000_000)


@pytest.mark.parametrize("name", CASES)
def test_a_long_job_stops_and_the_estimator_fits_again(name, noise):
    case, ((n, d), parameters) = CASES[name], LONG_JOBS[name]
    expected = case.run()
    X, y = noise[: n * d].reshape(n, d), np.arange(n) % 3
    model = clone(case.estimator).set_params(**parameters)
    assert seconds_to_stop(lambda: answers(model.fit(X, y), X)) < 1

    X, y, queries = case.data()
    model.set_params(**{key: getattr(case.estimator, key) for key in parameters})
    assert_identical(answers(model.fit(X, y), queries), expected)


@pytest.mark.parametrize("name", ["SVC", "SVR", "KernelDiscriminantAnalysis"])
def test_a_long_prediction_stops(name, noise):
    model = CASES[name].fit(noise[: 2500 * 8].reshape(-1, 8), np.arange(2500) % 3)
    assert seconds_to_stop(lambda: model.predict(noise.reshape(-1, 8))) < 1


@pytest.mark.parametrize(("n_rows", "n_folds"), [(60_000, 3), (2000, 400)])
@pytest.mark.parametrize("name", TOOLS)
def test_a_validation_of_large_or_of_many_fits_stops(name, n_rows, n_folds, noise):
    X, y = noise[: n_rows * 30].reshape(n_rows, 30), np.arange(n_rows) % 2
    model, grid = make_pipeline(StandardScaler(), SVC(C=9)), {"svc__gamma": [0.03, 0.1, 0.3]}
    assert seconds_to_stop(lambda: TOOLS[name](model, grid, X, y, cv=KFold(n_folds))) < 1
