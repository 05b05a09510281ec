"""DeLong's interval and test, against the definition over all pairs and against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from fastclf.metrics import auc_interval, compare_auc


def naive_delong(y, classifiers):
    """Return the AUCs and their covariance matrix."""
    pairs = np.array([np.sign(s[y == 1, None] - s[y == 0]) / 2 + 0.5 for s in classifiers])
    _, m, n = pairs.shape
    return pairs.mean(axis=(1, 2)), np.cov(pairs.mean(axis=2)) / m + np.cov(pairs.mean(axis=1)) / n


@given(st.integers(0, 2**32), st.integers(2, 30), st.integers(8, 30), st.sampled_from([0, 1, 9]))
def test_equals_the_definition(seed, m, n, decimals):
    rng = np.random.default_rng(seed)
    y = rng.permutation([1] * m + [0] * n)
    a, b = (rng.normal(y) + rng.normal(size=(2, m + n))).round(decimals)
    aucs, covariance = naive_delong(y, [a, b])

    error = np.sqrt(covariance[0, 0])
    bounds = np.clip(aucs[0] + norm.ppf([0.05, 0.95]) * error, 0, 1)
    assert_allclose(auc_interval(y, a, confidence=0.9), [aucs[0], *bounds, error], atol=1e-12)

    gap, error = aucs[0] - aucs[1], np.sqrt([1, -1] @ covariance @ [1, -1])
    bounds = np.clip(gap + norm.ppf([0.025, 0.975]) * error, -1, 1)
    expected = [*aucs, gap, *bounds, error, gap / error, 2 * norm.sf(abs(gap / error))]
    assert_allclose(compare_auc(y, a, b), expected, atol=1e-12)


def test_interval_and_test_keep_their_level(rng):
    y, true_auc = np.arange(400) % 2, norm.cdf(1 / np.sqrt(2))
    covered = rejected = 0
    for _ in range(1000):
        a, b = y + (rng.normal(size=400) + rng.normal(size=(2, 400))) / np.sqrt(2)
        interval = auc_interval(y, a)
        covered += interval.low < true_auc < interval.high
        rejected += compare_auc(y, a, b).p_value < 0.05
    assert 930 <= covered <= 970  # Three standard deviations of the count.
    assert 30 <= rejected <= 70


def test_large_input_has_the_variance_of_guessing(rng):
    interval = auc_interval(np.arange(400_000) % 2, rng.normal(size=400_000))
    assert interval.standard_error == pytest.approx(np.sqrt(2 / 12 / 200_000), rel=0.01)


def test_no_variance_gives_no_nan():
    y, scores = [0, 0, 1, 1], np.array([-np.inf, 0, 1, np.inf])
    assert auc_interval(y, scores) == (1, 1, 1, 0)
    assert compare_auc(y, scores, 2 * scores).p_value == 1
    assert compare_auc(y, scores, -scores).p_value == 0


def test_pos_label_sets_one_class_against_the_rest():
    assert auc_interval(list("aabbcc"), [0, 1, 5, 6, 2, 3], pos_label="b").auc == 1


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "Only one class"),
        ([0, 0, 0, 1], {}, "two rows of each class"),
        ([0, 1, 2, 2], {}, "pos_label"),
        ([0, 0, 1, 1], {"confidence": 95}, "between 0 and 1"),
        ([0, 0, 1, 1], {}, "y_score_b contains NaN"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        compare_auc(y, [1, 2, 3, 4], [1, 2, 3, np.nan], **options)
