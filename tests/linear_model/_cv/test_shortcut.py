import numpy as np
import pytest
import sklearn.model_selection as plain
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import cross_val_predict, cross_val_score, evaluate
from tests.linear_model.reference import noisy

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
        ({"class_weight": "balanced"}, LOO, "refit"),
        ({"l1_ratio": 0.5}, LOO, "refit"),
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


def test_a_pipeline_is_refitted():
    X, y = noisy(30)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    assert_same(model, X, y)
    assert evaluate(model, X, y, cv=LOO).method == "refit"
