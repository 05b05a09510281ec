"""The best threshold, against trying every one."""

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
