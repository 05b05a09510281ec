"""Badly scaled tables, and linear algebra in extended precision to judge fits to them."""

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.special import softmax

Long = np.longdouble
needs_extended = pytest.mark.skipif(np.finfo(Long).eps > 1e-18, reason="long double is float64")
seeds = st.integers(0, 2**32 - 1)
KINDS = ["plain", "offset", "correlated", "rounded sum", "repeated", "skewed", "near copy"]


def mixed_scales(rng, n, d, kind="plain", n_classes=2):
    """Return rows whose columns have scales from 1e-3 to 1e6, and labels that overlap."""
    y = rng.permutation(n) % n_classes
    X = rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y] / np.sqrt(d)
    if kind == "offset":
        X += 10.0 ** rng.integers(0, 6, d)
    elif kind == "correlated":
        X += 10.0 ** rng.integers(1, 5) * rng.normal(size=(n, 1))
    elif kind == "skewed":
        X = np.exp(2 * X) * (rng.random((n, d)) < 0.5)
    X *= 10.0 ** rng.integers(-3, 7, d)
    if kind == "rounded sum":
        X[:, -1] = X[:, :-1].sum(axis=1)
        X = X.round(6)
    elif kind == "repeated":
        X[:, -1] = X[:, 0]
    elif kind == "near copy":  # As when an event has a start and an end.
        X[:, 0] = 1e6 * rng.normal(size=n)
        X[:, -1] = X[:, 0] + 10.0 ** rng.integers(-3, 2) * (rng.normal(size=n) + y)
    return X, y


def ridge_lda(X, y, ridge):
    """Return the training rows' probabilities, with `ridge` added to the within-class scatter."""
    X = X.astype(Long) - X.mean(axis=0)
    means = np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])
    whitener = orthonormal_basis(np.vstack([X - means[y], np.diag(np.sqrt(ridge + 0 * X[0]))]))
    rows, means = X @ whitener, means @ whitener
    scores = len(X) * (rows @ means.T - (means**2).sum(axis=1) / 2)
    return softmax(scores.astype(float) + np.log(np.bincount(y)), axis=1)


def solve(matrix, right):
    """Solve a positive definite system by Gauss-Jordan elimination."""
    table = np.column_stack([matrix, right]).astype(Long)
    for j in range(len(table)):
        pivot = table[j] / table[j, j]
        table -= np.outer(table[:, j], pivot)
        table[j] = pivot
    return table[:, len(table) :].reshape(np.shape(right))


def orthonormal_basis(columns):
    """Return T such that ``columns @ T`` is orthonormal, by Gram-Schmidt."""
    columns, T = columns.astype(Long), np.eye(columns.shape[1], dtype=Long)
    for j in range(len(T)):
        for _ in range(2):
            along = columns[:, j] @ columns[:, :j]
            columns[:, j] -= columns[:, :j] @ along
            T[:, j] -= T[:, :j] @ along
        length = np.sqrt(columns[:, j] @ columns[:, j])
        columns[:, j] /= length
        T[:, j] /= length
    return T


def singular_values(rows):
    """Return them, largest first, by Jacobi's rotations, which keep the digits of small ones."""
    A = np.array(rows if len(rows) < rows.shape[1] else rows.T, Long)
    for _ in range(12):
        for i, j in zip(*np.triu_indices(len(A), 1), strict=True):
            a, b, c = A[i] @ A[i], A[j] @ A[j], A[i] @ A[j]
            if c * c > 1e-36 * a * b:
                angle = np.arctan(2 * c / (a - b)) / 2 if a != b else np.arctan(Long(1))
                cos, sin = np.cos(angle), np.sin(angle)
                A[i], A[j] = cos * A[i] + sin * A[j], cos * A[j] - sin * A[i]
    return np.sort(np.sqrt((A * A).sum(axis=1)))[::-1]
