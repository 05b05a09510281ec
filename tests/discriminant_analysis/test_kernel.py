import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_digits, load_iris, make_circles, make_classification
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from fastclf._core.threads.limits import limit_threads
from fastclf.discriminant_analysis import KernelDiscriminantAnalysis as Kda
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis as Lda
from fastclf.discriminant_analysis._kda.packed_cholesky import PackedCholesky

IRIS = load_iris(return_X_y=True)


def classes(n, n_classes=3, d=8, seed=0):
    return make_classification(n, d, n_informative=5, n_classes=n_classes, random_state=seed)


def mika(columns, y, penalty, queries):
    """Solve the paper's eigenproblem on kernel columns; return eigenvalues and probabilities."""
    counts = np.bincount(y)
    means = np.array([columns[y == k].mean(axis=0) for k in range(len(counts))])
    within, between = columns - means[y], means[y] - columns.mean(axis=0)
    values, vectors = linalg.eigh(between.T @ between, within.T @ within + penalty)
    best = vectors[:, : -len(counts) : -1] * len(y) ** 0.5
    scores = np.log(counts) - cdist(queries @ best, means @ best, "sqeuclidean") / 2
    return values[: -len(counts) : -1], softmax(scores, axis=1)


@pytest.mark.parametrize("params", [{}, {"n_landmarks": 15}, {"kernel": "precomputed"}], ids=str)
def test_conventions(check_conventions, params):
    excused = {"check_decision_proba_consistency": "it never passes a kernel matrix"}
    check_conventions(Kda(**params), excused=excused if "kernel" in params else ())


@pytest.mark.parametrize("n_landmarks", [None, 25])
@pytest.mark.parametrize(
    ("kernel", "params"),
    [
        ("rbf", {"gamma": 0.1}),
        ("poly", {"gamma": 0.1, "coef0": 1, "degree": 3}),
        ("sigmoid", {"gamma": 0.05, "coef0": -0.3}),
    ],
)
def test_solves_the_papers_eigenproblem(kernel, params, n_landmarks):
    X, y = classes(120, 4)
    model = Kda(kernel=kernel, ridge=2, n_landmarks=n_landmarks, random_state=0, **params)
    kept = model.fit(X[:80], y[:80]).landmarks_
    K = pairwise_kernels(X, X[kept], kernel, **params)
    penalty = 2 * (np.eye(len(kept)) if kernel == "sigmoid" else K[kept])
    eigenvalues, probabilities = mika(K[:80], y[:80], penalty, K)
    assert len(kept) == (n_landmarks or 80)
    assert_allclose(model.eigenvalues_, eigenvalues, rtol=1e-6)
    assert_allclose(model.predict_proba(X), probabilities, atol=1e-6)


@pytest.mark.parametrize("n_landmarks", [None, 300])
def test_many_panels_and_blocks_give_the_same_answer(n_landmarks):
    X, y = classes(600)
    model = Kda(gamma=0.2, ridge=1, n_landmarks=n_landmarks, max_memory=8 * 600**2, random_state=0)
    kept = model.fit(X, y).landmarks_
    K = rbf_kernel(X, X[kept], gamma=0.2)
    assert_allclose(model.predict_proba(X), mika(K, y, K[kept], K)[1], atol=1e-6)


@pytest.mark.parametrize("size", [1, 256, 257, 700])
def test_triangle_solves_and_inverts(rng, size):
    rows = rng.normal(size=(size, 30))
    system = PackedCholesky(size, lambda first, stop: np.eye(size - first, stop - first))
    system.add_products(0.5, rows)
    assert system.factorise()
    inverse = np.linalg.inv(np.eye(size) + rows @ rows.T / 2)
    assert_allclose(system.solve(rows), inverse @ rows, atol=1e-11)
    system.invert()
    (bases, strides), (i, j) = system.layout(), np.tril_indices(size)
    assert_allclose(system.entries[bases[j] + i * strides[j]], inverse[i, j], atol=1e-11)


@given(st.integers(2, 5), st.integers(0, 99), st.sampled_from([None, 20]))
def test_a_linear_kernel_agrees_with_lda(n_classes, seed, n_landmarks):
    X, y = classes(90, n_classes, seed=seed)
    ours = Kda(kernel="linear", ridge=1e-5, n_landmarks=n_landmarks, random_state=0).fit(X, y)
    linear = Lda().fit(X, y)
    assert_allclose(ours.eigenvalues_, linear.eigenvalues_, rtol=1e-4)
    assert_allclose(ours.transform(X), linear.transform(X), atol=1e-3)
    assert_allclose(ours.predict_proba(X), linear.predict_proba(X), atol=1e-4)


