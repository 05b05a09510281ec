import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastclf.decomposition._axes.block_lanczos import leading_eigenpairs

SPECTRA = {
    "falling": lambda j: 1 / (1 + j),
    "flat": lambda j: 1 - j / (len(j) + 1e3),
    "graded": lambda j: 0.3**j,
    "low rank": lambda j: np.maximum(3 - j, 0),
    "all equal": lambda j: np.ones(len(j)),
    "more copies than a block has vectors": lambda j: np.where(j < 19, 2, 1 / (1 + j // 3)),
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@given(st.sampled_from([1, 30, 45, 170, 450]), st.integers(1, 30), st.booleans(), st.booleans())
def test_the_pairs_are_the_leading_ones(spectrum, size, count, rotated, pairs):
    count, expected = min(count, size), SPECTRA[spectrum](np.arange(size, dtype=float))
    axes = np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]
    matrix = axes * expected @ axes.T if rotated else np.diag(expected)
    values, vectors = leading_eigenpairs(
        lambda block: block @ matrix, size, count, 2 if pairs else 8
    )
    assert_allclose(values, expected[:count], atol=1e-13)
    assert_allclose(vectors @ vectors.T, np.eye(count), atol=1e-13)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, atol=1e-10)
