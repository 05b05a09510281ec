import numpy as np
import pytest
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastclf.linear_model import LogisticRegression
from fastclf.svm import LinearSVC, l1_min_c
from tests.linear_model.reference import noisy

MODELS = {"log": LogisticRegression(l1_ratio=1), "squared_hinge": LinearSVC(penalty="l1")}


@pytest.mark.parametrize("loss", MODELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@settings(max_examples=12)
@given(seed=st.integers(0, 999), k=st.integers(2, 4), fit_intercept=st.booleans())
def test_the_first_feature_enters_there(form, loss, seed, k, fit_intercept):
    X, y = noisy(50, 4, k, seed, density=0.6)
    X = form(X + 1e9 * fit_intercept * np.eye(4)[0])
    least = l1_min_c(X, y, loss=loss, fit_intercept=fit_intercept)
    model = MODELS[loss].set_params(fit_intercept=fit_intercept, tol=1e-8)
    assert not model.set_params(C=0.999 * least).fit(X, y).coef_.any()
    assert model.set_params(C=1.001 * least).fit(X, y).coef_.any()


@pytest.mark.parametrize("loss", MODELS)
def test_without_an_intercept_it_is_that_of_scikit_learn(loss):
    X, y = noisy()
    ours, theirs = (
        f(X, y, loss=loss, fit_intercept=False) for f in (l1_min_c, sklearn.svm.l1_min_c)
    )
    assert ours == pytest.approx(theirs)


def test_features_that_say_nothing():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c([[0.1], [0.1], [0.1]], [0, 1, 1])
