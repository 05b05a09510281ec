"""Badly scaled problems, and KKT violations in more digits than float64 has."""

import warnings
from fractions import Fraction
from itertools import combinations

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from tests.svm.reference import dense, pair_values, solutions

exactly = np.frompyfunc(Fraction, 1, 1)


def mixed_scales(seed, n=600, d=40, k=2, largest=6):
    """Overlapping classes, in columns whose scales run from 1e-3 to 10**largest."""
    rng = np.random.default_rng(seed)
    y = rng.integers(k, size=n)
    X = rng.normal(size=(n, d)) + 0.3 * y[:, None]
    return X * 10.0 ** rng.integers(-3, largest + 1, d), y


def fit_and_listen(fit):
    """Return a fitted model, which must have warned of rounding just if it did not converge."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        model = fit()
    assert len(caught) == (not model.converged_)
    assert all("rounding" in str(w.message) and "Scale" in str(w.message) for w in caught)
    return model


def expansion(model, X, c):
    """Return K @ c: in fractions for the linear kernel, and otherwise in long doubles."""
    if model.kernel == "linear":
        # The intercept is free, so the origin is too. The sum of c is 0 only to rounding.
        X = exactly(X) - exactly(np.median(X[c != 0], axis=0) if c.any() else X[0])
        return (X @ (exactly(c[c != 0]) @ X[c != 0])).astype(float)
    X = X.astype(np.longdouble)
    if model.kernel == "precomputed":
        return X @ c
    if model.kernel == "rbf":
        return np.exp(-model._gamma * sum((x[:, None] - x[c != 0]) ** 2 for x in X.T)) @ c[c != 0]
    base = model._gamma * (X @ X[c != 0].T) + model.coef0
    return (base**model.degree if model.kernel == "poly" else np.tanh(base)) @ c[c != 0]


def boxes(model, y, weights):
    """Yield each problem's targets, and the bounds on its coefficients."""
    C = np.where(weights > 0, weights, 1) * model.C
    if not is_classifier(model):
        yield y, np.where(weights > 0, -C, 0), np.where(weights > 0, C, 0)
        return
    for first, second in combinations(model.classes_, 2):
        t = ((y == first) * 1.0 - (y == second)) * (weights > 0)
        yield t, np.where(t < 0, -C, 0), np.where(t > 0, C, 0)


def intercept_range(residual, c, lower, upper, epsilon):
    rising = residual - np.where(c >= 0, epsilon, -epsilon)
    falling = residual - np.where(c > 0, epsilon, -epsilon)
    return float(rising[c < upper].max()), float(falling[c > lower].min())


def assert_certified(model, X, y, weights=None):
    """The stated violation covers that of the coefficients, and that of the model's own outputs."""
    weights = np.ones(len(y)) if weights is None else weights
    coefficients, values = solutions(model, len(y))[0], pair_values(model, X)
    assert model.converged_ == (model.kkt_violation_.max() <= model.tol)
    for pair, (t, lower, upper) in enumerate(boxes(model, y, weights)):
        c, stated = coefficients[pair], model.kkt_violation_[pair]
        box = c, lower, upper, getattr(model, "epsilon", 0.0)
        assert np.all((lower <= c) & (c <= upper))
        assert abs(c.sum()) <= 1e-8 * abs(c).sum()
        low, high = intercept_range(t - expansion(model, dense(X), c), *box)
        assert low - high <= stated
        low, high = intercept_range(t - values[:, pair], *box)
        assert max(low - high, low, -high) <= stated
