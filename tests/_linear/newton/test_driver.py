import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special
from threadpoolctl import ThreadpoolController

from fastclf._linalg.blas import serial_blas
from fastclf._linear.newton.design import Design
from fastclf._linear.newton.driver import minimise
from fastclf._linear.newton.losses import logistic_loss
from fastclf._linear.newton.problem import Penalty, Size
from tests.linear_model.reference import noisy


def loss_of(X, y, k, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return logistic_loss(Design(X, weights, np.zeros(X.shape[1]), True), y, k)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@given(n=st.integers(20, 210), d=st.integers(1, 35), k=st.sampled_from([2, 3, 16, 17]))
def test_derivatives_equal_the_formulas(form, n, d, k):
    X, y = noisy(n, d, k, density=0.6)
    rng = np.random.default_rng(n)
    weights, outputs = rng.integers(0, 3, n) + (y == y[0]) * 1.0, 1 if k == 2 else k
    theta, vector = rng.normal(size=(2, d + 1, outputs))
    loss, A = loss_of(form(X), y, k, weights), np.c_[X, np.ones(n)]
    logs = special.log_softmax(np.c_[np.zeros((n, k - outputs)), A @ theta], axis=1)
    p = np.exp(logs)[:, -outputs:]
    inner = weights[:, None, None] * p[:, :, None] * (np.eye(outputs) - p[:, None])
    hessian = np.einsum("ia,ikl,ib->akbl", A, inner, A, optimize=True)
    blocks = np.einsum("akbk->kab", hessian)

    assert_allclose(loss.product(theta, vector), np.tensordot(hessian, vector), atol=1e-10)
    value, gradient = loss.evaluate(theta)
    assert value == pytest.approx(-weights @ logs[np.arange(n), y], rel=1e-12)
    assert_allclose(gradient, A.T * weights @ (p - np.eye(k)[y, -outputs:]), atol=1e-10)
    assert_allclose(loss.hessian(theta, 1.0), hessian.reshape(theta.size, -1), atol=1e-10)
    assert_allclose(loss.blocks(theta, 1.0), blocks, atol=1e-10)
    assert_allclose(
        loss.moments(theta), [blocks[:, -1].T, np.einsum("kaa->ak", blocks)], atol=1e-10
    )


@pytest.mark.parametrize(("d", "k"), [(301, 67), (145, 35), (20, 900)])
def test_many_classes_of_long_rows_equal_the_formulas(rng, d, k):
    X, y = rng.normal(size=(200, d)), rng.integers(k, size=200)
    theta, A = rng.normal(size=(d + 1, k)) / 10, np.c_[X, np.ones(200)]
    logs, loss = special.log_softmax(A @ theta, axis=1), loss_of(X, y, k)
    value, gradient = loss.evaluate(theta)
    p = np.exp(logs)
    assert value == pytest.approx(-logs[np.arange(200), y].sum(), rel=1e-12)
    assert_allclose(gradient, A.T @ (p - np.eye(k)[y]), atol=1e-10)
    assert_allclose(loss.blocks(theta, 1.0)[-1], A.T * (p * (1 - p))[:, -1] @ A, atol=1e-10)
    assert_allclose(loss.moments(theta)[1].sum(axis=1), (A**2).T @ (p * (1 - p)).sum(axis=1))


def test_a_sampled_hessian_sees_a_rare_feature():
    X, y = noisy(20_000, 5)
    X[3:, 0] = 0
    loss, theta = loss_of(X, y, 2), np.zeros((6, 1))
    ratios = np.linalg.eigvals(np.linalg.solve(loss.hessian(theta, 1), loss.hessian(theta, 0.1)))
    assert_allclose(ratios, 1, atol=0.2)


class Sum:
    def __init__(self, losses):
        self.losses, self.size = losses, Size(*np.sum([loss.size for loss in losses], axis=0))

    def evaluate(self, theta):
        return tuple(map(sum, zip(*(loss.evaluate(theta) for loss in self.losses), strict=True)))

    def __getattr__(self, name):
        return lambda *args: sum(getattr(loss, name)(*args) for loss in self.losses)


@pytest.mark.parametrize(
    ("shape", "penalty"),
    [
        ((9000, 5, 2), Penalty(1)),
        ((300, 5, 3), Penalty(0, 1)),
        ((300, 150, 8), Penalty(1)),
    ],
)
def test_a_sum_over_chunks_stands_in_for_the_whole(shape, penalty):
    (X, y), k = noisy(*shape), shape[2]
    chunks = [slice(0, 1), slice(1, 1), slice(1, 100), slice(100, None)]
    start = np.zeros((X.shape[1] + 1, 1 if k == 2 else k))
    whole, summed = (
        minimise(loss, penalty, start, 1e-12, 100)
        for loss in (loss_of(X, y, k), Sum([loss_of(X[rows], y[rows], k) for rows in chunks]))
    )
    assert summed.status == "converged"
    assert_allclose(summed.theta, whole.theta, atol=1e-6)


def test_overlapping_threads_restore_blas():
    blas = ThreadpoolController().select(user_api="blas")
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with serial_blas():
            inside.set()
            leave.wait()

    def counts():
        return {library["num_threads"] for library in blas.info()}

    with blas.limit(limits=2):
        before, thread = counts(), threading.Thread(target=hold)
        with serial_blas():
            thread.start()
            inside.wait()
            during = counts()
        leave.set()
        thread.join()
        assert during <= {1}
        assert counts() == before
