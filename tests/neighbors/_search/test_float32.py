"""float32 rows are kept as they are, and measured in float64."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

from fastclf import io
from fastclf.neighbors import KNeighborsClassifier, NearestNeighbors
from fastclf.neighbors._search.loops.neighborhoods import concatenate
from tests.neighbors._search.test_exact import PATHS, problems, searcher


@pytest.mark.parametrize(
    ("name", "params"),
    [(name, {}) for name in ("euclidean", "cosine", "correlation", "cityblock")]
    + [("minkowski", {"p": 3})],
)
@given(problem=problems())
def test_every_path_gives_the_bits_of_float64_rows(name, params, problem):
    X, Q, k = problem
    X = X.clip(-3e38, 3e38).astype(np.float32)
    wide = searcher("direct", X.astype(float), name, **params)
    expected = wide.nearest(Q, k)
    within = concatenate(wide.within(Q, expected.distances[:, -1]))
    for path in (
        path for path in PATHS if path != "projection" or name not in ("cityblock", "minkowski")
    ):
        narrow = searcher(path, X, name, **params)
        assert_array_equal(narrow.nearest(Q, k), expected)
        assert_array_equal(concatenate(narrow.within(Q, expected.distances[:, -1]))[:2], within[:2])


@pytest.mark.parametrize("metric", ["seuclidean", "correlation", "precomputed"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_a_file_holds_float32_rows(metric, form, tmp_path):
    X = np.random.default_rng(0).random((200, 200), np.float32)
    params = {"V": X.var(axis=0)} if metric == "seuclidean" else None
    model = KNeighborsClassifier(metric=metric, metric_params=params)
    expected = model.fit(X.astype(float), X[:, 0] > 0.5).kneighbors(X.astype(float))
    io.save(model.fit(form(X), X[:, 0] > 0.5), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1.05 * X.nbytes
    loaded = io.load(tmp_path / "model")
    assert loaded._fit_X.dtype == np.float32
    assert_array_equal(loaded.kneighbors(form(X)), expected)


@pytest.mark.parametrize(("d", "n_near_copies"), [(64, 0), (200, 0), (200, 1000)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_the_index_takes_at_most_one_and_a_half_times_the_rows(d, n_near_copies, metric):
    X = np.random.default_rng(0).standard_normal((4_000_000 // d, d), np.float32)
    X[:n_near_copies] = X[0] + 1e-5 * X[:n_near_copies]
    model = NearestNeighbors(metric=metric)
    model.fit(X).kneighbors(X[:200])
    tracemalloc.start()
    model.fit(X).kneighbors(X[:200])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes < peak < 1.5 * X.nbytes
