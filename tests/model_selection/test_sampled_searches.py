"""The randomised and halving searches, and nested ones, give scikit-learn's results."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import model_selection as reference
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from fastclf import model_selection as ours
from tests.model_selection import toys
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, blobs

MODEL = make_pipeline(StandardScaler(), Centroids())
GRID = {"centroids__bias": [0, 0.3, 1, 2], "centroids__power": [1, 2, 3]}
SPACE = {"centroids__bias": stats.uniform(0, 2), "centroids__power": [1, 2]}
SEARCHES = {
    "GridSearchCV": (GRID, {}),
    "RandomizedSearchCV": (SPACE, {"n_iter": 6, "random_state": 3}),
    "HalvingGridSearchCV": (GRID, {"random_state": 3, "factor": 2, "min_resources": 40}),
    "HalvingRandomSearchCV": (SPACE, {"random_state": 3, "min_resources": 40}),
}


def make(module, name, model=MODEL, **options):
    space, defaults = SEARCHES[name]
    return getattr(module, name)(model, space, **{"cv": 3} | defaults | options)


def assert_same_search(found, expected, X):
    assert found.cv_results_.keys() == expected.cv_results_.keys()
    assert found.cv_results_["params"] == list(expected.cv_results_["params"])
    for key, column in expected.cv_results_.items():
        if key.endswith("score") or key in ("iter", "n_resources"):
            assert_allclose(found.cv_results_[key], column, atol=1e-12, err_msg=key)
    assert (found.best_index_, found.best_params_) == (expected.best_index_, expected.best_params_)
    assert set(vars(expected)) - set(vars(found)) <= {"_parent_callback_ctx"}
    assert_array_equal(found.predict(X), expected.predict(X))


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_search_tries_and_scores_the_same_candidates(name, scoring):
    X, y = blobs(200)
    found, expected = (make(m, name, scoring=scoring).fit(X, y) for m in (ours, reference))
    assert (found.method_, found.n_refits_) == ("update", 0)
    assert_same_search(found, expected, X)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SEARCHES)
@settings(max_examples=10)
@given(
    problem=problems(), bias=st.sampled_from([2, -1]), scoring=st.sampled_from([None, "f1_macro"])
)
def test_any_search_is_the_plain_loops(name, problem, bias, scoring):
    model, prefix, X, y, cv, groups, params = problem
    grid = {f"{prefix}bias": [0, 0.4, 0.9, bias], f"{prefix}power": [1, 2]}  # -1 fails.
    options = SEARCHES[name][1] | {"cv": cv, "scoring": scoring, "return_train_score": True}
    found, expected = (
        getattr(m, name)(model, grid, **options).fit(X, y, groups=groups, **params)
        for m in (ours, reference)
    )
    # With weights, a split that lacks a class is refitted, and every subsample may lack a rare one.
    may_lack = (
        name.startswith("Halving") and params and min(np.unique(y, return_counts=True)[1]) == 1
    )
    assert found.method_ == "update" or may_lack
    assert_same_search(found, expected, X)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("scoring", [None, "roc_auc_ovr"])
@pytest.mark.parametrize("first", [StandardScaler(), Normalizer()])
def test_a_nested_search_scores_the_same(name, scoring, first):
    X, y = blobs(200)
    model, options = make_pipeline(first, Centroids()), {"return_train_score": True, "cv": 4}
    found, expected = (
        m.cross_validate(make(m, name, model, scoring="f1_macro"), X, y, scoring=scoring, **options)
        for m in (ours, reference)
    )
    assert found.method == "update"
    for key in ("test_score", "train_score"):
        assert_allclose(found[key], expected[key], atol=1e-12)


def test_a_round_of_all_the_outer_splits_is_one_group():
    toys.JOBS.clear()
    search = ours.GridSearchCV(MODEL, {"centroids__bias": [0, 1]}, cv=3)
    ours.cross_val_score(search, *blobs(60), cv=5)
    assert (len(toys.JOBS[0].candidates), len(toys.JOBS[0].splits)) == (2, 15)


def test_nested_predictions_with_groups_and_weights(rng):
    (X, y), groups, weights = blobs(120), np.arange(120) // 6, rng.uniform(0.5, 2, 120)
    params = {"groups": groups, "sample_weight": weights}
    found, expected = (
        m.cross_val_predict(
            m.GridSearchCV(Centroids(), {"bias": [0, 0.2, 1]}, cv=m.GroupKFold(3)),
            *(X, y),
            groups=groups,
            cv=m.GroupKFold(4),
            params=params,
            method="predict_proba",
        )
        for m in (ours, reference)
    )
    assert_allclose(found, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_nested_candidate_that_fails_is_passed_over():
    grid, scores = {"centroids__power": [1, 2], "standardscaler__with_mean": [True, 7]}, []
    for module in (ours, reference):
        with pytest.warns(FitFailedWarning):
            scores.append(module.cross_val_score(module.GridSearchCV(MODEL, grid), *blobs(90)))
    assert_allclose(*scores)
