"""What `converged_` claims, checked in extended precision on badly scaled columns."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastclf._linear.newton import driver, smooth_steps
from fastclf._linear.path import driver as path_driver
from fastclf.linear_model import LogisticRegression, Perceptron
from tests.extended import KINDS, mixed_scales, needs_extended, seeds
from tests.linear_model.reference import excess, objective

pytestmark = pytest.mark.filterwarnings("error")
forms = st.sampled_from([np.asarray, sparse.csr_array])
shapes = st.sampled_from([(100, 4, 2), (150, 8, 2), (90, 4, 3), (12, 15, 2)])


def fit_by(method, model, X, y):
    """Fit a small problem by its own method, or by one that a large one would get."""
    with pytest.MonkeyPatch.context() as patch:
        if method == "compiled":
            return model.fit(X, y)
        patch.setattr(path_driver, "_run_compiled", lambda *_: None)
        for module in (driver, smooth_steps):
            small = method in ("hessian", "sample", "products first")
            patch.setattr(module, "hessian_is_small", lambda *_, small=small: small)
        if method == "products first":
            patch.setattr(smooth_steps, "_ALWAYS_FACTORISED", 0)
            patch.setattr(smooth_steps, "_hessian_cost", lambda *_: 6)
        if method == "diagonal":
            patch.setattr(smooth_steps, "_in_passes", lambda *_: math.inf)
        if method == "sample":
            patch.setattr(smooth_steps, "sample_share", lambda *_: 0.4)
        return model.fit(X, y)


@needs_extended
@pytest.mark.parametrize(
    "method", ["compiled", "hessian", "sample", "blocks", "diagonal", "products first"]
)
@given(seeds, st.sampled_from(KINDS), shapes, forms, st.sampled_from([1e-3, 1, 1e4]), st.booleans())
@example(9175, "near copy", (100, 4, 2), np.asarray, 1e4, True)
@example(0, "offset", (12, 15, 2), np.asarray, 1, False)
def test_l2_fits_converge_to_within_tol(method, seed, kind, shape, form, C, intercept):
    X, y = mixed_scales(np.random.default_rng(seed), *shape[:2], kind, shape[2])
    model = fit_by(method, LogisticRegression(C=C, fit_intercept=intercept), form(X), y)
    assert model.converged_
    assert excess(model, X, y) < model.tol


@needs_extended
@pytest.mark.parametrize("method", ["compiled", "hessian", "columns"])
@given(seeds, st.sampled_from(KINDS), shapes, forms, st.sampled_from([0.5, 1]))
def test_l1_fits_are_within_tol_or_say_so(method, seed, kind, shape, form, l1_ratio):
    X, y = mixed_scales(np.random.default_rng(seed), *shape[:2], kind, shape[2])
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as said:
        model = fit_by(method, LogisticRegression(l1_ratio=l1_ratio), form(X), y)
    assert model.converged_ == (not said)
    assert model.converged_ or kind in ("near copy", "rounded sum")
    assert not model.converged_ or excess(model, X, y) < model.tol


@pytest.mark.parametrize("n_categories", [2, 2500])
def test_a_duration_between_two_timestamps_is_found(n_categories, rng):
    y, start = rng.integers(2, size=3000), rng.uniform(1.4e9, 1.7e9, 3000)
    duration = 3 * (rng.normal(size=3000) + y)
    onehot = sparse.eye_array(n_categories, format="csr")[rng.integers(n_categories, size=3000)]
    raw = sparse.hstack([onehot, np.c_[start, start + duration]], format="csr")
    # A rotation of the columns leaves the L2 penalty, and so the minimum, as it is.
    turned = sparse.hstack([onehot, np.c_[2 * start + duration, duration] / 2**0.5], format="csr")
    ours, expected = (objective(LogisticRegression().fit(X, y), X, y) for X in (raw, turned))
    assert ours == pytest.approx(expected, rel=1e-4)


@given(seeds, st.sampled_from([(200, 4, 2), (300, 4, 3), (20_000, 10, 2)]), st.integers(1, 4))
@example(24, (30_000, 30, 2), 1)
def test_a_few_separated_rows_are_noticed(seed, shape, count):
    rng = np.random.default_rng(seed)
    X, y = mixed_scales(rng, *shape[:2], "plain", shape[2])
    assert LogisticRegression(alpha=0).fit(X, y).converged_
    rare = np.isin(np.arange(len(y)), np.flatnonzero(y == 1)[:count]) * 10.0 ** rng.integers(-3, 7)
    with pytest.warns(ConvergenceWarning, match="separated"):
        LogisticRegression(alpha=0).fit(np.c_[X, rare], y)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_wine])
def test_ordinary_unscaled_tables_raise_no_alarm(load, l1_ratio):
    assert LogisticRegression(l1_ratio=l1_ratio).fit(*load(return_X_y=True)).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(seeds, forms, st.booleans())
@example(557, np.asarray, False)
@example(220, sparse.csr_array, False)
def test_a_pass_without_a_mistake_separates_in_exact_arithmetic(seed, form, scaled):
    rng = np.random.default_rng(seed)
    grid = rng.integers(-3, 4, (12, 6))  # Tenths give margins that are 0 but for rounding.
    X, y = 0.1 * grid * 10.0 ** (scaled * rng.integers(-3, 7, 6)), grid @ rng.normal(size=6) > 0
    assume(y.any() and not y.all())
    model = Perceptron().fit(form(X), y)
    assume(model.mistakes_[-1] == 0)
    exact = np.vectorize(Fraction, [object])
    scores = exact(X) @ exact(model.coef_[0]) + Fraction(model.intercept_[0])
    assert (np.where(y, scores, -scores) > 0).all()
    assert_array_equal(model.predict(X), y)
