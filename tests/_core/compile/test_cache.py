"""The compile cache."""

import compileall
import os
import shutil

import pytest

from tests._core.compile.small_package import MODULES, WRITE_NOWHERE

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
    entries = list(package.rglob("*.code"))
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
    assert not list(package.parent.rglob("*.code"))


def test_a_user_without_a_home_gets_no_cache_in_the_current_folder(package, run):
    nobody = f"""
    import os, pwd
    os.chdir({str(package.parent)!r})
    del os.environ["HOME"], os.environ["XDG_CACHE_HOME"]
    pwd.getpwuid = {{}}.__getitem__
    """
    (package / "__pycache__").touch()
    assert run(nobody + SERIAL) == "compiled 10"
    assert not list(package.parent.rglob("*.code"))


@pytest.mark.parametrize("place", ["package", "user", "chosen"])
def test_a_cache_that_cannot_be_written_to_is_read(place, package, run):
    chosen = {"NUMBA_CACHE_DIR": package.parent / "chosen"}
    if place == "user":
        (package / "__pycache__").touch()
    assert run(SERIAL, **chosen if place == "chosen" else {}) == "compiled 10"
    (entry,) = package.parent.rglob("*.code")
    assert entry.relative_to(package.parent).parts[0] == {"package": "fastclf", "user": "home"}.get(
        place, place
    )
    assert run(WRITE_NOWHERE + SERIAL, **chosen) == "10"


def test_runs_when_privileges_are_dropped_after_the_import(run):
    assert run("\n    import fastclf.outer" + WRITE_NOWHERE + SERIAL) == "compiled 10"


def test_an_import_in_a_folder_that_the_user_may_not_enter(run):
    # As after `sudo -u`. The superuser is stopped by no real permissions.
    script = """
        import os

        def stat(path, stat=os.stat, **options):
            if not os.path.isabs(path):
                raise PermissionError(13, "Permission denied", path)
            return stat(path, **options)

        os.stat = stat
        import fastclf.outer
        print("imported")
    """
    assert run(script) == "imported"


def test_an_import_from_a_zip_file_is_cached(package, run):
    archive = shutil.make_archive(package.parent / "zipped", "zip", package.parent, "fastclf")
    assert run(SERIAL, PYTHONPATH=archive) == "compiled 10"
    assert run(SERIAL, PYTHONPATH=archive) == "10"


def test_an_install_without_sources_runs_and_keeps_nothing(package, run):
    compileall.compile_dir(package, legacy=True, quiet=1)
    for source in package.rglob("*.py"):
        source.unlink()
    assert run(SERIAL) == "compiled 10"
    assert not list(package.parent.rglob("*.code"))


def test_a_disabled_compiler_is_named(run):
    script = """
        try:
            import fastclf.outer
        except ImportError as error:
            print(error)
    """
    assert "cannot run with NUMBA_DISABLE_JIT=1" in run(script, NUMBA_DISABLE_JIT=1)
