"""The search by radius, and the classifier and the regressor on it."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as reference

from fastclf.neighbors import NearestNeighbors, RadiusNeighborsClassifier, RadiusNeighborsRegressor
from fastclf.neighbors._search import exact

WEIGHTS = ["uniform", "distance", lambda d: 1 / (1 + d)]
SPREADS = {
    "even": lambda rng, n: rng.random(n),
    "ties": lambda rng, n: rng.integers(0, 4, n) * 1.0,
    "equal": lambda rng, n: np.ones(n),
    "any magnitude": lambda rng, n: 10.0 ** rng.uniform(-320, 308, n),
    "last bits": lambda rng, n: 1 + rng.integers(0, 50, n) * 2.0**-52 - (rng.random(n) < 0.01),
    "subnormal": lambda rng, n: rng.integers(0, 50, n) * 5e-324,
}


@given(st.integers(0, 2**32 - 1), st.sampled_from(list(SPREADS)), st.integers(1, 3000))
def test_any_distances_come_in_the_order_of_a_stable_sort(seed, spread, n):
    column = SPREADS[spread](np.random.default_rng(seed), n)
    (distances,), (rows,) = NearestNeighbors().fit(column[:, None]).radius_neighbors([[0]], np.inf)
    assert_array_equal(rows, column.argsort(kind="stable"))
    assert_array_equal(distances, column[rows])


@pytest.mark.parametrize(("d", "radius"), [(12, 3), (12, 0.01), (200, 14)])
def test_many_queries_find_the_rows_that_lie_just_at_the_radius(rng, d, radius):
    X = 1e6 + rng.integers(0, 3 if d < 100 else 2, (2500, d)) * (1 if d < 100 else 1.5)
    within, y = cdist(X[:200], X) <= radius, rng.normal(size=len(X))
    model = RadiusNeighborsRegressor(radius).fit(X, y)
    assert_array_equal(model.radius_neighbors_graph(X[:200]).toarray(), within)
    assert_allclose(model.predict(X[:200]), within @ y / within.sum(axis=1))


def test_distances_that_overflow_come_last():
    column = np.resize([1e308, -1e308, 0], 90)[:, None]
    (distances,), (rows,) = NearestNeighbors().fit(column).radius_neighbors([[1e308]], np.inf)
    assert_array_equal(distances, np.repeat([0, 1e308, np.inf], 30))
    assert_array_equal(rows, np.arange(90).reshape(30, 3).T[[0, 2, 1]].ravel())


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "graph", "function"])
def test_batches_change_nothing(data, form, monkeypatch):
    X = data[0][:400].round()
    true, radii = cdist(X, X), np.resize([0, 1, 2.5, 9], 400)
    graph = sparse.csr_array((true.ravel(), np.tile(np.arange(400), 400), np.arange(401) * 400))
    metric, rows = {
        "dense": ("euclidean", X),
        "sparse": ("euclidean", sparse.csr_array(X)),
        "precomputed": ("precomputed", true),
        "graph": ("precomputed", graph),
        "function": (lambda a, b: np.sqrt((a - b) @ (a - b)), X),
    }[form]
    monkeypatch.setattr(exact, "_LISTED", 5000)
    found = NearestNeighbors(metric=metric).fit(rows).radius_neighbors(None, radii)
    for query, (distances, neighbors) in enumerate(zip(*found, strict=True)):
        order = true[query].argsort(kind="stable")
        assert_array_equal(
            neighbors, order[(true[query, order] <= radii[query]) & (order != query)]
        )
        assert_array_equal(distances, true[query, neighbors])


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("label", ["most_frequent", "b", "z"])
@pytest.mark.filterwarnings("ignore:Outlier label z")
def test_the_classifier_matches_scikit_learn(data, weights, label, monkeypatch):
    X, y, Q = data
    monkeypatch.setattr(exact, "_LISTED", 5000)
    ours = RadiusNeighborsClassifier(weights=weights, outlier_label=label).fit(X, y)
    theirs = reference.RadiusNeighborsClassifier(weights=weights, outlier_label=label).fit(X, y)
    assert ours.outlier_label_ == theirs.outlier_label_
    assert min(map(len, ours.radius_neighbors(Q)[1])) == 0
    for queries in (Q, None):
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_most_rows_tie_at_the_radius(form):
    X = sparse.random_array((1300, 50), density=0.04, random_state=0).toarray()
    X, Q = X[X.any(axis=1)][:1100], X[X.any(axis=1)][-80:]
    model = NearestNeighbors(metric="cosine").fit(form(X))
    distances, rows = model.kneighbors(form(Q), 200)
    for query, (found, own) in enumerate(zip(*model.radius_neighbors(form(Q)), strict=True)):
        assert_array_equal(np.sort(own), np.arange(len(X)))
        assert_array_equal(np.lexsort((own, found)), np.arange(len(X)))
        assert_array_equal((found[:200], own[:200]), (distances[query], rows[query]))


def test_several_outputs(data):
    X, y, Q = data
    Y, labels = np.column_stack([y, np.where(X[:, 4] > 0, "p", "q")]), ["c", "q"]
    ours = RadiusNeighborsClassifier(outlier_label=labels).fit(X, Y)
    theirs = reference.RadiusNeighborsClassifier(outlier_label=labels).fit(X, Y)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))
    assert_allclose(np.hstack(ours.predict_proba(Q)), np.hstack(theirs.predict_proba(Q)))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("columns", [0, [0], [0, 2]])
@pytest.mark.filterwarnings("ignore:One or more samples")
def test_the_regressor_matches_scikit_learn(data, weights, columns):
    X, _, Q = data
    ours = RadiusNeighborsRegressor(weights=weights).fit(X, X[:, columns])
    theirs = reference.RadiusNeighborsRegressor(weights=weights).fit(X, X[:, columns])
    for queries in (Q, X, None):
        assert_allclose(ours.predict(queries), theirs.predict(queries), atol=1e-13, strict=True)


def test_a_query_with_no_neighbour_is_never_silent():
    X, y, Q = [[0], [1]], [3, 4], [[0], [9]]
    with pytest.raises(ValueError, match=r"No neighbors found for test samples \[1\] .* of 1.0"):
        RadiusNeighborsClassifier().fit(X, y).predict(Q)
    with pytest.warns(UserWarning, match="Outlier label 7 is not in training classes"):
        shares = RadiusNeighborsClassifier(outlier_label=7).fit(X, y).predict_proba(Q)
    assert_array_equal(shares, [[0.5, 0.5], [0, 0]])
    with pytest.warns(UserWarning, match="1 of 2, and the first is row 1"):
        assert_array_equal(RadiusNeighborsRegressor().fit(X, y).predict(Q), [3.5, np.nan])


@pytest.mark.parametrize("kind", [RadiusNeighborsClassifier, RadiusNeighborsRegressor])
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weights": lambda d: d * 0}, "query 0 have zero weights"),
        ({"weights": lambda d: -1 - d}, "returned -1.0"),
        ({"weights": lambda d: 1.0}, "one array for each query"),
        ({"radius": None}, "radius must be"),
    ],
)
def test_bad_parameters_are_named(kind, params, message):
    with pytest.raises(ValueError, match=message):
        kind(**params).fit([[0], [1]], [0, 1]).predict([[0], [1]])


@pytest.mark.parametrize(
    ("label", "error", "message"),
    [([0, 1], ValueError, "length"), ([[0]], TypeError, "scalar"), ("a", TypeError, "dtype")],
)
def test_a_bad_outlier_label_is_named(label, error, message):
    with pytest.raises(error, match=message):
        RadiusNeighborsClassifier(outlier_label=label).fit([[0], [1]], [0, 1])


def test_predicting_never_holds_all_the_neighbourhoods(rng):
    X = rng.normal(size=(4000, 2))
    model = RadiusNeighborsClassifier(9).fit(X, X[:, 0] > 0)
    model.predict(X[:300])
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * len(X) ** 2 / 3
