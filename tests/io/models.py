"""Small fitted models of every kind and layout, and what they answer.

The folder `saved` keeps one file of each, which every later release must open. After adding a
model, run ``python -m tests.io.models`` to write its file. Existing files are never rewritten.
"""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fastclf import io
from fastclf._tables.classifier import TableClassifier
from fastclf._tables.encoders import SparseEncoder, TableEncoder
from fastclf.calibration import CalibratedClassifierCV
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import (
    KernelDiscriminantAnalysis,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from fastclf.ensemble import BaggingClassifier
from fastclf.linear_model import LogisticRegression, LogisticRegressionCV, Perceptron
from fastclf.model_selection import TunedThresholdClassifierCV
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

SAVED = Path(__file__).parent / "saved"
METHODS = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")

# A formula, because a random generator's stream may change between releases.
Y = np.arange(18) % 3
X = np.sin(np.arange(72).reshape(18, 4) ** 2) + np.eye(3, 4)[Y]
QUERIES = np.cos(np.arange(12).reshape(3, 4) ** 2) + np.eye(3, 4)
WORDS = np.array(["b", "ä", "c"])[Y]

FORMS = {
    "dense": lambda rows: rows,
    "sparse": lambda rows: sparse.csr_array(rows * (rows > 0.7)),
    "frame": lambda rows: pd.DataFrame(rows, columns=list("wxyz")),
    "kernel": lambda rows: rows @ X.T,
    "distances": lambda rows: abs(rows[:, None] - X).sum(axis=2),
    "table": lambda rows: FORMS["frame"](FORMS["gaps"](rows)).assign(z=rows[:, 3] > 0),
    "gaps": lambda rows: np.where(rows < -0.5, np.nan, rows),
}


def _bag(member=None, **options):
    return BaggingClassifier(member, 3, random_state=0, **options)


#: For each name: the estimator, the form of its rows, and its targets.
RECIPES = {
    "svc": (SVC(probability=True, class_weight={"b": 2}, random_state=0), "frame", WORDS),
    "svc_sparse": (SVC(kernel="poly", degree=2), "sparse", Y),
    "svc_linear": (SVC(kernel="linear"), "dense", Y == 0),
    "svc_precomputed": (SVC(kernel="precomputed"), "kernel", Y),
    "linear_svr": (LinearSVR(), "dense", Y),
    "linear_svc": (LinearSVC(), "dense", WORDS),
    "svr": (SVR(), "dense", X[:, 0]),
    "nu_svc": (NuSVC(nu=0.4, probability=True, random_state=0), "dense", WORDS),
    "nu_svr": (NuSVR(), "sparse", X[:, 0]),
    "one_class": (OneClassSVM(nu=0.3), "frame", None),
    "one_class_linear": (OneClassSVM(kernel="linear"), "dense", None),
    "knn": (KNeighborsClassifier(3, weights="distance"), "frame", WORDS.astype(object)),
    "knn_sparse": (KNeighborsClassifier(3, metric="manhattan"), "sparse", Y),
    "knn_outputs": (KNeighborsClassifier(3), "dense", np.column_stack([Y, np.sort(Y)])),
    "knn_precomputed": (KNeighborsClassifier(3, metric="precomputed"), "distances", Y),
    "nearest": (NearestNeighbors(p=3, metric_params={"w": np.arange(4.0)}), "dense", None),
    "knn_regressor": (KNeighborsRegressor(3, weights="distance"), "dense", X[:, :2]),
    "radius": (RadiusNeighborsClassifier(0.9, outlier_label="most_frequent"), "frame", WORDS),
    "radius_regressor": (RadiusNeighborsRegressor(2), "sparse", X[:, 0]),
    "knn_graph": (KNeighborsTransformer(n_neighbors=2), "dense", None),
    "radius_graph": (RadiusNeighborsTransformer(radius=1.5), "dense", None),
    "outlier_factor": (LocalOutlierFactor(4, contamination=0.2, novelty=True), "dense", None),
    "condensed": (CondensedNearestNeighbor(random_state=0), "dense", Y),
    "lda": (LinearDiscriminantAnalysis(priors=[0.2, 0.3, 0.5], solver="eigen"), "dense", WORDS),
    "qda": (QuadraticDiscriminantAnalysis(reg_param=0.1, store_covariance=True), "dense", WORDS),
    "kda": (KernelDiscriminantAnalysis(n_landmarks=8, random_state=0), "dense", Y),
    "kda_sparse": (KernelDiscriminantAnalysis(), "sparse", Y == 0),
    "kda_precomputed": (KernelDiscriminantAnalysis(kernel="precomputed"), "kernel", Y),
    "logistic": (LogisticRegression(), "frame", WORDS),
    "logistic_cv": (LogisticRegressionCV(Cs=2, cv=2, use_legacy_attributes=True), "dense", WORDS),
    "logistic_cv_flat": (
        LogisticRegressionCV(Cs=2, l1_ratios=[0, 1], cv=2, use_legacy_attributes=False),
        "dense",
        Y == 0,
    ),
    "logistic_unpenalised": (LogisticRegression(C=np.inf), "dense", np.arange(18) % 2),
    "perceptron": (Perceptron(), "sparse", Y == 0),
    "perceptron_averaged": (Perceptron(average=True), "dense", Y),
    "pca": (PCA(2, whiten=True), "dense", None),
    "bagged_trees": (_bag(), "gaps", WORDS),
    "bagged_stumps": (_bag(DecisionTreeClassifier(max_depth=1), max_features=2), "sparse", Y),
    "bagged_svc": (_bag(SVC(), max_samples=3), "dense", Y),
    "bagged_knn": (_bag(KNeighborsClassifier(3)), "dense", WORDS),
    "bagged_knn_sparse": (_bag(KNeighborsClassifier(2)), "sparse", Y),
    "calibrated": (CalibratedClassifierCV(cv=2), "frame", WORDS),
    "calibrated_isotonic": (
        CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=3, ensemble=False),
        "dense",
        Y == 0,
    ),
    "calibrated_temperature": (
        CalibratedClassifierCV(KNeighborsClassifier(3), method="temperature", cv=2),
        "sparse",
        Y,
    ),
    "tuned_threshold": (
        TunedThresholdClassifierCV(
            LogisticRegression(), scoring="f1", thresholds=9, cv=3, store_cv_results=True
        ),
        "dense",
        Y % 2,
    ),
    "pipeline": (make_pipeline(StandardScaler(), PCA(3), "passthrough", SVC()), "frame", Y),
    "pipeline_sparse": (make_pipeline(MaxAbsScaler(), SVC()), "sparse", Y),
    "table": (
        TableClassifier(TableEncoder(list("wxy"), ["z"]), Perceptron(), positive=1, threshold=0.25),
        "table",
        Y % 2,
    ),
    "table_sparse": (TableClassifier(SparseEncoder(), LogisticRegression()), "sparse", WORDS),
}


@functools.cache
def fitted(name):
    estimator, form, y = RECIPES[name]
    return clone(estimator).fit(FORMS[form](X), y)


def queries(name):
    return FORMS[RECIPES[name][1]](QUERIES)


def answers(model, rows):
    """Call every method that the model has, and return the results as lists."""
    called = [method for method in METHODS if hasattr(model, method)]
    found = {method: getattr(model, method)(rows) for method in called}
    return {
        method: np.asarray(values.toarray() if sparse.issparse(values) else values).tolist()
        for method, values in found.items()
    }


if __name__ == "__main__":
    for new in (name for name in RECIPES if not (SAVED / f"{name}.fastclf").exists()):
        io.save(fitted(new), SAVED / f"{new}.fastclf")
        (SAVED / f"{new}.json").write_text(json.dumps(answers(fitted(new), queries(new))) + "\n")
