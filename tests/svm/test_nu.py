"""NuSVC, NuSVR and OneClassSVM: against LIBSVM, their own conditions, and what nu promises."""

import itertools
import re
import warnings

import numpy as np
import pytest
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning

from fastclf.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.svm.reference import (
    KERNELS,
    blobs,
    column,
    data_for,
    dense,
    gram,
    libsvm,
    pair_values,
    solutions,
    wave,
)

MACHINES = [NuSVC, NuSVR, OneClassSVM]
all_machines = pytest.mark.parametrize("machine", MACHINES)


def problem(machine, n=120, d=5, k=3, seed=0, density=1.0):
    """Classes far enough apart for a margin, and one class far enough from the origin."""
    if machine is NuSVC:
        return blobs(n, d, k, seed, distance=5, density=density)
    X, y = wave(n, d, seed, density)
    return X + (X != 0) * (machine is OneClassSVM), y


def sides(model, X, y, weights):
    """Yield, for each side of each problem: alpha, its bounds, and how far out each row is."""
    coefficients, values = solutions(model, len(y))[0], pair_values(model, X)
    if isinstance(model, OneClassSVM):
        yield coefficients[0], weights, -values[:, 0], model.nu * weights.sum()
    elif isinstance(model, NuSVR):
        for sign in (1, -1):
            outside = sign * (y - values[:, 0]) - model.epsilon_
            total = model.C * model.nu * weights.sum() / 2 if model.epsilon_ > model.tol else None
            yield np.maximum(sign * coefficients[0], 0), model.C * weights, outside, total
    else:
        for pair, classes in enumerate(itertools.combinations(model.classes_, 2)):
            total = abs(coefficients[pair]).sum()
            C = total / (model.nu * weights[np.isin(y, classes)].sum())
            for sign, own in zip((1, -1), (y == label for label in classes), strict=True):
                alpha = sign * coefficients[pair, own]
                yield alpha, C * weights[own], 1 - sign * values[own, pair], total / 2


