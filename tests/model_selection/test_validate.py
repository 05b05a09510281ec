"""`cross_validate` and `cross_val_score` against scikit-learn's."""

import inspect

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as reference
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.svm import SVC

from fastclf import model_selection
from fastclf.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    LeavePOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from tests.model_selection.toys import Centroids, blobs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

AVERAGED = [
    f"{ratio}_{average}"
    for ratio in ("precision", "recall", "f1")
    for average in ("micro", "macro", "weighted")
]


def assert_same(estimator, X, y, method, **options):
    got = cross_validate(estimator, X, y, **options)
    expected = reference.cross_validate(estimator, X, y, **options)
    assert got.method == method
    assert sorted(got) == sorted(expected)
    for key in expected:
        assert got[key].shape == expected[key].shape
        if not key.endswith("_time"):
            assert_allclose(got[key], expected[key], rtol=1e-12, err_msg=key)


@pytest.mark.parametrize(
    "name",
    [
        *("cross_val_score", "cross_val_predict", "cross_validate", "GridSearchCV"),
        *("learning_curve", "validation_curve", "permutation_test_score"),
    ],
)
def test_signatures_are_scikit_learns(name):
    ours, theirs = (inspect.signature(getattr(m, name)) for m in (model_selection, reference))
    described = [
        [(p.name, p.kind, repr(p.default)) for p in s.parameters.values() if p.name != "max_splits"]
        for s in (ours, theirs)
    ]
    assert described[0] == described[1]


@pytest.mark.parametrize("cv", [3, KFold(10), ShuffleSplit(4, random_state=0), TimeSeriesSplit(3)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_of_many_splits_at_once(cv, n_classes):
    scoring = ["accuracy", "balanced_accuracy", "matthews_corrcoef", *AVERAGED]
    if n_classes == 2:
        scoring += ["precision", "recall", "f1", "roc_auc", "average_precision"]
    X, y = blobs(30, n_classes)
    assert_same(Centroids(), X, y, "update", cv=cv, scoring=scoring)


def test_auc_of_over_a_thousand_small_splits():
    X, y = blobs(20, 2)
    X, cv = X.round(), LeavePOut(3)
    with pytest.warns(UndefinedMetricWarning):
        got = cross_val_score(Centroids(), X, y, cv=cv, scoring="roc_auc")
    some = list(cv.split(X))[::20]
    assert_allclose(
        got[::20], reference.cross_val_score(Centroids(), X, y, cv=some, scoring="roc_auc")
    )


@pytest.mark.parametrize("declines", [None, "some", "all"])
def test_training_scores_and_made_scorers(declines):
    X, y = blobs(24, 2)
    scoring = {
        "f2": make_scorer(fbeta_score, beta=2, pos_label="a"),
        "loss": "neg_log_loss",
        "f1": "f1",  # No label is 1, so this fails on every split.
    }
    method = "refit" if declines == "all" else "update"
    labels = np.array(["b", "a"])[y]
    options = {"cv": 3, "scoring": scoring, "return_train_score": True}
    assert_same(Centroids(declines=declines), X, labels, method, **options)


@pytest.mark.parametrize(
    "scoring",
    [lambda m, X, y: m.means_.sum() + len(y), lambda m, X, y: {"a": m.means_.sum(), "b": X.sum()}],
)
def test_a_callable_gets_a_real_model(scoring):
    assert_same(Centroids(), *blobs(), "refit", scoring=scoring, return_train_score=True)


def test_estimators_of_every_kind():
    X, y = blobs()
    assert_same(Ridge(), X, X[:, 0] + y, "refit", scoring=["r2", "neg_mean_absolute_error"])
    assert_same(Ridge(), X, X[:, :2], "refit")
    assert_same(KMeans(2, random_state=0), X, None, "refit")
    assert_same(SVC(kernel="precomputed"), X @ X.T, y, "refit", return_train_score=True)
    assert_same(LogisticRegression(), sparse.coo_array(X), y, "refit")


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, pd.DataFrame])
def test_input_types(convert):
    X, y = blobs()
    labels = pd.Series(np.array(["x", "y", "z"])[y], index=np.arange(30)[::-1])
    assert_same(Centroids(), convert(X), labels, "update")
    assert_same(Centroids(), convert(X), labels.tolist(), "update")


