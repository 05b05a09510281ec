"""A compile cache that is never stale, and that is read even where it cannot be written.

Numba's own cache watches only the file that defines a function, ignores compiler settings, skips a
read-only folder, and numbers its files through an index that two processes can overwrite for each
other. Here an entry is one file, written atomically, and stamped with every source file that the
function can reach.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba

import fastclf
from fastclf._core.internals.numba import NullCache, deserialise, serialise, user_cache_folder

_PACKAGE = Path(fastclf.__file__).parent
_IMPORT = re.compile(rb"^from (fastclf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_SETTINGS = (
    sys.implementation.cache_tag,
    numba.__version__,
    llvmlite.__version__,
    numba.config.BOUNDSCHECK,
    int(numba.config.OPT),
)


def _read(name: str) -> bytes | None:
    """Read a file through the package's loader, which also sees into a zip file."""
    try:
        return fastclf.__loader__.get_data(str(_PACKAGE.parent / name))  # type: ignore[union-attr]
    except OSError:
        return None


@functools.cache
def _source(module: str) -> tuple[bytes | None, bool]:
    """Return a module's text, or None if it has none, and whether it is a package."""
    stem = module.replace(".", "/")
    if (text := _read(f"{stem}.py")) is not None:
        return text, False
    return _read(f"{stem}/__init__.py"), True


@functools.cache
def _imports(module: str) -> list[str]:
    """List the modules of this package that a module imports."""
    found = []
    for parent, names in _IMPORT.findall(_source(module)[0] or b""):
        found.append(parent := parent.decode())
        if _source(parent)[1]:
            found += [f"{parent}.{name}" for name in re.findall(r"\w+", names.decode())]
    return found


@functools.cache
def source_stamp(module: str) -> bytes:
    """Hash a module's text together with all that it imports from this package, at any depth."""
    reached = [module]
    for name in reached:
        reached += [other for other in dict.fromkeys(_imports(name)) if other not in reached]
    return hashlib.sha256(b"".join(_source(name)[0] or b"" for name in reached)).digest()


def _folders() -> list[Path]:
    """List where compiled code may be. New code goes to the first that can be written to."""
    release, chosen = f"fastclf-{fastclf.__version__}", numba.config.CACHE_DIR
    usual = [_PACKAGE / "__pycache__", user_cache_folder() / release]
    return [Path(chosen, release), *usual] if chosen else usual


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4)


def _write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class _FunctionCache(NullCache):
    """The entries of one function: one for each signature, processor and compiler setting."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._line = function.__code__.co_firstlineno
        # Taken now: by the time of the first call, the files may no longer be what was imported.
        self._stamp = source_stamp(function.__module__) + self._line.to_bytes(4)

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        arguments = [str(kind) for kind in getattr(signature, "args", signature)]
        key = hashlib.sha256(repr((arguments, codegen.magic_tuple(), _SETTINGS)).encode())
        return [folder / f"{self._name}.{key.hexdigest()[:20]}.nbc" for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                stored = path.read_bytes()
                code = stored[len(self._stamp) + 4 :]
                if stored.startswith(self._stamp + _checksum(code)):
                    return deserialise(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (code := serialise(compiled)) is None:
            return
        for path in self._paths(signature, compiled.codegen):
            with contextlib.suppress(OSError):  # At worst, the next process compiles as well.
                _write(path, self._stamp + _checksum(code) + code)
                return


def cache_for(function: Callable[..., Any]) -> NullCache:
    """Return the cache of a function. One whose source cannot be read is never kept."""
    return NullCache() if _source(function.__module__)[0] is None else _FunctionCache(function)
