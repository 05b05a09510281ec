import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn import discriminant_analysis as reference
from sklearn.covariance import OAS
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.model_selection import cross_val_score

from fastclf import io
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis as Lda

IRIS = load_iris(return_X_y=True)


def blobs(n, d, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(2 * n_classes), rng.integers(0, 99, n)])[:n] % n_classes
    return rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y], y


@pytest.mark.parametrize("params", [{}, {"shrinkage": 0.3, "rule": "nearest"}], ids=str)
def test_conventions(check_conventions, params):
    check_conventions(Lda(**params))


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_equals_scikit_learn(load):
    X, y = load(return_X_y=True)
    ours = Lda(store_covariance=True).fit(X, y)
    theirs = reference.LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    for name in "coef intercept means priors xbar covariance explained_variance_ratio".split():  # noqa: SIM905
        assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"), 1e-6, 1e-8)
    for method in ("predict", "decision_function", "predict_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7)
    assert_allclose(abs(ours.transform(X)), abs(theirs.transform(X)), atol=1e-7)
    assert_allclose(ours.decision_function(sparse.csr_array(X)), ours.decision_function(X))


def test_priors_equal_scikit_learn():
    ours = Lda(priors=[0.7, 0.2, 0.1]).fit(*IRIS)
    theirs = reference.LinearDiscriminantAnalysis(priors=[0.7, 0.2, 0.1]).fit(*IRIS)
    assert_allclose(ours.decision_function(IRIS[0]), theirs.decision_function(IRIS[0]))
    assert 1 not in Lda(priors=[0.5, 0, 0.5]).fit(*IRIS).predict(IRIS[0])
    with pytest.warns(UserWarning, match="do not sum to 1"):
        assert_allclose(Lda(priors=[7, 2, 1]).fit(*IRIS).intercept_, ours.intercept_)


@pytest.mark.parametrize("shape", [(200, 8), (40, 25), (30, 80)])
@pytest.mark.parametrize(
    "params", [{"shrinkage": s} for s in (0.2, 1.0, "auto")] + [{"covariance_estimator": OAS()}]
)
def test_shrinkage_equals_scikit_learn(shape, params):
    X, y = blobs(*shape, 3)
    X = X * np.geomspace(0.2, 5, shape[1])
    X[y == 0, 0] = 1
    ours = Lda(solver="lsqr", **params).fit(X, y)
    theirs = reference.LinearDiscriminantAnalysis(solver="lsqr", **params).fit(X, y)
    assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-10)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-7)


def test_iris_eigenvalues():
    assert_allclose(Lda().fit(*IRIS).eigenvalues_, [32.1919, 0.28539], rtol=2e-5)


@given(st.integers(1, 6), st.integers(2, 6), st.integers(0, 99))
def test_directions_solve_the_generalised_eigenproblem(d, n_classes, seed):
    X, y = blobs(50, d, n_classes, seed)
    model = Lda().fit(X, y)
    within = sum(np.cov(X[y == k].T, bias=True) * np.sum(y == k) for k in range(n_classes))
    assert_allclose(model.within_scatter_, within, atol=1e-10)
    assert_allclose(model.between_scatter_, 50 * np.cov(X.T, bias=True) - within, atol=1e-10)
    values, vectors = linalg.eigh(model.between_scatter_, model.within_scatter_)
    count = min(d, n_classes - 1)
    assert_allclose(model.eigenvalues_, values[::-1][:count], atol=1e-10)
    assert_allclose(abs(model.scalings_), abs(vectors[:, ::-1][:, :count]) * 50**0.5, atol=1e-7)


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_classes_with_no_scatter_are_separated(unit):
    X = np.array([[2], [2], [9], [9]]) * unit
    assert_array_equal(Lda().fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1])


def test_a_perfect_direction_is_used_and_hides_no_other():
    X, y = IRIS
    hidden = np.column_stack([X, X[:, 0] + 1e-2 * (y == 2)])
    assert Lda().fit(hidden, y).score(hidden, y) == 1
    flagged = np.column_stack([X, y == 0])
    assert_array_equal(Lda().fit(flagged, y).predict(flagged), Lda().fit(X, y).predict(X))


