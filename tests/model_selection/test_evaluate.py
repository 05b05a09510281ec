import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn import model_selection as reference
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from fastclf.model_selection import Evaluation, KFold, LeaveOneOut, LeavePOut, evaluate
from fastclf.neighbors import KNeighborsClassifier
from tests.model_selection.toys import Centroids, blobs
from tests.shortcuts import mean_confusion


@pytest.mark.parametrize("declines", [None, "some", "all"])
def test_figures_are_pooled_over_folds(declines):
    X, y = blobs(41)
    result = evaluate(Centroids(declines=declines), X, y, cv=3, training_accuracy=True)
    predicted = reference.cross_val_predict(Centroids(), X, y, cv=3)
    assert result.method == ("refit" if declines == "all" else "update")
    assert result.n_splits == 3
    assert_allclose(result.confusion_matrix, metrics.confusion_matrix(y, predicted) / 3)
    assert_allclose(result.accuracy, metrics.accuracy_score(y, predicted))
    assert_allclose(result.precision, metrics.precision_score(y, predicted, average=None))
    assert_allclose(result.recall, metrics.recall_score(y, predicted, average=None))
    aucs = reference.cross_val_score(Centroids(), X, y, cv=3, scoring="roc_auc_ovr")
    assert_allclose(result.auc, aucs.mean())
    assert not result.auc_pooled
    assert result.training_accuracy == Centroids().fit(X, y).score(X, y)


def test_leave_one_out_auc_is_pooled_and_marked():
    X, y = blobs(20, 2)
    result = evaluate(Centroids(), X, y, cv=LeaveOneOut())
    scores = reference.cross_val_predict(
        Centroids(), X, y, cv=LeaveOneOut(), method="decision_function"
    )
    assert_allclose(result.auc, metrics.roc_auc_score(y, scores))
    assert result.auc_pooled
    assert "pooled" in str(result)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_leave_pair_out_auc_counts_the_splits_that_hold_both_classes():
    X, y = blobs(10, 2)
    aucs = reference.cross_val_score(Centroids(), X, y, cv=LeavePOut(2), scoring="roc_auc")
    assert_allclose(evaluate(Centroids(), X, y, cv=LeavePOut(2)).auc, np.nanmean(aucs))


def test_pairwise_decision_values_give_no_auc():
    assert evaluate(SVC(decision_function_shape="ovo"), *blobs()).auc is None
    assert evaluate(SVC(), *blobs()).auc > 0.5


@pytest.mark.parametrize("p", [2, 3, 7])
def test_enumeration_where_splits_lose_a_class(p):
    X, _ = blobs(8)
    y = np.array(list("aabbbbbc"))
    result = evaluate(Centroids(), X, y, cv=LeavePOut(p))
    assert result.method == ("refit" if p == 7 else "enumeration")
    assert result.n_splits == math.comb(8, p)
    assert_allclose(result.confusion_matrix, mean_confusion(Centroids(), X, y, LeavePOut(p)))


def test_samples_are_seeded_and_their_error_is_calibrated():
    X, y = blobs(12, 2)
    scores = reference.cross_val_score(Centroids(), X, y, cv=LeavePOut(3))
    first, again, other = (
        evaluate(Centroids(), X, y, cv=LeavePOut(3), n_samples=1000, random_state=seed)
        for seed in (0, 0, 1)
    )
    assert (first.method, first.n_splits) == ("sampled", 1000)
    assert_array_equal(first.confusion_matrix, again.confusion_matrix)
    assert first.accuracy != other.accuracy
    assert_allclose(first.standard_error, scores.std() / math.sqrt(1000), rtol=0.1)
    assert abs(first.accuracy - scores.mean()) < 3 * first.standard_error
    assert "standard error" in str(first)


@pytest.mark.parametrize("cv", [LeavePOut(10), KFold(7)])
def test_the_same_samples_are_drawn_for_a_shortcut_and_for_refits(cv):
    results = [
        evaluate(Centroids(declines=declines), *blobs(), cv=cv, n_samples=150, random_state=0)
        for declines in (None, "some", "all")
    ]
    assert [result.n_refits for result in results] == [0, 75, 150]
    for result in results[1:]:
        assert_array_equal(result.confusion_matrix, results[0].confusion_matrix)
        assert_allclose(result.standard_error, results[0].standard_error)


def test_the_report():
    result = Evaluation(np.array(["no", "\x1b[2J"]), np.array([[3, 1], [0, 1.5]]), 1200, "update")
    assert str(result).splitlines() == [
        "accuracy  0.8182",
        "splits    1,200",
        "method    update",
        "",
        "class      precision  recall",
        "no            1.0000  0.7500",
        r"'\x1b[2J'     0.6000  1.0000",
        "",
        "mean of a split",
        r"true \ predicted  no  '\x1b[2J'",
        "no                 3          1",
        r"'\x1b[2J'          0        1.5",
    ]
    assert json.loads(result.to_json())["n_splits"] == 1200


def test_a_count_of_thousands_of_digits_prints():
    result = Evaluation(np.arange(2), np.eye(2), math.comb(20_000, 6_000), "closed form")
    text = json.loads(result.to_json())["n_splits"]
    mantissa, exponent = text.split("e+")
    assert_allclose(math.log10(float(mantissa)) + int(exponent), math.log10(result.n_splits))
    assert text in str(result)


def test_only_classifiers_and_labels():
    X, y = blobs()
    with pytest.raises(ValueError, match="Ridge is not one"):
        evaluate(Ridge(), X, y)
    with pytest.raises(ValueError, match="class labels"):
        evaluate(Centroids(), X, X[:, 0])


@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), LeavePOut(2)])
def test_each_splits_score_and_predictions_are_those_of_its_refit(rng, cv):
    X, y = rng.normal(size=(14, 2)), np.array(["a", "b"] * 6 + ["c", "a"])
    result = evaluate(KNeighborsClassifier(3, weights="distance"), X, y, cv=cv)
    splits, rows, labels = result.predictions
    for number, (train, test) in enumerate(cv.split(X)):
        model = KNeighborsClassifier(3, weights="distance").fit(X[train], y[train])
        assert rows[splits == number].tolist() == test.tolist()
        assert labels[splits == number].tolist() == model.predict(X[test]).tolist()
        assert result.split_scores[number] == pytest.approx(model.score(X[test], y[test]))
    assert result.interval[0] < result.accuracy < result.interval[1]


def test_copies_within_a_group_do_not_narrow_the_interval(rng):
    X, y, groups = rng.normal(size=(40, 2)), np.arange(40) % 2, np.arange(40)
    cv = reference.GroupKFold(4)
    once, copied = (
        evaluate(KNeighborsClassifier(1), X[rows], y[rows], cv=cv, groups=groups[rows])
        for rows in (groups, groups.repeat(5))
    )
    assert copied.interval == pytest.approx(once.interval)
