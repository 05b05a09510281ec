"""Problems, and the optimality conditions of logistic regression in plain NumPy."""

import numpy as np
from scipy import special


def noisy(n=200, d=6, k=2, seed=0, density=1.0):
    """Correlated features off the origin, with labels drawn from a multinomial model."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + 1) * (rng.random((n, d)) < density)
    scores = (X - X.mean(axis=0)) @ rng.normal(size=(d, k)) / np.sqrt(d * density)
    y = (scores + rng.gumbel(size=(n, k))).argmax(axis=1)
    y[:k] = np.arange(k)
    return X, y


def _log_probabilities(model, X):
    scores = X @ model.coef_.T + model.intercept_
    if scores.shape[1] == 1:
        scores = np.c_[np.zeros(len(X)), scores]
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
