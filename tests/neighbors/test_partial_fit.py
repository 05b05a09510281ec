"""A model that got its rows in parts answers as one that was fitted on them all."""

import copy
import itertools
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fastclf import io
from fastclf.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    kneighbors_graph,
)
from fastclf.neighbors._search import blocks
from fastclf.neighbors._search.inverted_file import InvertedFile
from tests.neighbors import naive
from tests.neighbors._search.test_approximate import rows
from tests.neighbors._search.test_exact import assert_same, problems, seeds

FORMS = [np.asarray, np.float32, sparse.csr_array, sparse.csr_matrix]


@pytest.fixture(scope="module", autouse=True)
def _small_blocks_stay_apart():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_SMALL", 0)
        yield


def in_parts(model, edges, *arrays):
    for start, stop in itertools.pairwise(edges):
        model.partial_fit(*(array[start:stop] for array in arrays))
    return model


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@given(problem=problems(("integers", "copies", "normal")), seed=seeds)
def test_neighbours_are_a_stable_sort_of_all_the_rows(metric, problem, seed):
    (X, Q, k), rng = problem, np.random.default_rng(seed)
    X, model = X.astype(np.float32).astype(float), NearestNeighbors(metric=metric)
    edges = np.unique([0, *(len(X) * (1 - rng.random(5) ** 4)).astype(int), len(X)])
    for start, stop in itertools.pairwise(edges):
        model.partial_fit(FORMS[rng.integers(4)](X[start:stop])).kneighbors(Q, 1)
    distances, found = naive.nearest(X, Q, len(X), metric)
    assert_same(model.kneighbors(Q, k), (distances[:, :k], found[:, :k]))
    inside = distances <= distances[:, k - 1, None]
    within = model.radius_neighbors(Q, distances[:, k - 1])
    assert_same([*map(np.concatenate, within)], (distances[inside], found[inside]))
    whole = NearestNeighbors(metric=metric).fit(X)
    assert_array_equal(model.kneighbors(n_neighbors=3), whole.kneighbors(n_neighbors=3))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(weights="distance", metric="canberra"),
        KNeighborsRegressor(metric="cosine"),
        RadiusNeighborsClassifier(0.8, outlier_label="most_frequent"),
        RadiusNeighborsRegressor(3),
    ],
)
def test_predictions_are_those_of_one_fit(model, n_outputs, data, tmp_path):
    X, _, Q = data
    # Each part brings classes that sort before the earlier ones.
    y = (np.arange(1500)[::-1, None] ** 0.5 // [5, 9][:n_outputs]).astype(int).squeeze()
    grown = in_parts(clone(model).fit(X[:900], y[:900]), [900, 1300, 1480, 1499, 1500], X, y)
    whole = clone(model).fit(X, y)
    assert len(grown._added_X) == 3
    io.save(grown, tmp_path / "model")
    for each in (grown, io.load(tmp_path / "model"), pickle.loads(pickle.dumps(grown))):
        assert each.n_samples_fit_ == 1500
        assert_allclose(each.predict(Q), whole.predict(Q), rtol=1e-14)
        if hasattr(whole, "predict_proba"):
            assert_array_equal(*(np.hstack(m.predict_proba(Q)) for m in (each, whole)))
    assert grown.fit(X[:9], y[:9]).n_samples_fit_ == 9


def test_classes_may_be_declared_or_come_later():
    model = KNeighborsClassifier(1).partial_fit([[0]], ["b"], classes=["c", "b"])
    assert_array_equal(model.predict_proba([[0]]), [[1, 0]])
    model.partial_fit([[5]], np.array(["abc"], object))
    assert model.classes_.tolist() == ["abc", "b", "c"]
    assert model.predict([[1], [4]]).tolist() == ["b", "abc"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [0]), "X has 2 features"),
        ((np.float32([[np.nan]]), [0]), "NaN"),
        (([[1]], ["a"]), "mix text and numbers"),
        (([[1]], [[0, 1]]), "y has 2 outputs, but the model was fitted on 1"),
        (([[1]], [7], [0, 1]), r"labels \[7\], which are not in classes"),
        (([[1]], [0.5]), "Unknown label type"),
    ],
)
def test_a_refused_call_leaves_the_model_as_it_was(arguments, message):
    model = KNeighborsClassifier(1).fit([[0], [3]], [0, 1])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*arguments)
    assert model.n_samples_fit_ == 2
    assert model.partial_fit([[9]], [2]).predict([[1], [2], [8]]).tolist() == [0, 1, 2]


