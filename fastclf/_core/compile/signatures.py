"""The types of a call's arguments, in a form that needs no Numba and can be stored as JSON.

A *kind* is text for a scalar or an array, such as ``int64`` or ``const float32[:,::1]``. For a
tuple, it is the path of its class followed by the kinds of its members. A *signature* is the kinds
of the arguments.

Every signed integer is an ``int64``, and any number given for a parameter or a field that is
annotated `float` is a ``float``, so that ``C=1`` runs the same code as ``C=1.0``.
"""

import ast
import functools
import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Kind: TypeAlias = "str | tuple[Any, ...]"
Signature: TypeAlias = tuple[Any, ...]

#: The classes of each kind of scalar. The first that fits a value is its kind.
SCALARS: dict[str, Any] = {
    "bool": (bool, np.bool_),
    "int64": (int, np.signedinteger),
    "float64": (float,),
    "float32": (np.float32,),
    **{f"uint{bits}": (np.dtype(f"uint{bits}").type,) for bits in (8, 16, 32)},
    "uint64": (np.uint64, np.ulonglong),
    "none": (type(None),),
    "float": (float, int, np.floating, np.integer, np.bool_),
}
_CONST = "const "
_classes: dict[str, type] = {"tuple": tuple}


class ArrayKind(NamedTuple):
    """What the text of an array's kind says."""

    dtype: np.dtype[Any]
    ndim: int
    layout: str  #: "C", "F", or "A" for any strides.
    const: bool

    def __str__(self) -> str:
        axes = [":"] * self.ndim
        if self.layout != "A" and axes:
            axes[-1 if self.layout == "C" else 0] = "::1"
        dtype = self.dtype.descr if self.dtype.names else self.dtype
        return f"{_CONST * self.const}{dtype}[{','.join(axes)}]"


@functools.cache
def array_kind(kind: str) -> ArrayKind | None:
    """Read an array's kind. Return None for a scalar's."""
    if kind in SCALARS:
        return None
    dtype, _, brackets = kind.removeprefix(_CONST).rpartition("[")
    axes = [axis for axis in brackets[:-1].split(",") if axis]
    layout = "C" if not axes or axes[-1] == "::1" else "F" if axes[0] == "::1" else "A"
    described: Any = ast.literal_eval(dtype) if dtype.startswith("[") else dtype
    parsed = np.lib.format.descr_to_dtype(described)
    return ArrayKind(parsed, len(axes), layout, kind.startswith(_CONST))


def class_path(cls: type) -> str:
    """Name a class of tuple."""
    if not hasattr(cls, "_fields"):
        return "tuple"
    path = f"{cls.__module__}:{cls.__qualname__}".removeprefix("fastclf")
    _classes[path] = cls
    return path


def find_class(path: str) -> Any:
    """Return the class that `class_path` named."""
    if path not in _classes:
        module, _, name = path.partition(":")
        _classes[path] = getattr(importlib.import_module(module, "fastclf"), name)
    return _classes[path]


def kind_of(value: Any, annotation: Any = None) -> Kind:
    """Return the kind of an argument."""
    if isinstance(value, tuple):
        annotations = getattr(type(value), "__annotations__", {})
        hints = [annotations.get(field) for field in getattr(value, "_fields", ())]
        return class_path(type(value)), *signature_of(value, hints)
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return str(ArrayKind(value.dtype, value.ndim, layout, not flags.writeable))
    for kind in ["float"] * (annotation is float) + list(SCALARS):
        if isinstance(value, SCALARS[kind]):
            return kind
    raise TypeError(f"Compiled code takes numbers, arrays and tuples, not {type(value).__name__}.")


def signature_of(values: Iterable[Any], annotations: Iterable[Any]) -> Signature:
    """Return the kinds of some values. The annotations may run out before they do."""
    hints = iter(annotations)
    return tuple(kind_of(value, next(hints, None)) for value in values)


def from_json(kind: Any) -> Any:
    """Turn the lists that JSON gives back into tuples."""
    return kind if isinstance(kind, str) else tuple(map(from_json, kind))


def writable(kind: Any) -> Any:
    """Return a kind or a signature with no array marked as read-only."""
    return kind.removeprefix(_CONST) if isinstance(kind, str) else tuple(map(writable, kind))


def join(first: Any, second: Any) -> Any:
    """Of two signatures that differ only in what is read-only, make one that takes both."""
    if isinstance(first, str):
        return max(first, second, key=len)
    return tuple(map(join, first, second))


def accepts(signature: Signature, given: Signature) -> bool:
    """Say whether code for one signature can be given another: it may only read a const array."""
    return writable(signature) == writable(given) and join(signature, given) == signature


def parts(kind: Kind) -> list[Kind]:
    """List a kind and then, depth first, all the kinds within it."""
    if isinstance(kind, str):
        return [kind]
    return [kind, *(part for member in kind[1:] for part in parts(member))]
