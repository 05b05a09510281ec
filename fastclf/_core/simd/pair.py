"""Vectors of two lanes, for gathers whose operands would not stay in the cache at full width."""

from typing import Any

from fastclf._core.simd.instruction import Call, Vector, instruction


@instruction(lambda array: Vector(array.dtype, 2))
def zero_pair(call: Call) -> Any:
    """``zero_pair(array)``: two zeros of the array's type. `simd.load_like` reads more such."""
    return call.context.get_value_type(call.result)(None)
