"""What happens while a call waits for the compiler: work on other cores, a notice, Ctrl-C."""

import os
import sys

import numpy as np
import pytest

from fastclf._core.compile import cache, clock
from fastclf._core.compile.jit import inline, jit
from fastclf._core.simd.instruction import instruction
from tests._core.compile.small_package import FIT_AND_PREDICT, WRITE_NOWHERE, declaration

# It lists what this process compiled itself. The first waits until a worker has taken the second.
WATCHED = """
    import time
    import numpy as np
    from fastclf._core.compile import ahead, compiler
    from fastclf.models._model import Model

    here, compile_entry_point = [], compiler.compile_entry_point

    def watched(entry_point, signature):
        here.append(entry_point.__name__)
        while ahead.ahead._workers and ahead.ahead._expected:
            time.sleep(0.01)
        return compile_entry_point(entry_point, signature)

    compiler.compile_entry_point = watched
    {setup}
    Model().fit(np.arange(3.0))
    {between}
    print(Model().predict(np.arange(3.0)), *here)
"""
TWO_CORES = {"NUMBA_NUM_THREADS": 2}


def watched(setup="", between=""):
    return WATCHED.format(setup=setup, between=between)


def test_another_core_compiles_what_comes_next(package, declarations, run):
    declarations.write_text(declarations.read_text() + declaration("gone"))
    assert run(watched(), **TWO_CORES) == "2.0 first"
    assert run(FIT_AND_PREDICT) == "0.0 2.0"


def test_what_another_core_compiled_needs_no_cache(declarations, run):
    setup = "from fastclf._core.compile import cache; cache.folders = list"
    assert run(watched(setup), **TWO_CORES) == "2.0 first"


@pytest.mark.parametrize(
    ("setup", "threads"),
    [
        ("", 1),
        ("import sys; sys.executable = '/usr/bin/uwsgi'", 2),
        ("import sys; sys.executable = '/missing/python'", 2),
        ("import sys; sys.path.insert(0, {broken!r})", 2),
    ],
    ids=["one-core", "embedded", "cannot-start", "dies"],
)
def test_without_a_worker_the_caller_compiles(setup, threads, declarations, run, tmp_path):
    (broken := tmp_path / "broken").mkdir()
    (broken / "fastclf.py").write_text("import os; os._exit(1)")
    script = watched(setup.format(broken=str(broken)))
    assert run(script, NUMBA_NUM_THREADS=threads) == "2.0 first last"


def test_code_from_sources_that_changed_after_the_import_is_not_run(package, declarations, run):
    loops = package / "models/_loops.py"
    edited = loops.read_text().replace("[-1]", "[+1]")
    setup = f"open({str(loops)!r}, 'w').write({edited!r})"
    assert run(watched(setup), **TWO_CORES) == "2.0 first last"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_does_not_wait_for_its_parents_workers(declarations, run):
    setup = "import os; ahead.Worker.compile = lambda *_: time.sleep(600)"
    between = (
        "pid = os.fork(); pid and (os.waitpid(pid, 0), exit()); ahead.can_start_workers = bool"
    )
    assert run(watched(setup, between), **TWO_CORES) == "2.0 first last"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_worker_outlives_its_caller(declarations, run):
    between = "print(ahead.ahead._workers[0]._process.pid); exit()"
    assert not os.path.exists(f"/proc/{run(watched(between=between), **TWO_CORES)}")  # noqa: PTH110


@pytest.mark.parametrize(
    ("setup", "notices"),
    [
        ("sys.stderr.isatty = lambda: True", 1),
        ("sys.modules['ipykernel'] = sys", 1),
        ("", 0),
        ("sys.stderr.isatty = lambda: True; notice._PATIENCE = 600", 0),
        ("sys.stderr.isatty = lambda: True; jit.compile_listeners.append(list)", 0),
    ],
    ids=["terminal", "notebook", "pipe", "short-wait", "own-notice"],
)
def test_a_wait_is_explained_once(setup, notices, run):
    script = f"""
        import io, sys
        from fastclf._core.compile import jit, notice

        sys.stderr, notice._PATIENCE = io.StringIO(), 0.01
        {setup}
        jit.jit(lambda: 1)(), jit.jit(lambda: 2)()
        print(sys.stderr.getvalue().count("fastclf: compiling"))
    """
    assert run(script) == str(notices)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    """Hide the code that an earlier run left, so that a first call has to compile."""
    monkeypatch.setattr(cache, "folders", lambda: [tmp_path])


@pytest.mark.usefixtures("empty_cache")
def test_the_clock_stands_still_during_compilation(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock, "time", type("Time", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(clock, "_waited", clock._Waited())

    @instruction(lambda kind: kind)
    def slow_to_compile(call):
        now[0] += 100
        return call.values[0]

    jit(lambda: slow_to_compile(1))()
    now[0] += 1
    assert (now[0], clock.now()) == (101, 1)


@pytest.mark.usefixtures("empty_cache")
def test_a_call_works_after_its_compilation_was_interrupted():
    interruptions = [KeyboardInterrupt]

    @instruction(lambda kind: kind)
    def interrupted(call):
        if interruptions:
            raise interruptions.pop()
        return call.values[0]

    inner = inline(lambda values: interrupted(values[0]))
    outer = jit(lambda values: inner(values) + 1)
    with pytest.raises(KeyboardInterrupt):
        outer(np.ones(1))
    assert outer(np.ones(1)) == 2


WARM_UP = """
    import logging, sys
    from fastclf.workflow._warmup import warmup

    logging.basicConfig(stream=sys.stdout, level="INFO", format="%(message)s")
    try:
        warmup()
    except Exception as error:
        print(error)
    print("numba" in sys.modules)
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_warming_up_leaves_nothing_to_compile(threads, declarations, run):
    first, *progress, _, compiled_here = run(WARM_UP, NUMBA_NUM_THREADS=threads).splitlines()
    assert first.endswith(f"{threads} at a time")
    assert (progress, compiled_here) == (["compiled 1 of 2", "compiled 2 of 2"], str(threads == 1))
    assert run(FIT_AND_PREDICT) == "0.0 2.0"
    assert "compiled already" in run(WARM_UP)


def test_warming_up_writes_bytecode_where_imports_do_not(package, run):
    run(WARM_UP, PYTHONDONTWRITEBYTECODE=1)
    assert list(package.glob("models/__pycache__/_model.*.pyc"))


def test_warming_up_fails_if_nothing_can_be_kept(declarations, run):
    assert "Set NUMBA_CACHE_DIR" in run(WRITE_NOWHERE + WARM_UP, NUMBA_NUM_THREADS=1)
