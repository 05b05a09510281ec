import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from fastclf.model_selection import compare_scores


def test_the_figures_of_scikit_learns_example():
    """As printed in "Statistical comparison of models using grid search", which is one-sided."""
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    a, b = (
        cross_val_score(SVC(kernel=k), X, y, cv=cv, scoring="roc_auc") for k in ("rbf", "linear")
    )
    result = compare_scores(a, b, n_train=90, n_test=10)
    assert (result.statistic, result.p_value / 2) == pytest.approx((0.750, 0.227), abs=5e-4)


@given(st.integers(0, 2**32), st.integers(2, 30))
def test_without_overlap_it_is_the_paired_t_test(seed, count):
    a, b = np.random.default_rng(seed).random((2, count))
    found = compare_scores(a, b, n_train=1e18, n_test=1, confidence=0.9)
    expected = stats.ttest_rel(a, b)
    assert (found.statistic, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(0.9))


def test_scores_that_do_not_vary():
    assert compare_scores([1, 0.5], [1, 0.5], n_train=1, n_test=1).p_value == 1
    assert compare_scores([1, 0.5], [0.5, 0], n_train=1, n_test=1).p_value == 0


@pytest.mark.parametrize(
    ("b", "options", "cause"),
    [
        ([1], {}, "two splits or more"),
        ([1, 1, 1], {}, "same splits"),
        ([1, np.nan], {}, "nan on split 1"),
        ([1, 1], {"n_test": 0}, "must be positive"),
        ([1, 1], {"confidence": 95}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(b, options, cause):
    with pytest.raises(ValueError, match=cause):
        compare_scores([1, 0], b, **{"n_train": 4, "n_test": 1} | options)
