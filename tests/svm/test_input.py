"""Every layout of good input gives one answer; bad input gives a named error."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastclf.svm import SVC, SVR
from tests.svm.reference import KERNELS, blobs, data_for, pair_values

both_machines = pytest.mark.parametrize("machine", [SVC, SVR])


def read_only(X):
    X = X.copy()
    for array in (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def csr_int64(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def csr_untidy(X):
    """Every entry, zeros too, stored as two halves in falling column order."""
    n, d = X.shape
    data, indices = np.tile(X[:, ::-1] / 2, 2), np.tile(np.arange(d)[::-1], 2 * n)
    return sparse.csr_array((data.ravel(), indices, np.arange(n + 1) * 2 * d), (n, d))


LAYOUTS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "big-endian": lambda X: X.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "CSR": sparse.csr_matrix,
    "CSR int64": csr_int64,
    "CSR read-only": lambda X: read_only(sparse.csr_array(X)),
    "CSR untidy": csr_untidy,
    "CSR untidy read-only": lambda X: read_only(csr_untidy(X)),
    "CSC": sparse.csc_array,
    "COO": sparse.coo_array,
}


@both_machines
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model_and_is_left_unchanged(machine, layout):
    model = machine(tol=1e-9)
    X, y = data_for(model, density=0.5)
    X, weights = np.round(4 * X), np.arange(len(y)) % 3 / 2
    expected = model.fit(X, y, weights).predict(X)
    objective = model.dual_objective_
    inputs = LAYOUTS[layout](X), read_only(y), read_only(weights)
    before = pickle.dumps(stored_arrays(inputs[0]))
    model.fit(*inputs)
    assert_allclose(model.dual_objective_, objective, rtol=1e-9)
    assert_allclose(model.predict(inputs[0]), expected, atol=1e-6)
    assert pickle.dumps(stored_arrays(inputs[0])) == before


def stored_arrays(X):
    if getattr(X, "format", None) in ("csr", "csc"):
        return X.data, X.indices, X.indptr
    return (X.data, X.coords) if sparse.issparse(X) else X


@both_machines
@pytest.mark.parametrize("kernel", KERNELS)
def test_dense_and_sparse_mix_between_fit_and_predict(machine, kernel):
    model = machine(tol=1e-9, **KERNELS[kernel])
    X, y = data_for(model, d=40, density=0.05)
    expected = pair_values(model.fit(X, y), X)
    assert_allclose(pair_values(model, sparse.csr_array(X)), expected, atol=1e-10)
    model.fit(sparse.csr_array(X), y)
    assert_allclose(model.dual_objective_, model.fit(X, y).dual_objective_, rtol=1e-9)
    model.fit(sparse.csr_array(X), y)
    assert_allclose(pair_values(model, X), pair_values(model, sparse.csr_array(X)), atol=1e-10)


def test_millions_of_empty_columns_change_nothing():
    X, y = blobs(n=400, d=30, density=0.3)
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array(
        (narrow.data, narrow.indices * 100_000, narrow.indptr), (400, 3_000_000)
    )
    model = SVC(gamma=0.1, tol=1e-8)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(wide, y).decision_function(wide), expected, atol=1e-6)


def test_a_sparse_matrix_without_entries():
    X = sparse.csr_array((5, 3))
    assert_array_equal(SVC().fit(X, [0, 1, 1, 1, 0]).predict(X), np.ones(5))


@both_machines
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_the_model_keeps_no_view_of_the_callers_arrays(machine, kernel):
    model = machine(kernel=kernel, C=1e-3)
    X, y = data_for(model)
    X = X @ X.T if kernel == "precomputed" else X
    queries, labels = copy.deepcopy((X, y))
    model.fit(X, y)
    assert_array_equal(X, queries)
    assert_array_equal(y, labels)
    X[:], y[:] = 0, 0
    assert_array_equal(
        pair_values(model, queries), pair_values(model.fit(queries, labels), queries)
    )


@both_machines
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_features_that_are_not_finite(machine, container, value, cause):
    X, y = blobs()
    fitted = machine().fit(container(X), y)
    X[-1, -1] = value
    with pytest.raises(ValueError, match=cause):
        machine().fit(container(X), y)
    with pytest.raises(ValueError, match=cause):
        fitted.predict(container(X))


@both_machines
@pytest.mark.parametrize(
    ("X", "y", "weights", "cause"),
    [
        (np.empty((0, 2)), [], None, r"0 sample|no rows"),
        (np.empty((2, 0)), [0, 1], None, "0 feature"),
        ([0, 1], [0, 1], None, "2D"),
        ([[0], [1]], [0, 1, 1], None, "inconsistent numbers"),
        ([[0], [1]], [0, np.nan], None, "NaN"),
        ([[0], [1]], [0, 1], [1, -1], "(?i)negative"),
        ([[0], [1]], [0, 1], [1, np.nan], "NaN"),
        ([[0], [1]], [0, 1], [1, np.inf], "infinity"),
        ([[0], [1]], [0, 1], [0, 0], "zero"),
        ([[0], [1]], [0, 1], [1, 1, 1], "sample_weight"),
    ],
)
def test_bad_training_data(machine, X, y, weights, cause):
    with pytest.raises(ValueError, match=cause):
        machine().fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(("y", "weights"), [([1, 1], None), ([0, 1], [0, 1])])
def test_one_class(y, weights):
    with pytest.raises(ValueError, match=r"(one|1) class"):
        SVC().fit([[0], [1]], y, sample_weight=weights)


@pytest.mark.parametrize(
    ("machine", "name", "value"),
    [
        *((machine, "C", C) for machine in (SVC, SVR) for C in (-1, 0, np.nan)),
        *((machine, "kernel", "gaussian") for machine in (SVC, SVR)),
        *((SVC, "gamma", gamma) for gamma in (-1, np.inf, "median")),
        *((SVC, "degree", degree) for degree in (-1, 2.5)),
        *((SVC, "class_weight", {0: weight}) for weight in (-1, np.nan)),
        (SVC, "class_weight", "even"),
        (SVC, "coef0", np.nan),
        (SVC, "tol", 0),
        (SVC, "cache_size", 0),
        (SVC, "max_iter", -2),
        (SVC, "max_time", -1),
        (SVC, "decision_function_shape", "both"),
        (SVR, "epsilon", -0.1),
    ],
)
def test_a_bad_parameter_is_named(machine, name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        machine(**{name: value}).fit(*blobs())


@both_machines
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_wrong_number_of_features(machine, container):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"4 features.*5 features"):
        machine().fit(container(X), y).predict(container(X[:, :4]))


@both_machines
def test_precomputed_kernel_of_the_wrong_shape(machine):
    X, y = blobs()
    with pytest.raises(ValueError, match="square"):
        machine(kernel="precomputed").fit(X, y)
    with pytest.raises(ValueError, match="120"):
        machine(kernel="precomputed").fit(X @ X.T, y).predict(X)


@both_machines
@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda A, B: np.ones((3, 3)), "shape"),
        (lambda A, B: A @ B.T * np.nan, r"NaN|finite"),
    ],
)
def test_a_callable_kernel_that_returns_nonsense(machine, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        machine(kernel=kernel).fit(*blobs())


@both_machines
@pytest.mark.parametrize(
    ("params", "unit"),
    [({"kernel": "linear"}, 1e200), ({"kernel": "poly", "degree": 400, "gamma": 9}, 1)],
)
def test_a_kernel_that_overflows(machine, params, unit):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflow|finite|too large"):
        machine(max_time=10, **params).fit(X * unit, y)


def test_a_query_that_overflows_gets_no_label():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflow|finite|too large"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e200)


def test_an_asymmetric_precomputed_kernel_is_refused(rng):
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel="precomputed", max_time=5).fit(rng.normal(size=(120, 120)), blobs()[1])


@pytest.mark.parametrize(("indices", "indptr"), [([0, 7], [0, 1, 2]), ([0, -1], [0, 1, 2])])
def test_column_indices_outside_the_matrix(indices, indptr):
    X = sparse.csr_array(([1.0, 2.0], indices, indptr), shape=(2, 3))
    with pytest.raises(ValueError, match=r"ind(ex|ices)"):
        SVC().fit(X, [0, 1])


@both_machines
def test_slack_checks_its_arguments(machine):
    X, y = blobs()
    with pytest.raises(NotFittedError):
        machine().slack(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        machine().fit(X, y).slack(X, y[:1])


def test_slack_names_an_unknown_label():
    X, y = blobs()
    with pytest.raises(ValueError, match="77"):
        SVC().fit(X, y).slack(X[:2], [0, 77])
