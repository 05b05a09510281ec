"""The files of machine code: never stale, and read even where they cannot be written.

Numba's own cache watches only the file that defines a function, fits one model of processor, and
cannot be read without Numba. Here an entry is one file, written atomically. Its name is a hash of
the signature and the settings, and it opens with the stamp of its source text and a checksum.
"""

import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.metadata
import json
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import llvmlite

import fastclf
from fastclf._core.compile import levels
from fastclf._core.compile.jit import EntryPoint
from fastclf._core.compile.loader import MachineCode
from fastclf._core.compile.signatures import Signature, find_class, from_json, parts
from fastclf._core.compile.source_stamp import PACKAGE, read
from fastclf._core.internals.numba_settings import is_on, setting

#: Where a wheel has its code.
SHIPPED = PACKAGE / "_machine_code"


class Entry(NamedTuple):
    """The name and the contents of a file of machine code."""

    name: str
    contents: bytes


@functools.cache
def _versions() -> tuple[str, ...]:
    # The suffix names the Python, its ABI and the platform.
    suffix = importlib.machinery.EXTENSION_SUFFIXES[0]
    return suffix, importlib.metadata.version("numba"), llvmlite.__version__


def _user_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.path.expandvars("%LOCALAPPDATA%"), "fastclf", "Cache")
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    # Unlike `Path.expanduser`, this does not fail for a user who has no home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), "fastclf")  # noqa: PTH111


def folders() -> list[Path]:
    """List the folders of the cache. New code goes to the first that can be written to."""
    release, chosen = f"fastclf-{fastclf.__version__}", setting("CACHE_DIR")
    usual, users = [PACKAGE / "__pycache__"], _user_folder()
    if users.is_absolute():  # With no home, it would be a folder named "~" in the current one.
        usual.append(users / release)
    return [Path(chosen, release), *usual] if chosen else usual


def file_name(entry_point: EntryPoint, signature: Signature) -> str:
    """Name the file for a signature, on this process's level and with its settings."""
    # A tuple's class need not be among the sources that the function imports.
    tuples = [part for part in parts(("tuple", *signature)) if isinstance(part, tuple)]
    fields = [getattr(find_class(part[0]), "_fields", ()) for part in tuples]
    level = levels.LEVEL
    settings = _versions(), level.register_bytes, is_on("BOUNDSCHECK")
    key = hashlib.sha256(repr((signature, fields, settings)).encode()).hexdigest()[:20]
    return f"{entry_point.name}.{key}.{level.name}.code"


def _checksum(name: str, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(name.encode())).to_bytes(4)


def pack(entry_point: EntryPoint, signature: Signature, code: MachineCode) -> Entry | None:
    """Make the entry for some code, unless it must not be kept."""
    if entry_point.stamp is None or code.holds_addresses:
        return None
    name = file_name(entry_point, signature)
    body = json.dumps([code.symbol, code.result, code.imports]).encode() + b"\n" + code.object_file
    return Entry(name, entry_point.stamp + _checksum(name, body) + body)


def unpack(entry_point: EntryPoint, entry: Entry) -> MachineCode | None:
    """Return the code in an entry, unless it is stale or damaged."""
    if entry_point.stamp is None:
        return None
    body = entry.contents[len(entry_point.stamp) + 4 :]
    if not entry.contents.startswith(entry_point.stamp + _checksum(entry.name, body)):
        return None
    header, _, object_file = body.partition(b"\n")
    return MachineCode(object_file, *from_json(json.loads(header)))


def _files_named(name: str) -> Iterator[bytes]:
    yield read(SHIPPED / name) or b""
    for folder in folders():
        with contextlib.suppress(OSError):
            yield (folder / name).read_bytes()


def find(entry_point: EntryPoint, signature: Signature) -> MachineCode | None:
    """Look for code in the package, and then in the cache."""
    name = file_name(entry_point, signature)
    found = (unpack(entry_point, Entry(name, contents)) for contents in _files_named(name))
    return next(filter(None, found), None)


def write(entry: Entry, folder: Path) -> None:
    """Write an entry, so that no reader sees a part of it."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{entry.name}.{os.urandom(8).hex()}.tmp"
    try:
        draft.write_bytes(entry.contents)
        draft.replace(folder / entry.name)
    finally:
        draft.unlink(missing_ok=True)


def save(entry: Entry) -> Path | None:
    """Keep an entry in the first folder that allows it, and return that folder."""
    for folder in folders():
        with contextlib.suppress(OSError):  # At worst, the next process compiles as well.
            write(entry, folder)
            return folder
    return None
