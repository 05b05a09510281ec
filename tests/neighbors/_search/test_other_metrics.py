"""The ratios and the correlation, against a stable sort of SciPy's distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastclf.neighbors import NearestNeighbors
from tests.neighbors import naive
from tests.neighbors._search.test_exact import seeds, table

RATIOS = ["canberra", "braycurtis", "jaccard"]


@pytest.mark.parametrize("name", RATIOS)
@given(seed=seeds, kind=st.sampled_from(["normal", "integers", "copies", "timestamps", "wild"]))
def test_ratios_match_scipy(name, seed, kind):
    rng = np.random.default_rng(seed)
    n, d, k = rng.choice([40, 1500]), rng.choice([1, 3, 11, 40]), rng.choice([1, 7, 40])
    rows = table(rng, kind, n + 19, d) * (rng.random((n + 19, d)) < rng.choice([0.5, 1]))
    X, Q = rows[:n].clip(-1e30, 1e30).astype(rng.choice([np.float32, np.float64])), rows[n:]
    expected = cdist(Q != 0, X != 0, name) if name == "jaccard" else cdist(Q, X, name)
    expected[np.isnan(expected)] = 0
    model = NearestNeighbors(metric=name).fit(X)
    distances, found = model.kneighbors(Q, k)
    assert_allclose(distances, np.sort(expected)[:, :k], rtol=1e-13)
    assert_allclose(distances, np.take_along_axis(expected, found, axis=1), rtol=1e-13)
    # With all the rows wanted, no box is skipped.
    ranking = np.array(model.kneighbors(Q, n))
    assert_array_equal((distances, found), ranking[:, :, :k])
    assert (np.diff(ranking[1])[np.diff(ranking[0]) == 0] > 0).all()
    within = model.radius_neighbors(Q, distances[:, -1], return_distance=False)
    assert_array_equal(np.concatenate(within), ranking[1][ranking[0] <= distances[:, -1:]])


@pytest.mark.parametrize(("n", "d"), [(50, 3), (3000, 6), (500, 81)])
def test_correlation_matches_scipy(n, d):
    rng = np.random.default_rng(0)
    X, Q = np.split(rng.normal(size=(n + 200, d)) + 100 * rng.normal(size=(n + 200, 1)), [n])
    distances, rows = NearestNeighbors(metric="correlation").fit(X).kneighbors(Q)
    expected = naive.nearest(X, Q, 5, "correlation")
    assert_array_equal(rows, expected[1])
    assert_allclose(distances, expected[0], atol=1e-13)
    for queries in (X[:1], X):
        assert not NearestNeighbors(metric="correlation").fit(X).kneighbors(queries, 1)[0].any()


@pytest.mark.parametrize("name", [*RATIOS, "correlation"])
def test_sparse_queries_of_dense_rows(name):
    X, Q = np.split(np.random.default_rng(0).normal(size=(60, 20)).clip(0), [50])
    model = NearestNeighbors(metric=name).fit(X)
    assert_array_equal(model.kneighbors(sparse.csr_array(Q)), model.kneighbors(Q))


def test_weights_go_to_scipy():
    X, Q = np.split(np.random.default_rng(0).random((60, 4)), [50])
    model = NearestNeighbors(metric="canberra", metric_params={"w": [1, 2, 0, 5]}).fit(X)
    assert_array_equal(model.kneighbors(Q), naive.nearest(X, Q, 5, "canberra", w=[1, 2, 0, 5]))


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("correlation", [0.1, 0.1, 0.1], "a row is 0.1 throughout"),
        ("correlation", [1.7e308, 1.7e308, 0], "gave NaN"),
        ("canberra", [-1.7e308, 0, 0], "gave NaN"),
    ],
)
def test_a_distance_that_is_no_number_is_refused(name, row, message):
    model = NearestNeighbors(n_neighbors=1, metric=name).fit([[1.7e308, 2, 3], [3, 1, 2]])
    with pytest.raises(ValueError, match=message):
        model.kneighbors([row])
