"""The quick routes of the input checks and column statistics equal the plain ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, integer_dtypes, unsigned_integer_dtypes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from fastclf._core.arrays import frozen
from fastclf._core.checks import encode_labels, normalise, weigh_labels
from fastclf._core.columns import all_finite, column_moments


def test_freezing_neither_copies_nor_locks_the_callers_array():
    X = np.zeros((3, 2))
    view = frozen(X)
    assert np.shares_memory(view, X)
    assert X.flags.writeable
    assert not view.flags.writeable


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("n", [3, 20_001])
def test_one_bad_value_is_found_anywhere(n, value):
    X = np.full((n, 7), 1e308)
    assert all_finite(frozen(X))
    for at in (0, 2**16 - 1, 2**16, X.size - 1):
        spoiled = X.copy()
        spoiled.flat[at % X.size] = value
        assert not all_finite(frozen(spoiled))


@given(
    n=st.sampled_from([1, 5, 130, 5000]),
    d=st.integers(1, 40),
    offset=st.sampled_from([0, 1.7e9]),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_column_moments(n, d, offset, container):
    rng = np.random.default_rng(n * d)
    X, weights = rng.integers(-2, 3, (n, d)), np.r_[1, rng.choice([0, 0.1, 2.3], n - 1)]
    mean, variance = column_moments(container(X + float(offset)), weights)
    expected = np.average(X, axis=0, weights=weights)
    assert_allclose(mean, expected + offset, rtol=1e-12, atol=1e-12)
    assert_allclose(variance, np.average((X - expected) ** 2, axis=0, weights=weights), atol=1e-6)


@given(
    arrays(integer_dtypes() | unsigned_integer_dtypes(), st.integers(1, 300))
    | arrays(st.sampled_from(["i1", "u1", "u8"]), 200, elements=st.integers(0, 127))
)
def test_labels_are_encoded_as_by_sorting(y):
    classes, codes = encode_labels(y)
    assert_array_equal(classes, np.unique(y))
    assert_array_equal(classes[codes], y)


def test_labels_of_mixed_types_are_refused():
    with pytest.raises(ValueError, match="int and str"):
        encode_labels(np.array([1, "a"], dtype=object))


def test_balanced_classes_carry_equal_weight(rng):
    y, weights = rng.choice(list("abc"), 50, p=[0.1, 0.3, 0.6]), rng.random(50)
    labels = weigh_labels(y, weights, "balanced")
    expected = compute_class_weight("balanced", classes=np.unique(y), y=y, sample_weight=weights)
    assert_allclose(labels.class_weights, expected)
    assert_allclose(np.bincount(labels.codes, labels.weights), weights.sum() / 3)


@given(st.lists(st.lists(st.integers(-1, 5), max_size=3), min_size=1, max_size=3))
def test_small_sparse_rows_are_put_in_order_or_refused(rows):
    indices = np.array([j for row in rows for j in row], np.int32)
    X = sparse.csr_array((len(rows), 5), dtype=np.float32)
    X.data, X.indices = np.ones(len(indices), np.float32), indices.copy()
    X.indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    if ((indices < 0) | (indices > 4)).any():
        with pytest.raises(ValueError, match="ind"):
            normalise(X)
        return
    found = normalise(X)
    assert_array_equal(found.indices, [j for row in rows for j in sorted(set(row))])
    assert_array_equal(found.toarray(), [[row.count(j) for j in range(5)] for row in rows])
    assert (found.dtype, X.dtype) == (np.float64, np.float32)
    assert_array_equal(X.indices, indices)
