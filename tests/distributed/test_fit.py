"""Each distributed fit against the same estimator's fit on one machine."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastclf import io
from fastclf.decomposition import PCA
from fastclf.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from fastclf.distributed import fit, predict
from fastclf.distributed._algorithms import cascade
from fastclf.distributed._cluster import chunks
from fastclf.linear_model import LogisticRegression
from fastclf.neighbors import KNeighborsClassifier
from fastclf.svm import SVC, SVR, LinearSVC
from tests.distributed.chunked import SIZES, chunk, make_rows
from tests.svm.extended import assert_certified, fit_and_listen, mixed_scales


def cases(names, *values):
    """Run the first case on the cluster, and its variations in this thread."""
    places = ["client"] + ["local"] * (len(values) - 1)
    values = [(p, *v) if "," in names else (p, v) for p, v in zip(places, values, strict=True)]
    return pytest.mark.parametrize(f"where, {names}", values, indirect=["where"])


def both(estimator, X, y, weights=None):
    extra = {} if weights is None else {"sample_weight": weights}
    expected = clone(estimator).fit(X, y, **extra)  # First, or each worker would compile it too.
    model = fit(estimator, chunk(X), chunk(y), **{k: chunk(v) for k, v in extra.items()})
    if not isinstance(estimator, KNeighborsClassifier):
        assert type(model) is type(estimator)
        assert vars(model).keys() == vars(expected).keys()
        assert model.get_params() == estimator.get_params()
    return model, expected


def some_weights():
    weights = np.random.default_rng(1).integers(0, 3, sum(SIZES)).astype(float)
    weights[150:187] = 0
    return weights


@cases("options", {}, {"shrinkage": 0.3, "priors": [0.2, 0.3, 0.5], "rank": 1})
def test_discriminant(where, options):
    X, y = make_rows()
    model, expected = both(LinearDiscriminantAnalysis(**options), X + 1e3, np.array(list("cab"))[y])
    assert_array_equal(model.classes_, expected.classes_)
    for name in ("coef_", "intercept_", "means_", "eigenvalues_", "within_scatter_"):
        assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-8)


@cases("n_features, options", (4, {}), (4, {"shrinkage": 0.3}), (600, {"reg_param": 0.1}))
def test_quadratic_discriminant(where, n_features, options):
    X, y = make_rows(n_features=n_features)
    labels = np.array(list("cab"))[y]
    model, expected = both(QuadraticDiscriminantAnalysis(**options), X + 1e3, labels)
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(
        model.decision_function(X + 999), expected.decision_function(X + 999), rtol=1e-8
    )


@pytest.mark.parametrize("where", ["local"], indirect=True)
def test_quadratic_discriminant_measures_hidden_directions_again(where):
    X, y = make_rows()
    X = np.column_stack([1e8 * X[:, :3], 1e8 * X[:, 0] + X[:, 3]])
    model, expected = both(QuadraticDiscriminantAnalysis(), X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(X), rtol=1e-6)
    with pytest.raises(ValueError, match="needs all rows at once"):
        fit(QuadraticDiscriminantAnalysis(shrinkage="auto"), chunk(X), chunk(y))


@cases("n_features", 4, 200)
def test_components(where, n_features):
    X, _ = make_rows(n_features=n_features)
    expected, model = PCA(3).fit(X), fit(PCA(3), chunk(X))
    assert_allclose(model.explained_variance_, expected.explained_variance_, rtol=1e-10)
    assert_allclose(predict(model, chunk(X), method="transform"), expected.transform(X), atol=1e-8)


@cases("scales", 1, [1e4, 1e-3, 1, 1e3])
def test_a_variance_that_the_merged_scatter_hides_is_measured_again(where, scales):
    parts = make_rows()[0] * scales
    X = np.c_[parts, parts.sum(axis=1)].round(6)
    scores = fit(PCA(whiten=True), chunk(X)).transform(X)
    assert_allclose(scores.var(axis=0, ddof=1), 1, rtol=1e-3)


def check_linear_model(estimator, n_classes):
    X, y = make_rows(n_classes)
    X[:, 0] += 1e6 * estimator.fit_intercept
    model, expected = both(estimator, X, y, some_weights())
    assert model.converged_
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-5)


@cases(
    "options, n_classes",
    ({"class_weight": "balanced"}, 3),
    ({}, 2),
    ({"l1_ratio": 1, "C": 0.05, "fit_intercept": False}, 2),
)
def test_logistic_regression(where, options, n_classes):
    check_linear_model(LogisticRegression(tol=1e-10, **options), n_classes)


@cases("class_weight, n_classes", (None, 2), ({0: 0.5, 2: 3}, 3))
def test_linear_svc(where, class_weight, n_classes):
    check_linear_model(LinearSVC(tol=1e-10, class_weight=class_weight), n_classes)


def test_too_many_sparse_features_for_a_hessian(local):
    rng = np.random.default_rng(0)
    X = sparse.random_array((600, 2100), density=0.01, format="csr", rng=rng)
    y, estimator = rng.integers(2, size=600), LogisticRegression(C=0.1, tol=1e-6)
    model = fit(estimator, chunk(sparse.csr_matrix(X), (400, 200)), y)
    assert_allclose(model.coef_, estimator.fit(X, y).coef_, atol=1e-5)


def test_rows_that_are_read_again_for_each_pass(local, monkeypatch):
    X, y = make_rows(2)
    kept = fit(LogisticRegression(C=np.inf), chunk(X), chunk(y))
    monkeypatch.setattr(chunks, "memory_limits", lambda: [1.0])
    model, expected = both(LogisticRegression(C=np.inf), X, y)
    assert_array_equal(model.coef_, kept.coef_)
    assert_allclose(model.summary().std_error, expected.summary().std_error, rtol=1e-3)


@cases("options", {}, {"n_neighbors": 40, "weights": "distance"}, {"p": 1, "tie_break": "nearest"})
def test_neighbors_break_ties_by_row(where, options):
    X, y = make_rows()
    X, queries = X.round(), X[::3].round()
    model, expected = both(KNeighborsClassifier(**options), X, np.array(list("cab"))[y])
    assert_array_equal(model.kneighbors(queries), expected.kneighbors(queries))
    lazy = chunk(queries, (120, 0, 80))
    assert_array_equal(predict(model, lazy), expected.predict(queries))
    assert_array_equal(
        predict(model, lazy, method="predict_proba"), expected.predict_proba(queries)
    )


def test_a_sharded_model_answers_rows_in_memory(local):
    X, y = make_rows()
    model, expected = both(KNeighborsClassifier(), X, y)
    assert model.score(X, y) == expected.score(X, y)
    assert_array_equal(model.predict_proba(X[:2].tolist()), expected.predict_proba(X[:2]))
    with pytest.raises(ValueError, match="n_neighbors = 601, n_samples_fit = 600"):
        model.kneighbors(X, 601)
    with pytest.raises(TypeError, match="rows are on a cluster"):
        pickle.dumps(model)


def kkt_violation(model, X, y, bounds):
    """Measure a binary model's gap over all the rows, from its coefficients alone."""
    signs, beta = 2.0 * y - 1, np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    residual = signs - model.decision_function(X)
    low, high = np.minimum(0, signs * bounds), np.maximum(0, signs * bounds)
    return residual[beta < high - 1e-12].max() - residual[beta > low + 1e-12].min()


