"""The compile cache, on a copy of the core with three small modules added to it."""

import compileall
import os
import shutil
from pathlib import Path

import pytest

import fastclf._core

MODULES = {
    "__init__": "__version__ = '1'",
    "inner": """
from fastclf._core.compile.jit import inline

@inline
def constant():
    return 1
""",
    "middle": """
from fastclf import inner
from fastclf._core.compile.jit import subroutine

@subroutine
def tenfold():
    return 10 * inner.constant()
""",
    "outer": """
from fastclf._core.compile.jit import jit
from fastclf._core.threads.parallel import parallel
from fastclf.middle import tenfold

@jit
def serial():
    return tenfold()

@parallel
def loop(task, out):
    out[task] = tenfold()
""",
}

SERIAL = """
    from fastclf._core.compile.jit import on_first_compile
    from fastclf.outer import serial

    with on_first_compile(lambda: print("compiled", end=" ")):
        print(serial())
"""
BOTH = """
    import numpy as np
    from fastclf._core.compile.jit import on_first_compile
    from fastclf.outer import loop, serial

    out = np.zeros(2, int)
    with on_first_compile(lambda: print("compiled", end=" ")):
        loop(2, out, cost=1e6)
        print(serial(), *out)
"""


@pytest.fixture
def package(tmp_path):
    core = Path(fastclf._core.__file__).parent
    shutil.copytree(core, tmp_path / "fastclf/_core", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in MODULES.items():
        (tmp_path / f"fastclf/{name}.py").write_text(text)
    return tmp_path / "fastclf"


@pytest.fixture
def run(package, run_python):
    # Python's own bytecode cache would miss an edit that keeps a file's size and time.
    base = {"PYTHONPATH": package.parent, "PYTHONDONTWRITEBYTECODE": 1, "NUMBA_CACHE_DIR": ""}
    base |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], package.parent / "home")
    return lambda script, **variables: run_python(script, **base | variables)


def test_code_is_reused_until_a_distant_callee_is_edited(package, run):
    assert run(BOTH) == "compiled 10 10 10"
    assert run(BOTH) == "10 10 10"
    callee = package / "inner.py"
    before = callee.stat()
    callee.write_text(MODULES["inner"].replace("return 1", "return 2"))
    os.utime(callee, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(BOTH) == "compiled 20 20 20"


def test_other_settings_and_damaged_entries_compile_again(package, run):
    assert run(SERIAL, NUMBA_BOUNDSCHECK=0) == "compiled 10"
    assert run(SERIAL, NUMBA_BOUNDSCHECK=1) == "compiled 10"
    entries = list(package.rglob("*.nbc"))
    assert len(entries) == 2
    for entry in entries:
        stored = bytearray(entry.read_bytes())
        stored[len(stored) // 2] ^= 1
        entry.write_bytes(stored)
    assert run(SERIAL, NUMBA_BOUNDSCHECK=0) == "compiled 10"


def test_runs_where_no_folder_is_writable(package, run):
    # A file in a folder's place stops even the superuser, whom permissions do not.
    obstacle = package / "__pycache__"
    obstacle.touch()
    assert run(SERIAL, HOME=obstacle, XDG_CACHE_HOME=obstacle) == "compiled 10"
    assert not list(package.parent.rglob("*.nbc"))


# Unlike permissions, this stops the superuser too.
WRITE_NOWHERE = """
    import os, sys

    def refuse(event, args):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event == "os.mkdir":
            raise PermissionError(13, "Permission denied", args[0])

    sys.addaudithook(refuse)
"""


@pytest.mark.parametrize("place", ["package", "user", "chosen"])
def test_a_cache_that_cannot_be_written_to_is_read(place, package, run):
    chosen = {"NUMBA_CACHE_DIR": package.parent / "chosen"}
    if place == "user":
        (package / "__pycache__").touch()
    assert run(SERIAL, **chosen if place == "chosen" else {}) == "compiled 10"
    (entry,) = package.parent.rglob("*.nbc")
    assert entry.relative_to(package.parent).parts[0] == {"package": "fastclf", "user": "home"}.get(
        place, place
    )
    assert run(WRITE_NOWHERE + SERIAL, **chosen) == "10"


def test_runs_when_privileges_are_dropped_after_the_import(run):
    assert run("\n    import fastclf.outer" + WRITE_NOWHERE + SERIAL) == "compiled 10"


def test_an_import_from_a_zip_file_is_cached(package, run):
    archive = shutil.make_archive(package.parent / "zipped", "zip", package.parent, "fastclf")
    assert run(SERIAL, PYTHONPATH=archive) == "compiled 10"
    assert run(SERIAL, PYTHONPATH=archive) == "10"


def test_an_install_without_sources_runs_and_keeps_nothing(package, run):
    compileall.compile_dir(package, legacy=True, quiet=1)
    for source in package.rglob("*.py"):
        source.unlink()
    assert run(SERIAL) == "compiled 10"
    assert not list(package.parent.rglob("*.nbc"))


def test_a_disabled_compiler_is_named(run):
    script = """
        try:
            import fastclf.outer
        except ImportError as error:
            print(error)
    """
    assert "cannot run with NUMBA_DISABLE_JIT=1" in run(script, NUMBA_DISABLE_JIT=1)
