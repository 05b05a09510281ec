"""Open a data file, tell its format, and pass it to that format's reader."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastclf._core.arrays import Array
from fastclf._tables.messages import quote
from fastclf._tables.reader.memory import check_memory
from fastclf._tables.reader.options import ReadOptions, TrainingSchema

#: A path, a data frame of pandas or Polars, or an array.
Source: TypeAlias = Any

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_SIGNATURES = {b"PAR1\x15": "parquet", b"PK\3\4": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_SUFFIXES = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], "libsvm"),
    ".tsv": "text",
    ".arff": "arff",
}
_FOREIGN = (".zip", ".7z", ".rar", ".tar", ".json", ".jsonl", ".xml", ".npy", ".npz")
_LIBSVM_LINE = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(\s+(qid|\d+):[-+.\w]+)*", re.I)
_BYTES_PER_BYTE = 4  # The least memory that working on a byte of a file takes.


class LibsvmData(NamedTuple):
    """A LIBSVM-format file."""

    X: Any  #: A CSR matrix, whose column i is the file's index i.
    y: Array


def _is_arff(head: list[str]) -> bool:
    lines = (line.lower().split() for line in head if not line.lstrip().startswith("%"))
    return next(filter(None, lines), [""])[0] == "@relation"


def _is_libsvm(head: list[str], training: TrainingSchema | None) -> bool:
    """Say whether most lines are a number and then pairs such as 3:0.5, under no header."""
    lines = list(filter(None, (line.partition("#")[0].strip() for line in head[:200])))
    fits = [bool(_LIBSVM_LINE.fullmatch(line)) for line in lines]
    paired = any(":" in line for line in lines) or bool(training and training.sparse)
    if 2 * sum(fits) <= len(fits) or (training and training.settled.get("format") == "text"):
        return False
    return paired and (fits[0] or ":" in lines[0] or len({len(x.split()) for x in lines}) > 1)


def _read_libsvm(name: str, text: str) -> LibsvmData:
    from sklearn.datasets import load_svmlight_file  # Slow to import.

    try:
        # Left to guess, the reader would shift a file that happens not to use index 0.
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{name} is not in LIBSVM format (label index:value ...): {error!s:.100}. "
            "If it is a table, give --format text."
        ) from error
    if len(y) == 0:
        raise ValueError(f"{name} has no rows.")
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError(f"{name} contains NaN or infinity.")
    return LibsvmData(X, y)


def _read(path: Path, stored: Any, options: ReadOptions, training: TrainingSchema | None) -> Any:
    # The file is read once from start to end, so it may be a pipe.
    unpack = next((f for mark, f in _UNPACKERS.items() if stored.peek(8).startswith(mark)), None)
    stream, size = unpack(stored) if unpack else stored, path.stat().st_size
    suffix = Path(re.sub(r"\.(gz|gzip|bz2|xz)$", "", path.name.lower())).suffix
    if not (start := stream.peek(8)):
        raise ValueError(f"{path.name} is empty.")
    if suffix in _FOREIGN and not options.format:
        raise ValueError(
            f"{path.name} is a {suffix} file, which is not read. Give the table as CSV, TSV, xlsx, "
            "Parquet, ARFF or LIBSVM format, plain or gzipped. If it is one, give its --format."
        )
    signed = (kind for mark, kind in _SIGNATURES.items() if start.startswith(mark))
    if (kind := options.format or next(signed, _SUFFIXES.get(suffix))) in ("workbook", "parquet"):
        from fastclf._tables.reader.typed_files import read_parquet, read_workbook

        read = read_parquet if kind == "parquet" else read_workbook
        return read(path.name, io.BytesIO(stream.read()), options, training)
    try:
        text = io.TextIOWrapper(stream, options.encoding or "utf-8-sig")
    except LookupError as error:
        raise ValueError(f"there is no text encoding called {quote(options.encoding)}.") from error
    with text:
        head = [*text.readlines(2**16), *itertools.islice(text, 3)]
        if kind == "arff" or (kind is None and _is_arff(head)):
            from fastclf._tables.reader.arff import read_arff

            return read_arff(path.name, itertools.chain(head, text))
        if kind == "libsvm" or (kind is None and _is_libsvm(head, training)):
            return _read_libsvm(path.name, "".join([*head, text.read()]))
        from fastclf._tables.reader.delimited import guess_separator, read_delimited

        options.separator = options.separator or guess_separator(head, suffix, training)
        share = (lambda: stored.tell() / size) if size and stored.seekable() else lambda: 1
        return read_delimited(path.name, head, text, share, options)


def _read_path(path: Path, options: ReadOptions, training: TrainingSchema | None) -> Any:
    try:
        check_memory(path.name, _BYTES_PER_BYTE * path.stat().st_size)
        if path.is_dir():
            from fastclf._tables.reader.typed_files import read_parquet

            return read_parquet(path.name, path, options, training)
        with path.open("rb") as stored:
            return _read(path, stored, options, training)
    except OSError as error:
        raise OSError(f"cannot read {path}: {error.strerror or error}") from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path.name} is damaged: {error}") from error
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, or give its "
            "--encoding, such as cp1252 or utf-16."
        ) from error


def source_name(source: Source) -> str:
    """Return what messages call a file or a data frame."""
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return "the array" if isinstance(source, np.ndarray) else "the data frame"


def read_source(
    source: Source, options: ReadOptions, training: TrainingSchema | None = None
) -> Any:
    """Return a `DataTable`, a `SparseTable` or `LibsvmData`. Only tables need Arrow."""
    name = source_name(source)
    if isinstance(source, str | os.PathLike):
        found = _read_path(Path(source), options, training)
    else:
        from fastclf._tables.reader.data_frames import read_frame

        found = read_frame(name, source, options, training)
    if isinstance(found, LibsvmData):
        if options.names:
            raise ValueError(f"{name} is in LIBSVM format, which has no columns for --names.")
        return found
    from fastclf._tables.reader.arff import ArffData
    from fastclf._tables.reader.sparse_table import SparseTable, stays_sparse
    from fastclf._tables.reader.table import DataTable

    if isinstance(found, ArffData):
        if stays_sparse(found) and (training is None or "features" in training.settled):
            return SparseTable(name, found, options)
        found = found.cells(name, options)
    return DataTable(name, found, options, training)
