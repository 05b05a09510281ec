import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.covariance import OAS
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as Reference
from sklearn.exceptions import NotFittedError

from fastclf import io
from fastclf._core.threads.limits import limit_threads
from fastclf.discriminant_analysis import QuadraticDiscriminantAnalysis as Qda

SETTINGS = [
    {},
    {"reg_param": 0.2},
    {"reg_param": 1.0},
    {"solver": "eigen"},
    {"solver": "eigen", "shrinkage": 0.3},
    {"solver": "eigen", "shrinkage": "auto"},
    {"solver": "eigen", "covariance_estimator": OAS()},
]


def blobs(n, d, n_classes=3, seed=0):
    """Draw classes that differ in their means and in their covariances."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    X = rng.normal(size=(n, d)) * rng.uniform(0.5, 2, (n_classes, d))[y]
    return X + rng.normal(size=(n, 1)) + rng.normal(size=(n_classes, d))[y] / 2, y


def assert_same_answers(model, expected, X, rtol=1e-8):
    assert_array_equal(model.predict(X), expected.predict(X))
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        found = getattr(model, method)(X)
        assert_allclose(found, getattr(expected, method)(X), rtol, 100 * rtol, err_msg=method)


def densities(X, y, queries, covariance_of):
    """Return the decision values from SciPy's normal distribution."""
    classes = [X[y == k] for k in np.unique(y)]
    normals = [stats.multivariate_normal(c.mean(axis=0), covariance_of(c)) for c in classes]
    scores = np.column_stack([normal.logpdf(queries) for normal in normals])
    return scores + np.log(np.bincount(y) / len(y)) + X.shape[1] * np.log(2 * np.pi) / 2


def test_conventions(check_conventions):
    check_conventions(Qda(reg_param=0.01))


@pytest.mark.published
def test_vowel_has_the_published_errors(load_published):
    X, y, X_test, y_test = load_published("vowel")
    model = Qda().fit(X, y)
    assert ((model.predict(X) != y).sum(), (model.predict(X_test) != y_test).sum()) == (6, 244)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@given(st.integers(1, 40), st.integers(2, 5), st.booleans(), st.integers(0, 999))
def test_equals_scikit_learn(settings, d, n_classes, with_priors, seed):
    X, y = blobs(n_classes * (2 * d + 20) + seed % 7, d, n_classes, seed)
    priors = np.arange(1, n_classes + 1) / sum(range(n_classes + 1)) if with_priors else None
    options = {"priors": priors, "store_covariance": True, **settings}
    model, expected = Qda(**options).fit(X, y), Reference(**options).fit(X, y)
    assert_same_answers(model, expected, 1.5 * X)
    for name in ("means_", "priors_", "covariance_", "scalings_"):
        assert_allclose(getattr(model, name), getattr(expected, name), 1e-8, 1e-10, err_msg=name)
    for axes, variances, full in zip(
        model.rotations_, model.scalings_, expected.covariance_, strict=True
    ):
        assert_allclose(axes * variances @ axes.T, full, atol=1e-9)


@pytest.mark.parametrize(("n", "d", "n_classes"), [(6000, 150, 3), (2200, 1030, 2), (3000, 2, 300)])
def test_large_classes_many_features_and_many_classes(n, d, n_classes):
    X, y = blobs(n, d, n_classes)
    model, expected = (kind(solver="eigen", shrinkage=0.1).fit(X, y) for kind in (Qda, Reference))
    assert_same_answers(model, expected, X[:200] + 0.1)


@given(st.sampled_from([65, 128, 200, 523]), st.integers(1, 150), st.floats(0, 3))
def test_distances_that_are_given_up_change_no_label(d, n_queries, spread):
    X, y = blobs(2 * d + 80, d, 4)
    model = Qda(reg_param=0.3, priors=[0.5, 0, 0.25, 0.25]).fit(X, y)
    queries = spread * blobs(n_queries, d, 4, seed=n_queries)[0]
    assert_array_equal(model.predict(queries), model.decision_function(queries).argmax(axis=1))


def test_a_tie_goes_to_the_first_class():
    X = blobs(200, 130)[0]
    model = Qda().fit(np.vstack([X + 9, X, X]), np.repeat([0, 1, 2], len(X)))
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("shrinkage", [0.2, "auto"])
@pytest.mark.parametrize("d", [30, 120])
def test_more_features_than_rows_equals_scikit_learn(shrinkage, d):
    X, y = blobs(90, d)
    options = {"solver": "eigen", "shrinkage": shrinkage, "store_covariance": True}
    model, expected = (kind(**options).fit(X[:45], y[:45]) for kind in (Qda, Reference))
    assert_same_answers(model, expected, X)
    assert_allclose(model.covariance_, expected.covariance_, atol=1e-10)
    assert_allclose(model.scalings_, expected.scalings_, rtol=1e-8)


@pytest.mark.parametrize("d", [3, 30, 120])
def test_reg_param_follows_shrinkage_and_rescues_any_class(d):
    X, y = blobs(40, d)
    y[0] = 3

    def covariance_of(rows):
        plain = np.cov(rows.T, bias=True) if len(rows) > 1 else np.zeros((d, d))
        return 0.8 * (0.7 * plain + 0.3 * np.trace(plain) / d * np.eye(d)) + 0.2 * np.eye(d)

    found = Qda(shrinkage=0.3, reg_param=0.2).fit(X, y).decision_function(X + 1)
    assert_allclose(found, densities(X, y, X + 1, covariance_of), rtol=1e-9)


