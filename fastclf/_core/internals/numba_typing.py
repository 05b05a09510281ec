"""Runs Numba's compiler on one function, as far as LLVM's language.

Its dispatchers would make machine code for every function, for every constant that it is called
with, and for every type that inference only passes through. Here a function is typed when a caller
is, and lowered only if that caller's final types still need it.
"""

import functools
import inspect
import itertools
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import callconv, cgutils, errors, funcdesc, typed_passes, untyped_passes
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler import Compiler, Flags
from numba.core.datamodel import models, register_default
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import fold_arguments, signature
from numba.cpython import builtins
from numba.np import arrayobj

from fastclf._core.compile.jit import Compiled
from fastclf._core.internals.numba import Outcome, value_type
from fastclf._core.internals.numba_lowering import Lower

# Numba's own passes, less those for parallel loops, with-blocks and array expressions.
_READING = [
    untyped_passes.ExtractByteCode,
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
]
_CLOSURES = [untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction]
_TYPING = [
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.LiteralUnroll,
    untyped_passes.ReconstructSSA,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonTypeInference,
]
_BEFORE_LOWERING = [
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.IRLegalization,
]
# Numba writes these in Python, and would make machine code of each before it inlined it.
_WRITTEN_IN_PYTHON = {
    min: builtins.ol_min,
    max: builtins.ol_max,
    int: builtins.ol_int,
    np.empty: arrayobj.ol_np_empty,
    np.zeros: arrayobj.ol_np_zeros,
}
_numbers = itertools.count()


@functools.cache
def _flags(inline: bool, boundscheck: bool) -> Flags:
    """Set what would otherwise be inherited. Numba is slow to compare flags that are copies."""
    flags = Flags()
    flags.nrt, flags.forceinline = not inline, inline
    flags.fastmath, flags.error_model = False, "numpy"
    flags.boundscheck = boundscheck
    return flags


class Specialisation:
    """A function for one set of types. To Numba's lowering, it is the function's library."""

    def __init__(self, function: Compiled, arguments: tuple[Any, ...]) -> None:
        contexts = cpu_target.typing_context, cpu_target.target_context
        flags = _flags(function.inline, bool(config.BOUNDSCHECK))
        self._state = state = Compiler(*contexts, None, arguments, None, flags, {}).state
        state.func_id, state.lifted = FunctionIdentity.from_function(function.py_func), ()
        state.typingctx = _typing
        has_closures = any(map(inspect.iscode, function.py_func.__code__.co_consts))
        self._run(_READING + _CLOSURES * has_closures + _TYPING)
        self.arguments, self.result, self.inline = arguments, state.return_type, function.inline
        self.symbol = f"{function.py_func.__name__}.{next(_numbers)}"
        self._module: Any = None
        self._callees: dict[Any, None] = {}

    def _run(self, passes: list[Any]) -> None:
        with ConfigStack().enter(self._state.flags):
            for kind in passes:
                step = kind()
                step.analysis = {kind: None}
                step.run_pass(self._state)

    def callee_of(self, function: Any, arguments: tuple[Any, ...]) -> "Specialisation | None":
        """Return what a call in this function runs, unless Numba lowers the call."""
        callee = _typing.stand_ins.get((function, arguments), function)
        return callee.specialise(arguments) if isinstance(callee, Callee) else None

    def declare(self, module: ir.Module) -> ir.Function:
        """Declare the function. Numba would pass each field of each argument by itself."""
        leading = value_type(self.result).as_pointer(), callconv.excinfo_ptr_t.as_pointer()
        kind = ir.FunctionType(callconv.errcode_t, [*leading, *map(value_type, self.arguments)])
        return cgutils.get_or_insert_function(module, kind, self.symbol)

    def call_within(self, builder: ir.IRBuilder, values: list[Any], exception: Any) -> Any:
        """Emit a call that leaves any exception at an address. Return its status and its result."""
        function = self.declare(builder.module)
        pointer = function.args[0].type
        if self.result == types.none:
            code = builder.call(function, [pointer(None), exception, *values])
            return code, pointer.pointee(None)
        with builder.goto_entry_block():
            result = builder.alloca(pointer.pointee)
        return builder.call(function, [result, exception, *values]), builder.load(result)

    def call(self, builder: ir.IRBuilder, values: list[Any]) -> Outcome:
        """Emit a call."""
        exception = cgutils.alloca_once(builder, callconv.excinfo_ptr_t)
        code, value = self.call_within(builder, values, exception)
        return Outcome.of(builder, code, builder.load(exception), value)

    def modules(self) -> list[Any]:
        """Return the LLVM modules of this function and of all that it calls, at any depth."""
        reached: list[Any] = [self]
        own, numbas = [], []
        for each in reached:
            if isinstance(each, Specialisation):
                own.append(each._lowered())
                reached += [callee for callee in each._callees if callee not in reached]
            else:
                numbas.append(each._get_module_for_linking())
        # Of Numba's, the linker takes only what is already wanted.
        return own + numbas

    def _lowered(self) -> Any:
        if self._module is None:
            state = self._state
            self._run(_BEFORE_LOWERING)
            description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
                state.func_ir,
                state.typemap,
                self.result,
                state.calltypes,
                mangler=lambda name, *_, **__: f"{name}.{self.symbol}",
                inline=self.inline,
                noalias=False,
                abi_tags=(),
            )
            with ConfigStack().enter(self._state.flags), state.targetctx.push_code_library(self):
                Lower(state.targetctx, self, description, state.func_ir, state.metadata).lower()
        return self._module

    def create_ir_module(self, name: str) -> ir.Module:
        return cpu_target.target_context.create_module(name)

    def add_ir_module(self, module: ir.Module) -> None:
        self._module = binding.parse_assembly(cgutils.normalize_ir_text(str(module)))

    def add_linking_library(self, library: Any) -> None:
        self._callees[library] = None


