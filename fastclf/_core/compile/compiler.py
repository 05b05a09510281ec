"""From an entry point and a signature to machine code.

Numba turns each function into LLVM's language, unoptimised. All that an entry point reaches is then
linked into one module, which is optimised once, for a level and not for the host.

Arithmetic is strict IEEE: with no fast-math, a result cannot depend on what the optimiser chose to
reorder. A loop that needs a vectorised sum or a fused multiply-add says so, through `simd`.
"""

import contextlib
import gc
import hashlib
from collections.abc import Iterator
from typing import Any

from llvmlite import binding, ir

from fastclf._core.compile import levels
from fastclf._core.compile.deferred import make_definitions
from fastclf._core.compile.jit import EntryPoint
from fastclf._core.compile.loader import MachineCode
from fastclf._core.compile.runtime import RUNTIME
from fastclf._core.compile.signatures import Kind, Signature, array_kind, find_class
from fastclf._core.compile.wrapper import Wrapper, result_kind
from fastclf._core.internals.numba import (
    cgutils,
    compiling,
    from_dtype,
    holds_addresses,
    is_helper,
    types,
    value_type,
)
from fastclf._core.internals.numba_typing import Specialisation, forget, specialise
from fastclf._core.threads.launcher import emit_launch

_SCALARS = {"bool": "boolean", "float": "float64"}
# LLVM inlines a function of any size that has one caller, and then optimises all of it again.
_MOST_INLINED_BLOCKS = 20


def _numba_type(kind: Kind) -> Any:
    if isinstance(kind, tuple):
        return types.BaseTuple.from_types(list(map(_numba_type, kind[1:])), find_class(kind[0]))
    if array := array_kind(kind):
        return types.Array(from_dtype(array.dtype), array.ndim, array.layout, array.const)
    return getattr(types, _SCALARS.get(kind, kind))


def _wrap(entry_point: EntryPoint, signature: Signature, body: Specialisation, symbol: str) -> Any:
    """Emit the module through which Python calls the body."""
    kind = entry_point.call_kind(signature)
    wrapper = Wrapper(module := ir.Module(), symbol)
    builder = wrapper.builder
    arguments = wrapper.take_arguments(kind, value_type(_numba_type(kind)))
    if entry_point.is_loop:
        wrapper.run(lambda: emit_launch(builder, body, arguments), types.none)
    else:
        fields = (cgutils.gep_inbounds(builder, arguments, 0, i) for i in range(len(signature)))
        values = [builder.load(field) for field in fields]
        wrapper.run(lambda: body.call(builder, values), body.result)
    return binding.parse_assembly(str(module))


def _link(module: Any, body: Specialisation, symbol: str, machine: Any) -> None:
    """Add all that the wrapper calls, and hide it, so that what is inlined can be dropped."""
    for part in [*body.modules(), binding.parse_assembly(RUNTIME)]:
        part = part.clone()
        for each in (module, part):
            each.triple, each.data_layout = levels.TRIPLE, str(machine.target_data)
        module.link_in(part)
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    module.verify()


def _optimise(module: Any, machine: Any) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    # Hot loops spell out their own vectors and accumulators. Of the others, only those that the
    # lowering has marked as short repay the time that copies take to compile.
    options.loop_unrolling = options.loop_interleaving = False
    # Inline first, or each function would be optimised alone and then again in every caller.
    early = binding.create_new_module_pass_manager()
    early.add_sroa_pass()
    early.add_always_inliner_pass()
    early.add_global_dead_code_eliminate_pass()
    early.add_sroa_pass()
    early.add_simplify_cfg_pass()
    early.add_refprune_pass()
    early.run(module, binding.create_pass_builder(machine, options))
    for function in module.functions:
        if sum(1 for _ in function.blocks) > _MOST_INLINED_BLOCKS:
            function.add_function_attribute("noinline")
    builder = binding.create_pass_builder(machine, options)
    usual = builder.getModulePassManager()
    usual.add_refprune_pass()
    usual.run(module, builder)


@contextlib.contextmanager
def _in_the_compiler() -> Iterator[None]:
    # The garbage collector would take a tenth of the time, and find little.
    with compiling():
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            make_definitions()
            yield
        except BaseException:
            forget()
            raise
        finally:
            if was_collecting:
                gc.enable()


def _symbol(entry_point: EntryPoint, signature: Signature) -> str:
    """Name the wrapper. All loaded code shares one table of symbols."""
    # The source text does not tell the closures of one function apart.
    is_ambiguous = entry_point.py_func.__closure__ or not entry_point.stamp
    identity = entry_point.name, entry_point.stamp, signature, is_ambiguous and id(entry_point)
    return f"fastclf_{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}"


def compile_entry_point(
    entry_point: EntryPoint, signature: Signature, as_text: bool = False
) -> MachineCode:
    """Compile an entry point for this process's level, to an object file or to assembly text."""
    symbol = _symbol(entry_point, signature)
    with _in_the_compiler():
        task = [types.intp] * entry_point.is_loop
        body = specialise(entry_point, (*task, *map(_numba_type, signature)))
        result = result_kind(types.none if entry_point.is_loop else body.result)
        module = _wrap(entry_point, signature, body, symbol)
        _link(module, body, symbol, machine := levels.target_machine(levels.LEVEL))
        is_local = holds_addresses(module)
        _optimise(module, machine)
        imports = [f.name for f in module.functions if f.is_declaration and is_helper(f.name)]
        code = machine.emit_assembly(module).encode() if as_text else machine.emit_object(module)
    return MachineCode(code, symbol, result, tuple(imports), is_local)
