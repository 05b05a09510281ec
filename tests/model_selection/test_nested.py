"""Searches, calibrations and tuned thresholds within each other, against scikit-learn's loops."""

import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import calibration, model_selection
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclf.calibration
import fastclf.model_selection
from fastclf.model_selection._engine.nested import postprocessing
from fastclf.svm import SVC
from tests.model_selection import toys
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OURS, THEIRS = (
    types.SimpleNamespace(**vars(selection), Calibrated=other.CalibratedClassifierCV)
    for selection, other in [
        (fastclf.model_selection, fastclf.calibration),
        (model_selection, calibration),
    ]
)
ATOL = 2e-6  # scikit-learn's own calibrators stop about this far from the optimum.


def squared_hits(y_true, y_pred):
    """A metric that only its own function can compute, and with few ties."""
    return (np.asarray(y_true) == y_pred) @ np.sqrt(1 + np.arange(len(y_pred)))


def tuned(library, model, **options):
    options = {"cv": 2, "thresholds": 9, "scoring": make_scorer(squared_hits)} | options
    return library.TunedThresholdClassifierCV(model, **options)


def search(library, model):
    (name,) = (name for name in model.get_params() if name.endswith("bias"))
    scoring = "neg_log_loss" if "Tuned" not in repr(model) else make_scorer(squared_hits)
    return library.GridSearchCV(model, {name: [0, 1.5]}, cv=2, scoring=scoring)


WRAPPERS = {
    "sigmoids": lambda library, model: library.Calibrated(model, cv=2),
    "isotonic": lambda library, model: library.Calibrated(
        model, cv=2, method="isotonic", ensemble=False
    ),
    "tuned": tuned,
    "one split": lambda library, model: tuned(library, model, cv=0.4, refit=False, random_state=0),
    "search": search,
}
STACKS = [
    *(["sigmoids"], ["isotonic"], ["tuned"], ["one split"], ["search", "sigmoids"]),
    *(["search", "tuned"], ["tuned", "search"], ["sigmoids", "tuned"], ["tuned", "isotonic"]),
]


def wrapped(library, model, stack):
    for name in stack:
        model = WRAPPERS[name](library, model)
    return model


def assert_same_scores(build, X, y, method="update", n_refits=0, **options):
    options = {"scoring": ["accuracy", "neg_log_loss"], "return_train_score": True} | options
    found, expected = (m.cross_validate(build(m), X, y, **options) for m in (OURS, THEIRS))
    assert (found.method, found.n_refits) == (method, n_refits)
    for key in (key for key in expected if not key.endswith("_time")):
        assert_allclose(found[key], expected[key], atol=ATOL, rtol=ATOL, err_msg=key)


@pytest.mark.parametrize("stack", STACKS, ids=" in ".join)
@settings(max_examples=3)
@given(problem=problems([2], plain=True))
def test_any_nesting_scores_as_the_plain_loops(stack, problem):
    model, _, X, y, cv, _, _ = problem
    assert_same_scores(lambda library: wrapped(library, model, stack), X, y, cv=cv)


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from(["sigmoid", "isotonic", "temperature"]), st.booleans())
def test_calibrated_predictions_of_several_classes_with_groups_and_weights(seed, method, ensemble):
    (X, y), rng = blobs(150, seed=seed), np.random.default_rng(seed)
    options = {"groups": rng.integers(9, size=150), "params": {"sample_weight": rng.random(150)}}
    options |= {"cv": OURS.GroupKFold(3), "method": "predict_proba"}
    toys.JOBS.clear()
    found, expected = (
        m.cross_val_predict(
            m.Calibrated(Centroids(), method=method, ensemble=ensemble), X, y, **options
        )
        for m in (OURS, THEIRS)
    )
    assert_allclose(found, expected, atol=ATOL)
    assert [len(job.splits) for job in toys.JOBS] == [15 if ensemble else 18]


