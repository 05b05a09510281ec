import tracemalloc
import warnings

import numpy as np
import pytest
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.threads.limits import limit_threads, thread_count
from fastclf.linear_model import LogisticRegression
from tests.linear_model.reference import noisy, objective, violation

pytestmark = pytest.mark.filterwarnings("error")
FORMATS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
#: Rows, features and classes. Between them they take every method.
SHAPES = {
    "binary": (200, 6, 2),
    "multinomial": (200, 17, 4),
    "more classes than lanes": (400, 3, 19),
    "sampled binary": (9000, 8, 2),
    "sampled multinomial": (9000, 20, 6),
    "wide binary": (60, 900, 2),
    "wide multinomial": (300, 150, 8),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_conventions(check_conventions, l1_ratio):
    check_conventions(LogisticRegression(l1_ratio=l1_ratio))


@FORMATS
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_reaches_the_minimum(shape, fit_intercept, l1_ratio, form, rng):
    X, y = noisy(*SHAPES[shape], density=0.5)
    weights = rng.integers(0, 4, len(y)) + (np.arange(len(y)) <= y.max())
    model = LogisticRegression(C=0.5, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-12)
    assert model.fit(form(X), y, weights).converged_
    assert violation(model, X, y, weights) < 1e-7


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_default_tolerance_bounds_the_objective(shape, l1_ratio):
    X, y = noisy(*SHAPES[shape])
    rough, exact = (LogisticRegression(l1_ratio=l1_ratio, tol=t).fit(X, y) for t in (1e-4, 1e-10))
    assert objective(rough, X, y) == pytest.approx(objective(exact, X, y), rel=1e-5)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": np.inf},
        {"class_weight": "balanced"},
        {"l1_ratio": 0.7, "C": 0.1, "solver": "saga"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Setting penalty=None")
def test_equals_scikit_learn(params, k):
    X, y = noisy(k=k)
    params = {"tol": 1e-10, "max_iter": 10_000, "solver": "newton-cg", "random_state": 0} | params
    ours = LogisticRegression(**params).fit(X, y)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # From 1.10, about C.
        theirs = sklearn.linear_model.LogisticRegression(**params).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    for method in ("decision_function", "predict_proba", "predict_log_proba", "predict"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_iris])
def test_converges_on_unscaled_data(load, C, l1_ratio):
    X, y = load(return_X_y=True)
    model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
    assert violation(model, X, y) < 1e-5


@FORMATS
def test_timestamps(form):
    X = form(1.7e9 + np.array([[0.0], [1000], [4000], [5000]]))
    assert_array_equal(LogisticRegression().fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


@FORMATS
@given(seed=st.integers(0, 1000), k=st.integers(2, 3))
def test_units_and_origin_do_not_change_an_unpenalised_fit(form, seed, k):
    X, y = noisy(d=3, k=k, seed=seed)
    rng = np.random.default_rng(seed)
    moved = form((X + 10.0 ** rng.integers(0, 8, 3)) * 10.0 ** rng.integers(-60, 60, 3))
    model = LogisticRegression(C=np.inf, tol=1e-8)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=1e-6)


def test_a_far_outlier_does_not_end_the_fit_early():
    X, y = noisy(d=1)
    model = LogisticRegression()
    expected = model.fit(X, y).coef_
    model.fit(np.r_[X, 1e9 * np.sign(expected)], np.r_[y, 1])
    assert_allclose(model.coef_, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1], [2], [4], [5]], [0, 0, 1, 1]),
        ([[1], [2], [3], [3], [4], [5]], [0, 0, 0, 1, 1, 1]),
        load_iris(return_X_y=True),
    ],
    ids=["wholly", "but for a tie", "one class of three"],
)
def test_separated_classes_have_no_estimate(X, y):
    with pytest.warns(ConvergenceWarning, match="separated.*no finite estimate exists"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert not model.converged_
    assert model.score(X, y) > 0.8


def test_a_huge_C_on_separated_classes_has_a_minimum():
    model = LogisticRegression(C=1e12).fit([[-1], [1]], [0, 1])
    w = model.coef_.item()
    assert w == pytest.approx(2e12 / (1 + np.exp(w)), rel=1e-5)


def test_collinear_features_without_a_penalty():
    X, y = noisy()
    wider = np.c_[X, X[:, 0], np.ones(len(X)), np.zeros(len(X))]
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(wider, y)
    assert_allclose(model.predict_proba(wider), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2", "l1_ratio": None}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"penalty": None}, {"C": np.inf}),
        ({"solver": "liblinear", "dual": True, "intercept_scaling": 9}, {}),
    ],
)
def test_other_spellings(old, new):
    X, y = noisy()
    assert_array_equal(*(LogisticRegression(**params).fit(X, y).coef_ for params in (old, new)))


