"""Small inputs whose answer can be worked out on paper, and published figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler

from fastclf.svm import SVC, SVR
from tests.svm.reference import blobs, column, dense


def test_two_points_have_the_textbook_solution():
    model = SVC(kernel="linear", C=10).fit(column(1, 3), [0, 1])
    assert_allclose(model.dual_coef_, [[-0.5, 0.5]])
    assert_allclose(model.coef_, [[1]])
    assert_allclose(model.intercept_, [-2])
    assert_allclose(model.margin_, [1])
    assert_allclose(model.dual_objective_, [-0.5])


def test_regression_takes_the_flattest_line_inside_the_tube():
    model = SVR(kernel="linear", C=100, epsilon=0.5, tol=1e-9)
    model.fit(column(0, 1, 2), [0, 2, 4])
    assert_allclose(model.coef_, [[1.5]])
    assert_allclose(model.intercept_, [0.5])
    assert_allclose(model.margin_, [1 / 1.5])
    assert_array_equal(model.support_, [0, 2])


def test_a_tube_that_holds_all_targets_needs_no_support_vector():
    model = SVR(epsilon=5).fit(column(0, 1, 2), [1, 2, 5])
    assert model.support_.size == 0
    assert_allclose(model.predict(column(-4, 9)), [3, 3])
    assert_array_equal(model.margin_, [np.inf])


@pytest.mark.parametrize("offset", [1e5, 1.7e9, -1e12])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_column_far_from_zero(kernel, offset):
    X = offset + column(0, 1, 4, 5)
    model = SVC(kernel=kernel).fit(X, [0, 0, 1, 1])
    assert_array_equal(model.predict(X), [0, 0, 1, 1])
    assert_array_equal(model.decision_function(X) > 0, [0, 0, 1, 1])


def test_support_indexes_the_callers_rows_despite_zero_weights():
    model = SVC(kernel="linear").fit(
        column(0, 1, 2, 5, 6, 7), [0, 0, 0, 1, 1, 1], sample_weight=[0, 0, 1, 1, 1, 1]
    )
    assert_array_equal(model.support_, [2, 3])
    assert_array_equal(model.support_vectors_, column(2, 5))


def test_a_class_without_weight_is_absent():
    X = column(0, 1, 5, 6, 10, 11)
    model = SVC().fit(X, list("aabbcc"), sample_weight=[0, 0, 1, 1, 1, 1])
    assert_array_equal(model.predict(X[2:]), list("bbcc"))
    assert_array_equal(model.classes_, ["b", "c"])


def test_quadratic_kernel_equals_its_feature_map():
    X, y = blobs(d=2)
    mapped = np.c_[X**2, np.sqrt(2) * X[:, 0] * X[:, 1]]
    poly = SVC(kernel="poly", degree=2, gamma=1, coef0=0, tol=1e-9).fit(X, y)
    linear = SVC(kernel="linear", tol=1e-9).fit(mapped, y)
    assert_allclose(poly.decision_function(X), linear.decision_function(mapped), atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_identical_rows_give_the_larger_class(kernel):
    model = SVC(kernel=kernel).fit(np.full((7, 2), 3.0), [0, 1, 1, 0, 1, 1, 1])
    assert model.converged_
    assert_array_equal(model.predict([[3, 3]]), [1])


@pytest.mark.published
def test_heart_scale(load_published):
    X, y = load_published("heart_scale")
    model = SVC(C=1, gamma=1 / 13).fit(X, y)
    assert_allclose(model.dual_objective_, [-100.8773], atol=5e-5)
    assert len(model.support_) == 132
    assert np.sum(np.abs(model.dual_coef_.toarray()) == 1) == 107
    assert np.sum(model.predict(X) == y) == 234


@pytest.mark.published
@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "right"),
    [
        ("svmguide1", False, 1, 0.25, 2677),
        ("svmguide1", True, 1, 0.25, 3846),
        ("svmguide1", True, 2, 2, 3875),
        ("satimage", True, 16, 1, 1826),
        ("shuttle", True, 2048, 8, 14489),
    ],
)
def test_published_accuracy(load_published, name, scaled, C, gamma, right):
    X, y, X_test, y_test = load_published(name)
    if scaled:
        scaler = MinMaxScaler((-1, 1))
        X, X_test = scaler.fit_transform(dense(X)), scaler.transform(dense(X_test))
    model = SVC(C=C, gamma=gamma).fit(X, y)
    assert abs(np.sum(model.predict(X_test) == y_test) - right) <= 3