def test_a_threshold_on_a_calibration_joins_the_fits_of_all_its_splits():
    (X, y), model = blobs(100, 2), make_pipeline(StandardScaler(), Centroids())
    toys.JOBS.clear()
    found, expected = (
        tuned(m, m.Calibrated(model, ensemble=False), cv=5, scoring="f1").fit(X, y)
        for m in (OURS, THEIRS)
    )
    assert [len(job.splits) for job in toys.JOBS] == [5, 30]
    assert (found.method_, found.n_refits_) == ("update", 0)
    assert_allclose(found.best_threshold_, expected.best_threshold_, atol=ATOL)
    assert_allclose(found.best_score_, expected.best_score_, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_grid_over_the_model_inside_shares_its_fits_and_passes_over_one_that_fails():
    grid = [
        {"estimator__C": [0.1, -1, 3], "method": ["sigmoid", "temperature"]},
        {"estimator__gamma": [2.0]},
    ]
    found, expected = (
        m.GridSearchCV(
            m.Calibrated(SVC(gamma=0.3, tol=1e-8), cv=2), grid, cv=3, scoring="neg_log_loss"
        ).fit(*blobs(90))
        for m in (OURS, THEIRS)
    )
    assert found.method_ == "update"
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (found, expected)), atol=ATOL)
    toys.JOBS.clear()
    OURS.GridSearchCV(OURS.Calibrated(Centroids()), {"estimator__bias": [0, 1, 2]}).fit(*blobs(90))
    assert [(len(job.candidates), len(job.splits)) for job in toys.JOBS] == [(3, 25)]


@pytest.mark.parametrize("name", ["sigmoids", "tuned"])
def test_curves_permutations_and_reports_take_them_too(name):
    X, y = blobs(80, 2)
    calls = [
        lambda m, model: m.permutation_test_score(model, X, y, cv=2, n_permutations=3),
        lambda m, model: m.learning_curve(model, X, y, cv=2, train_sizes=[25, 40]),
    ]
    for call in calls:
        found, expected = (call(m, wrapped(m, Centroids(), [name])) for m in (OURS, THEIRS))
        assert (found.method, found.n_refits) == ("update", 0)
        assert_allclose(np.concatenate(found, axis=None), np.concatenate(expected, axis=None))
    found, expected = (OURS.evaluate(wrapped(m, Centroids(), [name]), X, y) for m in (OURS, THEIRS))
    assert (found.method, expected.method) == ("update", "refit")
    assert_allclose([found.accuracy, found.auc], [expected.accuracy, expected.auc])


def test_a_split_with_too_few_rows_of_a_class_fails_by_itself():
    X, y = blobs(60, 2)
    y[[0, 1, 30]] = 2
    options = {"cv": OURS.KFold(3), "scoring": "accuracy"}
    with pytest.warns(FitFailedWarning):
        assert_same_scores(lambda m: m.Calibrated(Centroids(), cv=2), X, y, n_refits=1, **options)


def test_each_split_starts_from_the_splitters_own_random_state():
    def build(library):
        cv = library.StratifiedKFold(2, shuffle=True, random_state=np.random.RandomState(0))
        return library.Calibrated(Centroids(declines="some"), cv=cv)

    assert_same_scores(build, *blobs(90))


def test_small_batches_change_nothing(monkeypatch):
    monkeypatch.setattr(postprocessing, "_OUTPUTS_AT_ONCE", 100)
    options = {"param_name": "estimator__bias", "param_range": [0, 1], "scoring": "neg_log_loss"}
    toys.JOBS.clear()
    found, expected = (
        m.validation_curve(m.Calibrated(Centroids(), cv=2), *blobs(60), cv=3, **options)
        for m in (OURS, THEIRS)
    )
    assert len(toys.JOBS) == 6
    assert_allclose(found, expected, atol=ATOL)


def test_a_scorer_that_needs_the_model_gets_one():
    options = {"scoring": lambda model, X, y: model.best_threshold_, "cv": 3}
    assert_same_scores(lambda m: tuned(m, Centroids()), *blobs(60, 2), "refit", 3, **options)
