import json
import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from fastclf.neighbors import KNeighborsClassifier as OurNeighbors
from fastclf.workflow import compare, read_data
from fastclf.workflow._compare import nested_cv
from fastclf.workflow._compare.cv_plan import make_cv_plan
from fastclf.workflow._compare.families import make_specs
from fastclf.workflow._compare.splitting import RowStructure, sample_rows
from fastclf.workflow._compare.tuning import approximation_notes


@pytest.fixture
def frame(rng):
    y = np.arange(120) % 2
    return pd.DataFrame(
        {
            "a": np.where(rng.random(120) < 0.2, np.nan, 100 * (y + rng.normal(size=120))),
            "b": rng.normal(size=120) - y,
            "kind": np.array(["p", "q", "r"])[rng.integers(2, size=120) + y],
            "y": y,
        }
    )


def reference(classifier):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer((numbers, ["a", "b"]), (OneHotEncoder(), ["kind"]))
    return make_pipeline(encoder, classifier)


def test_figures_equal_those_of_a_scikit_learn_pipeline(frame, save_frame):
    best = compare(save_frame(frame), models="svm", params={"C": 2, "gamma": 0.2, "tol": 1e-8}).best
    folds, model = StratifiedKFold(5, shuffle=True, random_state=0), SVC(C=2, gamma=0.2, tol=1e-8)
    options = {"cv": folds, "scoring": ["accuracy", "roc_auc"], "return_train_score": True}
    scores = cross_validate(reference(model), frame, frame.y, **options)
    predicted = cross_val_predict(reference(model), frame, frame.y, cv=folds)
    assert best.accuracy == pytest.approx(scores["test_accuracy"].mean())
    assert best.spread == pytest.approx(scores["test_accuracy"].std())
    assert best.auc == pytest.approx(scores["test_roc_auc"].mean())
    assert best.training_accuracy == pytest.approx(scores["train_accuracy"].mean())
    assert best.balanced_accuracy == pytest.approx(balanced_accuracy_score(frame.y, predicted))


@pytest.mark.parametrize("tie_break", ["lowest", "nearest"])
def test_tied_votes_go_as_the_estimator_decides(frame, save_frame, tie_break):
    params = {"n_neighbors": 2, "tie_break": tie_break}
    best = compare(save_frame(frame), models="knn", params=params).best
    folds, model = StratifiedKFold(5, shuffle=True, random_state=0), OurNeighbors(**params)
    predicted = cross_val_predict(reference(model), frame, frame.y, cv=folds)
    assert best.confusion_matrix.tolist() == pd.crosstab(frame.y, predicted).to_numpy().tolist()


def test_a_test_file_is_scored_in_any_column_order(frame, save_frame):
    train, test = frame[:80], frame[80:]
    path = save_frame(test[["y", "kind", "b", "a"]], "test.csv")
    best = compare(save_frame(train), test=path, models="knn", params={"n_neighbors": 5}).best
    expected = reference(KNeighborsClassifier()).fit(train, train.y).score(test, test.y)
    assert best.accuracy == pytest.approx(expected)


@pytest.mark.parametrize("cv", [3, "loo", "leave-7-out"])
def test_no_scored_row_takes_part_in_its_tuning(save_frame, monkeypatch, cv):
    tuned, fitted, predict = [], [], nested_cv.predict_splits

    def tune(task, spec, X, train):
        tuned.append(set(train))
        return {}

    def score(candidates, X, codes, splits, methods):
        fitted.extend((set(splits.train(s)), set(splits.held_out(s))) for s in range(len(splits)))
        assert all(not (test - train) & tuned[-1] for train, test in fitted[-len(splits) :])
        return predict(candidates, X, codes, splits, methods)

    monkeypatch.setattr(nested_cv, "tune", tune)
    monkeypatch.setattr(nested_cv, "predict_splits", score)
    path = save_frame(pd.DataFrame({"x": np.arange(30) + 0.5, "y": np.arange(30) % 2}))
    compare(path, models="logistic", cv=cv, splits=None if cv == 3 else 30, scale=False)
    assert min(map(len, tuned)) >= 20
    assert set().union(*(test - train for train, test in fitted)) == set(range(30))


def test_fixed_neighbours_get_the_closed_form_and_others_a_sample(save_frame):
    X, y = load_iris(return_X_y=True)
    path = save_frame(pd.DataFrame((X[50:] * 10).round(), columns=list("abcd")).assign(y=y[50:]))
    options = {"params": {"n_neighbors": 5}, "scale": False, "splits": 4}
    result = compare(path, models=["knn", "lda"], cv="leave-30-out", **options)
    found = {model.name: model for model in result.models}
    assert found["knn"].accuracy == pytest.approx(0.94148143853646, abs=1e-12)
    assert (found["knn"].method, found["knn"].n_splits) == ("closed form", math.comb(100, 30))
    assert (found["lda"].method, found["lda"].n_splits) == ("sampled", 4)
    assert "4 of them are sampled" in result.notes[0]


