"""What a fit says of its convergence holds in extended precision, whatever the columns' scales."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as reference
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, LeaveOneOut

from fastclf import io
from fastclf.model_selection import cross_val_predict
from fastclf.svm import SVC, SVR, LinearSVC, NuSVR
from fastclf.svm._smo.exact_sum import exact_combination
from tests.svm.extended import assert_certified, exactly, fit_and_listen, mixed_scales
from tests.svm.reference import blobs, dense, wave

pytestmark = pytest.mark.filterwarnings("error")
needs_long_double = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="long double is float64 here"
)
both_formats = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])

machines = st.sampled_from([SVC, SVR])
containers = st.sampled_from([np.asarray, sparse.csr_array])
seeds = st.integers(0, 2**32 - 1)


def primal_objective(model, X, y):
    w, losses = dense(model.coef_)[0], np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
    return (
        w @ w / 2
        + model.C * (losses**2 if getattr(model, "loss", "") == "squared_hinge" else losses).sum()
    )


def problem(model, seed, n, d, k, density=1.0, weighted=False, largest=6):
    rng = np.random.default_rng(seed)
    X, y = mixed_scales(seed, n, d, k, largest)
    y[:k] = np.arange(k)
    weights = np.r_[np.ones(k), rng.choice([0, 0.3, 1, 7], n - k)] if weighted else None
    y = y + rng.normal(size=n) if isinstance(model, SVR) else y
    return X * (rng.random(X.shape) < density), y, weights


@both_formats
def test_the_linear_kernel_reaches_the_primal_minimum(container):
    X, y = mixed_scales(3, largest=5)
    model = SVC(kernel="linear").fit(container(X), y)
    assert model.converged_
    assert primal_objective(model, X, y) == pytest.approx(255.2496, abs=1e-3)
    assert model.dual_objective_ == pytest.approx(-255.2496, abs=1e-3)
    assert_certified(model, container(X), y)


@settings(max_examples=60)
@given(
    machine=machines,
    container=containers,
    n=st.sampled_from([8, 40, 150]),
    d=st.sampled_from([1, 3, 10, 25]),
    k=st.integers(2, 3),
    C=st.sampled_from([0.01, 1, 100]),
    tol=st.sampled_from([1e-3, 1e-6]),
    density=st.sampled_from([0.25, 1]),
    offset=st.sampled_from([0, 3, 1e4]),
    weighted=st.booleans(),
    seed=seeds,
)
def test_the_linear_kernel(machine, container, n, d, k, C, tol, density, offset, weighted, seed):
    model = machine(kernel="linear", C=C, tol=tol)
    X, y, weights = problem(model, seed, n, d, k, density, weighted)
    X = container(X + (density == 1) * offset * abs(X).mean(axis=0))
    assert_certified(fit_and_listen(lambda: model.fit(X, y, weights)), X, y, weights)


@needs_long_double
@settings(max_examples=60)
@given(
    machine=machines,
    container=containers,
    kernel=st.sampled_from(["rbf", "poly", "sigmoid", "precomputed"]),
    gamma=st.sampled_from(["scale", 1e-7]),
    n=st.sampled_from([8, 30]),
    d=st.sampled_from([3, 10, 40]),
    k=st.integers(2, 3),
    C=st.sampled_from([0.01, 1, 100]),
    tol=st.sampled_from([1e-3, 1e-6, 1e-12]),
    density=st.sampled_from([0.25, 1]),
    weighted=st.booleans(),
    seed=seeds,
)
def test_other_kernels(machine, container, kernel, gamma, n, d, k, C, tol, density, weighted, seed):
    model = machine(kernel=kernel, gamma=gamma, degree=2, coef0=1.0, C=C, tol=tol)
    X, y, weights = problem(model, seed, n, d, k, density, weighted)
    X = X @ X.T if kernel == "precomputed" else container(X)
    assert_certified(fit_and_listen(lambda: model.fit(X, y, weights)), X, y, weights)


@needs_long_double
@settings(max_examples=8)
@given(
    machine=machines,
    container=containers,
    kernel=st.sampled_from(["rbf", "poly", "sigmoid"]),
    C=st.sampled_from([1, 30]),
    seed=seeds,
)
def test_a_search_in_float32(machine, container, kernel, C, seed):
    model = machine(kernel=kernel, degree=2, C=C)
    X, y, _ = problem(model, seed, 1100, 6, 2, density=0.3)
    assert model.fit(container(X), y).converged_
    assert_certified(model, container(X), y)


@given(container=containers, C=st.sampled_from([0.01, 1, 1e4]), seed=seeds)
def test_the_linear_kernel_is_optimal_even_where_its_dual_has_too_few_digits(container, C, seed):
    X, y = mixed_scales(seed, 150, 12)
    model = fit_and_listen(lambda: SVC(kernel="linear", C=C).fit(container(X), y))
    least = primal_objective(LinearSVC(loss="hinge", C=C, tol=1e-8).fit(X, y), X, y)
    assert primal_objective(model, X, y) == pytest.approx(least, rel=1e-3)


@given(
    container=containers,
    loss=st.sampled_from(["hinge", "squared_hinge"]),
    n=st.sampled_from([60, 200]),
    C=st.sampled_from([0.01, 1, 100]),
    seed=seeds,
)
def test_linear_svc_is_at_its_minimum(container, loss, n, C, seed):
    X, y = mixed_scales(seed, n, 10)
    model = LinearSVC(loss=loss, C=C).fit(container(X), y)
    assert model.converged_
    if loss == "hinge":  # Any feasible dual point bounds the minimum, and this one is certified.
        dual = fit_and_listen(lambda: SVC(kernel="linear", C=C).fit(X, y))
        c = dual.dual_coef_[0].astype(np.longdouble)
        w = c @ dual.support_vectors_
        assert primal_objective(model, X, y) <= (abs(c).sum() - w @ w / 2) * (1 + 1e-3)
        return
    rows, theta = (
        np.c_[X, np.ones(n)].astype(np.longdouble),
        np.r_[model.coef_[0], model.intercept_],
    )
    shortfall, penalised = np.maximum(1 - (2 * y - 1) * (rows @ theta), 0), np.r_[np.ones(10), 0]
    gradient = penalised * theta - 2 * C * ((2 * y - 1) * shortfall) @ rows
    hessian = np.diag(penalised) + 2 * C * rows[shortfall > 0].T @ rows[shortfall > 0]
    units = np.sqrt(hessian.diagonal())
    gradient, hessian = (
        (gradient / units).astype(float),
        (hessian / units / units[:, None]).astype(float),
    )
    assert gradient @ np.linalg.solve(hessian, gradient) / 2 <= 1e-5 * primal_objective(model, X, y)


@pytest.mark.parametrize(
    "model", [SVC(kernel="linear"), LinearSVC(), LinearSVC(loss="hinge"), LinearSVC("l1")], ids=repr
)
def test_features_too_far_from_zero_for_their_decision_values(model):
    X, y = blobs()
    assert model.fit(X + 1.7e9, y).converged_
    assert not fit_and_listen(lambda: model.fit(X + 1e15, y)).converged_


def test_one_far_row_that_is_not_among_the_support_vectors():
    """The fit then sums squared differences, and the fitted model expands them."""
    X, y = blobs(n=60, d=3)
    X, weights = np.r_[X + 50, [[1e3, 0, 0]]], np.r_[np.ones(60), 0]
    model = fit_and_listen(lambda: SVC(gamma=1, tol=1e-12).fit(X, np.r_[y, 0], weights))
    assert_certified(model, X, np.r_[y, 0], weights)


def test_targets_too_far_from_zero_for_their_predictions():
    X, y = wave()
    model = fit_and_listen(lambda: SVR().fit(X, y + 1e15))
    assert not model.converged_
    assert model.kkt_violation_ >= np.spacing(1e15)


@needs_long_double
def test_a_kernel_matrix_that_is_not_quite_symmetric(rng):
    X, y = blobs()
    K = 100 * X @ X.T * (1 + 1e-5 * rng.normal(size=(120, 120)))
    model = fit_and_listen(lambda: SVC(kernel="precomputed").fit(K, y))
    assert not model.converged_
    assert_certified(model, K, y)


@needs_long_double
def test_a_search_that_rounding_defeats_comes_to_an_end():
    X, y = mixed_scales(4, 50, 10)
    K = X @ X.T
    model = fit_and_listen(lambda: SVC(kernel="precomputed", C=100).fit(K, y))
    assert not model.converged_
    assert_certified(model, K, y)


@pytest.mark.parametrize("cv", [KFold(3), LeaveOneOut()], ids=["folds", "leave-one-out"])
@pytest.mark.parametrize("largest", [2, 4, 6])
def test_validation_equals_refitting(cv, largest):
    X, y = mixed_scales(1, 40, 4, largest=0)
    X[:, 0] *= 10.0**largest / X[:, 0].std()
    model, options = SVC(kernel="linear"), {"cv": cv, "method": "decision_function"}
    expected = reference.cross_val_predict(LinearSVC(loss="hinge", tol=1e-8), X, y, **options)
    assert_allclose(cross_val_predict(model, X, y, **options), expected, atol=0.02)


def test_probabilities_do_not_depend_on_the_size_of_an_unpenalised_column():
    X, y = blobs(n=150, d=3)
    model = SVC(kernel="linear", probability=True, random_state=0)
    small, large = X * [1e2, 1, 1], X * [3e5, 1, 1]
    expected = model.fit(small, y).predict_proba(small)
    assert_allclose(model.fit(large, y).predict_proba(large), expected, atol=0.01)


@both_formats
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_weights_from_the_primal_are_saved_and_then_forgotten(machine, container, tmp_path):
    X, y = mixed_scales(3, 200, 20, k=3, largest=5)
    model = machine(kernel="linear").fit(container(X), y)
    assert model._hyperplanes is not None
    io.save(model, tmp_path / "model")
    for copy in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(dense(copy.coef_), dense(model.coef_))
        assert_array_equal(copy.predict(X), model.predict(X))
    X, y = blobs()
    assert_array_equal(model.fit(X, y).coef_, machine(kernel="linear").fit(X, y).coef_)


@given(container=containers, seed=seeds)
def test_a_combination_that_cancels_keeps_its_digits(container, seed):
    X = mixed_scales(seed, 50, 6)[0]
    X[0] *= 1e6
    weights = np.random.default_rng(seed).normal(size=50)
    weights -= X @ np.linalg.lstsq(X, weights)[0]
    errors = exact_combination(weights, container(X)) - (exactly(weights) @ exactly(X)).astype(
        float
    )
    assert np.all(abs(errors) <= 1e-15 * abs(weights @ X) + 1e-28 * (abs(weights) @ abs(X)))


def assert_no_false_alarm(X, y):
    models = [SVC(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")]
    for model in [*models, SVR(), LinearSVC(), LinearSVC(loss="hinge")]:
        assert model.fit(X, y).converged_


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
def test_no_false_alarm_on_unscaled_data(load):
    X, y = load(return_X_y=True)
    assert_no_false_alarm(X, y)
    assert SVC(kernel="precomputed").fit(X @ X.T, y).converged_


@pytest.mark.published
def test_no_false_alarm_on_unscaled_spambase(load_published):
    assert_no_false_alarm(*load_published("spambase"))


def unscaled(n, d, scales):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return (X + 1) * scales, X[:, 0] + X[:, -1] + rng.normal(size=n) / 2


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
def test_a_search_that_is_lost_in_rounding_ends_early(machine):
    X, y = unscaled(200, 3, [1, 30, 1000])
    with pytest.warns(ConvergenceWarning, match="cannot resolve"):
        model = machine(kernel="poly", gamma="auto").fit(X, y > 0 if machine is SVC else y)
    assert not model.converged_
    assert np.max(model.n_iter_) < 300_000
    if machine is not SVC:
        assert abs(model.predict(X) - y).sum() <= abs(np.median(y) - y).sum() * (1 + 1e-12)
        assert model.dual_objective_ <= 0


def test_nu_regression_with_a_huge_kernel_interpolates():
    X, y = unscaled(40, 10, 1000)
    model = NuSVR(kernel="poly", gamma="auto", coef0=0).fit(X, y)
    assert model.converged_
    assert model.epsilon_ == 0
    system = np.block([[(X @ X.T / 1e7) ** 3, np.ones((40, 1))], [np.ones(40), 0]])
    *beta, intercept = np.linalg.solve(system, np.append(y, 0))
    queries = (X[1:] + X[:-1]) / 2
    assert_allclose(
        model.predict(queries), (queries @ X.T / 1e7) ** 3 @ beta + intercept, atol=1e-2
    )
