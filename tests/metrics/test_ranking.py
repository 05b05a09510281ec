"""Curves and their areas, against scikit-learn, SciPy and worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mannwhitneyu
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from fastclf import metrics

LABELS = [0, 0, 1, 1]


@st.composite
def scored(draw):
    """Two classes, scores that often tie, and weights that may be zero."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(2, 60))
    y = np.append([0, 1], rng.integers(0, 2, n - 2))
    scores = rng.normal(y).round(draw(st.sampled_from([0, 1, 9])))
    whole = np.append([1, 2], rng.integers(0, 3, n - 2))
    dtype = draw(st.sampled_from([np.float64, np.float32, np.int64]))
    return y, scores.astype(dtype), draw(st.sampled_from([None, whole, rng.integers(1, 99, n) / 8]))


def agree(name, *args, **options):
    ours, theirs = (getattr(module, name)(*args, **options) for module in (metrics, reference))
    for pair in zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]:
        assert_allclose(*pair, atol=1e-14, strict=True)


def test_a_tie_counts_half():
    assert metrics.roc_auc_score(LABELS, [0.1, 0.5, 0.5, 0.9]) == 0.875


@pytest.mark.parametrize("weights", [None, [1, 1, 1, 1]])
def test_infinite_scores_rank(weights):
    assert metrics.roc_auc_score(LABELS, [-np.inf, 0, 1, np.inf], sample_weight=weights) == 1
    assert metrics.roc_auc_score(LABELS, [0, *[np.inf] * 3], sample_weight=weights) == 0.75


def test_integers_that_float64_cannot_tell_apart_still_rank():
    y = np.arange(300_000) % 2
    assert metrics.roc_auc_score(y, 2**60 + y) == 1


@pytest.mark.parametrize("n_positive", [3, 100_000, 199_997])
@pytest.mark.parametrize("decimals", [0, 3, 12])
def test_large_auc_equals_mann_whitney(rng, n_positive, decimals):
    y = rng.permutation(200_000) < n_positive  # An even split has more than 2^31 pairs.
    scores = rng.normal(y).round(decimals)
    scores[:50], scores[50:90] = np.inf, -np.inf
    pairs = mannwhitneyu(scores[y], scores[~y], method="asymptotic").statistic
    assert metrics.roc_auc_score(y, scores) == pairs / (n_positive * (200_000 - n_positive))


@pytest.mark.parametrize(
    "spread",
    [
        lambda z: 1e9 + 1e-5 * z,
        lambda z: np.sign(z) * np.exp(100 * abs(z)),
        lambda z: np.where(z > 3, 1e300 * z, 5e-324 * z.round()),
        lambda z: 1 / (1 + np.exp(-30 * z)),
        np.float32,
    ],
    ids=["narrow", "wide", "outliers and zeros of both signs", "saturated", "float32"],
)
def test_large_auc_whatever_the_spread_of_the_scores(rng, spread):
    y = np.arange(200_000) % 2 == 1
    scores = spread(rng.normal(y))
    pairs = mannwhitneyu(*(scores[rows].astype(float) for rows in (y, ~y))).statistic
    assert metrics.roc_auc_score(y, scores) == pairs / 100_000**2


@pytest.mark.parametrize(("slope", "auc"), [(1.0, 1), (0.0, 0.5), (-1.0, 0)])
def test_large_auc_at_the_extremes(slope, auc):
    y = np.arange(200_001) % 2
    assert metrics.roc_auc_score(y, slope * y) == auc


@given(scored(), st.booleans())
def test_curves_equal_scikit_learns(case, drop):
    y, scores, weights = case
    for name in ("roc_curve", "precision_recall_curve"):
        agree(name, y, scores, sample_weight=weights, drop_intermediate=drop)
        agree(name, np.array(["a", "b"])[y], scores, sample_weight=weights, pos_label="a")


@given(scored(), st.sampled_from([None, 1.0, 0.5, 0.01]))
def test_areas_equal_scikit_learns(case, max_fpr):
    y, scores, weights = case
    agree("roc_auc_score", np.array(["a", "b"])[y], scores, sample_weight=weights, max_fpr=max_fpr)
    agree("average_precision_score", y, scores, sample_weight=weights, pos_label=0)


