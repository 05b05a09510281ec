"""Pairwise coupling, and the probabilities of SVC."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss

from fastclf.svm import SVC
from fastclf.svm._predict.probability import class_probabilities
from tests.svm.reference import blobs, column, libsvm, pair_values

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32 - 1)


def fitted_libsvm(model, X, y):
    with pytest.warns(FutureWarning, match="probability"):
        return libsvm(model).set_params(probability=True).fit(X, y)


@given(seed=seeds, k=st.integers(2, 30))
def test_coupling_recovers_probabilities_that_the_pairs_agree_on(seed, k):
    p = np.random.default_rng(seed).dirichlet(np.full(k, 3), size=200)
    odds = np.transpose([p[:, i] / p[:, j] for i, j in combinations(range(k), 2)])
    ones = np.ones(odds.shape[1])
    assert_allclose(class_probabilities(np.log(odds), -ones, 0 * ones, k), p)


@given(seed=seeds, k=st.integers(2, 12), size=st.sampled_from([1, 30, 1e200]))
def test_coupling_gives_a_positive_distribution(seed, k, size):
    ones = np.ones(k * (k - 1) // 2)
    values = size * np.random.default_rng(seed).normal(size=(50, len(ones)))
    p = class_probabilities(values, -ones, ones, k)
    assert p.min() > 0
    assert_allclose(p.sum(axis=1), 1)


@pytest.mark.parametrize("k", [2, 3, 6])
def test_coupling_as_in_libsvm(k):
    X, y = blobs(n=200, k=k)
    twin = fitted_libsvm(SVC(random_state=0), X, y)
    p = class_probabilities(pair_values(twin, X), twin._probA, twin._probB, k)
    # LIBSVM stops its iteration at a residual of 0.005 / k.
    assert_allclose(p, twin.predict_proba(X), atol=0.01)


def test_coupling_needs_little_memory_beyond_its_result():
    values, ones = np.zeros((20_000, 45)), np.ones(45)
    tracemalloc.start()
    result = class_probabilities(values, ones, ones, 10)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < result.nbytes + 4e6


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("k", [2, 4])
def test_probabilities_are_as_good_as_libsvms(k, container):
    X, y = blobs(n=1200, k=k, distance=3)
    train, test = container(X[:600]), container(X[600:])
    # This model overfits, so calibrating on its training values would show.
    model = SVC(C=30, gamma=0.5, probability=True, random_state=0).fit(train, y[:600])
    ours = model.predict_proba(test)
    theirs = fitted_libsvm(model, train, y[:600]).predict_proba(test)
    assert np.abs(ours - theirs).mean() < 0.03
    assert log_loss(y[600:], ours) < log_loss(y[600:], theirs) + 0.02
    assert_allclose(ours.sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(test), np.log(ours))


def test_predict_still_follows_the_decision_values():
    X, y = blobs(n=300, k=3, distance=1)
    model = SVC(probability=True, random_state=0).fit(X, y)
    plain = SVC().fit(X, y)
    assert_array_equal(model.decision_function(X), plain.decision_function(X))
    assert_array_equal(model.predict(X), plain.predict(X))
    assert np.any(model.predict(X) != model.predict_proba(X).argmax(axis=1))


def test_the_seed_decides_the_folds():
    X, y = blobs(k=3)
    first, again, other = (
        SVC(probability=True, random_state=seed).fit(X, y).predict_proba(X) for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_probabilities_from_a_precomputed_kernel():
    X, y = blobs(k=3)
    common = {"probability": True, "random_state": 0, "tol": 1e-9}
    assert_allclose(
        SVC(kernel="precomputed", **common).fit(X @ X.T, y).predict_proba(X[:9] @ X.T),
        SVC(kernel="linear", **common).fit(X, y).predict_proba(X[:9]),
        atol=1e-6,
    )


def test_rows_of_weight_zero_do_not_affect_probabilities():
    X, y = blobs(k=4)
    keep = (np.arange(len(y)) % 5 > 0) & (y != 1)
    model = SVC(probability=True, random_state=0, tol=1e-9)
    weighted = model.fit(X, y, sample_weight=keep).predict_proba(X)
    assert_allclose(weighted, model.fit(X[keep], y[keep]).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 0, 1, 1], [0] * 9 + [1]], ids=str)
def test_classes_smaller_than_the_number_of_folds(y):
    X = column(*range(len(y)))
    p = SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert p.shape == (len(y), len(set(y)))
    assert p.min() > 0
    assert_allclose(p.sum(axis=1), 1)


def test_probabilities_must_be_asked_for_before_the_fit():
    X, y = blobs()
    model = SVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "predict_log_proba")
    with pytest.raises(AttributeError, match="probability"):
        model.set_params(probability=True).predict_proba(X)