@cases("kernel", "rbf", "linear")
def test_the_cascade_meets_the_kkt_conditions_on_every_row(where, kernel):
    X, y = make_rows(2, seed=4)
    weights = some_weights()
    model, expected = both(SVC(kernel=kernel, C=3, class_weight="balanced"), X, y, weights)
    assert_allclose(model.class_weight_, expected.class_weight_)
    assert_allclose(model._gamma, expected._gamma)
    assert_array_equal(model.support_vectors_, X[model.support_])
    gap = kkt_violation(model, X, y, 3 * weights * expected.class_weight_[y])
    assert gap <= model.kkt_violation_[0] + 1e-6 <= model.tol
    assert_allclose(model.dual_objective_, expected.dual_objective_, rtol=1e-5)


def test_the_cascade_with_one_class_in_each_chunk(client):
    X, y = make_rows(4)
    order = np.argsort(y, kind="stable")
    X, y, sizes = X[order], np.array(list("abcd"))[y[order]], tuple(np.bincount(y).tolist())
    model = fit(SVC(tol=1e-8), chunk(X, sizes), chunk(y, sizes))
    expected = SVC(tol=1e-8).fit(X, y)
    assert_array_equal(model.support_, expected.support_)
    assert_array_equal(model.n_support_, expected.n_support_)
    assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-4)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-6)
    assert_array_equal(predict(model, chunk(X)), expected.predict(X))


def test_the_cascade_for_regression(client):
    X, _ = make_rows()
    model, expected = both(SVR(tol=1e-8), X, np.sin(X[:, 0]))
    assert_allclose(predict(model, chunk(X)), expected.predict(X), atol=1e-6)


@pytest.mark.parametrize("C", [1, 1e4])
def test_the_cascade_on_columns_of_very_different_size(local, C):
    X, y = mixed_scales(0, n=sum(SIZES), d=10)
    model = fit_and_listen(lambda: fit(SVC(kernel="linear", C=C), chunk(X), chunk(y)))
    assert_certified(model, X, y)
    expected = LinearSVC(loss="hinge", C=C, tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=0.01)


def test_a_cascade_that_stops_early_says_so(local):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert not fit(SVC(max_iter=3), *map(chunk, make_rows())).converged_


@pytest.mark.parametrize(
    "estimator", [LinearDiscriminantAnalysis(), LogisticRegression(), LinearSVC(), SVC()]
)
def test_the_result_can_be_saved(local, estimator, tmp_path):
    X, y = make_rows()
    model = fit(estimator, chunk(X), np.array(list("cab"))[y])
    io.save(model, tmp_path / "model")
    for copy in (io.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.decision_function(X), model.decision_function(X))
        assert_array_equal(copy.classes_, list("abc"))


def test_support_vectors_that_outgrow_a_worker(local, monkeypatch):
    monkeypatch.setattr(cascade, "memory_limits", lambda: [10_000, 10**9])
    with pytest.raises(MemoryError, match="support vectors must fit on one worker"):
        fit(SVC(), *map(chunk, make_rows()))
