"""The one module that decides how functions are compiled.

Arithmetic is strict IEEE: with no fast-math, a result cannot depend on what the optimiser chose
to reorder. A loop that needs a vectorised sum or a fused multiply-add says so, through `simd`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload

from fastclf._core.cache import cache_for

F = TypeVar("F", bound=Callable[..., Any])


class _Unfinished(JITCodeLibrary):
    """Code that is only linked into its callers, and so is neither optimised nor assembled."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnly(Compiler):
    """Leaves optimising to the outermost function. That saves a third of the compile time."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Unfinished(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        entry = object().__dir__  # Never called. Numba needs a distinct built-in as a key.
        result.target_context.insert_user_function(entry, result.fndesc, [result.library])
        return result._replace(entry_point=entry)


_POLICY: dict[str, Any] = {"fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_POLICY, "no_cpython_wrapper": True, "pipeline_class": _LinkOnly}
# With no reference counts, threads do not fight over the arrays that they share.
_INLINE: dict[str, Any] = {**_INTERNAL, "forceinline": True, "_nrt": False}


def jit(function: F, like: Callable[..., Any] | None = None, prange: bool = False) -> F:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL.

    A generated function is cached under the name and the source file of `like`.
    """
    compiled: Any = numba.njit(nogil=True, parallel=prange, _nrt=True, **_POLICY)(function)
    compiled._cache = cache_for(like or function)
    return cast(F, compiled)


def subroutine(function: F) -> F:
    """Compile a function that only compiled code calls, and that may allocate arrays."""
    return cast(F, numba.njit(_nrt=True, **_INTERNAL)(function))


def inline(function: F) -> F:
    """Compile a function into its compiled callers. It cannot allocate or return an array."""
    return cast(F, numba.njit(**_INLINE)(function))


def by_class(variants: dict[type, Any]) -> Callable[..., Any]:
    """Join compiled functions into one, chosen by the named-tuple class of the first argument.

    The choice is made at compile time, so only the variants that are used are ever compiled.
    """

    def chosen(*args: Any) -> Any:
        raise TypeError("Only compiled code can call this function.")

    for kind, variant in variants.items():
        options = _INLINE if variant.targetoptions.get("forceinline") else _INTERNAL
        overload(chosen, jit_options=options, strict=False)(_only_for(kind, variant.py_func))
    return chosen


def _only_for(kind: type, variant: Any) -> Callable[..., Any]:
    return lambda *args: variant if args[0].instance_class is kind else None


class _FirstCompile(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self._waiting = [callback]

    def on_start(self, _: event.Event) -> None:
        if self._waiting:
            self._waiting.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@contextlib.contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once, when the block first needs code that is not in the cache."""
    with event.install_listener("numba:compile", _FirstCompile(callback)):
        yield
