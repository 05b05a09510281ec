"""The inverted file keeps its promise of recall."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclf import io
from fastclf.neighbors import NearestNeighbors
from fastclf.neighbors._search.calibration import Calibration
from fastclf.neighbors._search.inverted_file import InvertedFile
from tests.neighbors import naive


def rows(d, n=9000):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n, 12)) + 2 * rng.normal(size=(30, 12))[rng.integers(0, 30, n)]
    return np.split(latent @ rng.normal(size=(12, d)) + rng.normal(size=(n, d)), [n - 3000])


@pytest.mark.parametrize(
    ("d", "metric", "k", "recall"),
    [
        (20, "euclidean", 10, 0.95),
        (20, "euclidean", 1, 0.8),
        (70, "cosine", 5, 0.9),
        (140, "euclidean", 10, 0.9),
        (140, "cosine", 3, 0.98),
    ],
)
def test_recall_on_unseen_queries(d, metric, k, recall):
    X, Q = rows(d)
    model = NearestNeighbors(n_neighbors=k, metric=metric, recall=recall, random_state=0).fit(X)
    true = NearestNeighbors(metric=metric).fit(X).kneighbors(Q, 3 * k)[1]
    measured = naive.recall(model.kneighbors(Q)[1], true[:, :k])
    assert recall - 0.01 <= measured < 1
    assert_array_equal(model.kneighbors(X)[1][:, 0], np.arange(len(X)))
    assert model.estimated_recall_ == pytest.approx(measured, abs=0.03)
    assert naive.recall(model.kneighbors(Q, 3 * k)[1], true) >= recall - 0.01


@pytest.fixture(scope="module", params=[20, 140], ids=["whole", "projected"])
def served(request):
    X, Q = (part.astype(np.float32) for part in rows(request.param))
    model = NearestNeighbors(n_neighbors=10, metric="cosine", recall=0.9, random_state=0).fit(X)
    assert len(model._inverted_files[0]["basis"]) == (32 if request.param > 128 else 0)
    return model, Q, NearestNeighbors(metric="cosine").fit(X).kneighbors(Q, 150)[1]


def test_neither_loading_nor_a_new_k_calibrates_again(served, monkeypatch, tmp_path):
    model, Q, true = served
    monkeypatch.delattr(Calibration, "plans")
    monkeypatch.delattr(InvertedFile, "train")
    io.save(model, tmp_path / "model")
    twins = io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for k in (1, 3, 10, 25, 100):
        found = model.kneighbors(Q, k)
        assert 0.89 <= naive.recall(found[1], true[:, :k]) < 1
        for twin in twins:
            assert_array_equal(twin.kneighbors(Q[:99], k), [part[:99] for part in found])


@pytest.mark.parametrize("k", [1, 10, 100])
def test_a_query_alone_gets_the_answer_that_it_does_among_others(served, k):
    model, Q, _ = served
    Q = np.vstack([Q[:40], model._fit_X[:5], 0 * Q[:1]])
    assert_array_equal(np.hstack([model.kneighbors(q[None], k) for q in Q]), model.kneighbors(Q, k))


def test_an_unusual_k_is_calibrated_only_for_many_queries(served, monkeypatch):
    model, Q, true = served
    assert 0.89 <= naive.recall(model.kneighbors(Q, 150)[1], true) < 1
    monkeypatch.delattr(Calibration, "plans")
    for k in (120, 150):
        assert_array_equal(model.kneighbors(Q[:99], k)[1], true[:99, :k])


def test_a_model_that_was_saved_without_its_cells_finds_them_again(served):
    model, Q, _ = served
    earlier = pickle.loads(pickle.dumps(model))
    del earlier._inverted_files
    assert_array_equal(earlier.kneighbors(Q), model.kneighbors(Q))


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("origin", lambda origin: origin[1:]),
        ("scale", lambda _: 0.0),
        ("basis", lambda basis: np.ones((33, basis.shape[1]))),
        ("basis", lambda basis: np.full((32, basis.shape[1]), 1e30)),
        ("centres", lambda centres: centres * 1e20),
        ("centres", lambda centres: centres[:, 1:]),
        ("centres", lambda centres: centres[1:]),
        ("cell_of", lambda cells: cells[1:]),
        ("unseen", lambda unseen: unseen + 6000),
        ("unseen", lambda unseen: unseen[:0]),
        ("plans", lambda plans: plans * [1, 1000, 1]),
        ("plans", lambda plans: plans * [1, 1, 0]),
        ("plans", lambda plans: plans * [1, 1, 10**6]),
        ("recalls", lambda recalls: recalls[1:]),
    ],
)
def test_damaged_cells_are_refused(served, part, change, tmp_path):
    model = pickle.loads(pickle.dumps(served[0]))
    model._inverted_files[0][part] = change(model._inverted_files[0][part])
    with pytest.raises(ValueError, match="the cells"):
        io.save(model, tmp_path / "model")  # It makes the checks that `load` would.


def test_distances_are_true_and_sorted():
    X, Q = rows(20)
    distances, found = NearestNeighbors(recall=0.7, random_state=0).fit(X).kneighbors(Q)
    assert_allclose(distances, np.linalg.norm(X[found] - Q[:, None], axis=2))
    assert (np.diff(distances) >= 0).all()


def test_the_seed_alone_decides_the_result():
    X, Q = rows(20)
    model = NearestNeighbors(recall=0.7, random_state=1).fit(X)
    found = model.kneighbors(Q)[1]
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(Q)[1], found)
    assert_array_equal(model.kneighbors(Q[77:78])[1], found[77:78])
    assert_array_equal(model.set_params(n_jobs=1).fit(X).kneighbors(Q)[1], found)
    assert (model.set_params(random_state=2).fit(X).kneighbors(Q)[1] != found).any()


def test_mostly_copies_of_one_row():
    X, Q = rows(20)
    X[300:] = X[0]
    model = NearestNeighbors(n_neighbors=20, recall=0.9, random_state=0).fit(X)
    found = np.sort(model.kneighbors(np.vstack([Q, X[:400]]))[1])
    assert (np.diff(found) > 0).all()
    assert 0 <= found.min() <= found.max() < len(X)
    assert_array_equal(np.sort([model.kneighbors(q[None])[1][0] for q in Q[:200]]), found[:200])


def test_rows_that_float32_cannot_resolve():
    X, Q = rows(20, 6000)
    X[::2], Q[::2] = X[::2] + 1e12, Q[::2] + 1e12
    model = NearestNeighbors(recall=0.9, random_state=0).fit(X)
    assert naive.recall(model.kneighbors(Q[:300])[1], naive.nearest(X, Q[:300], 5)[1]) >= 0.89


def test_another_metric_and_the_radius_stay_exact():
    X, Q = rows(20, 6000)
    model = NearestNeighbors(p=1, recall=0.5).fit(X)
    assert_array_equal(model.kneighbors(X)[1][:, 0], np.arange(len(X)))
    assert model.estimated_recall_ == 1
    assert_array_equal(model.kneighbors(Q[:99])[1], naive.nearest(X, Q[:99], 5, "cityblock")[1])
    graphs = [NearestNeighbors(recall=r).fit(X).radius_neighbors_graph(Q, 14) for r in (0.5, 1)]
    assert graphs[0].nnz > len(Q)
    assert (graphs[0] != graphs[1]).nnz == 0
