"""Stratified folds are made without the splitter, and must be its own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from fastclf.model_selection import cross_val_score
from fastclf.model_selection._engine.cv_splits import stratified_folds
from tests.model_selection.toys import Centroids, blobs


@given(st.lists(st.integers(0, 30), min_size=1, max_size=6), st.integers(2, 9), st.integers(0, 99))
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_folds_and_the_draws_are_the_splitters(shuffle, spare, n_splits, seed):
    y = np.random.default_rng(seed).permutation(
        np.repeat(range(len(spare)), np.add(spare, n_splits))
    )
    ours, theirs = (
        StratifiedKFold(n_splits, shuffle=shuffle, random_state=random if shuffle else None)
        for random in map(np.random.RandomState, (seed, seed))
    )
    for _ in range(2):
        splits = stratified_folds(ours, y).splits
        for split, (train, test) in zip(range(len(splits)), theirs.split(y, y), strict=True):
            assert_array_equal(splits.held_out(split), test)
            assert_array_equal(splits.train(split), train)


def test_the_splitter_still_warns_of_a_rare_class_and_of_groups():
    X, y = blobs()
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        cross_val_score(Centroids(), X, y, groups=y)
    with pytest.warns(UserWarning, match="least populated class"):
        cross_val_score(Centroids(), X, np.append(y[2:], [3, 3]))
