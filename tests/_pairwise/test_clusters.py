"""No two rows are nearer than the gap that is claimed for their clusters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fastclf._pairwise.clusters import find_clusters

pytestmark = pytest.mark.filterwarnings("error")


def least_squares(A, labels, B, others, shape):
    least = np.full(shape, np.inf)
    np.minimum.at(least, (labels[:, None], others), cdist(A, B, "sqeuclidean"))
    return least


@given(
    d=st.integers(1, 30),
    k=st.integers(3, 6),
    offset=st.sampled_from([0, 1.7e9]),
    outlier=st.sampled_from([0, 1e7, 1e150, 1e300]),
    gamma=st.sampled_from([0.5, 5, 500]),
)
def test_gaps_are_lower_bounds(d, k, offset, outlier, gamma):
    rng = np.random.default_rng([d, k])
    means = np.outer(40 * np.arange(k), np.linalg.qr(rng.normal(size=(d, d)))[0][0])
    X, queries = (
        offset + means[np.arange(800) % k] + s * rng.normal(size=(800, d)) for s in (1, 2)
    )
    X[5, 0], queries[7, -1] = X[5, 0] + outlier, queries[7, -1] - outlier
    if (clusters := find_clusters(X, gamma)) is None:
        assert outlier == 1e300  # Its squares overflow.
        return
    gaps, labels = clusters.squared_gaps, clusters.labels
    assert (gaps <= least_squares(X, labels, X, labels, gaps.shape) * (1 + 1e-6)).all()
    placed, gaps = clusters.place(queries, np.arange(800))
    assert (gaps <= least_squares(queries, placed, X, labels, gaps.shape) * (1 + 1e-6)).all()


def test_a_cluster_of_one_row_is_found_among_many(rng):
    cells = np.r_[rng.integers(9, size=19_999), 9]
    turn = np.linalg.qr(rng.normal(size=(13, 13)))[0]
    labels = find_clusters(
        np.hstack([rng.random((20_000, 3)), np.eye(10)[cells]]) @ turn, 30
    ).labels
    assert len(set(zip(labels, cells, strict=True))) == len(set(labels)) == 10


@pytest.mark.parametrize("X", [np.ones((500, 3)), np.random.default_rng(0).random((2000, 2))])
def test_rows_in_one_piece_have_no_clusters(X):
    assert find_clusters(X, 300) is None


def test_queries_that_are_all_far_away(rng):
    clusters = find_clusters(rng.random((400, 2)) + 9 * (np.arange(400) % 2)[:, None], 3)
    placed, gaps = clusters.place(np.full((5, 2), 99.0), np.arange(5))
    assert not gaps[placed].any()
