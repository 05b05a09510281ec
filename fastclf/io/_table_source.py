"""Open a data file, tell its format, and read it if it is in LIBSVM format."""

import bz2
import contextlib
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_svmlight_file

from fastclf._core.arrays import Array

_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LIBSVM_LINE = re.compile(
    rb"^[-+]?\d*\.?\d+(e[-+]?\d+)?[ \t]+(qid:\d+ +)?\d+:[-+.\w]+(\s|$)", re.MULTILINE
)
_BYTES_PER_BYTE = 4  # The least memory that working on a byte of a file takes.


def total_memory() -> float:
    """Return the machine's bytes of memory, or infinity where the system does not say."""
    if not hasattr(os, "sysconf"):
        return np.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_memory(name: str, needed: float) -> None:
    """Refuse a table before it exhausts the machine."""
    if needed > (total := total_memory()):
        raise MemoryError(
            f"{name} is too large for memory: it needs about {needed / 2**30:,.1f} GiB, and this "
            f"machine has {total / 2**30:,.1f}. Use a sample of its rows, or fewer columns."
        )


class Source(NamedTuple):
    """An open file. It is read once from start to end, so it may be a pipe."""

    name: str
    suffix: str  #: In lower case, and without that of the compression.
    stream: Any  #: The unpacked bytes.
    stored: Any  #: The bytes on disk.

    def share_read(self) -> float:
        """Estimate how much of the file has been read; 1 if its size is unknown."""
        size = os.fstat(self.stored.fileno()).st_size
        return self.stored.tell() / size if size and self.stored.seekable() else 1.0

    def is_libsvm(self) -> bool:
        """Say whether the name or the first lines are those of a LIBSVM-format file."""
        if self.suffix in (".svm", ".libsvm", ".svmlight"):
            return True
        return self.suffix != ".tsv" and bool(_LIBSVM_LINE.search(self.stream.peek(4096)))


@contextlib.contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open a file, compressed or not, and name it in any error of reading."""
    unpack = _UNPACKERS.get(path.suffix.lower())
    suffix = Path(path.stem if unpack else path.name).suffix.lower()
    try:
        check_memory(path.name, _BYTES_PER_BYTE * path.stat().st_size)
        with path.open("rb") as stored, unpack(stored) if unpack else stored as stream:
            if not stream.peek(1):
                raise ValueError(f"{path.name} is empty.")
            yield Source(path.name, suffix, stream, stored)
    except OSError as error:
        raise OSError(f"cannot read {path}: {error.strerror or error}") from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path.name} is damaged: {error}") from error


def read_libsvm(source: Source) -> tuple[Any, Array]:
    """Return a CSR matrix whose column i is the file's index i, and the labels."""
    try:
        # Left to guess, the reader would shift a file that happens not to use index 0.
        X, y = load_svmlight_file(source.stream, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{source.name} is not in LIBSVM format (label index:value ...): {error!s:.100}"
        ) from error
    if len(y) == 0:
        raise ValueError(f"{source.name} has no rows.")
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError(f"{source.name} contains NaN or infinity.")
    return X, y
