import os

import joblib
import numba
import pytest
from numpy.testing import assert_array_equal

from fastclf._core import pool
from fastclf.model_selection import GridSearchCV, LeavePOut, cross_val_score, cross_validate
from tests.model_selection import toys
from tests.model_selection.toys import Centroids, Whereabouts, blobs

X, y = blobs()


def models(**options):
    return cross_validate(Whereabouts(), X, return_estimator=True, **options)["estimator"]


def test_a_small_job_starts_no_process():
    assert {model.process_ for model in models()} == {os.getpid()}


def test_one_job_means_one_thread():
    assert {model.threads_ for model in models(n_jobs=1)} == {1}


def test_a_large_job_is_spread_and_its_warnings_come_back(monkeypatch):
    monkeypatch.setattr(pool, "_cores", lambda: 2)
    monkeypatch.setattr(pool, "_WORTH_PROCESSES", 0.01)
    assert all(m.process_ != os.getpid() and m.threads_ == 1 for m in models())
    with pytest.warns(RuntimeWarning, match="from a worker"):
        cross_val_score(Whereabouts(warns=True), X)
    with joblib.parallel_config(n_jobs=1):
        assert {model.process_ for model in models()} == {os.getpid()}


def test_an_active_configuration_wins():
    with joblib.parallel_config(n_jobs=2):
        assert os.getpid() not in cross_val_score(Whereabouts(), X)
    with joblib.parallel_config("threading", n_jobs=2):
        fitted = models()
    assert {model.process_ for model in fitted} == {os.getpid()}
    assert all(model.threads_ <= max(1, numba.get_num_threads() // 2) for model in fitted)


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
