from unittest.mock import Mock, patch

import clarabel
import numpy as np
import pytest
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.threads.limits import limit_threads, thread_count
from fastclf._linear.path import models
from fastclf.svm import SVC, LinearSVC
from fastclf.svm._linear import interior_point, solver
from tests.extended import mixed_scales
from tests.linear_model.reference import noisy

pytestmark = pytest.mark.filterwarnings("error")
FORMATS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
VARIANTS = pytest.mark.parametrize(
    "variant", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=["squared", "hinge", "l1"]
)


def objective(model, X, y, weights=1.0):
    w = model.coef_[0]
    losses = np.maximum(1 - (2 * y - 1) * (X @ w + model.intercept_), 0)
    losses = losses if model.loss == "hinge" else losses**2
    return (abs(w).sum() if model.penalty == "l1" else w @ w / 2) + model.C * np.sum(
        weights * losses
    )


def least_objective(model, X, y, weights=1.0):
    """Solve the primal by an interior-point method. The variables are w+, w-, b+, b- and slacks."""
    (n, d), l1, hinge = X.shape, model.penalty == "l1", model.loss == "hinge"
    costs, ones = model.C * weights * np.ones(n), np.full((n, 1), model.fit_intercept)
    margins = sparse.diags(2.0 * y - 1) @ sparse.csr_array(np.c_[X, -X, ones, -1.0 * ones])
    P = sparse.diags(np.r_[np.full(2 * d, 1.0 - l1), 1e-12, 1e-12, 2 * costs * (not hinge)])
    q = np.r_[np.full(2 * d, float(l1)), 0, 0, costs * hinge]
    A = -sparse.vstack([sparse.hstack([margins, sparse.eye(n)]), sparse.eye(len(q))])
    b = np.r_[-np.ones(n), np.zeros(len(q))]
    return solve_qp(P, q, A, b).obj_val


