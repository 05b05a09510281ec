"""The first release, against which some targets are set."""

import contextlib
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FIRST_RELEASE = "99a8a87"


@contextlib.contextmanager
def first_release() -> Iterator[str]:
    """Unpack its sources in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.zip")
        subprocess.run(["git", "archive", "-o", archive, FIRST_RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder)
        yield folder
