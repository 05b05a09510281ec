import runpy
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import NotFittedError

import fastclf.distributed
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.distributed import fit, predict
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, LinearSVC
from tests.distributed.chunked import chunk, make_rows

pytestmark = pytest.mark.usefixtures("local")

X, y = make_rows()
CLASSIFIERS = [LinearDiscriminantAnalysis(), LogisticRegression(), LinearSVC(), SVC()]


@pytest.mark.parametrize("estimator", [Perceptron(), linear_model.LogisticRegression()])
def test_other_estimators_get_the_list(estimator):
    with pytest.raises(TypeError, match=r"KNeighborsClassifier, Linear.*, PCA, Q.*, SVC, SVR"):
        fit(estimator, chunk(X), chunk(y))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearDiscriminantAnalysis(shrinkage="auto"), "shrinkage"),
        (LinearSVC(loss="hinge"), "squared_hinge"),
        (SVC(probability=True), "probability=True"),
        (SVC(kernel="precomputed"), "built-in kernel"),
        (SVC(C=-1), "'C' parameter"),
        (KNeighborsClassifier(metric="precomputed"), "precomputed"),
        (PCA(5), "n_features=4"),
    ],
)
def test_settings_that_cannot_work_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        fit(estimator, chunk(X), chunk(y))


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_bad_rows(estimator):
    spoiled = X.copy()
    spoiled[160, 1] = np.nan
    for rows, labels, message in [
        (chunk(spoiled), y, "In chunk 2: Input X contains NaN"),
        (chunk(X), chunk(y + 0 * spoiled[:, 1]), "In chunk 2: Input y contains NaN"),
        (chunk(X), y[1:], "inconsistent numbers of samples: 600 and 599"),
        (chunk(X), None, "needs y"),
        (chunk(X), np.zeros(600, int), "more than one class"),
        (chunk(X), X[:, 0], "Unknown label type"),
        (chunk(X), X[:, :2], "one column"),
        (chunk(X[:0], (0,)), y[:0], "no rows"),
        (chunk(X), chunk(y, load=lambda b, i: b.astype(str) if i else b), "mixes int and str"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(estimator, rows, labels)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(l1_ratio=1), LinearSVC(penalty="l1"), PCA(2)]
)
def test_too_many_features_for_a_square_matrix(estimator):
    with pytest.raises(ValueError, match="takes up to 4,096"):
        fit(estimator, chunk(sparse.eye(600, 100_000, format="csr")), y)


@pytest.mark.parametrize("value", ["text", pd.Timestamp("2020-01-01")])
def test_columns_that_are_not_numbers_are_named(value):
    table = dd.from_pandas(pd.DataFrame(X, columns=list("wxyz")).assign(extra=value), npartitions=2)
    with pytest.raises(ValueError, match=r"not numbers: \['extra'\]"):
        fit(PCA(), table)


def test_bad_weights():
    with pytest.raises(ValueError, match="does not take sample_weight"):
        fit(PCA(), chunk(X), sample_weight=np.ones(600))
    with pytest.raises(ValueError, match="negative"):
        fit(SVC(), chunk(X), y, sample_weight=-np.ones(600))
    with pytest.raises(ValueError, match="Every sample weight is zero"):
        fit(SVC(), chunk(X), y, sample_weight=np.zeros(600))


def test_bad_predictions():
    model = PCA().fit(X)
    with pytest.raises(TypeError, match="must be a Dask array or DataFrame"):
        predict(model, X, method="transform")
    with pytest.raises(ValueError, match=r"PCA has no predict.*transform"):
        predict(model, chunk(X))
    with pytest.raises(ValueError, match="X has 2 features"):
        predict(model, chunk(X[:, :2]), method="transform")
    with pytest.raises(NotFittedError):
        predict(SVC(), chunk(X))
    with pytest.raises(ValueError, match="one output"):
        predict(KNeighborsClassifier().fit(X, np.c_[y, y]), chunk(X), method="predict_proba")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"fastclf\[dask\]"):
        runpy.run_path(fastclf.distributed.__file__)