@pytest.mark.parametrize("k", [2, 3])
def test_warm_start(k):
    X, y = noisy(k=k)
    X += 1000
    model = LogisticRegression(warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_ == 1
    cold = LogisticRegression(C=2).fit(X, y)
    assert model.set_params(C=2).fit(X, y).n_iter_ < cold.n_iter_
    assert_allclose(model.predict_proba(X), cold.predict_proba(X), atol=1e-5)
    assert model.fit(X[:, :2], y).coef_.shape[1] == 2


def test_a_row_or_class_of_weight_zero_is_absent():
    X, y = noisy(k=3)
    X[y == 1] = 1e300
    model = LogisticRegression().fit(X, y, y != 1)
    assert_array_equal(model.classes_, [0, 2])
    assert_allclose(model.coef_, LogisticRegression().fit(X[y != 1], y[y != 1]).coef_)


@pytest.mark.skipif(thread_count() < 2, reason="needs two threads")
@FORMATS
@pytest.mark.parametrize("shape", ["sampled binary", "sampled multinomial", "wide multinomial"])
def test_threads_do_not_change_a_bit(shape, form):
    X, y = noisy(*SHAPES[shape])
    with limit_threads(1):
        serial = LogisticRegression().fit(form(X), y)
    assert_array_equal(LogisticRegression().fit(form(X), y).coef_, serial.coef_)


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = LogisticRegression(max_iter=2).fit(*noisy())
    assert (model.converged_, model.n_iter_) == (False, 2)


def test_bad_input():
    X, y = noisy()
    with pytest.raises(ValueError, match="needs an l1_ratio"):
        LogisticRegression("elasticnet", l1_ratio=None).fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        LogisticRegression().fit(X * 1e200, y)
    with pytest.raises(ValueError, match="1 class"):
        LogisticRegression().fit(X, 0 * y)


def test_verbose_shows_a_bar(capsys):
    LogisticRegression(verbose=True).fit(*noisy())
    assert "100%" in capsys.readouterr().err


@pytest.mark.published
def test_vowel_errors_of_the_textbook(load_published):
    X, y, X_test, y_test = load_published("vowel")
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert ((model.predict(X) != y).sum(), (model.predict(X_test) != y_test).sum()) == (118, 237)


def test_empty_columns_change_no_unpenalised_fit():
    X, y = noisy(200, 4, 3)
    wide = sparse.hstack([sparse.csr_array((200, 30_000)), X], format="csr")
    narrow, model = (LogisticRegression(C=np.inf).fit(rows, y) for rows in (X, wide))
    assert not model.coef_[:, :-4].any()
    assert_allclose(model.coef_[:, -4:], narrow.coef_, atol=1e-6)


def test_an_l1_softmax_on_which_the_descent_crawls_reaches_the_minimum(rng):
    y = rng.integers(5, size=2000)
    X = 1 + np.floor(np.exp(1 + (y[:, None] + rng.normal(0, [0.2, 0.1], (2000, 2))) / 1.5))
    model = LogisticRegression(l1_ratio=1).fit(X, y)
    slopes = (model.predict_proba(X) - np.eye(5)[y]).T @ X
    assert abs(slopes).max() < 1.01
    assert_allclose(slopes[model.coef_ != 0], -np.sign(model.coef_[model.coef_ != 0]), atol=0.01)


def test_wide_unscaled_rows_with_a_large_C_reach_the_minimum_from_a_warm_start(rng):
    X, y = rng.normal(2, 1, (60, 3000)) * 10 ** rng.uniform(-2, 3, 3000), np.arange(60) % 3
    model = LogisticRegression(C=100, tol=1e-10, warm_start=True).fit(X, y)
    model.set_params(C=1000).fit(X, y)
    pulls = 1000 * (np.eye(3)[y] - model.predict_proba(X)).T @ (X - X.mean(axis=0))
    assert_allclose(model.coef_, pulls, atol=1e-3 * abs(pulls).max())


def test_an_l1_softmax_holds_few_arrays_of_rows_by_classes(rng):
    X, y = rng.normal(size=(3000, 3)), np.arange(3000) % 60
    model = LogisticRegression(l1_ratio=1, C=0.1).fit(X[:600], y[:600])
    tracemalloc.start()
    peak = model.fit(X, y) and tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 3000 * 60 * 8
