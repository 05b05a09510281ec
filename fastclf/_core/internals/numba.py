"""What fastclf uses of Numba beyond ``njit``, ``types``, ``config`` and ``extending``.

These change between minor versions, so ``pyproject.toml`` caps Numba at the one that is tested.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import config, types
from numba.core import cgutils, event
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.misc.appdirs import user_cache_dir
from numba.np.ufunc import parallel as threading_layer

__all__ = [
    "NO_REFERENCE_COUNTS",
    "REFERENCE_COUNTS",
    "LinkOnlyCompiler",
    "NullCache",
    "attach_cache",
    "call_compiled",
    "cgutils",
    "declare",
    "deserialise",
    "detach_array",
    "event",
    "no_error",
    "numba_thread_limit",
    "raise_if_failed",
    "serialise",
    "user_cache_folder",
]

REFERENCE_COUNTS, NO_REFERENCE_COUNTS = {"_nrt": True}, {"_nrt": False}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _Unfinished(JITCodeLibrary):
    """Code that is only linked into its callers, and so is neither optimised nor assembled."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    """Leaves optimising to the outermost function. That saves a third of the compile time."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Unfinished(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        entry = object().__dir__  # Never called. Numba needs a distinct built-in as a key.
        result.target_context.insert_user_function(entry, result.fndesc, [result.library])
        return result._replace(entry_point=entry)


def declare(function: Any, typing: Callable[[Any], Any]) -> None:
    """Type calls of a function: `typing` gives (result, *arguments), or None to decline."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, _: Any) -> Any:
            kinds = typing(args)
            return kinds and signature(*kinds)

    infer(Typing)
    infer_global(function, types.Function(Typing))


def attach_cache(dispatcher: Any, cache: NullCache) -> None:
    dispatcher._cache = cache


def serialise(compiled: Any) -> bytes | None:
    """Pickle a compiled function, unless its code holds an address of this process."""
    return None if compiled.library.has_dynamic_globals else dumps(compiled._reduce())


def deserialise(context: Any, fields: tuple[Any, ...]) -> Any:
    """Load a compiled function from what `serialise` pickled."""
    context.refresh()
    return CompileResult._rebuild(context, *fields)


def user_cache_folder() -> Path:
    return Path(user_cache_dir("fastclf", appauthor=False))


def numba_thread_limit() -> int:
    """Return ``numba.get_num_threads()``, without starting Numba's threads or taking its lock.

    Forked children share that lock, and making it fixes multiprocessing's start method.
    """
    started = threading_layer._is_initialized
    return int(threading_layer._get_num_threads() if started else config.NUMBA_NUM_THREADS)


def detach_array(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit a copy of an array's header that has no reference count."""
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


def no_error(context: Any) -> list[Any]:
    """Return the status code and the exception of a call that has not failed."""
    exception = context.call_conv.get_function_type(types.none, ()).args[1].pointee
    return [cgutils.int32_t(0), exception(None)]


def call_compiled(context: Any, builder: Any, callee: Any, values: Any) -> tuple[Any, list[Any]]:
    """Emit a call. Return whether it failed, and its status code and exception."""
    status, _ = context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, values)
    return status.is_error, [status.code, status.excinfoptr]


def raise_if_failed(context: Any, builder: Any, code: Any, exception: Any) -> None:
    """Emit code that raises what `call_compiled` reported."""
    status = context.call_conv._get_return_status(builder, code, exception)
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
