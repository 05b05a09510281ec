"""Threads and child processes change no bit of an answer."""

import pickle

from tests.reliability import scenarios
from tests.reliability.estimators import CASES, assert_agree, assert_identical, run_all


def test_threads_and_children_give_the_same_bits(run_python, tmp_path, subtests):
    script = f"""
        import pathlib, pickle
        from tests.reliability.scenarios import play_all

        pathlib.Path({str(tmp_path / "found")!r}).write_bytes(pickle.dumps(play_all()))
    """
    run_python(script, NUMBA_NUM_THREADS=5, OPENBLAS_NUM_THREADS=1)
    found = pickle.loads((tmp_path / "found").read_bytes())
    (expected,) = found.pop("on 1 threads")
    for scenario, runs in found.items():
        for name in CASES:
            with subtests.test(f"{name} {scenario}"):
                for run in runs:
                    assert_identical(run[name], expected[name])


def test_threads_that_share_a_threaded_blas_agree_and_leave_the_process_as_it_was():
    expected = run_all()
    runs, before, after = scenarios.with_threaded_blas()
    for run in runs:
        for name, case in CASES.items():
            assert_agree(run[name], expected[name], case.slack)
    assert after == before
