import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import metrics

from fastclf.workflow import compare
from fastclf.workflow._compare.uncertainty import Resampling, auc_estimate, label_estimate

REFERENCES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "auc": metrics.roc_auc_score,
}


def estimate(metric, true, scores):
    if metric == "auc":
        return auc_estimate([(true, np.c_[-scores, scores])])
    return label_estimate(metric, true, (scores > 0).astype(int), 1)


@pytest.mark.parametrize("metric", REFERENCES)
@given(st.integers(0, 99))
def test_an_influence_is_the_derivative_of_scikit_learns_score(metric, seed):
    rng = np.random.default_rng(seed)
    true, direction = np.arange(30) % 3 // 2, rng.normal(size=30)
    scores = (true + rng.normal(size=30)).round()
    given = scores if metric == "auc" else scores > 0
    at, moved = (
        REFERENCES[metric](true, given, sample_weight=1 + h * direction) for h in (0, 1e-7)
    )
    value, influence = estimate(metric, true, scores).estimate
    assert_allclose([value, influence @ direction], [at, (moved - at) / 1e-7], atol=1e-6)


def test_macro_f1_is_scikit_learns(rng):
    true, called = rng.integers(4, size=(2, 50))
    found = label_estimate("f1", true, called, None).estimate.value
    assert found == pytest.approx(metrics.f1_score(true, called, average="macro"))


@pytest.mark.parametrize("metric", REFERENCES)
def test_intervals_cover_the_truth_where_rows_come_in_groups(rng, metric):
    # The classes are equal, and their scores are normal, with variance 1 and means -0.5 and 0.5.
    truth = norm.cdf(1 / np.sqrt(2)) if metric == "auc" else norm.cdf(0.5)
    groups, covered = np.repeat(np.arange(40), 5), np.zeros(2)
    for _ in range(200):
        true = rng.integers(2, size=40)[groups]
        noise = 0.96 * rng.normal(size=40)[groups] + 0.28 * rng.normal(size=200)
        found = estimate(metric, true, true - 0.5 + noise)
        low, high = np.transpose([Resampling(u).interval(found) for u in (groups, np.arange(200))])
        covered += ((low <= truth) & (truth <= high)) / 200
    assert covered[0] > 0.93
    assert covered[1] < 0.8


@pytest.mark.parametrize("metric", REFERENCES)
def test_the_ranked_metric_has_the_interval_and_equals_are_tied(rng, dataset, metric):
    X = rng.normal(size=(300, 2))
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=((X**2).sum(axis=1) < 1).astype(int))
    params = {"C": 10, "gamma": 0.5, "n_neighbors": 3, "shrinkage": 0.1}
    result = compare(dataset(frame), models=["lda", "knn", "svm"], metric=metric, params=params)
    for model in result.models:
        assert model.interval[0] <= getattr(model, metric) <= model.interval[1]
    assert [model.tied_with_best for model in result.models] == [None, True, False, False]
    assert f"from {result.best.name} by these rows: {result.models[1].name}." in str(result)
