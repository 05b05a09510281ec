import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf._core.threads.limits import limit_threads
from fastclf._linear.newton.design import Design, find_origin
from fastclf._linear.newton.driver import PenalisedLoss, minimise
from fastclf._linear.newton.inverses import by_blocks
from fastclf._linear.newton.lbfgs import minimise_lbfgs
from fastclf._linear.newton.losses import logistic_loss
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path import driver
from fastclf.linear_model import LogisticRegression
from tests.linear_model.reference import noisy, violation

FORMATS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


@FORMATS
@settings(max_examples=15)
@given(
    seed=st.integers(0, 1000),
    k=st.sampled_from([2, 5, 30]),
    l2=st.sampled_from([1e-3, 1.0]),
    decades=st.sampled_from([0, 2]),
    intercept=st.booleans(),
)
def test_a_converged_fit_is_within_tol_of_newtons(form, seed, k, l2, decades, intercept):
    X, y = noisy(300, 12, k, seed, density=0.5)
    X[:, 0] = X[:, 1] * (1 + 1e-4 * X[:, 2])  # Only the penalty bends between these two.
    X *= 10 ** np.random.default_rng(seed).uniform(-decades, decades, 12)
    loss = logistic_loss(Design.centred(form(X), np.ones(300), intercept), y, k)
    start = np.zeros((13, 1 if k == 2 else k))
    found = minimise_lbfgs(loss, l2, start, 1e-6, 3000, lambda _: None)
    exact = minimise(loss, Penalty(l2), found.theta, 1e-12, 200)
    values = [PenalisedLoss(loss, Penalty(l2)).at(one.theta).value for one in (found, exact)]
    assert found.status == "converged"
    assert values[0] == pytest.approx(values[1], rel=1e-6)


@FORMATS
@pytest.mark.parametrize("steps", [2, 300])
def test_newtons_method_finishes_what_is_left(monkeypatch, form, steps):
    X, y = noisy(500, 150, 8, density=0.3)
    monkeypatch.setattr(driver, "_run_compiled", lambda *_: None)
    monkeypatch.setattr(driver, "steps_allowed", lambda *_: steps)
    model = LogisticRegression(C=0.1, tol=1e-12)
    with limit_threads(1):
        alone = model.fit(form(X), y).coef_
    assert model.fit(form(X), y).converged_
    assert violation(model, X, y) < 1e-7
    assert_array_equal(model.coef_, alone)


@pytest.mark.parametrize("count", [1, 3])
def test_blocks_are_inverted_with_the_penalty(rng, count):
    rows, vector = rng.normal(size=(count, 15, 21)), rng.normal(size=(21, count))
    blocks = rows.mT @ rows
    expected = np.linalg.solve(blocks + np.diag(np.r_[np.full(20, 0.5), 0]), vector.T[..., None])
    assert_allclose(by_blocks(blocks, 0.5)(vector), expected[..., 0].T, atol=1e-9)


def test_a_large_table_is_centred_only_in_its_far_columns(rng):
    X, weights = rng.normal(size=(20_000, 30)), np.ones(20_000)
    assert not find_origin(X, weights).any()
    X[:, 3] += 1e9
    X[:, 5] += 10
    assert_allclose(find_origin(X, weights), np.eye(30)[3] * X[:, 3].mean(), rtol=1e-12)