def test_more_classes_than_linear_directions():
    X, y = IRIS[0][:, 2:3], IRIS[1]
    ours = Kda(kernel="linear", ridge=1e-5, priors=[0.1, 0.2, 0.7]).fit(X, y)
    expected = Lda(priors=[0.1, 0.2, 0.7]).fit(X, y).predict_proba(X)
    assert_allclose(ours.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("n_landmarks", [None, 200])
def test_defaults_learn_what_no_line_separates(n_landmarks):
    model = Kda(n_landmarks=n_landmarks, random_state=0)
    circles = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    for X, y in (circles, load_digits(return_X_y=True)):
        assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.97


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_every_way_to_give_a_kernel_agrees(rng, n_landmarks):
    X, y = classes(100, d=20)
    X *= rng.random(X.shape) < 0.25
    common = {"n_landmarks": n_landmarks, "random_state": 0}
    expected = Kda(gamma=1 / (20 * X.var()), **common).fit(X, y).transform(X[:9])

    def kernel(A, B):
        return rbf_kernel(A, B, gamma=1 / (20 * X.var()))

    for name, rows in [("rbf", sparse.csr_array(X)), (kernel, X), ("precomputed", kernel(X, X))]:
        model = Kda(kernel=name, **common).fit(rows, y)
        assert_allclose(model.transform(rows[:9]), expected, atol=1e-8)


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_a_given_kernel_that_is_indefinite_is_treated_like_the_sigmoid(n_landmarks):
    X, y = classes(100)
    K = pairwise_kernels(X, metric="sigmoid", gamma=0.02, coef0=-1)
    common = {"n_landmarks": n_landmarks, "random_state": 0}
    expected = Kda(kernel="sigmoid", gamma=0.02, coef0=-1, **common).fit(X, y).transform(X)
    assert_allclose(Kda(kernel="precomputed", **common).fit(K, y).transform(K), expected, atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_timestamps_lose_nothing(kernel):
    X, y = np.round(IRIS[0] * 10), IRIS[1]
    near, far = (Kda(kernel=kernel, gamma=0.01).fit(Z, y).transform(Z) for Z in (X, X + 1.7e9))
    assert_allclose(far, near, atol=1e-7)


def test_repeated_landmarks_are_harmless():
    X, y = np.tile(IRIS[0][::10], (20, 1)), np.tile(IRIS[1][::10], 20)
    approximate = Kda(gamma=1, n_landmarks=200, random_state=0).fit(X, y)
    assert_allclose(approximate.transform(X), Kda(gamma=1).fit(X, y).transform(X), rtol=1e-4)


def test_threads_and_pickling_change_no_bit():
    X, y = classes(700)
    with limit_threads(1):
        alone = Kda().fit(X, y).transform(X)
    assert_array_equal(pickle.loads(pickle.dumps(Kda().fit(X, y))).transform(X), alone)


@pytest.mark.parametrize(("n", "n_landmarks"), [(1500, None), (20_000, 1000)])
def test_peak_memory_is_within_the_limit(n, n_landmarks):
    X, y = classes(n)
    model = Kda(n_landmarks=n_landmarks, max_memory=8 * 1500**2).fit(X[:50], y[:50])
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.max_memory


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Kda().fit(np.ones((16_385, 1)), np.arange(16_385) % 2), "n_landmarks .* 16384"),
        (lambda: Kda(max_memory=800, n_landmarks=11).fit(*IRIS), "n_landmarks to at most 10"),
        (lambda: Kda(n_components=3).fit(*IRIS), "n_classes - 1 = 2"),
        (lambda: Kda(priors=[1]).fit(*IRIS), "there are 3 classes"),
        (lambda: Kda(ridge=0).fit(*IRIS), "'ridge' parameter"),
        (lambda: Kda(kernel="precomputed").fit(*IRIS), "square"),
        (lambda: Kda(kernel=lambda A, B: A).fit(*IRIS), "returned shape"),
        (lambda: Kda(kernel="poly", gamma=1e200).fit(*IRIS), "not finite"),
        (lambda: Kda(kernel="poly").fit(*IRIS).predict(IRIS[0] * 1e200), "not finite"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
