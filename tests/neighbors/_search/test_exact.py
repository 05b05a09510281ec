"""Every search path against a stable sort of SciPy's distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastclf._core import fitted_state
from fastclf._core.arrays import frozen
from fastclf.neighbors import NearestNeighbors
from fastclf.neighbors._search import exact
from fastclf.neighbors._search.embedding import Embedding, find_projection
from fastclf.neighbors._search.exact import DenseSearcher, search_again
from fastclf.neighbors._search.index import KdIndex
from fastclf.neighbors._search.loops.distance import CENTRED
from fastclf.neighbors._search.loops.heap import VACANT
from fastclf.neighbors._search.loops.neighborhoods import concatenate
from fastclf.neighbors._search.metrics import compile_metric, effective_metric
from fastclf.neighbors._search.sparse import SparseSearcher
from tests.neighbors import naive

PATHS = ["direct", "scan", "boxes", "float64", "projection", "shortlist"]
seeds = st.integers(0, 2**32 - 1)


def searcher(path, X, name="euclidean", **params):
    """Make a searcher that has only one path."""
    if name == "correlation":
        metric = compile_metric("cosine", {}, X.shape[1])._replace(p=CENTRED)
    else:
        metric = compile_metric(*effective_metric(name, 2, params), X.shape[1])
    if path == "sparse":
        return SparseSearcher(metric, sparse.csr_array(X))
    forced = DenseSearcher(metric, X)
    if path == "direct":
        forced.fill = lambda Q, heaps: forced._fill_directly(frozen(Q), heaps)
        return forced
    embedding = Embedding(metric, forced.X, np.float64 if path == "float64" else np.float32)
    if path == "projection":
        embedding.project(forced.X, 32)
    index = KdIndex(embedding, forced.X, len(X) if path == "scan" else 7, VACANT)

    def by_shortlist(Q, heaps):
        search_again(index.fill, Q, heaps, index.fill(Q, heaps, shortlist=not len(heaps.counts)))

    forced.fill = by_shortlist if path == "shortlist" else index.fill
    return forced


def table(rng, kind, n, d):
    if kind == "integers":
        return rng.integers(0, 3, (n, d)).astype(float)
    X = rng.normal(size=(n, d))
    if kind == "copies":
        return X[rng.integers(0, 1 + n // 20, n)]
    if kind == "near copies":
        return X[rng.integers(0, 3, n)] + 1e-7 * X
    if kind == "timestamps":
        return X + 1.7e9 * rng.integers(0, 2, (n, 1))
    if kind == "wild":
        return X * 10.0 ** rng.integers(-40, 40, (n, 1))
    return X


@st.composite
def problems(draw, kinds=("normal", "integers", "copies", "near copies", "timestamps", "wild")):
    rng = np.random.default_rng(draw(seeds))
    n, n_queries = rng.integers(4, 300), rng.integers(1, 140)
    rows = table(rng, draw(st.sampled_from(kinds)), n + n_queries, rng.choice([1, 2, 7, 33, 70]))
    return rows[:n], rows[n:], int(rng.choice([1, 3, min(40, n), n]))


def assert_same(found, expected):
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], rtol=1e-14)


@pytest.mark.parametrize("path", [*PATHS, "sparse"])
@given(problem=problems())
def test_euclidean_neighbours_are_a_stable_sort(path, problem):
    X, Q, k = problem
    assert_same(searcher(path, X).nearest(Q, k), naive.nearest(X, Q, k))


@pytest.mark.parametrize("path", [path for path in PATHS if path != "projection"])
@pytest.mark.parametrize("name", ["cityblock", "chebyshev", "hamming", "sqeuclidean"])
@given(problem=problems())
def test_other_metrics_are_a_stable_sort(path, name, problem):
    X, Q, k = problem
    assert_same(searcher(path, X, name).nearest(Q, k), naive.nearest(X, Q, k, name))


def _settings(name, d, rng):
    mixing = rng.normal(size=(d, d)) + 3 * np.sqrt(d) * np.eye(d)
    return {
        **{plain: (plain, {}) for plain in ("euclidean", "sqeuclidean", "cosine")},
        "mahalanobis": ("mahalanobis", {"VI": mixing @ mixing.T}),
        "seuclidean": ("seuclidean", {"V": rng.uniform(0.1, 9, d)}),
        "weighted": ("minkowski", {"p": 1.5, "w": rng.integers(0, 4, d) + np.eye(d)[0]}),
    }.get(name, ("minkowski", {"p": name}))


@pytest.mark.parametrize("name", ["cosine", "mahalanobis", "seuclidean", "weighted", 0.3, 3, 5.5])
@given(problem=problems(), seed=seeds)
def test_rounded_metrics_match_scipy_and_agree_on_every_path(name, problem, seed):
    X, Q, k = problem
    name, params = _settings(name, X.shape[1], np.random.default_rng(seed))
    distances, rows = searcher("direct", X, name, **params).nearest(Q, k)
    expected = np.nan_to_num(cdist(Q, X, name, **params), nan=1.0)
    close = {"rtol": 1e-11, "atol": 1e-14 * (name == "cosine")}
    assert_allclose(distances, np.sort(expected)[:, :k], **close)
    assert_allclose(distances, np.take_along_axis(expected, rows, axis=1), **close)
    others = [path for path in PATHS[1:] if path != "projection" or name != "minkowski"]
    others += ["sparse"] * (name == "cosine")
    for path in others:
        assert_same(searcher(path, X, name, **params).nearest(Q, k), (distances, rows))


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine", "sqeuclidean"])
@given(problem=problems(), seed=seeds, stride=st.sampled_from([1, 10**7]))
def test_sparse_rows_give_the_bits_of_dense_rows(name, problem, seed, stride):
    X, Q, k = problem
    rng = np.random.default_rng(seed)
    X, Q = X * (rng.random(X.shape) < 0.2), Q * (rng.random(Q.shape) < 0.2)
    Q[-1] *= rng.choice([1, 0.1])  # One row that is not whole decides for all.

    def spread(rows):
        csr = sparse.csr_array(rows)
        shape = len(rows), rows.shape[1] * stride
        return sparse.csr_array((csr.data, csr.indices * stride, csr.indptr), shape=shape)

    model, direct = NearestNeighbors(metric=name).fit(spread(X)), searcher("direct", X, name)
    found = model.kneighbors(spread(Q), k)
    assert_array_equal(found, direct.nearest(Q, k))
    assert_array_equal(np.sort(model._searcher.nearest(spread(Q), k, True).rows), np.sort(found[1]))
    radii = np.nextafter(found[0][:, -1], found[0][:, -1] * np.resize([0, 1, 2], len(Q)))
    expected = concatenate(direct.within(Q, radii))
    assert_array_equal(concatenate(model._searcher.within(spread(Q), radii))[:2], expected[:2])
    _, rows, starts = concatenate(model._searcher.within(spread(Q), radii, rough=True))
    owners = np.repeat(np.arange(len(Q)), np.diff(starts)) * len(X)
    assert_array_equal(np.sort(owners + rows), np.sort(owners + expected.rows))


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "sqeuclidean"])
@pytest.mark.parametrize(("stored", "d", "stride"), [(3, 90, 1), (14, 900, 1), (14, 900, 10**3)])
def test_sparse_rows_that_nearly_tie(name, stored, d, stride, monkeypatch):
    rng, rows = np.random.default_rng(0), np.zeros((340, d))
    np.put_along_axis(rows, rng.integers(0, d, (340, stored)), rng.random((340, stored)), axis=1)
    rows /= np.linalg.norm(rows, 1 if name == "cityblock" else 2, axis=1, keepdims=True)
    rows[::50], rows[7], rows[8] = rows[-1], 0, rows[8] * 1e-170
    spread = sparse.csr_array(sparse.kron(rows, sparse.eye(1, stride), format="csr"))
    ours, direct = searcher("sparse", spread[:300], name), searcher("direct", rows[:300], name)
    for k in (3, 90):
        expected = direct.nearest(rows[300:], k)
        assert_array_equal(ours.nearest(spread[300:], k), expected)
        assert_array_equal(np.sort(ours.nearest(spread[300:], k, True)[1]), np.sort(expected.rows))
    monkeypatch.setattr(exact, "_LISTED", 3000)  # Most lists then overflow.
    radii = expected.distances[:, -1]
    within = concatenate(direct.within(rows[300:], radii))
    assert_array_equal(concatenate(ours.within(spread[300:], radii))[:2], within[:2])
    rough = concatenate(ours.within(spread[300:], radii, rough=True))
    assert_array_equal(rough.starts, within.starts)
    assert_array_equal(np.sort(rough.rows), np.sort(within.rows))


def test_large_neighbourhoods_are_searched_once():
    X, Q = np.split(np.random.default_rng(0).normal(size=(4500, 6)), [3000])
    dense, asked = DenseSearcher(compile_metric("euclidean", {}, 6), X), []
    fill = dense.fill
    dense.fill = lambda Q, heaps: (asked.append(len(Q)), fill(Q, heaps))
    found = concatenate(dense.within(Q, np.full(len(Q), 2.8), kept=True))
    true = cdist(Q, X)
    assert_array_equal(np.diff(found.starts), (true <= 2.8).sum(axis=1))
    assert_allclose(found.distances, (true := np.sort(true))[true <= 2.8], rtol=1e-14)
    assert sum(asked) < 1.05 * len(Q)


def test_more_hashed_queries_than_a_batch():
    X, Q = np.split(np.random.default_rng(0).normal(size=(2300, 9)).clip(0), [100])
    wide = [sparse.csr_array(sparse.kron(rows, sparse.eye(1, 10**5))) for rows in (X, Q)]
    assert_same(NearestNeighbors().fit(wide[0]).kneighbors(wide[1]), naive.nearest(X, Q, 5))


@pytest.mark.parametrize("name", ["euclidean", "cityblock"])
def test_sparse_rows_that_come_ever_nearer(name):
    X, Q = np.linspace(9, 1, 1000).reshape(-1, 2), np.array([[0.5, 0], [0, 0], [5, 5]])
    assert_same(searcher("sparse", X, name).nearest(Q, 3), naive.nearest(X, Q, 3, name))


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["normal", "copies", "near copies", "timestamps", "wild"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_queries_of_long_rows(name, kind, dtype):
    rows = table(np.random.default_rng(0), kind, 2037, 270).clip(-1e38, 1e38).astype(dtype)
    X, Q = rows[20:], rows[:20].astype(float)
    expected = searcher("direct", X, name).nearest(Q, 9)
    within = concatenate(searcher("direct", X, name).within(Q, expected.distances[:, -1]))
    for path in ("streamed", "index"):
        chosen = DenseSearcher(compile_metric(name, {}, 270), X)
        chosen._costs.choose = lambda dtype, *_, p=path: p if dtype == "float32" else "direct"
        assert_array_equal(chosen.nearest(Q, 9), expected)
        assert_array_equal(chosen.nearest(Q[:1], 1), np.array(expected)[:, :1, :1])
        assert_array_equal(concatenate(chosen.within(Q, expected.distances[:, -1]))[:2], within[:2])


def test_only_repeated_queries_of_long_rows_build_an_index():
    X, Q = np.split(np.random.default_rng(0).normal(size=(2040, 300)), [2000])
    model = NearestNeighbors().fit(X)
    for n_calls, built in [(1, False), (5, True)]:
        for _ in range(n_calls):
            assert_same(model.kneighbors(Q), naive.nearest(X, Q, 5))
        assert "_embedding" in fitted_state._kept[model._searcher]
        assert ("_single" in fitted_state._kept[model._searcher]) == built


@pytest.mark.parametrize("path", [*PATHS, "sparse"])
@given(problem=problems())
def test_radius_search_includes_the_boundary(path, problem):
    X, Q, k = problem
    distances, rows = naive.nearest(X, Q, len(X))
    radii = distances[:, k - 1] * np.resize([1, 1, 0.5], len(Q))
    inside = distances <= radii[:, None]
    *found, pointers = concatenate(searcher(path, X).within(Q, radii))
    assert_same(found, (distances[inside], rows[inside]))
    assert_array_equal(np.diff(pointers), inside.sum(axis=1))


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "seuclidean", "mahalanobis"])
@given(problem=problems(), seed=seeds, scale=st.sampled_from([1, 1e-170, 1e120]))
def test_a_rough_search_finds_the_same_rows(name, problem, seed, scale):
    X, Q, k = problem[0] * scale, problem[1] * scale, problem[2]
    name, params = _settings(name, X.shape[1], np.random.default_rng(seed))
    distances, rows = searcher("direct", X, name, **params).nearest(Q, len(X))
    found = searcher("shortlist", X, name, **params).nearest(Q, k, rough=True).rows
    assert_array_equal(np.sort(found), np.sort(rows[:, :k]))
    for path in ("boxes", "float64", "projection"):
        radii = np.nextafter(distances[:, k - 1], np.resize([0, np.inf], len(Q)))
        _, found, starts = concatenate(searcher(path, X, name, **params).within(Q, radii, True))
        for own, true, inside in zip(
            np.split(found, starts[1:-1]), rows, distances <= radii[:, None], strict=True
        ):
            assert_array_equal(np.sort(own), np.sort(true[inside]))


@pytest.mark.parametrize("path", PATHS)
def test_20000_rows_of_small_integers(path):
    rows = np.random.default_rng(0).integers(0, 4, (20_100, 6)).astype(float)
    X, Q = rows[100:], rows[:100]
    assert_same(searcher(path, X).nearest(Q, 12), naive.nearest(X, Q, 12))


@pytest.mark.parametrize("path", [*PATHS, "sparse"])
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_squares_outside_the_range_of_float64(path, name, scale):
    X, Q = np.split(np.random.default_rng(0).normal(size=(220, 40)), [200])
    distances, rows = searcher(path, X * scale, name).nearest(Q * scale, 4)
    expected = naive.nearest(X, Q, 4, name)
    assert_same((distances / (1 if name == "cosine" else scale), rows), expected)


def test_a_huge_power_tends_to_chebyshev():
    X, Q = np.split(np.random.default_rng(0).normal(size=(2100, 3)) * 100, [2000])
    distances, _ = NearestNeighbors(p=5000).fit(X).kneighbors(Q)
    assert_allclose(distances, naive.nearest(X, Q, 5, "chebyshev")[0], rtol=3e-4)


def test_float64_takes_over_where_float32_cannot_resolve_the_rows(monkeypatch):
    X, Q = np.split(table(np.random.default_rng(0), "timestamps", 4000, 3), [3000])
    model = NearestNeighbors().fit(X)
    assert_same(model.kneighbors(Q), naive.nearest(X, Q, 5))
    assert "_double" in fitted_state._kept[model._searcher]
    counts = [len(rows) for rows in model.radius_neighbors(Q, 0.3, return_distance=False)]
    assert_array_equal(counts, (cdist(Q, X) <= 0.3).sum(axis=1))
    taken = []
    monkeypatch.setattr(DenseSearcher, "_fill_double", lambda _, rows, heaps: taken.append(rows))
    model.kneighbors(Q)
    assert 0 < len(taken[0]) < len(Q)


@pytest.mark.parametrize("kind", ["normal", "integers", "copies", "timestamps"])
def test_long_rows_and_a_large_k(kind):
    X, Q = np.split(table(np.random.default_rng(0), kind, 1300, 110), [1200])
    assert_same(NearestNeighbors().fit(X).kneighbors(Q, 50), naive.nearest(X, Q, 50))


@pytest.mark.parametrize("k", [320, 1499, 1500])
@pytest.mark.parametrize("kind", ["normal", "integers", "copies", "timestamps", "periodic"])
def test_hundreds_of_neighbours(kind, k):
    X, Q = np.split(table(np.random.default_rng(0), kind, 1560, 3), [1500])
    if kind == "periodic":  # A sample of every tenth row then misleads.
        X[::10] *= 0.1
    assert_same(NearestNeighbors().fit(X).kneighbors(Q, k), naive.nearest(X, Q, k))


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cosine", "cityblock"])
@given(problem=problems())
def test_a_query_alone_gets_the_bits_that_it_does_among_others(name, problem):
    X, Q, k = problem
    direct = searcher("direct", X, name)
    alone = [direct.nearest(query[None], k) for query in Q[:5]]
    assert_array_equal(np.hstack(alone), np.array(direct.nearest(Q, k))[:, :5])


def test_projection_is_chosen_only_where_its_bound_is_sharp():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4200, 130))
    flat = rng.normal(size=(4200, 10)) @ rng.normal(size=(10, 130)) + 0.1 * noise
    assert find_projection(compile_metric("euclidean", {}, 130), noise) is None
    Q = np.vstack([flat[:700] + 1e-6, 1e5 * noise[:30], noise[:30]])
    model = NearestNeighbors().fit(flat)
    assert_same(model.kneighbors(Q), naive.nearest(flat, Q, 5))
    assert model._searcher._projected is not None
