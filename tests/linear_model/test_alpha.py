"""`alpha` and the solvers' names, which scikit-learn has from 1.10 on."""

import pickle

import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

from fastclf.linear_model import LogisticRegression
from fastclf.model_selection import GridSearchCV
from tests.linear_model.reference import noisy

pytestmark = pytest.mark.filterwarnings("error")
Theirs = sklearn.linear_model.LogisticRegression


@pytest.mark.parametrize(("alpha", "C"), [(0, np.inf), (0.25, 4), (8, 0.125)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_alpha_is_the_inverse_of_c(alpha, C, l1_ratio, rng):
    (X, y), weights = noisy(k=3), rng.integers(0, 4, 200)
    by_alpha = LogisticRegression(alpha=alpha, l1_ratio=l1_ratio).fit(X, y, weights)
    by_c = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y, weights)
    assert_array_equal(by_alpha.coef_, by_c.coef_)


@pytest.mark.skipif(not hasattr(Theirs(), "alpha"), reason="needs scikit-learn 1.10")
@pytest.mark.parametrize("shape", [(200, 6), (30, 40)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_takes_the_parameters_of_scikit_learn_and_agrees(shape, l1_ratio, rng):
    (X, y), weights = noisy(*shape), rng.uniform(1, 3, shape[0])
    theirs = Theirs(alpha=3, l1_ratio=l1_ratio, tol=1e-10, max_iter=1000).fit(X, y, weights)
    ours = LogisticRegression(**theirs.get_params()).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert ours.solver_ == theirs.solver_


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram"])
def test_the_solver_changes_nothing(solver):
    model = LogisticRegression(solver=solver).fit(*noisy())
    assert_array_equal(model.coef_, LogisticRegression().fit(*noisy()).coef_)
    assert model.solver_ == solver.replace("auto", "lbfgs")


def test_alpha_beside_c_is_refused():
    with pytest.raises(ValueError, match="either 'alpha' or 'C', but not both"):
        LogisticRegression(alpha=2, C=0.5).fit(*noisy())


def test_a_grid_over_alpha_takes_the_shortcut():
    by_alpha, by_c = (
        GridSearchCV(LogisticRegression(), grid, cv=LeaveOneOut()).fit(*noisy(60))
        for grid in ({"alpha": [0.25, 64]}, {"C": [4, 1 / 64]})
    )
    assert (by_alpha.method_, by_alpha.n_refits_) == ("update", by_c.n_refits_)
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (by_alpha, by_c)))


def test_a_pickle_without_alpha_keeps_its_c():
    X, y = noisy()
    model = LogisticRegression(C=0.1).fit(X, y)
    del model.alpha, model.solver_
    loaded = pickle.loads(pickle.dumps(model))
    assert repr(loaded) == "LogisticRegression(C=0.1)"
    assert_array_equal(clone(loaded).fit(X, y).predict_proba(X), loaded.predict_proba(X))
