"""Each limit on threads holds, and none is changed."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fastclf._core.threads.limits import grant_threads, limit_blas, limit_threads, thread_count

pytestmark = pytest.mark.skipif(thread_count() < 2, reason="needs two threads")


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_n_jobs_lasts_for_its_block_in_its_thread():
    available = thread_count()
    limits = {None: available, -1: available, -2: available - 1, 1: 1, 10**6: available}
    for n_jobs, expected in limits.items():
        with limit_threads(n_jobs), limit_threads(-1):
            assert thread_count() == expected
        assert thread_count() == available


def test_threadpoolctl_limits_every_thread():
    with threadpool_limits(1):
        assert thread_count() == in_another_thread(thread_count) == 1
        with grant_threads(2):
            assert thread_count() == 2


def test_our_own_limit_on_blas_limits_no_loop_and_raises_no_limit():
    def blas_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), limit_blas(1):
        assert blas_counts() <= {1}
        assert in_another_thread(thread_count) > 1
    with threadpool_limits(1, "blas"), limit_blas(2):
        assert blas_counts() <= {1}


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")  # noqa: PTH112
@pytest.mark.parametrize(
    ("setup", "variables", "helpers"),
    [
        ("", {}, 2),
        ("", {"NUMBA_NUM_THREADS": 1}, 0),
        ("", {"OMP_NUM_THREADS": "1,4"}, 0),
        ("", {"OMP_THREAD_LIMIT": 1}, 0),
        ("numba.set_num_threads(2)", {}, 1),
        ("threadpool_limits(1)", {}, 0),
        ("joblib.cpu_count = lambda: 1  # As under a container's quota.", {}, 0),
    ],
)
def test_threads_that_a_loop_starts(setup, variables, helpers, run_python):
    script = f"""
        import os, joblib, numba, numpy as np, sklearn
        from threadpoolctl import threadpool_info, threadpool_limits
        from tests._core.threads.test_parallel import add_task_number

        {setup}
        add_task_number(1, np.zeros(9, int), 1, cost=0)
        settings, threads = threadpool_info(), len(os.listdir("/proc/self/task"))
        add_task_number(9, np.zeros(9, int), 1, cost=1e6)
        assert threadpool_info() == settings
        print(len(os.listdir("/proc/self/task")) - threads)
    """
    assert run_python(script, **{"NUMBA_NUM_THREADS": 3} | variables) == str(helpers)


def test_a_variable_raised_after_the_import_adds_no_threads(run_python):
    script = """
        import os, numba
        from fastclf._core.threads.limits import thread_count

        os.environ["NUMBA_NUM_THREADS"] = "64"
        numba.njit(lambda: 0)()
        print(numba.config.NUMBA_NUM_THREADS, thread_count())
    """
    assert run_python(script, NUMBA_NUM_THREADS=1) == "64 1"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_an_affinity_holds_whenever_it_is_set():
    def pinned():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return thread_count()

    with threadpool_limits(os.cpu_count(), "blas"):
        available = thread_count()
        assert in_another_thread(pinned) == 1
        assert thread_count() == available


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_another_threads_fit_gets_blas_back(run_python):
    script = """
        import os, threading, scipy.linalg
        from threadpoolctl import threadpool_info, threadpool_limits
        from fastclf._core.threads.limits import limit_blas

        def counts():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

        def fit():
            with limit_blas(1):
                meeting.wait()
                meeting.wait()

        threadpool_limits(2, "blas")
        meeting = threading.Barrier(2)
        threading.Thread(target=fit).start()
        meeting.wait()
        if not os.fork():
            inherited = counts()
            with limit_blas(1):
                print(inherited <= {2}, counts() <= {1}, flush=True)
            os._exit(0)
        os.wait()
        meeting.wait()
    """
    assert run_python(script) == "True True"
