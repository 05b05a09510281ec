"""Parallel loops run each task once, from any thread and in forked children."""

import os

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclf._core.parallel import limit_threads, parallel


@parallel
def add_task_number(task, out, factor):
    if factor < 0 and task == 5:
        raise ValueError("task five failed")
    out[task] += factor * (task + 1)


@pytest.mark.parametrize("cost", [0, 1e6, 3e9, 1e15])
@pytest.mark.parametrize("n_tasks", [0, 1, 2, 3, 1001])
def test_every_task_runs_exactly_once(n_tasks, cost):
    out = np.zeros(n_tasks + 1, int)
    add_task_number(n_tasks, out, 2, cost=cost)
    assert_array_equal(out, [*range(2, 2 * n_tasks + 1, 2), 0])


@pytest.mark.parametrize("cost", [0, 1e6])
def test_an_error_in_a_task_reaches_the_caller(cost):
    with pytest.raises(ValueError, match="task five failed"):
        add_task_number(9, np.zeros(9, int), -1, cost=cost)
    out = np.zeros(9, int)
    add_task_number(9, out, 1, cost=cost)
    assert_array_equal(out, range(1, 10))


def test_a_thread_limit_lasts_for_its_block():
    available = numba.get_num_threads()
    limits = {None: available, -1: available, -2: max(available - 1, 1), 1: 1, 10**6: available}
    for n_jobs, expected in limits.items():
        with limit_threads(n_jobs):
            assert numba.get_num_threads() == expected
        assert numba.get_num_threads() == available


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_safe_from_threads_and_forked_children(layer, run_python):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", exc_type=ImportError)
    script = """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor

        import numba
        import numpy as np
        from fastclf._core.parallel import limit_threads
        from tests._core.test_parallel import add_task_number

        def work(factor):
            out = np.zeros(20_000, int)
            with limit_threads(2):
                for _ in range(20):
                    add_task_number(len(out), out, factor, cost=1e6)
            assert np.array_equal(out, 20 * factor * np.arange(1, len(out) + 1))

        def fork():
            child = multiprocessing.get_context("fork").Process(target=work, args=[3])
            child.start()
            child.join()
            assert child.exitcode == 0

        work(1)
        fork()
        with ThreadPoolExecutor(4) as pool:
            running = pool.map(work, range(16))
            fork()
            list(running)
        print(numba.threading_layer())
    """
    assert run_python(script, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=2) == layer
