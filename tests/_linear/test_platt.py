"""Platt's sigmoid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fastclf._linear.platt import fit_sigmoid

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**32 - 1)


@given(seed=seeds, n=st.integers(2, 200), distance=st.sampled_from([0, 2, 100]))
def test_sigmoid_is_logistic_regression_on_smoothed_targets(seed, n, distance):
    rng = np.random.default_rng(seed)
    positive = np.r_[True, False, rng.random(n - 2) < 0.3]
    values = rng.normal(size=n) + distance * positive
    high, low = positive.sum(), (~positive).sum()
    targets = np.where(positive, (high + 1) / (high + 2), 1 / (low + 2))
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
        np.tile(values, 2)[:, None], np.repeat([1, 0], n), np.r_[targets, 1 - targets]
    )
    A, B = fit_sigmoid(values, positive, np.ones(n))
    expected = logistic.predict_proba(values[:, None])[:, 1]
    assert_allclose(expit(-(A * values + B)), expected, atol=1e-7)


@given(seed=seeds, unit=st.sampled_from([1e-12, 1, 1e12]))
def test_sigmoid_counts_weights_as_copies_in_any_unit(seed, unit):
    rng = np.random.default_rng(seed)
    positive, counts = rng.random(50) < 0.5, rng.integers(0, 4, 50)
    values = rng.normal(size=50) + positive
    A, B = fit_sigmoid(values * unit, positive, counts.astype(float))
    copies = values.repeat(counts), positive.repeat(counts), np.ones(counts.sum())
    assert_allclose((A * unit, B), fit_sigmoid(*copies), atol=1e-9)


@pytest.mark.parametrize("value", [0.0, 0.1, -1e9])
def test_equal_values_give_the_mean_target(value):
    A, B = fit_sigmoid(np.full(10, value), np.arange(10) < 3, np.ones(10))
    assert A == 0
    assert_allclose(expit(-B), (3 * 4 / 5 + 7 * 1 / 9) / 10)
