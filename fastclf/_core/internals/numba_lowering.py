"""Numba's lowering of a typed function to LLVM's language, made to emit far less.

Most of the compile time goes to building, printing and optimising away code that copies tuples of
arrays through memory and counts their references. The result is the same without it.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite.ir import IRBuilder
from numba import types
from numba.core import callconv, cgutils, ir, lowering

from fastclf._core.internals.numba import array_field
from fastclf._core.internals.numba_ranges import (
    is_short,
    make_range,
    member,
    next_item,
    start_loop,
    unrolling,
)
from fastclf._core.internals.numba_variables import Variables, members

_ALLOCATION = types.MemInfoPointer(types.voidptr)
_NUMBERED = types.Pair(types.int64, types.boolean)  # A loop's next item, and whether it has one.


class Lower(lowering.Lower):
    """Lowers a `Specialisation`, which it is given as the library."""

    context: Any

    def init(self) -> None:
        self._counting, self._borrowing = self.context, self.context.subtarget(enable_nrt=False)
        counts = self.context.enable_nrt
        variables = Variables(self.blocks, self.fndesc, lambda t: counts and self._holds_array(t))
        self._owners, self._kept = variables.owners, variables.kept
        self._passing = self._owners - self._kept  # They are released where Numba says.
        self._to_release: list[Any] = []  # Where the references of the kept variables are.
        self._short_loops: dict[int, Any] = {}  # By header: the block that enters it, and a mark.
        self._singly_assigned_vars = variables.find_values()
        self._blk_local_varmap: dict[str, Any] = {}

    def emit_environment_object(self) -> None:
        """Stand in for the object that Numba would attach, without which `print` refuses to run."""
        empty = cgutils.global_constant(self.module, "empty", cgutils.make_bytearray(bytes(64)))
        pointer = self.context.declare_env_global(self.module, self.fndesc.env_name)
        pointer.linkage, pointer.initializer = "internal", empty.bitcast(cgutils.voidptr_t)

    def setup_function(self, fndesc: Any) -> None:
        self.function = self.library.declare(self.module)
        for out in self.function.args[:2]:
            out.add_attribute("noalias")
        if fndesc.inline:
            self.function.attributes.add("alwaysinline")
        self.entry_block = self.function.append_basic_block("entry")
        self._exit = self.function.append_basic_block("exit")
        self.builder = IRBuilder(self.entry_block)
        self.call_helper = self.call_conv.init_call_helper(self.builder)

    def extract_function_arguments(self) -> None:
        self.fnargs = self.function.args[2:]

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Del) and inst.value not in self._passing:
            return
        if isinstance(inst, ir.Return):
            if self.fndesc.restype != types.none:
                self.builder.store(self.loadvar(inst.value.name), self.function.args[0])
            self.builder.branch(self._exit)
            return
        borrows = isinstance(inst, ir.Assign) and self._borrows(inst.target.name)
        self.context = self._borrowing if borrows else self._counting
        super().lower_inst(inst)

    def post_lower(self) -> None:
        self.builder.position_at_end(self._exit)
        for slot in self._to_release:
            self._counting.nrt.decref(self.builder, _ALLOCATION, self.builder.load(slot))
        self.builder.ret(callconv.RETCODE_OK)
        super().post_lower()

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._kept:
            for allocation in self._allocations(self.typeof(name), value):
                self._to_release.append(cgutils.alloca_once_value(self.builder, allocation))
        if name in self._singly_assigned_vars or name in self._passing:
            super().storevar(value, name, argidx)
        else:  # There is no earlier value to release.
            self._alloca_var(name, self.typeof(name))
            self.builder.store(value, self.getvar(name))

    def _allocations(self, kind: Any, value: Any) -> Iterator[Any]:
        """Emit the pointers whose references a value holds. Numba would take every field apart."""
        if isinstance(kind, types.BaseTuple):
            for i, own in enumerate(kind):
                if self._holds_array(own):
                    yield from self._allocations(own, member(self.builder, value, i))
        elif type(kind) is types.Array:
            yield array_field(self.builder, kind, value, "meminfo")
        elif self._holds_array(kind):
            for _, allocation in self.context.nrt.get_meminfos(self.builder, kind, value):
                yield allocation

    def incref(self, kind: Any, value: Any) -> None:
        for allocation in self._allocations(kind, value) if self.context.enable_nrt else ():
            super().incref(_ALLOCATION, allocation)

    def decref(self, kind: Any, value: Any) -> None:
        for allocation in self._allocations(kind, value) if self.context.enable_nrt else ():
            super().decref(_ALLOCATION, allocation)

    def _borrows(self, name: str) -> bool:
        return name not in self._owners and self._holds_array(self.typeof(name))

    def _holds_array(self, kind: Any) -> bool:
        return self.context.data_model_manager[kind].contains_nrt_meminfo()

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if expr.op in ("getattr", "getiter", "iternext", "pair_first", "pair_second"):
            builder, kind = self.builder, self.typeof(expr.value.name)
            if expr.op == "getiter" and kind == types.range_state64_type:
                return self._start_loop(self.loadvar(expr.value.name))
            if expr.op == "iternext" and kind == types.range_iter64_type:
                return next_item(builder, self.loadvar(expr.value.name), resty)
            if kind == _NUMBERED:
                return member(builder, self.loadvar(expr.value.name), int(expr.op != "pair_first"))
            if expr.op == "getattr" and expr.attr == "shape" and type(kind) is types.Array:
                return array_field(builder, kind, self.loadvar(expr.value.name), "shape")
        return super().lower_expr(resty, expr)

    def _start_loop(self, state: Any) -> Any:
        block = self._cur_ir_block
        if isinstance(block.terminator, ir.Jump) and is_short(self.builder, state):
            self._short_loops[block.terminator.target] = block, unrolling(self.module)
        return start_loop(self.context, self.builder, state)

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        for target in self._short_loops.keys() & block.terminator.get_targets():
            entry, mark = self._short_loops[target]
            if block is not entry:
                self.builder.block.terminator.set_metadata("llvm.loop", mark)

    def _lower_builtin_call(self, fnty: Any, expr: Any, signature: Any) -> Any:
        meaning, builder = getattr(fnty, "typing_key", None), self.builder
        is_range = meaning is range and signature.return_type == types.range_state64_type
        if not is_range and not (meaning is len and type(signature.args[0]) is types.Array):
            return super()._lower_call_normal(fnty, expr, signature)
        values = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
        if is_range:
            return make_range(builder, list(values))
        return builder.extract_value(array_field(builder, signature.args[0], values[0], "shape"), 0)

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        builder, callee = self.builder, self.library.callee_of(fnty, signature.args)
        if callee is None:
            return self._lower_builtin_call(fnty, expr, signature)
        if self.fndesc.inline and not callee.inline and self._holds_array(callee.result):
            raise TypeError(f"{self.fndesc.qualname} is inline, so it cannot get a new array.")
        self.library.add_linking_library(callee)
        values = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
        if values and isinstance(rest := signature.args[-1], types.UniTuple):
            # Numba gathers *args in a structure, even if they are all of one type.
            items = cgutils.unpack_tuple(builder, values[-1], len(rest))
            values = *values[:-1], self.context.make_tuple(builder, rest, items)
        code, value = callee.call_within(builder, list(values), self.function.args[1])
        with builder.if_then(cgutils.is_not_null(builder, code), likely=False):
            builder.ret(code)  # No compiled function catches an exception.
        return value

    def _item_address(self, array: Any, index: Any) -> Any:
        """Emit the address of an array's item. Return None for any other kind of indexing."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        kinds = members(index_kind)
        if (
            type(kind) is not types.Array
            or kind.ndim != len(kinds)
            or not isinstance(kind.dtype, types.Number | types.Boolean)
            or not all(isinstance(each, types.Integer) for each in kinds)
            or self.context.enable_boundscheck
        ):
            return None
        builder, value, given = self.builder, self.loadvar(array.name), self.loadvar(index.name)
        is_tuple = isinstance(index_kind, types.BaseTuple)
        indices = cgutils.unpack_tuple(builder, given, kind.ndim) if is_tuple else [given]
        shape = cgutils.unpack_tuple(builder, array_field(builder, kind, value, "shape"))
        strides = None
        if kind.layout == "A":
            strides = cgutils.unpack_tuple(builder, array_field(builder, kind, value, "strides"))
        places = list(map(self._wrapped, indices, kinds, shape))
        data = array_field(builder, kind, value, "data")
        return cgutils.get_item_pointer2(
            self.context, builder, data, shape, strides, kind.layout, places
        )

    def _wrapped(self, index: Any, kind: Any, length: Any) -> Any:
        builder = self.builder
        index = self.context.cast(builder, index, kind, types.intp if kind.signed else types.uintp)
        if not kind.signed:
            return index
        negative = builder.icmp_signed("<", index, index.type(0))
        return builder.select(negative, builder.add(index, length), index)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (address := self._item_address(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        dtype = self.typeof(value.name).dtype
        item = self.context.unpack_value(self.builder, dtype, address)
        return self.context.cast(self.builder, item, dtype, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> None:
        if (address := self._item_address(target, index)) is None:
            super().lower_setitem(target, index, value, signature)
            return
        dtype = self.typeof(target.name).dtype
        item = self.context.cast(
            self.builder, self._cast_var(value, signature.args[2]), signature.args[2], dtype
        )
        self.context.pack_value(self.builder, dtype, item, address)
