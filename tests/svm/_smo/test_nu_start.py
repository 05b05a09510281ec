"""Problems with nu start feasible: from nothing, from a sample, or from another's solution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastclf._core.checks import weigh_labels
from fastclf.svm import NuSVC, NuSVR, OneClassSVM
from fastclf.svm._smo.nu_start import fill_by_rank
from fastclf.svm._smo.solver import SmoSolver
from tests.svm.reference import blobs, pair_values


@given(
    nu=st.floats(1e-6, 1),
    n=st.integers(1, 200),
    levels=st.sampled_from([1, 3, 10**9]),
    seed=st.integers(0, 2**32 - 1),
)
def test_the_highest_residuals_are_filled_first(nu, n, levels, seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 3, n)
    batch = OneClassSVM(nu=nu)._dual_problem(np.arange(n), np.zeros(n), weights)
    batch.residual[:] = rng.integers(levels, size=n)
    fill_by_rank(batch)
    order = np.argsort(-batch.residual, kind="stable")
    left = nu * weights.sum() - weights[order].cumsum() + weights[order]
    assert_allclose(batch.beta[order], left.clip(0, weights[order]), atol=1e-9)


def first_problem(model, y):
    rows, ones = np.arange(len(y)), np.ones(len(y))
    if isinstance(model, NuSVC):
        pairs, bounds = model._dual_problems(weigh_labels(y, ones))
        return pairs.batch(bounds[None], np.array([0])), pairs.groups
    targets = y.astype(float) if isinstance(model, NuSVR) else np.zeros(len(y))
    return model._dual_problem(rows, targets, ones), [rows]


@pytest.mark.parametrize("nu", [0.3, 0.6])
@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
def test_a_restart_with_rows_held_out_and_another_nu_equals_the_refit(machine, nu):
    X, y = blobs(n=700, distance=4)
    model, ones = machine(nu=0.45, gamma=0.2, tol=1e-8), np.ones(len(y))
    batch, groups = first_problem(model, y)
    solver = SmoSolver(model._make_space(X, ones, ones), groups, model._begin_fit())
    solver.optimise(batch)
    batch, out = batch._replace(nu=batch.nu * nu / 0.45), batch.rows < 50
    batch.lower[out] = batch.upper[out] = 0.0
    values = batch.values(solver.optimise(batch, known=batch.beta.copy()).intercepts)
    refit = model.set_params(nu=nu).fit(X[50:], y[50:])
    assert solver.converged
    assert_allclose(values, pair_values(refit, X[batch.rows])[:, 0], atol=1e-6)
