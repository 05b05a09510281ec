"""Learning and validation curves against scikit-learn's."""

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as reference
from sklearn import svm
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf import model_selection
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    LeavePOut,
    _curves,
    learning_curve,
    validation_curve,
)
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC
from tests.model_selection import toys
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCORINGS = st.sampled_from([None, "f1_macro", "balanced_accuracy", "matthews_corrcoef"])


def check(name, model, X, y, method, **options):
    found, expected = (
        getattr(m, name)(model, X, y, **options) for m in (model_selection, reference)
    )
    assert found.method == method
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert_allclose(ours, theirs, atol=1e-12)
    return found


@given(problems(), SCORINGS, st.booleans(), st.sampled_from([[0.3, 0.55, 1.0], [40, 12]]))
def test_a_learning_curve_is_the_plain_loops(problem, scoring, shuffle, sizes):
    options = {"scoring": scoring, "shuffle": shuffle, "random_state": 4, "train_sizes": sizes}
    check(
        "learning_curve",
        problem.model,
        problem.X,
        problem.y,
        "update",
        **problem.options,
        **options,
    )


@given(problems(), SCORINGS, st.sampled_from(["bias", "power"]))
def test_a_validation_curve_is_the_plain_loops(problem, scoring, name):
    options = {"scoring": scoring, "param_name": problem.prefix + name, "param_range": [2, 1, 2]}
    check(
        "validation_curve",
        problem.model,
        problem.X,
        problem.y,
        "update",
        **problem.options,
        **options,
    )


@pytest.mark.parametrize(
    ("last", "name", "values"),
    [
        (SVC(tol=1e-8), "C", [0.1, 1, 10]),
        (KNeighborsClassifier(), "n_neighbors", range(1, 8, 2)),
        (LinearDiscriminantAnalysis(), "shrinkage", [None, 0.5]),
    ],
)
def test_our_own_estimators_after_a_scaler(last, name, values):
    model, (X, y) = make_pipeline(StandardScaler(), last), blobs(120)
    options = {"param_name": f"{model.steps[1][0]}__{name}", "param_range": values}
    check("validation_curve", model, X, y, "update", **options)
    found = learning_curve(model, X, y, train_sizes=[30, 60, 90])
    assert_allclose(found[1:], reference.learning_curve(model, X, y, train_sizes=[30, 60, 90])[1:])


def test_a_search_nests_inside_either():
    search, data = GridSearchCV(Centroids(), {"bias": [0, 0.5, 2]}, cv=3), blobs(90)
    check("learning_curve", search, *data, "update", train_sizes=[30, 60], cv=3)
    options = {"param_name": "estimator__power", "param_range": [1, 2], "cv": 3}
    check("validation_curve", search, *data, "update", **options)


def test_all_sizes_are_one_group_unless_they_are_timed():
    for timed, groups in [(False, [15]), (True, [5, 5, 5])]:
        toys.JOBS.clear()
        found = learning_curve(
            Centroids(), *blobs(60), train_sizes=[20, 30, 40], return_times=timed
        )
        assert [len(job.splits) for job in toys.JOBS] == groups
    plain = reference.learning_curve(Centroids(), *blobs(60), train_sizes=[20, 30, 40])
    assert_allclose(found[1:3], plain[1:])
    assert np.shape(found[3:]) == (2, 3, 5)
    assert np.min(found[3:]) > 0


def test_batches_of_splits_change_nothing(monkeypatch):
    monkeypatch.setattr(_curves, "INDICES_AT_ONCE", 200)
    options = {"cv": LeaveOneOut(), "train_sizes": [9, 19], "shuffle": True, "random_state": 1}
    check("learning_curve", Centroids(), *blobs(20, 2), "update", **options)


def test_other_estimators_are_refitted():
    X, y = blobs(40)
    check("learning_curve", Ridge(), X, X[:, 0] + y, "refit")
    check(
        "learning_curve", svm.SVC(kernel="precomputed"), X @ X.T, y, "refit", train_sizes=[20, 30]
    )
    check("validation_curve", Ridge(), X, X[:, :2], "refit", param_name="alpha", param_range=[1, 9])


def test_incremental_learning(rng):
    (X, y), options = blobs(60), {"exploit_incremental_learning": True}
    options |= {"train_sizes": [0.4, 0.7, 1.0], "shuffle": True, "random_state": 0}
    params = {"sample_weight": rng.random(60)}
    found = check(
        "learning_curve", SGDClassifier(random_state=0), X, y, "refit", params=params, **options
    )
    assert found.n_refits == 15
    check("learning_curve", MiniBatchKMeans(2, random_state=0), X, None, "refit", **options)
    with pytest.raises(ValueError, match="needs partial_fit, which Centroids lacks"):
        learning_curve(Centroids(), X, y, **options)


def test_weights_are_routed_to_the_fits_and_the_scores(rng):
    params = {"w": rng.random(60), "sample_weight": rng.random(60)}
    with sklearn.config_context(enable_metadata_routing=True):
        model = Centroids().set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        check("learning_curve", model, *blobs(60), "update", params=params, train_sizes=[20, 40])
        options = {"params": params, "param_name": "bias", "param_range": [0, 1]}
        check("validation_curve", model, *blobs(60), "update", **options)


def test_a_size_or_a_value_that_fails_gets_the_error_score():
    X, y = blobs(40)
    with pytest.warns(FitFailedWarning, match="4 fits failed out of a total of 8"):
        _, train, test = learning_curve(
            SVC(), X, y, train_sizes=[1, 30], cv=KFold(4), error_score=-1
        )
    assert_array_equal(np.stack([train, test]) == -1, [[[True] * 4, [False] * 4]] * 2)
    for values, method in [([1, "x", 2], "update"), (["x"], "refit")]:
        with pytest.warns(FitFailedWarning):
            check(
                "validation_curve", SVC(gamma=0.3), X, y, method, param_name="C", param_range=values
            )
    with pytest.raises(ValueError, match="bias is negative"):
        validation_curve(
            Centroids(), X, y, param_name="bias", param_range=[-1], error_score="raise"
        )


def test_equal_sizes_are_joined_with_a_warning():
    with pytest.warns(RuntimeWarning, match="3 entries give 2 sizes") as caught:
        sizes, *_ = learning_curve(Centroids(), *blobs(), train_sizes=[0.5, 0.51, 1.0])
    assert_array_equal(sizes, [12, 24])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_sizes": [0.0, 1.0]}, r"from 0.0 to 1.0.* within \(0, 1\]"),
        ({"train_sizes": [0.5, np.nan]}, "train_sizes runs from nan"),
        ({"train_sizes": [5, 25]}, r"within \(0, 24\]"),
        ({"train_sizes": []}, "list of numbers"),
        ({"train_sizes": ["half"]}, "list of numbers"),
        ({"scoring": ["accuracy"]}, "one metric"),
        ({"cv": LeavePOut(15)}, "155,117,520 splits"),
    ],
)
def test_bad_arguments_of_a_learning_curve(options, message):
    with pytest.raises(ValueError, match=message):
        learning_curve(Centroids(), *blobs(), **options)


def test_bad_arguments_of_a_validation_curve():
    with pytest.raises(ValueError, match="param_range is empty"):
        validation_curve(Centroids(), *blobs(), param_name="bias", param_range=[])
    with pytest.raises(ValueError, match="Invalid parameter 'gamma'"):
        validation_curve(Centroids(), *blobs(), param_name="gamma", param_range=[1])
