"""`LocalOutlierFactor` against scikit-learn's, and against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as reference
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from fastclf.neighbors import KNeighborsTransformer, LocalOutlierFactor


@pytest.mark.parametrize(
    "params", [{}, {"contamination": 0.1}, {"n_neighbors": 3, "p": 1}, {"metric": "cosine"}]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_matches_scikit_learn(data, params, form):
    X, _, Q = data
    ours, theirs = LocalOutlierFactor(**params), reference.LocalOutlierFactor(**params)
    assert_array_equal(ours.fit_predict(form(X)), theirs.fit_predict(X))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert ours.offset_ == pytest.approx(theirs.offset_)
    ours.novelty = theirs.novelty = True
    for method in ("score_samples", "decision_function", "predict"):
        assert_allclose(getattr(ours, method)(2 * Q), getattr(theirs, method)(2 * Q))
    assert_array_equal(ours.predict(), theirs.predict())


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.integers(13, 200))
def test_the_definition_holds_among_ties_and_copies(seed, k, n):
    X = np.random.default_rng(seed).integers(0, 4, (n, 2))
    distances = cdist(X, X) + np.diag(np.full(n, np.inf))
    rows = distances.argsort(axis=1, kind="stable")[:, :k]
    near = np.take_along_axis(distances, rows, axis=1)
    density = 1 / (np.maximum(near, near[rows, -1]).mean(axis=1) + 1e-10)
    found = LocalOutlierFactor(k, novelty=True).fit(X).negative_outlier_factor_
    assert_allclose(found, -density[rows].mean(axis=1) / density)


def test_a_precomputed_graph_gives_the_same_scores(data):
    X, _, Q = data
    last = LocalOutlierFactor(metric="precomputed", novelty=True)
    pipeline = make_pipeline(KNeighborsTransformer(n_neighbors=20), last).fit(X)
    direct = LocalOutlierFactor(novelty=True).fit(X)
    assert_array_equal(pipeline.score_samples(Q), direct.score_samples(Q))


def test_copies_are_ordinary_and_their_effect_on_others_is_named():
    with pytest.warns(UserWarning, match="Duplicate values .* 1 rows have a factor above"):
        model = LocalOutlierFactor(3).fit([[0]] * 9 + [[1]])
    assert_allclose(model.negative_outlier_factor_, [-1] * 9 + [-1e10])


def test_few_rows():
    with pytest.warns(UserWarning, match=r"n_neighbors \(20\) is greater .* so 2 are used"):
        assert LocalOutlierFactor().fit([[0], [1], [3]]).n_neighbors_ == 2
    model = LocalOutlierFactor(novelty=True)
    with pytest.raises(ValueError, match="n_samples_fit = 1"):
        model.fit([[0]])
    with pytest.raises(NotFittedError):
        model.predict([[0]])


def test_distances_that_overflow_are_named():
    with pytest.raises(ValueError, match="overflow float64"):
        LocalOutlierFactor(1).fit([[1e308], [-1e308]])


@pytest.mark.parametrize("novelty", [False, True])
def test_each_use_has_its_own_methods(novelty):
    model = LocalOutlierFactor(novelty=novelty)
    assert hasattr(model, "fit_predict") != novelty
    for method in ("predict", "score_samples", "decision_function"):
        assert hasattr(model, method) == novelty