def test_redundant_columns_change_nothing():
    X, y = IRIS
    padded = np.column_stack([X, X[:, 0] - X[:, 1], X[:, 2], np.full(150, 0.1)])
    expected = Lda().fit(X, y).decision_function(X)
    assert_allclose(Lda().fit(padded, y).decision_function(padded), expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
def test_units_and_origins_change_no_prediction(rng, shape):
    X, y = blobs(shape[0] + 200, shape[1], 4)
    moved = (X + 1e4) * 10.0 ** rng.integers(-60, 60, shape[1])
    plain, other = (Lda().fit(Z[:-200], y[:-200]).predict(Z) for Z in (X, moved))
    assert_array_equal(plain, other)


def test_wide_data_gives_what_the_full_scatter_matrix_does():
    X, y = blobs(20, 24, 3)
    wide, tall = Lda().fit(X, y), Lda().fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert_allclose(wide.coef_, tall.coef_, rtol=1e-5)
    assert_allclose(2 * wide.within_scatter_, tall.within_scatter_, atol=1e-10)


@pytest.mark.parametrize("shape", [(200, 5000), (500, 2000), (50_000, 40)])
def test_peak_memory_is_twice_the_data_at_most(shape):
    X, y = blobs(*shape, 3)
    model = Lda().fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes  # A wide model keeps one copy of the rows.


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("rule", ["posterior", "likelihood", "nearest"])
def test_rules_measure_distance_in_the_first_directions(rank, rule):
    X, y = blobs(300, 4, 4)
    model = Lda(rank=rank, rule=rule, priors=[0.7, 0.1, 0.1, 0.1]).fit(X, y)
    rows, means = (model.transform(Z)[:, :rank] for Z in (X, model.means_))
    cost = cdist(rows, means, "sqeuclidean") / 2 - (rule == "posterior") * np.log(model.priors_)
    assert_array_equal(model.predict(X), cost.argmin(axis=1))


@pytest.mark.parametrize(("rank", "count"), [(None, 2), (1, 1), (0.99, 1), (0.995, 2), (1.0, 2)])
def test_rank_is_a_count_or_a_share(rank, count):
    assert Lda(rank=rank).fit(*IRIS).rank_ == count


@pytest.mark.parametrize("seed", range(4))
def test_cross_validated_rank_is_the_least_of_the_best(seed):
    X, y = blobs(100, 3, 7, seed)
    X = np.column_stack([X, np.random.default_rng(seed).normal(size=(100, 15))])
    scores = [cross_val_score(Lda(rank=rank), X, y).mean() for rank in range(1, 7)]
    assert Lda(rank="cv").fit(X, y).rank_ == 1 + np.argmax(np.round(scores, 9))


def test_cross_validated_rank_copes_with_rare_classes():
    X, y = IRIS[0][49:102], IRIS[1][49:102]
    assert Lda(rank="cv").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("params", [{}, {"shrinkage": 0.2, "rank": 1}, {"priors": [0, 0.5, 0.5]}])
def test_partial_fit_equals_fit(params):
    X, y = IRIS[0], np.array(["c", "a", "b"])[IRIS[1]]
    model = Lda(**params)
    for rows in np.split(np.arange(150), [1, 3, 60, 100]):
        model.partial_fit(X[rows], y[rows], classes=["c", "b", "a"])
        assert set(model.predict(X)) <= set(y[: rows[-1] + 1])
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    whole = Lda(**params).fit(X, y)
    assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-9)
    assert_allclose(model.transform(X), whole.transform(X), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Lda(rank=3).fit(*IRIS), r"rank cannot be larger .* = 2"),
        (lambda: Lda(n_components=3).fit(*IRIS), "n_components cannot be larger"),
        (lambda: Lda(priors=[0.5, 0.5]).fit(*IRIS), "there are 3 classes"),
        (lambda: Lda(priors=[1.5, -0.5, 0]).fit(*IRIS), "non-negative"),
        (lambda: Lda(shrinkage=0.1, covariance_estimator=OAS()).fit(*IRIS), "only one"),
        (lambda: Lda().fit(IRIS[0][:50], IRIS[1][:50]), "1 class"),
        (lambda: Lda().fit([[0], [1]], [0, 1]), "more than the number of classes"),
        (lambda: Lda().fit(IRIS[0] * 1e200, IRIS[1]), "overflows"),
        (lambda: Lda().partial_fit(*IRIS), "classes must be passed"),
        (lambda: Lda().partial_fit(*IRIS, classes=[0, 1]), r"labels \[2\]"),
        (lambda: Lda().fit(*IRIS).partial_fit(*IRIS, classes=[0, 1]), "not the same"),
        (lambda: Lda(rank="cv").partial_fit(*IRIS, classes=[0, 1, 2]), "all rows at once"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.published
@pytest.mark.parametrize(("rank", "errors"), [(None, (167, 257)), (2, (185, 227))])
def test_vowel_errors(load_published, rank, errors):
    """At full rank, these are in table 4.1 of The Elements of Statistical Learning."""
    X, y, X_test, y_test = load_published("vowel")
    model = Lda(rank=rank).fit(X, y)
    assert (np.sum(model.predict(X) != y), np.sum(model.predict(X_test) != y_test)) == errors


@pytest.mark.parametrize("shrinkage", [None, 0.3, "auto"])
def test_the_covariance_of_wide_rows_is_formed_only_when_it_is_read(rng, shrinkage, tmp_path):
    X, y = rng.normal(size=(12, 400)), np.arange(12) % 3
    model = Lda("lsqr", shrinkage).fit(X, y)
    expected = reference.LinearDiscriminantAnalysis("lsqr", shrinkage).fit(X, y)
    assert_allclose(model.covariance_, expected.covariance_, atol=1e-12)
    io.save(model, tmp_path / "model")
    assert max(len(pickle.dumps(model)), (tmp_path / "model").stat().st_size) < 4 * X.nbytes
    assert_array_equal(io.load(tmp_path / "model").covariance_, model.covariance_)
    assert_allclose(model.fit(2 * X, y).covariance_, 4 * expected.covariance_, atol=1e-12)
    assert not hasattr(model.set_params(solver="svd").fit(X, y), "covariance_")


@pytest.mark.parametrize("n_rows", [3, 150])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_are_scored_in_float64_and_must_be_finite(n_rows, dtype):
    X = np.c_[IRIS[0], np.zeros(150)].astype(dtype)  # The last column gets no weight.
    model, rows = Lda().fit(X, IRIS[1]), X[:n_rows]
    expected = rows.astype(float) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(rows), expected, atol=1e-12)
    for value in (np.nan, np.inf):
        rows[-1, -1] = value
        for method in (model.predict, model.transform):
            with pytest.raises(ValueError, match=r"X contains (NaN|infinity)"):
                method(rows)


