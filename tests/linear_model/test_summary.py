import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastclf.linear_model import LogisticRegression
from tests.linear_model.reference import noisy


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n", [200, 6000])
def test_equals_statsmodels(n, fit_intercept, form, rng):
    X, y = noisy(n)
    X[:, 0] += 500
    copies = rng.integers(0, 4, n)
    model = LogisticRegression(C=np.inf, fit_intercept=fit_intercept, tol=1e-14)
    ours = model.fit(form(X), y, copies).summary()
    design = sm.add_constant(X) if fit_intercept else X
    theirs = sm.Logit(y.repeat(copies), design.repeat(copies, axis=0)).fit(disp=False)
    assert_allclose(ours.coef, theirs.params, rtol=1e-5)
    assert_allclose(ours.std_error, theirs.bse, rtol=1e-5)
    assert_allclose(ours.z, theirs.tvalues, rtol=1e-5)
    assert_allclose(ours.p_value, theirs.pvalues, rtol=1e-3)
    assert list(ours.names) == ["intercept"] * fit_intercept + [f"x{j}" for j in range(6)]


def test_prints_a_line_for_each_coefficient():
    X, y = noisy(d=2)
    table = pd.DataFrame(X, columns=["age", "two\nlines"])
    summary = LogisticRegression(penalty=None).fit(table, y).summary()
    header, *rows = (line.split() for line in str(summary).splitlines())
    assert header == ["coef", "std_error", "z", "p_value"]
    assert [row[0] for row in rows] == ["intercept", "age", r"'two\nlines'"]
    assert_allclose([float(row[1]) for row in rows], summary.coef, rtol=1e-3)


def test_refusals_say_why():
    X, y = noisy()
    model = LogisticRegression(C=np.inf)
    with pytest.raises(NotFittedError):
        model.summary()
    with pytest.raises(ValueError, match="penalty biases"):
        LogisticRegression().fit(X, y).set_params(C=np.inf).summary()
    with pytest.raises(ValueError, match="two classes"):
        model.fit(*noisy(k=3)).summary()
    with pytest.raises(ValueError, match=r"\['x1', 'x6'\] are constant or collinear"):
        model.fit(np.c_[X, 2 * X[:, 1]], y).summary()
    with pytest.warns(ConvergenceWarning):
        model.fit(X, X[:, 0] > 1)
    with pytest.raises(ValueError, match="separated"):
        model.summary()


@pytest.mark.published
def test_heart_disease_table_of_the_textbook(load_published):
    X, y = load_published("saheart")
    summary = LogisticRegression(C=np.inf).fit(X[:, [0, 1, 2, 4, 6, 7, 8]], y).summary()
    coef = [-4.130, 0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert_allclose(summary.coef, coef, atol=5e-4)
    std_error = [0.964, 0.006, 0.026, 0.057, 0.225, 0.029, 0.004, 0.010]
    assert_allclose(summary.std_error, std_error, atol=5e-4)
