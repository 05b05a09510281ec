import tracemalloc

import numpy as np
import pytest
import sklearn.linear_model
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastclf._core.threads.limits import thread_count
from fastclf.linear_model import Perceptron
from fastclf.linear_model._sgd import driver
from tests.linear_model.reference import noisy

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FORMATS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
GATE = [[0, 0], [0, 1], [1, 0], [1, 1]]


def textbook(X, signs, steps, theta, passes):
    """Return the last weights, their mean over the visits, and each pass's mistakes."""
    history, mistakes = [], []
    while len(mistakes) < passes and 0 not in mistakes:
        mistakes.append(0)
        for x, sign, step in zip(np.c_[X, np.ones(len(X))], signs, steps, strict=True):
            if step and sign * (x @ theta) <= 0:
                theta, mistakes[-1] = theta + step * sign * x, mistakes[-1] + 1
            history += [theta] * bool(step)
    return theta, np.mean(history, axis=0), np.pad(mistakes, (0, passes - len(mistakes)))


def parameters(model):
    return np.c_[model.coef_, model.intercept_]


@pytest.mark.parametrize("average", [False, True])
def test_conventions(check_conventions, average):
    reason = "an update of weight 2 is not two visits"
    excused = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    check_conventions(Perceptron(average=average), excused=excused)


def test_and_gate():
    model = Perceptron(shuffle=False).fit(GATE, [0, 0, 0, 1])
    assert_array_equal(parameters(model), [[3, 2, -4]])
    assert (model.n_iter_, model.converged_, model.mistakes_[-1], model.t_) == (9, True, 0, 37)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_separable_set_is_solved(seed):
    X, y = [[7], [8], [9], [10]], [0, 0, 1, 1]
    assert_array_equal(Perceptron(random_state=seed).fit(X, y).predict(X), y)


@FORMATS
@given(seed=st.integers(0, 999), d=st.integers(1, 40), k=st.integers(2, 4), average=st.booleans())
def test_equals_the_textbook_rule(form, seed, d, k, average):
    X, y = noisy(25, d, k, seed, density=0.6)
    rng = np.random.default_rng(seed)
    X, weights = np.round(3 * X), rng.integers(0, 3, 25) + (np.arange(25) < k)
    codes = [1] if k == 2 else range(k)
    start = rng.integers(-3, 4, (len(codes), d + 1))
    model = Perceptron(shuffle=False, eta0=0.5, max_iter=12, average=average)
    model.fit(form(X), y, start[:, :-1], start[:, -1], weights)
    runs = [textbook(X, 2 * (y == c) - 1, weights / 2, start[i], 12) for i, c in enumerate(codes)]
    assert_allclose(parameters(model), [run[average] for run in runs], atol=1e-10)
    assert_array_equal(model.mistakes_, sum(run[2] for run in runs)[: model.n_iter_])
    assert model.converged_ == (model.mistakes_[-1] == 0)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": {0: 2.5}},
        {"class_weight": "balanced", "fit_intercept": False},
        {"penalty": "l2", "alpha": 0.05},
        {"penalty": "l1", "alpha": 0.01},
        {"penalty": "elasticnet", "alpha": 0.001, "eta0": 0.3},
    ],
    ids=str,
)
def test_equals_scikit_learn_in_the_same_order(params, k):
    X, y = noisy(k=k)
    params = {"shuffle": False, "max_iter": 4, "tol": None} | params
    theirs = sklearn.linear_model.Perceptron(**params).fit(X, y)
    assert_allclose(parameters(Perceptron(**params).fit(X, y)), parameters(theirs), atol=1e-9)


def test_sparse_l1_equals_scikit_learn():
    X, y = noisy(d=30, density=0.2)
    params = {"shuffle": False, "max_iter": 4, "tol": None, "fit_intercept": False}
    ours, theirs = (
        kind(penalty="l1", alpha=0.01, **params).fit(sparse.csr_array(X), y)
        for kind in (Perceptron, sklearn.linear_model.Perceptron)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_the_stall_rule_is_scikit_learns_after_10_000_visits():
    X, y = noisy(10_000, k=3)
    ours = Perceptron(shuffle=False).fit(X, y)
    theirs = sklearn.linear_model.Perceptron(shuffle=False).fit(X, y)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)
    assert_allclose(parameters(ours), parameters(theirs), atol=1e-9)
    assert 105 <= Perceptron().fit(*noisy(100)).n_iter_ < 150


def test_xor_warns():
    with pytest.warns(ConvergenceWarning, match="may not be separable"):
        model = Perceptron().fit(GATE, [0, 1, 1, 0])
    assert (model.converged_, model.n_iter_, model.mistakes_.shape) == (False, 1000, (1000,))


def test_a_shuffled_pass_visits_each_row_once():
    model = Perceptron(max_iter=1, fit_intercept=False).fit(np.eye(50), np.arange(50) % 2)
    assert_array_equal(model.coef_, [[-1, 1] * 25])