def assert_optimal(model, X, y, weights=None):
    """Check the KKT conditions on the model's own outputs, and those against a naive kernel."""
    assert model.converged_ is True
    weights = np.ones(len(y)) if weights is None else weights
    c, b = solutions(model, len(y))
    K = gram(model, X, X[model.support_])
    assert_allclose(pair_values(model, X), K @ c[:, model.support_].T + b, atol=1e-8, rtol=1e-9)
    stated = model.kkt_violation_.max() + 1e-12
    assert stated <= model.tol + 1e-12
    for alpha, bounds, outside, total in sides(model, X, y, weights):
        assert np.all((alpha >= 0) & (alpha <= bounds * (1 + 1e-9)))
        assert total is None or alpha.sum() == pytest.approx(total, rel=1e-9)
        most = outside[alpha < bounds * (1 - 1e-9)].max(initial=-np.inf)
        least = outside[alpha > 0].min(initial=np.inf)
        assert max(most, -least, most - least) <= stated * (1 if total else 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_conventions_of_the_classifier(check_conventions):
    excused = {"check_class_weight_classifiers": "class_weight is ignored, as in scikit-learn"}
    # The default nu is infeasible for the classes of the checks of weights.
    check_conventions(NuSVC(), {"tol": 1e-12, "nu": 0.3}, excused)


def test_scikit_learn_conventions_of_the_regressor(check_conventions):
    check_conventions(NuSVR())


def test_scikit_learn_conventions_of_the_detector(check_conventions):
    reason = "they compare the labels of support vectors, which lie exactly on the boundary"
    names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    check_conventions(OneClassSVM(), excused=dict.fromkeys(names, reason))


@all_machines
def test_same_defaults(machine):
    theirs = getattr(sklearn.svm, machine.__name__)().get_params()
    if machine is NuSVC:
        theirs["probability"] = False
    assert machine().get_params() == theirs | {"max_time": None}


@all_machines
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
def test_same_model_as_scikit_learn(machine, kernel, container, subtests):
    X, y = problem(machine, n=71, density=0.9)
    model = machine(**KERNELS[kernel], nu=0.41, tol=1e-8).fit(container(X), y)
    twin = libsvm(model).fit(container(X), y)
    names = [name for name in dir(twin) if name[-1] == "_" != name[0] and "prob" not in name]
    for name in (name for name in names if hasattr(twin, name)):
        with subtests.test(name):
            ours, theirs = getattr(model, name), getattr(twin, name)
            assert type(ours) is type(theirs)
            ours, theirs = dense(ours), dense(theirs)
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            if name != "n_iter_":
                assert_allclose(ours, theirs, atol=2e-3, rtol=2e-3)
    queries = container(problem(machine, seed=1)[0])
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(model, method) == hasattr(twin, method)
        if hasattr(twin, method):
            ours, theirs = getattr(model, method)(queries), getattr(twin, method)(queries)
            assert_allclose(ours, theirs, atol=1e-3, strict=True)


@pytest.mark.parametrize(("machine", "svm_type"), [(NuSVC, 1), (OneClassSVM, 2), (NuSVR, 4)])
def test_the_objective_is_the_one_that_libsvm_prints(machine, svm_type):
    X, y = problem(machine, n=900, k=2)
    model, printed = machine(nu=0.3, gamma=0.2, tol=1e-5).fit(X, y), []
    options = svmutil.svm_parameter(f"-s {svm_type} -n 0.3 -g 0.2 -e 1e-6")
    options.print_func = svmutil.PRINT_STRING_FUN(lambda text: printed.append(text.decode()))
    svmutil.svm_train(svmutil.svm_problem(y, X), options)
    found = dict(re.findall(r"(\w+) = (-?[\d.]+)", "".join(printed)))
    assert model.dual_objective_[0] == pytest.approx(float(found["obj"]), rel=1e-4)
    if machine is NuSVR:
        assert model.epsilon_ == pytest.approx(float(found["epsilon"]), abs=1e-4)


@all_machines
@pytest.mark.parametrize(
    ("n", "d", "density", "options"),
    [
        (400, 5, 1, {"gamma": 0.1}),
        (5000, 6, 1, {"gamma": 0.1}),
        (2000, 6, 1, {"gamma": 0.1, "tol": 1e-8}),
        (2000, 6, 1, {"gamma": 0.1, "shrinking": False}),
        (2000, 6, 1, {"kernel": "linear"}),
        (1500, 6, 1, KERNELS["poly"]),
        (1200, 200, 1, {"gamma": 0.004}),
        (1200, 200, 1, {"gamma": 0.004, "cache_size": 1}),
        (1200, 300, 0.05, {"gamma": 0.05}),
    ],
    ids=str,
)
def test_every_path_of_the_solver_reaches_the_optimum(machine, n, d, density, options, rng):
    X, y = problem(machine, n, d, density=density)
    weights = rng.uniform(0.2, 3, n) * (rng.random(n) > 0.1)
    rows = sparse.csr_array(X) if density < 1 else X
    assert_optimal(machine(nu=0.45, **options).fit(rows, y, weights), X, y, weights)


@given(
    machine=st.sampled_from(MACHINES),
    share=st.floats(0.02, 1),
    n=st.sampled_from([12, 90, 700]),
    seed=st.integers(0, 2**32 - 1),
)
def test_nu_bounds_the_margin_errors_and_the_support_vectors(machine, share, n, seed):
    X, y = problem(machine, n, d=8, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.1, 4, n)
    masses = np.bincount(y, weights) if machine is NuSVC else np.ones(2)
    nu = share * 2 * masses.min() / (masses.min() + masses.max())
    model = machine(nu=nu, gamma=0.2, tol=1e-6).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    for pair, c in enumerate(solutions(model, n)[0]):
        if machine is NuSVC:
            own = np.isin(y, list(itertools.combinations(range(3), 2))[pair])
            outside = model.slack(X, y)[:, pair]
        else:
            own = np.ones(n, bool)
            outside = model.slack(X, y) if machine is NuSVR else -model.decision_function(X)
        shares = own * weights / weights[own].sum()
        assert shares[outside > 3e-6].sum() <= nu + 1e-9
        assert shares[c != 0].sum() >= nu - 1e-9 or model.epsilon_ < 1e-6


@given(machine=st.sampled_from(MACHINES), seed=st.integers(0, 2**32 - 1))
def test_whole_weights_act_as_copies(machine, seed):
    X, y = problem(machine, n=60, k=2, seed=seed)
    counts, model = np.random.default_rng(seed).integers(0, 4, 60), machine(nu=0.23, tol=1e-9)
    weighted = clone(model).fit(np.where(counts[:, None], X, 1e30), y, sample_weight=counts)
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(pair_values(weighted, X), pair_values(model, X), atol=1e-6)


def test_nu_svc_is_svc_with_the_c_that_it_finds():
    X, y = blobs(n=800)
    model = NuSVC(nu=0.5, tol=1e-7).fit(X, y)
    twin = SVC(C=abs(model.dual_coef_).max(), tol=1e-7).fit(X, y)
    assert_allclose(model.decision_function(X), twin.decision_function(X), atol=1e-5)
    assert_allclose(model.margin_, twin.margin_, rtol=1e-5)


@pytest.mark.parametrize(("nu", "C"), [(0.3, 3), (1, 3), (0.9, 1e3)])
def test_nu_svr_is_svr_with_the_tube_that_it_finds(nu, C):
    X, y = wave(n=300)
    model = NuSVR(nu=nu, C=C, tol=1e-7).fit(X, y + 1e6)
    twin = SVR(epsilon=model.epsilon_, C=C, tol=1e-7).fit(X, y + 1e6)
    assert_allclose(model.predict(X), twin.predict(X), atol=1e-5, rtol=0)
    assert len(set(model.support_)) == len(model.support_)


@pytest.mark.parametrize(("scale", "weight"), [(1e-9, 1), (1e9, 1), (1, 1e-12), (1, 1e12)])
@pytest.mark.parametrize("n", [100, 1500])
def test_nu_svc_does_not_mind_units(n, scale, weight):
    X, y = problem(NuSVC, n)
    plain = NuSVC(kernel="linear", tol=1e-5).fit(X, y)
    model = clone(plain).fit(scale * X, y, sample_weight=weight)
    assert model.converged_
    assert_allclose(pair_values(model, scale * X), pair_values(plain, X), atol=1e-3)


@all_machines
def test_precomputed_and_callable_kernels(machine):
    X, y = problem(machine, n=700)
    model = machine(gamma=0.1, tol=1e-7).fit(X, y)
    given = machine(kernel="precomputed", tol=1e-7).fit(gram(model, X, X), y)
    called = machine(kernel=lambda A, B: gram(model, A, B), tol=1e-7).fit(X, y)
    assert_allclose(pair_values(given, gram(model, X[:9], X)), pair_values(model, X[:9]), atol=1e-5)
    assert_allclose(pair_values(called, X[:9]), pair_values(model, X[:9]), atol=1e-5)


def test_an_infeasible_nu_names_the_classes_and_the_limit():
    X, y = column(*range(12)), ["rare"] + ["some"] * 2 + ["many"] * 9
    with pytest.raises(ValueError, match=r"nu is infeasible.*'rare'.*'many'.*under 0\.2,"):
        NuSVC(nu=0.21).fit(X, y)
    assert NuSVC(nu=0.21).fit(X, y, sample_weight=[2] + [1] * 11).converged_


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("sizes", [(1, 1), (1, 9), (10, 30), (700, 700), (2, 2000)])
def test_the_largest_feasible_nu(sizes, probability, rng):
    y = np.repeat([0, 1], sizes)
    X = rng.normal(size=(len(y), 3)) + 4 * y[:, None]
    model = NuSVC(nu=2 * sizes[0] / len(y), gamma=0.2, probability=probability).fit(X, y)
    assert_optimal(model, X, y)
    assert model.n_support_[0] == sizes[0]
    assert not probability or np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("nu", [1e-9, 1])
@pytest.mark.parametrize("n", [1, 2, 800])
@pytest.mark.parametrize("machine", [NuSVR, OneClassSVM])
def test_the_ends_of_the_range_of_nu(machine, n, nu):
    X, y = problem(machine, n)
    assert_optimal(machine(nu=nu, gamma=0.2).fit(X, y), X, y)


@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", *blobs(n=100, distance=0.5)),
        ("linear", *blobs(n=1500, distance=0.5)),
        ("rbf", *make_moons(600, noise=1.0, random_state=0)),
        ("rbf", np.ones((10, 2)), np.arange(10) % 2),
    ],
    ids=["few", "many", "moons", "identical"],
)
def test_a_nu_that_leaves_no_margin_is_named(kernel, X, y):
    with pytest.warns(ConvergenceWarning, match="no margin.*raise nu"):
        model = NuSVC(nu=0.1, kernel=kernel).fit(X, y)
    assert model.converged_ is False
    assert model.kkt_violation_[0] > model.tol
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("n", [150, 900])
def test_a_thin_margin_is_resolved_to_tol_in_the_decision_values(n):
    X, y = blobs(n, d=4)
    model = NuSVC(nu=0.15, gamma=0.15).fit(X, y)
    assert abs(model.dual_coef_).max() > 300
    assert_optimal(model, X, y)