@functools.cache
def _attempt(function: Compiled, arguments: tuple[Any, ...]) -> Specialisation | Exception:
    try:
        return Specialisation(function, arguments)
    except errors.TypingError as error:
        return error


def specialise(function: Compiled, arguments: tuple[Any, ...]) -> Specialisation:
    """Type a function for some arguments. LLVM folds constants, so they count only if they must."""
    for attempt in (tuple(map(types.unliteral, arguments)), arguments):
        if isinstance(outcome := _attempt(function, attempt), Specialisation):
            return outcome
    raise outcome  # type: ignore[misc]


def forget() -> None:
    """Drop every typed function. One that was being lowered when an error came is half changed."""
    _attempt.cache_clear()


class Callee(types.Callable, types.Dummy):
    """The Numba type of a compiled function, as its compiled callers see it."""

    def __init__(self, function: Compiled) -> None:
        self.function = function
        super().__init__(function.py_func.__name__)

    @property
    def key(self) -> Compiled:
        return self.function

    def specialise(self, arguments: tuple[Any, ...]) -> Specialisation:
        """Return what a call with these arguments runs."""
        if (variant := self.function.variant_for(arguments)) is None:
            raise errors.TypingError(f"{self.name} has no variant for {arguments[0]}.")
        return specialise(variant, arguments)

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        parameters = inspect.signature(self.function.py_func)
        arguments = fold_arguments(
            parameters,
            args,
            keywords,
            lambda _, __, given: given,
            lambda _, __, default: context.resolve_value_type(default),
            lambda _, __, rest: types.StarArgTuple(rest),
        )
        callee = self.specialise(tuple(arguments))
        return signature(callee.result, *callee.arguments).replace(pysig=parameters)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, _: Any) -> "Callee":
        return self


register_default(Callee)(models.OpaqueModel)


class _Typing:
    """Numba's typing context, with a memory: it tries dozens of templates for each ``+``."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}
        #: What runs in place of one of Numba's functions, by that function and the arguments.
        self.stand_ins: dict[Any, Callee] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        key = function, tuple(args), tuple(dict(keywords).items())
        if key in self._known:
            return self._known[key]
        context, meaning = cpu_target.typing_context, getattr(function, "typing_key", function)
        if typed := self._stand_in(function, meaning, args, keywords):
            self._known[key] = typed
            return typed
        typed = context.resolve_function_type(function, args, keywords)
        # Any other function may be an overload, which must be typed anew for each set of flags.
        is_operator = isinstance(meaning, str) or getattr(meaning, "__module__", "") == "_operator"
        if is_operator or meaning in (abs, len, range):
            self._known[key] = typed
        return typed

    def _stand_in(self, function: Any, meaning: Any, args: Any, keywords: Any) -> Any:
        if not (choose := _WRITTEN_IN_PYTHON.get(meaning)) or keywords:
            return None
        if not (callee := _written_in_python(choose, tuple(map(types.unliteral, args)))):
            return None
        typed = callee.get_call_type(self, args, {})
        self.stand_ins[function, typed.args] = callee
        return typed


@functools.cache
def _written_in_python(choose: Any, args: tuple[Any, ...]) -> Callee | None:
    try:
        body = choose(*args)
    except (TypeError, errors.TypingError):  # Numba will say what is wrong, or find another way.
        return None
    return body and Callee(Compiled(body, inline=choose.__module__ == builtins.__name__))


_typing = _Typing()
