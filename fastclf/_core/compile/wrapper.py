"""Emits the C function through which Python calls an entry point.

It takes the tuple of arguments, and returns NotImplemented unless they are of the kinds that it was
compiled for. So choosing among an entry point's variants needs no work in Python.
"""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from fastclf._core.compile.signatures import ArrayKind, Kind, array_kind, class_path
from fastclf._core.internals.numba import Outcome, as_dtype, cgutils, pickled_exception, types

_POINTER, _WORD, _BIT = cgutils.voidptr_t, ir.IntType(64), ir.IntType(1)
_C_ORDER, _F_ORDER, _WRITEABLE = 0x1, 0x2, 0x400  # NumPy's flags.
_FIXED_CONSTANTS = 3  # See `loader.wrapper_constants`.


def result_kind(kind: Any) -> Kind:
    """Describe a Numba type that a wrapper can return."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.Optional):
        return result_kind(kind.type)
    if isinstance(kind, types.BaseTuple):
        return class_path(getattr(kind, "instance_class", tuple)), *map(result_kind, kind)
    if isinstance(kind, types.Array):
        return str(ArrayKind(as_dtype(kind.dtype), kind.ndim, kind.layout, not kind.mutable))
    if isinstance(kind, types.Integer | types.Float | types.Boolean | types.NoneType):
        return "int64" if isinstance(kind, types.Integer) else str(kind)
    raise TypeError(f"Compiled code returns numbers, arrays and tuples, not {kind}.")


class Wrapper:
    """The function that is being emitted."""

    def __init__(self, module: ir.Module, symbol: str) -> None:
        function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER] * 2), symbol)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._constants, self._arguments = function.args
        self._positions = itertools.count(_FIXED_CONSTANTS)
        self._refusal = function.append_basic_block()
        with self.builder.goto_block(self._refusal):
            with self.builder.if_then(self._error_is_set()):
                self.builder.ret(_POINTER(None))
            self._return_singleton("_Py_NotImplementedStruct")

    def take_arguments(self, kind: Kind, value_type: ir.Type) -> Any:
        """Check and convert the arguments. Return a pointer to them."""
        memory = cgutils.alloca_once(self.builder, value_type)
        self._take(self._arguments, kind, memory)
        return memory

    def run(self, call: Callable[[], Outcome], result: Any) -> None:
        """Make a call without the GIL, and return its result or raise its exception."""
        builder = self.builder
        thread = self._call("PyEval_SaveThread", _POINTER)
        outcome = call()
        self._call("PyEval_RestoreThread", ir.VoidType(), thread)
        with builder.if_then(self._error_is_set(), likely=False):  # By a signal's handler.
            builder.ret(_POINTER(None))
        with builder.if_then(outcome.failed, likely=False):
            pickled = self._call(
                "PyBytes_FromStringAndSize", _POINTER, *pickled_exception(builder, outcome)
            )
            raising = self._item(self._constants, 0)
            builder.ret(self._formatted("PyObject_CallFunction", [raising], "N", [pickled]))
        value = outcome.value
        if isinstance(result, types.Optional):
            result, (value, is_given) = result.type, cgutils.unpack_tuple(builder, value, 2)
            with builder.if_then(builder.not_(is_given)):
                self._return_singleton("_Py_NoneStruct")
        builder.ret(self._formatted("Py_BuildValue", [], *self._describe(result, value)))

    def _call(self, name: str, result: ir.Type, *operands: Any) -> Any:
        values = [_WORD(item) if isinstance(item, int) else item for item in operands]
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)

    def _formatted(self, name: str, leading: list[Any], layout: str, values: list[Any]) -> Any:
        """Call a function of Python's that takes a format string and the values for it."""
        builder = self.builder
        text = cgutils.make_bytearray(layout.encode() + b"\0")
        stored = cgutils.global_constant(builder.module, "format", text)
        kind = ir.FunctionType(_POINTER, [_POINTER] * (len(leading) + 1), var_arg=True)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [*leading, builder.bitcast(stored, _POINTER), *values])

    def _singleton(self, name: str) -> Any:
        module = self.builder.module
        return module.globals.get(name) or ir.GlobalVariable(module, _POINTER.pointee, name)

    def _return_singleton(self, name: str) -> None:
        self._call("Py_IncRef", ir.VoidType(), self._singleton(name))
        self.builder.ret(self._singleton(name))

    def _error_is_set(self) -> Any:
        return cgutils.is_not_null(self.builder, self._call("PyErr_Occurred", _POINTER))

    def _item(self, members: Any, position: int) -> Any:
        return self._call("PyTuple_GetItem", _POINTER, members, position)

    def _require(self, condition: Any) -> None:
        onward = self.builder.append_basic_block()
        self.builder.cbranch(condition, onward, self._refusal)
        self.builder.position_at_end(onward)

    def _take(self, value: Any, kind: Kind, out: Any) -> None:
        checked = value, self._constants, next(self._positions)
        if isinstance(kind, tuple):
            self._require(self._call("is_tuple", _BIT, *checked, len(kind) - 1))
            for i, member in enumerate(kind[1:]):
                field = cgutils.gep_inbounds(self.builder, out, 0, i)
                self._take(self._item(value, i), member, field)
        elif array := array_kind(kind):
            order = {"C": _C_ORDER, "F": _F_ORDER, "A": 0}[array.layout]
            access = 0 if array.const else _WRITEABLE
            mask = _C_ORDER if array.layout == "C" else _C_ORDER | _F_ORDER
            layout = array.ndim, array.dtype.itemsize, mask | access, order | access
            header = self.builder.bitcast(out, _POINTER)
            self._require(self._call("take_array", _BIT, *checked, *layout, header))
        else:
            self._require(self._call("is_scalar", _BIT, *checked, int(kind != "int64")))
            if kind != "none":
                self.builder.store(self._scalar(value, kind, out.type.pointee), out)
                self._require(self.builder.not_(self._error_is_set()))

    def _scalar(self, value: Any, kind: str, wanted: ir.Type) -> Any:
        if kind.startswith("float"):
            return self.builder.fptrunc(
                self._call("PyFloat_AsDouble", ir.DoubleType(), value), wanted
            )
        if kind == "bool":
            return self.builder.trunc(self._call("PyObject_IsTrue", ir.IntType(32), value), wanted)
        name = "PyLong_AsLongLong" if kind == "int64" else "PyLong_AsUnsignedLongLongMask"
        return self.builder.trunc(self._call(name, _WORD, value), wanted)

    def _describe(self, kind: Any, value: Any) -> tuple[str, list[Any]]:
        """Return the format and the values from which ``Py_BuildValue`` makes a result."""
        builder, kind = self.builder, types.unliteral(kind)
        if isinstance(kind, types.Array):
            allocation, _, _, _, data, shape, strides = cgutils.unpack_tuple(builder, value, 7)
            addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (allocation, data)]
            axes = [cgutils.unpack_tuple(builder, part, kind.ndim) for part in (shape, strides)]
            each = "L" * kind.ndim
            return f"(KK({each})({each}))", [*addresses, *axes[0], *axes[1]]
        if isinstance(kind, types.BaseTuple):
            members = list(
                map(self._describe, kind, cgutils.unpack_tuple(builder, value, len(kind)))
            )
            layout = "".join(layout for layout, _ in members)
            return f"({layout})", [item for _, items in members for item in items]
        if isinstance(kind, types.Boolean):
            as_long = builder.zext(value, _WORD)
            return "N", [self._call("PyBool_FromLong", _POINTER, as_long)]
        if isinstance(kind, types.Integer):
            code, extend = ("L", builder.sext) if kind.signed else ("K", builder.zext)
            return code, [extend(value, _WORD)]
        if isinstance(kind, types.Float):
            return "d", [builder.fpext(value, ir.DoubleType())]
        return "O", [self._singleton("_Py_NoneStruct")]
