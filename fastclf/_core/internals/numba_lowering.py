"""Numba's lowering of a typed function to LLVM's language, made to emit far less.

Most of the compile time goes to building, printing and optimising away code that copies tuples of
arrays through memory and counts their references. The result is the same without it.
"""

from collections import Counter
from types import SimpleNamespace
from typing import Any

from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils, ir, lowering
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs, must_use_alloca
from numba.core.imputils import fix_returning_optional

from fastclf._core.internals.numba import array_field

# These make a view of their operands, or take one apart.
_VIEWS = {"build_tuple", "exhaust_iter", "getiter", "iternext", "pair_first"}


def _members(kind: Any) -> list[Any]:
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]


class Lower(lowering.Lower):
    """Lowers a `Specialisation`, which it is given as the library."""

    context: Any

    def init(self) -> None:
        self._assignments = [a for b in self.blocks.values() for a in b.find_insts(ir.Assign)]
        self._uncounted = self._find_uncounted()
        self._singly_assigned_vars = self._find_values()
        self._blk_local_varmap: dict[str, Any] = {}
        self._counting, self._borrowing = self.context, self.context.subtarget(enable_nrt=False)

    def _find_uncounted(self) -> set[str]:
        """Find the variables that hold no allocation, or only views of the caller's."""
        if not self.context.enable_nrt:
            return set(self.fndesc.typemap)
        holding = {name for name, kind in self.fndesc.typemap.items() if self._holds_array(kind)}
        owners: set[str] = set()
        while found := {
            step.target.name
            for step in self._assignments
            if step.target.name in holding - owners and not self._is_view(step.value, owners)
        }:
            owners |= found
        return set(self.fndesc.typemap) - owners

    def _is_view(self, value: Any, owners: set[str]) -> bool:
        if isinstance(value, ir.Arg):
            return True
        if isinstance(value, ir.Var):
            return value.name not in owners
        if not isinstance(value, ir.Expr) or any(v.name in owners for v in value.list_vars()):
            return False
        if value.op in ("getattr", "getitem", "static_getitem"):
            if isinstance(self.typeof(value.value.name), types.BaseTuple):
                return True
            typed = self.fndesc.calltypes.get(value)
            basic = types.Integer | types.SliceType
            return bool(typed) and all(isinstance(i, basic) for i in _members(typed.args[1]))
        return value.op in _VIEWS

    def _find_values(self) -> set[str]:
        """Find the variables that need no memory: those set once, before every use."""
        counts = Counter(step.target.name for step in self._assignments)
        uses, dominators = (
            compute_use_defs(self.blocks),
            compute_cfg_from_blocks(self.blocks).dominators(),
        )
        home = {name: block for block, names in uses.defmap.items() for name in names}
        values = {name for name, count in counts.items() if count == 1}
        for block, names in uses.usemap.items():
            values -= {
                name
                for name in names & values
                if name not in self._uncounted
                or not (home[name] < block and home[name] in dominators.get(block, ()))
            }
        return values - must_use_alloca(self.blocks)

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
        self.builder = IRBuilder(self.entry_block)
        self.call_helper = self.call_conv.init_call_helper(self.builder)

    def extract_function_arguments(self) -> None:
        self.fnargs = self.function.args[2:]

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, ir.Del) and inst.value in self._uncounted:
            return
        borrows = isinstance(inst, ir.Assign) and self._borrows(inst.target.name)
        self.context = self._borrowing if borrows else self._counting
        super().lower_inst(inst)

    def _borrows(self, name: str) -> bool:
        return name in self._uncounted and self._holds_array(self.typeof(name))

    def _holds_array(self, kind: Any) -> bool:
        return self.context.data_model_manager[kind].contains_nrt_meminfo()

    def _lower_call_normal(self, fnty: Any, expr: Any, signature: Any) -> Any:
        builder, callee = self.builder, self.library.callee_of(fnty, signature.args)
        if callee is None:
            return super()._lower_call_normal(fnty, expr, signature)
        if self.fndesc.inline and not callee.inline and self._holds_array(callee.result):
            raise TypeError(f"{self.fndesc.qualname} is inline, so it cannot get a new array.")
        self.library.add_linking_library(callee)
        values = self.fold_call_args(fnty, signature, expr.args, expr.vararg, expr.kws)
        if values and isinstance(rest := signature.args[-1], types.UniTuple):
            # Numba gathers *args in a structure, even if they are all of one type.
            members = cgutils.unpack_tuple(builder, values[-1], len(rest))
            values = *values[:-1], self.context.make_tuple(builder, rest, members)
        outcome = callee.call(builder, list(values))
        with builder.if_then(outcome.failed, likely=False):
            status = SimpleNamespace(code=outcome.code, excinfoptr=outcome.exception)
            self.call_conv.return_status_propagate(builder, status)
        return fix_returning_optional(self.context, builder, signature, outcome, outcome.value)

    def _item_address(self, array: Any, index: Any) -> Any:
        """Emit the address of an array's item. Return None for any other kind of indexing."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        kinds = _members(index_kind)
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
