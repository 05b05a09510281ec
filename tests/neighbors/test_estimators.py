"""The conventions of every estimator; `KNeighborsClassifier` and `NearestNeighbors`."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as reference
from sklearn.exceptions import NotFittedError

from fastclf import neighbors
from fastclf.neighbors import CondensedNearestNeighbor, KNeighborsClassifier, NearestNeighbors
from tests.neighbors import naive


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(metric="precomputed"),
        NearestNeighbors(),
        CondensedNearestNeighbor(),
        neighbors.KNeighborsRegressor(),
        neighbors.KNeighborsRegressor(metric="precomputed"),
        neighbors.RadiusNeighborsClassifier(),
        neighbors.RadiusNeighborsRegressor(),
        neighbors.KNeighborsTransformer(),
        neighbors.RadiusNeighborsTransformer(),
        neighbors.LocalOutlierFactor(5),
        neighbors.LocalOutlierFactor(5, novelty=True),
    ],
)
@pytest.mark.filterwarnings("ignore:Equal rows", "ignore:Duplicate values")
def test_estimator_checks(estimator, check_conventions):
    check_conventions(estimator)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_neighbors": 4},
        {"weights": "distance"},
        {"weights": lambda d: np.exp(-d)},
        {"p": 1},
        {"p": np.inf},
        {"p": 3},
        {"metric": "cosine"},
        {"metric": "canberra"},
        {"metric": "sqeuclidean"},
        {"metric": "mahalanobis", "metric_params": {"V": np.eye(5) + 0.5}},
        {"metric_params": {"w": np.arange(1.0, 6)}},
    ],
)
def test_matches_scikit_learn(data, params):
    X, y, Q = data
    ours = KNeighborsClassifier(**params).fit(X, y)
    theirs = reference.KNeighborsClassifier(**params).fit(X, y)
    assert ours.effective_metric_ == theirs.effective_metric_
    assert ours.effective_metric_params_.keys() == theirs.effective_metric_params_.keys()
    for queries in (Q, None):
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graphs_match_scikit_learn(data, method, mode):
    X, _, Q = data
    for queries in (Q, None):
        ours = getattr(NearestNeighbors().fit(X), method)(queries, mode=mode)
        theirs = getattr(reference.NearestNeighbors().fit(X), method)(queries, mode=mode)
        assert type(ours) is type(theirs)
        assert_allclose(ours.toarray(), theirs.toarray())


def test_several_outputs(data):
    X, y, Q = data
    Y = np.column_stack([y, np.where(X[:, 4] > 0, "p", "q")])
    ours, theirs = KNeighborsClassifier().fit(X, Y), reference.KNeighborsClassifier().fit(X, Y)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    assert_allclose(np.hstack(ours.predict_proba(Q)), np.hstack(theirs.predict_proba(Q)))


def test_precomputed_distances_and_graphs(data):
    X, _, Q = data
    plain = NearestNeighbors().fit(X)
    graphs = (plain.kneighbors_graph(rows, 9, "distance") for rows in (X, Q))
    for train, test in [(cdist(X, X), cdist(Q, X)), graphs]:
        model = NearestNeighbors(metric="precomputed").fit(train)
        assert_allclose(model.kneighbors(test), plain.kneighbors(Q))
        assert_allclose(model.kneighbors(), plain.kneighbors())
    with pytest.raises(ValueError, match=r"10 neighbors .* only 9"):
        model.kneighbors(test, 10)


def test_a_function_as_the_metric(data):
    X, _, Q = data
    model = NearestNeighbors(metric=lambda a, b, at: abs(a - b)[at], metric_params={"at": 2})
    assert_allclose(model.fit(X[:50]).kneighbors(Q), naive.nearest(X[:50, 2:3], Q[:, 2:3], 5))


def test_timestamps():
    model = NearestNeighbors(n_neighbors=1).fit(1.7e9 + np.array([[0], [3], [7]]))
    assert_array_equal(model.kneighbors([[1.7e9 + 6]]), [[[1]], [[2]]])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_training_row_is_at_distance_zero_and_decides_alone(data, metric):
    X, y, _ = data
    model = KNeighborsClassifier(25, weights="distance", metric=metric).fit(X, y)
    assert not model.kneighbors(X)[0][:, 0].any()
    assert_array_equal(model.predict_proba(X), y[:, None] == model.classes_)


@pytest.mark.parametrize(("tie_break", "label"), [("lowest", "a"), ("nearest", "b")])
def test_tied_vote(tie_break, label):
    model = KNeighborsClassifier(2, tie_break=tie_break).fit([[0], [3]], ["a", "b"])
    assert model.predict([[2]]) == [label]


def test_nearest_breaks_ties_only_among_the_tied():
    model = KNeighborsClassifier(tie_break="nearest").fit(np.c_[1:6], list("acbbc"))
    assert model.predict([[0]]) == ["c"]


def test_a_row_is_not_its_own_neighbour_even_among_copies():
    rows = NearestNeighbors(n_neighbors=2).fit(np.ones((4, 1))).kneighbors(return_distance=False)
    assert_array_equal(rows, [[1, 2], [0, 2], [0, 1], [0, 1]])


@pytest.mark.parametrize(
    "convert", [np.float32, np.int16, np.asfortranarray, pd.DataFrame, sparse.csc_array]
)
def test_containers_and_types_change_nothing(data, convert):
    X, Q = np.round(data[0] * 5), np.round(data[2] * 5)
    model = NearestNeighbors().fit(convert(X))
    assert_array_equal(model.kneighbors(convert(Q)), naive.nearest(X, Q, 5))
    assert_array_equal(model.kneighbors(sparse.csr_array(Q)), model.kneighbors(Q))


def test_refitting_and_pickling_drop_the_index(data):
    X, _, Q = data
    model = NearestNeighbors().fit(X)
    before = model.kneighbors(Q)
    assert len(pickle.dumps(model)) < X.nbytes + 2000
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(Q), before)
    assert_array_equal(model.fit(X[::2]).kneighbors(Q)[1], naive.nearest(X[::2], Q, 5)[1])


def test_memory_never_holds_queries_times_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 8))
    NearestNeighbors().fit(X).kneighbors(X[:100])
    tracemalloc.start()
    result = NearestNeighbors().fit(X).kneighbors(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes + 2 * result[0].nbytes


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": 5}, "n_neighbors = 5, n_samples_fit = 4"),
        ({"metric": "euclid"}, "'metric'.*'euclid'"),
        ({"recall": 0}, "'recall'.*Got 0"),
        ({"recall": 95}, "'recall'.*Got 95"),
        ({"metric": "mahalanobis"}, "needs metric_params"),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.eye(3)}}, r"shape \(3, 3\)"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.ones((2, 2))}}, "positive definite"),
        ({"metric_params": {"q": 1}}, r"\['q'\]"),
        ({"metric_params": {"w": [1, -1]}}, "negative weight"),
        ({"metric": "precomputed"}, "must be square"),
        ({"weights": lambda d: d * 0}, "zero weights"),
        ({"weights": lambda d: d[:, 0]}, "returned shape"),
        ({"weights": lambda d: d * np.nan}, "returned nan"),
    ],
)
def test_bad_parameters_are_named(params, message):
    X = np.arange(8.0).reshape(4, 2)
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**{"n_neighbors": 2} | params).fit(X, [0, 0, 1, 1]).predict(X)


def test_bad_queries_are_named():
    model = NearestNeighbors(n_neighbors=3).fit(np.eye(3))
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.kneighbors()
    with pytest.raises(ValueError, match="NaN"):
        model.kneighbors([[0, np.nan, 0]])
    with pytest.raises(ValueError, match="radius must be"):
        model.radius_neighbors(radius=-1)
    with pytest.raises(ValueError, match="mode must be"):
        model.kneighbors_graph(mode="weights")
    with pytest.raises(ValueError, match="not valid for sparse"):
        model.set_params(metric="chebyshev").fit(sparse.eye_array(3))
    with pytest.raises(NotFittedError):
        model.kneighbors()


def test_a_query_with_no_count_of_neighbours_is_refused():
    model = KNeighborsClassifier(None).fit([[0.0], [1.0]], [0, 1])
    assert model.kneighbors([[0.9]], 1)[1].tolist() == [[1]]
    with pytest.raises(ValueError, match="n_neighbors is None"):
        model.predict([[0.9]])
