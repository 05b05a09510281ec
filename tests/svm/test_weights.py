"""Weight 0 is absence and weight 2 is two copies, in every statistic of the fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastclf.svm import SVC, SVR
from tests.svm.reference import blobs, data_for, libsvm, pair_values


@given(
    model=st.sampled_from([SVC(), SVC(class_weight="balanced"), SVC(kernel="poly"), SVR()]),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
    seed=st.integers(0, 2**32 - 1),
)
def test_whole_weights_act_as_copies(model, container, seed):
    model = clone(model).set_params(tol=1e-10)
    X, y = data_for(model, n=60, seed=seed, density=0.7)
    counts = np.random.default_rng(seed).integers(0, 4, len(y))
    weighted = clone(model).fit(container(X), y, sample_weight=counts)
    model.fit(container(X.repeat(counts, axis=0)), y.repeat(counts))
    assert_allclose(weighted.dual_objective_, model.dual_objective_, rtol=1e-8)
    assert_allclose(
        pair_values(weighted, container(X)), pair_values(model, container(X)), atol=1e-6
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [SVC(), SVC(C=np.inf), SVC(kernel="linear"), SVR()], ids=repr)
def test_wild_rows_of_weight_zero_leave_no_trace(model, container):
    model = clone(model).set_params(tol=1e-9)
    X, y = data_for(model, n=60)
    keep = np.arange(60) % 4 > 0
    wild = container(np.where(keep[:, None], X, 1e30))
    weighted = clone(model).fit(wild, y, sample_weight=keep)
    model.fit(X[keep], y[keep])
    assert_array_equal(weighted.support_, np.flatnonzero(keep)[model.support_])
    assert_allclose(pair_values(weighted, X), pair_values(model, X), atol=1e-6)


@pytest.mark.parametrize("machine", [SVC, SVR])
def test_zero_weights_with_a_precomputed_kernel(machine):
    linear = machine(kernel="linear", tol=1e-9)
    X, y = data_for(linear)
    weights = np.arange(len(y)) % 3
    model = machine(kernel="precomputed", tol=1e-9).fit(X @ X.T, y, weights)
    expected = pair_values(linear.fit(X, y, weights), X[:7])
    assert_allclose(pair_values(model, X[:7] @ X.T), expected, atol=1e-6)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5.0, 2: 0.3}])
def test_class_weights_as_in_libsvm(class_weight):
    X, y = blobs(k=3)
    model = SVC(class_weight=class_weight, tol=1e-8).fit(X, y)
    twin = libsvm(model).fit(X, y)
    assert_allclose(model.class_weight_, twin.class_weight_)
    assert_allclose(pair_values(model, X), pair_values(twin, X), atol=1e-5)


def test_class_and_sample_weights_multiply(rng):
    X, y = blobs(k=3)
    labels, weights = np.array(list("abc"))[y], rng.uniform(0.1, 4, len(y))
    model = SVC(class_weight={"a": 3, "c": 0.5}, gamma=0.2, tol=1e-8)
    twin = libsvm(model).fit(X, labels, weights)
    model.fit(X, labels, weights)
    assert_allclose(pair_values(model, X), pair_values(twin, X), atol=1e-5)


def test_a_class_weight_may_name_a_class_whose_rows_have_no_weight():
    X, y = blobs(k=3)
    model = SVC(class_weight={0: 2, 1: 3}).fit(X, y, sample_weight=y > 0)
    assert_array_equal(model.classes_, [1, 2])
    assert_array_equal(model.class_weight_, [3, 1])


def test_a_class_of_weight_zero_is_never_predicted():
    X, y = blobs(k=3, distance=6)
    model = SVC(class_weight={1: 0}, gamma=0.2).fit(X, y)
    without = SVC(gamma=0.2).fit(X[y != 1], y[y != 1])
    assert_array_equal(model.predict(X), without.predict(X))
