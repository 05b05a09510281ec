"""What fastclf uses of Numba beyond ``types``, ``config`` and ``extending``.

`numba_settings` reads its state, and the other `numba_` modules drive its compiler. All of
it changes between minor versions, so ``pyproject.toml`` caps Numba at the one that is tested.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

__all__ = [
    "NO_ERROR",
    "Outcome",
    "VectorType",
    "array_field",
    "as_dtype",
    "cgutils",
    "compiling",
    "declare",
    "from_dtype",
    "holds_addresses",
    "install_helpers",
    "is_helper",
    "pickled_exception",
    "types",
    "value_type",
]

#: The status code and the exception of a call that has not failed.
NO_ERROR = callconv.RETCODE_OK, callconv.excinfo_ptr_t(None)


class VectorType(types.Type):
    """Lanes of float32 or float64, or of booleans for the result of a comparison."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


class Outcome(NamedTuple):
    """The LLVM values that a call of a compiled function gives."""

    code: Any
    exception: Any
    value: Any
    failed: Any

    @classmethod
    def of(cls, builder: Any, code: Any, exception: Any, value: Any) -> "Outcome":
        """Emit the test of a status code."""
        return cls(code, exception, value, cgutils.is_not_null(builder, code))


def pickled_exception(builder: Any, outcome: Outcome) -> tuple[Any, Any]:
    """Emit the address and the length of the pickled class, arguments and place of an exception."""
    fields = builder.load(outcome.exception)
    length = builder.extract_value(fields, callconv.PICKLE_BUFSZ_IDX)
    address = builder.extract_value(fields, callconv.PICKLE_BUF_IDX)
    return address, builder.sext(length, ir.IntType(64))


def install_helpers() -> None:
    """Load all of Numba's definitions, and tell LLVM where the functions of its C library are."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold the lock of Numba's compiler, which the user's own Numba code shares."""
    with global_compiler_lock:
        install_helpers()
        yield


def is_helper(symbol: str) -> bool:
    """Say whether a function is in Numba's C library."""
    return symbol.startswith(("numba_", "_numba", "NRT_"))


def holds_addresses(module: Any) -> bool:
    """Say whether an unoptimised module holds an address of this process."""
    return any(v.name.startswith("numba.dynamic.globals") for v in module.global_variables)


def value_type(kind: Any) -> ir.Type:
    """Return the LLVM type of the values of a Numba type."""
    return cpu_target.target_context.get_value_type(kind)


def array_field(builder: Any, kind: Any, array: Any, name: str) -> Any:
    """Emit a field of an array, such as its ``data``. Numba's own way goes through memory."""
    model = cpu_target.target_context.data_model_manager[kind]
    return builder.extract_value(array, model.get_field_position(name))


def declare(
    function: Any, typing: Callable[[Any], Any], lower: Callable[..., Any], patterns: Any
) -> None:
    """Define calls of a function: `typing` gives (result, *arguments), or None to decline."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, _: Any) -> Any:
            kinds = typing(args)
            return kinds and signature(*kinds)

    infer(Typing)
    infer_global(function, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)
