import contextlib
import os
import sqlite3
import threading
import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.threads.limits import thread_count
from fastclf.ensemble import BaggingClassifier
from fastclf.linear_model import Perceptron
from fastclf.model_selection import GridSearchCV, KFold, LeavePOut, cross_val_score, cross_validate
from tests.model_selection import toys
from tests.model_selection.toys import Centroids, Whereabouts, blobs

X, y = blobs()


def models(**options):
    return cross_validate(Whereabouts(), X, return_estimator=True, **options)["estimator"]


def test_a_small_job_starts_no_process():
    assert {model.process_ for model in models()} == {os.getpid()}


def test_one_job_means_one_thread():
    assert {model.threads_ for model in models(n_jobs=1)} == {1}


def test_jobs_go_to_processes_and_their_warnings_come_back():
    share = max(1, thread_count() // 2)
    assert all(m.process_ != os.getpid() and m.threads_ == share for m in models(n_jobs=2))
    with pytest.warns(ConvergenceWarning, match="from a worker"):
        cross_val_score(Whereabouts(warns=True), X, n_jobs=2)


@pytest.mark.filterwarnings("ignore:Perceptron still made")
@pytest.mark.parametrize(
    "estimator", [DummyClassifier(strategy="uniform"), Perceptron(max_iter=1, tol=None)]
)
def test_by_default_the_users_code_runs_here_and_in_order(estimator, rng):
    rows, labels = rng.normal(size=(20_000, 50)), np.arange(20_000) % 2
    rows[:, 0], seen = np.arange(20_000), []
    with contextlib.closing(sqlite3.connect(":memory:")) as database:  # It serves one thread only.

        def scorer(model, X, y):
            seen.append(X[0, 0])
            return database.execute("select ?", [model.score(X, y)]).fetchone()[0]

        def scores():
            np.random.seed(0)  # noqa: NPY002
            return cross_val_score(
                estimator, rows, labels, cv=KFold(40), scoring=scorer, error_score="raise"
            )

        assert_array_equal(scores(), scores())
    assert seen == 2 * list(range(0, 20_000, 500))


def test_bagging_keeps_another_librarys_estimator_here():
    rows, labels = np.zeros((20_000, 50)), np.arange(20_000) % 2
    members = BaggingClassifier(Located(), n_estimators=20).fit(rows, labels).estimators_
    assert {member.place_ for member in members} == {(os.getpid(), threading.get_ident())}


class Located(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        self.place_ = os.getpid(), threading.get_ident()
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_warning_that_is_an_error_fails_its_candidate_alone(n_jobs):
    search = GridSearchCV(Whereabouts(), {"warns": [False, True]}, n_jobs=n_jobs)
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", ConvergenceWarning)
        search.fit(X)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True]


def test_an_ignored_warning_stays_ignored_in_workers():
    with warnings.catch_warnings(record=True, action="ignore") as shown:
        cross_val_score(Whereabouts(warns=True), X, n_jobs=2)
    assert not shown


def test_an_active_configuration_wins():
    with joblib.parallel_config(n_jobs=2):
        assert os.getpid() not in cross_val_score(Whereabouts(), X)
    with joblib.parallel_config("threading", n_jobs=2):
        fitted = models()
    assert {model.process_ for model in fitted} == {os.getpid()}
    assert all(model.threads_ <= max(1, thread_count() // 2) for model in fitted)


def test_tasks_keep_their_shortcuts():
    search = GridSearchCV(Centroids(), {"bias": [0, 1], "power": [1, 2]})
    scores = cross_val_score(Centroids(), X, y, cv=LeavePOut(2))
    means = search.fit(X, y).cv_results_["mean_test_score"]
    toys.JOBS.clear()
    with joblib.parallel_config("threading", n_jobs=2):
        assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], means)
        assert_array_equal(cross_val_score(Centroids(), X, y, cv=LeavePOut(2)), scores)
    sizes = sorted((len(job.candidates), len(job.splits)) for job in toys.JOBS)
    assert sizes == [(1, 217), (1, 218), (2, 5), (2, 5)]
