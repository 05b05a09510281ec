import numpy as np
import pytest
import sklearn.model_selection as plain
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from fastclf._linear.cv import shortcut
from fastclf.decomposition import PCA
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import (
    GridSearchCV,
    cross_val_predict,
    cross_val_score,
    evaluate,
    permutation_test_score,
)
from fastclf.svm import LinearSVC
from tests.linear_model.reference import like_liblinear, noisy

LOO = plain.LeaveOneOut()


def assert_same(model, X, y, cv=LOO, method="predict_proba", atol=1e-6, **params):
    ours, theirs = (
        predict(model, X, y, cv=cv, method=method, params=params)
        for predict in (cross_val_predict, plain.cross_val_predict)
    )
    assert_allclose(ours, theirs, atol=atol)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    k=st.integers(2, 4),
    C=st.sampled_from([0.01, 1, 100]),
    fit_intercept=st.booleans(),
    class_weight=st.sampled_from([None, {0: 3}]),
    rounded=st.booleans(),
)
def test_leave_one_out_equals_the_refits(form, seed, k, C, fit_intercept, class_weight, rounded):
    X, y = noisy(30, 3, k, seed, density=0.7)
    X, y[k : 2 * k] = form(X.round() if rounded else X), range(k)
    weights = np.random.default_rng(seed).integers(0, 3, 30) + (np.arange(30) < 2 * k)
    model = LogisticRegression(
        C=C, fit_intercept=fit_intercept, class_weight=class_weight, tol=1e-10
    )
    assert_same(model, X, y, method="decision_function", atol=1e-5, sample_weight=weights)
    assert evaluate(model, X, y, cv=LOO).method == "update"


@pytest.mark.parametrize(
    ("params", "cv", "method"),
    [
        ({}, LOO, "update"),
        ({"C": np.inf}, LOO, "update"),
        ({}, plain.KFold(20), "update"),
        ({}, plain.KFold(11), "refit"),
        ({}, plain.KFold(3), "refit"),
        ({"class_weight": "balanced"}, LOO, "update"),
        ({"l1_ratio": 0.5}, LOO, "update"),
        ({"l1_ratio": 1}, LOO, "refit"),
    ],
)
@pytest.mark.parametrize("k", [2, 3])
def test_each_setting_at_the_default_tolerance(k, params, cv, method):
    X, y = noisy(80, 3, k)
    X[:, 0] += 1.7e9
    model = LogisticRegression(**params)
    assert_same(model, X, y, cv, atol=1e-4)
    assert_same(model, X, y, cv, method="predict")
    assert evaluate(model, X, y, cv=cv).method == method


@pytest.mark.parametrize(
    ("cv", "method"),
    [
        (plain.LeavePOut(2), "enumeration"),
        (plain.ShuffleSplit(12, train_size=0.8, test_size=0.1, random_state=0), "refit"),
    ],
)
def test_scores_of_other_schemes(cv, method):
    X, y = noisy(20, 2)
    model = LogisticRegression()
    assert_array_equal(
        cross_val_score(model, X, y, cv=cv), plain.cross_val_score(model, X, y, cv=cv)
    )
    assert evaluate(model, X, y, cv=cv).method == method


@pytest.mark.parametrize("C", [1, 1e4])
def test_a_row_does_not_leak_through_a_feature_of_its_own(C):
    X, y = noisy(40, 3)
    assert_same(LogisticRegression(C=C), np.c_[X, 50 * np.eye(40, 5)], y, atol=1e-4)


def test_ties_and_a_class_of_one_row():
    X, y = np.ones((21, 1)), np.arange(21) % 2
    assert_same(LogisticRegression(), X, y, method="predict")
    X, y = noisy(30, 2)
    y[0] = 2
    assert_same(LogisticRegression(), X, y, method="predict")
    assert evaluate(LogisticRegression(), X, y, cv=LOO).method == "update"


def test_a_split_that_is_separated_is_refitted():
    X, y = np.arange(20.0)[:, None], np.arange(20) >= 10
    y[3] = True
    with pytest.warns(ConvergenceWarning, match="separated"):
        assert_same(LogisticRegression(C=np.inf), X, y, atol=1e-4)


def test_a_fit_that_is_cut_short_is_refitted():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert_same(LogisticRegression(max_iter=1), *noisy(20), atol=0)


MODELS = {
    "logistic": LogisticRegression(tol=1e-8),
    "logistic, liblinear": like_liblinear(LogisticRegression)(solver="liblinear", tol=1e-8),
    "svc": LinearSVC(tol=1e-8),
    "svc, liblinear": like_liblinear(LinearSVC)(intercept_scaling=2, tol=1e-8),
}
EVERY_MODEL = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@EVERY_MODEL
@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    k=st.integers(2, 3),
    scaler=st.sampled_from([StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]),
    fit_intercept=st.booleans(),
    class_weight=st.sampled_from([None, {0: 3}, "balanced"]),
    cv=st.sampled_from([LOO, plain.KFold(18), plain.KFold(17)]),
)
def test_many_splits_behind_a_scaler(model, seed, k, scaler, fit_intercept, class_weight, cv):
    X, y = noisy(36, 3, k, seed)
    y[-k:] = range(k)
    model = clone(model).set_params(fit_intercept=fit_intercept, class_weight=class_weight)
    pipeline = make_pipeline(scaler(), model)
    assert_same(pipeline, X * [1, 100, 0.01], y, cv, "decision_function", atol=1e-4)
    assert evaluate(pipeline, X, y, cv=cv).method == "update"


