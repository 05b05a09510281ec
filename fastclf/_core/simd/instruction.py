"""The vector type, and the means to define an operation on it directly in LLVM's terms.

LLVM does not build a register tile from scalar loops, so hot loops spell their vectors out. An
operation defined here costs no compile time of its own, as an overload would.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from fastclf._core.compile import levels
from fastclf._core.compile.deferred import before_compiling, cgutils, internals, types
from fastclf._core.internals.numba_settings import is_on

#: The size of one register: 64 with AVX-512, 32 with AVX2, 16 with NEON or SSE.
REGISTER_BYTES = levels.LEVEL.register_bytes
#: A vector is two registers, so that each operation is two independent instructions.
VECTOR_BYTES = 2 * REGISTER_BYTES
I32 = ir.IntType(32)


def Vector(dtype: Any, lanes: int | None = None) -> Any:  # noqa: N802
    """Return the Numba type of a vector, which by default has this level's number of lanes."""
    return internals.VectorType(dtype, lanes or 8 * VECTOR_BYTES // dtype.bitwidth)


def first_vector(*kinds: Any) -> Any:
    """Return the type of the first operand that is a vector, or None."""
    return next((kind for kind in kinds if isinstance(kind, internals.VectorType)), None)


def _suffix(kind: Any) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


class Call:
    """One use of an operation: its operands, and helpers that emit code for it."""

    def __init__(self, context: Any, builder: Any, typed: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = typed.args, typed.return_type

    def splat(self, value: Any, lanes: int) -> Any:
        """Copy a scalar into every lane."""
        empty = ir.VectorType(value.type, lanes)(ir.Undefined)
        return self.shuffle(self.builder.insert_element(empty, value, I32(0)), empty, [0] * lanes)

    def shuffle(self, a: Any, b: Any, order: list[int]) -> Any:
        """Pick lanes from two vectors laid end to end."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, len(order))(order))

    def scalar(self, position: int, kind: Any = None) -> Any:
        """Return an operand, cast to a scalar type: by default, that of an index."""
        kind = kind or types.intp
        return self.context.cast(self.builder, self.values[position], self.kinds[position], kind)

    def vectors(self, first: int = 0, like: Any = None) -> list[Any]:
        """Return the operands from `first` on. A scalar takes the type of the vectors."""
        like = like or first_vector(*self.kinds[first:])
        return [
            self.values[i]
            if first_vector(self.kinds[i])
            else self.splat(self.scalar(i, like.dtype), like.lanes)
            for i in range(first, len(self.values))
        ]

    def convert(self, value: Any, dtype: Any) -> Any:
        """Convert a vector to another floating-point type."""
        target = ir.VectorType(self.context.get_value_type(dtype), value.type.count)
        if target == value.type:
            return value
        widen = dtype == types.float64
        return (self.builder.fpext if widen else self.builder.fptrunc)(value, target)

    def llvm(self, name: str, result: Any, operands: list[Any], over: Any = None) -> Any:
        """Call an intrinsic of LLVM, in its version for the vector type `over`."""
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        name = f"llvm.{name.format(_suffix(over or result))}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, operands)

    def field(self, position: int, name: str) -> Any:
        """Return a field of an array operand, such as its ``data``."""
        return internals.array_field(
            self.builder, self.kinds[position], self.values[position], name
        )

    def address(self, position: int, offset: Any, count: Any) -> Any:
        """Point at `count` items of an array operand, from a flat offset."""
        builder, kind = self.builder, self.kinds[position]
        if kind.layout != "C":
            raise TypeError(f"Vector operations need a C-contiguous array, not {kind}.")
        if is_on("BOUNDSCHECK"):
            limit = builder.add(self.field(position, "nitems"), offset.type(1))
            for index in (offset, builder.add(offset, count)):
                cgutils.do_boundscheck(self.context, builder, index, limit)
        return builder.gep(self.field(position, "data"), [offset], inbounds=True)

    def leading(self, count: Any, lanes: int) -> tuple[Any, Any]:
        """Return `count` clipped to a vector, and the mask of that many leading lanes."""
        builder = self.builder
        for relation, limit in (("<", count.type(lanes)), (">", count.type(0))):
            count = builder.select(builder.icmp_signed(relation, count, limit), count, limit)
        order = ir.VectorType(I32, lanes)(list(range(lanes)))
        return count, builder.icmp_signed("<", order, self.splat(builder.trunc(count, I32), lanes))

    def load(self, position: int, offset: Any, lanes: int, count: Any = None) -> Any:
        """Read a vector from an array operand. Lanes from `count` on are zero, and not read."""
        kind = ir.VectorType(self.context.get_value_type(self.kinds[position].dtype), lanes)
        if count is None:
            pointer = self.address(position, offset, offset.type(lanes))
            return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=4)
        count, mask = self.leading(count, lanes)
        pointer = self.builder.bitcast(self.address(position, offset, count), kind.as_pointer())
        return self.llvm("masked.load.{}.p0", kind, [pointer, I32(4), mask, kind(None)])

    def store(self, position: int, offset: Any, value: Any, count: Any = None) -> None:
        """Write a vector, or its first `count` lanes, to an array operand in the array's type."""
        value = self.convert(value, self.kinds[position].dtype)
        kind, builder = value.type, self.builder

        def pointer(n_items: Any) -> Any:
            return builder.bitcast(self.address(position, offset, n_items), kind.as_pointer())

        lanes = offset.type(kind.count)
        if count is None:
            builder.store(value, pointer(lanes), align=4)
            return
        # Up to AMD's Zen 3, a masked store takes some ten times as long as a plain one.
        with builder.if_else(builder.icmp_signed(">=", count, lanes), likely=True) as (whole, part):
            with whole:
                builder.store(value, pointer(lanes), align=4)
            with part:
                count, mask = self.leading(count, kind.count)
                operands = [value, pointer(count), I32(4), mask]
                self.llvm("masked.store.{}.p0", ir.VoidType(), operands, over=kind)


def define(
    function: Any, result: Callable[..., Any], emit: Callable[[Call], Any], *operands: Any
) -> None:
    """Teach Numba a function or operator, for each pattern of operand types in `operands`.

    `result` maps the operands' types to the result's type, or to None to decline.
    """

    def typing(args: Any) -> Any:
        args = [types.unliteral(kind) for kind in args]
        kind = result(*args)
        return None if kind is None else (kind, *args)

    def lower(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        value = emit(Call(context, builder, typed, values))
        return context.get_dummy_value() if value is None else value

    internals.declare(function, typing, lower, operands)


def instruction(
    result: Callable[..., Any],
) -> Callable[[Callable[[Call], Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM code into one that compiled code can call."""

    def decorate(emit: Callable[[Call], Any]) -> Callable[..., Any]:
        before_compiling(lambda: define(emit, result, emit, [types.VarArg(types.Any)]))
        return emit

    return decorate
