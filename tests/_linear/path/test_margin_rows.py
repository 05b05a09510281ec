import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastclf._linear.intercept import Intercept
from fastclf._linear.newton.problem import Penalty
from fastclf._linear.path.driver import Objective
from fastclf._linear.path.models import fit_models, one_set


def polish(signed, weights, l2, theta):
    """Return the objective at `theta`, and after three of Newton's steps on all the rows."""
    ridge, values = np.r_[np.full(len(theta) - 1, l2), 1e-12], []
    for _ in range(4):
        short = np.maximum(0, 1 - signed @ theta)
        values.append(weights @ short**2 + ridge @ theta**2 / 2)
        hessian = signed.T * (2 * weights * (short > 0)) @ signed + np.diag(ridge)
        theta = theta - np.linalg.solve(hessian, ridge * theta - 2 * weights * short @ signed)
    return values[0], values[-1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@settings(max_examples=10)
@given(seed=st.integers(0, 999), n_penalties=st.sampled_from([3, 9]), intercept=st.booleans())
def test_a_path_ends_at_the_minimum_of_all_the_rows(form, seed, n_penalties, intercept):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (900, 150)) * (rng.random((900, 150)) < 0.1)
    y, weights = (X[:, :30].sum(axis=1) > 0).astype(np.int64), rng.integers(0, 3, 900) * 1.0
    X[:, 0] += 2 * y - 1  # Few rows lie inside the margin, and the long ones come and go.
    l2s = np.geomspace(30, 0.1, n_penalties)
    objective = Objective(True, 2, Intercept(intercept), 1e-8, 1000)
    found = fit_models(form(X), one_set(y, weights), objective, [Penalty(l2) for l2 in l2s])
    assert (found.status == "converged").all()
    signed = np.c_[X, np.full(900, intercept)] * (2 * y - 1)[:, None]
    for l2, theta in zip(l2s, found.thetas[0, :, :, 0], strict=True):
        reached, least = polish(signed, weights, l2, theta)
        assert reached == pytest.approx(least, rel=1e-8)
    assert np.mean(weights * (signed @ theta < 1) > 0) < 0.2
