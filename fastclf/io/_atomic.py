"""Writes a file so that a failure leaves the old one intact."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device must stay what it is.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # Write through a link, not over it.
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