def test_groups_and_weights(rng):
    X, y = blobs()
    params = {"sample_weight": rng.integers(0, 3, 30).tolist()}
    assert_same(
        Centroids(), X, y, "update", cv=GroupKFold(3), groups=np.arange(30) % 7, params=params
    )


def test_metadata_routing(rng):
    X, y = blobs()
    params = {"w": rng.random(30), "sample_weight": rng.random(30), "groups": np.arange(30) % 7}
    with sklearn.config_context(enable_metadata_routing=True):
        model = Centroids().set_fit_request(sample_weight="w").set_score_request(sample_weight=True)
        assert_same(model, X, y, "update", cv=GroupKFold(3), params=params)


def test_masks_negative_indices_repeats_and_generators():
    X, y = blobs()
    mask = np.arange(30) % 4 == 0
    splits = [(~mask, mask), ([*range(20), 3, 3], [-1, -2, 3]), (np.arange(29, 9, -1), [1, 1, 0])]
    expected = reference.cross_val_score(Centroids(), X, y, cv=splits)
    assert_array_equal(cross_val_score(Centroids(), X, y, cv=iter(splits)), expected)


def test_models_and_indices_are_returned():
    X, y = blobs(6, 2)
    options = {"cv": LeavePOut(2), "return_estimator": True, "return_indices": True}
    got = cross_validate(Centroids(), X, y, **options)
    expected = reference.cross_validate(Centroids(), X, y, **options)
    for side in ("train", "test"):
        assert_array_equal(got["indices"][side], expected["indices"][side])
    assert_array_equal(*([m.means_ for m in r["estimator"]] for r in (got, expected)))


def test_failed_fits_get_the_error_score():
    X, y = blobs(8, 2)
    y = (np.arange(8) == 2).astype(int)
    with pytest.warns(FitFailedWarning, match="1 fits failed out of a total of 8"):
        scores = cross_val_score(LogisticRegression(), X, y, cv=LeaveOneOut(), error_score=-1)
    assert_array_equal(scores == -1, y)
    with pytest.raises(ValueError, match="at least 2 classes"):
        cross_val_score(LogisticRegression(), X, y, cv=LeaveOneOut(), error_score="raise")
    with pytest.raises(ValueError, match=r"(?s)All the 2 fits failed.*bias is negative"):
        cross_val_score(Centroids(bias=-1), *blobs(), cv=2)


def test_a_prediction_that_is_no_label_counts_as_wrong():
    abstains = RadiusNeighborsClassifier(radius=1, outlier_label=-1)
    assert -1 in reference.cross_val_predict(abstains, *blobs())
    assert_same(abstains, *blobs(), "refit", scoring=["accuracy", "f1_macro"], error_score="raise")


def test_a_method_that_fails_spoils_only_its_own_metrics():
    class Unsure(Centroids):
        def predict_proba(self, X):
            raise RuntimeError("no probabilities")

    with pytest.warns(UserWarning, match="no probabilities"):
        scores = cross_validate(Unsure(), *blobs(), scoring=["accuracy", "neg_log_loss"])
    assert_allclose(scores["test_accuracy"], reference.cross_val_score(Centroids(), *blobs()))
    assert np.isnan(scores["test_neg_log_loss"]).all()


def test_verbose_shows_a_bar_and_the_method(capsys):
    cross_val_score(Centroids(declines="some"), *blobs(), cv=4, verbose=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err
    assert "Method: update (2 of 4 models were refitted)" in err
