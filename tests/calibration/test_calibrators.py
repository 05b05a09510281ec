"""Each map from scores to probabilities, against an independent solver of its problem."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.isotonic import IsotonicRegression

from fastclf.calibration._calibrators import IsotonicCalibrator, TemperatureCalibrator

pytestmark = pytest.mark.filterwarnings("error")
seeds = st.integers(0, 2**16)
SHAPES = {
    "distinct": lambda x: x,
    "tied": np.round,
    "all equal": np.zeros_like,
    "nearly zero": lambda x: np.exp(3 * x - 33),
    "float32": lambda x: (3e-6 * x).astype(np.float32),
}


@given(seeds, st.integers(1, 200), st.sampled_from(list(SHAPES)))
def test_isotonic_is_scikit_learns_regression(seed, n, shape):
    rng = np.random.default_rng(seed)
    positive, weights = rng.random(n) < 0.4, rng.uniform(0.1, 3, n)
    x, queries = (SHAPES[shape](rng.normal(size=n) * spread + positive) for spread in (1, 2))
    expected = IsotonicRegression(out_of_bounds="clip").fit(x, positive, weights)
    found = IsotonicCalibrator.of(x, positive, weights)
    atol = 1e-5 if shape == "float32" else 1e-12
    assert_allclose(found.predict(queries), expected.predict(queries), atol=atol)


@given(seeds, st.integers(2, 6), st.sampled_from([1e-3, 1, 300]), st.sampled_from([-1, 0.5, 3]))
def test_the_temperature_minimises_the_log_loss(seed, k, unit, signal):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(k, size=80), rng.uniform(0.1, 3, 80)
    logits = unit * (rng.normal(size=(80, k)) + signal * np.eye(k)[codes] + 100)

    def loss(log_beta):
        return -weights @ log_softmax(np.exp(log_beta) * logits, axis=1)[np.arange(80), codes]

    log_beta = np.log(TemperatureCalibrator.of(logits, codes, weights).beta_)
    best = minimize_scalar(loss, bounds=(-10, 10), options={"xatol": 1e-10})
    assert abs(log_beta) <= 10 + 1e-9
    assert loss(log_beta) <= best.fun + 1e-9


def test_the_temperature_of_many_rows_is_that_of_weighted_ones():
    rng = np.random.default_rng(0)
    codes, copies = rng.integers(7, size=50), rng.integers(1, 900, 50)
    logits, rows = rng.normal(size=(50, 7)) + np.eye(7)[codes], np.arange(50).repeat(copies)
    many = TemperatureCalibrator.of(logits[rows], codes[rows], np.ones(len(rows)))
    assert_allclose(many.beta_, TemperatureCalibrator.of(logits, codes, copies).beta_, rtol=1e-10)


def test_separated_classes_get_the_lowest_temperature():
    calibrator = TemperatureCalibrator.of(np.eye(3), np.arange(3), np.ones(3))
    assert_allclose(calibrator.predict(np.eye(3)), np.eye(3))
