"""The interval, against the jackknife by its definition, statsmodels, and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from fastclf.model_selection._scoring.jackknife import Jackknife, share


def accuracy(hits):
    return share(np.asarray(hits), np.ones(len(hits)))


@given(st.integers(0, 2**32))
def test_the_variance_is_that_of_leaving_out_each_group(seed):
    rng = np.random.default_rng(seed)
    groups, hits = np.append([0, 1], rng.integers(12, size=40)), rng.random(42) < 0.7
    moves = np.array([hits[groups != group].mean() for group in np.unique(groups)]) - hits.mean()
    found = Jackknife(groups, np.ones(42)).variance(accuracy(hits).influence)
    assert found == pytest.approx(moves @ moves * (len(moves) - 1) / len(moves))


@pytest.mark.parametrize("right", [0, 3, 250, 499, 500])
def test_independent_rows_get_wilsons_interval(right):
    found = Jackknife(np.arange(500), np.ones(500)).interval(accuracy(np.arange(500) < right))
    assert found == pytest.approx(proportion_confint(right, 500, method="wilson"), abs=2e-4)


@pytest.mark.parametrize(("only_a", "only_b"), [(4, 0), (6, 0), (12, 4), (30, 15), (130, 100)])
def test_the_test_is_close_to_mcnemars_exact_one(only_a, only_b):
    a, b = np.repeat([[1, 0], [0, 1], [1, 1]], [only_a, only_b, 2000], axis=0).T
    found = Jackknife(np.arange(len(a)), np.ones(len(a))).p_value(accuracy(a), accuracy(b))
    assert found == pytest.approx(mcnemar([[0, only_a], [only_b, 0]]).pvalue, rel=0.25)


@pytest.mark.parametrize("truth", [0.5, 0.95])
def test_groups_of_uneven_size_are_covered(rng, truth):
    covered = 0
    for _ in range(1000):
        groups = np.repeat(np.arange(24), rng.geometric(0.15, 24))
        hits = rng.random(len(groups)) < rng.beta(truth, 1 - truth, 24)[groups]
        low, high = Jackknife(groups, np.ones(len(groups))).interval(accuracy(hits))
        covered += low <= truth <= high
    assert 935 <= covered <= 995


def test_large_groups_that_agree_give_a_narrow_interval_and_a_clear_test(rng):
    jackknife = Jackknife(np.repeat(np.arange(20), 500), np.ones(10_000))
    a, b = (accuracy(rng.random(10_000) < truth) for truth in (0.98, 0.92))
    low, high = jackknife.interval(a)
    assert 0.96 < low < 0.98 < high
    assert jackknife.p_value(a, b) < 0.001


@pytest.mark.parametrize("likeness", [0.1, 3, 100])
def test_groups_that_are_wrong_in_part_are_covered_and_seldom_told_apart(rng, likeness):
    groups, covered, told = np.repeat(np.arange(20), 50), 0, 0
    jackknife = Jackknife(groups, np.ones(1000))
    for _ in range(500):
        chances = rng.beta(0.9 * likeness, 0.1 * likeness, (2, 20))
        a, b = map(accuracy, rng.random((2, 1000)) < chances[:, groups])
        low, high = jackknife.interval(a)
        covered, told = covered + (low <= 0.9 <= high), told + (jackknife.p_value(a, b) < 0.05)
    assert covered >= 470
    assert told <= 30


def test_one_group_tells_nothing():
    alone, estimate = Jackknife(np.zeros(3, int), np.ones(3)), accuracy([1, 1, 0])
    assert (alone.interval(estimate), alone.p_value(estimate, accuracy([0, 0, 0]))) == ((0, 1), 1)
