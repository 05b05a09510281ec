"""A worker that dies takes its results with it. Its nanny starts another."""

import os

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclf.discriminant_analysis import LinearDiscriminantAnalysis
from fastclf.distributed import fit, predict
from fastclf.distributed._algorithms import cascade, summed_loss
from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import GridSearchCV
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC
from tests.distributed.chunked import chunk, make_rows

X, y = make_rows()


@pytest.fixture(autouse=True)
def _two_workers(client):
    client.wait_for_workers(2, timeout=120)


def kill_the_fullest_worker(client):
    """End the worker process of our own cluster that holds the most results."""
    held = client.has_what()
    address = max(held, key=lambda worker: len(held[worker]))
    assert held[address]
    with pytest.raises(OSError, match=r"(?i)closed|reset"):
        client.run(os._exit, 1, workers=[address])


def test_inside_a_task(tmp_path):
    def load(block, number, caller=os.getpid()):  # noqa: B008
        if number == 4 and os.getpid() != caller and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    expected = fit(LinearDiscriminantAnalysis(), chunk(X), y)
    model = fit(LinearDiscriminantAnalysis(), chunk(X, load=load), y)
    assert (tmp_path / "died").exists()
    assert_array_equal(model.coef_, expected.coef_)


@pytest.mark.parametrize(
    ("estimator", "module"), [(LogisticRegression(), summed_loss), (SVC(), cascade)]
)
def test_between_the_passes_of_a_fit(client, monkeypatch, estimator, module):
    expected = fit(estimator, chunk(X), y)
    compute, passes = module.compute, []

    def compute_then_kill(tasks):
        passes.append(compute(tasks))
        if len(passes) == 3:
            kill_the_fullest_worker(client)
        return passes[-1]

    monkeypatch.setattr(module, "compute", compute_then_kill)
    model = fit(estimator, chunk(X), y)
    assert len(passes) > 3
    assert_array_equal(model.decision_function(X), expected.decision_function(X))


def test_between_fit_and_predict(client):
    model = fit(KNeighborsClassifier(), chunk(np.round(X)), y)
    kill_the_fullest_worker(client)
    expected = KNeighborsClassifier().fit(np.round(X), y).predict(X)
    assert_array_equal(predict(model, chunk(X)), expected)


def test_in_the_middle_of_a_grid(tmp_path):
    def score(model, X, y):
        if os.getpid() != caller and model.C == 10 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return model.score(X, y)

    caller, search = os.getpid(), GridSearchCV(SVC(), {"C": [1, 10]}, scoring=score, cv=2)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config("dask"):
        assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], expected)
    assert (tmp_path / "died").exists()
