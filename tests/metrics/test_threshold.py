"""The best threshold, against trying every one."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastclf.metrics import best_threshold


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.tuples(*[st.integers(-3, 9)] * 4), st.booleans())
def test_equals_trying_every_threshold(seed, tenths, weighted):
    rng = np.random.default_rng(seed)
    y = np.append([False, True], rng.random(30) < 0.4)
    scores, weights = rng.normal(y).round(1), rng.integers(1, 4 if weighted else 2, 32)

    def outcomes(threshold):
        called = scores >= threshold
        return [weights @ rows for rows in (called & y, called & ~y, ~called & y, ~called & ~y)]

    best = min([np.inf, *sorted(scores)[::-1]], key=lambda t: np.dot(tenths, outcomes(t)))
    names = ["cost_tp", "cost_fp", "cost_fn", "cost_tn"]
    costs = dict(zip(names, np.divide(tenths, 10), strict=True))
    point = best_threshold(y, scores, sample_weight=weights if weighted else None, **costs)
    tp, fp, fn, tn = outcomes(best)
    cost = np.dot(tenths, [tp, fp, fn, tn]) / 10 / weights.sum()
    assert point == pytest.approx((best, cost, fp / (fp + tn), tp / (tp + fn), tp, fp, fn, tn))


def test_calibrated_scores_give_the_bayes_threshold(rng):
    chance = rng.random(200_000)
    point = best_threshold(rng.random(200_000) < chance, chance, cost_fn=4)
    assert point.threshold == pytest.approx(1 / 5, abs=0.02)


def test_dear_false_alarms_can_rule_out_every_positive():
    assert best_threshold(["no", "yes"], [2, 1], cost_fp=10).threshold == np.inf


def test_an_infinite_score_is_always_called_positive():
    assert best_threshold([0, 1], [np.inf, 1], cost_fp=10).fp == 1


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="finite"):
        best_threshold([0, 1], [0, 1], cost_fn=np.inf)
    with pytest.raises(ValueError, match="Only one class"):
        best_threshold([1, 1], [0, 1])


RATES = st.none() | st.sampled_from([0, 0.1, 0.25, 0.5, 0.7, 0.9, 1])


@pytest.mark.filterwarnings("ignore:There are too few")
@settings(max_examples=200)
@given(st.integers(0, 2**32), RATES, RATES, RATES, st.none() | st.integers(1, 5))
def test_a_budget_equals_trying_every_threshold(seed, max_fpr, min_precision, min_recall, cost_fn):
    rng = np.random.default_rng(seed)
    y = np.arange(30) < 10
    scores, weights = rng.normal(y).round(1), rng.integers(1, 3, 30)
    limits = {"max_fpr": max_fpr, "min_precision": min_precision, "min_recall": min_recall}
    merits = {}
    for threshold in [np.inf, *sorted(scores)[::-1]]:
        tp, fp = (int(weights @ (rows & (scores >= threshold))) for rows in (y, ~y))
        if (
            fp / (weights @ ~y) <= (1 if max_fpr is None else max_fpr)
            and tp / max(1, tp + fp) >= (min_precision or 0)
            and tp / (weights @ y) >= (min_recall or 0)
        ):
            if cost_fn or set(limits.values()) == {None}:
                merits[threshold] = (cost_fn or 1) * tp - fp
            else:
                merits[threshold] = (-fp, tp) if max_fpr is min_precision is None else (tp, -fp)
    options = {"sample_weight": weights, "cost_fn": cost_fn, **limits}
    if merits:
        assert best_threshold(y, scores, **options).threshold == max(merits, key=merits.get)
    else:
        with pytest.raises(ValueError, match="No threshold meets"):
            best_threshold(y, scores, **options)


def test_a_budget_is_spent_to_the_last_row():
    y = np.arange(200) % 2
    point = best_threshold(y, -np.arange(200), max_fpr=0.07)
    assert (point.fp, point.tp, point.precision) == (7, 7, 0.5)


def test_too_few_rows_for_a_rate_get_a_warning():
    y = np.arange(600) % 2
    with pytest.warns(UserWarning, match=r"too few negatives \(300\).*3,000 or more"):
        best_threshold(y, y, max_fpr=0.001)
    with pytest.warns(UserWarning, match="too few positives"):
        best_threshold(y, y, min_recall=1)
    with warnings.catch_warnings(action="error"):
        best_threshold(y, y, max_fpr=0.01, min_recall=0.99, min_precision=0.99)


@pytest.mark.parametrize("rate", [-0.1, 5, np.nan])
def test_a_rate_lies_from_0_to_1(rate):
    with pytest.raises(ValueError, match="min_recall is a rate from 0 to 1"):
        best_threshold([0, 1], [0, 1], min_recall=rate)
