"""SVC and SVR stand in for scikit-learn's: attributes, outputs and protocol."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastclf.svm import SVC, SVR
from tests.svm.reference import (
    KERNELS,
    blobs,
    data_for,
    dense,
    libsvm,
    pair_values,
    wave,
)

both_machines = pytest.mark.parametrize("machine", [SVC, SVR])


@pytest.mark.parametrize(
    "model", [SVC(), SVR(), SVC(kernel="precomputed"), SVR(kernel="linear")], ids=repr
)
def test_scikit_learn_conventions(model, check_conventions):
    check_conventions(model)


def test_scikit_learn_conventions_with_probabilities(check_conventions):
    reason = "copies of a row fall into different folds of the calibration"
    check_conventions(
        SVC(probability=True),
        excused={
            "check_sample_weight_equivalence_on_dense_data": reason,
            "check_sample_weight_equivalence_on_sparse_data": reason,
        },
    )


@both_machines
def test_same_defaults(machine):
    theirs = getattr(sklearn.svm, machine.__name__)().get_params()
    if machine is SVC:
        theirs["probability"] = False
    assert machine().get_params() == theirs | {"max_time": None}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("machine", "k"), [(SVC, 2), (SVC, 4), (SVR, None)])
def test_same_fitted_attributes(machine, k, kernel, container, subtests):
    model = machine(kernel=kernel, tol=1e-9)
    X, y = data_for(model, n=70, k=k, density=0.9)
    model.fit(container(X), y)
    twin = libsvm(model).fit(container(X), y)
    names = [
        *("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"),
        *("fit_status_", "shape_fit_", "n_features_in_", "n_iter_"),
        *(["classes_", "class_weight_"] if machine is SVC else []),
        *(["coef_"] if kernel == "linear" else []),
    ]
    for name in names:
        with subtests.test(name):
            ours, theirs = getattr(model, name), getattr(twin, name)
            assert type(ours) is type(theirs)
            ours, theirs = dense(ours), dense(theirs)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            if name != "n_iter_":
                assert_allclose(ours, theirs, atol=1e-3)
    assert hasattr(model, "coef_") == (kernel == "linear")


@pytest.mark.parametrize(("machine", "k", "pairs"), [(SVC, 2, 1), (SVC, 4, 6), (SVR, None, 1)])
def test_one_diagnostic_per_pair(machine, k, pairs):
    model = machine(kernel="linear")
    model.fit(*data_for(model, k=k))
    for values in (model.margin_, model.dual_objective_, model.kkt_violation_):
        assert (values.shape, values.dtype) == ((pairs,), np.float64)
    assert_allclose(model.margin_, 1 / np.linalg.norm(model.coef_, axis=1), rtol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("shape", ["ovo", "ovr"])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_same_decisions(k, shape, gamma, container):
    X, y = blobs(n=200, k=k, density=0.8)
    train, test = container(3 * X[:150]), container(3 * X[150:])
    model = SVC(gamma=gamma, decision_function_shape=shape, tol=1e-8)
    twin = libsvm(model).fit(train, y[:150])
    values = model.fit(train, y[:150]).decision_function(test)
    assert_allclose(values, twin.decision_function(test), atol=1e-5, strict=True)
    assert_array_equal(model.predict(test), twin.predict(test), strict=True)


def test_tied_votes_go_to_the_first_class_unless_broken(rng):
    X, y = blobs(k=5, distance=0.5)
    queries = rng.normal(size=(2000, 5))
    outcomes = []
    for break_ties in (False, True):
        model = SVC(gamma=0.5, break_ties=break_ties, tol=1e-7).fit(X, y)
        outcomes.append(model.predict(queries))
        assert_array_equal(outcomes[-1], libsvm(model).fit(X, y).predict(queries))
    assert np.any(outcomes[0] != outcomes[1])
    assert_array_equal(outcomes[1], model.decision_function(queries).argmax(axis=1))


def test_ties_cannot_be_broken_by_pairwise_values():
    X, y = blobs(k=3)
    with pytest.raises(ValueError, match="break_ties"):
        SVC(break_ties=True, decision_function_shape="ovo").fit(X, y).predict(X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("k", [2, 4])
def test_predict_follows_the_decision_values_next_to_the_boundary(k, kernel):
    # Enough queries and support vectors for the vote to be taken in float32 first.
    X, y = blobs(n=3600, d=20, k=k, distance=2)
    model = SVC(**KERNELS[kernel]).fit(X[:1200], y[:1200])

    def vote(queries):
        votes = np.zeros((len(queries), k))
        values = pair_values(model, queries).T
        for value, (i, j) in zip(values, combinations(range(k), 2), strict=True):
            votes[np.arange(len(queries)), np.where(value > 0, i, j)] += 1
        return votes.argmax(axis=1)

    near, far = X[:1800].copy(), X[1800:].copy()
    start = vote(near)
    for _ in range(30):
        middle = (near + far) / 2
        same = vote(middle) == start
        near[same], far[~same] = middle[same], middle[~same]
    assert np.sum(vote(near) != vote(far)) > 30
    assert_array_equal(model.predict(near), vote(near))
    assert_array_equal(model.predict(far), vote(far))


@both_machines
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_row_is_predicted_alike_alone_and_among_wild_rows(machine, kernel):
    model = machine(**KERNELS[kernel])
    X, y = data_for(model, n=2500)
    model.fit(X[:1000], y[:1000])
    queries = np.vstack([np.full(5, 1e12), np.full(5, -1e40), X])
    alone = np.vstack([pair_values(model, row[None]) for row in queries[:9]])
    assert np.isfinite(alone).all()
    assert_allclose(pair_values(model, queries)[:9], alone, rtol=1e-10, atol=1e-10)
    if machine is SVC:
        labels = [model.predict(row[None])[0] for row in queries[:9]]
        assert_array_equal(model.predict(queries)[:9], labels)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("k", [30, 70])
def test_a_linear_kernel_with_far_more_pairs_than_vectors_follows_its_coef(k, form, rng):
    X, y = rng.normal(size=(2 * k, 8)) + 1e4, np.arange(2 * k) % k
    Q = rng.normal(size=(3000, 8)) + 1e4
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(form(X), y)
    values = Q @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(form(Q)), values, atol=1e-8)
    first, second = np.triu_indices(k, 1)
    votes = [np.bincount(np.where(row > 0, first, second), minlength=k) for row in values]
    assert_array_equal(model.predict(form(Q)), np.argmax(votes, axis=1))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_classes_are_predicted_without_a_table_of_all_rows_by_all_pairs(kernel, monkeypatch):
    monkeypatch.setattr("fastclf.svm._predict.decision_function._SLICE_ITEMS", 1 << 16)
    X, y = blobs(n=700, k=70, distance=8)
    model = SVC(kernel=kernel).fit(X, y)
    values = pair_values(model, X)
    first, second = np.triu_indices(70, 1)
    votes = [np.bincount(np.where(row > 0, first, second), minlength=70) for row in values]
    assert_array_equal(model.predict(X), np.argmax(votes, axis=1))
    tracemalloc.start()
    model.predict(X)
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(scores.round(), votes)
    sums = [np.bincount(first, row, 70) - np.bincount(second, row, 70) for row in values]
    assert_allclose(scores - votes, sums / (3 * (np.abs(sums) + 1)), atol=1e-9)
    assert peak < values.nbytes / 5


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["pear", "apple", "fig"]),
        np.array(["pear", "apple", "fig"], dtype=object),
        np.array([2**62 + 1, -5, 2**62]),
        np.array([3.0, -1.0, 2.0]),
        np.array([True, False]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_any_label_type(labels):
    X, y = blobs(k=len(labels), distance=40)
    model = SVC().fit(X, labels[y])
    assert_array_equal(model.classes_, np.sort(labels), strict=True)
    assert_array_equal(model.predict(X), labels[y], strict=True)


def test_data_frames_keep_their_column_names():
    X, y = blobs(k=3)
    frame = pd.DataFrame(X, columns=list("abcde"), index=np.arange(len(y))[::-1])
    labels = pd.Series(np.array(list("xyz"))[y], index=frame.index, dtype="category")
    model = SVC().fit(frame, labels)
    assert_array_equal(model.feature_names_in_, list("abcde"))
    expected = SVC().fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(frame), expected, atol=1e-12)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])


def test_slack_of_two_classes():
    X, y = blobs()
    labels = np.array(["no", "yes"])[y]
    model = SVC(tol=1e-9).fit(X, labels)
    slack = model.slack(X, labels)
    expected = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    assert_allclose(slack, expected, atol=1e-12, strict=True)
    primal = model.margin_**-2 / 2 + model.C * slack.sum()
    assert_allclose(primal, -model.dual_objective_, rtol=1e-7)


def test_slack_of_several_classes():
    X, y = blobs(k=4)
    model = SVC().fit(X, y)
    signs = np.transpose([1.0 * (y == i) - (y == j) for i, j in combinations(range(4), 2)])
    expected = np.abs(signs) * np.maximum(0, 1 - signs * pair_values(model, X))
    assert_allclose(model.slack(X, y), expected, atol=1e-12, strict=True)
    assert_allclose(model.slack(X[y == 2], y[y == 2]), expected[y == 2], atol=1e-12)


def test_slack_of_regression():
    X, y = wave()
    model = SVR(epsilon=0.2, tol=1e-9).fit(X, y)
    slack = model.slack(X, y)
    expected = np.maximum(0, np.abs(y - model.predict(X)) - 0.2)
    assert_allclose(slack, expected, atol=1e-12, strict=True)
    primal = model.margin_**-2 / 2 + model.C * slack.sum()
    assert_allclose(primal, -model.dual_objective_, rtol=1e-7)


@both_machines
def test_grid_search_over_a_pipeline(machine):
    model = machine(tol=1e-8)
    X, y = data_for(model)
    step = machine.__name__.lower()
    grid = {f"{step}__C": [0.1, 10], f"{step}__kernel": ["linear", "rbf"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), last), grid, cv=3).fit(X, y)
        for last in (model, libsvm(model))
    )
    assert ours.best_params_ == theirs.best_params_
    key = "mean_test_score"
    assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-4)


@both_machines
def test_cross_validation_slices_a_precomputed_kernel(machine):
    X, y = data_for(machine())
    assert_allclose(
        cross_val_predict(machine(kernel="precomputed", tol=1e-9), X @ X.T, y),
        cross_val_predict(machine(kernel="linear", tol=1e-9), X, y),
        atol=1e-6,
    )


def test_a_callable_kernel_receives_data_frames_as_they_are():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = SVC(kernel=lambda A, B: np.outer(A["a"], B["a"]))
    assert_array_equal(
        model.fit(frame, y).predict(frame), libsvm(model).fit(frame, y).predict(frame)
    )


def test_a_callable_kernel_takes_rows_that_are_not_numbers():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], dtype=float)

    words = ["abc", "abd", "bcd", "xyz", "wxy", "wyz"]
    model = SVC(kernel=shared_letters).fit(words, [0, 0, 0, 1, 1, 1])
    assert_array_equal(model.predict(["cab", "zyx"]), [0, 1])


@both_machines
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_pickle_and_clone_reproduce_every_bit(machine, container):
    model = machine()
    X, y = data_for(model, density=0.5)
    X = container(X)
    expected = pair_values(model.fit(X, y), X)
    assert_array_equal(pair_values(pickle.loads(pickle.dumps(model)), X), expected)
    assert_array_equal(pair_values(clone(model).fit(X, y), X), expected)


def test_refitting_forgets_the_earlier_fit():
    model = SVC(probability=True).fit(*blobs(k=4, d=3))
    model.predict(np.zeros((1, 3)))
    X, y = blobs(seed=1)
    model.set_params(kernel="linear", probability=False).fit(X, y)
    assert_array_equal(pair_values(model, X), pair_values(clone(model).fit(X, y), X))


def test_fits_in_several_threads_do_not_disturb_each_other():
    def fit_and_decide(seed):
        X, y = blobs(n=900, k=2 + seed % 2, seed=seed)
        return SVC().fit(X, y).decision_function(X)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fit_and_decide, range(6)))
    for seed, values in enumerate(results):
        assert_array_equal(values, fit_and_decide(seed))
