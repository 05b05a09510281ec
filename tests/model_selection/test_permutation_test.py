"""`permutation_test_score` draws and scores scikit-learn's permutations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import model_selection as reference
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fastclf.model_selection import GridSearchCV, GroupKFold, KFold, permutation_test_score
from tests.model_selection.problems import problems
from tests.model_selection.toys import Centroids, Shift, blobs

MODELS = [
    Centroids(),
    make_pipeline(MinMaxScaler(), Centroids()),
    make_pipeline(SelectKBest(k=1), Centroids()),
    make_pipeline(Shift(), Centroids()),
    GridSearchCV(Centroids(), {"bias": [0, 1]}, cv=2),
]


def check(model, X, y, method, **options):
    found = permutation_test_score(model, X, y, n_permutations=7, **options)
    expected = reference.permutation_test_score(model, X, y, n_permutations=7, **options)
    assert found.method == method
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cv", [3, KFold(4)])
def test_the_same_seed_gives_the_same_scores(model, cv):
    check(model, *blobs(48), "update", cv=cv, random_state=5, scoring="f1_macro")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(problems(), st.sampled_from([None, "balanced_accuracy", "matthews_corrcoef"]))
def test_it_is_the_plain_loops(problem, scoring):
    check(problem.model, problem.X, problem.y, "update", scoring=scoring, **problem.options)


def test_labels_move_only_within_groups_and_weights_stay_with_their_rows(rng):
    options = {"groups": rng.integers(6, size=60), "params": {"sample_weight": rng.random(60)}}
    check(Centroids(), *blobs(60), "update", cv=GroupKFold(3), **options)


def test_another_librarys_regressor_is_refitted():
    X, _ = blobs()
    check(Ridge(), X, np.sin(X[:, 0]), "refit")


def test_several_metrics_are_refused():
    with pytest.raises(ValueError, match="one metric"):
        permutation_test_score(Centroids(), *blobs(), scoring=["f1_macro", "accuracy"])


def test_groups_of_one_class_each_bring_a_warning():
    X, y = blobs()
    with pytest.warns(UserWarning, match="not meaningful"):
        permutation_test_score(Centroids(), X, y, groups=y + 3 * (X[:, 0] > 0), n_permutations=2)