@pytest.mark.parametrize("d", [70, 130])
@pytest.mark.parametrize("stretch", [1, 1e5])
def test_the_directions_of_many_classes_solve_the_eigenproblem(d, stretch):
    X, y = blobs(900, d, 100)
    X[:, 0] += stretch * y / 100  # A direction that dwarfs the others must not blur them.
    model, expected = Lda().fit(X, y), reference.LinearDiscriminantAnalysis(tol=1e-9).fit(X, y)
    assert_allclose(model.explained_variance_ratio_, expected.explained_variance_ratio_, rtol=1e-8)
    within = model.scalings_.T @ model.within_scatter_ @ model.scalings_ / len(X)
    assert_allclose(within, np.eye(min(d, 99)), atol=1e-9)
    assert_allclose(abs(model.transform(X)), abs(expected.transform(X)), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_labels_need_no_table_of_all_the_scores(form):
    X, y = blobs(20_000, 3, 500)
    model, rows = Lda().fit(X, y), form(X)
    expected = model.decision_function(rows).argmax(axis=1)
    tracemalloc.start()
    labels = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(labels, expected)
    assert peak < 8 * 20_000 * 500 / 4


@pytest.mark.parametrize("shape", [(200, 9), (30, 70)])
@pytest.mark.parametrize(
    "params", [{}, {"shrinkage": "auto"}, {"covariance_estimator": OAS()}, {"rank": "cv"}], ids=str
)
def test_float32_rows_give_the_model_of_their_values(shape, params):
    X, y = blobs(*shape, 3)
    X = (X + 1e4).astype(np.float32)
    found, expected = (Lda(**params).fit(rows, y) for rows in (X, X.astype(float)))
    assert_array_equal(found.coef_, expected.coef_)
