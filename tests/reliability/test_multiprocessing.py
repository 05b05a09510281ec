"""fastclf leaves `multiprocessing` as it found it, and no child can block its parent."""

import os

import pytest

FITTED = """
        import multiprocessing
        import numpy as np
        from fastclf.neighbors import KNeighborsClassifier

        X, y = np.random.default_rng(0).normal(size=(2000, 8)), np.arange(2000) % 3
        model = KNeighborsClassifier().fit(X, y)
        expected = model.predict(X)
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def test_the_start_method_can_be_chosen_after_a_parallel_call(run_python):
    script = """
        multiprocessing.set_start_method("spawn")
        print(multiprocessing.get_start_method())
    """
    assert run_python(FITTED + script, NUMBA_NUM_THREADS=2) == "spawn"


def test_a_progress_bar_leaves_the_start_method_and_the_users_bars_alone(run_python):
    script = """
        import contextlib, io, multiprocessing
        from tqdm.auto import tqdm
        from fastclf._core.progress import progress_bar

        with contextlib.redirect_stderr(io.StringIO()) as shown:
            with progress_bar(True, "Fitting", 2) as report:
                report(2)
        print(multiprocessing.get_start_method(allow_none=True))
        print("Fitting: 100%" in shown.getvalue(), type(tqdm.get_lock()).__name__)
    """
    assert run_python(script).split() == ["None", "True", "TqdmDefaultWriteLock"]


@needs_fork
def test_children_that_are_ended_while_they_predict_block_nothing(run_python):
    script = """
        def predicts(_):
            return [model.predict(X[:50]) for _ in range(3)]

        for _ in range(50):
            with multiprocessing.get_context("fork").Pool(2) as pool:
                next(pool.imap(predicts, range(1000)))
            assert np.array_equal(model.predict(X), expected)
        print("done")
    """
    assert run_python(FITTED + script, NUMBA_NUM_THREADS=2) == "done"


@needs_fork
def test_a_child_forked_while_another_thread_compiles_can_compile(run_python):
    script = """
        import multiprocessing, threading, time
        from numba.core.compiler_lock import global_compiler_lock
        from fastclf._core.compile.jit import jit

        def compile_slowly():
            with global_compiler_lock:
                began.set()
                time.sleep(0.3)

        began = threading.Event()
        threading.Thread(target=compile_slowly).start()
        began.wait()
        child = multiprocessing.get_context("fork").Process(target=jit(lambda: 1), daemon=True)
        child.start()
        child.join(120)
        print(child.exitcode)
    """
    assert run_python(script) == "0"
