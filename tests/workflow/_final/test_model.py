"""The threshold comes from held-out predictions, and stays with the model."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastclf import io
from fastclf.workflow import compare, evaluate, read_data, train

FIXED = {"params": {"C": 1, "tol": 1e-10}}


@pytest.fixture
def data(traffic, dataset):
    return dataset(traffic, negative="normal")


def cross_validated(traffic, C):
    """Each row's truth, and its probability from scikit-learn's cross-validation."""
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression(C=C, tol=1e-10))
    truth = traffic.label != "normal"
    folds, X = StratifiedKFold(5, shuffle=True, random_state=0), traffic.drop(columns="label")
    return truth, cross_val_predict(model, X, truth, cv=folds, method="predict_proba")[:, 1]


@pytest.fixture
def held_out(traffic):
    """A split has four fifths of the rows, so the same penalty for each takes a larger C."""
    return cross_validated(traffic, 5 / 4)


@pytest.mark.parametrize(
    ("goal", "merit"),
    [
        ({"max_fpr": 0.05}, lambda tp, fp, fn, tn: (fp <= 0.05 * (fp + tn), tp, -fp)),
        ({"min_precision": 0.9}, lambda tp, fp, fn, tn: (tp >= 0.9 * (tp + fp), tp, -fp)),
        ({"min_recall": 0.95}, lambda tp, fp, fn, tn: (tp >= 0.95 * (tp + fn), -fp, tp)),
        ({"costs": {"fn": 4}}, lambda tp, fp, fn, tn: (-4 * fn - fp, -fp)),
    ],
)
def test_the_threshold_is_the_best_on_held_out_rows(data, held_out, tmp_path, goal, merit):
    truth, scores = held_out

    def counts(threshold):
        return tuple(np.bincount(2 * (scores < threshold) + ~truth, minlength=4))

    expected = max(map(counts, scores), key=lambda own: merit(*own))
    result = compare(data, models="logistic", **FIXED, **goal)
    point = result.operating_point
    assert (point.tp, point.fp, point.fn, point.tn) == counts(point.threshold) == expected
    io.save(result.fit_best(), tmp_path / "model")
    kept = io.load(tmp_path / "model"), train(data, "logistic", **FIXED, **goal)
    assert [model.threshold for model in kept] == [point.threshold] * 2


@pytest.mark.parametrize("name", ["knn", "perceptron", "linear-svm", "qda", "kda", "svm"])
def test_a_budget_holds_on_new_rows(data, rng, traffic, name):
    model = train(data, name, max_fpr=0.1)
    normal = traffic.sample(4000, replace=True, random_state=0)
    normal = normal.assign(signal=rng.normal(size=4000), noise=rng.normal(size=4000))
    assert 0.01 < np.mean(model.predict(normal) != "normal") < 0.16


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("logistic", {"C": 1e-4}),
        ("logistic", {"alpha": 1e3}),
        ("kda", {"gamma": 0.1, "ridge": 1000}),
        ("svm", {"gamma": 0.1, "C": 0.02}),
    ],
)
@pytest.mark.parametrize("option", ["drop", "time"])
def test_a_budget_holds_for_a_model_whose_scores_grow_with_the_rows(rng, name, params, option):
    y = rng.random(1800) < 0.3
    frame = pd.DataFrame(rng.normal(size=(1800, 2)) + y[:, None], columns=["a", "b"])
    data = read_data(frame.assign(day=range(1800), y=y), **{option: "day"})
    model = train(data, name, params=params, max_fpr=0.05)
    assert 0.03 < model.predict(rng.normal(size=(4000, 2))).mean() < 0.07


def test_a_test_file_judges_the_threshold_and_does_not_choose_it(traffic, dataset, save_frame):
    data, path = dataset(traffic[:300], negative="normal"), save_frame(traffic[300:], "new.csv")
    result = compare(data, models="logistic", test=path, max_fpr=0.05, **FIXED)
    model, point = train(data, "logistic", max_fpr=0.05, **FIXED), result.operating_point
    assert point.threshold == model.threshold
    found = evaluate(model, path)
    assert found.confusion_matrix.tolist() == [[point.tn, point.fp], [point.fn, point.tp]]
    assert result.recall_by_label == found.recall_by_label
    wrong = np.flatnonzero((model.predict(traffic) == "normal") != (traffic.label == "normal"))
    assert {mistake.row for mistake in result.mistakes(99)} == set(wrong[wrong >= 300] - 298)


@pytest.mark.parametrize("goal", [{}, {"max_fpr": 0.05}])
def test_each_original_label_has_its_recall(data, traffic, held_out, goal):
    result = compare(data, models="logistic", **FIXED, **goal)
    truth, scores = held_out if goal else cross_validated(traffic, 1)  # The ranking's own.
    hits = (scores >= (result.operating_point.threshold if goal else 0.5)) == truth
    expected = hits.groupby(traffic.label).agg(["size", "mean"]).loc[["normal", "flood", "quiet"]]
    assert [own.label for own in result.recall_by_label] == list(expected.index)
    assert_allclose([own[1:] for own in result.recall_by_label], expected)


def test_too_few_negatives_are_named(data, save_frame, traffic, caplog):
    with caplog.at_level(logging.WARNING, "fastclf.workflow"):
        compare(data, models="lda", max_fpr=0.001)
        evaluate(train(data, "lda", max_fpr=0.001), save_frame(traffic), max_fpr=0.001)
    assert (
        sum("--max-fpr 0.001" in message and "too few" in message for message in caplog.messages)
        == 3
    )


def test_limits_that_cannot_be_kept_leave_the_ranking_but_no_model(data):
    result = compare(data, models="lda", min_recall=1, max_fpr=0.05)
    assert result.operating_point is None
    with pytest.raises(ValueError, match=r"lda: no threshold.*--min-recall"):
        result.fit_best()


def test_the_table_of_thresholds_and_the_mistakes(data, traffic, held_out):
    result, (truth, scores) = compare(data, models="logistic", **FIXED), held_out
    for point in result.thresholds():
        called = scores >= point.threshold
        assert (point.tp, point.fp) == ((called & truth).sum(), (called & ~truth).sum())
    wrongness = np.where(truth, 1 - scores, scores)
    worst, (rows, labels, _, sureness) = (
        np.argsort(-wrongness)[:5],
        zip(*result.mistakes(5), strict=True),
    )
    assert list(rows) == list(worst + 2)  # The header is row 1.
    assert list(labels) == list(traffic.label[worst])
    assert_allclose(sureness, wrongness[worst], atol=1e-6)


def test_a_comparison_can_be_pickled(data):
    result = compare(data, models="lda", max_fpr=0.05)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
