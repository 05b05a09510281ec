"""Neighbours among badly scaled columns, against distances in extended precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastclf.neighbors import NearestNeighbors
from tests.extended import KINDS, Long, mixed_scales, needs_extended, seeds
from tests.neighbors._search.test_exact import PATHS, searcher


def true_distances(name, Q, X, V=1):
    Q, X = Q.astype(Long)[:, None], X.astype(Long)
    if name == "cosine":
        with np.errstate(invalid="ignore"):
            Q, X = (rows / np.sqrt((rows**2).sum(axis=-1, keepdims=True)) for rows in (Q, X))
        return np.nan_to_num(((Q - X) ** 2).sum(axis=2) / 2, nan=1)
    return abs(Q - X).sum(axis=2) if name == "cityblock" else np.sqrt(((Q - X) ** 2 / V).sum(2))


@needs_extended
@pytest.mark.parametrize("name", ["euclidean", "cityblock", "seuclidean", "cosine"])
@given(seeds, st.sampled_from(KINDS), st.sampled_from([3, 12, 70]))
def test_every_path_finds_the_true_neighbours(name, seed, kind, d):
    rows, _ = mixed_scales(np.random.default_rng(seed), 220, d, kind)
    X, Q, params = rows[:200], rows[200:], {"V": rows.var(axis=0)} if name == "seuclidean" else {}
    true = true_distances(name, Q, X, **params)
    # For a cosine, compare the chords between the unit vectors, which rounding moves by eps.
    power, close = (
        (0.5, {"rtol": 1e-8, "atol": 1e-15}) if name == "cosine" else (1, {"rtol": 1e-14})
    )
    nearest = np.sort(true)[:, :5] ** power
    unfit = {"cityblock": "projection", "seuclidean": "sparse"}.get(name)
    for path in (path for path in [*PATHS, "sparse"] if path != unfit):
        distances, found = searcher(path, X, name, **params).nearest(Q, 5)
        assert_allclose(distances**power, nearest, **close, err_msg=path)
        assert_allclose(np.take_along_axis(true, found, 1) ** power, nearest, **close, err_msg=path)


def test_a_huge_column_does_not_make_all_cosines_equal(rng):
    small = rng.normal(size=(300, 3)) * 1e-3
    by_angle = NearestNeighbors(metric="cosine").fit(np.c_[small, np.full(300, 1e6)])
    assert_array_equal(by_angle.kneighbors()[1], NearestNeighbors().fit(small).kneighbors()[1])


@given(seeds, st.sampled_from([2, 30, 500]))
def test_parallel_rows_are_at_distance_zero(seed, d):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.1, 9, (20, 1)) * mixed_scales(rng, 1, d)[0]
    assert not NearestNeighbors(n_neighbors=19, metric="cosine").fit(X).kneighbors()[0].any()
