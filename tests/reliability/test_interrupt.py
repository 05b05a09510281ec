"""Ctrl-C stops a long job within a second, and leaves the estimator usable.

The second is one of this process's CPU time, summed over its threads. That is no less than the
wait on an idle machine, and does not grow on a busy one.
"""

import signal
import time

import numpy as np
import pytest
from numba.core import event
from sklearn.base import clone

from tests.reliability.estimators import CASES, answers, assert_identical

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGPROF"), reason="needs a CPU-time alarm")

HEAD_START = 0.6  # Enough to get past the input checks.

# Shapes of noise, and parameters, on which a fit and its answers would take many seconds.
LONG_JOBS = {
    "SVC": ((200_000, 50), {}),
    "SVC-wide": ((40_000, 800), {}),
    "SVR": ((200_000, 50), {}),
    "LinearSVC": ((16_000, 2000), {"loss": "hinge", "C": 1e4, "tol": 1e-12}),
    "KNeighborsClassifier": ((400_000, 40), {}),
    "NearestNeighbors": ((100_000, 320), {}),
    "CondensedNearestNeighbor": ((400_000, 40), {}),
    "Perceptron": ((200_000, 50), {"max_iter": 2000}),
    "LogisticRegression": ((8000, 4000), {"C": 1e4, "tol": 1e-14}),
    "PCA": ((6400, 5000), {}),
    "LinearDiscriminantAnalysis": ((6400, 5000), {}),
    "KernelDiscriminantAnalysis": ((6400, 5000), {}),
    "BaggingClassifier": ((50_000, 100), {"n_estimators": 1000}),
    "BaggingClassifier-table": ((400_000, 40), {}),
}


class Alarm(event.Listener):
    """Rings after the head start, which begins again whenever the compiler has run."""

    depth = 0

    def set(self):
        self.due = time.process_time() + HEAD_START
        signal.setitimer(signal.ITIMER_PROF, HEAD_START)

    def on_start(self, _):
        self.depth += 1
        signal.setitimer(signal.ITIMER_PROF, 0)

    def on_end(self, _):
        self.depth -= 1
        if not self.depth:
            self.set()


def seconds_to_stop(job):
    """Interrupt a job as Ctrl-C does. A timer thread would miss a call that holds the GIL."""
    alarm, handler = Alarm(), signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        with event.install_listener("numba:compiler_lock", alarm):
            alarm.set()
            with pytest.raises(KeyboardInterrupt):
                job()
            return time.process_time() - alarm.due
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).random(32_000_000)


@pytest.mark.parametrize("name", CASES)
def test_a_long_job_stops_and_the_estimator_fits_again(name, noise):
    case, ((n, d), parameters) = CASES[name], LONG_JOBS[name]
    expected = case.run()
    X, y = noise[: n * d].reshape(n, d), np.arange(n) % 3
    model = clone(case.estimator).set_params(**parameters)
    assert seconds_to_stop(lambda: answers(model.fit(X, y), X)) < 1

    X, y, queries = case.data()
    model.set_params(**{key: getattr(case.estimator, key) for key in parameters})
    assert_identical(answers(model.fit(X, y), queries), expected)


@pytest.mark.parametrize("name", ["SVC", "SVR", "KernelDiscriminantAnalysis"])
def test_a_long_prediction_stops(name, noise):
    model = CASES[name].fit(noise[: 2500 * 8].reshape(-1, 8), np.arange(2500) % 3)
    assert seconds_to_stop(lambda: model.predict(noise.reshape(-1, 8))) < 1
