"""The other kernel SVMs take `SVC`'s shortcuts, and equal their refits."""

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import model_selection as reference
from sklearn import svm as libsvm
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler

from fastclf import model_selection
from fastclf.svm import SVR, NuSVC, NuSVR, OneClassSVM
from tests.shortcuts import check_shortcut
from tests.svm.reference import KERNELS, blobs

GRIDS = {
    SVR: {"C": [3, 0.3], "epsilon": [0, 0.2]},
    NuSVR: {"C": [3, 0.3], "nu": [0.27, 0.93]},
    NuSVC: {"nu": [0.43, 0.61], "gamma": ["scale", 0.3]},
    OneClassSVM: {"nu": [0.13, 0.61], "gamma": ["scale", 0.3]},
}
machines = pytest.mark.parametrize("machine", GRIDS)


def problem(machine, n, d=4, seed=0, **options):
    X, y = blobs(n=n, d=d, k=3, seed=seed, **options)
    if machine in (SVR, NuSVR):
        return X, 100 + np.sin(X[:, 0]) + X[:, 1] + y
    return X, np.arange(n) % 3


def check(machine, steps, X, y, cv, method="update", weights=None, atol=1e-5, **params):
    model = make_pipeline(*steps, machine(**{"tol": 1e-9, "gamma": 0.2} | params))
    name = model.steps[-1][0]
    if machine is NuSVC:
        model[-1].set_params(decision_function_shape="ovo")
    return check_shortcut(
        model,
        X,
        y,
        cv,
        method,
        grid={f"{name}__{key}": values for key, values in GRIDS[machine].items()},
        outputs=["predict" if machine in (SVR, NuSVR) else "decision_function"],
        params=None if weights is None else {f"{name}__sample_weight": weights},
        atol=atol,
    )


@machines
@pytest.mark.parametrize("route", ["tables", "restarts"], indirect=True)
@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 10**6),
    steps=st.sampled_from([[], [StandardScaler()], [Normalizer(), StandardScaler()]]),
    cv=st.sampled_from([LeaveOneOut(), KFold(2), ShuffleSplit(3, test_size=1, random_state=0)]),
    weighted=st.booleans(),
    outlier=st.booleans(),
)
def test_pipelines(route, machine, seed, steps, cv, weighted, outlier):
    assume(not (outlier and machine is NuSVC))  # Under gamma="scale" it would leave no margin.
    X, y = problem(machine, 24, seed=seed)
    X[seed % 24, 2] += 1e3 * outlier
    weights = np.random.default_rng(seed).uniform(0.7, 1.4, 24) if weighted else None
    check(machine, steps, X, y, cv, weights=weights)


@machines
@pytest.mark.parametrize("route", ["tables", "restarts"], indirect=True)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_kernel(route, machine, kernel, form):
    X, y = problem(machine, 18, d=60, density=0.2)
    weights = np.r_[0, np.ones(16), 2]
    options = {"weights": weights} | KERNELS[kernel]
    assert check(machine, [MaxAbsScaler()], form(X), y, KFold(6), **options) == 0


@machines
def test_larger_problems_at_the_default_tolerance(machine):
    X, y = problem(machine, 900, d=8)
    assert check(machine, [StandardScaler()], X, y, KFold(2), tol=1e-3, atol=1e-2) == 0


@pytest.mark.parametrize(
    ("name", "scoring"),
    [("SVR", None), ("NuSVR", "neg_mean_absolute_error"), ("NuSVC", None), ("OneClassSVM", "f1")],
)
def test_scores_equal_those_of_libsvm(name, scoring):
    (machine,) = (machine for machine in GRIDS if machine.__name__ == name)
    X, y = problem(machine, 90)
    y = np.where(y, 1, -1) if machine is OneClassSVM else y
    found, expected = (
        module.GridSearchCV(model(tol=1e-9), GRIDS[machine], scoring=scoring).fit(X, y)
        for module, model in ((model_selection, machine), (reference, getattr(libsvm, name)))
    )
    assert (found.method_, found.n_refits_) == ("update", 0)
    scores = (search.cv_results_["mean_test_score"] for search in (found, expected))
    assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize("route", ["tables", "restarts"], indirect=True)
def test_a_split_on_which_nu_is_infeasible_fails_as_its_refit_does(route):
    X, y = blobs(n=20)[0], np.arange(20) < 5
    with pytest.warns(Warning, match="infeasible"):
        scores = model_selection.cross_val_score(NuSVC(nu=0.45), X, y, cv=LeaveOneOut())
    assert np.isnan(scores).tolist() == y.tolist()


def test_an_ignored_class_weight_is_still_warned_of():
    with pytest.warns(UserWarning, match="ignores class_weight"):
        model_selection.cross_val_score(NuSVC(class_weight="balanced"), *blobs(n=30))
