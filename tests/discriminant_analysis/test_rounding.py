"""Discriminants on badly scaled columns, against extended precision and against refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn import model_selection as reference
from sklearn.datasets import load_breast_cancer

from fastclf import io
from fastclf.discriminant_analysis import KernelDiscriminantAnalysis as Kda
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from fastclf.model_selection import cross_val_predict
from tests.extended import KINDS, mixed_scales, needs_extended, ridge_lda, seeds

pytestmark = pytest.mark.filterwarnings("error")


def tables(kinds=KINDS, shapes=((40, 4), (40, 9), (12, 20))):
    def build(seed, kind, shape):
        return mixed_scales(np.random.default_rng(seed), *shape, kind, n_classes=3)

    return st.builds(build, seeds, st.sampled_from(kinds), st.sampled_from(shapes))


@needs_extended
@given(tables(["plain", "offset", "correlated", "skewed"], [(60, 4), (60, 9)]))
def test_lda_is_exact_above_its_floor(table):
    X, y = table
    assert_allclose(Lda(tol=0).fit(X, y).predict_proba(X), ridge_lda(X, y, 0), atol=1e-5)


@given(tables())
def test_chunks_equal_one_fit(table):
    (X, y), model = table, Lda()
    for rows in np.array_split(np.arange(len(y)), 4):
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(model.predict_proba(X), Lda().fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("model", [Lda(), Lda(shrinkage=0.01), Kda(kernel="linear")], ids=repr)
@given(table=tables(shapes=[(15, 3), (15, 6)]))
def test_leave_one_out_equals_the_refits(model, table):
    options = {"cv": reference.LeaveOneOut(), "method": "predict_proba"}
    expected = reference.cross_val_predict(model, *table, **options)
    assert_allclose(cross_val_predict(model, *table, **options), expected, atol=1e-5)


@needs_extended
@pytest.mark.parametrize("n_landmarks", [None, 30])
@given(table=tables(), form=st.sampled_from([np.asarray, sparse.csr_array]))
def test_the_linear_kernel_keeps_the_small_columns(n_landmarks, table, form):
    X, y = table
    model = Kda(kernel="linear", n_landmarks=n_landmarks, random_state=0).fit(form(X), y)
    assert_allclose(model.predict_proba(form(X)), ridge_lda(X, y, model.ridge), atol=1e-5)


def test_a_model_on_coordinates_has_dual_coefficients_and_can_be_saved(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    model = Kda(kernel="linear").fit(X, y)
    by_kernel = (X - X.mean(axis=0)) @ ((X - X.mean(axis=0)).T @ model.dual_coef_)
    assert_allclose(model.transform(X), by_kernel, atol=1e-3)
    io.save(model, tmp_path / "model")
    assert_array_equal(io.load(tmp_path / "model").transform(X), model.transform(X))
    refitted = model.set_params(kernel="rbf").fit(X, y)
    assert_array_equal(refitted.transform(X), Kda().fit(X, y).transform(X))


def test_rounding_that_drowns_the_ridge_gives_a_warning(rng):
    X, y = rng.normal(size=(60, 3)) * [1e6, 1, 1], np.arange(60) % 2
    with pytest.warns(LinAlgWarning, match="Scale the features"):
        Kda(kernel="precomputed").fit(X @ X.T, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("n_landmarks", [None, 100])
def test_an_ordinary_unscaled_table_gives_no_warning(kernel, n_landmarks):
    X, y = load_breast_cancer(return_X_y=True)
    assert Kda(kernel=kernel, n_landmarks=n_landmarks, random_state=0).fit(X, y).score(X, y) > 0.8
