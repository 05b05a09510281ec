"""Problems, and the optimality conditions of logistic regression in plain NumPy."""

import numpy as np
from scipy import special

from tests.extended import Long, orthonormal_basis, solve


def noisy(n=200, d=6, k=2, seed=0, density=1.0):
    """Correlated features off the origin, with labels drawn from a multinomial model."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 1) * (rng.random((n, d)) < density)
    scores = (X - X.mean(axis=0)) @ rng.normal(size=(d, k)) / np.sqrt(d * density)
    y = (scores + rng.gumbel(size=(n, k))).argmax(axis=1)
    y[:k] = np.arange(k)
    return X, y


def like_liblinear(kind):
    """Return a subclass that penalises the intercept, and keeps its shortcuts."""
    return type(
        kind.__name__, (kind,), {"_penalises_intercept": True, "__module__": kind.__module__}
    )


def _log_probabilities(model, X):
    scores = X @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        scores = np.c_[np.zeros(X.shape[0]), scores]
    return special.log_softmax(scores, axis=1)


def objective(model, X, y):
    w, ratio = model.coef_, model.l1_ratio
    penalty = (1 - ratio) * (w**2).sum() / 2 + ratio * abs(w).sum()
    return penalty / model.C - _log_probabilities(model, X)[np.arange(len(y)), y].sum()


def violation(model, X, y, weights=1.0):
    """The largest entry of the smallest subgradient, for each unit of weight."""
    residuals = np.exp(_log_probabilities(model, X)) - np.eye(y.max() + 1)[y]
    residuals = residuals[:, -len(model.coef_) :].T * weights
    w, l1 = model.coef_, model.l1_ratio / model.C
    slopes = residuals @ X + (1 - model.l1_ratio) / model.C * w
    least = np.where(w == 0, np.maximum(abs(slopes) - l1, 0), slopes + l1 * np.sign(w))
    free = abs(residuals.sum(axis=1)).max() if model.fit_intercept else abs(model.intercept_).max()
    return max(abs(least).max(), free) / np.sum(weights * np.ones(len(y)))


def _long_terms(rows, theta, y):
    """Return the loss, and the probabilities of the classes that have an output."""
    scores = rows @ theta
    scores = np.c_[0 * scores, scores] if theta.shape[1] == 1 else scores
    scores -= scores.max(axis=1, keepdims=True)
    sums = np.exp(scores).sum(axis=1, keepdims=True)
    shares = (np.exp(scores) / sums)[:, -theta.shape[1] :]
    return np.log(sums).sum() - scores[np.arange(len(y)), y].sum(), shares


def excess(model, X, y):
    """Return the share of a fit's objective that Newton's method removes, in extended precision.

    It works on orthonormal columns, and rounds the corner of an L1 penalty less and less.
    """
    theta, (n, d) = np.vstack([model.coef_.T, model.intercept_]).astype(Long), X.shape
    l2, l1 = (1 - model.l1_ratio) / model.C, model.l1_ratio / model.C
    K, free = theta.shape[1], np.r_[np.ones(d), 0][:, None]
    rows, targets = np.c_[X, np.full(n, model.fit_intercept)].astype(Long), np.eye(max(K, 2))[y]

    def value(theta, corner=0):
        penalty = l2 * theta**2 / 2 + l1 * np.hypot(theta, corner)
        return _long_terms(rows, theta, y)[0] + (free * penalty).sum()

    first = least = value(theta)
    for corner in first / (l1 * theta.size) * np.geomspace(1e-2, 1e-9, 8) if l1 else [1]:
        for _ in range(40):
            shares, size = _long_terms(rows, theta, y)[1], np.hypot(theta, corner)
            slope = rows.T @ (shares - targets[:, -K:]) + free * theta * (l2 + l1 / size)
            bend = (
                free * (l2 + l1 * corner**2 / size**3) + 1e-26 * (rows**2).sum(0)[:, None] + 1e-30
            )
            T = orthonormal_basis(np.vstack([rows, np.diag(np.sqrt(bend.min(axis=1)))]))
            inner = shares[:, :, None] * (np.eye(K) - shares[:, None])
            Q, lift = rows @ T, np.kron(T, np.eye(K))
            hessian = np.einsum("ia,ibkl->akbl", Q, Q[:, :, None, None] * inner[:, None])
            hessian = hessian.reshape(theta.size, -1) + lift.T * bend.ravel() @ lift
            hessian += 1e-16 * np.diag(hessian.diagonal())
            step = (lift @ solve(hessian, lift.T @ slope.ravel())).reshape(theta.shape)
            before, trials = value(theta, corner), (theta - step / 2**i for i in range(40))
            theta = next((t for t in trials if value(t, corner) < before), theta)
            if value(theta, corner) > before * (1 - 1e-11):
                break
        least = min(least, value(theta))
    return float(1 - least / first)
