from unittest.mock import Mock

import numpy as np
import pytest
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastclf.svm import SVR, LinearSVR
from fastclf.svm._linear import solver
from tests.linear_model.reference import like_liblinear, noisy
from tests.svm.test_linear_svc import FORMATS, solve_qp

pytestmark = pytest.mark.filterwarnings("error")
LOSSES = pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])


def problem(n=80, d=5, seed=0, density=1.0):
    X, rng = noisy(n, d, seed=seed, density=density)[0], np.random.default_rng(seed)
    return X, X @ rng.normal(size=d) / np.sqrt(d * density) + rng.standard_t(3, n) + 2


def objective(model, X, y, weights=1.0):
    losses = np.maximum(abs(y - model.predict(X)) - model.epsilon, 0)
    losses = losses if model.loss == "epsilon_insensitive" else losses**2
    return model.coef_ @ model.coef_ / 2 + model.C * np.sum(weights * losses)


def least_objective(model, X, y, weights=1.0):
    """Solve the primal by an interior-point method. The variables are w, b and the slacks."""
    (n, d), hinge = X.shape, model.loss == "epsilon_insensitive"
    costs, slack = model.C * weights * np.ones(n), -sparse.eye(n)
    rows = sparse.csr_array(np.c_[X, np.full(n, model.fit_intercept)])
    P = sparse.diags(np.r_[np.ones(d), 1e-12, 2 * costs * (not hinge)])
    A = sparse.bmat([[rows, slack], [-rows, slack], [None, slack]])
    b = np.r_[y + model.epsilon, model.epsilon - y, np.zeros(n)]
    return solve_qp(P, np.r_[np.zeros(d + 1), costs * hinge], A, b).obj_val


@pytest.mark.filterwarnings("ignore")
@LOSSES
def test_conventions(check_conventions, loss):
    check_conventions(LinearSVR(loss=loss))


@FORMATS
@LOSSES
@pytest.mark.parametrize(("epsilon", "fit_intercept"), [(0, True), (0.4, True), (0.4, False)])
@pytest.mark.parametrize("shape", [(80, 5), (60, 900), (300, 140)], ids=str)
def test_reaches_the_minimum(shape, epsilon, fit_intercept, loss, form, rng):
    X, y = problem(*shape, density=0.1 if shape[1] > 5 else 1)
    weights = np.arange(len(y)) % 2 * rng.integers(1, 4, len(y))
    model = LinearSVR(loss=loss, epsilon=epsilon, C=0.3, fit_intercept=fit_intercept, tol=1e-6)
    found = objective(model.fit(form(X), y, weights), X, y, weights)
    assert found == pytest.approx(least_objective(model, X, y, weights), rel=1e-5)


@LOSSES
@settings(max_examples=25)
@given(seed=st.integers(0, 999), power=st.integers(-6, 6), level=st.sampled_from([0, 1e5]))
def test_the_units_and_origin_of_y_do_not_matter(loss, seed, power, level):
    (X, y), unit = problem(seed=seed), 10.0**power
    plain = LinearSVR(loss=loss, epsilon=0.2, tol=1e-7).fit(X, y)
    C = unit if loss == "epsilon_insensitive" else 1.0
    moved = LinearSVR(loss=loss, epsilon=0.2 * unit, C=C, tol=1e-7).fit(X, (y + level) * unit)
    assert_allclose(moved.predict(X) / unit - level, plain.predict(X), atol=1e-4)


def test_it_is_the_model_of_the_linear_kernel():
    X, y = problem()
    ours, kernel = LinearSVR(epsilon=0.1, tol=1e-7), SVR(kernel="linear", tol=1e-7)
    assert_allclose(ours.fit(X + 1e6, y).predict(X + 1e6), kernel.fit(X, y).predict(X), atol=1e-4)


@FORMATS
@LOSSES
def test_a_penalised_intercept_gives_the_fit_of_liblinear(loss, form):
    X, y = problem()
    params = {"loss": loss, "epsilon": 0.2, "intercept_scaling": 2, "tol": 1e-9, "max_iter": 10**6}
    ours = like_liblinear(LinearSVR)(**params).fit(form(X), y)
    assert_allclose(
        ours.predict(X), sklearn.svm.LinearSVR(**params).fit(X, y).predict(X), atol=1e-4
    )


@LOSSES
def test_targets_that_leave_no_error(loss):
    X, y = problem()
    assert_allclose(LinearSVR(loss=loss).fit(X, 0 * y + 7).predict(X), 7, atol=1e-6)
    assert not LinearSVR(loss=loss, epsilon=1000).fit(X, y).coef_.any()
    assert_allclose(LinearSVR(loss=loss, C=1e5).fit(X, X[:, 0]).predict(X), X[:, 0], atol=1e-4)


def test_a_wild_target_does_not_blunt_the_tolerance():
    X, y = problem()
    near, far = (LinearSVR().fit(X, np.r_[value, y[1:]]) for value in (1e3, 1e9))
    assert_allclose(far.coef_, near.coef_, atol=1e-2)


def test_bad_input():
    X, y = problem()
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert not LinearSVR(max_iter=1).fit(X, y).converged_
    with pytest.raises(ValueError, match="epsilon"):
        LinearSVR(epsilon=-1).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        LinearSVR().fit(X, y * np.nan)


def test_empty_columns_change_nothing(rng):
    X, columns = sparse.csr_array(rng.normal(size=(100, 4))), np.arange(4) * 1000 + 7
    wide = sparse.csr_array((X.data, columns[X.indices], X.indptr), shape=(100, 9000))
    y = X @ np.arange(4.0) + rng.normal(size=100)
    narrow, found = (LinearSVR().fit(rows, y) for rows in (X, wide))
    assert_allclose(found.predict(wide), narrow.predict(X), atol=1e-7)
    assert not np.delete(found.coef_, columns).any()


@LOSSES
@pytest.mark.parametrize("epsilon", [0, 0.4])
@pytest.mark.parametrize("shape", [(120, 140), (300, 140)], ids=str)
def test_an_interior_point_reaches_the_minimum(monkeypatch, shape, epsilon, loss, rng):
    (X, y), weights = problem(*shape), rng.integers(0, 4, shape[0])
    monkeypatch.setattr(solver, "_span_of_rows", lambda *_: None)
    monkeypatch.setattr(solver, "_dual_passes", lambda *_: (0, 0))
    monkeypatch.setattr(solver, "interior_cost", lambda _: 0.0)
    monkeypatch.setattr(solver, "_newton", newton := Mock(wraps=solver._newton))
    model = LinearSVR(C=10, epsilon=epsilon, loss=loss).fit(X, y, weights)
    assert newton.call_count == 1
    assert_allclose(objective(model, X, y, weights), least_objective(model, X, y, weights), 1e-5)
