"""Pipelines that end in kNN, against scikit-learn's plain loop of refits."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import model_selection as plain
from sklearn import preprocessing
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline

from fastclf import model_selection as fast
from fastclf.decomposition import PCA
from fastclf.neighbors import KNeighborsClassifier, KNeighborsRegressor
from fastclf.neighbors._cv import shortcut, splits
from tests.shortcuts import check_shortcut

seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=6, suppress_health_check=list(HealthCheck))
SCALERS = ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"]
KINDS = ["normal", "integers", "copies", "outlier", "flag", "offset", "float32"]
OUTPUTS = ("predict", "predict_proba")
SCALER_FIT = preprocessing.MinMaxScaler, "fit"


def table(seed, kind, n=40):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % 3)
    X = (rng.normal(size=(n, 4)) + y[:, None]) * [1, 10, 0.1, 1]
    if kind in ("integers", "float32"):
        X = X.round().astype(np.float32 if kind == "float32" else float)
    if kind == "copies":
        X = X[rng.integers(0, n // 2, n)]
    if kind == "outlier":
        X[rng.integers(n), 0] = 1e9
    if kind == "flag":  # Constant in the split that holds out this row.
        X[:, 0] = np.arange(n) == rng.integers(n)
    return X + 1e9 if kind == "offset" else X, y


def splitter(name, seed, n=40):
    rng = np.random.default_rng(seed)
    return {
        "one out": [*plain.LeaveOneOut().split(np.empty(n))],
        "folds": plain.KFold(5, shuffle=True, random_state=seed),
        "bootstrap": [(rng.integers(0, n, n), rng.integers(0, n, 9)) for _ in range(5)],
    }[name]


def pipeline(*steps):
    return Pipeline([*((f"step{i}", step) for i, step in enumerate(steps[:-1])), ("m", steps[-1])])


@pytest.fixture(params=["table", "narrow table", "scan", "search"])
def way(request, monkeypatch):
    """Leave the cost estimates only one choice."""
    name, scan = request.param, splits._Costs.scan
    if "table" in name:
        monkeypatch.setattr(splits._Costs, "scan", lambda *args: 1e6 * scan(*args))
    else:
        monkeypatch.setattr(splits, "_MAX_TABLE", 0)
    if name == "narrow table":
        monkeypatch.setattr(splits, "table_width", lambda k, _, __, most: min(k + 2, most))
    monkeypatch.setattr(splits, "_SETUP", -1e15 if name == "search" else 1e15)


@few
@given(
    seed=seeds,
    kind=st.sampled_from(KINDS),
    scaler=st.sampled_from(SCALERS),
    cv=st.sampled_from(["one out", "folds", "bootstrap"]),
    p=st.sampled_from([1, 2, 3, np.inf]),
    tie_break=st.sampled_from(["lowest", "nearest"]),
)
def test_a_scaler_and_a_vote_equal_the_refits(way, seed, kind, scaler, cv, p, tie_break):
    X, y = table(seed, kind)
    model = pipeline(
        getattr(preprocessing, scaler)(), KNeighborsClassifier(p=p, tie_break=tie_break)
    )
    grid = [{"m__n_neighbors": [1]}, {"m__n_neighbors": [4], "m__weights": ["uniform", "distance"]}]
    atol = 1e-4 if kind in ("offset", "float32") else 1e-9  # The refit's own rounding.
    check_shortcut(model, X, y, splitter(cv, seed), "update", grid=grid, outputs=OUTPUTS, atol=atol)


@few
@given(seed=seeds, kind=st.sampled_from(KINDS[:5]), scaled=st.booleans())
def test_the_regressor_equals_the_refits(way, seed, kind, scaled):
    X, y = table(seed, kind)
    model = pipeline(preprocessing.StandardScaler() if scaled else None, KNeighborsRegressor())
    grid = {"m__n_neighbors": [5, 2], "m__weights": ["uniform", "distance"]}
    check_shortcut(
        model, X, y + X[:, 1], splitter("folds", seed), "update", grid=grid, max_refits=0
    )


@few
@given(
    seed=seeds,
    kind=st.sampled_from(KINDS[:3]),
    step=st.sampled_from([PCA(2), SelectKBest(k=2), preprocessing.Normalizer()]),
    metric=st.sampled_from(["euclidean", "manhattan", "cosine", "hamming", "canberra"]),
)
@pytest.mark.filterwarnings("ignore:Features .* are constant", "ignore:invalid value")
def test_stacked_outputs_of_a_step_equal_the_refits(way, seed, kind, step, metric):
    X, y = table(seed, kind)
    model, grid = pipeline(step, KNeighborsClassifier(metric=metric)), {"m__n_neighbors": [2, 7]}
    check_shortcut(model, X, y, splitter("folds", seed), "update", grid=grid, outputs=OUTPUTS)


@pytest.mark.parametrize("kind", ["normal", "integers"])
@pytest.mark.parametrize("scaled", [False, True])
def test_permuted_labels_and_training_scores(way, kind, scaled):
    X, y = table(0, kind)
    model = pipeline(preprocessing.StandardScaler() if scaled else None, KNeighborsClassifier(3))
    found, expected = (
        tools.permutation_test_score(model, X, y, n_permutations=4) for tools in (fast, plain)
    )
    assert_allclose(found[1], expected[1])
    found, expected = (
        tools.validation_curve(model, X, y, param_name="m__n_neighbors", param_range=[1, 2, 9])
        for tools in (fast, plain)
    )
    assert found.method == "update"
    assert_allclose(found, expected)


@pytest.mark.parametrize("kind", ["normal", "copies", "outlier", "flag", "offset"])
@pytest.mark.parametrize("cv", [plain.LeaveOneOut(), 5])
def test_rows_without_ties_need_no_fit_of_the_scaler(kind, cv, monkeypatch):
    X, y = table(1, kind, 90)
    model = pipeline(preprocessing.StandardScaler(), KNeighborsClassifier(3))
    expected, fitted = plain.cross_val_score(model, X, y, cv=cv), []
    fit = preprocessing.StandardScaler.fit
    monkeypatch.setattr(preprocessing.StandardScaler, "fit", lambda *a: fitted.append(1) or fit(*a))
    assert_allclose(fast.cross_val_score(model, X, y, cv=cv), expected)
    # Beside a huge outlier, or among many copies, a row's own neighbours may all but tie.
    assert len(fitted) <= {"outlier": 1, "copies": 90 // 5}.get(kind, 0)


@pytest.mark.parametrize("kind", ["normal", "integers"])
def test_large_splits(kind):
    X, y = table(2, kind, 3300)
    model = pipeline(preprocessing.StandardScaler(), KNeighborsClassifier())
    check_shortcut(model, X, y, 3, "update", grid={"m__n_neighbors": [1, 6]}, max_refits=0)


def test_sparse_rows_behind_a_scaler():
    X, y = table(3, "integers")
    model = pipeline(preprocessing.MaxAbsScaler(), KNeighborsClassifier())
    check_shortcut(model, sparse.csr_array(X), y, 4, "update", grid={"m__n_neighbors": [1, 6]})


def test_a_weights_function_of_the_regressor():
    X, y = table(4, "normal")
    model = KNeighborsRegressor(weights=lambda d: np.exp(-d / d.mean()))
    check_shortcut(model, X, y * 1.0, 4, "update", max_refits=0)


def test_small_batches_change_nothing(monkeypatch):
    X, y = table(5, "integers")
    monkeypatch.setattr(shortcut, "_BATCH", 100)
    grid = {"n_neighbors": [1, 3, 4, 8], "weights": ["uniform", "distance"]}
    check_shortcut(KNeighborsClassifier(), X, y, 8, "update", grid=grid, outputs=OUTPUTS)


def test_a_grid_never_holds_every_candidates_probabilities(rng):
    X, y = rng.normal(size=(4000, 3)), np.arange(4000) % 400
    search = fast.GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": range(1, 31)}, scoring="neg_log_loss", refit=False
    )
    search.fit(X[:2000], y[:2000])
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert search.method_ == "update"
    assert peak < 30 * 4000 * 400 * 8 / 4


@pytest.mark.parametrize("whole_numbers", [False, True])
def test_wide_float32_rows_are_refitted_only_for_ties(whole_numbers):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 5, (40, 20)) if whole_numbers else rng.normal(size=(40, 20_000))
    X, y = X.astype(np.float32), np.arange(40) % 3
    model, cv = pipeline(preprocessing.MinMaxScaler(), KNeighborsClassifier(3)), plain.KFold(4)
    expected = plain.cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    with mock.patch.object(*SCALER_FIT, autospec=True, side_effect=getattr(*SCALER_FIT)) as fit:
        found = fast.cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    assert_allclose(found, expected)
    assert (fit.call_count > 0) == whole_numbers
