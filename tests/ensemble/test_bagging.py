"""Bagging, against scikit-learn's and against members fitted on copies of their rows."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, metrics
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from fastclf.ensemble import BaggingClassifier
from fastclf.linear_model import LogisticRegression, Perceptron
from fastclf.model_selection import cross_val_predict
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, LinearSVC

X, Y = load_iris(return_X_y=True)
few_members = pytest.mark.filterwarnings("ignore:.*drawn by every member")


class Spy(GaussianNB):
    """Records how, and in which process, it was fitted."""

    def fit(self, X, y, sample_weight=None):
        self.n_rows_, self.weights_, self.process_ = len(X), sample_weight, os.getpid()
        return super().fit(X, y, sample_weight)


class WeighingSpy(Spy):
    def _weight_equals_copy(self):
        return True


@pytest.mark.parametrize("member", [None, GaussianNB()], ids=str)
def test_conventions(check_conventions, member):
    reason = "a weight changes the random draws"
    excused = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    check_conventions(BaggingClassifier(member, 5), excused=excused)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_samples": 0.5, "max_features": 2},
        {"max_samples": 60, "bootstrap": False},
        {"bootstrap_features": True},
        {"oob_score": True, "n_estimators": 40, "max_features": 0.75},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:When fitting")
def test_a_seed_gives_scikit_learns_ensemble(rng, options, weighted):
    weights, queries = rng.random(150) + 1 if weighted else None, X + rng.normal(size=X.shape)
    ours = BaggingClassifier(random_state=1, **options).fit(X, Y, weights)
    theirs = ensemble.BaggingClassifier(random_state=1, **options).fit(X, Y, sample_weight=weights)
    assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert_array_equal(ours.estimators_features_, theirs.estimators_features_)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    if ours.oob_score:
        assert_allclose(ours.oob_decision_function_, theirs.oob_decision_function_)
        assert ours.oob_score_ == theirs.oob_score_


@pytest.mark.parametrize(
    "member",
    [
        SVC(tol=1e-10, class_weight="balanced"),
        SVC(probability=True),
        LogisticRegression(tol=1e-12, class_weight="balanced"),
        LinearSVC(tol=1e-12),
        Perceptron(),
        DecisionTreeClassifier(min_samples_leaf=5),
        make_pipeline(StandardScaler(), SVC(tol=1e-10)),
    ],
    ids=str,
)
def test_each_member_equals_a_fit_on_copies(member):
    model = BaggingClassifier(member, 3, max_features=3, random_state=0).fit(X, Y)
    method = "predict_proba" if hasattr(member, "predict_proba") else "decision_function"
    answers = []
    draws = zip(model, model.estimators_samples_, model.estimators_features_, strict=True)
    for fitted, rows, features in draws:
        twin = clone(fitted).fit(X[np.sort(rows)][:, features], Y[np.sort(rows)])
        answers.append(getattr(twin, method)(X[:, features]))
    assert_allclose(getattr(model, method)(X), np.mean(answers, axis=0), atol=1e-7)


def test_weights_go_only_to_an_estimator_that_asks_for_them():
    copied, weighed = (BaggingClassifier(spy, 1).fit(X, Y)[0] for spy in (Spy(), WeighingSpy()))
    assert (copied.n_rows_, copied.weights_) == (150, None)
    assert weighed.n_rows_ < weighed.weights_.sum() == 150
    assert SVC()._weight_equals_copy()
    assert LogisticRegression()._weight_equals_copy()


@pytest.mark.parametrize("base", [KNeighborsClassifier, LogisticRegression])
def test_a_subclass_is_fitted_and_asked_through_its_own_methods(base):
    class Logarithmic(base):
        def fit(self, X, y):
            return super().fit(np.log(X), y)

        def predict_proba(self, X):
            return super().predict_proba(np.log(X))

    model = BaggingClassifier(Logarithmic(), 3, random_state=0).fit(X, Y)
    twins = [Logarithmic().fit(X[rows], Y[rows]) for rows in np.sort(model.estimators_samples_)]
    assert_allclose(model.predict_proba(X), np.mean([t.predict_proba(X) for t in twins], axis=0))


@pytest.mark.parametrize("member", [SVC(), Perceptron(), DecisionTreeClassifier()], ids=str)
@pytest.mark.filterwarnings("ignore:Perceptron still made")  # No line cuts off the middle class.
def test_a_class_of_one_row_keeps_its_column(member):
    rows, labels = np.array([[0], [1], [2], [20], [50], [51], [52.0]]), np.array(list("cccbaaa"))
    member = clone(member).set_params(class_weight={"b": 5})
    model = BaggingClassifier(member, 60, random_state=0).fit(rows, labels)
    assert {len(fitted.classes_) for fitted in model} >= {2, 3}
    assert_array_equal(model.classes_, ["a", "b", "c"])
    votes = np.mean([fitted.predict(rows)[:, None] == model.classes_ for fitted in model], axis=0)
    assert_allclose(model.predict_proba(rows), votes)


def test_a_sample_of_one_class_votes_for_it():
    model = BaggingClassifier(SVC(), 20, max_samples=1, random_state=0).fit(X, Y)
    shares = np.bincount(Y[np.ravel(model.estimators_samples_)]) / 20
    assert_allclose(model.predict_proba(X[:1])[0], shares)
    with pytest.raises(ValueError, match="No member's sample has every class"):
        model.decision_function(X)


def test_rows_never_left_out_are_not_counted():
    model = BaggingClassifier(n_estimators=2, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="rows were drawn by every member") as caught:
        model.fit(X, Y)
    always = np.intersect1d(*model.estimators_samples_)
    assert str(caught[0].message).startswith(f"{len(always)} of 150")
    assert_array_equal(np.flatnonzero(np.isnan(model.oob_decision_function_[:, 0])), always)
    right = model.oob_decision_function_.argmax(axis=1) == Y
    assert model.oob_score_ == np.delete(right, always).mean()


@few_members
@pytest.mark.parametrize("balanced", [False, True])
def test_rows_of_weight_zero_are_absent(rng, balanced):
    weights = rng.integers(0, 3, 150) * (Y != 0)
    kept, model = weights > 0, BaggingClassifier(oob_score=True, balanced=balanced, random_state=0)
    whole, part = clone(model).fit(X, Y, weights), model.fit(X[kept], Y[kept], weights[kept])
    assert_array_equal(whole.predict_proba(X), part.predict_proba(X))
    assert whole.oob_score_ == part.oob_score_


@given(st.lists(st.integers(2, 20), min_size=2, max_size=4), st.booleans(), st.data())
def test_balanced_samples_have_equal_classes(sizes, bootstrap, data):
    y, least = np.repeat(np.arange(len(sizes)), sizes), min(sizes)
    choices = [(None, least), (0.5, least // 2), (2 * len(sizes) + 1, 2)]
    wanted, each = data.draw(st.sampled_from(choices))
    options = {"max_samples": wanted, "bootstrap": bootstrap, "balanced": True, "random_state": 0}
    for rows in BaggingClassifier(n_estimators=2, **options).fit(y[:, None], y).estimators_samples_:
        assert_array_equal(np.bincount(y[rows]), [each] * len(sizes))
        assert bootstrap or len(set(rows)) == len(rows)


@pytest.mark.published
@pytest.mark.parametrize(
    ("balanced", "in_the_manual"),
    [(False, [0.554, 0.847, 0.776, 0.987, 0.934]), (True, [0.854, 0.289, 0.902, 0.948, 0.942])],
)
def test_balancing_raises_recall_on_mammography(load_published, balanced, in_the_manual):
    X, y = load_published("mammography")
    model = BaggingClassifier(n_estimators=50, balanced=balanced, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    shares = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
    names = "recall", "precision", "balanced_accuracy", "accuracy"
    found = np.unique(y)[shares.argmax(axis=1)]
    figures = [getattr(metrics, f"{name}_score")(y, found) for name in names]
    assert_allclose([*figures, metrics.roc_auc_score(y, shares[:, 1])], in_the_manual, atol=5e-4)


def test_warm_start_equals_one_fit():
    model = BaggingClassifier(n_estimators=3, warm_start=True, random_state=0).fit(X, Y)
    first = model[0]
    model.set_params(n_estimators=7).fit(X, Y)
    assert model[0] is first
    cold = BaggingClassifier(n_estimators=7, random_state=0).fit(X, Y)
    assert_array_equal(model.predict_proba(X), cold.predict_proba(X))
    with pytest.warns(UserWarning, match="adds no member"):
        model.fit(X, Y)
    with pytest.raises(ValueError, match="classes of the first fit"):
        model.fit(X, Y + 1)
    with pytest.raises(ValueError, match="keeps the 7"):
        model.set_params(n_estimators=2).fit(X, Y)


@pytest.mark.parametrize("convert", [sparse.csc_array, pd.DataFrame, np.asfortranarray])
def test_containers_agree(convert):
    model = BaggingClassifier(SVC(tol=1e-9), 3, max_features=3, random_state=0)
    expected = model.fit(X, Y).decision_function(X)
    assert_allclose(model.fit(convert(X), Y).decision_function(convert(X)), expected, atol=1e-6)


def test_a_precomputed_kernel_is_cut_both_ways():
    members = SVC(kernel="linear", tol=1e-9), SVC(kernel="precomputed", tol=1e-9)
    plain, gram = (BaggingClassifier(member, 3, random_state=0) for member in members)
    expected = plain.fit(X, Y).decision_function(X[:9])
    assert_allclose(gram.fit(X @ X.T, Y).decision_function(X[:9] @ X.T), expected, atol=1e-5)


@pytest.mark.parametrize("member", [None, SVC()], ids=str)
def test_threads_do_not_change_a_bit(member):
    X, y = make_classification(20_000, random_state=0)
    model = BaggingClassifier(member, 8, max_samples=1100, random_state=0)
    results = [model.set_params(n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 2, 5)]
    assert_array_equal(results[1:], [results[0]] * 2)


def test_a_small_job_starts_no_process_unless_configured():
    model = BaggingClassifier(Spy(), 4, random_state=0)
    expected = model.fit(X, Y).predict_proba(X)
    assert {member.process_ for member in model} == {os.getpid()}
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        assert_array_equal(model.fit(X, Y).predict_proba(X), expected)
    assert os.getpid() not in {member.process_ for member in model}


def test_dask_gets_one_task_for_each_worker():
    distributed = pytest.importorskip("distributed")
    model, queries = BaggingClassifier(n_estimators=20, random_state=0), np.tile(X, (200, 1))
    expected = model.fit(X, Y).predict_proba(queries)
    layout = {"n_workers": 2, "threads_per_worker": 1, "protocol": "tcp", "host": "127.0.0.1"}
    layout |= {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.Client(processes=False, **layout) as client, joblib.parallel_config("dask"):
        assert_array_equal(model.fit(X, Y).predict_proba(queries), expected)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    # To fit and again to predict: a task that holds what they share, and one for each worker.
    assert sum(done.values()) == 2 * (1 + 2)


def test_progress_goes_to_standard_error(capsys):
    BaggingClassifier(verbose=1).fit(X, Y)
    shown = capsys.readouterr()
    assert "100%" in shown.err
    assert not shown.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_features": 5}, "only 4 features"),
        ({"max_samples": 151, "bootstrap": False}, "there are only 150"),
        ({"max_samples": 153, "bootstrap": False, "balanced": True}, "smallest class has only 50"),
        ({"max_samples": 2, "balanced": True}, "no row for each of 3 classes"),
        ({"oob_score": True, "bootstrap": False}, "needs bootstrap"),
        ({"oob_score": True, "warm_start": True}, "needs warm_start"),
        ({"estimator": SVC(kernel="precomputed")}, "must be square"),
        ({"estimator": SVC(class_weight={"x": 2})}, "class_weight names"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        BaggingClassifier(**options).fit(X, Y)