def test_wide_rows_take_no_square_matrix(tmp_path):
    X, y = blobs(12, 100_000)
    model = Qda(reg_param=0.1).fit(X, y)
    io.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2 * X.nbytes
    assert_array_equal(io.load(tmp_path / "model").decision_function(X), model.decision_function(X))
    assert_array_equal(model.predict(X), y)


def test_the_eigen_solver_leaves_out_reg_param_and_says_so():
    X, y = blobs(60, 4)
    with pytest.warns(UserWarning, match="no effect"):
        model = Qda(solver="eigen", reg_param=0.5).fit(X, y)
    assert_same_answers(model, Reference(solver="eigen", reg_param=0.5).fit(X, y), X)


@given(st.integers(0, 999))
def test_units_and_offsets_change_no_probability(seed):
    X, y = blobs(90, 5, seed=seed)
    X = np.round(X * 1024) / 1024  # So that adding the offset is exact.
    moved = (X + 2.0**30) * 10.0 ** np.random.default_rng(seed).integers(-30, 30, 5)
    found = Qda(tol=0).fit(moved, y).predict_proba(moved)
    assert_allclose(found, Qda().fit(X, y).predict_proba(X), atol=1e-4)


def test_unscaled_columns_equal_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    assert_same_answers(Qda(tol=0).fit(X, y), Reference(tol=0).fit(X, y), X, rtol=1e-7)


@pytest.mark.parametrize("reg_param", [0, 0.1])
@pytest.mark.parametrize("scale", [1e3, 1e5, 1e7, 1e9])
def test_a_direction_that_the_scatter_matrix_hides_is_measured_again(scale, reg_param):
    X, y = blobs(300, 4)
    X = np.column_stack([scale * X[:, :3], scale * (X[:, 0] - X[:, 1]) + X[:, 3]])
    model, expected = (kind(reg_param=reg_param).fit(X, y) for kind in (Qda, Reference))
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-4)


@given(st.integers(2, 12), st.sampled_from([0.99, 1.01]), st.sampled_from([0, 1e-3]))
def test_tol_bounds_the_least_variance(d, factor, reg_param):
    X, y = blobs(20 * d, d, seed=d)
    least = np.min(Reference(reg_param=reg_param).fit(X, y).scalings_)
    model = Qda(tol=factor * least, reg_param=reg_param)
    if factor < 1:
        assert model.fit(X, y).score(X, y) > 0.4
        return
    with pytest.raises(LinAlgError, match="not full rank"):
        model.fit(X, y)


@pytest.mark.parametrize("tol", [0, 1e-4])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, np.append(7, y[1:])), "class 7 .* only 1 sample"),
        (lambda X, y: (X, np.append([7] * 3, y[3:])), "class 7 .* 3 samples.* the 3 features"),
        (lambda X, y: (X.assign(b=np.where(y == 1, 0.1, X.b)), y), "class 1 .* 'b' is constant"),
        (lambda X, y: (X.assign(c=X.a - X.b), y), "class 0 .* collinear"),
        (lambda X, y: (X.assign(c=1e9 * X.a), y), "class 0 .* collinear"),
    ],
)
def test_a_singular_class_is_named_with_the_cause(spoil, message, tol):
    X, y = blobs(60, 3)
    model = Qda(tol=tol).fit(X, y)
    X, y = spoil(pd.DataFrame(X, columns=list("abc")), y)
    with pytest.raises(LinAlgError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert np.isfinite(model.set_params(reg_param=0.1).fit(X, y).predict_log_proba(X)).all()


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (Qda(), 1e-3, "variance of only"),
        (Qda(), 1e200, "overflows"),
        (Qda(priors=[0.5, 0.5]), 1, "3 classes"),
        (Qda(shrinkage=0.1, covariance_estimator=OAS()), 1, "only one"),
    ],
)
def test_other_refusals(model, scale, message):
    X, y = blobs(60, 3)
    with pytest.raises(ValueError, match=message):
        model.fit(X * scale, y)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("d", [3, 80, 200])
def test_a_distance_that_overflows_is_an_error(method, d):
    X, y = blobs(60, d)
    with pytest.raises(ValueError, match=r"Row 1 .* overflows"):
        getattr(Qda(reg_param=0.01).fit(X, y), method)(X[:2] * [[1], [1e307]])


def test_threads_change_no_bit():
    X, y = blobs(9000, 140)
    with limit_threads(1):
        alone = Qda().fit(X, y).decision_function(X[:500])
    assert_array_equal(Qda().fit(X, y).decision_function(X[:500]), alone)


@pytest.mark.parametrize(
    ("shape", "params"),
    [
        *(((200, 9), params) for params in SETTINGS),
        ((30, 120), {"reg_param": 0.1}),
        ((30, 120), {"shrinkage": "auto"}),
        ((3000, 200), {}),
    ],
    ids=str,
)
def test_float32_rows_give_the_model_of_their_values(shape, params):
    X, y = blobs(*shape)
    X = (X + 1e4).astype(np.float32)
    found, expected = (Qda(**params).fit(rows, y) for rows in (X, X.astype(float)))
    assert_array_equal(found.decision_function(X), expected.decision_function(X))
