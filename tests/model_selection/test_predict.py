import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as reference
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from fastclf.model_selection import KFold, LeaveOneOut, LeavePOut, ShuffleSplit, cross_val_predict
from tests.model_selection.toys import Centroids, blobs


def both(*args, **options):
    return cross_val_predict(*args, **options), reference.cross_val_predict(*args, **options)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("cv", [3, LeaveOneOut(), KFold(4, shuffle=True, random_state=0)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_equals_scikit_learn(method, cv, n_classes):
    X, y = blobs(20, n_classes)
    labels = np.array(["c", "a", "b"])[y]
    got, expected = both(Centroids(declines="some"), X, labels, cv=cv, method=method)
    assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "predict_log_proba"])
def test_a_class_that_a_fold_lacks_keeps_its_column(method):
    X, y = blobs(16)
    y = np.where(np.arange(16) == 5, 1, 2 * y)
    model = LogisticRegression() if method == "predict_log_proba" else Centroids()
    with pytest.warns(RuntimeWarning, match="training fold"):
        assert_allclose(*both(model, X, y, cv=KFold(4), method=method))


def test_labels_in_a_table_of_one_column_keep_their_columns_too():
    X, y = blobs()[0], np.repeat([0, 1, 2], 10)
    options = {"cv": reference.KFold(3), "method": "predict_proba"}
    with warnings.catch_warnings(action="ignore"):
        got = cross_val_predict(GaussianNB(), X, y[:, None], **options)
        assert_allclose(got, reference.cross_val_predict(GaussianNB(), X, y, **options))


def test_two_class_decisions_do_not_fill_three_columns():
    X, y = blobs(12, 2)
    y[0] = 2
    with pytest.raises(ValueError, match="2 of the 3 classes"):
        cross_val_predict(Centroids(), X, y, cv=LeaveOneOut(), method="decision_function")


def test_class_weights_may_be_keyed_by_text_labels():
    X, y = blobs(20, 2)
    named, numbered = (LogisticRegression(class_weight={key: 3}) for key in ("a", 0))
    got = cross_val_predict(named, X, np.array(["a", "b"])[y], method="predict_proba")
    assert_allclose(got, reference.cross_val_predict(numbered, X, y, method="predict_proba"))


def test_regression_and_several_targets():
    X, y = blobs()
    assert_allclose(*both(Ridge(), X, X[:, :2] ** 2))
    targets = np.column_stack([y, y == 0])
    for got, expected in zip(
        *both(KNeighborsClassifier(), X, targets, method="predict_proba"), strict=True
    ):
        assert_allclose(got, expected)


@pytest.mark.parametrize("cv", [LeavePOut(15), ShuffleSplit(3)])
def test_only_partitions(cv):
    with pytest.raises(ValueError, match="only works for partitions"):
        cross_val_predict(Centroids(), *blobs(), cv=cv)
