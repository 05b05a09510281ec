import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from sklearn import decomposition as reference
from sklearn.datasets import load_iris

from fastclf import io
from fastclf.decomposition import PCA, _pca

FITTED = ["mean_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]
FITTED += ["components_", "noise_variance_", "n_components_", "n_samples_"]


def table(n, d, density=1.0):
    rng = np.random.default_rng([n, d])
    return rng.normal(1, 1, (n, d)) * np.geomspace(10, 1, d) * (rng.random((n, d)) < density)


def assert_same_model(ours, theirs):
    for name in FITTED:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)


@pytest.mark.parametrize("whiten", [False, True])
def test_conventions(check_conventions, whiten):
    check_conventions(PCA(whiten=whiten))


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [2, 15, 0.8])
@pytest.mark.parametrize("shape", [(200, 20), (30, 90), (450, 410), (410, 450)])
def test_equals_a_full_svd(shape, n_components, whiten):
    X = table(*shape)
    ours = PCA(n_components, whiten=whiten)
    theirs = reference.PCA(n_components, whiten=whiten, svd_solver="full")
    scores = theirs.fit_transform(X)
    assert_allclose(ours.fit_transform(X), scores, atol=1e-7)
    assert_same_model(ours, theirs)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)


@pytest.fixture
def by_blocks(monkeypatch):
    """Find the axes by passes over the rows, as for much larger tables."""
    monkeypatch.setattr(_pca, "suits_blocks", lambda *_: True)


@pytest.mark.usefixtures("by_blocks")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(300, 130), (150, 150), (70, 400)])
def test_passes_over_the_rows_equal_a_full_svd(shape, dtype):
    X = (table(*shape) + 1e3).astype(dtype)
    theirs = reference.PCA(9, svd_solver="full").fit(X.astype(float))
    assert_allclose(PCA(9).fit_transform(X), theirs.transform(X.astype(float)), atol=1e-7)
    assert_same_model(PCA(9).fit(X), theirs)


@pytest.mark.usefixtures("by_blocks")
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("noise", [0, 1e-9])
def test_passes_over_the_rows_resolve_small_variances(rng, noise, scale):
    X = table(90, 3) @ table(3, 80) + noise * table(90, 80)
    expected = linalg.svdvals(X - X.mean(axis=0))[:6] * ([1] * 3 + [noise > 0] * 3)
    assert_allclose(PCA(6).fit(X * scale).singular_values_ / scale, expected, rtol=1e-4)


@pytest.mark.usefixtures("by_blocks")
@pytest.mark.parametrize("shape", [(900, 40), (40, 40), (30, 70)])
def test_partial_fit_goes_on_from_passes_over_the_rows(shape, tmp_path):
    X = table(*shape)
    first, more = X.copy(), table(7, shape[1])
    model = PCA(3).fit(first)
    first[:] = 0
    io.save(model, tmp_path / "model")
    stored = pickle.dumps(model)
    assert len(stored) < 25_000
    expected = reference.PCA(3, svd_solver="full").fit(np.vstack([X, more]))
    for each in (io.load(tmp_path / "model"), pickle.loads(stored), model):
        assert_same_model(each.partial_fit(more[:3]).partial_fit(more[3:]), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_components", [3, 14])
def test_the_commonest_levels_of_a_one_hot_column_may_tie(rng, form, n_components):
    sizes = np.r_[[12] * 6, rng.integers(1, 11, 500), [0] * 10]
    X = np.eye(len(sizes))[np.repeat(np.arange(len(sizes)), sizes)]
    expected = np.linalg.eigvalsh(np.cov(X.T))[::-1][:n_components]
    assert_allclose(PCA(n_components).fit(form(X)).explained_variance_, expected, rtol=1e-11)


def test_a_few_axes_of_a_large_table_need_no_square_matrix():
    X = table(1500, 1500) / np.arange(1, 1501)
    PCA(2).fit(X)
    tracemalloc.start()
    model = PCA(2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * X.nbytes
    assert_same_model(model, reference.PCA(2, svd_solver="arpack").fit(X))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(5, 3), (40, 3), (20, 300), (1100, 1100)])
def test_values_that_are_not_finite_are_refused(shape, dtype, value):
    X = table(*shape).astype(dtype)
    X[:, 1] = 0  # No axis gives this column any weight.
    models = PCA(0).fit(X[:20]), PCA(1).fit(X[:20])
    X[-2, 1] = value
    for call in (*(model.transform for model in models), PCA(1).fit):
        with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
            call(X)