def test_a_float32_table_is_widened_only_by_rows_that_need_it(rng):
    X = rng.normal(size=(30, 3)).astype(np.float32)
    model = NearestNeighbors(n_neighbors=1).fit(X[:10]).partial_fit(X[10:].tolist())
    assert model._all_rows().dtype == np.float32
    more = [[0.1, 0.2, 0.3], [1e100, 0, 0]]
    assert_array_equal(model.partial_fit(more).kneighbors(more), [[[0], [0]], [[30], [31]]])


def test_precomputed_distances_are_refused():
    with pytest.raises(AttributeError) as refusal:
        NearestNeighbors(metric="precomputed").fit(1 - np.eye(3)).partial_fit(np.ones((1, 3)))
    assert "Call fit with the whole matrix" in str(refusal.value.__cause__)


def test_neither_a_reused_buffer_nor_a_copy_of_the_model_changes_it():
    model, buffer = KNeighborsRegressor(1), np.zeros((1, 1))
    for buffer[0, 0] in range(21):
        model.partial_fit(buffer, buffer[0])
    twin = copy.copy(model).partial_fit([[30]], [-1])
    model.partial_fit([[30]], [30])
    assert model.predict([[3], [30]]).tolist() == [3, 30]
    assert twin.predict([[3], [30]]).tolist() == [3, -1]
    assert kneighbors_graph(model, 1, include_self=True).diagonal().all()


def test_a_few_rows_cost_no_copy_and_no_new_index():
    X = np.random.default_rng(0).normal(size=(40_000, 20))
    model = KNeighborsClassifier().fit(X, X[:, 0] > 0)
    model.partial_fit(X[:20], X[:20, 0] > 0).predict(X[:500])  # Enough queries to build the index.
    tracemalloc.start()
    model.partial_fit(X[:20], X[:20, 0] > 0).predict(X[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) / 2


def test_blocks_stay_few():
    model = NearestNeighbors()
    assert max(len(model.partial_fit([[row]])._added_X) for row in range(300)) <= 4


def test_an_approximate_model_keeps_its_recall_and_its_bits(tmp_path):
    X, Q = rows(20, 15_100)
    model = NearestNeighbors(recall=0.9, random_state=0).fit(X[:10_000])
    in_parts(model, [10_000, 12_000, 12_100], X)
    assert [file is None for file in model._inverted_files] == [False, False, True]
    found = model.kneighbors(Q)[1]
    assert 0.89 <= naive.recall(found, NearestNeighbors().fit(X).kneighbors(Q)[1]) < 1
    io.save(model, tmp_path / "model")
    assert_array_equal(io.load(tmp_path / "model").kneighbors(Q)[1], found)


def test_a_file_with_float32_blocks_and_their_cells_keeps_opening(monkeypatch):
    """It has `recall=0.8`, and got the first 2,000 of these rows and then the rest."""
    X = np.sin(np.arange(2100 * 9).reshape(-1, 9) ** 2).astype(np.float32)
    monkeypatch.delattr(InvertedFile, "train")
    model = io.load(Path(__file__).parent / "approximate_in_parts.fastclf")
    found = model.kneighbors(X[::5] + 0.1)[1]
    assert 0.79 <= naive.recall(found, naive.nearest(X, X[::5] + 0.1, 5)[1]) < 1
    assert 2095 in found[-1]
