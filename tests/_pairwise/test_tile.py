"""Packing and the register tile. Small integers make every sum exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclf._core import simd
from fastclf._core.compile.jit import jit
from fastclf._core.simd.instruction import VECTOR_BYTES
from fastclf._pairwise.tile import HEIGHT, distance_tile, dot_tile, pack


@jit
def both_tiles(X, starts, Z, column_starts, panel, at, dots, distances):
    depth = X.shape[1]
    pack(Z, column_starts, depth, panel, at)
    for i, sums in enumerate(dot_tile(X, starts, depth, panel, at)):
        simd.store(dots, i * simd.width(X), sums)
    for i, sums in enumerate(distance_tile(X, starts, depth, panel, at)):
        simd.store(distances, i * simd.width(X), sums)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tiles_at_every_depth(dtype, rng):
    width = VECTOR_BYTES // np.dtype(dtype).itemsize
    for depth in (*range(1, 70), 784):
        X, Z = rng.integers(-9, 10, (2, 40, depth)).astype(dtype)
        rows, columns = rng.integers(0, 40, HEIGHT), rng.integers(0, 40, width)
        panel = np.full((1 + simd.padded.py_func(depth) + 1, width), np.nan, dtype)
        dots, distances = np.empty((2, HEIGHT, width), dtype)
        both_tiles(X, tuple(rows * depth), Z, columns * depth, panel, width, dots, distances)
        assert_array_equal(panel[1 : 1 + depth], Z[columns].T)
        assert np.isnan(panel[[0, -1]]).all()
        assert_array_equal(dots, X[rows] @ Z[columns].T)
        assert_array_equal(distances, ((X[rows, None] - Z[columns]) ** 2).sum(axis=2))
