"""Ways to run every estimator at once with something else. They need a process of their own."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
from threadpoolctl import threadpool_info, threadpool_limits

from tests.reliability.estimators import CASES, answers, run_all


def fit_all():
    return {name: case.fit(*case.data()[:2]) for name, case in CASES.items()}


def ask_all(models):
    return {name: answers(model, CASES[name].data()[2]) for name, model in models.items()}


def on_threads(count):
    numba.set_num_threads(count)
    return run_all()


def from_four_threads(job):
    """Run `job(name)` four times at once, for one estimator after another."""
    with ThreadPoolExecutor(4) as pool:
        found = {name: list(pool.map(job, [name] * 4)) for name in CASES}
    return [{name: found[name][thread] for name in CASES} for thread in range(4)]


def in_a_child(method):
    """Fit in a child process, and there use models that the parent has fitted and used."""
    ask_all(models := fit_all())
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return [pool.submit(run_all).result(), pool.submit(ask_all, models).result()]


def play_all():
    """Return the answers of every estimator, in each scenario."""
    found = {f"on {count} threads": [on_threads(count)] for count in (1, 5, 2)}
    found["fitted by four threads"] = from_four_threads(lambda name: CASES[name].run())
    # No model has answered yet, so the threads also race to build what it derives on first use.
    shared = fit_all()
    found["shared by four threads"] = from_four_threads(
        lambda name: answers(shared[name], CASES[name].data()[2])
    )
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        found[f"in a child, by {method}"] = in_a_child(method)
    return found


def with_threaded_blas():
    """Return the answers of four threads, and the process's settings before and after."""

    def settings():
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        return {pool["filepath"]: pool["num_threads"] for pool in pools}, repr(warnings.filters)

    with threadpool_limits(2, "blas"):
        before = settings()
        return from_four_threads(lambda name: CASES[name].run()), before, settings()
