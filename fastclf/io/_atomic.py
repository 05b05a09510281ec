"""Writes a file so that a failure leaves the old one intact, and nothing else behind."""

import contextlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]
_OPEN_FILES = Path("/proc/self/fd")


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """Open a file that vanishes however the process ends. Only Linux's local disks have them."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextlib.contextmanager
def _drafting(target: Path) -> Iterator[BinaryIO]:
    draft, unnamed = target.with_name(f".{uuid.uuid4().hex}.part"), _open_unnamed(target.parent)
    try:
        with unnamed or draft.open("xb") as file:
            link = _OPEN_FILES / str(file.fileno())
            if target.exists():
                (link if unnamed else draft).chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # An absolute path ignores src_dir_fd, but only with it is a link followed.
                os.link(link, draft, src_dir_fd=file.fileno(), follow_symlinks=True)
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds."""
    given = Path(path)
    try:
        # A pipe or a device must stay what it is, and a link is written through, not over.
        special = given.exists() and not given.is_file()
        with given.open("wb") if special else _drafting(given.resolve()) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
