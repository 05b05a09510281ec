"""A compile cache that is never stale.

Numba's own cache watches only the file that defines a function, ignores compiler settings, and
numbers its files through an index that two processes can overwrite for each other. Here an entry
is one file, written atomically, and stamped with every source file that the function can reach.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (fastclf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_SETTINGS = repr(
    (numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK, numba.config.OPT)
)


@functools.cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """Return a source file's text, and the files of this package that it imports."""
    text = path.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(text):
        base = _ROOT.joinpath(*module.decode().split("."))
        candidates += [base.with_suffix(".py"), base / "__init__.py"]
        candidates += [base / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    return text, [file for file in candidates if file.is_file()]


@functools.cache
def source_stamp(path: Path) -> bytes:
    """Hash a source file together with all that it imports from this package, at any depth."""
    reached = [path]
    for file in reached:
        reached += [other for other in dict.fromkeys(_read(file)[1]) if other not in reached]
    return hashlib.sha256(b"".join(_read(file)[0] for file in reached)).digest()


class _Entries:
    """The files of one function: one for each signature, processor and compiler setting."""

    def __init__(self, prefix: Path, stamp: bytes) -> None:
        self._prefix, self._stamp = prefix, stamp

    def _path(self, key: str) -> Path:
        return Path(f"{self._prefix}.{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc")

    def load(self, key: str) -> Any:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            stored = self._path(key).read_bytes()
            if stored.startswith(self._stamp):
                return pickle.loads(stored[len(self._stamp) :])
        return None

    def save(self, key: str, code: Any) -> None:
        draft = Path(f"{self._prefix}.{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(self._stamp + dumps(code))
            draft.replace(self._path(key))
        except OSError:  # A full disk costs the next process a compilation, and no more.
            draft.unlink(missing_ok=True)


class _StampedCache(FunctionCache):
    """Numba's choice of folder and its serialisation, over our own files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = source_stamp(Path(function.__code__.co_filename))
        self._cache_file = _Entries(Path(self.cache_path, self._impl.filename_base), stamp)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        arguments = [str(kind) for kind in getattr(signature, "args", signature)]
        return repr((arguments, codegen.magic_tuple(), _SETTINGS))


def cache_for(function: Callable[..., Any]) -> Any:
    """Return the cache of a function, or a cache that keeps nothing if no folder is writable."""
    try:
        return _StampedCache(function)
    except RuntimeError:
        return NullCache()
