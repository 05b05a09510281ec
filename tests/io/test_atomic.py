import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fastclf.io._atomic import _open_unnamed, replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

STOPPED = """
import contextlib, os, signal, sys
from fastclf.cli._output import exiting_tidily
from fastclf.io import _atomic
if command := sys.argv[2] == "command":
    _atomic._open_unnamed = lambda folder: None
with exiting_tidily() if command else contextlib.nullcontext():
    with _atomic.replacing(sys.argv[1]) as file:
        file.write(b"half")
        file.flush()
        signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.parametrize(
    ("caller", "status"), [("library", -signal.SIGTERM), ("command", 128 + signal.SIGTERM)]
)
def test_sigterm_during_a_write_leaves_only_the_old_file(tmp_path, caller, status):
    if draft := _open_unnamed(tmp_path):
        draft.close()
    elif caller == "library":
        pytest.skip("this file system has no unnamed files")
    (path := tmp_path / "model").write_text("old")
    ended = subprocess.run([sys.executable, "-c", STOPPED, path, caller], check=False)
    assert (ended.returncode, list(tmp_path.iterdir()), path.read_text()) == (status, [path], "old")


@pytest.mark.parametrize("unnamed", [True, False])
def test_a_new_file_keeps_the_old_ones_mode(tmp_path, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.setattr("fastclf.io._atomic._open_unnamed", lambda folder: None)
    (path := tmp_path / "model").touch(0o600)
    with replacing(path) as file:
        file.write(b"new")
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_file():
    with pytest.raises(OSError, match=r"No space.*/dev/full"), replacing("/dev/full") as file:
        file.write(b"rows")
