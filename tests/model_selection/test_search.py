import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as reference
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC

from fastclf.model_selection import GridSearchCV, KFold, cross_val_score
from fastclf.neighbors import KNeighborsClassifier
from tests.model_selection import toys
from tests.model_selection.toys import Centroids, Shift, blobs

BIASES = [0, 0.5, 2.0]


@pytest.fixture(autouse=True)
def _forget():
    toys.JOBS.clear()
    toys.FITS.clear()


def assert_same(estimator, grid, X, y, method, params=None, **options):
    got, expected = (
        search(estimator, grid, **{"cv": 3} | options).fit(X, y, **params or {})
        for search in (GridSearchCV, reference.GridSearchCV)
    )
    assert got.method_ == method
    assert list(got.cv_results_) == list(expected.cv_results_)
    for key, column in expected.cv_results_.items():
        if key.startswith("param"):
            assert repr(got.cv_results_[key]) == repr(column)
        elif not key.endswith("_time"):
            assert_allclose(got.cv_results_[key], column, atol=1e-12, err_msg=key, strict=True)
    fitted = {name for name in vars(expected) if name.endswith("_")}
    assert fitted <= set(vars(got))
    for name in fitted & {"best_index_", "best_params_", "n_splits_", "multimetric_"}:
        assert getattr(got, name) == getattr(expected, name)
    if got.refit:
        assert got.score(X, y) == expected.score(X, y)
    return got


def test_conventions(check_conventions):
    check_conventions(
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}, cv=2, error_score="raise")
    )


@pytest.mark.parametrize("declines", [None, "some", "all"])
def test_results_equal_scikit_learns(declines):
    grid = [{"bias": BIASES, "power": [1, 2]}, {"power": [3]}]
    method = "refit" if declines == "all" else "update"
    assert_same(Centroids(declines=declines), grid, *blobs(), method, return_train_score=True)


def test_one_job_holds_all_folds_and_all_shared_values():
    search = GridSearchCV(Centroids(), {"bias": BIASES, "power": [1, 2]}).fit(*blobs())
    assert [(len(job.candidates), len(job.splits)) for job in toys.JOBS] == [(3, 5), (3, 5)]
    assert search.n_refits_ == 0


@pytest.mark.parametrize("refit", [False, "f1_macro", lambda results: 1])
def test_several_metrics(refit):
    X, y = blobs()
    options = {"scoring": ["accuracy", "f1_macro", "roc_auc_ovr"], "refit": refit}
    if callable(refit):
        assert GridSearchCV(Centroids(), {"bias": BIASES}, **options).fit(X, y).best_index_ == 1
    else:
        assert_same(Centroids(), {"bias": BIASES}, pd.DataFrame(X), y, "update", **options)


def test_several_metrics_need_a_choice():
    with pytest.raises(ValueError, match="refit must be set"):
        GridSearchCV(Centroids(), {}, scoring=["accuracy", "f1_macro"]).fit(*blobs())


def test_weights_reach_the_fits_and_the_scores(rng):
    params = {"sample_weight": rng.random(30)}
    assert_same(Centroids(), {"bias": BIASES}, *blobs(), "update", params)
    model = make_pipeline(StandardScaler(), Centroids())
    params = {f"{step}__sample_weight": rng.random(30) for step in model.named_steps}
    assert_same(model, {"centroids__bias": BIASES}, *blobs(), "update", params)


def test_a_fold_that_loses_a_class_still_shares_work():
    X, y = blobs()
    y = np.where(np.arange(30) == 0, 0, y + 1)
    search = assert_same(Centroids(), {"bias": BIASES}, X, y, "update", cv=KFold(3))
    assert search.n_refits_ == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_candidates_that_fail_rank_last():
    model = make_pipeline(Shift(), Centroids())
    grid = {"shift__share": [-1, 1], "centroids__bias": [-1, 0, 1]}
    with pytest.warns(FitFailedWarning, match="12 fits failed out of a total of 18"):
        assert_same(model, grid, *blobs(), "refit", refit=False)


@pytest.mark.filterwarnings("ignore:One or more")
def test_a_step_that_cannot_transform_held_out_rows_fails_the_scoring():
    X, y = blobs()
    model, grid = make_pipeline(OneHotEncoder(), SVC()), {"svc__C": [1, 2]}
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_same(model, grid, X, y, "refit", refit=False)


def test_shared_steps_are_fitted_once_for_each_split_on_its_training_rows():
    X, y = blobs()
    model = Pipeline([("a", Shift(0.5)), ("b", Shift()), ("last", Centroids())])
    grid = {"b__share": [1, 2], "last__bias": BIASES, "last__power": [1, 2]}
    GridSearchCV(model, grid, cv=KFold(3), refit=False).fit(X, y)
    assert sorted(share for share, _ in toys.FITS) == sorted([0.5, 1, 2] * 3)
    first_steps = [seen for share, seen in toys.FITS if share == 0.5]
    for seen, (train, _) in zip(first_steps, KFold(3).split(X), strict=True):
        assert_array_equal(seen, X[train])
    assert not any(job.data.targets[job.splits.test].any() for job in toys.JOBS)


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.predict_proba(X)[:, 0].sum()])
def test_steps_that_overwrite_their_input_or_are_replaced(scoring):
    model = Pipeline([("a", Shift()), ("b", Shift()), ("last", Centroids())])
    grid = [
        {"b": ["passthrough", PCA(2), Shift(2)], "last__bias": BIASES},
        {"a": [None], "b": [None, Shift(3)], "last": [LogisticRegression(), Centroids(1)]},
    ]
    X, y = blobs()
    method = "refit" if scoring else "update"
    assert_same(model, grid, X, y, method, scoring=scoring, refit=False)


def test_training_scores_use_transform_and_not_fit_transform():
    X, y = blobs(60, 2)
    model = make_pipeline(TargetEncoder(cv=KFold(3)), Centroids())
    grid = {"centroids__bias": [0, 0.01]}
    assert_same(model, grid, (3 * X).round(), y, "update", return_train_score=True)


def test_precomputed_kernel():
    X, y = blobs()
    assert_same(SVC(kernel="precomputed"), {"C": [0.1, 10]}, X @ X.T, y, "refit")


def test_nested_and_pickled():
    X, y = blobs()
    ours, theirs = (
        search(Centroids(), {"bias": BIASES}, cv=3)
        for search in (GridSearchCV, reference.GridSearchCV)
    )
    assert_array_equal(cross_val_score(ours, X, y), reference.cross_val_score(theirs, X, y))
    assert_array_equal(pickle.loads(pickle.dumps(ours.fit(X, y))).predict(X), ours.predict(X))


def test_a_scaler_and_many_values_of_k_need_no_refit():
    X, y = blobs(n=120)
    steps = make_pipeline(StandardScaler(), KNeighborsClassifier())
    search = GridSearchCV(steps, {"kneighborsclassifier__n_neighbors": range(1, 31)}).fit(X, y)
    assert (search.method_, search.n_refits_) == ("update", 0)
