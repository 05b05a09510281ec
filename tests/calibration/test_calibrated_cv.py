"""`CalibratedClassifierCV` against scikit-learn's."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import calibration as reference
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.calibration import CalibratedClassifierCV, _member
from fastclf.io import load, save
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, ShuffleSplit
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, LinearSVC
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, blobs

METHODS = ["sigmoid", "isotonic", "temperature"]
ATOL = 2e-6  # scikit-learn's own minimisers stop about this far from the optimum.


def check(model, X, y, params=None, queries=None, **options):
    # For a temperature, scikit-learn 1.9 takes numeric labels for positions.
    codes, params = np.unique(y, return_inverse=True)[1], params or {}
    found = CalibratedClassifierCV(model, **options).fit(X, y, **params)
    expected = reference.CalibratedClassifierCV(model, **options).fit(X, codes, **params)
    queries = X if queries is None else queries
    assert_allclose(found.predict_proba(queries), expected.predict_proba(queries), atol=ATOL)
    assert_array_equal(
        found.predict(queries), found.classes_[found.predict_proba(queries).argmax(1)]
    )
    assert_array_equal(found.classes_, np.unique(y))
    assert set(vars(expected)) <= set(vars(found))
    return found


@given(problems(plain=True), st.sampled_from(METHODS), st.booleans(), st.booleans())
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_it_is_the_plain_loops(problem, method, ensemble, weighted):
    model, prefix, X, y, cv, _, _ = problem
    ensemble |= hasattr(cv, "test_size")
    weights = np.random.default_rng(0).integers(0, 4, len(y)) / 3
    params = {"sample_weight": weights, f"{prefix}sample_weight": weights} if weighted else {}
    found = check(model, X, y, params, method=method, cv=cv, ensemble=ensemble)
    n_models = len(found.calibrated_classifiers_)
    assert (found.method_, found.n_refits_) == (("refit", n_models) if ensemble else ("update", 0))


@pytest.mark.parametrize("model", [GaussianNB(), KNeighborsClassifier(7), Centroids()])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_probabilities_are_calibrated_on_the_installed_releases_scale(model, n_classes, method):
    check(model, *blobs(120, n_classes), method=method, ensemble=n_classes == 2, cv=3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ensemble", ["auto", True])
def test_a_frozen_model_is_not_fitted_again(method, ensemble, rng):
    model = LogisticRegression().fit(*blobs(40, seed=1))
    params = {"sample_weight": rng.random(90)}
    with pytest.warns(UserWarning, match="Since FrozenEstimator"):  # Only scikit-learn's.
        found = check(FrozenEstimator(model), *blobs(90), params, method=method, ensemble=ensemble)
    assert len(found.calibrated_classifiers_) == (5 if ensemble is True else 1)
    assert all(member.estimator.estimator is model for member in found.calibrated_classifiers_)


def test_the_default_model_is_a_linear_svm():
    X, y = blobs(60)
    found = CalibratedClassifierCV().fit(X, y).predict_proba(X)
    assert_array_equal(found, check(LinearSVC(), X, y).predict_proba(X))


def test_rows_of_any_kind_reach_the_estimator():
    X, y = blobs(60)
    records = [dict(zip("abc", row, strict=True)) for row in X]
    check(make_pipeline(DictVectorizer(), LogisticRegression()), records, y.tolist())
    check(SVC(kernel="precomputed", tol=1e-9), X @ X.T, y, ensemble=False)


def test_groups_and_weights_are_routed(rng):
    (X, y), params = blobs(90), {"groups": np.arange(90) % 7, "sample_weight": rng.random(90)}
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        model = make_pipeline(scaler, Centroids().set_fit_request(sample_weight=True))
        check(model, X, y, params, cv=GroupKFold(3))
        pooled = CalibratedClassifierCV(model, cv=GroupKFold(3), ensemble=False).fit(X, y, **params)
        # scikit-learn's own does not pass the groups on here.
        cv = list(GroupKFold(3).split(X, y, params.pop("groups")))
        expected = check(model, X, y, params, cv=cv, ensemble=False)
    assert_array_equal(pooled.predict_proba(X), expected.predict_proba(X))


def test_weights_that_the_estimator_cannot_take_bring_a_warning():
    with pytest.warns(UserWarning, match="only to the calibration") as caught:
        CalibratedClassifierCV(KNeighborsClassifier()).fit(*blobs(60), np.ones(60))
    assert caught[0].filename == __file__


def splits_that_lose_the_last_class(y):
    rows = np.arange(len(y))
    held_out = (y == y.max()) | (rows % 3 == 0)
    return [(rows[~held_out], rows[held_out])]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_class_that_a_split_lacks_gets_no_probability_from_it(method, n_classes):
    X, y = blobs(200, n_classes)
    X, cv = X + 3 * np.eye(4, 3)[y], splits_that_lose_the_last_class(y)
    if n_classes == 4 and method != "temperature":
        check(LogisticRegression(), X, y, method=method, cv=cv)
    model = CalibratedClassifierCV(LogisticRegression(), method=method, cv=cv).fit(X, y)
    known = y < y.max()
    shares = model.predict_proba(X[known])  # They are even where all the calibrators give 0.
    assert not shares[np.ptp(shares, axis=1) > 0, -1].any()
    assert model.score(X[known], y[known]) > 0.95


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", [GaussianNB(), Centroids()])
@pytest.mark.filterwarnings("error")
def test_pooled_splits_that_lack_a_class_bring_a_warning(method, model):
    X, y = blobs(120, 4)
    ((train, test),) = splits_that_lose_the_last_class(y)
    calibrated = CalibratedClassifierCV(
        model, method=method, cv=[(train, test), (test, train)], ensemble=False
    )
    with pytest.warns(RuntimeWarning, match="3 of the 4 classes"):
        calibrated.fit(X, y)
    assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)


def test_a_fitted_model_keeps_its_scale_under_another_release(monkeypatch):
    X, y = blobs(90)
    model = CalibratedClassifierCV(GaussianNB()).fit(X, y)
    expected, pickled = model.predict_proba(X), pickle.dumps(model)
    monkeypatch.setattr(_member, "CALIBRATES_LOGITS", not _member.CALIBRATES_LOGITS)
    assert_array_equal(pickle.loads(pickled).predict_proba(X), expected)
    assert abs(clone(model).fit(X, y).predict_proba(X) - expected).max() > 0.01


def test_saving_keeps_a_frozen_model_once_and_a_search_as_its_winner(tmp_path):
    (X, y), path = blobs(300), tmp_path / "model"
    save(svm := SVC().fit(X, y), path)
    size, search = path.stat().st_size, GridSearchCV(SVC(), {"C": [1, 9]}, cv=2)
    for inside in (search, FrozenEstimator(clone(search).fit(X, y)), FrozenEstimator(svm)):
        model = CalibratedClassifierCV(inside, cv=KFold(3)).fit(X, y)
        save(model, path)
        assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
        assert load(path).cv is None
    assert path.stat().st_size < 1.5 * size
    with pytest.raises(ValueError, match="GaussianNB, which has no format"):
        save(CalibratedClassifierCV(GaussianNB()).fit(X, y), path)


class Infinite(Centroids):
    def decision_function(self, X):
        return np.inf * super().decision_function(X)

    predict_proba = decision_function


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 16}, "16-fold cross-validation, but the class 0 has only 15 rows"),
        ({"cv": LeaveOneOut()}, "LeaveOneOut"),
        ({"cv": ShuffleSplit(), "ensemble": False}, "must be a partition"),
        ({"method": "beta"}, "'method' parameter"),
        ({"estimator": SVC(decision_function_shape="ovo")}, "decision_function_shape='ovr'"),
        ({"estimator": SVC(kernel="precomputed")}, "needs ensemble=False"),
        ({"estimator": Infinite()}, "NaN or infinity"),
        ({"estimator": FrozenEstimator(SVC())}, "not fitted"),
        ({"estimator": FrozenEstimator(Centroids().fit(*blobs(30, 5)))}, "and y has"),
    ],
)
def test_a_fit_that_is_refused_says_why_and_leaves_no_model(options, message):
    X, y = blobs(60, 4)
    model = CalibratedClassifierCV(Centroids()).fit(X, y).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_signature_is_scikit_learns():
    *ours, last = inspect.signature(CalibratedClassifierCV).parameters.values()
    theirs = inspect.signature(reference.CalibratedClassifierCV).parameters.values()
    assert [p.replace(annotation=p.empty) for p in ours] == list(theirs)
    assert last.name == "verbose"


@pytest.mark.parametrize(
    "options", [{}, {"method": "isotonic", "ensemble": False}, {"method": "temperature"}]
)
def test_conventions(check_conventions, options):
    model = CalibratedClassifierCV(LogisticRegression(tol=1e-12), cv=3, **options)
    check_conventions(model)
