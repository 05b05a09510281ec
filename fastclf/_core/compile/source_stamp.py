"""The hash of all the source text that a module's machine code can depend on."""

import functools
import hashlib
import re
from pathlib import Path

import fastclf

PACKAGE = Path(fastclf.__file__).parent
_COMPILER = "fastclf._core.compile.compiler"
_IMPORT = re.compile(rb"\nfrom (fastclf[\w.]*) import (\([^)]*\)|.*)")


def read(path: Path) -> bytes | None:
    """Read a file, if there is one, through the package's loader, which sees into a zip file."""
    try:
        return fastclf.__loader__.get_data(str(path))  # type: ignore[union-attr]
    except OSError:
        return None


@functools.cache
def _source(module: str) -> tuple[bytes | None, bool]:
    """Return a module's text, or None if it has none, and whether it is a package."""
    stem = module.replace(".", "/")
    if (text := read(PACKAGE.parent / f"{stem}.py")) is not None:
        return text, False
    return read(PACKAGE.parent / f"{stem}/__init__.py"), True


@functools.cache
def _imports(module: str) -> list[str]:
    """List the modules of this package that a module imports at its top level."""
    found = []
    for parent, names in _IMPORT.findall(b"\n" + (_source(module)[0] or b"")):
        found.append(parent := parent.decode())
        if _source(parent)[1]:
            found += [f"{parent}.{name}" for name in re.findall(r"\w+", names.decode())]
    return found


@functools.cache
def _digest(module: str) -> bytes:
    return hashlib.sha256(_source(module)[0] or b"").digest()


@functools.cache
def source_stamp(module: str) -> bytes | None:
    """Hash a module, the compiler, and all that they import from this package, at any depth.

    Return None for a module whose source cannot be read.
    """
    if _source(module)[0] is None:
        return None
    reached = [module, _COMPILER]
    seen = set(reached)
    for name in reached:
        reached += [other for other in dict.fromkeys(_imports(name)) if other not in seen]
        seen.update(_imports(name))
    return hashlib.sha256(b"".join(map(_digest, reached))).digest()
