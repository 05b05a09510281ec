"""Axes whose variance is too small for a scatter matrix to resolve beside the others."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse

from fastclf.decomposition import PCA
from tests.extended import KINDS, Long, mixed_scales, needs_extended, seeds, singular_values

SHAPES = [(200, 5), (40, 12), (12, 12), (8, 20), (10, 600)]


def with_rounded_total(n=400, d=3):
    parts = np.random.default_rng(1).normal(size=(n, d)) * 10
    return np.c_[parts, parts.sum(axis=1)].round(6)


def in_chunks(model, X):
    for rows in np.array_split(X, 3):
        model.partial_fit(rows)
    return model


def assert_white(model, X):
    assert_allclose(model.transform(X).var(axis=0, ddof=1), model.singular_values_ > 0, rtol=2e-3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_rounded_total_is_whitened(convert):
    X = convert(with_rounded_total())
    scores = PCA(whiten=True).fit(X).transform(X)
    assert abs(scores).max() < 4
    assert_allclose(np.cov(scores.T), np.eye(4), atol=1e-6)


def test_chunks_leave_no_variance_where_their_scatter_cannot_resolve_it():
    X = with_rounded_total()
    scores = in_chunks(PCA(whiten=True), X).transform(X)
    assert_allclose(np.cov(scores.T), np.diag([1, 1, 1, 0]), atol=1e-9)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_an_exact_total_leaves_a_column_of_zeros(offset, rng):
    parts = rng.normal(size=(400, 3)) + offset
    X = np.c_[parts, parts.sum(axis=1)]
    model = PCA(whiten=True).fit(X)
    assert_array_equal(model.explained_variance_ > 0, [True, True, True, False])
    assert_white(model, X)


def test_the_variance_left_out_keeps_its_digits():
    X = with_rounded_total()
    expected = linalg.svdvals(X - X.mean(axis=0))[-1] ** 2 / 399
    assert_allclose(PCA(3).fit(X).noise_variance_, expected, rtol=1e-6)


@pytest.mark.parametrize(("shape", "count"), [((600, 520), 4), ((420, 700), 4), ((600, 520), 30)])
def test_huge_sparse_columns_do_not_drown_the_others(shape, count, rng):
    X = rng.normal(size=shape) * (rng.random(shape) < 0.05) * 1e-3
    X[:, :2] *= 1e9
    model = PCA(count, whiten=True).fit(sparse.csr_array(X))
    assert_allclose(model.singular_values_, linalg.svdvals(X - X.mean(axis=0))[:count], rtol=1e-5)
    assert_white(model, sparse.csr_array(X))


@needs_extended
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@given(seeds, st.sampled_from(KINDS), st.sampled_from(SHAPES), st.sampled_from([None, 2, 4]))
def test_deviations_are_true_on_any_scales(convert, seed, kind, shape, count):
    X, _ = mixed_scales(np.random.default_rng(seed), *shape, kind)
    model, moved = PCA(count, whiten=True).fit(convert(X)), X.astype(Long) - X[0]
    expected = singular_values(moved - moved.mean(axis=0))[: model.n_components_].astype(float)
    kept = model.singular_values_ > 0
    assert_allclose(model.singular_values_[kept], expected[kept], rtol=2e-3)
    assert (expected[~kept] < 1e-12 * expected[0]).all()
    assert_white(model, convert(X))


@given(seeds, st.sampled_from(KINDS), st.sampled_from(SHAPES))
def test_chunks_are_whitened_on_any_scales(seed, kind, shape):
    X, _ = mixed_scales(np.random.default_rng(seed), *shape, kind)
    assert_white(in_chunks(PCA(whiten=True), X), X)
