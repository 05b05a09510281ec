"""Limits, progress and interruption. A fit that stops early says so."""

import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastclf.svm import SVC, SVR, NuSVR, OneClassSVM
from fastclf.svm._linear import solver
from fastclf.svm._smo import residuals
from tests.reliability.alarm import needs_alarm, seconds_to_stop
from tests.svm.extended import mixed_scales
from tests.svm.reference import assert_optimal, blobs, data_for, duals, solutions

both_machines = pytest.mark.parametrize("machine", [SVC, SVR])
endless_fits = pytest.mark.parametrize(("machine", "k"), [(SVC, 2), (SVC, 6), (SVR, 6)])
# The linear kernel, but with no primal to turn to.
ENDLESS = {"kernel": "poly", "degree": 1, "gamma": 1.0}


def endless(k):
    """Noise in columns of very different size, on which SMO crawls."""
    X, y = blobs(n=3000, d=100, k=k, distance=0)
    return X * np.logspace(0, 5, 100), y


@both_machines
@pytest.mark.parametrize("max_iter", [0, 1, 25])
def test_max_iter_leaves_a_feasible_model_and_an_honest_report(machine, max_iter):
    model = machine(gamma=0.2, max_iter=max_iter)
    X, y = data_for(model, n=1300)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    assert model.converged_ is False
    assert model.fit_status_ == 1
    assert np.all(model.n_iter_ <= max_iter)
    assert np.isfinite(model.predict(X)).all()
    for pair, dual in enumerate(duals(model, X, y)):
        c = solutions(model, len(y))[0][pair, dual.rows]
        low, high = dual.intercept_range(c)
        assert abs(c.sum()) < 1e-10
        assert_allclose(model.kkt_violation_[pair], low - high, rtol=1e-4)
        assert_allclose(model.dual_objective_[pair], dual.objective(c), rtol=1e-5)


@endless_fits
def test_max_time_stops_the_fit_and_suggests_scaling(machine, k):
    X, y = endless(k)
    with pytest.warns(ConvergenceWarning, match="max_time") as caught:
        model = machine(**ENDLESS, max_time=0.1).fit(X, y)
    assert len(caught) == 1
    assert "scal" in str(caught[0].message).lower()
    assert model.converged_ is False
    assert model.kkt_violation_.max() > model.tol
    assert np.isfinite(model.predict(X)).all()


@both_machines
def test_max_time_stops_the_primal_too(machine, monkeypatch):
    now, minimise = [0.0], solver.minimise

    def slowly(*args, **options):
        now[0] += 10
        return minimise(*args, **options)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(solver, "minimise", slowly)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert not machine(kernel="linear", max_time=5).fit(*mixed_scales(0)).converged_
    assert now == [10]


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7])
@pytest.mark.parametrize("model", [SVC(C=10), SVR(C=10), NuSVR(), OneClassSVM()], ids=repr)
def test_max_time_covers_the_closing_work(model, share, monkeypatch):
    """On a clock that only the passes over the kernel move."""
    now, subtract = [0.0], residuals._subtract

    def timed(*args, cost):
        now[0] += cost
        subtract(*args, cost=cost)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(residuals, "_subtract", timed)
    X, y = data_for(model, n=4000, k=2)
    model = clone(model).fit(X, y)
    limit, now[0] = share * now[0], 0.0
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=limit).fit(X, y)
    assert now[0] <= 1.05 * limit
    assert np.isfinite(model.predict(X)).all()


def test_max_time_covers_the_calibration_too():
    X, y = endless(3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(**ENDLESS, probability=True, max_time=0.1).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_calibration_cut_short_is_reported(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    class TimeEndsWhenFoldsAreDrawn(np.random.RandomState):
        def shuffle(self, items):
            now[0] = 1e9
            super().shuffle(items)

    model = SVC(probability=True, random_state=TimeEndsWhenFoldsAreDrawn(0), max_time=10)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(*blobs(n=1300))
    assert model.converged_ is False


@pytest.mark.published
def test_unscaled_spambase_returns_within_max_time(load_published):
    X, y = load_published("spambase")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="linear", max_time=5).fit(X, y)
    advice = [str(warning.message).lower() for warning in caught]
    assert model.converged_ or any("scal" in message for message in advice)


@both_machines
@pytest.mark.filterwarnings("error")
def test_limits_that_are_not_reached_change_nothing(machine):
    X, y = data_for(machine(), n=700)
    limited = machine(max_iter=10**9, max_time=1e6).fit(X, y)
    assert_array_equal(limited.dual_coef_, machine().fit(X, y).dual_coef_)


@both_machines
@pytest.mark.parametrize("n", [120, 1500])
def test_an_unreachable_tolerance_ends_with_a_warning(machine, n):
    model = machine(tol=1e-300, max_time=10)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(*data_for(model, n=n, d=10, k=2))
    assert "max_time" not in str(caught[0].message)
    assert model.converged_ is False
    assert model.kkt_violation_.max() < 1e-10


@both_machines
def test_progress_is_shown_only_on_request(machine, capfd):
    X, y = data_for(machine(), n=700)
    quiet = machine().fit(X, y)
    assert capfd.readouterr() == ("", "")
    verbose = machine(verbose=True).fit(X, y)
    assert "%" in capfd.readouterr().err
    assert_array_equal(verbose.dual_coef_, quiet.dual_coef_)


@needs_alarm
@endless_fits
def test_ctrl_c_ends_the_fit_and_leaves_the_estimator_usable(machine, k):
    model = machine(**ENDLESS)
    assert seconds_to_stop(lambda: model.fit(*endless(k))) < 1
    X, y = data_for(model)
    assert_optimal(model.fit(X, y), X, y)
