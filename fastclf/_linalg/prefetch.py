"""The instruction that starts to fetch memory before it is read."""

from llvmlite import ir

from fastclf._core.compile.deferred import cgutils, types
from fastclf._core.simd.instruction import I32, Call, instruction


@instruction(lambda *_: types.none)
def touch(call: Call) -> None:
    """``touch(array, offset)``: start to fetch a cache line. Any offset is harmless."""
    builder = call.builder
    item = builder.gep(call.field(0, "data"), [call.scalar(1)])
    address = builder.bitcast(item, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, I32(0), I32(2), I32(1)])