@pytest.mark.parametrize("n_components", [3, 40, 0.5])
@pytest.mark.parametrize("shape", [(300, 50), (60, 200), (600, 520), (420, 700)])
def test_sparse_equals_dense(shape, n_components):
    X = table(*shape, density=0.05)
    ours = PCA(n_components).fit(sparse.csr_array(X))
    theirs = reference.PCA(n_components, svd_solver="full").fit(X)
    assert_same_model(ours, theirs)
    assert_allclose(ours.transform(sparse.csc_matrix(X)), theirs.transform(X), atol=1e-7)


@pytest.mark.parametrize("stored", [20, 300])
def test_mostly_empty_columns_change_nothing(stored):
    X = sparse.random_array((30, 3000), density=stored / 90_000, format="csr", rng=0)
    assert_same_model(PCA(5).fit(X), reference.PCA(5, svd_solver="full").fit(X.toarray()))
    axes = PCA(30).fit(X).components_
    assert_allclose(axes @ axes.T, np.eye(30), atol=1e-9)


def test_sparse_rows_that_are_fairly_full_equal_dense():
    X = table(3000, 20, density=0.3)
    assert_same_model(PCA(5).fit(sparse.csr_array(X)), reference.PCA(5).fit(X))


def test_lanczos_finds_repeated_and_zero_eigenvalues():
    X = np.eye(600)[np.arange(1200) % 6]
    for rows in (X, sparse.csr_array(X)):
        model = PCA(8).fit(rows)
        assert_allclose(model.singular_values_**2, [200] * 5 + [0] * 3, atol=1e-9)
        assert_allclose(model.components_ @ model.components_.T, np.eye(8), atol=1e-9)
        assert_array_equal(PCA(8).fit(rows).components_, model.components_)


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array((3000, 20_000), density=0.001, format="csr", rng=0)
    tracemalloc.start()
    PCA(3).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.03 * 8 * 3000 * 20_000


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 12))
def test_all_components_are_orthonormal_and_rebuild_data_of_any_rank(n, d, rank):
    rng = np.random.default_rng([n, d, rank])
    X = rng.integers(-2, 3, (n, rank)) @ rng.integers(-2, 3, (rank, d))
    model = PCA().fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(n, d)), atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)
    assert np.isfinite(PCA(whiten=True).fit_transform(X)).all()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(100, 8), (30, 70)])
def test_partial_fit_equals_fit(shape, convert):
    X, model = table(*shape, density=0.5), PCA(4)
    for rows in np.split(X, [1, 3, 20]):
        model.partial_fit(convert(rows))
    assert_same_model(model, PCA(4).fit(X))
    assert_same_model(PCA(4).fit(X[:9]).partial_fit(X[9:]), model)


def test_float32_data_far_from_zero_keeps_its_variances():
    X = (load_iris().data + 10_000).astype(np.float32)
    expected = linalg.eigh(np.cov(X.astype(np.float64).T), eigvals_only=True)[::-1]
    assert_allclose(PCA().fit(X).explained_variance_, expected, rtol=1e-9)


@pytest.mark.parametrize("shape", [(200, 6), (7, 12)])
def test_a_huge_column_does_not_drown_the_others(shape):
    X = table(*shape)
    X[:, 0] *= 1e9
    expected = linalg.svdvals(X - X.mean(axis=0))[:5]
    assert_allclose(PCA(5).fit(np.roll(X, 3, axis=1)).singular_values_, expected, rtol=1e-6)


@pytest.mark.parametrize("n_components", [0, 2, 4])
def test_probabilistic_model(n_components):
    X = load_iris().data
    ours, theirs = PCA(n_components).fit(X), reference.PCA(n_components).fit(X)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-9)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-8)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-8)
    assert_allclose(PCA(n_components, whiten=True).fit(X).score(X), theirs.score(X))


def test_set_output_names_the_columns():
    X = pd.DataFrame(table(10, 3), columns=list("abc"), index=range(5, 15))
    scores = PCA(2).set_output(transform="pandas").fit_transform(X)
    assert list(scores.columns) == ["pca0", "pca1"]
    assert_array_equal(scores.index, X.index)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PCA(4).fit(table(10, 3)), "n_components=4 must be between 0 and"),
        (lambda: PCA(4).partial_fit(table(10, 3)), "n_features=3"),
        (lambda: PCA("mle").fit(table(10, 3)), "'n_components' parameter.*mle"),
        (lambda: PCA().fit(table(10, 3) * 1e200), "overflows"),
        (lambda: PCA(1).fit(sparse.csr_array(table(10, 600) * 1e200)), "overflows"),
        (lambda: PCA(2).fit(table(10, 3)).inverse_transform(table(2, 3)), "PCA kept 2"),
        (lambda: PCA().fit(table(3, 9)).get_precision(), "singular"),
        (lambda: PCA(1).fit(sparse.eye(3, 600)).partial_fit(sparse.eye(3, 600)), "every chunk"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
