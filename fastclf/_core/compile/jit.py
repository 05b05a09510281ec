"""The one module that decides how functions are compiled.

Arithmetic is strict IEEE: with no fast-math, a result cannot depend on what the optimiser chose
to reorder. A loop that needs a vectorised sum or a fused multiply-add says so, through `simd`.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from fastclf._core.compile.cache import cache_for
from fastclf._core.internals.numba import (
    NO_REFERENCE_COUNTS,
    REFERENCE_COUNTS,
    LinkOnlyCompiler,
    attach_cache,
    event,
)

F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError("fastclf cannot run with NUMBA_DISABLE_JIT=1: its loops must be compiled.")

_POLICY: dict[str, Any] = {"fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {
    **_POLICY,
    "no_cpython_wrapper": True,
    "pipeline_class": LinkOnlyCompiler,
}
# With no reference counts, threads do not fight over the arrays that they share.
_INLINE: dict[str, Any] = {**_INTERNAL, **NO_REFERENCE_COUNTS, "forceinline": True}


def jit(function: F, like: Callable[..., Any] | None = None) -> F:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL.

    A generated function is cached under the name and the source file of `like`.
    """
    compiled = numba.njit(nogil=True, **REFERENCE_COUNTS, **_POLICY)(function)
    attach_cache(compiled, cache_for(like or function))
    return cast(F, compiled)


def subroutine(function: F) -> F:
    """Compile a function that only compiled code calls, and that may allocate arrays."""
    return cast(F, numba.njit(**REFERENCE_COUNTS, **_INTERNAL)(function))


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
