"""Settings of every estimator that both libraries have, and what to ask of them."""

import importlib

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.datasets import make_classification

import fastclf
from fastclf._interop import names

METHODS = [
    *("predict", "predict_proba", "decision_function", "score_samples", "transform"),
    *("kneighbors", "kneighbors_graph"),
]
#: For each class, the parameters to try. A search or such is tested with an estimator, elsewhere.
SETTINGS = {
    "svm.SVC": [
        {},
        {"kernel": "linear", "decision_function_shape": "ovo"},
        {"kernel": "poly", "coef0": 1, "break_ties": True, "class_weight": "balanced"},
    ],
    "svm.SVR": [{}, {"kernel": "linear"}],
    "svm.NuSVC": [{"nu": 0.4}],
    "svm.NuSVR": [{}],
    "svm.OneClassSVM": [{}, {"kernel": "poly"}],
    "svm.LinearSVC": [{}, {"fit_intercept": False}],
    "svm.LinearSVR": [
        {"max_iter": 10**5},
        {"loss": "squared_epsilon_insensitive", "fit_intercept": False},
    ],
    "linear_model.LogisticRegression": [{}, {"C": 0.1, "l1_ratio": 1, "solver": "saga"}],
    "linear_model.LogisticRegressionCV": [{"Cs": [0.01, 1], "cv": 3, "scoring": "neg_log_loss"}],
    "linear_model.Perceptron": [{}],
    "neighbors.NearestNeighbors": [{}, {"metric": "cosine"}],
    "neighbors.KNeighborsClassifier": [{}, {"weights": "distance", "p": 1}],
    "neighbors.RadiusNeighborsClassifier": [{"radius": 2, "outlier_label": "most_frequent"}],
    "neighbors.KNeighborsRegressor": [{}, {"weights": "distance"}],
    "neighbors.RadiusNeighborsRegressor": [{"radius": 6}],
    "neighbors.KNeighborsTransformer": [{}],
    "neighbors.RadiusNeighborsTransformer": [{"radius": 3}],
    "neighbors.LocalOutlierFactor": [{"novelty": True, "contamination": 0.1}],
    "decomposition.PCA": [{"n_components": 3}, {"n_components": 2, "whiten": True}],
    "discriminant_analysis.LinearDiscriminantAnalysis": [{}, {"solver": "lsqr", "shrinkage": 0.3}],
    "discriminant_analysis.QuadraticDiscriminantAnalysis": [
        {},
        {"reg_param": 0.2, "store_covariance": True},
    ],
    "ensemble.BaggingClassifier": [{"random_state": 0}, {"random_state": 0, "max_features": 3}],
}
CASES = [
    pytest.param(path, parameters, id=f"{path.partition('.')[2]}-{number}")
    for path, settings in SETTINGS.items()
    for number, parameters in enumerate(settings)
]


def import_skl2onnx():
    """Import it, or skip if it needs a class that the installed scikit-learn has removed."""
    try:
        return importlib.import_module("skl2onnx")
    except ImportError as error:
        if not str(error.name).startswith("sklearn"):
            raise
        pytest.skip(f"skl2onnx needs an earlier scikit-learn: {error}", allow_module_level=True)


def unpatched(function):
    fastclf.unpatch()
    try:
        return function()
    finally:
        fastclf.patch()


def reasons(calls):
    return {reason for made in calls.values() for reason in made if reason}


def shared_names():
    """List (package, name, scikit-learn's object) for all that both libraries have."""
    pairs = [(package, name) for package in names.packages() for name in names.own_names(package)]
    return [(*pair, found) for pair in pairs if (found := names.theirs(*pair))]


def make(library, path, parameters):
    package, name = path.split(".")
    return getattr(importlib.import_module(f"{library}.{package}"), name)(**parameters)


def rows(model, n_classes=3, form="dense"):
    """Return training rows, their targets, and other rows. The labels are text."""
    X, y = make_classification(
        130, 6, n_informative=4, n_redundant=0, n_classes=n_classes, random_state=0
    )
    y = X[:, 0] + y if is_regressor(model) else np.array(["no", "yes", "maybe"])[y]
    if form == "float32":
        X, y = X.astype(np.float32), y.astype(np.float32) if is_regressor(model) else y
    if form == "sparse":
        if not model.__sklearn_tags__().input_tags.sparse:
            pytest.skip("it takes no sparse rows")
        X = sparse.csr_array(X * (X > -0.5))
    return X[:100], y[:100], X[100:]


def _applies(model, method, X):
    if type(model).__name__ == "PCA" and method == "score_samples":
        return not (model.whiten or sparse.issparse(X))  # See the page of differences.
    return hasattr(model, method) and (method, getattr(model, "solver", "")) != (
        "transform",
        "lsqr",
    )


def answers(model, X):
    """Call every method that the model has. Return plain arrays, by name."""
    found = {}
    for method in (method for method in METHODS if _applies(model, method, X)):
        result = getattr(model, method)(X)
        for number, part in enumerate(result if isinstance(result, tuple) else [result]):
            found[method, number] = part.toarray() if sparse.issparse(part) else part
    return found


def assert_same_answers(actual, expected, atol=1e-9):
    assert actual.keys() ^ expected.keys() <= {("transform", 0)}  # Which "lsqr" lacks.
    assert expected
    for key in actual.keys() & expected.keys():
        if (values := expected[key]).dtype.kind == "f":
            np.testing.assert_allclose(actual[key], values, rtol=atol, atol=atol, err_msg=str(key))
        else:
            np.testing.assert_array_equal(actual[key], values, err_msg=str(key))