@EVERY_MODEL
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("params", [{}, {"fit_intercept": False}, {"class_weight": "balanced"}])
def test_downdates_alone_solve_an_ordinary_problem(params, k, model, monkeypatch):
    monkeypatch.setattr(shortcut, "_by_paths", None)
    (X, y), pipeline = noisy(150, 3, k), make_pipeline(StandardScaler(), clone(model))
    pipeline[-1].set_params(**params)
    assert_same(pipeline, X, y, LOO, "decision_function", atol=1e-6)


@EVERY_MODEL
def test_an_outlier_an_offset_and_a_column_that_one_split_sees_as_constant(model):
    X, y = noisy(60, 4, 3)
    X[5, 0], X[:, 1], X[:, 2] = 1e6, X[:, 1] + 1e9, np.arange(60) == 7
    ours, theirs = (
        predict(make_pipeline(StandardScaler(), model), X, y, cv=LOO, method="decision_function")
        for predict in (cross_val_predict, plain.cross_val_predict)
    )
    assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@EVERY_MODEL
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("steps", [[], [MaxAbsScaler()]], ids=["plain", "scaled"])
def test_wide_rows(steps, form, model):
    X, y = noisy(24, 600, 3, density=0.3)
    assert_same(make_pipeline(*steps, model), form(X), y, LOO, "decision_function", atol=1e-4)


def test_a_wide_split_whose_gram_matrix_is_too_coarse_keeps_its_columns():
    X, y = noisy(24, 3000, 2)
    X[5] *= 1e7  # Only the split that holds it out sees it that large.
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    assert_same(model, X, y, plain.KFold(6))


@pytest.mark.parametrize(
    ("n", "Cs", "n_refits"), [(60, [1], 0), (300, [1], 3), (300, [1e-5, 1e-4, 1e-3], 0)]
)
def test_separable_rows_go_along_a_path_only_where_it_beats_the_descent(
    monkeypatch, n, Cs, n_refits
):
    (X, y), grid = noisy(n, 400, 2), {"C": Cs}
    options = {"cv": 3, "scoring": "roc_auc", "refit": False}
    theirs = plain.GridSearchCV(LinearSVC(), grid, **options).fit(X, y).cv_results_
    fits, fit = [], LinearSVC.fit
    monkeypatch.setattr(LinearSVC, "fit", lambda *args: fits.append(1) or fit(*args))
    ours = GridSearchCV(LinearSVC(), grid, **options).fit(X, y).cv_results_
    assert len(fits) == n_refits
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        *MODELS.values(),
        LogisticRegression(l1_ratio=1, tol=1e-8),
        LogisticRegression(l1_ratio=0.5, class_weight="balanced", tol=1e-8),
        LinearSVC(penalty="l1", class_weight={0: 2}, tol=1e-8),
    ],
    ids=str,
)
@pytest.mark.parametrize("steps", [[], [StandardScaler()], [PCA(3)]], ids=str)
@pytest.mark.parametrize("k", [2, 4])
def test_a_grid_over_C(k, steps, model):
    X, y = noisy(90, 5, k)
    pipeline = make_pipeline(*steps, model)
    grid = {f"{pipeline.steps[-1][0]}__C": [1, 0.05, 30]}
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "accuracy"
    ours, theirs = (
        search(pipeline, grid, cv=3, scoring=scoring, return_train_score=True).fit(X, y)
        for search in (GridSearchCV, plain.GridSearchCV)
    )
    for key in ("mean_test_score", "mean_train_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-5)
    assert ours.method_ == "update"


def test_a_grid_with_no_penalty_among_its_candidates():
    (X, y), grid = noisy(60, 2), {"C": [1, np.inf, 0.1]}
    ours, theirs = (
        search(LogisticRegression(), grid, scoring="neg_log_loss").fit(X, y).cv_results_
        for search in (GridSearchCV, plain.GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=1e-6)


@EVERY_MODEL
def test_permuted_labels(model):
    X, y = noisy(50, 3, 3)
    ours, theirs = (
        test(model, X, y, cv=3, n_permutations=6, random_state=0)[1]
        for test in (permutation_test_score, plain.permutation_test_score)
    )
    assert_allclose(ours, theirs)


def test_splits_that_use_few_of_the_rows():
    (X, y), cv = noisy(3000, 3), plain.ShuffleSplit(17, train_size=50, test_size=8, random_state=0)
    ours, theirs = (
        score(LogisticRegression(), X, y, cv=cv, scoring="neg_brier_score")
        for score in (cross_val_score, plain.cross_val_score)
    )
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_held_out_label_does_not_move_its_own_score(l1_ratio):
    X, y = noisy(300, 4)
    model = make_pipeline(StandardScaler(), LogisticRegression(l1_ratio=l1_ratio))
    before, after = (
        cross_val_predict(model, X, labels, cv=LOO, method="decision_function")[9]
        for labels in (y, y ^ (np.arange(300) == 9))
    )
    assert before == pytest.approx(after, abs=1e-5)


def test_a_path_that_gives_up_leaves_its_fits_to_the_refit(monkeypatch, rng):
    y = np.arange(900) % 3
    X = rng.normal(size=(900, 150)) + 0.3 * rng.normal(size=(3, 150))[y]
    monkeypatch.setattr("fastclf._linear.path.driver.CALL_OF_FIT", 0)
    grid, model, refitted = {"C": [1e-5, 1e-4, 100]}, LinearSVC(), []
    theirs = plain.GridSearchCV(model, grid, cv=3).fit(X, y)
    fit = LinearSVC.fit
    monkeypatch.setattr(LinearSVC, "fit", lambda m, *a: refitted.append(m.C) or fit(m, *a))
    ours = GridSearchCV(model, grid, cv=3, refit=False).fit(X, y)
    assert refitted == [100] * 3
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
