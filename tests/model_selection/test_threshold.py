"""`TunedThresholdClassifierCV` against scikit-learn's."""

import pickle

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as reference
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

from fastclf.io import load, save
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import GroupKFold, KFold, TunedThresholdClassifierCV
from fastclf.model_selection._scoring import threshold_curves
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def cost(y_true, y_pred, pos_label, miss=5):
    wrong = np.asarray(y_true) != y_pred
    return np.where(np.asarray(y_true) == pos_label, miss, 1) @ wrong


#: Scorers, given the positive class.
SCORERS = {
    "accuracy": lambda _: "accuracy",
    "balanced": lambda _: "balanced_accuracy",
    "matthews": lambda _: "matthews_corrcoef",
    "macro": lambda _: "f1_macro",
    "f2": lambda label: make_scorer(metrics.fbeta_score, beta=2, pos_label=label),
    "precision": lambda label: make_scorer(metrics.precision_score, pos_label=label),
    "cost": lambda label: make_scorer(cost, greater_is_better=False, pos_label=label),
}


def check(model, X, y, method, params=None, **options):
    options = {"thresholds": 12, "store_cv_results": True} | options
    found, expected = (
        cls(model, **options).fit(X, y, **params or {})
        for cls in (TunedThresholdClassifierCV, reference.TunedThresholdClassifierCV)
    )
    assert found.method_ == method
    for key, values in expected.cv_results_.items():
        assert_allclose(found.cv_results_[key], values, atol=1e-10, err_msg=key)
    best = [(m.best_threshold_, m.best_score_) for m in (found, expected)]
    assert_allclose(*best, atol=1e-10)
    assert_array_equal(found.predict(X), expected.predict(X), strict=True)
    assert {name for name in vars(expected) if name[0] != "_"} <= set(vars(found))
    return found


@given(
    problems([2], plain=True),
    st.sampled_from(list(SCORERS)),
    st.sampled_from(["auto", "decision_function"]),
    st.sampled_from([12, [0.1, 0.35, 0.5, 2]]),
)
def test_it_is_the_plain_loops(problem, scorer, response, thresholds):
    model, _, X, y, cv, _, _ = problem
    options = {"scoring": SCORERS[scorer](y[0]), "response_method": response, "cv": cv}
    check(model, X, y, "update", thresholds=thresholds, **options)


@pytest.mark.parametrize("model", [KNeighborsClassifier(), GaussianNB()])
def test_scores_that_tie_with_thresholds_or_come_in_float32(model):
    X, y = blobs(80, 2)
    method = "refit" if isinstance(model, GaussianNB) else "update"
    check(model, X.astype(np.float32), y, method, thresholds=11, scoring="f1")


@pytest.mark.parametrize("scorer", ["balanced", "f2", "matthews"])
def test_groups_and_weights_are_routed(scorer, rng):
    params = {
        "groups": np.arange(90) % 7,
        "w": rng.random(90),
        "sample_weight": rng.integers(0, 3, 90),
    }
    with sklearn.config_context(enable_metadata_routing=True):
        model = Centroids().set_fit_request(sample_weight="w")
        scoring = metrics.get_scorer(SCORERS[scorer](0)).set_score_request(sample_weight=True)
        check(model, *blobs(90, 2), "update", params, scoring=scoring, cv=GroupKFold(3))


def test_a_single_split_and_a_fitted_model():
    X, y = blobs(80, 2)
    check(Centroids(), X, y, "refit", cv=0.3, random_state=1)
    assert check(Centroids(), X, y, "refit", cv=0.3, random_state=1, refit=False).n_refits_ == 1
    model = Centroids().fit(*blobs(20, 2, seed=1))
    assert check(model, X, y, "refit", cv="prefit", refit=False).estimator_ is model


def test_a_generator_of_random_numbers_draws_the_same_rows():
    found, expected = (
        cls(Centroids(), cv=0.3, refit=False, random_state=np.random.RandomState(0)).fit(
            *blobs(80, 2)
        )
        for cls in (TunedThresholdClassifierCV, reference.TunedThresholdClassifierCV)
    )
    assert_array_equal(found.estimator_.means_, expected.estimator_.means_)
    assert_allclose(found.best_threshold_, expected.best_threshold_)


def test_a_split_that_holds_out_one_class_warns_as_the_metric_does():
    X, y = blobs(40, 2)
    order = np.append(np.flatnonzero(y == 0), np.flatnonzero(y))
    options = {"cv": KFold(4), "scoring": "recall"}
    with pytest.warns(UndefinedMetricWarning, match="Recall is ill-defined"):
        TunedThresholdClassifierCV(Centroids(), **options).fit(X[order], y[order])
    check(Centroids(), X[order], y[order], "update", **options)


def test_labels_are_made_only_for_an_unknown_metric_and_once_for_each_labelling(monkeypatch):
    made, apply = [], threshold_curves.apply_threshold
    monkeypatch.setattr(threshold_curves, "apply_threshold", lambda *a: made.append(a) or apply(*a))
    TunedThresholdClassifierCV(Centroids(), scoring="f1", thresholds=1000).fit(*blobs(40, 2))
    assert not made
    TunedThresholdClassifierCV(Centroids(), scoring=SCORERS["cost"](1)).fit(*blobs(40, 2))
    assert 5 < len(made) <= 40


def test_thresholds_may_come_in_any_order():
    rising, falling = (
        TunedThresholdClassifierCV(Centroids(), thresholds=t, store_cv_results=True).fit(
            *blobs(60, 2)
        )
        for t in ([0.1, 0.4, 0.9], [0.9, 0.4, 0.1])
    )
    assert_array_equal(rising.cv_results_["scores"], falling.cv_results_["scores"][::-1])


def test_a_model_with_a_scorer_of_its_own_is_pickled_and_saved(tmp_path):
    X, y = blobs(60, 2)
    y, options = np.array(["ill", "well"])[y], {"scoring": SCORERS["cost"]("ill")}
    for model in (
        TunedThresholdClassifierCV(SVC(), cv=KFold(3), **options),
        TunedThresholdClassifierCV(SVC().fit(X, y), cv="prefit", refit=False, **options),
    ):
        save(model.fit(X, y), tmp_path / "model")
        for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert copy.pos_label_ == "ill"
            assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "prefit"}, "refit cannot be True"),
        ({"cv": "prefit", "refit": False}, "must be fitted"),
        ({"refit": False}, "refit cannot be False"),
        ({"estimator": DummyClassifier()}, "constant predictions"),
        ({"scoring": lambda model, X, y: 0}, "make_scorer"),
        ({"scoring": SCORERS["f2"]("yes")}, "pos_label='yes' is not a valid label"),
        ({"thresholds": []}, "list of numbers"),
        ({"thresholds": [0.1, np.nan]}, "list of numbers"),
        ({"cv": 1.5}, "'cv' parameter"),
    ],
)
def test_a_fit_that_is_refused_says_why_and_leaves_no_model(options, message):
    X, y = blobs(40, 2)
    model = TunedThresholdClassifierCV(Centroids()).fit(X, y).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_more_classes_and_unrouted_arguments_are_refused():
    with pytest.raises(ValueError, match="Only binary"):
        TunedThresholdClassifierCV(Centroids()).fit(*blobs())
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        TunedThresholdClassifierCV(Centroids()).fit(*blobs(30, 2), sample_weight=np.ones(30))


def test_conventions(check_conventions):
    excused = {"check_classifiers_train": "predict does not follow the most probable class"}
    check_conventions(TunedThresholdClassifierCV(LogisticRegression(), cv=3), excused=excused)
