"""Parallel loops run each task once, from any thread and in forked children."""

import contextlib
import ctypes
import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastclf._core.threads import team
from fastclf._core.threads.limits import limit_threads
from fastclf._core.threads.parallel import parallel


@parallel
def add_task_number(task, out, factor):
    if factor < 0 and task == 5:
        raise ValueError("task five failed")
    out[task] += factor * (task + 1)


@parallel
def meet(task, arrived):
    """End only when every task has begun, so each needs a thread of its own."""
    arrived[task] = 1
    for other in range(len(arrived)):
        while not team._read(arrived.ctypes.data + 8 * other):
            pass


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


@parallel
def ring_at(task, done, ringing, kill, process, number):
    done[task] = 1
    if task == ringing:
        team.call_address(kill, process, number)
    for _ in range(1000):
        team._pause()


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs POSIX signals")
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("raises", [False, True])
def test_a_signal_is_handled_within_a_loop_and_stops_it_only_by_raising(raises, n_threads):
    done, seen = np.zeros(10**7 if raises else 2000, np.int8), []

    def handle(number, _):
        seen.append(number)
        if raises:
            raise TimeoutError

    kill = ctypes.cast(ctypes.CDLL(None).kill, ctypes.c_void_p).value
    before = signal.signal(signal.SIGUSR1, handle)
    outcome = pytest.raises(TimeoutError) if raises else contextlib.nullcontext()
    try:
        with limit_threads(n_threads), outcome:
            ring_at(len(done), done, 3, kill, os.getpid(), int(signal.SIGUSR1), cost=1e15)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert seen == [signal.SIGUSR1]
    assert done.all() != raises


def test_helpers_take_tasks_whether_they_spin_or_sleep(run_python):
    script = """
        import time
        import numpy as np
        from tests._core.threads.test_parallel import add_task_number, meet

        for pause in [0, 0.01] * 3:
            meet(4, arrived := np.zeros(4, int), cost=1e6)
            time.sleep(pause)
        out = np.zeros(7, int)
        for _ in range(20_000):
            add_task_number(7, out, 1, cost=1e6)
        print(*arrived, *out // 20_000)
    """
    for policy in ("active", "passive"):
        printed = run_python(script, NUMBA_NUM_THREADS=4, OMP_WAIT_POLICY=policy)
        assert printed == "1 1 1 1 1 2 3 4 5 6 7"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_safe_from_threads_and_forked_children(run_python):
    script = """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor

        import numpy as np
        from fastclf._core.threads.limits import limit_threads
        from tests._core.threads.test_parallel import add_task_number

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
        print("done")
    """
    assert run_python(script, NUMBA_NUM_THREADS=2) == "done"