def solve_qp(P, q, A, b):
    """Minimise x'Px / 2 + q'x subject to Ax <= b."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, 1e-10, 1e-10
    P, A, cones = sparse.csc_matrix(P), sparse.csc_matrix(A), [clarabel.NonnegativeConeT(len(b))]
    return clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()


def l1_upper_bound(model, X, y):
    """Return the objective at the interior-point solution, found in standardised columns."""
    (n, d), scales, unit = X.shape, X.std(axis=0), objective(model, X, y)
    Z = (X - X.mean(axis=0)) / scales
    margins = (2.0 * y - 1)[:, None] * np.c_[Z, -Z, np.ones(n)]
    P = np.diag(np.r_[np.zeros(2 * d + 1), np.full(n, 2 * model.C / unit)])
    q = np.r_[1 / scales, 1 / scales, np.zeros(n + 1)] / unit
    A, b = -np.r_[np.c_[margins, np.eye(n)], np.eye(2 * d, len(q))], np.r_[-np.ones(n), [0] * 2 * d]
    x = np.array(solve_qp(P, q, A, b).x[: 2 * d + 1])
    losses = np.maximum(1 - margins @ x, 0) ** 2
    return abs((x[:d] - x[d:-1]) / scales).sum() + model.C * losses.sum()


@pytest.mark.filterwarnings("ignore")
@VARIANTS
def test_conventions(check_conventions, variant):
    check_conventions(LinearSVC(**variant))


@FORMATS
@VARIANTS
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("n", "d", "density"), [(80, 4, 0.7), (6000, 8, 0.7), (60, 900, 0.1), (400, 2100, 0.01)]
)
def test_reaches_the_minimum(n, d, density, fit_intercept, variant, form, rng):
    X, y = noisy(n, d, density=density)
    weights = rng.integers(0, 4, n)
    model = LinearSVC(C=0.5, fit_intercept=fit_intercept, tol=1e-8, **variant)
    assert model.fit(form(X), y, weights).converged_
    least = least_objective(model, X, y, weights)
    assert objective(model, X, y, weights) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("limit", "value"), [("_SMALL_VALUES", 0), ("_SMALL_STEPS", 2)])
def test_the_general_method_takes_over_from_the_compiled_one(monkeypatch, limit, value, loss):
    X, y = load_wine(return_X_y=True)
    small, general = (Mock(wraps=getattr(solver, name)) for name in ("iterate", "_finish"))
    monkeypatch.setattr(solver, "iterate", small)
    monkeypatch.setattr(solver, "_finish", general)
    compiled = LinearSVC(loss=loss, tol=1e-8).fit(X, y)
    assert (small.call_count, general.call_count) == (1, 0)
    monkeypatch.setattr(solver, limit, value)
    assert_allclose(LinearSVC(loss=loss, tol=1e-8).fit(X, y).coef_, compiled.coef_, atol=1e-5)
    assert (small.call_count, general.call_count) == (1 + (limit == "_SMALL_STEPS"), 3)


@VARIANTS
@pytest.mark.parametrize("C", [1e-4, 1, 100])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_converges_on_unscaled_data(load, C, variant):
    X, y = load(return_X_y=True)
    model = LinearSVC(C=C, **variant).fit(X, y == 1)
    assert objective(model, X, y == 1) == pytest.approx(least_objective(model, X, y == 1), rel=1e-3)


@pytest.mark.parametrize(
    ("seed", "n", "d", "kind", "C"),
    [(2, 40, 100, "correlated", 100), (28, 60, 200, "plain", 1), (92, 40, 100, "offset", 100)],
)
def test_l1_reaches_the_minimum_on_wide_badly_scaled_data(seed, n, d, kind, C):
    X, y = mixed_scales(np.random.default_rng(seed), n, d, kind)
    model = LinearSVC(penalty="l1", C=C).fit(X, y)
    assert objective(model, X, y) < (1 + model.tol) * l1_upper_bound(model, X, y)


@pytest.mark.parametrize("kernel_machine", [SVC, sklearn.svm.SVC])
@given(seed=st.integers(0, 1000), C=st.sampled_from([1e-3, 0.1, 10]), balanced=st.booleans())
def test_hinge_equals_the_linear_kernel(kernel_machine, seed, C, balanced):
    X, y = noisy(60, 3, seed=seed)
    y = y.argsort() % 2 if balanced else y  # With a small C, every alpha is then at its bound.
    ours = LinearSVC(loss="hinge", C=C, tol=1e-8).fit(X, y)
    theirs = kernel_machine(kernel="linear", C=C, tol=1e-8).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@VARIANTS
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 0.5}], ids=str)
@pytest.mark.parametrize("k", [2, 6])
def test_equals_scikit_learn_without_an_intercept(k, class_weight, variant):
    X, y = noisy(k=k)
    params = {"fit_intercept": False, "tol": 1e-7, "max_iter": 10**5, "random_state": 0}
    params |= {"class_weight": class_weight, "C": 0.1, **variant}
    ours, theirs = LinearSVC(**params).fit(X, y), sklearn.svm.LinearSVC(**params).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@FORMATS
@VARIANTS
@pytest.mark.parametrize("offset", [100, 1.7e9])
def test_the_intercept_is_free(offset, variant, form):
    X = form(offset + np.array([[0.0], [1], [4], [5]]))
    assert_array_equal(LinearSVC(**variant).fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


@VARIANTS
def test_constant_features_predict_the_larger_class(variant):
    model = LinearSVC(**variant).fit(np.ones((5, 2)), [0, 1, 1, 1, 0])
    assert_allclose(model.coef_, 0, atol=1e-9)
    assert model.predict([[1, 1]]) == 1


@pytest.mark.skipif(thread_count() < 2, reason="needs two threads")
@VARIANTS
@pytest.mark.parametrize("shape", [(6000, 8, 3), (300, 2100, 5)])
def test_threads_do_not_change_a_bit(shape, variant):
    X, y = noisy(*shape, density=0.1)
    with limit_threads(1):
        serial = LinearSVC(**variant).fit(X, y)
    assert_array_equal(LinearSVC(**variant).fit(X, y).coef_, serial.coef_)


@VARIANTS
def test_max_iter_warns(variant):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = LinearSVC(max_iter=1, **variant).fit(*noisy())
    assert (model.converged_, model.n_iter_) == (False, 1)


def test_bad_input():
    X, y = noisy()
    with pytest.raises(ValueError, match="crammer_singer"):
        LinearSVC(multi_class="crammer_singer").fit(X, y)
    with pytest.raises(ValueError, match="needs loss='squared_hinge'"):
        LinearSVC("l1", "hinge").fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        LinearSVC().fit(X * 1e200, y)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_empty_columns_change_nothing(penalty):
    X, y = noisy(100, 6, 3, density=0.7)
    X, columns = sparse.csr_array(X), np.arange(6) * 1000 + 7
    wide = sparse.csr_array((X.data, columns[X.indices], X.indptr), shape=(100, 9000))
    narrow, found = (LinearSVC(penalty=penalty, tol=1e-10).fit(rows, y) for rows in (X, wide))
    assert_allclose(found.coef_[:, columns], narrow.coef_, atol=1e-7)
    assert_allclose(found.intercept_, narrow.intercept_, atol=1e-7)
    assert not np.delete(found.coef_, columns, axis=1).any()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("gap", [0.05, 0.6])
def test_a_descent_goes_on_only_where_few_rows_take_part(monkeypatch, rng, gap, loss):
    y = np.arange(3000) % 2
    X = rng.normal(size=(3000, 200)) + gap * y[:, None]
    monkeypatch.setattr(solver, "_finish", general := Mock(wraps=solver._finish))
    model = LinearSVC(C=0.1, loss=loss).fit(X, y)
    assert general.call_count == (gap < 0.1)
    monkeypatch.setattr(solver, "_dual_passes", lambda *_: (0, 0))
    exact, weights = LinearSVC(C=0.1, loss=loss, tol=1e-7).fit(X, y), np.ones(3000)
    least = objective(exact, X, y, weights)
    assert objective(model, X, y, weights) == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "d"), [(40, 140), (150, 320)])
def test_wide_correlated_rows_reach_the_minimum_in_their_span(
    rng, monkeypatch, n, d, loss, fit_intercept
):
    X = rng.normal(size=(n, 5)) @ rng.normal(size=(5, d)) + 0.2 * rng.normal(size=(n, d))
    y, weights = np.arange(n) % 2, rng.choice([0, 1, 1, 1, 1, 1, 1, 1, 1, 2.5], n)
    monkeypatch.setattr(solver, "_dual_passes", lambda design, _: (design.side > n + 1,) * 2)
    monkeypatch.setattr(solver, "row_space", span := Mock(wraps=solver.row_space))
    model = LinearSVC(loss=loss, fit_intercept=fit_intercept, tol=1e-7).fit(X, y, weights)
    assert span.called
    assert_allclose(objective(model, X, y, weights), least_objective(model, X, y, weights), 1e-5)


@pytest.mark.parametrize("far_start", [False, True])
def test_a_rare_class_with_a_small_C_keeps_its_intercept_in_hand(far_start):
    X = sparse.random_array((300, 3000), density=0.002, format="csr", rng=0)
    y, model = 1 * (np.arange(300) < 6), LinearSVC(C=0.01, loss="hinge")
    model.fit(X, y)
    assert model.n_iter_ < 100
    if far_start:  # From here, no row gives the intercept any curvature.
        design = solver.make_design(X, np.ones(300), True, settings := model._settings())
        start = np.append(np.full(3000, 1e-3), -3000)[:, None]
        solution, _ = solver.solve_hinge(design, 2.0 * y - 1, settings, start, np.zeros(300))
        model._set_parameters(solution.theta)
    assert objective(model, X.toarray(), y) <= least_objective(model, X.toarray(), y) * (1 + 1e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("n", [40, 140])
def test_a_few_long_rows_go_to_their_span_at_once(monkeypatch, rng, n, loss):
    X, y, weights = rng.normal(5, 1, (n, 3000)), np.arange(n) % 3, rng.integers(0, 20, n)
    model = LinearSVC(C=1e-4, loss=loss, tol=1e-8).fit(X, y, weights)
    monkeypatch.setattr(solver, "_GOOD_PASSES", 0)
    wide = LinearSVC(C=1e-4, loss=loss, tol=1e-8).fit(X, y, weights)
    assert not np.array_equal(model.coef_, wide.coef_)
    assert_allclose(model.decision_function(X), wide.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_wide_unscaled_rows_with_a_large_C_reach_the_widest_margin(rng, fit_intercept):
    X, y = rng.normal(2, 1, (40, 3000)) * 10 ** rng.uniform(-2, 3, 3000), np.arange(40) % 2
    model = LinearSVC(C=1e4, fit_intercept=fit_intercept).fit(X, y)
    # Every row is a support vector, so this is the shortest solution of the margins' equations.
    centred = X - X.mean(axis=0) * fit_intercept
    shortest = np.linalg.lstsq(centred, 2.0 * y - 1, rcond=1e-10)[0]
    assert_allclose(model.coef_[0], shortest, atol=1e-4 * abs(shortest).max())
    assert_allclose(model.decision_function(X), 2 * y - 1, atol=1e-4)


def test_classes_fitted_a_few_at_a_time_equal_each_alone():
    X, y = noisy(400, 3, 40)
    model = LinearSVC(penalty="l1", tol=1e-9).fit(X, y, weights := np.arange(400) % 7)
    with patch.object(models, "_LISTED_ROWS", 0):
        batched = LinearSVC(penalty="l1", tol=1e-9).fit(X, y, weights)
    assert_array_equal(batched.coef_, model.coef_)
    alone = LinearSVC(penalty="l1", tol=1e-9).fit(X, y == model.classes_[-1], weights)
    assert_allclose(batched.coef_[-1], alone.coef_[0], atol=1e-6)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "C"), [(110, 100), (260, 100), (500, 0.01)])
def test_an_interior_point_reaches_the_minimum_of_unscaled_rows(
    monkeypatch, rng, n, C, fit_intercept, loss
):
    y, weights = np.arange(n) % 2, rng.choice([0, 1, 1, 1, 2.5], n)
    X = (rng.normal(size=(n, 130)) + 0.2 * y[:, None] + 1) * 10 ** rng.uniform(-1, 2, 130)
    monkeypatch.setattr(solver, "_span_of_rows", lambda *_: None)
    monkeypatch.setattr(solver, "_dual_passes", lambda *_: (0, 0))
    monkeypatch.setattr(solver, "interior_cost", lambda _: 0.0)
    monkeypatch.setattr(solver, "_newton", newton := Mock(wraps=solver._newton))
    model = LinearSVC(C=C, loss=loss, fit_intercept=fit_intercept).fit(X, y, weights)
    assert newton.call_count == 1
    assert model.n_iter_ < 40
    assert_allclose(objective(model, X, y, weights), least_objective(model, X, y, weights), 1e-5)


def test_a_nearly_hard_margin_takes_few_steps(rng):
    y, X = np.arange(400) % 2, rng.normal(size=(400, 300)) * 10 ** rng.uniform(-2, 3, 300)
    model = LinearSVC(C=1e4, loss="hinge").fit(X, y)
    assert model.n_iter_ < 40
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1, abs=1e-4)


def test_newtons_method_finishes_what_the_interior_point_cannot_prove(monkeypatch, rng):
    y, X = np.arange(300) % 2, rng.normal(size=(300, 140))
    monkeypatch.setattr(solver, "_dual_passes", lambda *_: (0, 0))
    monkeypatch.setattr(solver, "interior_cost", lambda _: 0.0)
    monkeypatch.setattr(interior_point, "_MAX_STEPS", 2)
    model = LinearSVC(loss="hinge").fit(X, y)
    assert_allclose(objective(model, X, y), least_objective(model, X, y), 1e-4)


def test_a_descent_gives_up_on_a_rare_class_that_is_not_separable(monkeypatch, rng):
    y = 1 * (np.arange(8000) % 25 == 0)
    X = rng.normal(size=(8000, 150)) + 0.2 * y[:, None]
    monkeypatch.setattr(solver, "descend", descend := Mock(wraps=solver.descend))
    assert LinearSVC().fit(X, y).converged_
    assert descend.call_args.args[-1] <= 4 * len(X)


@pytest.mark.parametrize("scale", [1, 1000], ids=["descent", "newton"])
def test_a_small_hinge_with_dear_factors_tries_the_descent_first(monkeypatch, rng, scale):
    y, X = np.arange(60) % 2, rng.normal(size=(60, 100)) * np.r_[[scale] * 5, [1] * 95]
    monkeypatch.setattr(solver, "iterate", newton := Mock(wraps=solver.iterate))
    model = LinearSVC(loss="hinge").fit(X, y)
    assert newton.called == (scale > 1)
    assert_allclose(objective(model, X, y), least_objective(model, X, y), 1e-3)
