"""Outliers, many classes and many features must not cost steps or memory out of proportion."""

import pickle
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastclf.svm import SVC
from tests.svm.reference import blobs, dense, libsvm


def peak_megabytes(job):
    job()  # Compiling takes memory too.
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("kernel", "outlier"), [("poly", 1e5), ("linear", 1e7), ("linear", 1e9)])
def test_one_outlier_does_not_stall_the_other_rows(rng, kernel, outlier):
    X = rng.normal(size=(700, 5))
    y = X[:, 0] + 0.3 * rng.normal(size=700) > 0
    X[5, 1] = outlier
    model = SVC(kernel=kernel, gamma="auto", max_iter=50_000).fit(X, y)
    assert model.converged_
    assert (model.predict(X) == libsvm(model).fit(X, y).predict(X)).mean() > 0.99


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_huge_c_on_overlapping_classes_takes_few_steps(kernel):
    assert SVC(kernel=kernel, C=1e6, max_iter=200_000).fit(*blobs(n=200, d=3)).converged_


@pytest.mark.parametrize("unit", [1e-25, 1e-70])
def test_tiny_features_with_a_c_to_match_take_few_steps(unit):
    X, y = blobs(n=200, k=2)
    X[:2], y[:2] = 0, [0, 1]
    model = SVC(kernel="linear", C=unit**-2, tol=1e-6, max_iter=20_000).fit(unit * X, y)
    assert_allclose(unit * model.coef_, libsvm(model).set_params(C=1).fit(X, y).coef_, atol=1e-4)


def test_weights_that_sum_to_one_give_the_same_probabilities():
    X, y = blobs(n=200, distance=6)
    plain = SVC(probability=True, random_state=0, tol=1e-9).fit(X, y)
    shared = SVC(C=200, probability=True, random_state=0, tol=1e-9).fit(X, y, np.full(200, 1 / 200))
    assert_allclose(shared.predict_proba(X), plain.predict_proba(X), atol=1e-6)


def test_a_callable_kernel_can_look_rows_up_by_index():
    X, y = blobs()
    K, ids = X @ X.T, np.arange(len(X))[:, None]
    model = SVC(kernel=lambda A, B: K[np.ix_(A[:, 0], B[:, 0])]).fit(ids, y)
    assert_array_equal(model.predict(ids), SVC(kernel="precomputed").fit(K, y).predict(K))


def test_hashed_features_cost_only_what_is_stored(rng):
    X, y = blobs(n=200, d=40, density=0.2)
    X, places = sparse.csr_array(X), np.sort(rng.choice(2**28, 40, replace=False))
    wide = sparse.csr_array((X.data, places[X.indices], X.indptr), shape=(200, 2**28))
    model, narrow = SVC(kernel="linear", tol=1e-9), SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert peak_megabytes(lambda: model.fit(wide, y).predict(wide)) < 5
    assert_allclose(model.decision_function(wide), narrow.decision_function(X), atol=1e-7)
    assert_allclose(model.coef_.sorted_indices().data, dense(narrow.coef_)[0], atol=1e-7)


def test_many_classes_need_no_table_of_pairs_by_features(rng):
    X, y = rng.normal(size=(120, 2000)), np.arange(120) % 60
    model = SVC(kernel="linear", decision_function_shape="ovo", tol=1e-9)
    assert peak_megabytes(lambda: model.fit(X, y).predict(X)) < 20  # The table would take 27.
    twin = libsvm(model).fit(X, y)
    assert_allclose(model.decision_function(X), twin.decision_function(X), atol=1e-5)
    assert_allclose(model.coef_, twin.coef_, atol=1e-7)


def test_a_long_tail_of_small_classes(rng):
    X, y = rng.normal(size=(1400, 20)), np.r_[np.zeros(1000), 1 + np.arange(400) // 2]
    assert peak_megabytes(lambda: SVC().fit(X, y)) < 30


def test_sparse_queries_to_a_dense_model_are_taken_in_slices(rng):
    model = SVC().fit(rng.normal(size=(40, 5000)), np.arange(40) % 2)
    queries = sparse.random_array((10_000, 5000), density=0.002, format="csr", rng=rng)
    assert peak_megabytes(lambda: model.predict(queries)) < 150  # All at once would take 570.


def test_pairs_that_come_after_the_deadline_are_not_started(monkeypatch, rng):
    X, y = rng.normal(size=(5000, 2)), np.arange(5000) % 50
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(max_time=0.5).fit(X, y)
    assert model.n_iter_[0] > 0 == model.n_iter_[-1]


@pytest.mark.parametrize("C", [1.0, np.inf])
def test_an_untrained_pair_votes_for_its_heavier_class(C, monkeypatch, rng):
    y = np.r_[np.arange(5000) % 50, np.full(50, 40)]
    X, ticks = rng.normal(size=(len(y), 2)) + 20 * y[:, None], iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(C=C, max_time=0.5, decision_function_shape="ovo").fit(X, y)
    first, second = np.triu_indices(50, 1)
    late = (first >= 30) & ((first == 40) | (second == 40))
    assert_allclose(model.decision_function(X[:1])[0, late], np.where(first == 40, 1, -1)[late])


def test_a_model_and_its_pickle_agree_after_set_params():
    X, y = blobs()
    model = SVC(kernel="poly").fit(X, y)
    model.predict(X)
    copy = pickle.loads(pickle.dumps(model.set_params(degree=2)))
    assert_array_equal(model.decision_function(X), copy.decision_function(X))
