"""The bytes of a saved model: a fixed prefix, a JSON header, raw arrays and a checksum.

Nothing is compressed, and no byte serves twice, so a file's contents are no larger than the file.
"""

import json
import math
import re
import struct
import sys
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import fastclf
from fastclf._core.arrays import Array

MAGIC = b"\x89FASTCLF"
VERSION = 1
PREFIX = struct.Struct("<8sIQQ")  # Magic, version, and the bytes of the header and of the arrays.
_CHECKSUM = struct.Struct("<I")
_DTYPES = re.compile(r"\|[biu]1|<[iuf][248]|<U[1-9][0-9]{0,5}")
LONGEST_SIDE, MOST_SIDES = 2**31 - 1, 5


class FileError(ValueError):
    """A fault of the file as a whole. The message goes on from the file's name."""


class FileContents(NamedTuple):
    """A tree of JSON values, and the arrays that it refers to by number."""

    tree: Any
    arrays: list[Array]


def require(condition: Any, fault: str) -> None:
    """Raise a ValueError unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def can_store(dtype: np.dtype) -> bool:
    """Say whether arrays of this type can be stored as raw bytes."""
    return bool(_DTYPES.fullmatch(dtype.newbyteorder("<").str))


def _describe(array: Array) -> dict[str, Any]:
    # BLAS rounds differently for each layout, so a model keeps its bits only with its layout.
    order = "F" if array.flags.fnc else "C"
    return {"dtype": array.dtype.newbyteorder("<").str, "shape": array.shape, "order": order}


def write_contents(file: BinaryIO, contents: FileContents) -> None:
    """Write a whole file."""
    table = [_describe(array) for array in contents.arrays]
    arrays = [
        array.astype(entry["dtype"], copy=False).ravel(entry["order"])
        for array, entry in zip(contents.arrays, table, strict=True)
    ]
    header = {"fastclf": fastclf.__version__, "model": contents.tree, "arrays": table}
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    prefix = PREFIX.pack(MAGIC, VERSION, len(text), sum(array.nbytes for array in arrays))
    checksum = 0
    parts: list[Any] = [prefix, text, *(array.view(np.uint8) for array in arrays)]
    for part in parts:
        file.write(part)
        checksum = zlib.crc32(part, checksum)
    file.write(_CHECKSUM.pack(checksum))


def _read_prefix(file: BinaryIO) -> bytes:
    prefix = file.read(PREFIX.size)
    if prefix.startswith(b"svm_type"):
        raise FileError("is a LIBSVM model file. Open it with read_libsvm_model.")
    if not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise FileError("is not a model saved by fastclf, or its first bytes are damaged.")
    if len(prefix) < PREFIX.size:
        raise FileError(f"is truncated: it has only {len(prefix)} bytes.")
    return prefix


def _read_array(entry: dict[str, Any], data: memoryview) -> Array:
    """Copy one array from the start of the data."""
    require(_DTYPES.fullmatch(entry["dtype"]), "an array has an unknown type")
    dtype, shape = np.dtype(entry["dtype"]), entry["shape"]
    sides = all(type(side) is int and 0 <= side <= LONGEST_SIDE for side in shape)
    possible = type(shape) is list and len(shape) <= MOST_SIDES and sides
    require(possible, "an array has an impossible shape")
    size = math.prod(shape) * dtype.itemsize
    require(size <= len(data), "an array runs past the end of the data")
    if dtype.kind in "bU":  # NumPy takes these bytes on trust.
        unit, most = ("u1", 1) if dtype.kind == "b" else ("<u4", sys.maxunicode)
        require(np.frombuffer(data[:size], unit).max(initial=0) <= most, "an array has stray bits")
    array = np.frombuffer(data[:size], dtype).reshape(shape, order=entry["order"])
    return array.astype(dtype.newbyteorder("="))


def read_contents(file: BinaryIO) -> FileContents:
    """Read a whole file. The prefix and the checksum are the same in every version."""
    prefix = _read_prefix(file)
    _, version, header_size, data_size = PREFIX.unpack(prefix)
    body = memoryview(file.read())  # Not the size that the file claims, which may be anything.
    size, expected = len(body), header_size + data_size + _CHECKSUM.size
    if size < expected:
        sizes = f"{PREFIX.size + size:,} of its {PREFIX.size + expected:,} bytes"
        raise FileError(f"is truncated: it has {sizes}.")
    require(size == expected, f"{size - expected:,} bytes follow its end")
    body, (checksum,) = body[: -_CHECKSUM.size], _CHECKSUM.unpack(body[-_CHECKSUM.size :])
    require(zlib.crc32(body, zlib.crc32(prefix)) == checksum, "its checksum does not match")
    if version > VERSION:
        raise FileError(
            f"is in a newer format, version {version}; this fastclf reads up to version {VERSION}. "
            "Upgrade fastclf."
        )
    header, data, arrays = json.loads(bytes(body[:header_size])), body[header_size:], []
    for entry in header["arrays"]:
        arrays.append(_read_array(entry, data))
        data = data[arrays[-1].nbytes :]
    require(len(data) == 0, "some of its data belongs to no array")
    return FileContents(header["model"], arrays)
