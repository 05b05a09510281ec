"""Hart's rule against a naive version."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

from fastclf.neighbors import CondensedNearestNeighbor
from tests.neighbors import naive


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "hamming"])
@given(seed=st.integers(0, 2**32 - 1), n_classes=st.integers(1, 5), d=st.sampled_from([2, 5, 70]))
def test_keeps_the_rows_of_the_naive_rule(metric, seed, n_classes, d):
    rng = np.random.default_rng(seed)
    X = rng.permutation(np.unique(rng.integers(0, 6, (rng.integers(2, 700), d)), axis=0))
    y = (X[:, 0] + (rng.random(len(X)) < 0.1)) % n_classes
    with warnings.catch_warnings(action="error"):
        model = CondensedNearestNeighbor(metric=metric, random_state=seed).fit(X, y)
    order = np.random.RandomState(seed).permutation(len(X))
    assert_array_equal(model.sample_indices_, naive.hart(X, y, order, metric))
    assert_array_equal(model.predict(X), y)


def test_digits_shrink_to_a_consistent_tenth():
    X, y = load_digits(return_X_y=True)
    model = CondensedNearestNeighbor(random_state=0).fit(X, y)
    kept = model.sample_indices_
    assert len(kept) < len(X) / 10
    assert_array_equal(y[kept][naive.nearest(X[kept], X, 1)[1][:, 0]], y)
    assert_array_equal(model.fit(sparse.csr_array(X), y).sample_indices_, kept)


def test_contradictory_rows_end_with_a_warning():
    X, y = [[0], [0], [5], [9]], ["a", "b", "c", "a"]
    with pytest.warns(UserWarning, match="different labels, so 1 of the 4"):
        model = CondensedNearestNeighbor(random_state=0).fit(X, y)
    assert_array_equal(model.predict(X[2:]), y[2:])


@pytest.mark.parametrize("seed", range(4))
def test_a_row_of_zeros_ends_with_a_warning_under_the_cosine(seed):
    X, y = [[1, 0], [0, 1], [0, 0]], ["a", "b", "b"]
    with pytest.warns(UserWarning, match="no direction.*1 of the 3.*row 2"):
        model = CondensedNearestNeighbor(metric="cosine", random_state=seed).fit(X, y)
    assert_array_equal(model.predict(X[:2]), y[:2])


def test_fit_resample_keeps_the_containers():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = CondensedNearestNeighbor(random_state=0)
    X_kept, y_kept = model.fit_resample(X, y)
    pd.testing.assert_frame_equal(X_kept, X.iloc[model.sample_indices_])
    pd.testing.assert_series_equal(y_kept, y.iloc[model.sample_indices_])


def test_in_a_pipeline_of_imbalanced_learn():
    pipeline = pytest.importorskip("imblearn.pipeline")
    X, y = load_iris(return_X_y=True)
    steps = [CondensedNearestNeighbor(random_state=seed) for seed in (0, 1)]
    pipeline.make_pipeline(*steps).fit(X, y).predict(X)
    assert steps[1].n_samples_fit_ <= steps[0].n_samples_fit_ < len(X) / 4


@pytest.mark.filterwarnings("ignore:.*stay misclassified")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("whole", [False, True])
def test_sparse_rows_stay_sparse_and_keep_what_dense_ones_do(metric, whole):
    rng = np.random.default_rng(0)
    X = sparse.random_array((700, 90), density=0.03, format="csr", rng=rng)
    X.data = np.ceil(2 * X.data) if whole else X.data
    y = (X @ rng.normal(size=(90, 3))).argmax(axis=1) ^ (rng.random(700) < 0.05)
    model = CondensedNearestNeighbor(metric=metric, random_state=0).fit(X, y)
    dense = CondensedNearestNeighbor(metric=metric, random_state=0).fit(X.toarray(), y)
    assert sparse.issparse(model._fit_X)
    assert_array_equal(model.sample_indices_, dense.sample_indices_)
    assert_array_equal(model.predict(X), dense.predict(X.toarray()))


def test_a_huge_sparse_matrix_is_refused_by_a_metric_of_dense_rows():
    model = CondensedNearestNeighbor(metric="chebyshev")
    with pytest.raises(ValueError, match=r"shape \(20000, 20000\)"):
        model.fit(sparse.eye_array(20_000), np.arange(20_000) % 2)
