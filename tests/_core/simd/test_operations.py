"""Vector operations, `exp` and `log`, against NumPy and `math`."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastclf._core import simd
from fastclf._core.compile.jit import jit
from fastclf._core.simd import vmath
from fastclf._core.simd.instruction import VECTOR_BYTES

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def lanes(dtype):
    return VECTOR_BYTES // np.dtype(dtype).itemsize


@jit
def lane_by_lane(x, y, out):
    a, b, w = simd.load(x, 0), simd.load(y, 0), simd.width(x)
    simd.store(out, 0, (a + b) * (a - b) / b)
    simd.store(out, w, 0.1 - a * 3 + 1 / b)
    simd.store(out, 2 * w, -simd.sqrt(abs(a)))
    simd.store(out, 3 * w, simd.minimum(a, b))
    simd.store(out, 4 * w, simd.maximum(a, 0.5))
    simd.store(out, 5 * w, simd.where(((a < b) & ~(a >= 0)) | (b == 1), a, 7.0))
    simd.store(out, 6 * w, simd.lane_numbers(a) + simd.full(a, 2))
    simd.store(out, 7 * w, simd.fma(a, b, 2.0))


def test_arithmetic_rounds_as_numpy_does(dtype, rng):
    for _ in range(20):
        a, b = rng.normal(size=(2, lanes(dtype))).astype(dtype)
        b[0], out = 1, np.empty((8, len(a)), dtype)
        lane_by_lane(a, b, out)
        expected = [
            (a + b) * (a - b) / b,
            0.1 - a * 3 + 1 / b,
            -np.sqrt(abs(a)),
            np.minimum(a, b),
            np.maximum(a, 0.5),
            np.where(((a < b) & (a < 0)) | (b == 1), a, 7),
            np.arange(len(a)) + 2,
        ]
        assert_array_equal(out[:7], expected)
        assert_allclose(out[7], a * b + 2, atol=8 * np.finfo(dtype).eps)


def test_nan_and_infinity_are_not_optimised_away(dtype):
    a = np.resize(np.array([np.nan, -np.inf], dtype), lanes(dtype))
    out = np.empty((8, len(a)), dtype)
    lane_by_lane(a, np.full_like(a, 2), out)
    assert_array_equal(out[3:6, :2], [[2, -np.inf], [0.5, 0.5], [7, -np.inf]])


@jit
def across_lanes(x):
    a = simd.load(x, 0)
    mask = simd.bits(a > 0)
    numbers = simd.total(a), simd.smallest(a), simd.largest(a), simd.lane(a, 1), simd.item(x, 2)
    return numbers, (mask, simd.lowest_bit(mask), simd.count_bits(mask))


def test_reductions_see_every_lane(dtype, rng):
    for _ in range(200):
        x = rng.permutation(lanes(dtype)).astype(dtype) - 1
        numbers, masks = across_lanes(x)
        assert numbers == (x.sum(), x.min(), x.max(), x[1], x[2])
        where = np.flatnonzero(x > 0).tolist()
        assert masks == (sum(1 << i for i in where), where[0], len(where))


@jit
def copy_part(x, count, loaded, stored, widened):
    part = simd.load(x, 1, count)
    simd.store(loaded, 0, part)
    simd.store(stored, 1, simd.full(x, 5), count)
    wide = simd.widen(part)
    simd.store(widened, 0, wide / 3 + simd.load_like(wide, x, 1, count))


def test_partial_loads_and_stores_touch_only_their_count(dtype):
    w = lanes(dtype)
    for count in (-3, *range(w + 2), 2**40):
        used = min(max(count, 0), w)
        x = np.arange(used + 1, dtype=dtype)
        loaded, stored, widened = np.ones(w, dtype), np.ones(w + 2, dtype), np.ones(w)
        copy_part(x, count, loaded, stored, widened)
        part = np.pad(x[1:], (0, w - used)).astype(float)
        assert_array_equal(loaded, part)
        assert_array_equal(stored, [1] + [5] * used + [1] * (w + 1 - used))
        assert_array_equal(widened, part / 3 + part)


@jit
def allocate(count, like):
    return simd.scratch(count, like)


def test_scratch_is_aligned_and_holds_whole_vectors(dtype):
    for count in range(1, 100):
        memory = allocate(count, np.empty(0, dtype))
        assert memory.dtype == dtype
        assert memory.ctypes.data % VECTOR_BYTES == 0
        assert len(memory) >= count
        assert len(memory) % lanes(dtype) == 0


@jit
def exp_and_log(x):
    exps, logs = np.empty(len(x), x.dtype), np.empty(len(x), x.dtype)
    for at in range(0, len(x), simd.width(x)):
        part = simd.load(x, at, len(x) - at)
        simd.store(exps, at, vmath.exp(part), len(x) - at)
        simd.store(logs, at, vmath.log(part), len(x) - at)
    return exps, logs


def units_in_last_place(values, function, x):
    exact = np.array([function(item) for item in x.tolist()])
    return np.max(np.abs(values - exact) / np.spacing(np.abs(exact).astype(x.dtype)))


def test_exp_is_within_three_units_in_the_last_place(dtype, rng):
    low, high = (-87, 88) if dtype is np.float32 else (-708, 709)
    x = np.r_[np.linspace(low, high, 50_001), rng.normal(size=50_000), 1e-20].astype(dtype)
    assert units_in_last_place(exp_and_log(x)[0], math.exp, x) <= 3


def test_log_is_within_three_units_in_the_last_place(dtype, rng):
    info = np.finfo(dtype)
    spread = 2 ** rng.uniform(info.minexp, info.maxexp - 1, 50_000)
    near_one = 1 + info.eps * np.arange(-50, 50)
    x = np.r_[spread, rng.uniform(0.5, 2, 50_000), near_one, info.tiny, info.max].astype(dtype)
    assert units_in_last_place(exp_and_log(x)[1], math.log, x) <= 3


def test_exp_and_log_at_their_limits(dtype):
    x = np.array([0, -np.inf, -1e30, -800, 800, 1e30, np.inf, np.nan], dtype)
    assert_array_equal(exp_and_log(x)[0], [1, 0, 0, 0, np.inf, np.inf, np.inf, np.nan])
    x = np.array([1, 0, np.finfo(dtype).smallest_subnormal], dtype)
    assert_array_equal(exp_and_log(x)[1], [0, -np.inf, -np.inf])
