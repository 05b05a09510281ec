"""Loops over a ``range``, in a fifth of the instructions that Numba emits.

The structures are Numba's. Its iterator also counts the items that are left, which costs a
division; here the next item is compared with the end.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastclf._core.internals.numba import value_type

_WORD = ir.IntType(64)
_MOST_UNROLLED = 8


def _structure(builder: Any, kind: Any, fields: list[Any]) -> Any:
    value = value_type(kind)(None)
    for position, field in enumerate(fields):
        value = builder.insert_value(value, field, position)
    return value


def member(builder: Any, value: Any, position: int) -> Any:
    """Emit a field of a structure. One that was inserted is known, and may be a constant."""
    part = value
    while isinstance(part, ir.InsertValue):
        if list(part.indices) == [position]:
            return part.value
        part = part.aggregate
    return builder.extract_value(value, position)


def make_range(builder: Any, arguments: list[Any]) -> Any:
    """Emit ``range(*arguments)``."""
    bounds = [_WORD(0), *arguments] if len(arguments) == 1 else arguments
    return _structure(builder, types.range_state64_type, [*bounds, _WORD(1)][:3])


def _known(word: Any) -> int:
    """Return a constant's value, or else zero."""
    return word.constant if isinstance(word, ir.Constant) and isinstance(word.constant, int) else 0


def start_loop(context: Any, builder: Any, state: Any) -> Any:
    """Emit the iterator of a range."""
    start, stop, step = (member(builder, state, position) for position in range(3))
    if not _known(step):
        with builder.if_then(cgutils.is_null(builder, step), likely=False):
            message = "range() arg 3 must not be zero"
            context.call_conv.return_user_exc(builder, ValueError, (message,))
    with builder.goto_entry_block():
        following = builder.alloca(_WORD)
    builder.store(start, following)
    return _structure(builder, types.range_iter64_type, [following, stop, step])


def next_item(builder: Any, iterator: Any, pair: Any) -> Any:
    """Emit the pair of the next item and whether there is one."""
    following, stop, step = (member(builder, iterator, position) for position in range(3))
    item = builder.load(following)
    if known := _known(step):
        is_valid = builder.icmp_signed("<" if known > 0 else ">", item, stop)
    else:  # Given a choice of two comparisons, LLVM would copy the loop for each.
        signs = builder.ashr(step, _WORD(63))  # To flip all the bits is to reverse the order.
        is_valid = builder.icmp_signed("<", builder.xor(item, signs), builder.xor(stop, signs))
    # An overflow would be undefined, but no loop here ends within a step of 2**63.
    builder.store(builder.add(item, step, flags=["nsw"]), following)
    return _structure(builder, pair, [item, is_valid])


def is_short(builder: Any, state: Any) -> bool:
    """Say whether a range is known to have so few items that its loop is best written out."""
    bounds = [member(builder, state, position) for position in range(3)]
    if not all(isinstance(each, ir.Constant) for each in bounds) or not _known(bounds[2]):
        return False
    return len(range(*map(_known, bounds))) <= _MOST_UNROLLED


def unrolling(module: ir.Module) -> Any:
    """Return the mark, for one loop's backward jumps, that makes LLVM unroll it in full."""
    request = module.add_metadata(["llvm.loop.unroll.full"])
    mark = ir.MDValue(module, [], name=str(len(module.metadata)))
    mark.operands = mark, request  # LLVM tells loops apart by such a reference to itself.
    return mark
