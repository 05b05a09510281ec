"""The solution is the optimum: by two other solvers, and by the KKT conditions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastclf.svm import SVC, SVR
from tests.svm.reference import (
    KERNELS,
    assert_optimal,
    blobs,
    data_for,
    duals,
    gram,
    libsvm,
    pair_values,
    solutions,
    wave,
)

pytestmark = pytest.mark.filterwarnings("error")
# Problems under about 1,000 rows are solved in float64 throughout.
FLOAT32_ROWS = 1300

both_machines = pytest.mark.parametrize("machine", [SVC, SVR])
both_formats = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])

machines = st.sampled_from([SVC, SVR])
containers = st.sampled_from([np.asarray, sparse.csr_array])
kernels = st.sampled_from(list(KERNELS.values()))
seeds = st.integers(0, 2**32 - 1)


@both_machines
@both_formats
@pytest.mark.parametrize("kernel", KERNELS)
def test_agrees_with_libsvm(machine, container, kernel):
    model = machine(C=2, tol=1e-7, **KERNELS[kernel])
    X, y = data_for(model, n=300, d=12, density=0.6)
    queries = container(data_for(model, d=12, seed=1, density=0.6)[0])
    model.fit(container(X), y)
    twin = libsvm(model).fit(container(X), y)
    objectives = [
        dual.objective(c[dual.rows])
        for dual, c in zip(duals(model, X, y), solutions(twin, len(y))[0], strict=True)
    ]
    assert_allclose(model.dual_objective_, objectives, rtol=1e-7)
    # LIBSVM keeps its kernel in float32, which limits its own accuracy.
    assert_allclose(pair_values(model, queries), pair_values(twin, queries), atol=1e-4)


@both_machines
@pytest.mark.parametrize("kernel", KERNELS)
def test_agrees_with_an_interior_point_solver(machine, kernel, rng):
    model = machine(C=0.7, tol=1e-9, **KERNELS[kernel])
    # With more features than rows even the sigmoid kernel gives a convex problem here.
    X, y = data_for(model, n=50, d=90)
    X, weights = X / 2, rng.uniform(0.2, 3, len(y))
    model.fit(X, y, sample_weight=weights)
    queries = rng.normal(size=(20, 90)) / 2
    for pair, dual in enumerate(duals(model, X, y, weights)):
        c, b = dual.solve()
        assert_allclose(model.dual_objective_[pair], dual.objective(c), rtol=1e-8)
        assert_allclose(model.margin_[pair], (c @ dual.K @ c) ** -0.5, rtol=1e-6)
        expected = gram(model, queries, X[dual.rows]) @ c + b
        assert_allclose(pair_values(model, queries)[:, pair], expected, atol=1e-5)


@both_machines
@pytest.mark.parametrize("form", ["precomputed", "callable"])
def test_a_kernel_supplied_by_the_caller(machine, form):
    builtin = machine(tol=1e-9, **KERNELS["poly"])
    X, y = data_for(builtin, n=700)
    queries = data_for(builtin, n=31, seed=1)[0]
    expected = pair_values(builtin.fit(X, y), queries)
    if form == "callable":
        model = machine(kernel=lambda A, B: gram(builtin, A, B), tol=1e-9)
    else:
        model = machine(kernel="precomputed", tol=1e-9)
        X, queries = gram(builtin, X, X), gram(builtin, queries, X)
    assert_allclose(pair_values(model.fit(X, y), queries), expected, atol=1e-6)
    assert_allclose(model.dual_objective_, builtin.dual_objective_, rtol=1e-9)
    twin = libsvm(model).fit(X, y)
    assert_allclose(pair_values(model, queries), pair_values(twin, queries), atol=1e-3)


@settings(max_examples=120)
@given(
    machine=machines,
    container=containers,
    kernel=kernels,
    n=st.integers(5, 90),
    d=st.integers(1, 20),
    k=st.integers(2, 5),
    C=st.sampled_from([1e-3, 0.1, 1, 30]),
    tol=st.sampled_from([1e-2, 1e-3, 1e-6]),
    weighted=st.booleans(),
    ties=st.booleans(),
    seed=seeds,
)
def test_kkt_on_small_problems(machine, container, kernel, n, d, k, C, tol, weighted, ties, seed):
    model = machine(C=C, tol=tol, **kernel)
    X, y = data_for(model, n, d, k, seed, density=0.7)
    X = X.round() if ties else X
    weights = np.random.default_rng(seed).lognormal(size=n) if weighted else None
    assert_optimal(model.fit(container(X), y, weights), container(X), y, weights)


@given(
    machine=machines,
    container=containers,
    kernel=kernels,
    n=st.integers(600, 2000),
    d=st.integers(2, 20),
    k=st.integers(2, 4),
    C=st.sampled_from([0.05, 1, 5]),
    shrinking=st.booleans(),
    seed=seeds,
)
def test_kkt_over_many_working_sets(machine, container, kernel, n, d, k, C, shrinking, seed):
    model = machine(C=C, shrinking=shrinking, **kernel)
    X, y = data_for(model, n, d, k, seed, density=0.7)
    weights = np.random.default_rng(seed).choice([0, 0.5, 1, 1, 2], n)
    assert_optimal(model.fit(container(X), y, weights), container(X), y, weights)


@both_machines
@pytest.mark.parametrize(("container", "density"), [(np.asarray, 1), (sparse.csr_array, 0.2)])
@pytest.mark.parametrize("cache_size", [1e-6, 0.3, 200])
def test_kkt_whatever_fits_in_the_cache(machine, container, density, cache_size):
    model = machine(C=5, gamma=0.004 / density, cache_size=cache_size)
    X, y = data_for(model, n=1100, d=230, density=density)
    assert_optimal(model.fit(container(X), y), container(X), y)


@pytest.mark.parametrize(("n", "tol"), [(150, 1e-3), (600, 1e-11)], ids=["whole", "cached"])
def test_kkt_with_long_sparse_rows_in_float64(n, tol):
    model = SVC(C=5, gamma=0.005, tol=tol)
    X, y = data_for(model, n=n, d=1200, k=2, density=0.2)
    assert_optimal(model.fit(X := sparse.csr_array(X), y), X, y)


def test_folds_share_a_cache_of_a_precomputed_kernel():
    builtin = SVC(gamma=0.3, tol=1e-7, probability=True, random_state=0)
    X, y = data_for(builtin, n=1600, k=2)
    K = gram(builtin, X, X)
    model = SVC(**builtin.get_params() | {"kernel": "precomputed"}).fit(K, y)
    assert_allclose(model.predict_proba(K), builtin.fit(X, y).predict_proba(X), atol=1e-4)


@both_machines
@pytest.mark.parametrize(("C", "n"), [(1e3, FLOAT32_ROWS), (1e6, 60)])
def test_kkt_with_large_C(machine, C, n):
    model = machine(C=C, gamma=1.0)
    X, y = data_for(model, n=n, d=3, k=2)
    assert_optimal(model.fit(X, y), X, y)


@both_machines
def test_kkt_at_a_tolerance_below_float32(machine):
    model = machine(gamma=0.3, tol=1e-11)
    X, y = data_for(model, n=FLOAT32_ROWS, k=2)
    assert_optimal(model.fit(X, y), X, y)


def far_from_zero(X):
    return X + 1.7e9


def one_outlier(X):
    return np.vstack([X[:-1], X[-1] + 1e9])


def two_distant_groups(X):
    return X + 1e4 * (np.arange(len(X)) % 2)[:, None]


def two_very_distant_groups(X):
    return X + 1e9 * (np.arange(len(X)) % 2)[:, None]


@both_machines
@both_formats
@pytest.mark.parametrize(
    "distort", [far_from_zero, one_outlier, two_distant_groups, two_very_distant_groups]
)
def test_kkt_on_rows_that_float32_cannot_tell_apart(machine, container, distort):
    model = machine(C=3, gamma=0.5)
    X, y = data_for(model, n=FLOAT32_ROWS, d=3, k=2)
    X = container(distort(X))
    assert_optimal(model.fit(X, y), X, y)


@both_machines
@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid"])
@pytest.mark.parametrize("scale", [30, 1e3])
def test_kkt_when_a_few_rows_dwarf_the_rest(machine, kernel, scale):
    model = machine(C=0.1, **KERNELS[kernel] | {"degree": 2})
    X, y = data_for(model, n=FLOAT32_ROWS, k=2)
    X[7::400] *= scale
    assert_optimal(model.fit(X, y), X, y)


@both_machines
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_beyond_the_range_of_float32(machine, unit):
    model = machine(gamma=0.5 / unit**2)
    X, y = data_for(model, n=FLOAT32_ROWS, k=2)
    assert_optimal(model.fit(X * unit, y), X * unit, y)


@both_machines
def test_polynomial_values_beyond_the_range_of_float32(machine):
    model = machine(kernel="poly", degree=4, gamma=1e10, C=1e-44)
    X, y = data_for(model, n=FLOAT32_ROWS, k=2)
    assert_optimal(model.fit(X, y), X, y)


@both_machines
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_moving_the_origin_changes_nothing(machine, kernel):
    model = machine(kernel=kernel, gamma=0.3, tol=1e-8)
    X, y = data_for(model)
    X = (X + 1e6) - 1e6
    expected = pair_values(model.fit(X, y), X)
    assert_allclose(pair_values(model.fit(X + 1e6, y), X + 1e6), expected, atol=1e-5)


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_regression_targets_far_from_zero(epsilon):
    X, y = wave(n=FLOAT32_ROWS)
    model = SVR(gamma=0.2, epsilon=epsilon).fit(X, y + 1e7)
    assert_optimal(model, X, y + 1e7)


@both_machines
def test_kkt_with_a_strongly_indefinite_kernel(machine):
    model = machine(kernel="sigmoid", gamma=1.0, coef0=1.0)
    X, y = data_for(model, n=FLOAT32_ROWS, k=2)
    assert_optimal(model.fit(X, y), X, y)


def test_kkt_with_many_classes_and_a_class_of_one_row():
    X, y = blobs(n=900, k=12, distance=5)
    y[17] = 12
    assert_optimal(SVC(gamma=0.2).fit(X, y), X, y)


def test_kkt_with_a_rare_class():
    X, _ = blobs(n=1500)
    y = np.arange(1500) % 500 == 7
    assert_optimal(SVC(gamma=0.2, C=10).fit(X, y), X, y)


@pytest.mark.parametrize("params", [{"degree": 0}, {"degree": 1}, {"gamma": 0.0}])
def test_degenerate_polynomials(params):
    X, y = blobs()
    assert_optimal(SVC(**KERNELS["poly"] | params).fit(X, y), X, y)


def test_same_bits_on_any_number_of_threads(run_python):
    script = """
        import hashlib
        import numba
        from scipy import sparse
        from fastclf.svm import SVC, SVR
        from tests.svm.reference import blobs, pair_values, wave

        X, y = blobs(n=1200, d=300, density=0.2)
        problems = [
            (SVC(), *blobs(n=4000)),
            (SVC(probability=True, random_state=0), *blobs(n=600, k=6)),
            (SVC(cache_size=1), *blobs(n=1200, d=230, k=3)),
            (SVC(), sparse.csr_array(X), y),
            (SVR(), *wave(n=2000)),
        ]
        for threads in (1, 2, 3):
            numba.set_num_threads(threads)
            digest = hashlib.sha256()
            for model, X, y in problems:
                digest.update(pair_values(model.fit(X, y), X).tobytes())
                digest.update(model.dual_objective_.tobytes())
                if hasattr(model, "predict_proba"):
                    digest.update(model.predict_proba(X).tobytes())
            print(digest.hexdigest())
    """
    one, two, three = run_python(script, NUMBA_NUM_THREADS=3).split()
    assert one == two == three
