import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastclf._linear.newton.design import Design
from fastclf._linear.newton.factors import find_loadings
from fastclf._linear.newton.inverses import by_diagonal
from fastclf._linear.newton.lbfgs import minimise_lbfgs
from fastclf._linear.newton.losses import logistic_loss


def factor_model(rng, n, d, count):
    """Give all columns the same share of noise, so that only the factors stand out."""
    return rng.normal(size=(n, count)) @ rng.choice([-1, 1], (count, d)) + rng.normal(size=(n, d))


@pytest.mark.parametrize("count", [0, 5])
def test_loadings_are_the_strong_axes_of_the_correlations(rng, count):
    X = (factor_model(rng, 600, 100, count) + 1e3) * 10 ** rng.uniform(-3, 3, 100)
    X[:, 0] = 0.1
    L = find_loadings(X, np.arange(600), centred=True)
    values, axes = np.linalg.eigh(np.corrcoef(X[:, 1:].T))
    strong = (axes * np.sqrt(values))[:, ::-1][:, :count]
    assert L.shape == (100, count)
    assert not L[0].any()
    assert_allclose(L[1:] @ L[1:].T, strong @ strong.T, atol=0.01)


def test_the_inverse_is_that_of_the_factor_model(rng):
    L, second, vector = rng.uniform(-0.5, 0.5, (9, 3)), rng.random((10, 2)), rng.random((10, 2))
    correlations = L @ L.T
    np.fill_diagonal(correlations, 1)
    found = by_diagonal(0 * second, second, 0.3, np.empty(0), L)(vector)
    for k, roots in enumerate(np.sqrt(second[:-1]).T):
        hessian = correlations * np.outer(roots, roots) + 0.3 * np.eye(9)
        assert_allclose(hessian @ found[:-1, k], vector[:-1, k])


@pytest.mark.parametrize("intercept", [True, False])
def test_factors_take_fewer_steps_to_the_same_minimum(monkeypatch, rng, intercept):
    X, y = factor_model(rng, 300, 500, 8) / 3, np.arange(300) % 12
    X[:, 0], X[:, 1] = 0, X[:, 2]

    def solve():
        loss = logistic_loss(Design.centred(X, np.ones(300), intercept), y, 12)
        return minimise_lbfgs(loss, 1.0, np.zeros((501, 12)), 1e-8, 3000, lambda _: None)

    found = solve()
    monkeypatch.setattr(Design, "loadings_price", lambda *_: np.inf)
    plain = solve()
    assert found.status == plain.status == "converged"
    assert found.n_iter < 0.8 * plain.n_iter
    assert_allclose(found.theta, plain.theta, atol=1e-4)
