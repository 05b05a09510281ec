"""Probabilities from tables equal those of a refit, which draws the same folds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from fastclf.svm import SVC, NuSVC
from tests.shortcuts import check_shortcut
from tests.svm.reference import blobs

OPTIONS = {"outputs": ("predict_proba", "decision_function"), "atol": 1e-4}


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    k=st.integers(2, 4),
    steps=st.sampled_from([[], [StandardScaler()], [Normalizer()]]),
    cv=st.sampled_from([StratifiedKFold(3), ShuffleSplit(3, test_size=4, random_state=0)]),
    class_weight=st.sampled_from([None, "balanced"]),
    weighted=st.booleans(),
)
def test_a_grid(seed, k, steps, cv, class_weight, weighted):
    X, y = blobs(n=48, d=3, k=k, seed=seed)
    y[: 6 * k] = np.arange(6 * k) % k
    svc = SVC(probability=True, random_state=seed, tol=1e-8, class_weight=class_weight)
    weights = np.r_[np.random.default_rng(seed).uniform(0.1, 1.5, 46), 0, 0]
    params = {"svc__sample_weight": weights} if weighted else None
    grid = {"svc__C": [3, 0.3], "svc__gamma": ["scale", 0.3]}
    model = make_pipeline(*steps, svc)
    check_shortcut(model, X, y, cv, "update", grid=grid, params=params, max_refits=0, **OPTIONS)


@pytest.mark.parametrize("model", [SVC(), NuSVC(nu=0.6)], ids=type)
def test_leave_one_out(model):
    X, y = blobs(n=24, d=3)[0], np.arange(24) % 2
    model.set_params(probability=True, random_state=0, tol=1e-8)
    check_shortcut(model, X, y, LeaveOneOut(), "update", max_refits=0, **OPTIONS)


def test_classes_too_small_to_fill_the_folds():
    X, y = blobs(n=16, d=3)[0], np.repeat([0, 1, 2], [2, 3, 11])
    model = SVC(probability=True, random_state=0, tol=1e-8)
    check_shortcut(model, X, y, LeaveOneOut(), "update", max_refits=0, **OPTIONS)


def test_a_generator_gives_every_split_the_same_draws():
    model = SVC(probability=True, random_state=np.random.RandomState(0))
    check_shortcut(model, *blobs(n=30), StratifiedKFold(3), "refit", **OPTIONS)


def test_values_that_are_all_within_tol_are_left_to_the_refit():
    X, y = blobs(n=30, d=40)[0], np.arange(30) % 2
    model = SVC(gamma=0.2, probability=True, random_state=0)
    check_shortcut(model, X, y, StratifiedKFold(3), "refit", **OPTIONS)