def test_the_closed_form_gives_way_to_a_ranking_by_auc(frame, save_frame):
    options = {"params": {"n_neighbors": 5}, "scale": False, "splits": 3, "metric": "auc"}
    result = compare(save_frame(frame[["b", "y"]]), models="knn", cv="leave-30-out", **options)
    assert (result.models[0].name, result.models[0].method) == ("knn", "sampled")


def test_a_count_of_thousands_of_digits_prints(rng, save_frame):
    path = save_frame(pd.DataFrame({"x": rng.normal(size=16_000), "y": np.arange(16_000) % 2}))
    options = {"params": {"n_neighbors": 1}, "scale": False, "splits": 1}
    result = compare(path, models="knn", cv="leave-8000-out", **options)
    for text in (str(result), str(result.best), json.dumps(result.to_dict())):
        assert "1.90460e+4814" in text


def test_holding_a_row_out_does_not_sink_the_baseline(frame, save_frame):
    baseline = compare(save_frame(frame[:20]), models="lda", cv="loo").models[-1]
    assert (baseline.name, baseline.accuracy, baseline.auc) == ("majority", 0.5, 0.5)


def test_alpha_goes_to_one_model_and_takes_the_place_of_c():
    both = make_specs(["perceptron", "logistic"], {"alpha": 0.01}, False, 0)
    assert [spec.fixed for spec in both] == [{"alpha": 0.01}, {}]
    (alone,) = make_specs(["logistic"], {"alpha": 0.01}, False, 0)
    assert (alone.fixed, alone.axes) == ({"alpha": 0.01}, {})


def test_models_that_save_time_alike_share_a_notice():
    specs = make_specs(["knn", "lda", "svm", "majority"], None, False, 0)
    assert approximation_notes(specs, 5000) == []
    assert approximation_notes(specs, 12_000) == [
        "knn, lda: tuned on a sample of 10,000 rows, to save time",
        "svm: tuned on a sample of 5,000 rows, to save time",
    ]


def test_sampled_splits_are_uniform_and_few_are_enumerated():
    def splits(cv, n_rows, most):
        plan = make_cv_plan(cv, RowStructure(np.arange(n_rows) % 2), most, 0)
        return [tuple(test) for test in plan.tests]

    assert sorted(splits("loo", 23, None)) == [(row,) for row in range(23)]
    assert len(set(splits("leave-2-out", 8, None))) == 28
    counts = np.bincount(np.ravel(splits("leave-7-out", 100, 5000)))
    assert counts.sum() == 35_000
    assert abs(counts - 350).max() < 20


def test_a_sample_keeps_the_proportions_and_the_rare_classes():
    codes = np.repeat([0, 1, 2], [9000, 998, 2])
    assert np.bincount(codes[sample_rows(codes, 1000, 0)]).tolist() == [900, 100, 2]


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1", "auc"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_model_runs_with_every_metric_and_a_class_of_one_row(
    frame, save_frame, metric, n_classes
):
    frame.loc[0, "y"] = n_classes - 1
    result = compare(save_frame(frame), metric=metric, balanced=True, cv=2)
    scores = [getattr(model, metric) for model in result.models]
    assert (len(scores), result.models[-1].name) == (9, "majority")
    assert scores == sorted(scores, reverse=True)


def test_a_cluster_gives_the_same_ranking(frame, save_frame):
    distributed = pytest.importorskip("distributed")
    data, options = read_data(save_frame(frame)), {"models": ["knn", "logistic"], "cv": 3}
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **local) as cluster:
        spread = compare(data, scheduler=cluster.scheduler_address, **options)
        assert cluster.scheduler.n_tasks >= 9
    for there, here in zip(spread.models, compare(data, **options).models, strict=True):
        assert (there.name, there.accuracy, there.params) == (here.name, here.accuracy, here.params)


@pytest.mark.published
@pytest.mark.parametrize(
    ("name", "target", "n_rows", "said"),
    [
        ("iris.data", None, 150, "Iris-setosa (50)"),
        ("adult.data", None, 32_561, "column 2 (1,836)"),
        ("bank.csv", None, 4521, "imbalanced"),
        ("winequality-red.csv", None, 1599, "11 features"),
        ("titanic_train.csv", "Survived", 891, "PassengerId (identifier), Name (free text)"),
        ("KDDTrain+_20Percent.txt", 42, 25_192, "'spy' (1 row)"),
    ],
)
def test_files_as_their_publishers_saved_them(name, target, n_rows, said):
    data = read_data(Path(os.environ["FASTCLF_DATA"], "raw", name), target=target)
    assert len(data.y) == n_rows
    assert said in "\n".join([*data.describe(), *data.notes])
    assert compare(data, models="lda", cv=2).models[0].name == "lda"
