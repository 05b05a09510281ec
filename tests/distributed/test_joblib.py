"""Many fits on a cluster, through joblib."""

import os

import distributed
import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from fastclf.calibration import CalibratedClassifierCV
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.ensemble import BaggingClassifier
from fastclf.model_selection import (
    GridSearchCV,
    LeavePOut,
    cross_val_score,
    evaluate,
    learning_curve,
)
from fastclf.svm import SVC
from tests.distributed.chunked import make_rows
from tests.model_selection.tools import TOOLS
from tests.model_selection.toys import Centroids, Whereabouts, blobs

pytestmark = pytest.mark.usefixtures("client")

X, y = make_rows()


def twice(call):
    local = call()
    with joblib.parallel_config("dask"):
        return call(), local


def test_refits_run_on_both_workers(client):
    with joblib.parallel_config("dask"):
        processes = cross_val_score(Whereabouts(), X, cv=40)
    assert set(processes) == set(client.run(os.getpid).values())


def test_a_grid_keeps_its_shortcut():
    search = GridSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.03, 0.1, 0.3]})
    spread, local = twice(lambda: clone(search).fit(X, y))
    assert (spread.method_, spread.n_refits_) == ("update", 0)
    assert_array_equal(spread.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])


@pytest.mark.parametrize("n_samples", [None, 300])
def test_enumeration_and_sampling(n_samples):
    options = {"cv": LeavePOut(2), "n_samples": n_samples, "random_state": 0}
    spread, local = twice(lambda: evaluate(LinearDiscriminantAnalysis(), X[::9], y[::9], **options))
    assert (spread.method, spread.n_refits) == ("sampled" if n_samples else "enumeration", 0)
    assert_array_equal(spread.confusion_matrix, local.confusion_matrix)
    assert_allclose(spread.auc, local.auc)


@pytest.mark.parametrize("name", TOOLS)
def test_every_tool_sends_its_shortcuts_to_the_workers(name, tmp_path):
    class Traced(Centroids):
        def _predict_splits(self, fits):
            with (tmp_path / "log").open("a") as file:
                file.write(f"{os.getpid()}\n")
            return Centroids._predict_splits(self, fits)

    grid, rows = {"power": [1, 2, 3]}, blobs(120, 2)
    with joblib.parallel_config("dask"):
        method, spread = TOOLS[name](Traced(), grid, *rows, cv=3)
    tasks = (tmp_path / "log").read_text().split()
    assert len(tasks) > 1
    assert str(os.getpid()) not in tasks
    assert method == "update"
    assert_array_equal(spread, TOOLS[name](Centroids(), grid, *rows, cv=3)[1])


def test_the_members_of_a_calibration_and_incremental_curves():
    calibrated, model = CalibratedClassifierCV(SVC()), SGDClassifier(random_state=0)
    assert_array_equal(*twice(lambda: clone(calibrated).fit(X, y).predict_proba(X)))
    assert_array_equal(
        *twice(lambda: learning_curve(model, X, y, exploit_incremental_learning=True)[2])
    )


def test_bagging():
    bagging = BaggingClassifier(SVC(), 6, random_state=0)
    assert_array_equal(*twice(lambda: clone(bagging).fit(X, y).predict_proba(X)))


def test_searches_inside_tasks_that_hold_every_thread(client):
    def search():
        distributed.Event(str(os.getpid())).set()
        assert all(distributed.Event(str(pid)).wait(120) for pid in pids)
        with joblib.parallel_config("dask"):  # As in any task of joblib's.
            return cross_val_score(LinearDiscriminantAnalysis(), X, y)

    expected, pids = cross_val_score(LinearDiscriminantAnalysis(), X, y), client.run(os.getpid)
    workers, pids = list(pids), list(pids.values())
    for future in [client.submit(search, workers=[worker], pure=False) for worker in workers]:
        assert_array_equal(future.result(120), expected)


def test_the_data_goes_to_each_worker_once(client, tmp_path):
    def arrive(values):
        with (tmp_path / "log").open("a") as file:
            file.write(f"{os.getpid()}\n")
        return values.view(Traced)

    class Traced(np.ndarray):
        def __reduce_ex__(self, protocol):
            return arrive, (np.asarray(self),)

    # Both rounds have tasks: first the shortcuts, then the refits of what they declined.
    search = GridSearchCV(Centroids(declines="some"), {"bias": [0, 1], "power": [1, 2, 3]})
    with joblib.parallel_config("dask"):
        search.fit(X.view(Traced), y)
    assert 0 < search.n_refits_ < 30
    arrivals = [int(line) for line in (tmp_path / "log").read_text().split()]
    assert sorted(pid for pid in arrivals if pid != os.getpid()) == sorted(
        client.run(os.getpid).values()
    )
