"""From machine code to a function that Python can call, through LLVM's loader and no Numba."""

import ctypes
import functools
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from llvmlite import binding

from fastclf._core.compile import levels
from fastclf._core.compile.deferred import internals
from fastclf._core.compile.signatures import SCALARS, Kind, array_kind, find_class, parts

_METH_O = 0x0008


class MachineCode(NamedTuple):
    """An entry point, compiled for one signature."""

    object_file: bytes
    symbol: str  #: Of its wrapper.
    result: Kind
    imports: tuple[str, ...]  #: The functions of Numba's own that it calls, if any.
    holds_addresses: bool = False  #: If so, it is of use only in the process that compiled it.


class _MethodDefinition(ctypes.Structure):
    """Python's ``PyMethodDef``."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def c_api(name: str, result: Any, *arguments: Any) -> Any:
    """Return a function of Python's stable C interface."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _raise(pickled: bytes) -> NoReturn:
    """Raise the exception that compiled code described, without any values found at run time."""
    exception, arguments, _ = pickle.loads(pickled)
    raise exception(*(item for item in arguments if isinstance(item, str | int | float)))


def wrapper_constants(arguments: Kind) -> tuple[Any, ...]:
    """List the objects that a wrapper needs: three fixed ones, and what each part must be."""

    def expected(kind: Kind) -> Any:
        if isinstance(kind, tuple):
            return find_class(kind[0])
        return array.dtype if (array := array_kind(kind)) else SCALARS[kind]

    return _raise, np.ndarray, bool, *map(expected, parts(arguments))


class _Memory:
    """The owner of an array that compiled code returned: of an allocation, or of an argument."""

    def __init__(self, kind: Any, header: Any, arguments: Any) -> None:
        self._allocation, address, shape, strides = header
        self._arguments, self._free = arguments, c_api("PyMem_RawFree", None, ctypes.c_void_p)
        self._references = self._allocation and ctypes.c_int64.from_address(self._allocation)
        self.__array_interface__ = {
            "version": 3,
            "data": (address, kind.const),
            "typestr": kind.dtype.str,
            "descr": kind.dtype.descr,
            "shape": shape,
            "strides": strides,
        }

    def __del__(self) -> None:
        if self._allocation:
            self._references.value -= 1
            if not self._references.value:
                self._free(self._allocation)


def _rebuild(kind: Kind, value: Any, arguments: Any) -> Any:
    """Make arrays and named tuples of the plain tuples that a wrapper returns for them."""
    if value is None or value is NotImplemented:
        return value
    if isinstance(kind, tuple):
        members = (_rebuild(*member, arguments) for member in zip(kind[1:], value, strict=True))
        return tuple.__new__(find_class(kind[0]), members)
    return np.asarray(_Memory(array, value, arguments)) if (array := array_kind(kind)) else value


@functools.cache
def _engine() -> binding.ExecutionEngine:
    machine = levels.target_machine(levels.LEVEL)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


@functools.cache
def _address(object_file: bytes, symbol: str) -> int:
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    return engine.get_function_address(symbol)


def load(code: MachineCode, arguments: Kind) -> Callable[[tuple[Any, ...]], Any]:
    """Return a function of the tuple of arguments. For other kinds, it returns NotImplemented."""
    if code.imports:
        internals.install_helpers()
    # Never freed, as the function points to it.
    size = ctypes.sizeof(_MethodDefinition)
    memory = c_api("PyMem_RawCalloc", ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(1, size)
    definition = _MethodDefinition.from_address(memory)
    definition.name, definition.flags = b"machine_code", _METH_O
    definition.function = _address(code.object_file, code.symbol)
    new = c_api("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
    wrapper = new(memory, wrapper_constants(arguments), "fastclf")
    if all(part[0] == "tuple" or part in SCALARS for part in parts(code.result)):
        return wrapper
    return lambda values: _rebuild(code.result, wrapper(values), values)