def test_a_negative_margin_turns_the_function_round_as_in_libsvm():
    X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="no margin.*sigmoid"):
        model = NuSVC(kernel="sigmoid").fit(X, y)
    assert model.score(X, y) > libsvm(model).fit(X, y).score(X, y) - 0.1


def test_targets_that_are_small_beside_tol_are_named(rng):
    X = rng.normal(size=(80, 2))
    y = 1e-5 * np.sin(X[:, 0])
    with pytest.warns(UserWarning, match="deviation is only .*Scale y"):
        NuSVR().fit(X, y)
    with warnings.catch_warnings(action="error"):
        assert NuSVR(C=1e-5, tol=1e-8).fit(X, y).score(X, y) > 0.9


def test_class_weight_is_ignored_with_a_warning():
    X, y = problem(NuSVC)
    with pytest.warns(UserWarning, match="ignores class_weight"):
        model = NuSVC(class_weight={0: 0, 1: 9}).fit(X, y)
    assert_array_equal(model.dual_coef_, NuSVC().fit(X, y).dual_coef_)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_are_near_those_of_libsvm():
    X, y = problem(NuSVC, n=1200)
    model = NuSVC(nu=0.3, probability=True, random_state=0).fit(X, y)
    theirs = sklearn.svm.NuSVC(nu=0.3, probability=True, random_state=0).fit(X, y)
    assert abs(model.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.005


def test_one_class_labels_follow_the_decision_values_next_to_the_boundary():
    X, _ = problem(OneClassSVM, n=3000)
    model = OneClassSVM(tol=1e-7).fit(X)
    assert_array_equal(model.predict(X), np.where(model.decision_function(X) > 0, 1, -1))
    assert_array_equal(model.fit_predict(X), model.predict(X))


@all_machines
@pytest.mark.parametrize("max_iter", [0, 3])
def test_max_iter_leaves_a_feasible_model(machine, max_iter):
    X, y = problem(machine, n=1300)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = machine(max_iter=max_iter, gamma=0.2).fit(X, y)
    assert np.all(model.n_iter_ <= max_iter)
    for alpha, bounds, _, total in sides(model, X, y, np.ones(len(y))):
        assert np.all(alpha <= bounds * (1 + 1e-9))
        if machine is NuSVR:  # Until the optimum, a row's two variables may cancel.
            assert alpha.sum() == pytest.approx(abs(model.dual_coef_).sum() / 2)
        else:
            assert alpha.sum() == pytest.approx(total)


@all_machines
@pytest.mark.parametrize("nu", [0, 1.1, "half"])
def test_a_bad_nu_is_named(machine, nu):
    with pytest.raises(ValueError, match="'nu'"):
        machine(nu=nu).fit(*data_for(machine()))


@all_machines
def test_progress_changes_nothing(machine, capfd):
    X, y = problem(machine, n=900)
    with warnings.catch_warnings(action="error"):
        shown = machine(verbose=True).fit(X, y)
    assert machine.__name__ in capfd.readouterr().err
    assert_array_equal(shown.dual_coef_, machine().fit(X, y).dual_coef_)