def test_the_seed_decides_the_order():
    X, y = noisy()
    first, again, other = (Perceptron(random_state=seed).fit(X, y).coef_ for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("n_jobs", [1, thread_count()])
def test_slices_and_threads_do_not_change_a_bit(monkeypatch, n_jobs):
    X, y = noisy(5000, 20, 7)
    whole = Perceptron(average=True).fit(X, y)
    monkeypatch.setattr(driver, "_SLICE", 1e5)
    sliced = Perceptron(average=True, n_jobs=n_jobs).fit(X, y)
    assert_array_equal(parameters(sliced), parameters(whole))
    assert_array_equal(sliced.mistakes_, whole.mistakes_)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("k", [2, 3])
def test_batches_equal_one_pass(k, average):
    X, y = noisy(k=k)
    y = np.array(["a", "b", "c"])[y]
    model = Perceptron(shuffle=False, average=average, class_weight={"a": 2}, max_iter=1)
    for rows in (slice(0, 1), slice(1, 90), slice(90, None)):
        model.partial_fit(X[rows], y[rows], classes=y)
    assert_allclose(parameters(model), parameters(model.fit(X, y)), atol=1e-10)


def test_warm_start_goes_on():
    X, y = noisy(k=3)
    twice = Perceptron(shuffle=False, max_iter=2, warm_start=True).fit(X, y).fit(X, y)
    assert_allclose(twice.coef_, Perceptron(shuffle=False, max_iter=4).fit(X, y).coef_)


def test_averaging_is_steadier_where_classes_overlap():
    X, y = noisy(2000)
    plain, averaged = (
        [Perceptron(average=average, random_state=s).fit(X, y).score(X, y) for s in range(8)]
        for average in (False, True)
    )
    assert min(averaged) > np.mean(plain) + 0.03


@FORMATS
def test_early_stopping_sets_rows_aside(form):
    X, y = noisy(k=3)
    model = Perceptron(early_stopping=True, validation_fraction=0.5, tol=1.0).fit(form(X), y)
    assert (model.n_iter_, model.converged_) == (6, True)
    assert model.t_ == 1 + 6 * (np.bincount(y) // 2).sum()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: Perceptron().fit(X, y, coef_init=[1, 2]), "coef_init has shape"),
        (lambda X, y: Perceptron().fit(X, y, intercept_init=np.nan), "intercept_init contains NaN"),
        (lambda X, y: Perceptron(penalty="l2", average=True).fit(X, y), "cannot be combined"),
        (lambda X, y: Perceptron(eta0=1e300).fit(X * 1e300, y), "overflowed"),
        (lambda X, y: Perceptron().partial_fit(X, y), "classes must be passed"),
        (lambda X, y: Perceptron().partial_fit(X, y, [0, 2]), r"labels \[1\]"),
        (lambda X, y: Perceptron().fit(X, y).partial_fit(X, y, [0, 1, 2]), "not the same"),
        (lambda X, y: Perceptron(class_weight="balanced").partial_fit(X, y, y), "all the rows"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(*noisy())


def test_partial_fit_refuses_the_weights_that_a_failed_refit_left():
    model, (X, y) = Perceptron(warm_start=True).fit(*noisy(d=2)), noisy(d=500)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * y)
    with pytest.raises(ValueError, match=r"coef_ has shape \(1, 2\).*\(1, 500\)"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("penalty", [None, "l2", "elasticnet"])
@pytest.mark.parametrize("k", [2, 4])
def test_empty_columns_do_not_change_a_stream_of_sparse_batches(k, penalty):
    X, y = noisy(60, 40, k, density=0.1)
    wide = sparse.csr_array(np.c_[np.zeros((60, 5000)), X])
    narrow, hashed, earlier = *(Perceptron(penalty=penalty, alpha=0.01) for _ in "ab"), []
    for rows in np.split(np.arange(60), 6):
        narrow.partial_fit(sparse.csr_array(X[rows]), y[rows], classes=range(k))
        hashed.partial_fit(wide[rows], y[rows], classes=range(k))
        earlier.append((narrow.coef_, hashed.coef_))
    for expected, found in earlier:
        assert_allclose(found[:, 5000:], expected, atol=1e-12)
    assert_allclose(hashed.decision_function(wide[:3]), narrow.decision_function(X[:3]))
    assert_allclose(hashed.decision_function(sparse.csr_array((1, 5040)))[0], hashed.intercept_)


def test_a_sparse_batch_copies_the_weights_only_if_the_user_holds_them():
    X, y = noisy(60, 40, 4, density=0.1)
    X = sparse.hstack([sparse.csr_array((60, 100_000)), sparse.csr_array(X)], "csr")
    model = Perceptron().partial_fit(X[:20], y[:20], classes=range(4))
    tracemalloc.start()
    model.partial_fit(X[20:40], y[20:40])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.coef_.nbytes / 10
    view, before = model.coef_[:, -40:], model.coef_[:, -40:].copy()
    model.partial_fit(X[40:], y[40:])
    assert_array_equal(view, before)
    assert (model.coef_[:, -40:] != before).any()
