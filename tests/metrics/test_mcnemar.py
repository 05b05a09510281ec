"""McNemar's test, against statsmodels and against trying every swap of groups."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import permutation_test
from statsmodels.stats import contingency_tables

from fastclf.metrics import mcnemar


def predictions(both, only_a, only_b):
    a, b = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [both, only_a, only_b, 1], axis=0).T
    return ["x"] * len(a), np.where(a, "x", "y"), np.where(b, "x", "z")


@given(st.integers(0, 400), st.integers(1, 400), st.booleans(), st.booleans())
def test_equals_statsmodels(only_a, only_b, exact, correction):
    correction &= only_a != only_b  # There statsmodels corrects past zero.
    found = mcnemar(*predictions(5, only_a, only_b), exact=exact, correction=correction)
    expected = contingency_tables.mcnemar([[5, only_a], [only_b, 1]], exact, correction)
    assert found[:2] == (only_a, only_b)
    assert found.difference == pytest.approx((only_a - only_b) / (only_a + only_b + 6))
    assert found.p_value == pytest.approx(expected.pvalue, rel=1e-9)
    assert exact or found.statistic == pytest.approx(expected.statistic)


@given(st.integers(0, 2**32))
def test_groups_are_swapped_whole(seed):
    rng = np.random.default_rng(seed)
    groups, (a, b) = np.append(np.arange(9), rng.integers(9, size=50)), rng.random((2, 59)) < 0.6
    leads = np.bincount(groups, a.astype(int) - b)
    expected = permutation_test((leads,), np.sum, permutation_type="samples", n_resamples=np.inf)
    found = mcnemar(np.ones(59, bool), a, b, groups=groups.astype(str))
    assert found.p_value == pytest.approx(expected.pvalue, abs=1e-12)


def test_copies_within_a_group_add_no_evidence():
    columns = predictions(3, 7, 1)
    copied = mcnemar(*(np.repeat(c, 5) for c in columns), groups=np.arange(60) // 5)
    assert copied.p_value == pytest.approx(mcnemar(*columns).p_value)


def test_classifiers_that_agree_do_not_differ():
    assert mcnemar(*predictions(4, 0, 0), exact=False) == (0, 0, 0, 0, 1)


def test_lengths_must_agree():
    with pytest.raises(ValueError, match="inconsistent"):
        mcnemar([0, 1], [0, 1], [0])
    with pytest.raises(ValueError, match="groups has 3"):
        mcnemar([0, 1], [0, 1], [0, 0], groups=[1, 2, 3])
