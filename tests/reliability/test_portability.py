"""The package gives the same answers wherever it is installed and compiled.

Each test compiles from nothing. The default run takes one cheap estimator through it, and the
marker `portability` takes them all.
"""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.reliability.estimators import CASES, answers, assert_agree, run_all

EVERY_ESTIMATOR = pytest.param(list(CASES), id="all", marks=pytest.mark.portability)
ONE_THEN_ALL = [pytest.param(["LinearDiscriminantAnalysis"], id="one"), EVERY_ESTIMATOR]


@pytest.fixture
def check_elsewhere(run_python, fresh_install, tmp_path):
    """Fit in a new process and compare with this one. Return what it printed."""

    def check(names, setup="", **variables):
        script = f"""
            import pickle, tempfile
            {setup}
            from fastclf._core.compile.jit import on_first_compile
            from tests.reliability.estimators import CASES, answers

            with on_first_compile(lambda: print("compiled")):
                models = {{name: CASES[name].fit(*CASES[name].data()[:2]) for name in {names}}}
                found = {{name: answers(models[name], CASES[name].data()[2]) for name in models}}
            with tempfile.NamedTemporaryFile(dir={str(tmp_path)!r}, delete=False) as file:
                pickle.dump((models, found), file)
            print(file.name)
        """
        *printed, path = run_python(script, **fresh_install | variables).splitlines()
        models, found = pickle.loads(Path(path).read_bytes())
        for name, expected in run_all(names).items():
            assert_agree(found[name], expected, CASES[name].slack)
            # A model that moves to another processor keeps its answers.
            assert_agree(answers(models[name], CASES[name].data()[2]), found[name])
        return printed

    return check


@pytest.mark.parametrize("names", ONE_THEN_ALL)
def test_an_install_with_no_writable_folder(names, check_elsewhere, fresh_install):
    package = fresh_install["PYTHONPATH"] / "fastclf"
    # A file in a folder's place stops even the superuser, whom permissions do not.
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    fresh_install["HOME"].touch()
    before = set(package.rglob("*"))
    assert check_elsewhere(names) == ["compiled"]
    assert set(package.rglob("*")) == before


@pytest.mark.parametrize("names", ONE_THEN_ALL)
def test_processes_that_compile_at_once_leave_a_whole_cache(names, check_elsewhere, tmp_path):
    cache = tmp_path / "cache"
    with ThreadPoolExecutor(3) as pool:
        printed = list(pool.map(lambda _: check_elsewhere(names, NUMBA_CACHE_DIR=cache), range(3)))
    assert ["compiled"] in printed
    assert check_elsewhere(names, NUMBA_CACHE_DIR=cache) == []
    assert not list(cache.rglob("*.tmp"))


@pytest.mark.parametrize("names", ONE_THEN_ALL)
def test_a_processor_without_avx(names, check_elsewhere):
    setup = "from fastclf._core.simd.instruction import REGISTER_BYTES as size; assert size == 16"
    assert check_elsewhere(names, setup, NUMBA_CPU_NAME="generic") == ["compiled"]


@pytest.mark.portability
@pytest.mark.parametrize("lanes", [8, 16])
def test_other_vector_widths(lanes, check_elsewhere):
    # LLVM splits a vector that is wider than the host's, so this runs anywhere.
    setup = (
        "from fastclf._core.compile import levels; "
        f"levels.LEVEL = levels.LEVEL._replace(register_bytes={4 * lanes})"
    )
    assert check_elsewhere(list(CASES), setup) == ["compiled"]


@pytest.mark.portability
def test_nothing_is_left_to_compile_after_warming_up(check_elsewhere, run_python, fresh_install):
    run_python("from fastclf.workflow import warmup; warmup()", **fresh_install)
    assert check_elsewhere(list(CASES)) == []
