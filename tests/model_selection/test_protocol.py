"""What the engine promises to a shortcut, and what it does with the answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.model_selection import (
    KFold,
    LeaveOneOut,
    LeavePOut,
    ShuffleSplit,
    cross_validate,
)
from fastclf.model_selection._engine import run
from tests.model_selection import toys
from tests.model_selection.toys import Centroids, blobs
from tests.shortcuts import check_shortcut

OUTPUTS = ("predict", "decision_function", "predict_proba")


@given(
    seed=st.integers(0, 1000),
    cv=st.sampled_from([KFold(3), LeaveOneOut(), LeavePOut(2), ShuffleSplit(5, random_state=0)]),
    declines=st.sampled_from([None, "some"]),
    piped=st.booleans(),
)
def test_any_mix_of_answers_equals_the_refits(seed, cv, declines, piped):
    X, y = blobs(9, 3, seed)
    y[0] = 7
    weights = np.arange(9.0)[::-1]
    model, prefix = Centroids(declines=declines), "centroids__" * piped
    if piped:
        model = make_pipeline(StandardScaler(), model)
    method = "enumeration" if isinstance(cv, LeavePOut) else "update"
    options = {"grid": {f"{prefix}bias": [0, 1]}, "params": {f"{prefix}sample_weight": weights}}
    check_shortcut(model, X, y, cv, method, outputs=OUTPUTS, **options)


def test_many_splits_arrive_in_batches(monkeypatch):
    monkeypatch.setattr(run, "_BATCH_VALUES", 1)
    toys.JOBS.clear()
    check_shortcut(Centroids(), *blobs(10, 2), LeavePOut(3), "enumeration", max_refits=0)
    assert [(len(job.splits), job.splits.p) for job in toys.JOBS] == [(40, 3)] * 3


def test_folds_come_without_training_indices():
    toys.JOBS.clear()
    cross_validate(Centroids(), *blobs(), cv=list(KFold(4).split(range(30))))
    assert [job.splits.trains for job in toys.JOBS] == [None]


def test_a_subclass_is_refitted():
    class Contrary(Centroids):
        def predict(self, X):
            return self.classes_[self._closeness(X).argmin(axis=1)]

    check_shortcut(Contrary(), *blobs(), 3, "refit")


def test_a_scaler_reaches_the_shortcut_as_each_splits_own_scaling():
    toys.JOBS.clear()
    check_shortcut(make_pipeline(StandardScaler(), Centroids()), *blobs(), 3, "update")
    assert [job.scaling.scale.shape for job in toys.JOBS] == [(3, 3)]
    check_shortcut(make_pipeline("passthrough", Centroids()), *blobs(), 3, "update")


def test_rows_that_are_not_finite_are_left_to_fit():
    X, y = blobs()
    X[3, 1] = np.nan
    assert cross_validate(Centroids(), X, y).method == "refit"


def test_the_check_catches_a_wrong_shortcut():
    class Wrong(Centroids):
        def _predict_splits(self, job):
            for predicted in super()._predict_splits(job):
                predicted.outputs["predict_proba"][-1] += 1e-6
                yield predicted

    with pytest.raises(AssertionError, match="predict_proba"):
        check_shortcut(Wrong(), *blobs(), 3, "update", outputs=OUTPUTS)