@given(scored())
def test_reversed_scores_give_the_complement(case):
    y, scores, weights = case
    areas = [metrics.roc_auc_score(y, s, sample_weight=weights) for s in (scores, -scores)]
    assert sum(areas) == pytest.approx(1)


@pytest.fixture
def four_classes(rng):
    votes = rng.integers(1, 5, (90, 4))
    return rng.choice(list("abcd"), 90, p=[0.1, 0.2, 0.3, 0.4]), votes / votes.sum(1)[:, None]


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
def test_multiclass_areas_equal_scikit_learns(four_classes, rng, average):
    for weights in (None, rng.random(90)):
        options = {"average": average, "sample_weight": weights}
        agree("roc_auc_score", *four_classes, multi_class="ovr", **options)
        agree("average_precision_score", *four_classes, **options)
    if average in ("macro", "weighted"):
        agree("roc_auc_score", *four_classes, multi_class="ovo", average=average)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples", None])
def test_indicator_areas_equal_scikit_learns(four_classes, rng, average):
    y, scores = four_classes
    indicators = (y[:, None] == np.unique(y)).astype(int)
    for name in ("roc_auc_score", "average_precision_score"):
        agree(name, indicators, scores, average=average, sample_weight=rng.random(90))


@pytest.mark.filterwarnings("ignore:Only one class")
def test_an_absent_class_is_an_error_only_where_it_counts(four_classes):
    y, scores = four_classes
    rest = y[y != "b"], scores[y != "b"]
    agree("roc_auc_score", *rest, labels=list("abcd"), multi_class="ovo")
    agree("roc_auc_score", *rest, labels=list("abcd"), multi_class="ovr", average="weighted")
    with pytest.raises(ValueError, match="'b' against the rest"):
        metrics.roc_auc_score(*rest, labels=list("abcd"), multi_class="ovr")


def test_curves_of_one_class_warn():
    with pytest.warns(UndefinedMetricWarning, match="No positive samples"):
        fpr, tpr, _ = metrics.roc_curve([0, 0], [1, 2])
    assert_array_equal([fpr, tpr], [[0, 0.5, 1], [np.nan] * 3])
    with pytest.warns(UserWarning, match="No positive class"):
        assert metrics.average_precision_score([0, 0], [1, 2]) == 0


def test_the_callers_scores_are_not_sorted(rng):
    scores = rng.normal(size=200_000)
    before = scores.copy()
    metrics.roc_auc_score(scores > 0, scores)
    assert_array_equal(scores, before)


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        (LABELS, [0, 1, np.nan, 3], {}, "NaN at row 2"),
        ([1, 1], [0, 1], {}, "Only one class"),
        ([0, 1], [0, 1], {"sample_weight": [0, 1]}, "Only one class is present with positive"),
        (LABELS, [0, 1], {}, "y_true has 4, and y_score has 2"),
        ([0, 1], np.eye(2), {}, r"predict_proba\(X\)\[:, 1\]"),
        ([0, 1], ["a", "b"], {}, "array of numbers"),
        ([0.2, 0.7], [0, 1], {}, "y_true does not hold class labels"),
        ([0, 1], [0, 1], {"max_fpr": 0}, "max_fpr must be"),
        ([0, 1, 2], np.eye(3), {}, "multi_class must be"),
        ([0, 1, 2], 2 * np.eye(3), {"multi_class": "ovr"}, "must sum to 1"),
        ([0, 1, 2], [0, 1, 2], {"multi_class": "ovr"}, "a column for each of 3"),
        ([0, 1, 2], np.eye(3), {"multi_class": "ovr", "labels": [2, 1, 0]}, "sorted"),
        ([0, 1, 2], np.eye(3), {"multi_class": "ovr", "labels": [0, 1, 3]}, r"contains \[2\]"),
        ([0, 1, 2], np.eye(3), {"multi_class": "ovo", "sample_weight": 1}, "sample_weight"),
    ],
)
def test_bad_input_is_named(y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.roc_auc_score(y, scores, **options)


@pytest.mark.parametrize(
    ("y", "pos_label", "message"),
    [
        (["a", "b", "b"], None, "not specified"),
        ([0, 1, 2], None, "multiclass"),
        ([0, 1, 1], 2, "valid"),
    ],
)
def test_a_curve_does_not_guess_the_positive_class(y, pos_label, message):
    with pytest.raises(ValueError, match=message):
        metrics.roc_curve(y, [1, 2, 3], pos_label=pos_label)
