"""Bagged kNN from one table, against one model for each sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris

from fastclf._core.arrays import frozen
from fastclf.ensemble import BaggingClassifier
from fastclf.neighbors import KNeighborsClassifier


@pytest.mark.parametrize("kind", ["bootstrap", "tiny", "lopsided"])
@pytest.mark.parametrize("out_of_bag", [False, True])
@given(
    seed=st.integers(0, 2**32 - 1),
    k=st.integers(1, 8),
    weights=st.sampled_from(["uniform", "distance"]),
    convert=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_sums_have_the_bits_of_separate_models(kind, out_of_bag, seed, k, weights, convert):
    rng = np.random.default_rng(seed)
    X, y = np.sort(rng.integers(0, 9, (200, 2)), axis=0), rng.integers(0, 4, 200)
    Q = X if out_of_bag else rng.integers(0, 9, (70, 2))
    pool, size = {"bootstrap": (200, 200), "tiny": (200, 8), "lopsided": (60, 200)}[kind]
    samples = np.sort(rng.integers(0, pool, (rng.integers(1, 7), size)))
    model, expected = KNeighborsClassifier(k, weights=weights), np.zeros((len(Q), 4))
    for rows in samples:
        member = clone(model).fit(X[rows], y[rows])
        voting = ~np.isin(np.arange(len(Q)), rows if out_of_bag else [])
        expected[:, member.classes_] += member.predict_proba(Q) * voting[:, None]
    counts = frozen(np.array([np.bincount(rows, minlength=200) for rows in samples]).T, np.uint8)
    found = model.fit(convert(X), y)._bagged_proba(None if out_of_bag else convert(Q), counts)
    assert_array_equal(found, expected)


def test_the_ensemble_fits_one_model_and_equals_its_members(monkeypatch):
    X, y = load_iris(return_X_y=True)
    fits, store = [], KNeighborsClassifier._store
    monkeypatch.setattr(KNeighborsClassifier, "_store", lambda *args: fits.append(store(*args)))
    bagged = BaggingClassifier(KNeighborsClassifier(), 20, random_state=0).fit(X, y)
    shares = bagged.predict_proba(X)
    assert len(fits) == 1
    assert_allclose(shares, np.mean([m.predict_proba(X) for m in bagged.estimators_], axis=0))


def test_a_sample_smaller_than_k_is_an_error():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="n_neighbors = 5, n_samples_fit = 4"):
        BaggingClassifier(KNeighborsClassifier(), max_samples=4).fit(X, y).predict(X)
