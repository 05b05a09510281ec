"""The switch that penalises the intercept, against LIBLINEAR."""

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclf.linear_model import LogisticRegression
from fastclf.svm import LinearSVC
from tests.linear_model.reference import like_liblinear, noisy

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
FORMATS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix], ids=["dense", "csr"])
TIGHT = {"tol": 1e-8, "max_iter": 10**5, "random_state": 0}


def assert_same_fit(ours, theirs, X, y, weights):
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-4)


@FORMATS
@pytest.mark.parametrize("variant", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)
@pytest.mark.parametrize(("k", "scaling"), [(2, 1), (4, 3.0)])
def test_linear_svc(k, scaling, variant, form, rng):
    X, y = noisy(120, 6, k, density=0.3)
    params = {"C": 0.2, "intercept_scaling": scaling, "class_weight": {0: 3}, **TIGHT, **variant}
    models = like_liblinear(LinearSVC)(**params), sklearn.svm.LinearSVC(**params)
    assert_same_fit(*models, form(X), y, rng.integers(1, 4, len(y)))


@FORMATS
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("scaling", [1, 3.0])
def test_logistic_regression(scaling, l1_ratio, form, rng):
    X, y = noisy(120, 6, density=0.3)
    params = {"C": 0.2, "intercept_scaling": scaling, "class_weight": {0: 3}, **TIGHT}
    params |= {"solver": "liblinear", "l1_ratio": l1_ratio}
    ours = like_liblinear(LogisticRegression)(**params, warm_start=True)
    theirs = sklearn.linear_model.LogisticRegression(**params)
    weights = rng.integers(1, 4, len(y))
    assert_same_fit(ours, theirs, form(X), y, weights)
    assert ours.fit(form(X), y, weights).n_iter_ == 1


def test_other_solvers_keep_a_free_intercept():
    X, y = noisy()
    switched, plain = like_liblinear(LogisticRegression)(), LogisticRegression()
    assert_array_equal(switched.fit(X, y).intercept_, plain.fit(X, y).intercept_)
