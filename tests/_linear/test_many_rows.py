"""Predictions of CSC rows, and of more scores than are held at once."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf.decomposition import PCA
from fastclf.svm import LinearSVC


def with_random_coefficients(rng, n_outputs, d, kind=LinearSVC):
    model = kind()
    model.coef_, model.intercept_ = rng.normal(size=(n_outputs, d)), rng.normal(size=n_outputs)
    model.classes_, model.n_features_in_ = np.arange(max(2, n_outputs)), d
    return model


@pytest.mark.parametrize("n_outputs", [1, 3, 17, 40])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(1, 300), (70, 9), (50, 400), (12_000, 3)])
def test_csc_rows_give_the_bits_of_csr_rows(rng, shape, dtype, n_outputs):
    X = (9 * rng.normal(size=shape) * (rng.random(shape) < 0.05)).astype(dtype)
    model = with_random_coefficients(rng, n_outputs, shape[1])
    scores = model.decision_function(sparse.csc_array(X))
    assert_allclose(scores.reshape(len(X), -1), X @ model.coef_.T + model.intercept_, atol=1e-11)
    assert_array_equal(scores, model.decision_function(sparse.csr_array(X)))
    assert_allclose(model.sparsify().decision_function(sparse.csc_array(X)), scores, atol=1e-11)


@pytest.mark.parametrize("n_outputs", [1, 3, 40])
def test_csc_rows_may_be_unsorted_and_repeated_but_must_be_finite(rng, n_outputs):
    indices, indptr = np.int32([2, 0, 2, 1]), np.int32([0, 3, 3, 4])
    X = sparse.csc_array(([1.0, 2, 3, 4], indices, indptr), shape=(3, 3))
    model = with_random_coefficients(rng, n_outputs, 3)
    assert_allclose(model.decision_function(X), model.decision_function(X.toarray()))
    X.data[1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X)


def test_long_csc_columns_may_be_unsorted(rng):
    n, model = 12_000, with_random_coefficients(rng, 9, 2)
    indices = np.r_[rng.permutation(n), rng.permutation(n)].astype(np.int32)
    X = sparse.csc_array((rng.normal(size=2 * n), indices, np.int32([0, n, 2 * n])), shape=(n, 2))
    assert_allclose(model.decision_function(X), model.decision_function(X.toarray()), atol=1e-12)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_pca_projects_csc_rows(rng, offset):
    X = rng.normal(size=(60, 8)) * (rng.random((60, 8)) < 0.4) + offset * np.eye(8)[0]
    model = PCA(3).fit(X)
    assert_allclose(model.transform(sparse.csc_array(X)), model.transform(X), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_predict_does_not_hold_all_the_scores(rng, form):
    X, model = form(rng.normal(size=(9000, 2))), with_random_coefficients(rng, 500, 2)
    scores = model.decision_function(X)
    tracemalloc.start()
    labels, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, scores.argmax(axis=1))
    assert peak < scores.nbytes / 3


def test_predict_follows_the_scores_of_a_subclass(rng):
    class Contrary(LinearSVC):
        def decision_function(self, X):
            return -super().decision_function(X)

    X, model = rng.normal(size=(20, 2)), with_random_coefficients(rng, 4, 2, Contrary)
    assert_array_equal(model.predict(X), (X @ model.coef_.T + model.intercept_).argmin(axis=1))
