"""Each shortcut against scikit-learn's plain loop of refits round the same estimator."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import model_selection as plain
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf import model_selection as fast
from fastclf.neighbors import KNeighborsClassifier
from tests.neighbors import naive

seeds = st.integers(0, 2**32 - 1)
rules = st.fixed_dictionaries(
    {
        "weights": st.sampled_from(["uniform", "distance", lambda d: np.exp(-d / (1 + d.mean()))]),
        "tie_break": st.sampled_from(["lowest", "nearest"]),
        "metric": st.sampled_from(["euclidean", "manhattan", "cosine"]),
    }
)


def tied_rows(seed, n, n_classes=3):
    """Rows full of ties and copies, in classes of which the last is rare."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(n - 1) % (n_classes - 1), n_classes - 1)
    return rng.integers(0, rng.choice([2, 4, 30]), (n, 2)).astype(float), rng.permutation(y)


def refit_confusion(model, X, y, cv):
    confusion, splits = np.zeros((y.max() + 1, y.max() + 1)), list(plain.check_cv(cv).split(X, y))
    for train, test in splits:
        np.add.at(confusion, (y[test], clone(model).fit(X[train], y[train]).predict(X[test])), 1)
    return confusion / len(splits)


def scheme(name, X, seed):
    rng, n = np.random.default_rng(seed), len(X)
    return {
        "folds": plain.KFold(4, shuffle=True, random_state=seed),
        "one out": plain.LeaveOneOut(),
        "shuffled": plain.ShuffleSplit(4, test_size=0.2, train_size=0.7, random_state=seed),
        "time": plain.TimeSeriesSplit(3, test_size=n // 8),
        "clusters": plain.PredefinedSplit(X[:, 0].argsort().argsort() * 4 // n),
        "bootstrap": [(rng.integers(0, n, n), rng.integers(0, n, 9)) for _ in range(5)],
    }[name]


@pytest.mark.parametrize("name", ["folds", "one out", "shuffled", "time", "clusters", "bootstrap"])
@given(seed=seeds, k=st.integers(1, 9), rule=rules)
def test_any_splits_equal_the_refits(name, seed, k, rule):
    X, y = tied_rows(seed, 30 if name == "one out" else 120, 4)
    y = y if name == "one out" else y % 3
    model, cv = KNeighborsClassifier(k, **rule), scheme(name, X, seed)
    result = fast.evaluate(model, X, y, cv=cv)
    if callable(model.weights) and name in ("shuffled", "time", "bootstrap"):
        assert result.method == "refit"
    else:
        assert (result.method, result.n_refits) == ("update", name == "one out")
    assert_allclose(result.confusion_matrix, refit_confusion(model, X, y, cv))


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
@given(seed=seeds, k=st.integers(1, 9), weights=st.sampled_from(["uniform", "distance"]))
def test_probabilities_have_the_bits_of_the_refits(form, seed, k, weights):
    X, y = tied_rows(seed, 90)
    cv, y = scheme("clusters", X, seed), y % 2
    X = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": cdist(X, X)}[form]
    model = KNeighborsClassifier(k, weights=weights, metric=form if form[0] == "p" else "l2")
    assert fast.evaluate(model, X, y, cv=cv).method == "update"
    assert_array_equal(
        *(
            tools.cross_val_predict(model, X, y, cv=cv, method="predict_proba")
            for tools in (fast, plain)
        )
    )


@pytest.mark.parametrize(("n", "scaled"), [(80, False), (80, True), (3000, False)])
@pytest.mark.parametrize("name", ["folds", "shuffled"])
def test_a_grid_equals_the_refits_and_fits_nothing(n, scaled, name, monkeypatch):
    X, y = tied_rows(n, n)
    model, y = KNeighborsClassifier(), y % 2
    grid = {"n_neighbors": [20, 1, 4, 4], "weights": ["uniform", "distance"], "p": [1, 2]}
    if scaled:
        model = make_pipeline(StandardScaler(), model)
        grid = {f"kneighborsclassifier__{key}": values for key, values in grid.items()}
    options = {"cv": scheme(name, X, 0), "refit": False, "return_train_score": n < 100}
    expected = plain.GridSearchCV(model, grid, **options).fit(X, y).cv_results_
    monkeypatch.setattr(KNeighborsClassifier, "_store", None)
    found = fast.GridSearchCV(model, grid, error_score="raise", n_jobs=1, **options).fit(X, y)
    for key in [key for key in expected if key.endswith("_score")]:
        assert_allclose(found.cv_results_[key], expected[key], atol=1e-12)


@given(seed=seeds, p=st.integers(1, 3), k=st.integers(1, 7), n_classes=st.integers(2, 6))
def test_closed_form_equals_the_refits(seed, p, k, n_classes):
    X, y = tied_rows(seed, 10, n_classes)
    model, cv = KNeighborsClassifier(k), plain.LeavePOut(p)
    result = fast.evaluate(model, X, y, cv=cv)
    assert (result.method, result.n_splits) == ("closed form", math.comb(10, p))
    assert_allclose(result.confusion_matrix, refit_confusion(model, X, y, cv), atol=1e-13)


@pytest.mark.parametrize(("k", "p", "n_classes"), [(1, 17, 3), (4, 14, 5), (9, 6, 7), (12, 5, 4)])
def test_closed_form_equals_the_enumeration_for_large_p_and_k(k, p, n_classes):
    X, y = tied_rows(k, 18, n_classes)
    model, cv = KNeighborsClassifier(k), plain.LeavePOut(p)
    expected = naive.leave_p_out_confusion(X, y, k, p)
    assert_allclose(fast.evaluate(model, X, y, cv=cv).confusion_matrix, expected, atol=1e-12)


def test_closed_form_of_a_wide_vote_is_hypergeometric():
    # With k = n - p every training row votes, so only their number in each class matters.
    X, y = np.random.default_rng(0).normal(size=(900, 2)), np.arange(900) < 440
    result = fast.evaluate(KNeighborsClassifier(401), X, y, cv=plain.LeavePOut(499))
    right = 440 * stats.hypergeom.sf(200, 899, 439, 401) + 460 * stats.hypergeom.sf(
        200, 899, 459, 401
    )
    assert result.accuracy == pytest.approx(right / 900, rel=1e-11)


@given(seed=seeds, p=st.integers(2, 3), k=st.integers(1, 6), rule=rules)
def test_enumeration_equals_the_refits(seed, p, k, rule):
    X, y = tied_rows(seed, 9)
    rule["tie_break"] = "nearest" if rule["weights"] == "uniform" else rule["tie_break"]
    model, cv = KNeighborsClassifier(k, **rule), plain.LeavePOut(p)
    result = fast.evaluate(model, X, y, cv=cv)
    assert (result.method, result.n_refits) == ("enumeration", math.comb(8, p - 1))
    assert_allclose(result.confusion_matrix, refit_confusion(model, X, y, cv))


def test_enumeration_in_many_batches_agrees_with_the_closed_form():
    X, y = load_iris(return_X_y=True)
    model, cv = KNeighborsClassifier(3), plain.LeavePOut(3)
    scores = fast.cross_val_score(model, X[40:], y[40:], cv=cv)
    assert scores.mean() == pytest.approx(
        fast.evaluate(model, X[40:], y[40:], cv=cv).accuracy, rel=1e-12
    )


def test_leave_30_out_of_two_irises():
    X, y = load_iris(return_X_y=True)
    result = fast.evaluate(
        KNeighborsClassifier(), np.round(X[50:] * 10), y[50:], cv=plain.LeavePOut(30)
    )
    assert result.n_splits == 29_372_339_821_610_944_823_963_760
    assert result.accuracy == pytest.approx(0.94148143853646, abs=1e-14)


def test_leave_6000_out_of_20000_prints():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    result = fast.evaluate(KNeighborsClassifier(), X, X[:, 0] > 0, cv=plain.LeavePOut(6000))
    assert result.n_splits == math.comb(20_000, 6000)
    assert 0.99 < result.accuracy < 1
    assert "e+5303" in str(result)
    assert "e+5303" in json.dumps(result.to_dict())


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_too_few_training_rows_give_the_error_of_the_refit(weights):
    X, y = tied_rows(0, 8)
    with pytest.raises(ValueError, match="n_neighbors = 7, n_samples_fit = 6"):
        fast.evaluate(KNeighborsClassifier(7, weights=weights), X, y, cv=plain.LeavePOut(2))


def test_approximate_search_is_refitted():
    X, y = load_iris(return_X_y=True)
    assert fast.evaluate(KNeighborsClassifier(recall=0.9), X, y, cv=3).method == "refit"
